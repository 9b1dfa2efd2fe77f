"""Records that come typed, made to agree with a schema's names and with the tables' blanks."""

import collections
import functools
import hashlib
from collections.abc import Callable, Iterator

from cbr import records
from cbr.errors import InputError, show
from cbr.files import cells
from cbr.files.column_types import Survey, Want
from cbr.files.expectations import Expectation
from cbr.files.options import Options
from cbr.files.record_formats import Placed
from cbr.records import respelled


class _Blank:
    """The kind of a text that may stand for a missing value."""


class RecordFile:
    """Text stays as it is, except in a field of numbers or one that the schema gives a type."""

    def __init__(
        self,
        source: Callable[[], Iterator[Placed]],
        options: Options,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        """`warn` is for a format whose writers are apt to put numbers in quotes."""
        self._source, self._options, self._warn = source, options, warn
        self._worded: set[str] = set()
        self.count, digest = 0, hashlib.blake2b(digest_size=6)
        kinds: dict[str, set[type]] = collections.defaultdict(set)
        for _, record in source():
            self.count += 1
            if not isinstance(record, InputError):
                digest.update(records.encode(record).encode())
                for name, value in record.items():
                    blank = type(value) is str and (not value or value.lower() in cells.BLANKS)
                    kinds[name].add(_Blank if blank else type(value))
                    unsettled = type(value) is str and not blank and name not in self._worded
                    if unsettled and (cells.is_padded(value) or not cells.numbers(value)):
                        self._worded.add(name)
        self.digest, self.names, self._kinds = digest.hexdigest(), list(kinds), kinds

    def _converters(
        self, expected: Expectation, names: dict[str, str]
    ) -> dict[str, Callable[[str], object]]:
        wants = {}
        for name, kinds in self._kinds.items():
            want = expected.want(names[name])
            if want is Want.UNKNOWN and kinds & {int, float} and str not in kinds:
                want = Want.NUMBERS
            elif want is Want.UNKNOWN and str in kinds and name not in self._worded and self._warn:
                self._warn(
                    f"{show(name)} has numbers in quotes. They are "
                    "text unless a schema says numeric."
                )
            if isinstance(want.value, tuple) and kinds & {str, _Blank}:
                wants[name] = want
        surveys = {name: Survey(name, self._options) for name in wants}
        for place, record in self._source() if wants else ():
            for name, survey in surveys.items() if isinstance(record, dict) else ():
                if isinstance(record, dict) and isinstance(value := record.get(name), str):
                    survey.see([value.strip()], functools.partial("{}".format, place))
        return {name: surveys[name].typed(wants[name].value, ()) for name in wants}

    def placed(self, expected: Expectation) -> Iterator[Placed]:
        names = respelled(self.names, expected.wants)
        converters = self._converters(expected, names)
        renamed = any(old != new for old, new in names.items())
        for place, record in self._source():
            if not isinstance(record, InputError):
                for name, convert in converters.items():
                    if isinstance(value := record.get(name), str) and not _is_iso(value):
                        record[name] = convert(value.strip())
                if renamed:
                    record = {names[name]: value for name, value in record.items()}
            yield place, record


def _is_iso(text: str) -> bool:
    """Such a date is already as a base would store it, and an export must come back unchanged."""
    return text[4:5] == text[7:8] == "-"
