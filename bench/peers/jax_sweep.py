"""The log evidence of every subset of a regression in JAX, by vmapped importance sampling.

All models have one shape. A column that is left out keeps its prior as its posterior, and so adds
nothing to the evidence.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve, solve_triangular
from jax.scipy.special import logsumexp

from glm_problem import PRIOR_SCALE

DRAWS = 256

# The Laplace approximation's mean and precision, and the log likelihood of a batch of draws.
Expansion = tuple[Array, Array, Callable[[Array], Array]]


def solve(matrix: Array, vector: Array) -> Array:
    return cho_solve((jnp.linalg.cholesky(matrix), True), vector)


def expand_logistic(x: Array, y: Array, chosen: Array) -> Expansion:
    outer = jnp.einsum("ni,nj->nij", x, x)
    prior = jnp.eye(len(chosen)) / PRIOR_SCALE**2
    mode, precision = jnp.zeros_like(chosen), prior
    for _ in range(5):
        p = jax.nn.sigmoid(x @ mode)
        precision = jnp.tensordot(p - p * p, outer, 1) * jnp.outer(chosen, chosen) + prior
        mode += solve(precision, chosen * ((y - p) @ x) - prior @ mode)

    def log_likelihood(z: Array) -> Array:
        logits = (z * chosen) @ x.T
        softplus = jnp.log1p(jnp.exp(-jnp.abs(logits))) + jnp.maximum(logits, 0)
        return (z * chosen) @ (y @ x) - softplus.sum(axis=1)

    return mode, precision, log_likelihood


def expand_linear(x: Array, y: Array, chosen: Array) -> Expansion:
    """The last unknown is log sigma."""
    gram, moment = x.T @ x * jnp.outer(chosen, chosen), y @ x * chosen
    prior = jnp.eye(len(chosen)) / PRIOR_SCALE**2

    def squares(beta: Array) -> Array:
        return y @ y + ((beta @ gram - 2 * moment) * beta).sum(axis=-1)

    def log_likelihood(z: Array) -> Array:
        return -len(y) * z[:, -1] - squares(z[:, :-1]) / 2 * jnp.exp(-2 * z[:, -1])

    beta = solve(gram + prior, moment)
    freedom = len(y) - chosen.sum()
    variance = squares(beta) / freedom
    precision = jnp.pad(gram / variance + prior, (0, 1)).at[-1, -1].set(2 * freedom)
    return jnp.append(beta, jnp.log(variance) / 2), precision, log_likelihood


def subset_evidence(x: Array, y: Array, subsets: Array, key: Array, likelihood: str) -> Array:
    """Up to a constant that all the models share."""
    linear = likelihood == "gaussian"
    noise = jax.random.normal(key, (DRAWS, x.shape[1] + linear))

    def evidence(chosen: Array) -> Array:
        mean, precision, log_likelihood = (expand_linear if linear else expand_logistic)(
            x, y, chosen
        )
        root = jnp.linalg.cholesky(precision)
        z = mean + noise @ solve_triangular(root, jnp.eye(len(mean)), lower=True)
        log_ratio = (noise**2 - (z / PRIOR_SCALE) ** 2).sum(axis=1) / 2
        return logsumexp(log_likelihood(z) + log_ratio) - jnp.log(jnp.diag(root)).sum()

    batch = 64 if jax.default_backend() == "cpu" else 4096
    return jnp.asarray(jax.lax.map(evidence, subsets, batch_size=batch))
