"""Results as HTML, for notebooks."""

import html
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

Columns: TypeAlias = Mapping[str, Any]

_MOST_ROWS, _MOST_COLUMNS = 30, 20


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}".removesuffix(".000") if 10 <= abs(value) < 1e15 else f"{value:.4g}"
    return "" if value is None else html.escape(str(value))


def _row(tag: str, values: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_cell(value)}</{tag}>" for value in values) + "</tr>"


def _table(columns: Columns) -> str:
    shown = {name: columns[name] for name in itertools.islice(columns, _MOST_COLUMNS)}
    rows = len(next(iter(shown.values()), ()))
    body = itertools.islice(zip(*shown.values(), strict=True), _MOST_ROWS)
    cut = rows > _MOST_ROWS or len(columns) > _MOST_COLUMNS
    return (
        f"<table><thead>{_row('th', shown)}</thead>"
        f"<tbody>{''.join(_row('td', values) for values in body)}</tbody></table>"
        + (f"<p>The first of {rows} rows and {len(columns)} columns.</p>" if cut else "")
    )


def to_html(title: str, tables: Iterable[Columns], remarks: Sequence[str] = ()) -> str:
    # The classes stop notebooks from reading a pair of dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{html.escape(title)}</b></p>'
        + "".join(_table(columns) for columns in tables if columns)
        + "".join(f"<p>{html.escape(remark)}</p>" for remark in remarks)
        + "</div>"
    )
