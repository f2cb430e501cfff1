from typing import Any

from .. import _core
from ._value import Operand, Value, handle_of


class Distribution:
    """A density or mass with all its constants, and its parameters."""

    def __init__(self, _name: str, *_parameters: Operand) -> None:
        self._handle: Any = getattr(_core.traced, _name)(*map(handle_of, _parameters))

    def log_density(self, x: Operand) -> Value:
        """One value for each element of x, or one in all for a Dirichlet."""
        return Value(self._handle.log_density(handle_of(x)))


def normal(mean: Operand, sd: Operand) -> Distribution:
    return Distribution("normal", mean, sd)


def half_normal(scale: Operand) -> Distribution:
    return Distribution("half_normal", scale)


def log_normal(log_mean: Operand, log_sd: Operand) -> Distribution:
    return Distribution("log_normal", log_mean, log_sd)


def student_t(degrees: Operand, location: Operand, scale: Operand) -> Distribution:
    return Distribution("student_t", degrees, location, scale)


def cauchy(location: Operand, scale: Operand) -> Distribution:
    return Distribution("cauchy", location, scale)


def half_cauchy(scale: Operand) -> Distribution:
    return Distribution("half_cauchy", scale)


def laplace(location: Operand, scale: Operand) -> Distribution:
    return Distribution("laplace", location, scale)


def logistic(location: Operand, scale: Operand) -> Distribution:
    return Distribution("logistic", location, scale)


def exponential(rate: Operand) -> Distribution:
    return Distribution("exponential", rate)


def gamma(shape: Operand, rate: Operand) -> Distribution:
    return Distribution("gamma", shape, rate)


def inverse_gamma(shape: Operand, scale: Operand) -> Distribution:
    return Distribution("inverse_gamma", shape, scale)


def weibull(shape: Operand, scale: Operand) -> Distribution:
    return Distribution("weibull", shape, scale)


def beta(a: Operand, b: Operand) -> Distribution:
    return Distribution("beta", a, b)


def uniform(low: Operand, high: Operand) -> Distribution:
    return Distribution("uniform", low, high)


def dirichlet(concentrations: Operand) -> Distribution:
    return Distribution("dirichlet", concentrations)


def bernoulli(probability: Operand) -> Distribution:
    return Distribution("bernoulli", probability)


def bernoulli_logit(log_odds: Operand) -> Distribution:
    return Distribution("bernoulli_logit", log_odds)


def bernoulli_probit(score: Operand) -> Distribution:
    return Distribution("bernoulli_probit", score)


def binomial(trials: Operand, probability: Operand) -> Distribution:
    return Distribution("binomial", trials, probability)


def binomial_logit(trials: Operand, log_odds: Operand) -> Distribution:
    return Distribution("binomial_logit", trials, log_odds)


def poisson(mean: Operand) -> Distribution:
    return Distribution("poisson", mean)


def poisson_log(log_mean: Operand) -> Distribution:
    return Distribution("poisson_log", log_mean)


def negative_binomial(mean: Operand, phi: Operand) -> Distribution:
    """Its variance is mean + mean^2 / phi."""
    return Distribution("negative_binomial", mean, phi)


def categorical(probabilities: Operand) -> Distribution:
    """Over 0, 1, ..., with one vector of probabilities for all the elements."""
    return Distribution("categorical", probabilities)
