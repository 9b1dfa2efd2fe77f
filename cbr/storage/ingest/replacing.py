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
    if not schema.solution or (before := paths.value_at(old, schema.solution)) is None:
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
    start, experienced = 0, set[Key]()
    for at, entry in enumerate(batch):
        if experienced and entry.key in experienced:
            yield batch[start:at]
            start, experienced = at, set()
        if entry.experience:
            experienced.add(entry.key)
    yield batch[start:]


class Replacer:
    """Looks at the cases that a batch replaces. `warning` tells of any that were superseded."""

    def __init__(self, store: Store, reserved: Container[Key]) -> None:
        self._store, self._schema, self._reserved = store, store.schema, reserved
        self._moved: list[tuple[Entry, Key]] = []

    @property
    def warning(self) -> str:
        if not self._moved:
            return ""
        (entry, kept), others = self._moved[0], len(self._moved) - 1
        return (
            f"{entry.place} has another {printable(str(self._schema.solution))} than the case "
            f"{show(entry.key[1])}, which it replaces. The old version is superseded, with its "
            f"outcomes, as {show(kept[1])}." + f" So are {others:,} more." * bool(others)
        )

    def _free_key(self, key: Key) -> Key:
        names = ((key[0], f"{key[1][:900]}~{number}") for number in itertools.count(1))
        return next(x for x in names if x not in self._reserved and self._store.point(x) is None)

    def _set_aside(self, stored: list[Point], to: Key) -> Iterator[Point]:
        """What supersedes a case under another id. `stored` is its point, then its outcomes."""
        old, note = supersession.split(stored[0])
        note = note or supersession.note(keys.to_mapping(self._schema, stored[0].key), _REASON)
        yield supersession.point(to, paths.replaced(old, {self._schema.id: to[1]}), note)
        outcomes = sorted(stored[1:], key=lambda point: point.stamp)
        yield from (structs.replace(point, id=to[1]) for point in outcomes)
        yield from (tombstone(point.address, point.stamp) for point in stored)

    def _prepare(self, entries: Mapping[Key, Entry]) -> Change[list[tuple[Entry, Key]]]:
        held = collections.defaultdict(list)
        for point in self._store.whole(next(iter(entries))[0], [id for _, id in entries]):
            held[point.key].append(point)
        points, moved = list[Point](), []
        for key, stored in held.items():
            old, past = supersession.split(stored[0])[0], Experience.of(stored[1:])
            if would_inherit(self._schema, old, past, entries[key]):
                moved.append((entries[key], self._free_key(key)))
                points += self._set_aside(stored, moved[-1][1])
        return points, moved

    def make_way(self, batch: Sequence[Entry]) -> list[Point]:
        """Supersede each case whose experience would pass to another solution.

        Gives the other stored cases that the batch replaces, where the schema makes those matter.
        """
        schema, earlier = self._schema, len(self._moved)
        named = {x.key: x for x in batch if x.named} if schema.solution or schema.outcome else {}
        stored = self._store.backend.fetch([Address("case", *x) for x in named]) if named else []
        differing: dict[tuple[str, ...], list[Key]] = collections.defaultdict(list)
        for old in stored:
            entry = named[old.key]
            if old.body != entry.body and has_other_solution(
                schema, records.decode(old.body), entry
            ):
                differing[old.partition].append(old.key)
        for partition, found in differing.items():
            for start in range(0, len(found), _BATCH):
                some = {key: named[key] for key in found[start : start + _BATCH]}
                self._moved += self._store.change(partition, functools.partial(self._prepare, some))
        moved = {entry.key for entry, _ in self._moved[earlier:]}
        return [old for old in stored if old.key not in moved]
