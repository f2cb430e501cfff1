from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats, points, whole


class Approximation:
    """An immutable distribution q over a model's unknowns, with positive ones on the log scale."""

    def __init__(self, _handle: Any) -> None:
        self._handle = _handle

    @classmethod
    def mean_field(cls, mean: ArrayLike, sd: ArrayLike) -> "Approximation":
        return cls(_core.Approximation.mean_field(floats(mean, "mean", 1), floats(sd, "sd", 1)))

    @classmethod
    def full_rank(cls, mean: ArrayLike, cholesky: ArrayLike) -> "Approximation":
        """`cholesky` is the covariance's lower triangular factor."""
        lower = floats(cholesky, "cholesky", 2)
        return cls(_core.Approximation.full_rank(floats(mean, "mean", 1), lower))

    @classmethod
    def bernoulli(cls, probabilities: ArrayLike) -> "Approximation":
        return cls(_core.Approximation.bernoulli(floats(probabilities, "probabilities", 1)))

    @classmethod
    def categorical(cls, probabilities: Sequence[ArrayLike]) -> "Approximation":
        """Takes the probabilities of each choice's outcomes."""
        choices = [floats(own, "a choice's probabilities", 1).tolist() for own in probabilities]
        return cls(_core.Approximation.categorical(choices))

    @property
    def family(self) -> str:
        return str(self._handle.family)

    @property
    def dim(self) -> int:
        return int(self._handle.dim)

    @property
    def size(self) -> int:
        """The family's rank, degrees of freedom, components or layers, if it has any."""
        return int(self._handle.size)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._handle.mean())

    @property
    def sd(self) -> Floats:
        return np.asarray(self._handle.sd())

    @property
    def parameters(self) -> Floats:
        """Unconstrained, in the order that gradients use."""
        return np.asarray(self._handle.parameters())

    def with_parameters(self, parameters: ArrayLike) -> "Approximation":
        return Approximation(self._handle.with_parameters(floats(parameters, "parameters", 1)))

    def convert(self, family: str, size: int = 0) -> "Approximation":
        """The nearest member of another continuous family. A size of 0 takes its default."""
        return Approximation(self._handle.convert(str(family), whole(size, "size")))

    def draw(self, count: int, seed: int = 0) -> Floats:
        """One draw in each row. `Model.constrain` maps them to a model's scale."""
        count, seed = whole(count, "count", 63), whole(seed, "seed", 64)
        return np.reshape(self._handle.draw(count, seed), (count, self.dim))

    def log_density(self, draws: ArrayLike) -> Floats:
        return np.asarray(self._handle.log_density(points(draws, self.dim)))

    def __reduce__(self) -> tuple[Any, ...]:
        shape = (self.family, self.dim, self.size, self._handle.outcomes())
        return _restore, (*shape, self.parameters)

    def __repr__(self) -> str:
        return f"<cuelbo.Approximation: {self.family}, {self.dim} dimensions>"


def _restore(
    family: str, dim: int, size: int, outcomes: list[int], parameters: Floats
) -> Approximation:
    if family == "categorical":
        like = Approximation.categorical([np.full(count, 1 / count) for count in outcomes])
    elif family == "bernoulli":
        like = Approximation.bernoulli(np.full(dim, 0.5))
    else:
        like = Approximation.mean_field(np.zeros(dim), np.ones(dim)).convert(family, size)
    return like.with_parameters(parameters)
