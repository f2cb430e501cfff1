import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import floats, on_host
from ._display import to_html
from ._errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]


class Frame(Protocol):
    """A data frame, such as pandas' or Polars'."""

    @property
    def columns(self) -> Any: ...
    def __getitem__(self, name: Any, /) -> Any: ...


Data: TypeAlias = PathLike | Mapping[str, Any] | Frame | NDArray[Any]


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _texts(column: Any) -> list[str]:
    values = column.to_list() if hasattr(column, "to_list") else list(column)
    # pandas' own NA cannot be compared, but NaN and NaT differ from themselves.
    missing = column.isna() if hasattr(column, "isna") else [v is None or v != v for v in values]
    return ["" if absent else _text(value) for value, absent in zip(values, missing, strict=True)]


def _add_column(table: Any, name: str, column: Any) -> None:
    kind: Any = getattr(column, "dtype", "")
    if str(kind).lower().startswith(("categor", "enum")):
        # Polars' Categorical, unlike its Enum, has no order.
        order = [] if str(kind).startswith("Categorical") else _texts(kind.categories)
        table.add_text(name, _texts(column), order)
        return
    what = f"column {name!r}"
    array = on_host(column)
    if array.ndim != 1:
        raise InputError(f"{what} must have one value for each row, not the shape {array.shape}")
    if array.dtype.kind in "iu" and array.size and np.abs(array).max() > 2**53:
        table.add_text(name, _texts(array), [])  # Codes, which a float would round.
    elif array.dtype.kind == "m":
        table.add_numbers(name, array / np.timedelta64(1, "s"))
    elif array.dtype.kind in "iufc":
        table.add_numbers(name, floats(array, what, 1))
    else:
        table.add_fields(name, _texts(column if hasattr(column, "to_list") else array))


class Table(Mapping[str, NDArray[Any]]):
    """Named columns: floats with NaN where missing, or text with None."""

    _handle: Any

    def __init__(self, data: Data) -> None:
        """From a CSV file, a data frame, a mapping of names to arrays, or a record array.

        A categorical column is a factor, with its levels in their order. Other text is read as a
        file's would be. Durations are in seconds.
        """
        if isinstance(data, Table):
            self._handle = data._handle
        elif isinstance(data, str | os.PathLike):
            self._handle = _core.read_table(data)
        else:
            source: Any = data
            self._handle = _core.Table()
            for name in _column_names(source):
                _add_column(self._handle, str(name), source[name])

    @classmethod
    def _of(cls, handle: Any) -> "Table":
        table = cls.__new__(cls)
        table._handle = handle
        return table

    @property
    def rows(self) -> int:
        return int(self._handle.rows)

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            is_text = self._handle.is_text(name)
        except InputError as error:
            raise KeyError(str(error)) from None
        if is_text:
            return np.array([text or None for text in self._handle.text(name)], dtype=object)
        return np.asarray(self._handle.numbers(name))

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._handle.names()))

    def __len__(self) -> int:
        return len(self._handle.names())

    def __reduce__(self) -> tuple[Any, ...]:
        texts, levels = filter(self._handle.is_text, self), _core.traced.levels
        return _restore, (dict(self), {name: levels(self._handle, name) for name in texts})

    def to_pandas(self) -> "pd.DataFrame":
        return data_frame(self)

    def save(self, path: PathLike) -> None:
        """Writes a CSV file. A failed write leaves any file already there as it was."""
        self._handle.write(path)

    def __repr__(self) -> str:
        return f"<cuelbo.Table of {self.rows} rows: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        return to_html(f"{self.rows} rows", [self])


def _restore(columns: Mapping[str, NDArray[Any]], levels: Mapping[str, list[str]]) -> Table:
    handle = _core.Table()
    for name, values in columns.items():
        if name in levels:
            handle.add_text(name, _texts(values), levels[name])
        else:
            handle.add_numbers(name, values)
    return Table._of(handle)


def _refuse_other_indexes(columns: Mapping[str, Any]) -> None:
    """Rows pair by position here, but by label in pandas."""
    series = [(name, own.index) for name, own in columns.items() if hasattr(own, "iloc")]
    for name, index in series[1:]:
        if not index.equals(series[0][1]):
            raise InputError(
                f"columns {series[0][0]!r} and {name!r} have different indexes; put them in a"
                " DataFrame to pair their rows by label, or give arrays to pair them by position"
            )


def _column_names(data: Any) -> list[Any]:
    if isinstance(data, Mapping):
        _refuse_other_indexes(data)
        return list(data)
    if hasattr(type(data), "collect"):
        raise InputError("the frame is lazy, so it has no rows yet; give frame.collect()")
    if hasattr(data, "columns"):
        names = list(data.columns)
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"two columns are named {twice!r}; rename one")
        return names
    if isinstance(data, np.ndarray) and data.dtype.names:
        return list(data.dtype.names)
    raise InputError(
        f"the data must be a path, a data frame or a dict of arrays, not {type(data).__name__};"
        " for a matrix without names, use Model.from_arrays"
    )


def data_frame(columns: Mapping[str, Any], index: str | None = None) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(dict(columns))
    return frame.set_index(index) if index else frame


def read_table(path: PathLike) -> Table:
    """Reads a UTF-8 file with a header row, separated by commas, semicolons or tabs."""
    return Table(path)
