"""Which fields name a record, and which only count the rows."""

import re
from collections.abc import Mapping, Sequence

from cbr.core import paths, records, values
from cbr.core.records import Record
from cbr.errors import InputError, ValidationError, printable, show
from cbr.schema.field_names import ID_NAME
from cbr.schema.profile import Profile

_UNNAMED = re.compile(r"column_\d+")
_PANDAS_COUNTER = re.compile(r"(Unnamed: \d+(\.\d+)?)?")


class KeyCheck:
    """Finds the fields that could not name the records: they repeat, or hold what no key can."""

    def __init__(self, identity: Sequence[str], id: str | None) -> None:
        """It follows the fields that the caller chose, and each with a name like an id's."""
        self._identity = identity
        self._id = id
        self._names: set[str] = set()
        self._seen: dict[str, set[int]] = {id: set()} if id else {}
        self.faults: dict[str, str] = {}
        """By field, where it first fails."""

    def see(self, record: Record, place: str) -> None:
        if not self._names.issuperset(record):
            self._names.update(record)
            self._seen = {name: set() for name in filter(ID_NAME.search, record)} | self._seen
        partition = [self._key(x, record, place) for x in self._identity]
        for name, seen in self._seen.items():
            value = paths.value_at(record, name)
            if value in (None, "") or name in self.faults or name in self._identity:
                continue
            key_hash = hash((self._key(name, record, place), *partition))
            if key_hash in seen:
                self.faults[name] = f"{place}: {printable(name)} is {show(value)} again"
            seen.add(key_hash)

    def _key(self, name: str, record: Record, place: str) -> str:
        value = paths.value_at(record, name)
        try:
            return values.key(value)
        except ValidationError:
            if name not in records.unfit(record):  # An export's keys are taken as they are.
                shown = "missing" if value is None else show(value)
                self.faults.setdefault(name, f"{place}: {printable(name)} is {shown}")
            return repr(value)

    def need_sound_choice(self) -> None:
        """Refuse the identity or the id that the caller chose, if it has a fault."""
        for name in self._identity:
            if name in self.faults:
                raise InputError(f"{self.faults[name]}. Give each row a word or a number there.")
        if self._id in self.faults:
            raise InputError(
                f"{self.faults[self._id]}. Give each row its own id, or leave out --id to have "
                "the rows numbered."
            )


def row_counters(profiles: Mapping[str, Profile]) -> list[str]:
    """The row numbers that pandas and R write first and without a name, and read back as data."""
    first, second = [*profiles, "", ""][:2]
    unnamed = _UNNAMED.fullmatch(first) and second and not _UNNAMED.fullmatch(second)
    return [
        name
        for name, profile in profiles.items()
        if (_PANDAS_COUNTER.fullmatch(name) or (unnamed and name == first)) and profile.counts_rows
    ]
