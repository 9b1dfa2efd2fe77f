"""From a path to records."""

import codecs
import contextlib
import itertools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Unpack

from cbr.core import charsets, limits, validation, warnings
from cbr.core.records import TYPES, Record
from cbr.errors import InputError, NotFound, printable
from cbr.io import arff_files, exact, formulas, grids, record_formats, spreadsheets, text
from cbr.io.expectations import ExpectedColumns
from cbr.io.options import ReadKeywords, ReadOptions
from cbr.io.record_files import RecordFile
from cbr.io.table_files import TableFile
from cbr.schema.schema import Schema, SchemaSource

OpenFile = TableFile | RecordFile
Warn = Callable[[str], None]
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_QUOTED_NAMES = re.compile(r'(?:"(?:[^"]++|"")*+"(?:[,\t](?=")|(?=\n)))++\n')
"""How an export begins, after its byte-order mark."""
_BARE_NUMBER = re.compile(r"(^|\t)-?[0-9]")
_ARFF = re.compile("@relation|%(?!YAML)", re.I)
_UNSUPPORTED = {
    "YAML": (
        (".yaml", ".yml"),
        re.compile(r"(%YAML|---\s*\n|([\w ]+:\s*\n\s*)?- +[\w \"']+:\s)"),
    ),
    "TOML": ((".toml",), re.compile(r"\[\[[A-Za-z_][\w.-]*\]\]\s")),
    "XML or HTML": ((".xml", ".html", ".htm"), re.compile(r"(?i)<(\?xml|!doctype|html|table)\b")),
}


def _seekable(path: str | os.PathLike[str], stack: contextlib.ExitStack) -> IO[bytes]:
    """Every file is read more than once, so a pipe's content is copied to a temporary file."""
    try:
        file = (
            sys.stdin.buffer
            if path == "-"
            else stack.enter_context(Path(path).expanduser().open("rb"))
        )
        if path != "-" and file.seekable():
            return file
        spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, spool)
    except FileNotFoundError:
        raise NotFound(f"There is no file at {printable(str(path))}. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {printable(str(path))}: {error.strerror}.") from None
    return spool


def _warn_of_guards(cells: list[str], name: str, warn: Warn) -> None:
    if any(formulas.unguarded(cell) != cell for cell in cells):
        warn(
            f"{name} has cells that start with an apostrophe and then =, +, - or @. It may guard "
            "against formulas, and is kept, for the file is not as cbr exports one."
        )


def _delimited_file(
    file: IO[bytes], name: str, encoding: str, options: ReadOptions, warn: Warn
) -> OpenFile:
    given = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    head = text.head(file, name, encoding)
    delimiter = given or grids.delimiter_of(head)
    file.seek(0)
    exported = file.read(3) == codecs.BOM_UTF8 and bool(_QUOTED_NAMES.match("".join(head)))
    longest_line = limits.EXPORTED_LINE if exported else limits.RECORD_BYTES
    _, first = next(
        grids.delimited(text.lines(file, name, encoding, longest_line), name, delimiter), (1, [])
    )
    has_types = TYPES in first
    as_written = exported and has_types and options.header is not False

    def grid() -> Iterator[grids.Row]:
        lines = text.lines(file, name, encoding, longest_line, raw=as_written)
        for number, cells in grids.delimited(lines, name, delimiter):
            if exported or has_types:
                cells = list(map(formulas.unguarded, cells))
            elif "'" in "".join(cells):
                _warn_of_guards(cells, name, warn)
            yield number, cells if as_written else [cell.strip() for cell in cells]

    if as_written:
        return RecordFile(lambda: exact.read(grid(), name), options, warn, exact=True)
    # Some programs quote every cell, and an export never quotes a number.
    decimal_point = exported and any(_BARE_NUMBER.search(line) for line in head)
    return TableFile(
        grid, name, options, delimiter, warn, exported=exported, decimal_point=decimal_point
    )


def _spreadsheet_file(file: IO[bytes], name: str, options: ReadOptions, warn: Warn) -> OpenFile:
    rows = spreadsheets.rows_of(file, name, options.sheet, warn)
    if rows and TYPES in rows[0] and options.header is not False:
        return RecordFile(lambda: exact.read(enumerate(rows, 1), name), options, warn, exact=True)
    rows = [list(map(spreadsheets.tidy, row)) for row in rows]
    return TableFile(lambda: enumerate(rows, 1), name, options, None, warn)


