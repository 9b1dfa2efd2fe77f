"""Files that are a grid of cells: delimited text and spreadsheets."""

import collections
import csv
import datetime as dt
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

from cbr import limits
from cbr.errors import InputError, listing, show, unknown

Row = tuple[int, list[Any]]
"""A line number, and cells without their outer spaces. An empty cell is ""."""
_DELIMITERS = "\t;,|"
# The head of a file may end inside a quoted cell.
_QUOTED = re.compile(rf'(^|[{_DELIMITERS}]) *+"(?:[^"]++|"")*+"?', re.M)


def delimiter_of(head: Sequence[str]) -> str:
    """The one that cuts the most rows into the same number of cells. None counts inside quotes."""
    rows = _QUOTED.sub(r"\1x", "".join(head)).split("\n")

    def regularity(delimiter: str) -> int:
        widths = collections.Counter(row.count(delimiter) + 1 for row in rows)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=regularity)
    return best if regularity(best) else ","


def delimited(lines: Iterable[str], name: str, delimiter: str) -> Iterator[Row]:
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f'The delimiter is {show(delimiter)}. Give one character, or "tab".')
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    number = 1
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": delimiter != " "}
    try:
        for cells in csv.reader(noted(), **dialect):
            # A quote that is never closed would swallow the rows below it without a word.
            if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
                list(csv.reader(taken, strict=True, **dialect))
            yield number, [cell.strip() for cell in cells]
            number += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(
            f"{name} line {number}: a quote is not closed where it should be ({error}). Close it, "
            'and write a quote inside a value as "".'
        ) from None


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    if isinstance(value, dt.date | dt.time):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, int) else str(value).strip()


def spreadsheet(
    file: IO[bytes], name: str, wanted: str | int | None, warn: Callable[[str], None]
) -> Iterator[Row]:
    import python_calamine as calamine

    file.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if wanted is None:
            filled = (each for each in names if book.get_sheet_by_name(each).height)
            wanted, *others = list(itertools.islice(filled, 2)) or names[:1]
            if others:
                warn(
                    f"{name} has the sheets {listing(names)}. {show(wanted)} was read; see --sheet."
                )
        numbered = {str(at): each for at, each in enumerate(names, 1)}
        known = numbered | {each.casefold(): each for each in names}
        if str(wanted).casefold() not in known:
            raise unknown("sheet", wanted, names, name)
        rows = book.get_sheet_by_name(known[str(wanted).casefold()]).to_python(False)
    except calamine.CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}.") from None
    return ((number, list(map(_cell, cells))) for number, cells in enumerate(rows, 1))
