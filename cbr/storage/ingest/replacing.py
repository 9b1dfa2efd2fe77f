"""A record that takes a stored case's id. An outcome belongs to the solution that earned it."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Container, Iterator, Mapping, Sequence

from msgspec import structs

from cbr.core import paths, records
from cbr.core.backend import Address, Key, Point, tombstone
from cbr.errors import ValidationError, printable, show
from cbr.schema.schema import Schema
from cbr.storage import keys, supersession
from cbr.storage.events import Experience
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Change, Store

_BATCH = 64
_REASON = "A record with another solution took its id."


def _label(schema: Schema, solution: object) -> str | None:
    with contextlib.suppress(ValidationError):
        return None if solution is None else str(schema.role_readers["solution"].parse(solution))
    return None


def has_other_solution(schema: Schema, old: records.Record, entry: Entry) -> bool:
    """A case that had no solution has earned nothing with one."""
    before = paths.value_at(old, schema.solution) if schema.solution else None
    if before is None:
        return False
    return _label(schema, before) != _label(schema, entry.solution)


def would_inherit(schema: Schema, old: records.Record, past: Experience, entry: Entry) -> bool:
    """Whether the record would take over a count or an outcome. Its own replaces the old one's."""
    outcomes = len(past.rewards(schema, old))
    if entry.rated and past.own(schema, old) is not None:
        outcomes -= 1
    return past.experiences > 1 or outcomes > 0


def in_turns(batch: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Parts of a batch, so that a case with a history is stored before a record replaces it."""
    start = 0
    experienced: set[Key] = set()
    for at, entry in enumerate(batch):
        if experienced and entry.key in experienced:
            yield batch[start:at]
            start = at
            experienced = set()
        if entry.experience:
            experienced.add(entry.key)
    yield batch[start:]


class Replacer:
    """Looks at the cases that a batch replaces. `warning` tells of any that were superseded."""

    def __init__(self, store: Store, reserved: Container[Key]) -> None:
        self._store = store
        self._schema = store.schema
        self._reserved = reserved
        self._moved: list[tuple[Entry, Key]] = []

    @property
    def warning(self) -> str:
        if not self._moved:
            return ""
        entry, kept = self._moved[0]
        others = len(self._moved) - 1
        more = f" So are {others:,} more." if others else ""
        return (
            f"{entry.place} has another {printable(str(self._schema.solution))} than the case "
            f"{show(entry.key[1])}, which it replaces. The old version is superseded, with its "
            f"outcomes, as {show(kept[1])}.{more}"
        )

    def _free_key(self, key: Key) -> Key:
        names = ((key[0], f"{key[1][:900]}~{number}") for number in itertools.count(1))
        return next(x for x in names if x not in self._reserved and self._store.point(x) is None)

    def _set_aside(self, stored: list[Point], to: Key) -> Iterator[Point]:
        """The points that supersede a case under a new id. `stored` is it, then its outcomes."""
        old, note = supersession.split(stored[0])
        note = note or supersession.note(keys.to_mapping(self._schema, stored[0].key), _REASON)
        yield supersession.point(to, paths.replaced(old, {self._schema.id: to[1]}), note)
        outcomes = sorted(stored[1:], key=lambda point: point.stamp)
        yield from (structs.replace(point, id=to[1]) for point in outcomes)
        yield from (tombstone(point.address, point.stamp) for point in stored)

    def _prepare(self, entries: Mapping[Key, Entry]) -> Change[list[tuple[Entry, Key]]]:
        partition = next(iter(entries))[0]
        by_case = collections.defaultdict(list)
        for point in self._store.whole(partition, [id for _, id in entries]):
            by_case[point.key].append(point)
        points: list[Point] = []
        moved = []
        for key, stored in by_case.items():
            old, _ = supersession.split(stored[0])
            if would_inherit(self._schema, old, Experience.of(stored[1:]), entries[key]):
                new_key = self._free_key(key)
                moved.append((entries[key], new_key))
                points += self._set_aside(stored, new_key)
        return points, moved

    def make_way(self, batch: Sequence[Entry]) -> list[Point]:
        """Supersede each case whose experience would pass to another solution.

        Gives the other stored cases that the batch replaces, where the schema makes those matter.
        """
        schema = self._schema
        if not (schema.solution or schema.outcome):
            return []
        named = {entry.key: entry for entry in batch if entry.has_id}
        if not named:
            return []
        earlier = len(self._moved)
        stored = self._store.backend.fetch([Address("case", *key) for key in named])
        differing: dict[tuple[str, ...], list[Key]] = collections.defaultdict(list)
        for old in stored:
            entry = named[old.key]
            if old.body == entry.body:
                continue
            if has_other_solution(schema, records.decode(old.body), entry):
                differing[old.partition].append(old.key)
        for partition, case_keys in differing.items():
            for start in range(0, len(case_keys), _BATCH):
                part = {key: named[key] for key in case_keys[start : start + _BATCH]}
                self._moved += self._store.change(partition, functools.partial(self._prepare, part))
        moved = {entry.key for entry, _ in self._moved[earlier:]}
        return [old for old in stored if old.key not in moved]
