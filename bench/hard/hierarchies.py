"""Hierarchies and state-space models, whose scales make funnels."""

from typing import Any

import numpy as np
from scipy import linalg, special, stats

from cuelbo import Model, traced

from .problem import LOG_TWO_PI, Array, Grid, Problem, integrate, log_half_normal, log_normal


def clinics(*, centred: bool) -> Problem:
    """Rare events in clinics of very unequal size, which may not differ at all."""
    random = np.random.RandomState(101)
    trials = np.exp(random.uniform(1.5, 7, 30)).astype(int)
    events = random.binomial(trials, special.expit(random.normal(-2.5, 0.15, len(trials))))

    def model() -> Model:
        m = traced.Builder("clinics")
        mu, tau, effect = m.real("mu"), m.positive("tau"), m.real("effect", len(trials))
        m.prior(mu, traced.normal(0, 3))
        m.prior(tau, traced.half_cauchy(1))
        m.prior(effect, traced.normal(mu, tau) if centred else traced.normal(0, 1))
        m.observe(events, traced.binomial_logit(trials, effect if centred else mu + tau * effect))
        return m.build()

    def truth(grid: Grid) -> float:
        u = grid.normal(7, 200)
        orders = np.log(special.comb(trials, events)).sum()

        def log_f(mu: float, tau: Array) -> Array:
            odds = (mu + tau[:, None] * u.nodes)[..., None]
            terms = events * odds - trials * np.logaddexp(0, odds) + u.log_weights[:, None]
            likelihood = special.logsumexp(terms, axis=1).sum(-1) + orders
            return np.asarray(likelihood + log_normal(mu, 0, 3) + stats.halfcauchy.logpdf(tau))

        return integrate(log_f, grid.real(-3, -2, 32), grid.positive(1e-6, 1.5, 60))

    return Problem(model, truth)


def binary_pairs() -> Problem:
    """Two binary rows for each subject, with effects so wide that none is near normal."""
    random = np.random.RandomState(102)
    subjects = 300
    y = random.binomial(1, special.expit(random.normal(-0.5, 2.5, (subjects, 1)) + np.arange(2)))

    def model() -> Model:
        m = traced.Builder("pairs")
        mu, change, tau = m.real("mu"), m.real("change"), m.positive("tau")
        effect = m.real("effect", subjects)
        m.prior(mu, traced.normal(0, 2))
        m.prior(change, traced.normal(0, 2))
        m.prior(tau, traced.half_normal(3))
        m.prior(effect, traced.normal(0, tau))
        subject, visit = np.indices(y.shape).reshape(2, -1)
        m.observe(y.ravel(), traced.bernoulli_logit(mu + change * visit + effect[subject]))
        return m.build()

    def truth(grid: Grid) -> float:
        u = grid.normal(6, 80)
        signs, repeats = np.unique(2 * y - 1, axis=0, return_counts=True)

        def log_f(mu: float, change: Array, tau: Array) -> Array:
            before = mu + tau[..., None] * u.nodes
            after = before + change[..., None]
            total = log_normal(mu, 0, 2) + log_normal(change, 0, 2) + log_half_normal(tau, 3)
            for (first, second), count in zip(signs, repeats, strict=True):
                both = special.expit(first * before) * special.expit(second * after)
                total += count * np.log(both @ np.exp(u.log_weights))
            return np.asarray(total)

        return integrate(
            log_f, grid.real(-2.5, 1, 24), grid.real(-0.5, 3, 24), grid.positive(0.8, 7, 24)
        )

    return Problem(model, truth)


