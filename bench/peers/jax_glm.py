#!/usr/bin/env python3
"""Times the logistic ELBO with its gradient in JAX, and prints one JSON object."""

import argparse
import json
import math
import time
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from glm_problem import FAMILIES, PRECISIONS, PRIOR_SCALE, simulate

# Logits per block of rows: about the sizes of a core's cache and of a shared one.
BLOCK_LOGITS = (1 << 17, 1 << 20)


class Measurement(NamedTuple):
    seconds: float
    block_rows: int
    estimate: float
    gradient_norm: float


def softplus_sum(rows: Array, draws: Array) -> tuple[Array, Array]:
    """The sum of log(1 + exp(logit)) and its gradient in the draws, from one exponential."""
    logits = draws @ rows.T
    tail = jnp.exp(-jnp.abs(logits))
    probability = jnp.where(logits < 0, tail, 1) / (1 + tail)
    return jnp.sum(jnp.log1p(tail) + jnp.maximum(logits, 0)), probability @ rows


def blocked_softplus_sum(design: Array, draws: Array, block_rows: int) -> tuple[Array, Array]:
    """As softplus_sum, without ever holding the logits of more than one block."""
    blocks, spare = divmod(len(design), block_rows)
    if blocks == 1 and spare == 0:
        return softplus_sum(design, draws)

    def add_block(sums: tuple[Array, Array], rows: Array) -> tuple[tuple[Array, Array], None]:
        value, slope = softplus_sum(rows, draws)
        return (sums[0] + value, sums[1] + slope), None

    stacked = design[spare:].reshape(blocks, block_rows, -1)
    return jax.lax.scan(add_block, softplus_sum(design[:spare], draws), stacked)[0]


def elbo_with_gradient(
    parameters: Array, key: Array, design: Array, successes: Array, samples: int, block_rows: int
) -> tuple[Array, Array]:
    """`successes` is the sum of the rows whose response is 1, which is all that y contributes."""
    dim = design.shape[1]
    mean, log_sd, below = jnp.split(parameters, [dim, 2 * dim])
    triangle = np.tril_indices(dim, -1)
    sd = jnp.exp(log_sd)
    noise = jax.random.normal(key, (samples, dim), design.dtype)
    draws = mean + sd * noise
    if below.size:
        draws += noise @ jnp.zeros((dim, dim), design.dtype).at[triangle].set(below).T

    normaliser, normaliser_slope = blocked_softplus_sum(design, draws, block_rows)
    shrinkage = draws / PRIOR_SCALE**2
    log_joint = (jnp.sum(draws * (successes - shrinkage / 2)) - normaliser) / samples
    # The prior's constant and q's entropy, whose factors of 2 pi cancel.
    value = log_joint + jnp.sum(log_sd) + dim * (0.5 - math.log(PRIOR_SCALE))

    slope = (successes - shrinkage - normaliser_slope) / samples
    gradient = [jnp.sum(slope, axis=0), sd * jnp.sum(slope * noise, axis=0) + 1]
    if below.size:
        gradient.append((slope.T @ noise)[triangle])
    return value, jnp.concatenate(gradient)


def measure(inputs: list[Array], samples: int, block_rows: int, repeats: int) -> Measurement:
    function = jax.jit(partial(elbo_with_gradient, samples=samples, block_rows=block_rows))
    compiled = function.lower(*inputs).compile()
    value, gradient = compiled(*inputs)
    # Reading the results also waits for the warm-up call.
    estimate, gradient_norm = float(value), float(np.linalg.norm(gradient))
    fastest = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        for output in compiled(*inputs):
            output.block_until_ready()
        fastest = min(fastest, time.perf_counter() - start)
    return Measurement(fastest, block_rows, estimate, gradient_norm)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["glm"])
    for size in ("--rows", "--features", "--samples"):
        parser.add_argument(size, type=int, required=True)
    parser.add_argument("--family", choices=FAMILIES, default="meanfield")
    parser.add_argument("--precision", choices=PRECISIONS, default="f32")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if min(args.rows, args.features, args.samples, args.repeats) < 1:
        parser.error("sizes and repeats must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    problem = simulate(args.rows, args.features, args.family, args.seed)
    double = args.precision == "f64"
    # A GPU would otherwise multiply in TF32, which is less precise than what cuelbo computes.
    with jax.enable_x64(double), jax.default_matmul_precision("highest"):
        parameters, design, successes = (
            jnp.asarray(array, jnp.float64 if double else jnp.float32)
            for array in (problem.parameters, problem.design, problem.response @ problem.design)
        )
        inputs = [parameters, jax.random.key(args.seed), design, successes]
        blockings = {min(args.rows, max(32, logits // args.samples)) for logits in BLOCK_LOGITS}
        best = min(
            measure(inputs, args.samples, block_rows, args.repeats)
            for block_rows in blockings | {args.rows}
        )
    platform = {"jax": jax.__version__, "device": jax.devices()[0].device_kind}
    print(json.dumps(best._asdict() | platform))


if __name__ == "__main__":
    main()
