"""Results as a notebook shows them, and as data frames."""

import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cbr.core import records
from cbr.core.extras import need_extra
from cbr.errors import figure

Rows = Sequence[Mapping[str, Any]]
_MOST_ROWS, _MOST_COLUMNS = 30, 30
_LONGEST_CELL = 200


def _names(rows: Rows, first: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*first, *(name for row in rows for name in row)]))


def frame(rows: Rows, columns: Sequence[str] = ()) -> Any:
    """`columns` come first, and are there even without rows."""
    return need_extra("pandas", "pandas").DataFrame(list(rows), columns=_names(rows, columns))


def beside(ours: Mapping[str, Any], theirs: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """A row with a user's fields after ours. One whose name is taken gets the prefix.

    >>> beside({"score": 1}, {"score": 20, "hp": 3}, "case")
    {'score': 1, 'case.score': 20, 'hp': 3}
    """
    row = dict(ours)
    for name, value in theirs.items():
        while name in row:
            name = f"{prefix}.{name}"
        row[name] = value
    return row


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        value = figure(value) if abs(value) < 1 else figure(round(value, 4), 15, grouped=False)
    text = value if isinstance(value, str) else records.encode(value)
    return html.escape(text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…")


def _table(rows: Rows) -> str:
    names = _names(rows[:_MOST_ROWS], ())
    head = "".join(f"<th>{_text(name)}</th>" for name in names[:_MOST_COLUMNS])
    body = "".join(
        f"<tr>{''.join(f'<td>{_text(row.get(name))}</td>' for name in names[:_MOST_COLUMNS])}</tr>"
        for row in rows[:_MOST_ROWS]
    )
    note = ""
    if len(rows) > _MOST_ROWS or len(names) > _MOST_COLUMNS:
        note = f"<p>Cut short: to_frame() has all {len(rows):,} rows, with every column.</p>"
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def page(heading: str, *tables: Rows, warnings: Iterable[str] = ()) -> str:
    """A report as HTML. Its CSS classes stop a notebook from typesetting text between two $."""
    parts = [f"<p><b>{html.escape(heading)}</b></p>"]
    parts += [f"<p>Warning: {html.escape(warning)}</p>" for warning in warnings]
    parts += [_table(rows) for rows in tables if rows]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
