"""Delimited text as a grid of cells."""

import collections
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cbr.core import limits
from cbr.errors import InputError, show

Row = tuple[int, list[Any]]
"""A line number, and the cells there. An empty cell is ""."""
_DELIMITERS = "\t;,|"
# The head of a file may end inside a quoted cell.
_QUOTED = re.compile(rf'(^|[{_DELIMITERS}]) *+"(?:[^"]++|"")*+"?', re.M)


def delimiter_of(head: Sequence[str]) -> str:
    """The delimiter that cuts the most rows into the same number of cells, outside quotes."""
    rows = _QUOTED.sub(r"\1x", "".join(head)).split("\n")

    def regularity(delimiter: str) -> int:
        widths = collections.Counter(row.count(delimiter) + 1 for row in rows)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=regularity)
    return best if regularity(best) else ","


def delimited(lines: Iterable[str], name: str, delimiter: str) -> Iterator[Row]:
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f'The delimiter is {show(delimiter)}. Give one character, or "tab".')
    csv.field_size_limit(max(csv.field_size_limit(), limits.EXPORTED_LINE))
    row_lines: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line

    number = 1
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": delimiter != " "}
    try:
        for cells in csv.reader(recorded(), **dialect):
            # A quote that is never closed would silently swallow the rows below it.
            if len(row_lines) > 1 or (cells and cells[-1].endswith("\n")):
                list(csv.reader(row_lines, strict=True, **dialect))
            yield number, cells
            number += len(row_lines)
            row_lines.clear()
    except csv.Error as error:
        raise InputError(
            f"{name} line {number}: a quote is not closed where it should be ({error}). Close it, "
            'and write a quote inside a value as "".'
        ) from None
