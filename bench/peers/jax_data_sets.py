"""A sweep's quick look at the curve of data_sets.py, in JAX under vmap.

It leaves out the second climbs, the further draws and k-hat, which some data sets would need. All
share their random numbers.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.stats import norm
from numpy.typing import NDArray
from scipy import stats

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]

PRIOR_MEAN, PRIOR_SD = np.array([0.0, 0, -1]), np.array([5.0, 1, 1])
SCRAMBLES, DEGREES = 16, 6


def mirrored_sobol(pairs: int, seed: int) -> NDArray[np.float64]:
    half = stats.norm.ppf(stats.qmc.Sobol(3, seed=seed).random(pairs))
    return np.concatenate([half, -half])


SCATTERED = PRIOR_MEAN + PRIOR_SD * mirrored_sobol(256, 0)
PILOT = mirrored_sobol(128, 1)
FINAL = np.concatenate([mirrored_sobol(32, 2 + i) for i in range(SCRAMBLES)])


def look(data: Array) -> tuple[Array, ...]:
    def log_joint(z: Array) -> Array:
        residuals = data[1] - z[..., :1] * jnp.exp(-jnp.exp(z[..., 1:2]) * data[0])
        squares = (residuals**2).sum(-1) * jnp.exp(-2 * z[..., 2])
        constant = data.shape[1] * (z[..., 2] + np.log(2 * np.pi) / 2)
        return norm.logpdf(z, PRIOR_MEAN, PRIOR_SD).sum(-1) - squares / 2 - constant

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

    def draw(mean: Array, root: Array, noise: NDArray[np.float64]) -> tuple[Array, Array, Array]:
        squares = (noise**2).sum(-1)
        log_stretch = (squares - 2) / (2 * DEGREES)
        log_proposal = -squares / 2 - 3 * log_stretch - np.log1p(squares / DEGREES)
        z = mean + (noise * np.exp(log_stretch)[:, None]) @ root.T
        constant = jnp.log(jnp.diag(root)).sum() + 1.5 * np.log(2 * np.pi)
        control = jnp.exp(-squares * np.exp(2 * log_stretch) / 2 - log_proposal) - 1
        return z, log_joint(z) - log_proposal + constant, control

    best = jnp.asarray(SCATTERED)[jax.lax.top_k(log_joint(jnp.asarray(SCATTERED)), 80)[1]]
    peaks = jax.vmap(climb)(best[:6])
    mode = peaks[log_joint(peaks).argmax()]
    rays = log_joint(mode + jnp.array([0.15, 0.35, 0.55, 0.75, 1])[:, None, None] * (best - mode))
    root = jnp.linalg.cholesky(jnp.linalg.inv(-jax.hessian(log_joint)(mode)))

    z, logs, _ = draw(mode, root, PILOT)
    weights = jax.nn.softmax(logs)
    mean = weights @ z
    z, logs, control = draw(mean, jnp.linalg.cholesky((z - mean).T * weights @ (z - mean)), FINAL)
    weights = jnp.exp(logs - logs.max())
    slope = (weights - weights.mean()) @ control / (control @ control)
    means = (weights - slope * control).reshape(SCRAMBLES, -1).mean(1)
    error = means.std(ddof=1) / np.sqrt(SCRAMBLES) / means.mean()
    valleys = (jnp.diff(rays, axis=0) > 0).any()
    return logs.max() + jnp.log(means.mean()), error, valleys, weights @ z / weights.sum()


@jax.jit
def look_at_all(sets: Array) -> tuple[Array, ...]:
    return tuple(jax.lax.map(look, sets, batch_size=50))


def evidences(sets: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    values, errors, *_ = look_at_all(sets)
    return np.asarray(values), np.asarray(errors)
