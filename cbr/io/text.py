"""Bytes as text."""

import io
import itertools
from collections.abc import Iterator
from typing import IO

from cbr.core import limits
from cbr.errors import InputError, show


def lines(
    file: IO[bytes],
    name: str,
    encoding: str,
    most: int = limits.RECORD_BYTES,
    *,
    raw: bool = False,
    split: bool = False,
) -> Iterator[str]:
    """Each line from the start, ending in a line feed, or if `raw`, as the file has it.

    With `split`, a line that is past the limit comes in pieces.
    """
    file.seek(0)
    try:
        text = io.TextIOWrapper(file, encoding, newline="" if raw else None)
    except LookupError:
        raise InputError(f"Unknown encoding {show(encoding)}. Give one such as cp1252.") from None
    count = 0
    try:
        while line := text.readline(most + 1):
            count += 1
            if len(line) > most and not split:
                raise InputError(f"{name} line {count} is past the limit of {most:,} characters.")
            if "\0" in line:
                raise InputError(
                    f"{name} line {count} has a NUL byte, which text does not. Remove it, or if "
                    "the file is UTF-16 without a BOM, pass --encoding utf-16-le."
                )
            yield line if count > 1 else line.removeprefix("\ufeff")
    except UnicodeError:
        raise InputError(
            f"{name} is not text in {encoding}. Save it as UTF-8, or name its encoding with "
            "--encoding."
        ) from None
    finally:
        if not file.closed:
            text.detach()


def head(file: IO[bytes], name: str, encoding: str) -> list[str]:
    """The first hundred lines, or as many as the size of one record allows."""
    first_lines = []
    size = 0
    for line in itertools.islice(lines(file, name, encoding, split=True), 100):
        first_lines.append(line)
        size += len(line)
        if size > limits.RECORD_BYTES:
            break
    return first_lines
