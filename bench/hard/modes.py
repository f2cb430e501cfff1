"""Posteriors with several modes."""

from functools import reduce

import numpy as np
from scipy import special, stats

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
    subsets,
)


def unequal_modes() -> Problem:
    """A callback with three normal modes. The narrowest has the most mass and the least basin."""
    shares, widths = np.array([0.15, 0.25, 0.6]), np.array([1.0, 0.5, 0.25])[:, None]
    centres = np.array([[-3, -2, 2, 0, -3], [3, -4, -1, 2, 0], [1, 4, -1, -2, 2]])
    log_mass = -37.5

    def value_and_gradient(z: Array) -> tuple[Array, Array]:
        parts = log_normal(z[:, None], centres, widths).sum(-1) + np.log(shares)
        pulls = special.softmax(parts, axis=1)[..., None] * (centres - z[:, None]) / widths**2
        return log_mass + special.logsumexp(parts, axis=1), pulls.sum(1)

    return Problem(lambda: callback(value_and_gradient, centres.shape[1]), lambda _: log_mass)


def label_switching() -> Problem:
    """Four unordered components, each with its own weight, mean and variance, on three clusters."""
    random = np.random.RandomState(202)
    y = random.normal(np.repeat([-5, 0, 6], [7, 5, 4]), np.repeat([0.8, 0.3, 0.6], [7, 5, 4]))
    components, shape, scale, mean_weight = 4, 2.0, 0.5, 0.01

    def model() -> Model:
        m = traced.Builder("mixture")
        weight = m.simplex("weight", components)
        mean, variance = m.real("mean", components), m.positive("variance", components)
        m.prior(weight, traced.dirichlet(np.ones(components)))
        m.prior(variance, traced.inverse_gamma(shape, scale))
        m.prior(mean, traced.normal(0, traced.sqrt(variance / mean_weight)))
        parts = (
            traced.log(weight[k]) + traced.normal(mean[k], traced.sqrt(variance[k])).log_density(y)
            for k in range(components)
        )
        m.observe(y, reduce(traced.log_add_exp, parts))
        return m.build()

    def truth(_: Grid) -> float:
        """The exact sum over labellings, as a subset convolution of conjugate evidences."""
        members = subsets(len(y))
        n = members.sum(1)
        squares = members @ y**2 - (members @ y) ** 2 / (mean_weight + n)
        one = np.exp(
            special.gammaln(n + 1)  # The Dirichlet's factor for a component of n rows.
            + special.gammaln(shape + n / 2)
            - special.gammaln(shape)
            + shape * np.log(scale)
            - (shape + n / 2) * np.log(scale + squares / 2)
            + (np.log(mean_weight / (mean_weight + n)) - n * LOG_TWO_PI) / 2
        )
        # Every disjoint pair of subsets of half the rows, as bit masks.
        half = len(y) // 2
        masks = np.arange(2**half)
        first, second = np.nonzero(masks[:, None] & masks == 0)
        table, two = one.reshape(len(masks), -1), np.zeros((len(masks), len(masks)))
        for a, b in zip(first, second, strict=True):
            two[a | b] += np.bincount(first | second, table[a, first] * table[b, second])
        four = two.ravel() @ two.ravel()[::-1]
        dirichlet = special.gammaln(components) - special.gammaln(components + len(y))
        return float(np.log(four) + dirichlet)

    return Problem(model, truth)


