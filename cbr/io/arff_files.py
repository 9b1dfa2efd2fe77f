"""Weka's ARFF."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator
from typing import Any

from cbr.core import values
from cbr.errors import InputError, ValidationError, printable, show
from cbr.io.record_formats import LocatedRecord, placed

# liac-arff cuts the fraction off an integer attribute, and takes neither a range nor a date.
_RETYPED = re.compile(
    r"""(@attribute\s+(?:'.*?'|".*?"|\S+)\s+)"""
    r"(?:(?:integer|real|numeric)\s*(?:[\[(].*[\])])?|(?P<date>date)\b\s*(?P<pattern>.*))$",
    re.I,
)
_PARTS = re.compile(r"'[^']*'|([a-zA-Z])\1*|%")
_CODES = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "%": "%%"}
_CODES_BY_LETTER = dict(zip("yMdDHhmsSaEZXz", "YmdjHIMSfpazzZ", strict=True))


def _strptime_pattern(java: str) -> str:
    """
    >>> _strptime_pattern("yyMMdd'T'HH:mm")
    '%y%m%dT%H:%M'
    """

    def code(part: re.Match[str]) -> str:
        if part[0].startswith("'"):
            return part[0][1:-1] or "'"
        letter = _CODES_BY_LETTER.get(part[0][0])
        return _CODES.get(part[0], f"%{letter}" if letter else part[0])

    return _PARTS.sub(code, java)


def _date(text: str, pattern: str) -> str:
    """Without a pattern, a date is in ISO form. One of hours or weeks alone stays text."""
    codes = _strptime_pattern(pattern)
    if not re.search("%[yY]", codes) or "w" in re.sub("'[^']*'", "", pattern).lower():
        return text
    try:
        moment = dt.datetime.strptime(text, codes)
    except (ValueError, re.error):
        if values.is_iso(text):
            return text
        raise ValidationError(f"not a date like {show(pattern)}. Correct it, or write ?") from None
    return (moment if re.search("%[HI]", codes) else moment.date()).isoformat()


def _row(place: str, names: list[str], row: list[Any], patterns: dict[int, str]) -> LocatedRecord:
    cells: list[Any] = [int(x) if isinstance(x, float) and x.is_integer() else x for x in row]
    for at, pattern in patterns.items():
        try:
            cells[at] = cells[at] and _date(cells[at], pattern)
        except ValidationError as invalid:
            return place, invalid.at(f"{place}: {printable(names[at])}", cells[at])
    return placed(place, dict(zip(names, cells, strict=True)))


def _unquoted(pattern: str) -> str:
    quoted = pattern[0] == pattern[-1] and pattern[0] in "'\""
    return (pattern[1:-1] if quoted else pattern).replace("\\", "")


def read(lines: Iterable[str], name: str) -> Iterator[LocatedRecord]:
    import arff as liac

    number = 0
    patterns: dict[int, str] = {}  # By column, the Java pattern of a date attribute.

    def rewritten() -> Iterator[str]:
        """The lines as liac-arff can take them. It counts them, and notes the date patterns."""
        nonlocal number
        attributes = 0
        for line in lines:
            number += 1
            line = line.strip()
            if line.startswith("@"):
                if match := _RETYPED.match(line):
                    line = match[1] + ("string" if match["date"] else "numeric")
                    if pattern := match["pattern"]:
                        patterns[attributes] = _unquoted(pattern)
                if line.lower().startswith("@attribute"):
                    attributes += 1
                line = re.sub(r"\s+", " ", line, count=1)
            yield line

    try:
        loaded = liac.load(rewritten(), return_type=liac.DENSE_GEN)
        names = [attribute for attribute, _ in loaded["attributes"]]
        for row in loaded["data"]:
            yield _row(f"{name} line {number}", names, row, patterns)
    except InputError:
        raise
    except (liac.ArffException, ValueError) as error:
        if isinstance(error, liac.ArffException):
            error.line = number
        raise InputError(
            f"{name} line {number} is not valid ARFF: {printable(str(error))}"
        ) from None
