"""Storing records as cases, as they are given: all of them, or if one is bad, none."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from cbr.core import paths, records
from cbr.core.backend import Address, Key, Partition, Point, scope_of
from cbr.core.lazy import lazy
from cbr.core.locks import Use
from cbr.core.progress import Progress
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import Unavailable, printable, show
from cbr.index.histories import Histories
from cbr.retention import reconciling
from cbr.retention.change_set import ChangeSet
from cbr.retention.replacing import Predecessor
from cbr.revision import locating
from cbr.schema.schema import Schema
from cbr.storage import events, experiences, keys, supersession
from cbr.storage.events import Outcome
from cbr.storage.experiences import Case
from cbr.storage.ingest import numbering, writing
from cbr.storage.ingest.checking import Entry
from cbr.storage.ingest.spool import Spool, batches
from cbr.storage.store import Change

_BATCH = 64
_REASON = "A record with another solution took its id."


def add(engine: Engine, records: Any, progress: Progress | None) -> list[str]:
    spool = writing.spooled(engine.store, engine.checker, records, progress)
    with contextlib.closing(spool):
        engine.admit(spool.entries, set(map(scope_of, spool.partitions)))
        return store_spool(engine, spool, progress)


def replace_if_unchanged(engine: Engine, stored: records.Record, record: records.Record) -> bool:
    """Add a record in place of one with its key, in one change, if that one is still as given."""
    store = engine.store
    with contextlib.closing(writing.spooled(store, engine.checker, record, None)) as checked:
        scopes = set(map(scope_of, checked.partitions))
        engine.admit(checked.entries, scopes)
        spool = writing.encoded(store, engine.encoders, checked, None)
        with contextlib.closing(spool), store.lock(Use.WRITE, scopes):
            ((entry,),) = spool
            prepare = functools.partial(_Adder(engine, spool).prepare_in_place_of, stored, entry)
            warnings = store.change(entry.key[0], prepare)
    for _, warning in warnings or ():
        warn(warning)
    return warnings is not None


def store_entries(engine: Engine, entries: Iterable[Entry], progress: Progress | None) -> list[str]:
    return store_spool(engine, Spool(batches(entries)), progress)


def store_spool(engine: Engine, spool: Spool, progress: Progress | None) -> list[str]:
    """Encode and write the checked records, and close the spool."""
    store = engine.store
    spool = writing.encoded(store, engine.encoders, spool, progress)
    adder = _Adder(engine, spool)
    ids: list[str] = []
    try:
        with store.lock(Use.WRITE, set(map(scope_of, spool.partitions))):
            for batch in writing.with_progress(spool, "Storing", spool.count, progress):
                if not ids:
                    numbering.warn_if_added_before(store, batch[0])
                for part in _in_turns(store.schema, batch):
                    adder.store(part)
                ids += [entry.key[1] for entry in batch]
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"{error} {len(ids):,} of {spool.count:,} records were stored for certain. "
            "Adding records with the same ids again makes no duplicates."
        ) from error
    finally:
        spool.close()
    for first, *others in adder.warnings.values():
        warn(first + (f" So it is with {len(others):,} more." if others else ""))
    return ids


def _regrouped(schema: Schema, entry: Entry) -> Iterator[Entry]:
    """A case from an export, or if its repeats are none under this schema, a case for each."""
    case = Case(records.decode(entry.body), entry.history or [])
    if experiences.has_true_repeats(schema, case):
        yield entry
        return
    for record, history in experiences.unfolded(schema, case):
        key = entry.key[0], experiences.id_in(schema, record)
        body = records.body_of(record, schema.search.vector)
        rated = events.reward_in(schema, record) is not None
        yield replace(entry, key=key, body=body, history=history, rated=rated)


def _in_turns(schema: Schema, batch: Sequence[Entry]) -> Iterator[Sequence[Entry]]:
    """Parts of a batch, so that a history is stored before a record takes one of its ids."""
    if not any(entry.history for entry in batch):
        yield batch
        return
    part: list[Entry] = []
    taken: set[Key] = set()
    for given in batch:
        for entry in _regrouped(schema, given) if given.history else [given]:
            own = [entry.key, *reconciling.listed_keys(entry.key, entry.history)]
            if not taken.isdisjoint(own):
                yield part
                part, taken = [], set()
            part.append(entry)
            taken.update(own)
    yield part


class _Adder:
    """Most records are simply written. Those that meet a stored history each take a change."""

    def __init__(self, engine: Engine, spool: Spool) -> None:
        self._engine, self._store, self._schema = engine, engine.store, engine.store.schema
        self._spool = spool
        self._began = engine.store.stamp()
        self.warnings: dict[str, list[str]] = collections.defaultdict(list)

    @lazy
    def _has_histories(self) -> bool:
        """Whether any of the partitions has one, be it from this call."""
        if self._spool.arriving:
            return True
        scope = tuple(tuple(sorted(set(x))) for x in zip(*self._spool.partitions, strict=True))
        return locating.may_have_histories(self._engine, scope)

    def store(self, batch: Sequence[Entry]) -> None:
        last = {entry.key: entry for entry in batch}
        named = [entry for entry in last.values() if entry.has_id or entry.history]
        for partition, entries in self._meeting(named, last).items():
            for start in range(0, len(entries), _BATCH):
                prepare = functools.partial(
                    self._prepare, partition, entries[start : start + _BATCH]
                )
                for kind, warning in self._store.change(partition, prepare):
                    self.warnings[kind].append(warning)
        points = list(map(writing.case_point, last.values()))
        for entry in named:
            if entry.history and entry.key in last:
                stamped = [replace(x, stamp=self._store.stamp()) for x in entry.history]
                points += events.pages(entry.key, stamped)
        self._store.write(points)

    def _meeting(self, named: list[Entry], plain: dict[Key, Entry]) -> dict[Partition, list[Entry]]:
        """Take out of `plain` those that change nothing, and give those that need care."""
        schema, meeting = self._schema, collections.defaultdict(list)
        if not named or not (self._has_histories or schema.outcome):
            return {}
        fetched = self._store.backend.fetch([Address("case", *entry.key) for entry in named])
        stored = {point.key: point for point in fetched}
        by_partition = collections.defaultdict(list)
        for entry in named:
            old = stored.get(entry.key)
            if old and old.body == entry.body and not (entry.history or entry.superseded):
                del plain[entry.key]
            else:
                by_partition[entry.key[0]].append(entry)
        for partition, entries in by_partition.items():
            known = Histories(schema.rewards)
            if self._has_histories:
                self._engine.cache.catch_up(scope_of(partition))
                known = locating.histories(self._engine, partition, _ids(entries))
            for entry in entries:
                if self._meets(entry, stored.get(entry.key), known):
                    meeting[partition].append(plain.pop(entry.key))
        return meeting

    def _meets(self, entry: Entry, old: Point | None, known: Histories) -> bool:
        if old and (entry.history or entry.may_lose_outcome):
            return True
        if known and (entry.key in known or known.experience(entry.key)):
            return True
        listed = reconciling.listed_keys(entry.key, entry.history) if entry.history else ()
        if not listed:
            return False
        addresses = [Address("case", *key) for key in listed]
        return any(map(known.experience, listed)) or bool(self._store.backend.fetch(addresses))

    def _prepare(
        self, partition: Partition, entries: Sequence[Entry]
    ) -> Change[list[tuple[str, str]]]:
        """Also gives warnings, each after its kind."""
        changes = ChangeSet(self._store, locating.histories(self._engine, partition, _ids(entries)))
        changes.read([(partition, id) for id in _ids(entries)])
        warnings = [warning for entry in entries for warning in self._replace(changes, entry)]
        return changes.points(), warnings

    def prepare_in_place_of(
        self, stored: records.Record, entry: Entry
    ) -> Change[list[tuple[str, str]] | None]:
        """As `_prepare`. Gives None, and changes nothing, unless `stored` is there and in use."""
        found = locating.locate(self._engine, entry.key)
        if not found or supersession.split(found.point)[1] or found.record(self._schema) != stored:
            return [], None
        partition, id = entry.key
        changes = ChangeSet(self._store, locating.histories(self._engine, partition, [id]))
        if (point := changes.point(found.case)) is None or point.stamp != found.point.stamp:
            return [], None
        warnings = list(self._replace(changes, entry))
        return changes.points(), warnings

    def _replace(self, changes: ChangeSet, entry: Entry) -> Iterator[tuple[str, str]]:
        record, given = records.decode(entry.body), entry.history or []
        old = Predecessor.of(changes, entry.key)
        if old and old.listed and old.is_merged and old.listed.event.stamp > self._began:
            old = None  # Up to format 5, a merged id could also be a case's.
        inherited = None
        if old and old.must_stay(entry, corrects=True):
            yield "set aside", self._set_aside(old, entry)
        elif old:
            if warning := self._counted_twice(old, entry, record):
                yield "twice", warning
            if old.listed and (given or entry.superseded):
                inherited = old.inherited_by(entry, old.take_out().history)
            elif (inherited := old.give_way(entry, record)) is None and old.listed:
                return
        changes.put(writing.case_point(entry))
        if inherited or given:
            elsewhere = list(reconciling.gathered(changes, entry.key, given, self._spool.arriving))
            stored = [*changes.edits.events(entry.key), *(inherited or ()), *elsewhere]
            changes.edits.set(entry.key, reconciling.joined(stored, given))

    def _counted_twice(self, old: Predecessor, entry: Entry, record: records.Record) -> str | None:
        """A table of the user's may by now hold the outcome that they also recorded."""
        reward = events.reward_in(self._schema, record)
        if (
            reward is None
            or entry.history
            or events.reward_in(self._schema, old.record) is not None
        ):
            return None
        for event in old.history():
            if (
                isinstance(event, Outcome)
                and event.event_id
                and event.of is None
                and event.reward == reward
            ):
                return (
                    f"{entry.place} has the {printable(str(self._schema.outcome))} {show(reward)}, "
                    f"as has the recorded outcome {show(event.event_id)} of {show(entry.key[1])}. "
                    "Both now count. If they are one, remove the second with delete_outcome."
                )
        return None

    def _set_aside(self, old: Predecessor, entry: Entry) -> str:
        """Supersede it under a new id, with what it earned. Gives the warning."""
        changes, (partition, id) = old.changes, entry.key
        names = ((partition, f"{id[:900]}~{number}") for number in itertools.count(1))
        taken = self._spool.numbered
        key = next(x for x in names if x not in taken and not Predecessor.of(changes, x))
        point = changes.point(old.listed.case if old.listed else entry.key)
        note = supersession.split(point)[1] if point else None
        note = note or supersession.note(keys.to_mapping(self._schema, entry.key), _REASON)
        record, history = old.take_out()
        changes.put(
            supersession.point(key, paths.replaced(record, {self._schema.id: key[1]}), note)
        )
        changes.edits.set(key, history)
        return (
            f"{entry.place} has another {printable(str(self._schema.solution))} than the case "
            f"{show(id)}, which it replaces. The old version is superseded, with its outcomes, as "
            f"{show(key[1])}."
        )


def _ids(entries: Iterable[Entry]) -> list[str]:
    """Their own, and those that their histories list."""
    return [id for x in entries for _, id in (x.key, *reconciling.listed_keys(x.key, x.history))]