def sign_symmetry() -> Problem:
    """A one-factor model, whose loadings and scores can all change sign together."""
    random = np.random.RandomState(203)
    y = random.normal(np.outer(random.normal(size=50), [1.2, -0.8, 0.6]), 0.7)
    rows, items = y.shape

    def model() -> Model:
        m = traced.Builder("factor")
        noise, loading, score = m.positive("noise"), m.real("loading", items), m.real("score", rows)
        m.prior(noise, traced.half_normal(1))
        m.prior(loading, traced.normal(0, 1))
        m.prior(score, traced.normal(0, 1))
        row, item = np.indices(y.shape).reshape(2, -1)
        m.observe(y.ravel(), traced.normal(score[row] * loading[item], noise))
        return m.build()

    def log_f(noise: float, *loadings: Array) -> Array:
        """The scores are integrated out, and the loadings lie along the data's principal axes."""
        scatter = np.linalg.svd(y, compute_uv=False) ** 2
        major = noise**2 + sum(w**2 for w in loadings)
        explained = sum(s * w**2 for s, w in zip(scatter, loadings, strict=True)) / major
        log_determinant = np.log(major) + (items - 1) * np.log(noise**2)
        squares = (scatter.sum() - explained) / noise**2
        prior = log_half_normal(noise, 1) + sum(log_normal(w, 0, 1) for w in loadings)
        return np.asarray(prior - (y.size * LOG_TWO_PI + rows * log_determinant + squares) / 2)

    def truth(grid: Grid) -> float:
        minor = grid.real(-0.9, 0.9, 24)
        return integrate(log_f, grid.positive(0.4, 1.2, 20), grid.real(-3.5, 3.5, 64), minor, minor)

    return Problem(model, truth)


def two_tones() -> Problem:
    """Two frequencies from nearly regular times, so each has aliases, and they can swap."""
    random = np.random.RandomState(204)
    time = np.arange(24) + random.normal(0, 0.04, 24)
    noise, band = 0.5, (0.3, 6.0)
    y = random.normal(np.sin(1.1 * time + 0.4) + 0.7 * np.cos(4.1 * time), noise)

    def model() -> Model:
        m = traced.Builder("tones")
        frequency = m.interval("frequency", *band, 2)
        sine, cosine = m.real("sine", 2), m.real("cosine", 2)
        m.prior(frequency, traced.uniform(*band))
        m.prior(sine, traced.normal(0, 1))
        m.prior(cosine, traced.normal(0, 1))
        first, second = (
            sine[k] * traced.sin(frequency[k] * time) + cosine[k] * traced.cos(frequency[k] * time)
            for k in range(2)
        )
        m.observe(y, traced.normal(first + second, noise))
        return m.build()

    def log_f(first: float, second: Array) -> Array:
        phases = np.broadcast_arrays(first * time, second[:, None] * time)
        waves = [wave(phase) for phase in phases for wave in (np.sin, np.cos)]
        return log_regression(y, np.stack(waves, axis=-1), noise)

    def truth(grid: Grid) -> float:
        frequency = grid.uniform(*band, 450)
        return integrate(log_f, frequency, frequency)

    return Problem(model, truth)


def two_lines() -> Problem:
    """One line and a background of outliers, for points that lie on two lines."""
    random = np.random.RandomState(205)
    x = random.uniform(-2, 2, 30)
    y = random.normal(np.where(np.arange(len(x)) % 2, 1 + 2 * x, -1 - 1.5 * x), 0.4)
    background = log_normal(y, 0, 3)

    def model() -> Model:
        m = traced.Builder("lines")
        noise, intercept, slope = m.positive("noise"), m.real("intercept"), m.real("slope")
        m.prior(noise, traced.log_normal(-1, 0.5))
        m.prior(intercept, traced.normal(0, 2))
        m.prior(slope, traced.normal(0, 2))
        line = traced.normal(intercept + slope * x, noise).log_density(y)
        m.observe(y, traced.log_add_exp(line, background) - np.log(2))
        return m.build()

    def log_f(noise: float, intercept: Array, slope: Array) -> Array:
        line = log_normal(y, intercept[..., None] + slope[..., None] * x, noise)
        prior = stats.lognorm.logpdf(noise, 0.5, scale=np.exp(-1))
        prior = prior + log_normal(intercept, 0, 2) + log_normal(slope, 0, 2)
        return np.asarray((np.logaddexp(line, background) - np.log(2)).sum(-1) + prior)

    def truth(grid: Grid) -> float:
        coefficient = grid.real(-4, 4, 120)
        return integrate(log_f, grid.positive(0.08, 5, 24), coefficient, coefficient)

    return Problem(model, truth)


