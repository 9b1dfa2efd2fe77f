"""What a sheet shows that calamine does not give: the zeros that pad a code, and errors."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

_PADDING = re.compile(
    r'(?P<prefix>"(?:[^\W\d]+[-_]?|#|[^\W\d]+\. ?)"|(?:\\(?:[^\W\d]|#))+)?'
    r"(?P<digits>(?:\\?-)?0(?:0|\\?[- ]0)+)"
)
_UNSEEN = re.compile(r"^\[\$-\w+\]|_.$")  # A locale, and room for a bracket.
_PADDING_STYLE = re.compile(rb'formatCode="(?:[^"#.]|&quot;[^&]*&quot;)*00')
_ERROR_CELL = b't="e"'
_BLOCK = 1 << 20
_ODS_PADDED = re.compile(r"([^\W\d]+[-_]?|#)?0[0-9]+([- ][0-9]+)*")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


class Shown(NamedTuple):
    """A cell that shows more than its value. Rows and columns count from 0."""

    row: int
    column: int
    text: str
    is_error: bool = False


def _padded(number: Any, format: str) -> str | None:
    r"""A whole number as a format of zeros shows it, unless that is how it is spelled anyway.

    >>> _padded(7, "000"), _padded(21340001, r"00000\-0000"), _padded(7, '"INV-"00')
    ('007', '02134-0001', 'INV-07')
    """
    if type(number) not in (int, float) or not 0 <= number < 1e15 or number % 1:
        return None
    if not (match := _PADDING.fullmatch(_UNSEEN.sub("", format.partition(";")[0]))):
        return None
    places = match["digits"].replace("\\", "")
    digits = str(int(number)).zfill(places.count("0"))
    spare = len(digits) - places.count("0")
    shown = places.replace("0", "{}").format(digits[: spare + 1], *digits[spare + 1 :])
    shown = re.sub(r'["\\]', "", match["prefix"] or "") + shown
    return None if shown == str(int(number)) else shown


def _xlsx_needs_formats(archive: zipfile.ZipFile) -> bool:
    """Whether the raw XML has a padding format or an error cell. Only then is it read twice."""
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


def _xlsx(file: IO[bytes], sheet: str) -> Iterator[Shown]:
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # They are about what saving would lose.
        worksheet = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet]
    worksheet.reset_dimensions()
    for cell in (cell for row in worksheet.iter_rows() for cell in row if cell.value is not None):
        is_error = cell.data_type == "e"
        if text := cell.value if is_error else _padded(cell.value, cell.number_format):
            yield Shown(cell.row - 1, cell.column - 1, text, is_error)


def _xls(file: IO[bytes], sheet: str) -> Iterator[Shown]:
    import xlrd

    file.seek(0)
    book = xlrd.open_workbook(
        file_contents=file.read(), formatting_info=True, on_demand=True, logfile=io.StringIO()
    )
    for row, row_cells in enumerate(book.sheet_by_name(sheet).get_rows()):
        for column, cell in enumerate(row_cells):
            if cell.ctype == xlrd.XL_CELL_ERROR:
                yield Shown(row, column, xlrd.error_text_from_code[cell.value], is_error=True)
            elif cell.ctype == xlrd.XL_CELL_NUMBER:
                format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                if text := _padded(cell.value, format or ""):
                    yield Shown(row, column, text)


def _repeated(elements: Any, along: str) -> Iterator[tuple[range, Any]]:
    """Each row or cell with its places. OpenDocument writes equal neighbours once."""
    at = 0
    for element in elements:
        count = int(element.get(f"{_ODS_TABLE}number-{along}-repeated", 1))
        yield range(at, at + count), element
        at += count


def _ods(archive: zipfile.ZipFile, sheet: str) -> Iterator[Shown]:
    """OpenDocument keeps each cell's text as it is shown."""
    from xml.etree import ElementTree

    tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS_TABLE}table")
    table = next(each for each in tables if each.get(f"{_ODS_TABLE}name") == sheet)
    for rows, row in _repeated(table.iter(f"{_ODS_TABLE}table-row"), "rows"):
        for columns, cell in _repeated(row, "columns"):
            text = "".join(cell.itertext()).strip()
            is_error = "error" in (x for key, x in cell.items() if key.endswith("}value-type"))
            is_number = cell.get(f"{_ODS_OFFICE}value-type") == "float"
            if is_error:
                yield Shown(rows[0], columns[0], text, is_error)
            elif is_number and _ODS_PADDED.fullmatch(text):
                yield from (Shown(y, x, text) for y in rows for x in columns)


def shown_cells(file: IO[bytes], sheet: str) -> Iterator[Shown]:
    if not zipfile.is_zipfile(file):
        yield from _xls(file, sheet)
        return
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.bin" in archive.namelist():
            raise ValueError("they are in Excel's binary form")
        if "content.xml" in archive.namelist():
            yield from _ods(archive, sheet)
        elif _xlsx_needs_formats(archive):
            yield from _xlsx(file, sheet)