def nested_components() -> Problem:
    """Samples in batches in four labs, centred. The batches do not really vary."""
    random = np.random.RandomState(103)
    rows, sizes = 72, (18, 6, 2)
    groups = [np.arange(rows) // size for size in sizes]
    y = random.normal(10, 0.5, rows)
    for group, sd in zip(groups, (2, 0, 0.7), strict=True):
        y += random.normal(0, sd, group[-1] + 1)[group]

    def model() -> Model:
        m = traced.Builder("nested")
        mean, noise = m.real("mu"), m.positive("noise")
        m.prior(mean, traced.normal(0, 20))
        m.prior(noise, traced.half_cauchy(1))
        for name, group in zip(("lab", "batch", "sample"), groups, strict=True):
            scale, effect = m.positive(f"{name}_sd"), m.real(name, group[-1] + 1)
            m.prior(scale, traced.half_cauchy(1))
            m.prior(effect, traced.normal(0, scale))
            mean = mean + effect[group]
        m.observe(y, traced.normal(mean, noise))
        return m.build()

    def log_f(*scales: Array) -> Array:
        """The design is balanced, so each stratum of its ANOVA is an eigenspace."""
        total = sum(stats.halfcauchy.logpdf(scale) for scale in scales)
        variance: Any = 0
        means = y
        for size, scale, children in zip((1, *sizes[::-1]), scales, (2, 3, 3, 4), strict=True):
            variance = variance + size * scale**2
            blocks = means.reshape(-1, children)
            degrees, means = means.size - len(blocks), blocks.mean(1)
            squares = size * ((blocks - means[:, None]) ** 2).sum()
            total = total - (degrees * (LOG_TWO_PI + np.log(variance)) + squares / variance) / 2
        return total + log_normal(np.sqrt(rows) * y.mean(), 0, np.sqrt(variance + rows * 20**2))

    def truth(grid: Grid) -> float:
        return integrate(
            log_f,
            grid.positive(0.2, 1.5, 20),
            grid.positive(1e-2, 3, 50),
            grid.positive(1e-5, 6, 56),
            grid.positive(1e-4, 80, 50),
        )

    return Problem(model, truth)


def count_series() -> Problem:
    """Small counts whose log rate is a stationary AR(1), centred."""
    random = np.random.RandomState(104)
    path = [random.normal()]
    for _ in range(79):
        path.append(random.normal(0.8 * path[-1], 0.6))
    y = random.poisson(np.exp(0.3 + 0.9 * np.array(path)))

    def model() -> Model:
        m = traced.Builder("counts")
        phi, level, spread = m.interval("phi", -0.95, 0.95), m.real("level"), m.positive("spread")
        x = m.real("x", len(y))
        m.prior(phi, traced.uniform(-0.95, 0.95))
        m.prior(level, traced.normal(0, 1))
        m.prior(spread, traced.half_normal(1))
        m.prior(x[0], traced.normal(0, spread))
        m.prior(x[1:], traced.normal(phi * x[:-1], spread * traced.sqrt(1 - phi * phi)))
        m.observe(y, traced.poisson_log(level + x))
        return m.build()

    def truth(grid: Grid) -> float:
        u = grid.real(-5.5, 5.5, 70)

        def log_f(phi: float, level: Array, spread: Array) -> Array:
            """The forward filter, on a grid of x / spread."""
            moves = log_normal(u.nodes, phi * u.nodes[:, None], np.sqrt(1 - phi**2))
            transition = np.exp(moves + u.log_weights)
            rate = np.exp(level[..., None] + spread[..., None] * u.nodes)
            chance = {count: stats.poisson.pmf(count, rate) for count in np.unique(y)}
            state = np.exp(log_normal(u.nodes, 0, 1) + u.log_weights)
            total = log_normal(level, 0, 1) + log_half_normal(spread, 1)
            for count in y:
                # The floor keeps subnormal numbers, which are slow, out of the product.
                state = state * chance[count] + 1e-100
                mass = state.sum(-1)
                total += np.log(mass)
                state = state / mass[..., None] @ transition
            return total

        return integrate(
            log_f, grid.uniform(-0.95, 0.95, 24), grid.real(-2.5, 3, 36), grid.positive(0.2, 3, 20)
        )

    return Problem(model, truth)


def centred_horseshoe() -> Problem:
    """A sparse regression with a funnel for each coefficient, which may be beyond any method."""
    random = np.random.RandomState(105)
    rows, columns = 64, 40
    x = linalg.hadamard(rows)[:, 1 : columns + 1]
    y = random.normal(x[:, :4] @ [2, -1.2, 0.6, 0.35], 1)

    def model() -> Model:
        m = traced.Builder("horseshoe")
        tau, noise = m.positive("tau"), m.positive("noise")
        local, beta = m.positive("local", columns), m.real("beta", columns)
        m.prior(tau, traced.half_cauchy(0.1))
        m.prior(noise, traced.half_normal(2))
        m.prior(local, traced.half_cauchy(1))
        m.prior(beta, traced.normal(0, tau * local))
        m.observe(y, traced.normal(traced.product(list(x.T), beta), noise))
        return m.build()

    def truth(grid: Grid) -> float:
        local = grid.positive(1e-7, 1e6, 80)
        log_weights = local.log_weights + stats.halfcauchy.logpdf(local.nodes)
        # In the orthonormal basis of the design, each coordinate of y has its own coefficient.
        rotated = y @ linalg.hadamard(rows) / np.sqrt(rows)
        fitted, spare = rotated[1 : columns + 1], np.delete(rotated, np.s_[1 : columns + 1])

        def log_f(tau: float, noise: Array) -> Array:
            sd = np.sqrt(noise[:, None] ** 2 + rows * (tau * local.nodes) ** 2)
            each = special.logsumexp(log_normal(fitted[:, None, None], 0, sd) + log_weights, -1)
            prior = stats.halfcauchy.logpdf(tau, scale=0.1) + log_half_normal(noise, 2)
            return np.asarray(each.sum(0) + log_normal(spare[:, None], 0, noise).sum(0) + prior)

        return integrate(log_f, grid.positive(1e-4, 1, 40), grid.positive(0.45, 2.2, 20))

    return Problem(model, truth)


def long_walk() -> Problem:
    """20,000 unknowns in one chain: a slow random walk under much noise, centred."""
    random = np.random.RandomState(106)
    y = random.normal(random.normal(0, 0.1, 19_998).cumsum(), 1)

    def model() -> Model:
        m = traced.Builder("walk")
        step, noise, x = m.positive("step"), m.positive("noise"), m.real("x", len(y))
        m.prior(step, traced.half_normal(1))
        m.prior(noise, traced.half_normal(2))
        m.prior(x[0], traced.normal(0, 10))
        m.prior(x[1:], traced.normal(x[:-1], step))
        m.observe(y, traced.normal(x, noise))
        return m.build()

    def log_f(step: float, noise: float) -> Array:
        """The differences of y have a tridiagonal covariance."""
        differences = np.diff(y, prepend=0)
        bands = np.repeat([[step**2 + 2 * noise**2], [-(noise**2)]], len(y), axis=1)
        bands[0, 0] = 10**2 + noise**2
        root = linalg.cholesky_banded(bands, lower=True)
        squares = differences @ linalg.cho_solve_banded((root, True), differences)
        likelihood = -(len(y) * LOG_TWO_PI + squares) / 2 - np.log(root[0]).sum()
        return np.asarray(likelihood + log_half_normal(step, 1) + log_half_normal(noise, 2))

    def truth(grid: Grid) -> float:
        return integrate(
            np.vectorize(log_f), grid.positive(0.08, 0.125, 20), grid.positive(0.96, 1.04, 18)
        )

    return Problem(model, truth)


def many_effects() -> Problem:
    """100,000 unknowns: centred effects, each measured once with a known and unequal error."""
    random = np.random.RandomState(107)
    errors = np.exp(random.uniform(-1, 1.5, 99_998))
    y = random.normal(random.normal(3, 0.6, len(errors)), errors)

    def model() -> Model:
        m = traced.Builder("effects")
        mu, tau, effect = m.real("mu"), m.positive("tau"), m.real("effect", len(y))
        m.prior(mu, traced.normal(0, 10))
        m.prior(tau, traced.half_normal(2))
        m.prior(effect, traced.normal(mu, tau))
        m.observe(y, traced.normal(effect, errors))
        return m.build()

    def log_f(tau: float, mu: Array) -> Array:
        likelihood = log_normal(y, mu[:, None], np.hypot(tau, errors)).sum(1)
        return np.asarray(likelihood + log_normal(mu, 0, 10) + log_half_normal(tau, 2))

    def truth(grid: Grid) -> float:
        return integrate(log_f, grid.positive(0.57, 0.63, 18), grid.real(2.97, 3.03, 18))

    return Problem(model, truth)


PROBLEMS = {
    "clinics_centred": lambda: clinics(centred=True),
    "clinics_noncentred": lambda: clinics(centred=False),
    "binary_pairs": binary_pairs,
    "nested_components": nested_components,
    "count_series": count_series,
    "centred_horseshoe": centred_horseshoe,
    "long_walk": long_walk,
    "many_effects": many_effects,
}
