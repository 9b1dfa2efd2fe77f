"""From a path to records."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Unpack

from cbr import charsets, shapes, warning
from cbr.errors import InputError, NotFound, printable
from cbr.files import grids, record_formats, text
from cbr.files.expectations import Expectation
from cbr.files.options import Options, ReadKeywords
from cbr.files.record_files import RecordFile
from cbr.files.table_bounds import Frame
from cbr.files.table_files import TableFile
from cbr.records import Record
from cbr.schema.model import Schema, SchemaSource

OpenFile = TableFile | RecordFile
Warn = Callable[[str], None]
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ANY_LENGTH = 1 << 40


def _seekable(path: str | os.PathLike[str], stack: contextlib.ExitStack) -> IO[bytes]:
    """Every file is read more than once, so what comes through a pipe is set aside first."""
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


def _text_file(file: IO[bytes], name: str, options: Options, warn: Warn) -> OpenFile:
    file.seek(0)
    fix = "save it as UTF-8, or name its encoding with --encoding"
    encoding = options.encoding or charsets.encoding_of(file, name, fix, warn)
    suffix = Path(name).suffix.lower()

    def lines() -> Iterator[str]:
        return text.lines(file, name, encoding)

    filled = (line for line in text.lines(file, name, encoding, _ANY_LENGTH) if line.strip())
    head = list(itertools.islice(filled, 2))
    del filled
    opening = "" if suffix in (".csv", ".tsv") or options.delimiter else "".join(head).lstrip()
    lined = suffix in (".jsonl", ".ndjson") and not opening.startswith("[")
    if lined or (opening and head[1:] and record_formats.is_json_line(head[0])):
        return RecordFile(lambda: record_formats.json_lines(lines(), name), options, warn)
    if suffix == ".json" or opening.startswith(("{", "[")):
        document = "".join(text.lines(file, name, encoding, _ANY_LENGTH))
        return RecordFile(lambda: record_formats.json_document(document, name, warn), options, warn)
    if suffix == ".arff" or opening.lower().startswith(("@relation", "%")):
        return RecordFile(lambda: record_formats.arff(lines(), name), options)
    given = {"tab": "\t", "\\t": "\t"}.get(options.delimiter or "", options.delimiter)
    delimiter = given or grids.delimiter_of(list(itertools.islice(lines(), 100)))

    def frame() -> Frame:
        return Frame(grids.delimited(lines(), name, delimiter), name, options.header, warn)

    return TableFile(frame, name, options, delimiter, warn)


@contextlib.contextmanager
def opened(path: str | os.PathLike[str], options: Options, warn: Warn) -> Iterator[OpenFile]:
    """A file whose format is told by its content. "-" is standard input."""
    name = "standard input" if path == "-" else printable(shapes.path(path).name)
    said: set[str] = set()

    def once(message: str) -> None:
        if message not in said:
            said.add(message)
            warn(message)

    with contextlib.ExitStack() as stack:
        file = _seekable(path, stack)
        file.seek(0)
        magic = file.read(4)
        if magic.startswith(b"\x1f\x8b"):
            raise InputError(f"{name} is compressed. Unpack it, or pipe it in from gunzip -c.")
        if options.sheet is not None and magic not in _SPREADSHEETS:
            once(f"{name} is not a spreadsheet, so it has no sheets to choose from.")
        if magic == b"PAR1":
            yield RecordFile(lambda: record_formats.parquet(file, name), options)
        elif magic in _SPREADSHEETS:
            rows = list(grids.spreadsheet(file, name, options.sheet, once))
            yield TableFile(
                lambda: Frame(iter(rows), name, options.header, once), name, options, None, once
            )
        else:
            yield _text_file(file, name, options, once)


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
    expected = Expectation({}) if schema is None else Expectation.of(Schema.load(schema))
    found: list[Record] = []
    remarks: list[str] = []
    with opened(path, Options.of(keywords), remarks.append) as file:
        for _, record in file.placed(expected):
            if isinstance(record, InputError):
                raise record
            found.append(record)
    for remark in remarks:
        warning.warn(remark)
    return found
