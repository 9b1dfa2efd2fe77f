"""Where the table is in a grid: under any titles, above any notes, and with which names."""

import collections
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cbr.core import limits, values
from cbr.errors import InputError, show
from cbr.io import cells
from cbr.io.grids import Row
from cbr.io.total_rows import without_totals

_HEAD = 100
_NOTE_CELLS = 2
EXTRA_HEADER_ROWS = 5
# Text that stands in for a value, and so is no unit or description.
_STAND_IN = re.compile(
    r"(?i)[-<>~≤≥$€£¥]* ?\.?\d.{0,12}|unknown|none|missing|pending|tb[acd]|not? .{1,12}"
    r"|(?-i:[A-Z]{1,4})[- ]?\d+"
)
CheckedRow = tuple[int, list[Any] | InputError]
"""A line number, and a cell for each column or the row's error."""


def _filled(row: Sequence[Any]) -> set[int]:
    """The indices of the cells that are not empty."""
    return {at for at, cell in enumerate(row) if cell != ""}


def _all_words(row: Sequence[Any]) -> bool:
    return all(cell == "" or cells.is_word(cell) for cell in row)


def _looks_like_header(row: list[Any], below: Sequence[list[Any]]) -> bool:
    """Whether a row has a word over a column that holds none."""
    columns = (
        [other[at] for other in below if other[at:] and other[at] != ""] for at in _filled(row)
    )
    return any(column and not any(map(cells.is_word, column)) for column in columns)


def _first_row(numbered: Sequence[Row]) -> int:
    """The first row that spans the table, unless it is a title over a better header."""
    lines, head = zip(*numbered, strict=True)
    width = collections.Counter(map(len, head)).most_common(1)[0][0]
    tally = collections.Counter(at for row in head for at in _filled(row[:width]))
    used = set(tally)
    # An exported index leaves the first name empty.
    spans = [_filled(row) | ({0} if len(row) == width else set()) for row in head]
    first = next((at for at, span in enumerate(spans) if 2 * len(span) > len(used)), 0)
    # A column of remarks may well lack a name. One that is mostly filled seldom does.
    lacking = any(2 * tally[at] > len(head) - first - 1 for at in used - spans[first])
    labelled = str(head[first][0]).endswith(":")
    for at in range(first + 1, len(head) - 1):
        if not _all_words(head[at]):
            break
        if used <= spans[at]:
            apart = lines[at] - lines[at - 1] > lines[at + 1] - lines[at]
            # Each is a sign that this row is the header, and the first one a title.
            signs = lacking + labelled + apart + _looks_like_header(head[at], head[at + 1 :])
            if signs > 1:
                return at
    return first


def _is_data(row: list[Any], below: Sequence[list[Any]]) -> bool:
    """Whether a row has numbers just where the others do, and they are not years or a count."""
    typed = {at for at, cell in enumerate(row) if cell != "" and not cells.is_word(cell)}
    expected = {
        at
        for at in _filled(row)
        if not any(r[at:] and r[at] and cells.is_word(r[at]) for r in below)
    }
    if not below or not typed or typed != expected:
        return False
    texts = [str(row[at]) for at in sorted(typed)]
    if any(row[at] == other[at] for at in _filled(row) - typed for other in below if other[at:]):
        return True
    if not all(map(cells.is_integer, texts)):
        return any(cells.numbers(text) for text in texts)
    steps = {int(later) - int(earlier) for earlier, later in itertools.pairwise(texts)}
    return not (steps == {1} or all(1800 <= int(text) <= 2200 for text in texts))


def _is_value(cell: Any) -> bool:
    """Whether a cell is a number or a date."""
    return type(cell) is not str or bool(cells.numbers(cell) or cells.dates(cell))


def _continues_header(row: list[Any], body: Sequence[list[Any]], *, surely: bool) -> bool:
    """Whether a row has units or descriptions: words where the body has numbers or dates.

    A case may have such words too, as "absent" or "DNF". So to be sure takes several that differ,
    unless the row lacks the name that every case has.
    """
    words = set()
    values_seen = 0
    named = nameless = False  # Whether it fills a column of text, or leaves a full one empty.
    for at, cell in enumerate(row):
        column = [other[at] for other in body if other[at:] and other[at] != ""]
        if cell == "":
            nameless = nameless or (len(column) == len(body) and _all_words(column))
        elif not cells.is_word(cell):
            values_seen += _is_value(cell)
        elif cell in column:
            return False
        elif any(map(cells.is_word, column)) or not any(map(_is_value, column)):
            named = True
        elif not _STAND_IN.fullmatch(cell):
            words.add(cell)
    fewest = 3 if named else 1 if nameless else 2
    return len(words) >= 4 * values_seen + (fewest if surely else 1)


def _has_no_values(row: list[Any]) -> bool:
    return all(str(cell).lower() in values.BLANKS for cell in row if cell != "")


def _extra_header_rows(below: Sequence[list[Any]]) -> int:
    """How many of the rows under the names still belong to the header."""
    most = min(EXTRA_HEADER_ROWS, len(below) - 2)
    for count in range(most, 0, -1):
        extra, body = below[:count], below[count:]
        if _continues_header(extra[-1], body, surely=True) and all(
            _continues_header(row, body, surely=False) or _has_no_values(row) for row in extra[:-1]
        ):
            return count
    return 0


