"""The logistic ELBO with its gradient in JAX, a block of rows at a time."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from glm_problem import PRIOR_SCALE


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
