"""Records as JSON Lines, CSV or Excel."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

from cbr import records
from cbr.errors import InputError, printable
from cbr.records import Record

Source = Callable[[], Iterable[Record]]
"""A table reads it twice: for the names, then for the rows."""
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def json_lines(source: Source, file: IO[bytes]) -> None:
    file.writelines(records.encode(record).encode() + b"\n" for record in source())


def _rows(source: Source) -> Iterator[list[Any]]:
    names = list({name: None for record in source() for name in record if name != records.RESERVED})
    yield names
    for record in source():
        cells = map(record.get, names)
        yield [records.encode(cell) if isinstance(cell, list | dict) else cell for cell in cells]


def _inert(cell: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.

    >>> _inert("=1+1"), _inert(-1)
    ("'=1+1", -1)
    """
    if isinstance(cell, bool):
        return "true" if cell else "false"
    formula = isinstance(cell, str) and cell.lstrip(" \n").startswith(_FORMULA_STARTS)
    return f"'{cell}" if formula else cell


def delimited(source: Source, file: IO[bytes], delimiter: str = ",") -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the BOM to see UTF-8.
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula after one.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_inert, row) for row in _rows(source))
    text.detach()


def excel(source: Source, file: IO[bytes]) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("cases")
        names: list[str] = []
        for number, row in enumerate(_rows(source)):
            names = names or row
            for at, cell in enumerate(row):
                if isinstance(cell, str) or (type(cell) is int and abs(cell) >= 1e15):
                    failed = sheet.write_string(number, at, str(cell))
                else:
                    failed = sheet.write(number, at, cell)
                if failed:
                    raise InputError(
                        f"Row {number + 1}, {printable(names[at])}: Excel holds 1,048,576 rows "
                        "and 32,767 characters a cell. Export CSV or JSON Lines instead."
                    )


WRITERS: dict[str, Callable[[Source, IO[bytes]], None]] = {
    "jsonl": json_lines,
    "csv": delimited,
    "tsv": lambda source, file: delimited(source, file, "\t"),
    "xlsx": excel,
}