def _not_too_wide(row: Row, name: str) -> Row:
    number, row_cells = row
    if len(row_cells) - row_cells.count("") > 2 * limits.FEATURES:
        raise InputError(
            f"{name} line {number} has columns past the limit of {limits.FEATURES:,} features."
        )
    return row


def _last_line(row: Row) -> int:
    number, row_cells = row
    return number + sum(cell.count("\n") for cell in row_cells if type(cell) is str)


def _names(row: list[Any], place: str, warn: Callable[[str], None]) -> list[str]:
    """Neighbours may share a name, as in Jira's exports, where each holds one item of a list."""
    names = [" ".join(str(cell).split()) for cell in row]
    seen: dict[str, int] = {}
    for at, name in enumerate(names, 1):
        if not name or seen.setdefault(name.casefold(), at) == at:
            continue
        if name != names[at - 2] or not cells.is_word(name):
            raise InputError(
                f"{place}: the header {show(name)} is repeated, in columns {seen[name.casefold()]} "
                f"and {at}. Rename one, or pass --no-header if this row is data."
            )
        warn(
            f"{place}: the header {show(name)} is repeated, so its columns are read as one list. "
            "If they are different fields, rename one."
        )
    return names


class TableRows:
    """A grid's column names, with "" for an unnamed one, and then its rows."""

    def __init__(
        self,
        grid: Iterator[Row],
        name: str,
        header: bool | None,
        warn: Callable[[str], None],
        *,
        exported: bool = False,
    ) -> None:
        """In an `exported` table, every row under the names is a case."""
        self._name = name
        self._warn = warn
        rows = ((number, row) for number, row in grid if row.count("") < len(row))
        head = [_not_too_wide(row, name) for row in itertools.islice(rows, _HEAD)]
        if not head:
            raise InputError(f"{name} is empty. Give a file with a header and rows.")
        start = _first_row(head)
        number, first = head[start]
        below = head[start + 1 :]
        self._titled = start > 0
        if start:
            warn(f"{name}: the table starts at line {number}. What is above it was left out.")
        if header is None and _is_data(first, [row for _, row in below]):
            warn(
                f"{name}: line {number} looks like data, not names. If it is names, pass --header."
            )
            header = False
        if header is False:
            self.names = [""] * len(first)
        else:
            self.names = _names(first, f"{name} line {number}", warn)
        extra = 0 if exported or header is not None else _extra_header_rows([x for _, x in below])
        if extra:
            lines = f"lines {below[0][0]} to" if extra > 1 else "line"
            warn(
                f"{name}: the header goes on in {lines} {below[extra - 1][0]}, with words such as "
                "units above columns of numbers or dates. That part was left out. If it is data, "
                "pass --header."
            )
            below = below[extra:]
        elif below:
            next_number, next_row = below[0]
            if _has_no_values(next_row):
                warn(f"{name} line {next_number} has no values. Remove it unless it is a case.")
        self._header = None if header is False else first
        # Some programs leave out empty cells at a row's end. Where the last columns hold values,
        # a short row may as well have lost a cell in its middle.
        self._fewest = 1 + max((max(_filled(row)) for _, row in below), default=0)
        body = head[start:] if header is False else below
        self._rows: Iterator[Row] = itertools.chain(body, rows)
        if not exported:
            self._rows = without_totals(self._rows, [row for _, row in body], name, warn)

    def _checked(self, number: int, row: list[Any]) -> CheckedRow:
        width = len(self.names)
        place = f"{self._name} line {number}"
        if row == self._header:
            return number, InputError(f"{place} repeats the header. Remove that line.")
        if len(row) == width:
            return number, row
        if _filled(row[width:]) or len(row) < min(width, self._fewest):
            fix = (
                "Quote values that hold the delimiter"
                if len(row) > width
                else "Add the missing cells, empty if need be"
            )
            return number, InputError(
                f"{place} has {len(row)} cells, and the table has {width} columns. {fix}."
            )
        return number, (row + [""] * width)[:width]

    def __iter__(self) -> Iterator[CheckedRow]:
        """A few words at the very end are notes, if they are set apart or the table has a title."""
        notes: list[Row] = []  # Held back until a later row shows that they are part of the table.
        latest: Row | None = None  # The latest row of the table.
        sparsest = len(self.names)
        for number, row in self._rows:
            filled = len(row) - row.count("")
            sparse = filled <= _NOTE_CELLS and 2 * filled < sparsest + (len(row) == 1)
            apart = sparse and latest and (notes or self._titled or number > _last_line(latest) + 1)
            if apart and _all_words(row):
                notes.append((number, row))
                if len(notes) < _HEAD:
                    continue
                row = []
            for each in notes:
                yield self._checked(*each)
            notes = []
            if row:
                yield self._checked(number, row)
            latest = number, row
            sparsest = min(sparsest, filled)
        if notes:
            self._warn(f"{self._name}: the notes from line {notes[0][0]} on were left out.")
