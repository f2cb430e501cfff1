from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arrays import floats, whole
from .._errors import InputError
from .._model import Model
from ._distributions import Distribution
from ._value import Operand, Value, handle_of


def _start(values: ArrayLike) -> Any:
    return np.atleast_1d(floats(values, "start", 0, 1)).tolist()


class Builder:
    """Records a model's unknowns and the terms of its log joint.

    Constrained unknowns bring their own Jacobians. Results name elements from 1, as "theta[1]".
    """

    def __init__(self, name: str = "traced") -> None:
        self._handle: Any = _core.traced.Builder(name)

    def real(self, name: str, size: int = 1) -> Value:
        return Value(self._handle.real(name, whole(size, name + "'s size")))

    def positive(self, name: str, size: int = 1) -> Value:
        return Value(self._handle.positive(name, whole(size, name + "'s size")))

    def interval(self, name: str, low: float, high: float, size: int = 1) -> Value:
        return Value(self._handle.interval(name, low, high, whole(size, name + "'s size")))

    def simplex(self, name: str, size: int) -> Value:
        """Positive, with a sum of 1."""
        return Value(self._handle.simplex(name, whole(size, name + "'s size")))

    def ordered(self, name: str, size: int) -> Value:
        """Increasing."""
        return Value(self._handle.ordered(name, whole(size, name + "'s size")))

    def correlation_root(self, name: str, size: int) -> Value:
        """The Cholesky factor of a correlation matrix. Results give the correlations."""
        return Value(self._handle.correlation_root(name, whole(size, name + "'s size")))

    def tuned(self, name: str, start: ArrayLike) -> Value:
        """Parameters that `fit` optimises along with q, from these values."""
        return Value(self._handle.tuned(name, _start(start)))

    def tuned_positive(self, name: str, start: ArrayLike) -> Value:
        return Value(self._handle.tuned_positive(name, _start(start)))

    def prior(self, x: Operand, distribution: Distribution | None = None) -> None:
        """A density of x. Without a distribution, x is itself a log density, which is summed."""
        if not isinstance(distribution, Distribution | None):
            raise InputError(f"{distribution!r} is not a distribution, such as traced.normal(0, 1)")
        self._handle.prior(handle_of(x), *([distribution._handle] if distribution else []))

    def observe(
        self, y: Operand, distribution: Distribution | Value, *, discrete: bool = False
    ) -> None:
        """A density of the data y, or one's own log density of each element."""
        if isinstance(distribution, Distribution):
            self._handle.observe(handle_of(y), distribution._handle)
        else:
            self._handle.observe(handle_of(y), handle_of(distribution), discrete)

    def report(self, name: str, value: Operand) -> None:
        """Adds a derived value to the posterior."""
        self._handle.report(name, handle_of(value))

    def build(self) -> Model:
        return Model(self._handle.build())
