"""Which fields name a record, and which only count the rows."""

import collections
import re
from collections.abc import Mapping, Sequence

from cbr.core import paths, values
from cbr.core.records import Record
from cbr.errors import printable, show
from cbr.schema.profile import ID_NAME, Profile

_UNNAMED = re.compile(r"column_\d+")
_PANDAS_COUNTER = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


def _as_text(value: object) -> str:
    return values.spelling(value) if type(value) is float else str(value)


class Repeats:
    """Finds the fields with a name like an id's whose values repeat within a partition."""

    def __init__(self, identity: Sequence[str]) -> None:
        self._identity = identity
        self._seen: dict[str, set[int] | None] = {}
        self._counts: collections.Counter[str] = collections.Counter()
        self.found: dict[str, str] = {}
        """By field, where it first repeats."""

    def see(self, record: Record, place: str) -> None:
        for name, value in record.items():
            if name not in self._seen:
                self._seen[name] = set() if ID_NAME.search(name) else None
            seen = self._seen[name]
            if seen is None or value is None:
                continue
            parts = (value, *(paths.value_at(record, each) for each in self._identity))
            key_hash = hash(tuple(map(_as_text, parts)))
            if key_hash in seen:
                self._counts[name] += 1
                if name not in self.found:
                    self.found[name] = f"{place}: {printable(name)} is {show(value)} again"
            seen.add(key_hash)

    def are_accidental(self, name: str) -> bool:
        """Whether the field's repeats are as few as rows that were entered twice would be."""
        repeats = self._counts[name]
        distinct = len(self._seen.get(name) or ())
        return 3 * repeats <= distinct and repeats <= max(1, distinct // 100)


def row_counters(profiles: Mapping[str, Profile]) -> list[str]:
    """The row numbers that pandas and R write first and without a name, and read back as data."""
    first, second = [*profiles, "", ""][:2]
    unnamed = _UNNAMED.fullmatch(first) and second and not _UNNAMED.fullmatch(second)
    return [
        name
        for name, profile in profiles.items()
        if (_PANDAS_COUNTER.fullmatch(name) or (unnamed and name == first)) and profile.counts_rows
    ]
