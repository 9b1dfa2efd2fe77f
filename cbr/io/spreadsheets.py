"""The cells of an Excel or OpenDocument sheet."""

import datetime as dt
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from cbr.core import values
from cbr.errors import InputError, listing, printable, show, unknown

Warn = Callable[[str], None]
_PADDING = re.compile(
    r'(?P<prefix>"(?:[^\W\d]+[-_]?|#|[^\W\d]+\. ?)"|(?:\\(?:[^\W\d]|#))+)?'
    r"(?P<digits>(?:\\?-)?0(?:0|\\?[- ]0)+)"
)
_UNSEEN = re.compile(r"^\[\$-\w+\]|_.$")  # A locale, and room for a bracket.
_PADDING_STYLE = re.compile(rb'formatCode="(?:[^"#.]|&quot;[^&]*&quot;)*00')
_ERROR_CELL = b't="e"'
_BLOCK = 1 << 20


def tidy(value: Any) -> Any:
    """A cell as text or a number, without its outer spaces."""
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else value
    if isinstance(value, dt.date | dt.time):
        return value.isoformat().removesuffix("T00:00:00")
    return value if isinstance(value, int) else str(value).strip()


def _padded(number: int, format: str) -> str | None:
    r"""A whole number as a format of zeros shows it.

    >>> _padded(7, "000"), _padded(21340001, r"00000\-0000"), _padded(7, '"INV-"00')
    ('007', '02134-0001', 'INV-07')
    """
    if not (match := _PADDING.fullmatch(_UNSEEN.sub("", format.partition(";")[0]))):
        return None
    places = match["digits"].replace("\\", "")
    digits = str(number).zfill(places.count("0"))
    spare = len(digits) - places.count("0")
    shown = places.replace("0", "{}").format(digits[: spare + 1], *digits[spare + 1 :])
    return re.sub(r'["\\]', "", match["prefix"] or "") + shown


def _needs_formats(file: IO[bytes]) -> bool:
    """Whether the raw XML has a padding format or an error cell. Only then is it read twice."""
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if "xl/styles.xml" in names and _PADDING_STYLE.search(archive.read("xl/styles.xml")):
            return True
        for name in (x for x in names if x.startswith("xl/worksheets/") and x.endswith(".xml")):
            with archive.open(name) as sheet:
                block = b""
                while more := sheet.read(_BLOCK):
                    block = block[-len(_ERROR_CELL) :] + more
                    if _ERROR_CELL in block:
                        return True
    return False


def _formatted_cells(file: IO[bytes], name: str, sheet: str, warn: Warn) -> Iterator[Any]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # They are about what saving would lose.
            worksheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
        worksheet.reset_dimensions()
        yield from (cell for row in worksheet.iter_rows() for cell in row if cell.value is not None)
    except Exception as error:  # openpyxl has no error class of its own for a workbook it dislikes.
        warn(
            f"{name}: the cell formats cannot be read ({printable(str(error))}), so codes that a "
            "format pads have lost their zeros. Save the sheet as CSV to keep them."
        )


def _apply_formats(rows: list[list[Any]], cells: Iterator[Any], name: str, warn: Warn) -> None:
    """Pad codes as the sheet shows them, and warn of errors. calamine tells neither."""
    errors = []
    for cell in cells:
        if cell.data_type == "e":
            if cell.value.lower() != "#n/a":
                errors.append(f"{cell.coordinate} is {cell.value}")
            continue
        number = tidy(cell.value)
        if type(number) is int and number >= 0:
            shown = _padded(number, cell.number_format)
            if shown and shown != values.spelling(number):
                rows[cell.row - 1][cell.column - 1] = shown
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
            filled = (each for each in names if book.get_sheet_by_name(each).height)
            wanted, *others = list(itertools.islice(filled, 2)) or names[:1]
            if others:
                warn(
                    f"{name} has the sheets {listing(names)}. {show(wanted)} was read; see --sheet."
                )
        numbered = {str(at): each for at, each in enumerate(names, 1)}
        known = numbered | {each.casefold(): each for each in names}
        if (sheet := known.get(str(wanted).casefold())) is None:
            raise unknown("sheet", wanted, names, name)
        rows: list[list[Any]] = book.get_sheet_by_name(sheet).to_python(False)
        if _needs_formats(file):
            _apply_formats(rows, _formatted_cells(file, name, sheet, warn), name, warn)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name} cannot be read as a spreadsheet: {error}.") from None
    return rows
