#!/usr/bin/env python3
"""cuelbo's autoencoder in jitted JAX: times training and scoring, and prints one JSON object.

It takes the columns' scaling and the first weights from a saved fit that had no training, so
both sides start from the same network. Scoring uses the weights of a trained fit.
"""

import argparse
import json
import math
from functools import partial
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jax_peer import fastest

Array = jax.Array
Weights = list[Array]
State = tuple[Weights, Weights, Weights]


class Network:
    def __init__(self, fit: Path) -> None:
        saved = json.loads(fit.read_text())["network"]
        self.latent: int = saved["latent"]
        self.centre, self.scale, self.least_noise = (
            np.array([column[key] for column in saved["columns"]])
            for key in ("centre", "scale", "least_noise")
        )
        columns, hidden = len(self.centre), saved["hidden"]
        rest = np.array(saved["weights"], np.float32)
        self.weights: Weights = []
        for widths in [columns, *hidden, 2 * self.latent], [self.latent, *hidden[::-1], columns]:
            for inputs, outputs in pairwise(widths):
                matrix, bias, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
                self.weights += [jnp.array(matrix.reshape(inputs, outputs)), jnp.array(bias)]
        self.weights.append(jnp.array(rest))

    def log_weights(self, weights: Weights, rows: Array, noise: Array, widening: float) -> Array:
        """`noise` is rows x draws x latents."""
        half = len(weights) // 2
        q = perceptron(weights[:half], jnp.clip(rows, -6, 6))[:, None]
        mean, log_sd = q[..., : self.latent], q[..., self.latent :] + math.log(widening)
        z = mean + jnp.exp(log_sd) * noise
        sd = self.least_noise.astype(np.float32) + jnp.exp(weights[-1])
        residuals = (perceptron(weights[half:-1], z) - rows[:, None]) / sd
        likelihood = -2.5 * jnp.log1p(residuals**2 / 4).sum(-1) - jnp.log(sd).sum()
        constant = float(np.log(0.375 / self.scale).sum())
        return likelihood + constant + (log_sd + (noise**2 - z**2) / 2).sum(-1)


def perceptron(weights: Weights, x: Array) -> Array:
    for i in range(0, len(weights), 2):
        x = (jax.nn.elu(x) if i else x) @ weights[i] + weights[i + 1]
    return x


def train(network: Network, rows: Array, args: argparse.Namespace) -> dict[str, float]:
    """All the steps are one compiled loop, with their rows and noise drawn in one call each."""

    def step(state: State, inputs: tuple[Array, Array, Array]) -> tuple[State, None]:
        (weights, means, squares), (count, picks, noise) = state, inputs
        slopes = jax.grad(lambda w: network.log_weights(w, rows[picks], noise, 1).sum())(weights)
        means = [m + 0.1 * (g - m) for m, g in zip(means, slopes, strict=True)]
        squares = [v + 0.01 * (g * g - v) for v, g in zip(squares, slopes, strict=True)]
        rate = args.rate * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        moves = (rate * m / (jnp.sqrt(v) + 1e-6) for m, v in zip(means, squares, strict=True))
        return ([w + move for w, move in zip(weights, moves, strict=True)], means, squares), None

    def run(weights: Weights, key: Array) -> Weights:
        shape = args.steps, args.batch
        inputs = (
            jnp.arange(1.0, args.steps + 1),
            jax.random.randint(jax.random.fold_in(key, 1), shape, 0, len(rows)),
            jax.random.normal(key, (*shape, 1, network.latent)),
        )
        zeros = [jnp.zeros_like(w) for w in weights]
        trained: Weights = jax.lax.scan(step, (weights, zeros, zeros), inputs)[0][0]
        return trained

    seconds, weights = fastest(args.repeats, run, network.weights, jax.random.key(0))
    noise = jax.random.normal(jax.random.key(1), (len(rows), 16, network.latent))
    return {
        "seconds": seconds,
        "estimate": float(network.log_weights(weights, rows, noise, 1).mean()),
    }


def score(network: Network, rows: Array, args: argparse.Namespace) -> dict[str, float]:
    """It tries several numbers of rows at a time, and reports the fastest."""
    widening = 1 + 0.5 / math.sqrt(network.latent)

    def one(inputs: tuple[Array, Array]) -> Array:
        noise = jax.random.normal(inputs[1], (1, args.k, network.latent))
        logs = network.log_weights(network.weights, inputs[0][None], noise, widening)
        return math.log(args.k) - jax.nn.logsumexp(logs)

    inputs = rows, jax.random.split(jax.random.key(0), len(rows))
    runs = (partial(jax.lax.map, one, batch_size=batch) for batch in (1, 8, 128))
    timings = (fastest(min(args.repeats, 2), run, inputs) for run in runs)
    seconds, scores = min(timings, key=lambda timing: timing[0])
    return {"seconds": seconds, "estimate": float(scores.mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("train", "score"))
    parser.add_argument("--fit", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rate", type=float, default=0.003)
    for name, default in ("steps", 1000), ("batch", 128), ("k", 1000), ("repeats", 3):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    network = Network(args.fit)
    table = np.loadtxt(args.data, delimiter=",", skiprows=1)[:, : len(network.centre)]
    rows = jnp.array((table - network.centre) / network.scale, jnp.float32)
    print(json.dumps((train if args.command == "train" else score)(network, rows, args)))


if __name__ == "__main__":
    main()
