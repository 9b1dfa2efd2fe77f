"""Exports that read back as they were written, with nothing guessed.

A table of plain words, numbers, truths and dates needs no help. Any other gets one more column,
`TYPES`. Its presence says that a cell is JSON where it parses as such, and text where it does not,
and that an empty cell is a field left out. Each row lists its exceptions there.
"""

import collections
import contextlib
import functools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from cbr.core import limits, records, values
from cbr.core.records import RESERVED, TYPES, Record
from cbr.errors import InputError, ValidationError, show
from cbr.io import cells, date_spellings, spreadsheets, table_bounds, total_rows
from cbr.io.column_types import UNTYPED, ColumnType, is_date_name
from cbr.io.expectations import ExpectedColumns
from cbr.io.grids import Row
from cbr.io.record_formats import LocatedRecord, placed
from cbr.schema.profile import is_stray

MARK = "\t\n"
"""Ends a line of JSON Lines whose text could be taken for something else. Parsers skip the tab."""
_TEXT = "text"
_LONGEST_VALUE = 400  # No longer text is read as a number or a date.
_JSON_START = re.compile(r'\s*[-0-9tfn"\[{]')
_BREAK = re.compile("[\r\n]")  # Rows of several lines can make the header look like a title.
_PLAIN_NAME = re.compile(r"(\S+ )*\S*[^\s:]")
# Cells cannot hold these, or not every reader gives them back. xlsxwriter takes <r> for markup.
_UNWRITABLE = re.compile("\0")
_UNWRITABLE_IN_EXCEL = re.compile(r"[\0\ufffe\uffff]|_x[0-9a-fA-F]{4}|^<r>")
_WANTED = {
    "word": UNTYPED,
    "code": UNTYPED,
    "date": set(ColumnType),
    "integer": set(ColumnType) - {ColumnType.TRUTHS},
    "real": set(ColumnType) - {ColumnType.TRUTHS, ColumnType.EXACT, ColumnType.KEY},
    "truth": {
        ColumnType.UNKNOWN,
        ColumnType.UNSCORED,
        ColumnType.TRUTHS,
        ColumnType.REWARDS,
        ColumnType.FRACTIONS,
    },
}
"""For each plain kind of value, the columns in which the usual reading gives it back."""


def _parsed(text: str) -> Any:
    if _JSON_START.match(text):
        with contextlib.suppress(ValueError, RecursionError):
            return msgspec.json.decode(text)
    return text


def _in_excel(number: float) -> float:
    """The number as Excel gives it back, with 16 digits."""
    return float(f"{number:.16g}")


def _is_unwritable(text: str, excel: bool) -> bool:
    return (_UNWRITABLE_IN_EXCEL if excel else _UNWRITABLE).search(text) is not None


def _kind(value: Any, excel: bool) -> str:
    if type(value) is bool:
        return "truth"
    if type(value) is int:
        if date_spellings.compact(value):
            return "compact"
        return "integer" if abs(value) < 1e15 else "other"
    if type(value) is float:
        if excel and date_spellings.compact(spreadsheets.tidy(value)):
            return "compact"
        return "other" if excel and _in_excel(value) != value else "real"
    if type(value) is not str or not value or value != value.strip() or _BREAK.search(value):
        return "other"
    if value[0] in "[{" or _is_unwritable(value, excel) or cells.duration(value) is not None:
        return "other"
    if total_rows.is_label(value):
        return "other"
    if cells.is_word(value):
        return "word"
    if cells.is_padded(value) and len(value) > 2:
        return "code"
    return "date" if value in cells.dates(value).values() else "lookalike"


def _comes_back(name: str, kinds: collections.Counter[str], expected: ExpectedColumns) -> bool:
    """Whether the usual reading gives a column back, with this schema and without any."""
    wants = {expected.want(name), ExpectedColumns({}).want(name)}
    if not (_PLAIN_NAME.fullmatch(name) and cells.is_word(name)):
        return False
    if kinds["compact"]:
        if is_date_name(name):
            return False
        kinds["integer"] += kinds.pop("compact")
    if len(kinds) < 2 or kinds.keys() == {"integer", "real"}:
        return all(wants <= _WANTED.get(kind, set()) for kind in kinds)
    # Enough words, or one padded code, make text of all the cells.
    words = kinds["word"]
    worded = kinds["code"] > 0 or (words > 0 and not is_stray("", words, kinds.total() - words))
    # A lone word, or a few, could be taken for a second row of the header.
    worded = worded and not 0 < words <= table_bounds.EXTRA_HEADER_ROWS
    return worded and wants <= UNTYPED and kinds.keys() <= {"word", "code", "date", "lookalike"}


