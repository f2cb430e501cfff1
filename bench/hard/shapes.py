"""Posteriors with one mode and an awkward shape: ridges, tails, walls and odd units."""

import numpy as np
from scipy import special, stats
from scipy.integrate import cumulative_trapezoid

from cuelbo import Model, traced

from .problem import (
    LOG_TWO_PI,
    Array,
    Grid,
    Problem,
    callback,
    integrate,
    log_half_normal,
    log_normal,
    log_regression,
)


def curved_ridge() -> Problem:
    """A callback for the hybrid Rosenbrock density: each unknown is near its parent's square."""
    parents = np.eye(7)[[0, 1, 0, 3, 0, 5]]
    centre, spread, width = 0.5, 0.6, 0.2

    def value_and_gradient(z: Array) -> tuple[Array, Array]:
        parent = z @ parents.T
        along, across = (z[:, 0] - centre) / spread, (z[:, 1:] - parent**2) / width
        own = np.column_stack([along / spread, across / width])
        return -(along**2 + (across**2).sum(1)) / 2, (2 * parent * across / width) @ parents - own

    log_mass = 7 * LOG_TWO_PI / 2 + np.log(spread) + 6 * np.log(width)
    return Problem(lambda: callback(value_and_gradient, 7), lambda _: float(log_mass))


def heavy_tails() -> Problem:
    """A callback for a correlated Cauchy in 25 dimensions, with scales from 0.03 to 30."""
    size = 25
    scales, centre = np.geomspace(0.03, 30, size), np.linspace(-3, 3, size)
    correlation = 0.8 ** np.abs(np.arange(size)[:, None] - np.arange(size))
    precision = np.linalg.inv(correlation) / np.outer(scales, scales)
    power = (size + 1) / 2

    def value_and_gradient(z: Array) -> tuple[Array, Array]:
        pull = (z - centre) @ precision
        base = 1 + (pull * (z - centre)).sum(1)
        return -power * np.log(base), -2 * power * pull / base[:, None]

    log_mass = power * np.log(np.pi) - special.gammaln(power) - np.linalg.slogdet(precision)[1] / 2
    return Problem(lambda: callback(value_and_gradient, size), lambda _: float(log_mass))


def monotone_means() -> Problem:
    """A callback with no gradient, which is minus infinity unless six means are in order."""
    y, noise, prior_sd = np.array([-1.1, 0.2, -0.3, 0.9, 0.6, 2.0]), 0.5, 2.0
    log_orders = float(special.gammaln(len(y) + 1))

    def log_factors(z: Array) -> Array:
        return log_normal(z, 0, prior_sd) + log_normal(y, z, noise)

    def log_density(z: Array) -> Array:
        return np.where((np.diff(z) >= 0).all(1), log_factors(z).sum(1) + log_orders, -np.inf)

    def truth(grid: Grid) -> float:
        z = grid.real(-5, 6, 4000).nodes
        below = np.ones(len(z))
        for factor in np.exp(log_factors(z[:, None])).T:
            below = cumulative_trapezoid(below * factor, z, initial=0)
        return float(np.log(below[-1]) + log_orders)

    return Problem(lambda: Model.from_callback(log_density, len(y), start=np.sort(y)), truth)


def raw_units() -> Problem:
    """Part of a decay, on a baseline of five million and with a rate of two in a million."""
    random = np.random.RandomState(304)
    time = np.linspace(0, 6e5, 25)
    y = random.normal(5e6 + 4e4 * np.exp(-2e-6 * time), 1500)

    def model() -> Model:
        m = traced.Builder("decay")
        noise, rate = m.positive("noise"), m.positive("rate")
        baseline, amplitude = m.real("baseline"), m.real("amplitude")
        m.prior(noise, traced.half_normal(1e4))
        m.prior(rate, traced.log_normal(np.log(1e-6), 1.5))
        m.prior(baseline, traced.normal(0, 1e7))
        m.prior(amplitude, traced.normal(0, 1e6))
        m.observe(y, traced.normal(baseline + amplitude * traced.exp(-rate * time), noise))
        return m.build()

    def log_f(noise: float, rate: Array) -> Array:
        decay = np.exp(-rate[:, None] * time)
        columns = np.stack([np.full_like(decay, 1e7), 1e6 * decay], axis=-1)
        prior = log_half_normal(noise, 1e4) + stats.lognorm.logpdf(rate, 1.5, scale=1e-6)
        return np.asarray(log_regression(y, columns, noise) + prior)

    def truth(grid: Grid) -> float:
        return integrate(log_f, grid.positive(500, 8000, 30), grid.positive(2e-9, 3e-5, 120))

    return Problem(model, truth)


PROBLEMS = {
    "curved_ridge": curved_ridge,
    "heavy_tails": heavy_tails,
    "monotone_means": monotone_means,
    "raw_units": raw_units,
}
