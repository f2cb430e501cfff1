"""The named arrays of a model from another library. The library proper knows only scalars."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._arrays import Floats


@dataclass(frozen=True)
class Array:
    """`labels` has each axis's coordinates, or None for those that count from 0."""

    name: str
    shape: tuple[int, ...]
    labels: Sequence[Sequence[object] | None] = ()

    def elements(self) -> list[str]:
        """Such as "L[1,0]", with the last axis running fastest."""
        if not self.shape:
            return [self.name]
        axes = []
        for size, labels in itertools.zip_longest(self.shape, self.labels):
            texts = [] if labels is None else list(map(str, labels))
            tell_apart = len(set(texts)) == len(texts) == size
            axes.append(texts if tell_apart else list(map(str, range(size))))
        return [f"{self.name}[{','.join(place)}]" for place in itertools.product(*axes)]

    def gather(self, columns: Mapping[str, Any], rows: int) -> Floats:
        """An element that a fit left out, and warned of, is NaN."""
        missing = np.full(rows, np.nan)
        found = [columns.get(name, missing) for name in self.elements()]
        return np.reshape(np.transpose(found), (rows, *self.shape))


@dataclass(frozen=True)
class Layout:
    """`dims` and `coords` are as in ArviZ."""

    reported: list[Array]
    observed: dict[str, Floats]
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, Any] = field(default_factory=dict)