def survey(
    source: Iterable[Record], expected: ExpectedColumns, excel: bool
) -> tuple[list[str], bool]:
    """The names of the columns, and whether the usual reading gives every record back."""
    kinds: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    kind_of = functools.lru_cache(1024, typed=True)(functools.partial(_kind, excel=excel))
    widths = set()
    plain = True
    for record in source:
        widths.add(len(record) - (RESERVED in record))
        plain = plain and not records.unfit(record)
        for name, value in record.items():
            counts = kinds[name]
            if plain and value is not None and name != RESERVED:
                plain = not isinstance(value, list | dict) and value != name
                counts[kind_of(value) if plain else "other"] += 1
    names = list(kinds)
    full = widths <= {len(names) - (RESERVED in kinds)}
    distinct = len({name.casefold() for name in names}) == len(names)
    plain = plain and full and distinct and 0 < len(names) <= limits.FEATURES
    return names, plain and all(_comes_back(name, kinds[name], expected) for name in names)


def row_of(record: Record, names: Sequence[str], excel: bool) -> list[Any]:
    """A cell for each name, and then the one under `TYPES`."""
    row = []
    notes: dict[str, Any] = {}
    for name in names:
        value = record.get(name)
        if type(value) is str and _is_unwritable(value, excel):
            value = json.dumps(value).replace("_x", "\\u005fx")
        elif type(value) is str and (not value or _parsed(value) is not value):
            notes[name] = _TEXT
        elif (value is None and name in record) or (
            excel and type(value) is float and _in_excel(value) != value
        ):
            notes[name] = value
        row.append(value)
    return [*row, notes or None]


def _record(names: Sequence[str], row: Sequence[Any]) -> Record:
    given = dict(zip(names, row, strict=True))
    notes = _parsed(str(given.pop(TYPES)) or "{}")
    if not isinstance(notes, dict):
        raise ValidationError(f"has {show(notes)} under {TYPES}, not a mapping. Empty that cell")
    record = {}
    for name, cell in given.items():
        note = notes.get(name, ...)
        if type(cell) is not str:
            # The note has the exact number, unless the cell was edited since the export.
            kept = type(note) is float and _in_excel(note) == cell
            record[name] = note if kept else spreadsheets.tidy(cell)
        elif note == _TEXT:
            record[name] = cell
        elif cell or note is None:
            record[name] = _parsed(cell) if cell else None
    return record


def read(grid: Iterator[Row], name: str) -> Iterator[LocatedRecord]:
    """The records of a table that has `TYPES`."""
    _, header = next(grid)
    names = [str(cell) for cell in header]
    for number, row in grid:
        place = f"{name} line {number}"
        if row.count("") == len(row):
            continue
        try:
            if len(row) != len(names):
                raise ValidationError(
                    f"has {len(row)} cells, and the table has {len(names)} columns"
                )
            yield placed(place, _record(names, row))
        except ValidationError as invalid:
            yield place, InputError(f"{place} {invalid}.")


def is_marked(line: str) -> bool:
    """Whether an export marked the line as ambiguous, and a tab does not merely follow it."""
    return line.endswith(MARK) and records.encode(_parsed(line)) + MARK == line and '":"' in line


def is_ambiguous(record: Record, expected: ExpectedColumns) -> bool:
    """Whether a reader of JSON could take some of its text for a number, a date or no value."""
    return any(
        not text
        or text.lower() in values.BLANKS
        or expected.wants.get(name, ColumnType.UNKNOWN) not in UNTYPED
        or cells.dates(text.strip())
        or (cells.numbers(text) and not cells.is_padded(text))
        for name, text in record.items()
        if type(text) is str and len(text) <= _LONGEST_VALUE and not values.is_iso(text)
    )
