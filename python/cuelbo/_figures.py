"""The parts of results, and how they are built from the extension's dictionaries."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ._approximation import Approximation
from ._arrays import Floats
from ._display import Columns, to_html
from ._table import Table, data_frame

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@dataclass(frozen=True)
class Figure:
    """A value with its standard error."""

    value: float
    se: float


@dataclass(frozen=True)
class Bound(Figure):
    """In nats. `meaning` says how it stands to the log evidence, and `k` is its group size.

    An estimate's bound and a fit's `objective` also have a `name` and a `parameter`.
    """

    reliable: bool
    samples: int
    meaning: str
    k: int = 1
    pareto_k: float | None = None
    biased: bool = False
    name: str | None = None
    parameter: float | None = None


@dataclass(frozen=True)
class Evidence(Figure):
    """log p(x). If `lower_bound`, a bound stands in for an estimate that could not be trusted.

    `method` says how it was found, such as "importance" or "exact".
    """

    pareto_k: float | None
    ess: float
    reliable: bool
    samples: int
    lower_bound: bool
    method: str = ""


@dataclass(frozen=True)
class Finding:
    """A reason for doubt. Programs should read its code, because its wording may change."""

    code: str
    message: str


@dataclass(frozen=True)
class Marginal:
    name: str
    mean: float
    sd: float


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Prints as the command line does, and as tables in a notebook.

    `device` did the work. It is None for a fit whose file does not say.
    """

    _text: str
    _: dataclasses.KW_ONLY
    device: str | None = None
    device_name: str = ""
    device_reason: str = ""

    def _columns(self) -> Columns:
        raise NotImplementedError

    def _page(self) -> tuple[str, list[Columns], list[str]]:
        """A title, tables and remarks."""
        raise NotImplementedError

    def to_pandas(self) -> "pd.DataFrame":
        """The result's main table."""
        return data_frame(self._columns())

    def __repr__(self) -> str:
        return self._text.rstrip()

    def _repr_html_(self) -> str:
        return to_html(*self._page())


def columns_of(records: Iterable[object], **paths: str) -> Columns:
    """Each column takes an attribute of the records, by a path such as "elbo.se"."""
    kept = list(records)
    return {
        name: [functools.reduce(getattr, path.split("."), record) for record in kept]
        for name, path in paths.items()
    }


def figure_columns(figures: Mapping[str, Figure]) -> Columns:
    return {
        "quantity": list(figures),
        **columns_of(figures.values(), value="value", se="se"),
        "reliable": [getattr(figure, "reliable", None) for figure in figures.values()],
    }


def bound_columns(elbo: Bound, iw_bound: Bound, evidence: Evidence) -> Columns:
    label = "log evidence, at least" if evidence.lower_bound else "log evidence"
    return figure_columns({"ELBO": elbo, f"IW bound, K = {iw_bound.k}": iw_bound, label: evidence})


_hints: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def _convert(kind: Any, value: Any) -> Any:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if value is None:
        return None
    if origin in (types.UnionType, typing.Union):
        return _convert(inner[0], value)
    if origin is list:
        return [_convert(inner[0], each) for each in value]
    if origin is dict:
        return {key: _convert(inner[1], each) for key, each in value.items()}
    if kind == Floats:
        return np.array(value, dtype=np.float64)
    if kind is Table:
        return Table._of(value)
    if kind is Approximation:
        return Approximation(value)
    return (
        build(kind, value) if isinstance(kind, type) and dataclasses.is_dataclass(kind) else value
    )


def build(kind: type[T], keys: Mapping[str, Any]) -> T:
    """Fills each field of a data class from the key of its name."""
    fields = _hints(kind).items()
    return kind(**{name: _convert(hint, keys[name]) for name, hint in fields if name in keys})
