"""A sweep's quick look at the curve of data_sets.py, in JAX under vmap.

Climbs have a fixed number of steps. A data set that stays in doubt gets no full fit.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtri
from jax.scipy.stats import norm
from numpy.typing import NDArray
from scipy import stats

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

PRIOR_MEAN, PRIOR_SD = np.array([0.0, 0, -1]), np.array([5.0, 1, 1])
SCRAMBLES, DEGREES, TARGET = 16, 6, 0.003


def mirrored_sobol(key: Array, scrambles: int, pairs: int) -> Array:
    """Normal draws, with a random digital shift for each scramble."""
    points = (stats.qmc.Sobol(3, scramble=False).random(pairs) * 2**32).astype(np.uint32)
    bits = points ^ jax.random.bits(key, (scrambles, 1, 3), np.uint32)
    half = ndtri((bits.astype(float) + 0.5) / 2**32)
    return jnp.concatenate([half, -half], axis=1).reshape(-1, 3)


def pareto_k(weights: Array) -> Array:
    """By Zhang and Stephens' method."""
    tail = jax.lax.top_k(weights, int(3 * len(weights) ** 0.5) + 1)[0]
    excesses, count = tail[:-1] - tail[-1], len(tail) - 1
    grid = 1 - np.sqrt(40 / np.arange(0.5, 40))
    thetas = 1 / excesses[0] + grid / (3 * excesses[3 * count // 4])
    shapes = jnp.log1p(-thetas[:, None] * excesses).mean(1)
    theta = jax.nn.softmax(count * (jnp.log(-thetas / shapes) - shapes)) @ thetas
    return jnp.log1p(-theta * excesses).mean()


def look(data: Array, key: Array, pairs: int) -> tuple[Array, ...]:
    keys = jax.random.split(key, 4)

    def log_joint(z: Array) -> Array:
        residuals = data[1] - z[..., :1] * jnp.exp(-jnp.exp(z[..., 1:2]) * data[0])
        squares = (residuals**2).sum(-1) * jnp.exp(-2 * z[..., 2])
        constant = data.shape[1] * (z[..., 2] + np.log(2 * np.pi) / 2)
        return jnp.sum(norm.logpdf(z, PRIOR_MEAN, PRIOR_SD), -1) - jnp.add(squares / 2, constant)

    def climb(z: Array) -> Array:
        """By BFGS, with one evaluation for each step, which is shortened if it falls."""

        def step(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
            z, value, slope, inverse, length = state
            moved = length * inverse @ slope
            new_value, new_slope = jax.value_and_grad(log_joint)(z + moved)
            fall = slope - new_slope
            left = jnp.eye(3) - jnp.outer(moved, fall) / (moved @ fall)
            updated = left @ inverse @ left.T + jnp.outer(moved, moved) / (moved @ fall)
            updated = jnp.where(moved @ fall > 1e-12, updated, inverse)
            risen = z + moved, new_value, new_slope, updated, 1.0
            fallen = z, value, slope, inverse, length / 4
            return tuple(
                jnp.where(new_value > value, a, b) for a, b in zip(risen, fallen, strict=True)
            )

        start = z, *jax.value_and_grad(log_joint)(z), 0.01 * jnp.eye(3), jnp.array(1.0)
        return jnp.asarray(jax.lax.fori_loop(0, 25, step, start)[0])

    def draw(mean: Array, root: Array, noise: Array) -> tuple[Array, Array, Array]:
        squares = (noise**2).sum(-1)
        log_stretch = (squares - 2) / (2 * DEGREES)
        log_proposal = -squares / 2 - 3 * log_stretch - jnp.log1p(squares / DEGREES)
        z = mean + (noise * jnp.exp(log_stretch)[:, None]) @ root.T
        constant = jnp.log(jnp.diag(root)).sum() + 1.5 * np.log(2 * np.pi)
        control = jnp.exp(-squares * jnp.exp(2 * log_stretch) / 2 - log_proposal) - 1
        return z, log_joint(z) - log_proposal + constant, control

    scattered = PRIOR_MEAN + PRIOR_SD * jax.random.normal(keys[0], (512, 3))
    best = scattered[jax.lax.top_k(log_joint(scattered), 64)[1]]
    peaks = jax.vmap(climb)(best[:6])
    mode = peaks[log_joint(peaks).argmax()]
    root = jnp.linalg.cholesky(jnp.linalg.inv(-jax.hessian(log_joint)(mode)))
    rays = jnp.concatenate([best - mode, 20 * jax.random.normal(keys[1], (16, 3)) @ root.T])
    along = mode + jnp.array([0.15, 0.35, 0.55, 0.75, 1])[:, None, None] * rays
    risen = jax.lax.top_k(jnp.diff(log_joint(along), axis=0).ravel(), 16)[1]
    others = jax.vmap(climb)(along[1:].reshape(-1, 3)[risen])

    z, logs, _ = draw(mode, root, mirrored_sobol(keys[2], 1, 128))
    weights = jax.nn.softmax(logs)
    mean = weights @ z
    root = jnp.linalg.cholesky((z - mean).T * weights @ (z - mean))
    z, logs, control = draw(mean, root, mirrored_sobol(keys[3], SCRAMBLES, pairs))
    weights = jnp.exp(logs - logs.max())
    slope = (weights - weights.mean()) @ control / (control @ control)
    means = (weights - slope * control).reshape(SCRAMBLES, -1).mean(1)
    error = means.std(ddof=1) / np.sqrt(SCRAMBLES) / means.mean()
    moments = weights @ jnp.hstack([z, z**2]) / weights.sum()
    return logs.max() + jnp.log(means.mean()), error, pareto_k(weights), moments, others


@functools.partial(jax.jit, static_argnums=2)
def look_at_all(sets: Array, key: Array, pairs: int) -> tuple[Array, ...]:
    keyed = sets, jax.random.split(key, len(sets))
    return tuple(jax.lax.map(lambda own: look(own[0], own[1], pairs), keyed, batch_size=50))


def evidences(sets: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Those that miss the target are done again, with twice the draws."""
    values, errors = map(np.array, look_at_all(sets, jax.random.key(0), 32)[:2])
    again = ~(errors <= TARGET)
    values[again], errors[again], *_ = look_at_all(sets[again], jax.random.key(1), 64)
    return values, errors
