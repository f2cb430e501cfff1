"""What a hard problem is, and the quadrature from which its truth comes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special, stats

from cuelbo import Model

Array = NDArray[Any]

LOG_TWO_PI = float(np.log(2 * np.pi))


@dataclass(frozen=True)
class Axis:
    nodes: Array
    log_weights: Array


@dataclass(frozen=True)
class Grid:
    """Makes axes. A higher `effort` makes them both finer and wider, to expose either error."""

    effort: float

    def real(self, low: float, high: float, count: int) -> Axis:
        """The trapezium rule, for an integrand that is negligible outside the range."""
        margin = (self.effort - 1) * (high - low) / 4
        nodes, step = np.linspace(
            low - margin, high + margin, round(count * self.effort), retstep=True
        )
        return Axis(nodes, np.full(len(nodes), np.log(step)))

    def positive(self, low: float, high: float, count: int) -> Axis:
        """The same on the log scale, with the Jacobian in the weights."""
        logs = self.real(np.log(low), np.log(high), count)
        return Axis(np.exp(logs.nodes), logs.log_weights + logs.nodes)

    def normal(self, reach: float, count: int) -> Axis:
        """For an expectation under the standard normal."""
        axis = self.real(-reach, reach, count)
        return Axis(axis.nodes, axis.log_weights + log_normal(axis.nodes, 0, 1))

    def uniform(self, low: float, high: float, count: int) -> Axis:
        """Gauss-Legendre, for an expectation under Uniform(low, high)."""
        nodes, weights = special.roots_legendre(round(count * self.effort))
        return Axis(low + (high - low) * (nodes + 1) / 2, np.log(weights / 2))


@dataclass(frozen=True)
class Problem:
    """A model, and its log evidence by a route that does not use cuelbo."""

    model: Callable[[], Model]
    truth: Callable[[Grid], float]


def integrate(log_f: Callable[..., Any], first: Axis, *rest: Axis) -> float:
    """The log of an integral. `log_f` takes one node of `first` and an open mesh of the rest."""
    mesh = np.ix_(*(axis.nodes for axis in rest))
    log_weights = sum(np.ix_(*(axis.log_weights for axis in rest)))
    slices = [special.logsumexp(log_f(node, *mesh) + log_weights) for node in first.nodes]
    return float(special.logsumexp(first.log_weights + slices))


def log_normal(x: ArrayLike, mean: ArrayLike, sd: ArrayLike) -> Array:
    """The log of a normal density. SciPy's is several times slower."""
    z = np.subtract(x, mean) / np.asarray(sd)
    return np.asarray(-(z**2 + LOG_TWO_PI) / 2 - np.log(sd))


def log_half_normal(x: ArrayLike, scale: float) -> Array:
    return np.asarray(stats.halfnorm.logpdf(x, scale=scale))


def log_regression(y: Array, columns: Array, noise: float) -> Array:
    """log p(y), with standard normal coefficients integrated out, for a stack of designs."""
    scaled = columns / noise
    precision = np.eye(columns.shape[-1]) + scaled.swapaxes(-1, -2) @ scaled
    mode = np.linalg.solve(precision, (y / noise @ scaled)[..., None])
    fit = log_normal(y, (columns @ mode)[..., 0], noise).sum(-1)
    return np.asarray(fit - ((mode**2).sum((-2, -1)) + np.linalg.slogdet(precision)[1]) / 2)


def subsets(count: int) -> Array:
    """Row i holds the bits of i, lowest first."""
    return (np.arange(2**count)[:, None] >> np.arange(count)) & 1


def callback(value_and_gradient: Callable[[Array], tuple[Array, Array]], unknowns: int) -> Model:
    return Model.from_callback(
        lambda z: value_and_gradient(z)[0], unknowns, value_and_gradient=value_and_gradient
    )
