import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from ._value import Operand, Value, handle_of, matrix_handle


class Distribution:
    """A density or mass with all its constants, and its parameters."""

    def __init__(self, _handle: Any) -> None:
        self._handle = _handle

    def log_density(self, x: Operand) -> Value:
        """One value for each element of x, or one in all for vectors or matrices."""
        return Value(self._handle.log_density(handle_of(x)))


def _named(name: str, *parameters: Operand) -> Distribution:
    return Distribution(getattr(_core.traced, name)(*map(handle_of, parameters)))


def _each(values: "Value | Sequence[Operand]") -> list[Any]:
    return [handle_of(values[k]) for k in range(len(values))]


def normal(mean: Operand, sd: Operand) -> Distribution:
    return _named("normal", mean, sd)


def half_normal(scale: Operand) -> Distribution:
    return _named("half_normal", scale)


def log_normal(log_mean: Operand, log_sd: Operand) -> Distribution:
    return _named("log_normal", log_mean, log_sd)


def student_t(degrees: Operand, location: Operand, scale: Operand) -> Distribution:
    return _named("student_t", degrees, location, scale)


def cauchy(location: Operand, scale: Operand) -> Distribution:
    return _named("cauchy", location, scale)


def half_cauchy(scale: Operand) -> Distribution:
    return _named("half_cauchy", scale)


def laplace(location: Operand, scale: Operand) -> Distribution:
    return _named("laplace", location, scale)


def logistic(location: Operand, scale: Operand) -> Distribution:
    return _named("logistic", location, scale)


def exponential(rate: Operand) -> Distribution:
    return _named("exponential", rate)


def gamma(shape: Operand, rate: Operand) -> Distribution:
    return _named("gamma", shape, rate)


def inverse_gamma(shape: Operand, scale: Operand) -> Distribution:
    return _named("inverse_gamma", shape, scale)


def weibull(shape: Operand, scale: Operand) -> Distribution:
    return _named("weibull", shape, scale)


def beta(a: Operand, b: Operand) -> Distribution:
    return _named("beta", a, b)


def uniform(low: Operand, high: Operand) -> Distribution:
    return _named("uniform", low, high)


def dirichlet(concentrations: Operand) -> Distribution:
    return _named("dirichlet", concentrations)


def multivariate_normal(
    means: "Value | Sequence[Operand]",
    root: "Operand | Sequence[Sequence[Operand]]",
    sds: Operand = 1,
) -> Distribution:
    """Of the `join` of one column for each of the means. The rows are independent.

    `root` is the Cholesky factor of their covariance, or of their correlations if there are `sds`.
    """
    handles = _each(means)
    return Distribution(
        _core.traced.multivariate_normal(handles, matrix_handle(root), handle_of(sds))
    )


def lkj(eta: Operand) -> Distribution:
    """Of a `correlation_root`. With eta = 1, all correlation matrices are equally likely."""
    return _named("lkj", eta)


def truncated(
    whole: Distribution, low: Operand = -math.inf, high: Operand = math.inf
) -> Distribution:
    """Given that the value is from `low` to `high`."""
    return Distribution(_core.traced.truncated(whole._handle, handle_of(low), handle_of(high)))


def censored(
    whole: Distribution, low: Operand = -math.inf, high: Operand = math.inf
) -> Distribution:
    """Of data that record any value beyond a limit as the limit itself."""
    return Distribution(_core.traced.censored(whole._handle, handle_of(low), handle_of(high)))


def mixture(weights: "Value | Sequence[Operand]", parts: Sequence[Distribution]) -> Distribution:
    """In proportion to the weights, which are one for each part and may differ by row."""
    return Distribution(_core.traced.mixture(_each(weights), [part._handle for part in parts]))


def bernoulli(probability: Operand) -> Distribution:
    return _named("bernoulli", probability)


def bernoulli_logit(log_odds: Operand) -> Distribution:
    return _named("bernoulli_logit", log_odds)


def bernoulli_probit(score: Operand) -> Distribution:
    return _named("bernoulli_probit", score)


def binomial(trials: Operand, probability: Operand) -> Distribution:
    return _named("binomial", trials, probability)


def binomial_logit(trials: Operand, log_odds: Operand) -> Distribution:
    return _named("binomial_logit", trials, log_odds)


def poisson(mean: Operand) -> Distribution:
    return _named("poisson", mean)


def poisson_log(log_mean: Operand) -> Distribution:
    return _named("poisson_log", log_mean)


def negative_binomial(mean: Operand, phi: Operand) -> Distribution:
    """Its variance is mean + mean^2 / phi."""
    return _named("negative_binomial", mean, phi)


def categorical(probabilities: Operand) -> Distribution:
    """Over 0, 1, ..., with one vector of probabilities for all the elements."""
    return _named("categorical", probabilities)


def likelihood(
    name: str, predictor: Operand, *extras: Operand, trials: "Operand | None" = None
) -> Distribution:
    """A regression's likelihood, for data: `likelihood("negbin", log_mean, phi)`."""
    counts = None if trials is None else handle_of(trials)
    handles = [handle_of(extra) for extra in extras]
    return Distribution(_core.traced.likelihood(name, handle_of(predictor), handles, counts))