def _need_known_format(name: str, suffix: str, opening: str) -> None:
    """Refuse YAML and the like. Read as a table, they would give a misleading error, or none."""
    for format, (suffixes, start) in _UNSUPPORTED.items():
        if opening and (suffix in suffixes or start.match(opening)):
            raise InputError(
                f"{name} is {format}, which is not read as cases. Convert it to JSON or CSV."
            )


def _text_file(file: IO[bytes], name: str, options: ReadOptions, warn: Warn) -> OpenFile:
    file.seek(0)
    fix = "save it as UTF-8, or name its encoding with --encoding"
    encoding = options.encoding or charsets.encoding_of(file, name, fix, warn)
    suffix = Path(name).suffix.lower()

    def lines(*, split: bool = False) -> Iterator[str]:
        return text.lines(file, name, encoding, limits.EXPORTED_LINE, split=split)

    head = list(itertools.islice(filter(str.strip, lines(split=True)), 2))
    opening = "" if suffix in (".csv", ".tsv") or options.delimiter else "".join(head).lstrip()
    named_json_lines = suffix in (".jsonl", ".ndjson") and not opening.startswith("[")
    several_lines = opening and (head[1:] or opening.endswith(exact.MARK))
    if named_json_lines or (several_lines and record_formats.is_json_line(head[0])):
        marked = any(map(exact.is_marked, lines()))
        return RecordFile(
            lambda: record_formats.json_lines(lines(), name),
            options,
            warn,
            loose=True,
            exact=marked,
        )
    if suffix == ".arff" or (suffix != ".json" and _ARFF.match(opening)):
        return RecordFile(lambda: arff_files.read(lines(), name), options, warn)
    uncommented = (x for x in lines(split=True) if x.strip() and not x.startswith("#"))
    if suffix != ".json":
        start = opening and "".join(itertools.islice(uncommented, 2)).lstrip()
        _need_known_format(name, suffix, start)
    if suffix == ".json" or opening.startswith(("{", "[")):
        document = "".join(lines(split=True))
        return RecordFile(
            lambda: record_formats.json_document(document, name, warn), options, warn, loose=True
        )
    return _delimited_file(file, name, encoding, options, warn)


@contextlib.contextmanager
def opened(path: str | os.PathLike[str], options: ReadOptions, warn: Warn) -> Iterator[OpenFile]:
    """A file whose format is told by its content. "-" is standard input."""
    name = "standard input" if path == "-" else printable(validation.path(path).name)
    warned: set[str] = set()

    def warn_once(message: str) -> None:
        if message not in warned:
            warned.add(message)
            warn(message)

    with contextlib.ExitStack() as stack:
        file = _seekable(path, stack)
        file.seek(0)
        magic = file.read(4)
        if magic.startswith(b"\x1f\x8b"):
            raise InputError(f"{name} is compressed. Unpack it, or pipe it in from gunzip -c.")
        if options.sheet is not None and magic not in _SPREADSHEETS:
            warn_once(f"{name} is not a spreadsheet, so it has no sheets to choose from.")
        if magic == b"PAR1":
            yield RecordFile(lambda: record_formats.parquet(file, name), options, warn_once)
        elif magic in _SPREADSHEETS:
            yield _spreadsheet_file(file, name, options, warn_once)
        else:
            yield _text_file(file, name, options, warn_once)


def read(
    path: str | os.PathLike[str],
    *,
    schema: SchemaSource | None = None,
    **keywords: Unpack[ReadKeywords],
) -> list[Record]:
    """Read a file as people save it. Whatever is left out or doubtful gets a warning.

    Args:
        path: A CSV, TSV, JSON, JSON Lines, Excel, ARFF or Parquet file; "-" is standard input.
        schema: If given, columns take its names and types.
        **keywords: `sheet`, `encoding` and the other `ReadKeywords`.

    Returns:
        A mapping for each row. Numbers and truths are typed, dates are ISO text, and a missing
        value is None.

    Raises:
        InputError: The file is malformed or ambiguous, or a keyword is unknown. The message gives
            the line and the fix.
        NotFound: There is no such file.
    """
    expected = ExpectedColumns({}) if schema is None else ExpectedColumns.of(Schema.load(schema))
    records: list[Record] = []
    messages: list[str] = []
    with opened(path, ReadOptions.of(keywords), messages.append) as file:
        for _, record in file.placed(expected):
            if isinstance(record, InputError):
                raise record
            records.append(record)
    for message in messages:
        warnings.warn(message)
    return records
