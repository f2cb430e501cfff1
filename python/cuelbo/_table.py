import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import floats, on_host
from ._arrow import arrow_columns, is_arrow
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


class ArrowStream(Protocol):
    """A table with Arrow's PyCapsule interface, such as PyArrow's or DuckDB's."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = PathLike | Mapping[str, Any] | Frame | ArrowStream | NDArray[Any]


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _texts(column: Any) -> list[str]:
    values = column.to_list() if hasattr(column, "to_list") else list(column)
    if set(map(type, values)) == {str}:
        return list(values)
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
    # Missing values have made floats of a frame's whole numbers.
    gapped = array.dtype.kind == "f" and re.match(r"u?int\d", str(kind), re.IGNORECASE)
    if array.dtype.kind in "iu" and array.size and np.abs(array).max() > 2**53:
        table.add_text(name, _texts(array), [])  # Codes, which a float would round.
    elif gapped and (np.abs(array) >= 2**53).any():
        table.add_text(name, _texts(column.tolist() if np.ma.isMaskedArray(column) else column), [])
    elif array.dtype.kind == "m":
        table.add_numbers(name, array / np.timedelta64(1, "s"))
    elif array.dtype.kind in "iufc":
        table.add_numbers(name, floats(array, what, 1))
    else:
        table.add_fields(name, _texts(column if hasattr(column, "to_list") else array))


class Table(Mapping[str, NDArray[Any]]):
    """Named columns: floats with NaN where missing, or text with None."""

    _handle: Any

    def __init__(self, data: Data, *, encoding: str | None = None) -> None:
        """From a file, a data frame, an Arrow table, a dict of arrays or a record array.

        A categorical column is a factor, with its levels in their order. Dates, booleans and other
        text are read as a file's would be. Durations are in seconds. `encoding` is a file's.
        """
        if not isinstance(encoding, str | None):
            raise InputError(f"encoding: {encoding!r} is not a name such as 'windows-1252'")
        if isinstance(data, Table):
            self._handle = data._handle
        elif isinstance(data, str | os.PathLike):
            self._handle = _core.read_table(data, "UTF-8" if encoding is None else encoding)
        else:
            self._handle = _from_memory(data)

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
        fields = {name: own for name in self if (own := self._handle.fields(name)) is not None}
        columns = {name: None if name in fields else self[name] for name in self}
        texts = [name for name in self if name not in fields and self._handle.is_text(name)]
        levels = {name: _core.traced.levels(self._handle, name) for name in texts}
        return _restore, (columns, levels, fields, self._handle.row_names())

    def to_pandas(self) -> "pd.DataFrame":
        return data_frame(self)

    def save(self, path: PathLike) -> None:
        """Writes a CSV file. A failed write leaves any file already there as it was."""
        self._handle.write(path)

    def __repr__(self) -> str:
        return f"<cuelbo.Table of {self.rows} rows: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        return to_html(f"{self.rows} rows", [self])


def _from_memory(data: Any) -> Any:
    handle = _core.Table()
    # A frame's own columns need no other package, and leave out its index.
    if is_arrow(data) and not (hasattr(data, "columns") and hasattr(data, "to_numpy")):
        for name, values, order in arrow_columns(data):
            if order is None:
                _add_column(handle, name, values)
            else:
                handle.add_text(name, _texts(values), _texts(order))
    else:
        for name in _column_names(data):
            _add_column(handle, str(name), data[name])
        # Dates that rise say nothing that the rows' order does not.
        index: Any = getattr(data, "index", None)
        if hasattr(index, "quarter") and not index.is_monotonic_increasing:
            handle.set_row_names(_texts(index))
    return handle


def _restore(
    columns: Mapping[str, Any],
    levels: Mapping[str, list[str]],
    fields: Mapping[str, list[str]] | None = None,
    row_names: list[str] | None = None,
) -> Table:
    handle = _core.Table()
    for name, values in columns.items():
        if fields and name in fields:
            handle.add_fields(name, fields[name])
        elif name in levels:
            handle.add_text(name, _texts(values), levels[name])
        else:
            handle.add_numbers(name, values)
    if row_names:
        handle.set_row_names(row_names)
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
        f"the data must be a path, a frame, an Arrow table or a dict, not {type(data).__name__};"
        " for a matrix without names, use Model.from_arrays"
    )


def data_frame(columns: Mapping[str, Any], index: str | None = None) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(dict(columns))
    return frame.set_index(index) if index else frame


def read_table(path: PathLike, *, encoding: str = "UTF-8") -> Table:
    """Reads a text file with a header row, separated by commas, semicolons, tabs or spaces.

    It may be compressed by gzip. `encoding` is a name that iconv knows, such as "windows-1252".
    """
    return Table(path, encoding=encoding)
