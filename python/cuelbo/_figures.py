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


Converter = Callable[[Any], Any]


def _converter(kind: Any) -> Converter | None:
    """None if a value of that kind needs no change."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _converter(inner[0])
    if origin is list:
        item = _converter(inner[0])
        return item and (lambda value: [_convert(item, each) for each in value])
    if origin is dict:
        entry = _converter(inner[1])
        return entry and (lambda value: {key: _convert(entry, each) for key, each in value.items()})
    if kind == Floats:
        return functools.partial(np.array, dtype=np.float64)
    if kind is Table:
        return Table._of
    if kind is Approximation:
        return Approximation
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return functools.partial(build, kind)
    return None


def _convert(converter: Converter | None, value: Any) -> Any:
    return value if converter is None or value is None else converter(value)


def _find_converters(kind: type) -> dict[str, Converter | None]:
    return {name: _converter(hint) for name, hint in typing.get_type_hints(kind).items()}


# A sweep builds thousands of each class.
_converters: Callable[[type], dict[str, Converter | None]] = functools.cache(_find_converters)


def build(kind: type[T], keys: Mapping[str, Any]) -> T:
    """Fills each field of a data class from the key of its name."""
    fields = _converters(kind).items()
    return kind(**{name: _convert(own, keys[name]) for name, own in fields if name in keys})
