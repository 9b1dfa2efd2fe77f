"""The cells of an Excel or OpenDocument sheet."""

import datetime as dt
import re
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any

from cbr.errors import InputError, listing, printable, show, unknown
from cbr.io.cell_formats import Shown, shown_cells

Warn = Callable[[str], None]
_NOTE_NAME = re.compile(
    r"(?i)[\W\d_]*((data|table of)[ _]?)?"
    r"(read ?_?me|notes?|info(rmation)?|about|cover|title|intro(duction)?|instructions?|help"
    r"|contents|index|meta ?data|dictionary|code ?book|legend|key|disclaimer|summary|overview)"
    r"([ _]?(sheet|page|first))?[\W\d_]*"
)
_NOTE_LINES = 30
_EXAMINED_ROWS = 200


def tidy(value: Any) -> Any:
    """A cell as text or a number, without its outer spaces."""
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    if isinstance(value, dt.date | dt.time):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, int) else str(value).strip()


def _table_among(sheets: Mapping[str, list[list[Any]]]) -> str:
    """The first sheet, unless it looks like a note and a later one holds more."""
    widths = {name: [len(row) - row.count("") for row in rows] for name, rows in sheets.items()}

    def is_note(name: str) -> bool:
        return bool(_NOTE_NAME.fullmatch(name)) or sum(width > 1 for width in widths[name]) < 2

    def has_numbers(name: str) -> bool:
        return any(type(cell) is not str for row in sheets[name] for cell in row)

    first = next(iter(sheets))
    table = next((name for name in sheets if not is_note(name)), first)
    larger = sum(widths[table]) > sum(widths[first])
    is_list = len(sheets[first]) > _NOTE_LINES and not _NOTE_NAME.fullmatch(first)
    return table if larger or not (has_numbers(first) or is_list) else first


def _default_sheet(book: Any, name: str, warn: Warn) -> str:
    import python_calamine as calamine

    names: list[str] = book.sheet_names
    if len(names) < 2:
        return "".join(names)
    shown = [x.name for x in book.sheets_metadata if x.visible == calamine.SheetVisibleEnum.Visible]
    heads = {x: book.get_sheet_by_name(x).to_python(nrows=_EXAMINED_ROWS) for x in shown or names}
    filled = {sheet: rows for sheet, rows in heads.items() if rows}
    chosen = _table_among(filled) if filled else names[0]
    if len(filled) > 1 or len(shown) < len(names):
        warn(f"{name} has the sheets {listing(names)}. {show(chosen)} was read; see --sheet.")
    return chosen


def _apply_formats(rows: list[list[Any]], cells: Iterable[Shown], name: str, warn: Warn) -> None:
    """Pad codes as the sheet shows them, and warn of errors."""
    from xlsxwriter.utility import xl_rowcol_to_cell

    errors = []
    for row, column, text, is_error in cells:
        if not is_error:
            rows[row][column] = text
        elif text.lower() != "#n/a":
            errors.append(f"{xl_rowcol_to_cell(row, column)} is {printable(text)}")
    if errors:
        warn(f"{name}: formulas' errors are read as missing: {listing(errors, 3)}.")


def rows_of(file: IO[bytes], name: str, wanted: str | int | None, warn: Warn) -> list[list[Any]]:
    """A sheet's cells, from its first row and column. An empty cell is ""."""
    import python_calamine as calamine

    file.seek(0)
    try:
        book = calamine.CalamineWorkbook.from_filelike(file)
        names = book.sheet_names
        if wanted is None:
            wanted = _default_sheet(book, name, warn)
        numbered = {str(at): each for at, each in enumerate(names, 1)}
        known = numbered | {each.casefold(): each for each in names}
        if (sheet := known.get(str(wanted).casefold())) is None:
            raise unknown("sheet", wanted, names, name)
        rows: list[list[Any]] = book.get_sheet_by_name(sheet).to_python(False)
    except calamine.CalamineError as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}.") from None
    try:
        _apply_formats(rows, shown_cells(file, sheet), name, warn)
    except Exception as error:  # No one class covers what the libraries raise for a workbook.
        warn(
            f"{name}: the cell formats cannot be read ({printable(str(error))}). So a code that a "
            "format pads has lost its zeros, and a formula's error is read as missing. If the "
            "sheet has either, save it as .xlsx or CSV."
        )
    return rows
