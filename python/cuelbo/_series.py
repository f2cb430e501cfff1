"""The data sets, or settings, over which a sweep repeats a user's model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._errors import InputError
from ._table import Table

Series: TypeAlias = Mapping[Any, Any] | Iterable[Any]


def names_and_items(series: Series) -> tuple[list[str], Sequence[Any]]:
    if isinstance(series, str | os.PathLike | Table) or hasattr(series, "columns"):
        raise InputError(
            "give a list or dict of data sets, or name a table's column of groups in by"
        )
    if isinstance(series, Mapping):
        return [str(name) for name in series], list(series.values())
    if not isinstance(series, Iterable):
        raise InputError(f"give a list or dict of data sets, not {type(series).__name__}")
    items = list(series)
    return [str(i) for i in range(len(items))], items


class Groups(Sequence[Any]):
    """A table's rows for each value of a column, as dicts of arrays that are made on demand."""

    def __init__(self, table: Table, by: str) -> None:
        if not isinstance(by, str):
            raise InputError(f"by: {by!r} is not the name of one column")
        self.names, self._rows = table._handle.groups(by)
        self._columns = {name: table[name] for name in table}

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, group: Any) -> Any:
        rows = np.array(self._rows[group])
        return {name: values[rows] for name, values in self._columns.items()}