def leverage() -> Problem:
    """The built-in robust regression, which may either follow three far points or ignore them."""
    random = np.random.RandomState(206)
    x = np.r_[random.uniform(-1, 1, 30), 7.5, 8, 8.5]
    y = random.normal(np.where(x < 2, x, -6), 0.13)

    def log_f(sigma: float, intercept: Array, slope: Array) -> Array:
        residuals = (y - intercept[..., None] - slope[..., None] * x) / sigma
        rows = np.log(3 / 8 / sigma) - 2.5 * np.log1p(residuals**2 / 4)
        prior = log_half_normal(sigma, 5) + log_normal(intercept, 0, 5) + log_normal(slope, 0, 5)
        return np.asarray(rows.sum(-1) + prior)

    def truth(grid: Grid) -> float:
        return integrate(
            log_f, grid.positive(0.05, 3, 36), grid.real(-1.2, 1.2, 100), grid.real(-1.5, 1.8, 100)
        )

    call = "student(y ~ x, standardize=false, prior_scale=5)"
    return Problem(lambda: Model.from_call({"x": x, "y": y}, call), truth)


def spike_and_slab() -> Problem:
    """Selection among pairs of near copies: a mode for each subset, of very unequal widths."""
    random = np.random.RandomState(207)
    x = random.normal(np.repeat(random.normal(size=(50, 6)), 2, axis=1), 0.15)
    y = random.normal(x[:, [0, 2, 4]] @ [1.5, -1, 0.4], 1)
    spike, slab, inclusion = 0.02, 2.0, 0.25

    def model() -> Model:
        m = traced.Builder("selection")
        beta = m.real("beta", x.shape[1])
        left_out = traced.normal(0, spike).log_density(beta) + np.log(1 - inclusion)
        taken = traced.normal(0, slab).log_density(beta) + np.log(inclusion)
        m.prior(traced.log_add_exp(left_out, taken))
        m.observe(y, traced.normal(traced.product(list(x.T), beta), 1))
        return m.build()

    def truth(_: Grid) -> float:
        taken = subsets(x.shape[1])
        prior = np.log(np.where(taken, inclusion, 1 - inclusion)).sum(1)
        designs = x * np.where(taken, slab, spike)[:, None]
        return float(special.logsumexp(prior + log_regression(y, designs, 1)))

    return Problem(model, truth)


def spin_glass() -> Problem:
    """A cold Sherrington-Kirkpatrick model made continuous, which may be beyond any method.

    Its millions of modes are unequal, and do not factorise.
    """
    random = np.random.RandomState(208)
    spins = 24
    upper = np.triu(random.normal(0, 3 / np.sqrt(spins), (spins, spins)), 1)
    # The diagonal makes the couplings positive definite, and only scales the sum over spins.
    root = np.linalg.cholesky(upper + upper.T + 7 * np.eye(spins))
    bias = random.normal(0, 0.3, spins)

    def model() -> Model:
        m = traced.Builder("spins")
        z = m.real("z", spins)
        m.prior(z, traced.normal(0, 1))
        field = traced.product(list(root.T), z) + bias
        m.observe(np.zeros(spins), traced.log_add_exp(field, -field))
        return m.build()

    def truth(_: Grid) -> float:
        """Each state s of the spins adds exp(|s root|^2 / 2 + s bias)."""
        half = spins // 2
        states = 2.0 * subsets(half) - 1
        left, right = states @ root[:half], states @ root[half:]
        alone = (right**2).sum(1) / 2 + states @ bias[half:]
        given_left = [special.logsumexp(right @ row + alone) for row in left]
        return float(special.logsumexp((left**2).sum(1) / 2 + states @ bias[:half] + given_left))

    return Problem(model, truth)


PROBLEMS = {
    "unequal_modes": unequal_modes,
    "label_switching": label_switching,
    "sign_symmetry": sign_symmetry,
    "two_tones": two_tones,
    "two_lines": two_lines,
    "leverage": leverage,
    "spike_and_slab": spike_and_slab,
    "spin_glass": spin_glass,
}
