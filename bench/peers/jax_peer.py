#!/usr/bin/env python3
"""Times one of compare.py's cases in JAX or NumPyro, and prints one JSON object."""

import argparse
import json
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from glm_problem import FAMILIES, PRECISIONS, PRIOR_SCALE, simulate
from jax_glm import elbo_with_gradient
from jax_sweep import subset_evidence
from runner import Report

# Logits per block of rows: about the sizes of a core's cache and of a shared one.
BLOCK_LOGITS = (1 << 17, 1 << 20)


def fastest(repeats: int, function: Callable[..., Any], *inputs: object) -> tuple[float, Any]:
    """Leaves out compiling, and moving the inputs to the device."""
    compiled, placed = jax.jit(function), jax.device_put(inputs)
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        output = jax.tree.map(lambda array: array.block_until_ready(), compiled(*placed))
        times.append(time.perf_counter() - start)
    return min(times[1:]), output


def report_gradient(seconds: float, output: tuple[Array, Array]) -> Report:
    norm = float(np.linalg.norm(output[1]))
    return {"seconds": seconds, "estimate": float(output[0]), "gradient_norm": norm}


def glm(args: argparse.Namespace) -> Report:
    problem = simulate(args.rows, args.features, args.family, seed=0)
    inputs = (
        problem.parameters,
        jax.random.key(0),
        problem.design,
        problem.response @ problem.design,
    )
    blockings = {min(args.rows, max(32, logits // args.samples)) for logits in BLOCK_LOGITS}
    runs = [
        fastest(
            args.repeats, partial(elbo_with_gradient, samples=args.samples, block_rows=n), *inputs
        )
        for n in blockings | {args.rows}
    ]
    return report_gradient(*min(runs, key=lambda run: run[0]))


def gaussian(args: argparse.Namespace) -> Report:
    mean, sd = jnp.linspace(-1, 1, args.dim), jnp.linspace(0.5, 2, args.dim)

    def elbo(parameters: Array, key: Array) -> Array:
        centre, log_sd = parameters
        z = centre + jnp.exp(log_sd) * jax.random.normal(key, (args.samples, args.dim))
        misfit: Array = jnp.sum(((z - mean) / sd) ** 2) / args.samples
        return jnp.sum(log_sd - jnp.log(sd) + 0.5) - misfit / 2

    inputs = jnp.zeros((2, args.dim)), jax.random.key(0)
    return report_gradient(*fastest(args.repeats, jax.value_and_grad(elbo), *inputs))


def reduce(args: argparse.Namespace) -> Report:
    def bound(weights: Array) -> tuple[Array, Array]:
        groups = logsumexp(weights, axis=1) - math.log(args.k)
        return groups.mean(), groups.std(ddof=1) / math.sqrt(len(groups))

    weights = np.random.default_rng(0).normal(-0.5, 1, (args.samples, args.k))
    seconds, (value, error) = fastest(args.repeats, bound, weights)
    return {"seconds": seconds, "estimate": float(value), "standard_error": float(error)}


def read_table(args: argparse.Namespace) -> tuple[list[str], Array, Array]:
    """The covariates' names, the design with them standardised, and the response."""
    table = np.genfromtxt(args.data, delimiter=",", names=True)
    names = [name for name in table.dtype.names or () if name != args.response]
    columns = [(table[name] - table[name].mean()) / table[name].std(ddof=1) for name in names]
    design = np.column_stack([np.ones(len(table)), *columns])
    return names, jnp.asarray(design), jnp.asarray(table[args.response])


def sweep(args: argparse.Namespace) -> Report:
    names, x, y = read_table(args)
    subsets = ((2 * np.arange(2 ** len(names))[:, None] + 1) >> np.arange(x.shape[1])) % 2 * 1.0
    evidence = partial(subset_evidence, likelihood=args.likelihood)
    seconds, logs = fastest(args.repeats, evidence, x, y, subsets, jax.random.key(0))
    inclusion = np.asarray(jax.nn.softmax(logs)) @ subsets[:, 1:]
    by_name = dict(zip(names, inclusion.tolist(), strict=True))
    return {"seconds": seconds, "inclusion_probabilities": by_name}


def fit(args: argparse.Namespace) -> Report:
    """NumPyro's usual recipe: 2,000 steps of Adam at 0.01, with one draw each."""
    import numpyro

    def model(x: Array, y: Array) -> None:
        prior = numpyro.distributions.Normal(jnp.zeros(x.shape[1]), PRIOR_SCALE).to_event()
        logits = x @ numpyro.sample("coefficients", prior)
        numpyro.sample("y", numpyro.distributions.Bernoulli(logits=logits).to_event(), obs=y)

    data, key, infer = read_table(args)[1:], jax.random.key(0), numpyro.infer
    guide = infer.autoguide.AutoMultivariateNormal(model)
    svi = infer.SVI(model, guide, numpyro.optim.Adam(0.01), infer.Trace_ELBO())

    def optimise(state: object) -> object:
        return jax.lax.fori_loop(0, 2000, lambda _, now: svi.update(now, *data)[0], state)

    seconds, state = fastest(args.repeats, optimise, svi.init(key, *data))
    loss = infer.Trace_ELBO(10000).loss(key, svi.get_params(state), model, guide, *data)
    return {"seconds": seconds, "estimate": -float(loss)}


def main() -> None:
    commands = {command.__name__: command for command in (glm, gaussian, reduce, sweep, fit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=commands)
    for count in ("--rows", "--features", "--samples", "--dim", "--k", "--repeats"):
        parser.add_argument(count, type=int, default=1)
    parser.add_argument("--family", choices=FAMILIES, default="meanfield")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    parser.add_argument("--likelihood", choices=("logistic", "gaussian"), default="logistic")
    parser.add_argument("--data")
    parser.add_argument("--response")
    args = parser.parse_args()
    # A GPU would otherwise multiply in plain TF32, which is less precise than what cuelbo computes.
    with jax.enable_x64(args.precision == "f64"), jax.default_matmul_precision("highest"):
        print(json.dumps(commands[args.command](args)))


if __name__ == "__main__":
    main()
