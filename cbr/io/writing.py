"""Records as JSON Lines, CSV or Excel."""

import contextlib
import csv
import functools
import io
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from cbr.core import disk, records, validation
from cbr.core.records import TYPES, Record
from cbr.errors import InputError, printable, show, unknown
from cbr.io import exact, formulas
from cbr.io.expectations import ExpectedColumns

Source = Callable[[], Iterable[Record]]
"""A table reads it twice: for the names, then for the rows."""


def json_lines(source: Source, file: IO[bytes], expected: ExpectedColumns | None) -> None:
    for record in source():
        end = exact.MARK if expected and exact.is_ambiguous(record, expected) else "\n"
        file.write((records.encode(record) + end).encode())


def _rows(source: Source, expected: ExpectedColumns | None, excel: bool) -> Iterator[list[Any]]:
    if expected is None:
        names = list({name: None for record in source() for name in record})
        plain = True
    else:
        names, plain = exact.survey(source(), expected, excel)
    yield names if plain else [*names, TYPES]
    for record in source():
        cells = map(record.get, names) if plain else exact.row_of(record, names, excel)
        yield [records.encode(cell) if isinstance(cell, list | dict) else cell for cell in cells]


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return formulas.guarded(cell) if isinstance(cell, str) else cell


def delimited(
    source: Source, file: IO[bytes], expected: ExpectedColumns | None, delimiter: str = ","
) -> None:
    text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the BOM to see UTF-8.
    # Quoted, so that a spreadsheet that splits at semicolons finds no formula after one.
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    try:
        writer.writerows(map(_csv_cell, row) for row in _rows(source, expected, excel=False))
    finally:
        text.detach()  # The file is the caller's to close.


def excel(source: Source, file: IO[bytes], expected: ExpectedColumns | None) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet("cases")
        names: list[str] = []
        for number, row in enumerate(_rows(source, expected, excel=True)):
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


WRITERS: dict[str, Callable[[Source, IO[bytes], ExpectedColumns | None], None]] = {
    "jsonl": json_lines,
    "csv": delimited,
    "tsv": functools.partial(delimited, delimiter="\t"),
    "xlsx": excel,
}
"""With what a schema expects of the columns, each writes a file that reads back exactly."""
LONGEST_HISTORY = dict.fromkeys(WRITERS, 1_000_000) | {"xlsx": 32_767}
"""By format, the characters of a case's history that one row is given."""


def format_of(output: object, given: object) -> str:
    """Name the format that a file is to be written in.

    Args:
        output: A path, or an open file.
        given: The format that was asked for, or None to go by the path's ending.

    Returns:
        "jsonl", "csv", "tsv" or "xlsx".

    Raises:
        InputError: It is none of these.
    """
    suffix = Path(output).suffix if isinstance(output, str | os.PathLike) else ""
    format = given
    if format is None:
        format = suffix.lower().lstrip(".") or "jsonl"
    if not isinstance(format, str) or format not in WRITERS:
        raise unknown("format", format, WRITERS)
    return format


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A write that fails leaves an earlier file as it was."""
    if path.exists() and not path.is_file():
        with path.open("wb") as file:
            yield file
        return
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {show(str(path.parent))}. Create it first.")
    path = path.resolve()  # A link stays a link.
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            disk.sync(file.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(output: Any, fill: Callable[[IO[bytes]], object]) -> None:
    """Fill a file that is open for bytes, or replace the one at a path."""
    if not isinstance(output, str | os.PathLike):
        if not validation.is_open(output, "write"):
            raise InputError('The output is neither a path nor a file that is open with "wb".')
        fill(output)
        return
    try:
        with _replacing(validation.path(output)) as file:
            fill(file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to {printable(str(output))}: {error.strerror}.") from None


def write_records(rows: Sequence[Record], output: Any, format: str | None = None) -> None:
    """Write records as a file that other programs read. Text that looks like a formula stays text.

    Args:
        rows: The records.
        output: A path, or a file open for bytes.
        format: "jsonl", "csv", "tsv" or "xlsx"; by default the path's ending, or "jsonl".

    Raises:
        InputError: The format is unknown, or the file cannot be written.
    """
    writer = WRITERS[format_of(output, format)]
    write(output, lambda file: writer(lambda: rows, file, None))
