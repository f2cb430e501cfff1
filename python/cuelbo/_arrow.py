"""Tables that offer Arrow's PyCapsule interface, which PyArrow reads."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ._errors import InputError


def is_arrow(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")


def arrow_columns(data: object) -> Iterator[tuple[str, Any, list[Any] | None]]:
    """Each column's name, its values as an array, and the order of its levels if it has levels."""
    try:
        import pyarrow as pa
    except ImportError:
        raise InputError("an Arrow table is read with PyArrow: pip install pyarrow") from None
    try:
        table = pa.table(data)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"the Arrow data are not a table: {error}") from None
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_dictionary(column.type):
            yield name, column.to_pylist(), _order(column)
        else:
            yield name, _values(column), None


def _order(column: Any) -> list[Any]:
    """An unordered dictionary's values are sorted, as a file's are."""
    chunks = column.unify_dictionaries().chunks
    levels = [
        own for own in (chunks[0].dictionary.to_pylist() if chunks else []) if own is not None
    ]
    if column.type.ordered:
        return levels
    return sorted(levels) if all(isinstance(own, int | float) for own in levels) else []


def _values(column: Any) -> Any:
    import pyarrow as pa

    kind = column.type
    if pa.types.is_floating(kind) or pa.types.is_duration(kind):
        return column.to_numpy()
    if pa.types.is_integer(kind):
        # Masked, as NaN would make floats of long codes.
        return np.ma.array(column.fill_null(0).to_numpy(), mask=column.is_null().to_numpy())
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        column = column.cast(pa.string())
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))
