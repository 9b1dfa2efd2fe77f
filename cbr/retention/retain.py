"""Learning from one experience: it is stored, or it joins a case with its solution."""

import contextlib
import copy
import itertools
import math
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from cbr.core import budget, records, validation
from cbr.core.arrays import Mask
from cbr.core.backend import Address, Key, Point, scope_of
from cbr.core.locks import Use
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index.cache import Stream, tables
from cbr.index.table import Table
from cbr.retention import capacity, condensing, receipts
from cbr.retention.change_set import ChangeSet
from cbr.retention.receipts import Receipt
from cbr.retrieval.scoring import work
from cbr.revision import near_duplicates, outcomes
from cbr.revision.near_duplicates import CaseComparer
from cbr.similarity import abilities
from cbr.storage import events, supersession
from cbr.storage.events import CONDENSED, MERGED, MOVED, Event, Experience
from cbr.storage.ingest import checking, replacing, writing
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Change

_CAPACITY = validation.integer(1, 2**62)


class Limits(NamedTuple):
    threshold: float
    capacity: int | None

    @classmethod
    def of(cls, threshold: object, capacity: object) -> "Limits":
        most = None if capacity is None else validation.check(capacity, _CAPACITY, "capacity")
        return cls(validation.check(threshold, validation.Share, "threshold"), most)


class _Placing:
    """Plans where one record goes, on the partition as it now stands."""

    def __init__(self, engine: Engine, entry: Entry, limits: Limits) -> None:
        self._engine, self._entry, self._limits = engine, entry, limits
        self._case: records.Record = records.decode(entry.body)
        view = engine.cache.view(scope_of(entry.key[0]))
        self._streamed = isinstance(view, Stream)
        self._table, self._seen = (
            self._extract(view)
            if isinstance(view, Stream)
            else (view, int(view.by_solution().experiences))
        )
        self._change_set = ChangeSet(self._table)

    def _extract(self, stream: Stream) -> tuple[Table, int]:
        """The few cases that matter to this record, and how many experiences all stand for."""
        table, seen, key = Table(stream.schema), 0, self._entry.key
        for page in stream:
            comparer, link = (
                CaseComparer(self._engine, page, self._case),
                page.histories.absorber(key),
            )
            near = comparer.nearest(
                near_duplicates.mergeable(page, self._case), self._limits.threshold
            )
            rows = {near.row if near else None, page.row(key), page.row(link[0]) if link else None}
            table.put(list(page.points(row for row in rows if row is not None)))
            for held in {key, link[0] if link else key} & page.superseded.keys():
                stub = Point("superseded", *held, stamp=page.superseded[held])
                table.put([stub, *page.experience(held).points(held)])
            seen += int(page.counts.sum())
        return table, seen

    def prepare(self) -> Change[Key]:
        key = self._place()
        return self._change_set.points(), key

    def _place(self) -> Key:
        table, entry, (threshold, most) = self._table, self._entry, self._limits
        if entry.named and (row := table.row(entry.key)) is not None:
            if self._would_inherit(row):
                self._step_aside(row)
            return self._store()
        if entry.superseded:
            return self._store()
        if entry.named and (key := self._beside_superseded()):
            return key
        comparer, mergeable = (
            CaseComparer(self._engine, table, self._case),
            near_duplicates.mergeable(table, self._case),
        )
        if entry.named and (absorber := self._repeat(comparer, mergeable)):
            return absorber
        full = most is not None and table.size >= most
        near = comparer.nearest(mergeable, 0 if full else threshold)
        if near and near.alike >= threshold - near_duplicates.SLACK:
            return self._merge(near.row)
        if most is not None and full:
            past = entry.experience or Experience()
            cost = condensing.cost_of_arrival(table, self._case, past, near) if near else math.inf
            if condense := condensing.cheapest(self._engine, table, most, below=cost):
                self._change_set.condense(*condense)
            elif near:
                return self._merge(near.row)
        return self._store()

    def _would_inherit(self, row: int) -> bool:
        """Whether replacing this case would give the record what something else has earned."""
        table, entry, old = self._table, self._entry, self._table.case(row)
        if table.counts[row] > 1:
            return not near_duplicates.mergeable(table, self._case)[row]
        if not replacing.has_other_solution(table.schema, old, entry):
            return False
        return replacing.would_inherit(table.schema, old, table.experience(entry.key), entry)

    def _beside_superseded(self) -> Key | None:
        """A record with the id of a superseded case, or of one that such a case took in."""
        key, table = self._entry.key, self._table
        link = table.histories.absorber(key)
        if not (held := [x for x in (key, link and link[0]) if x and x in table.superseded]):
            return None
        found = self._engine.store.whole(key[0], [held[0][1]])
        aside = copy.copy(self)  # It plans as if that case were in use, and the only one.
        aside._table = alone = Table.of(table.schema, map(supersession.as_case, found))
        aside._change_set, aside._streamed, mergeable = (
            ChangeSet(alone),
            True,
            near_duplicates.mergeable(alone, self._case),
        )
        if held[0] != key:
            placed = aside._repeat(CaseComparer(self._engine, alone, self._case), mergeable)
        else:
            if not mergeable.all():
                aside._step_aside(0)
            placed = aside._store()
        self._change_set = aside._change_set if placed else self._change_set
        return placed

    def _is_taken(self, key: Key) -> bool:
        """Whether a case has this key, be it in use or superseded."""
        if self._streamed:
            return self._engine.store.get(key) is not None
        return self._table.stamp(Address("case", *key)) is not None

    def _step_aside(self, row: int) -> None:
        """What other records earned must not pass to a replacement with another solution."""
        key, old = self._entry.key, self._table.case(row)
        stored = self._engine.store.backend.fetch([Address("case", *key)], vectors=True)
        fresh, body = self._numbered(old)
        copied = Point("case", *fresh, body=body, vectors=stored[0].vectors if stored else None)
        if stored and (note := supersession.split(stored[0])[1]):
            copied = supersession.point(fresh, records.decode(body), note)
        self._change_set.refile(key, copied)
        self._entry = structs.replace(self._entry, may_lose_outcome=False)

    def _repeat(self, comparer: CaseComparer, mergeable: Mask) -> Key | None:
        """A record that was taken in before under its id counts once, as if it were still there."""
        link = self._table.histories.absorber(self._entry.key)
        if link and (row := self._table.row(link[0])) is not None and mergeable[row]:
            (absorber, event), least = link, self._limits.threshold
            folded = self._limits.capacity is not None or event.event_id.startswith(CONDENSED)
            alike = comparer.alike(row, comparer.upper_bounds(np.array([row]))[0], least)
            if folded or alike >= least - near_duplicates.SLACK:
                self._join(row, event, repeat=True)
                return absorber
        self._change_set.unlink(self._entry.key)
        return None

    def _merge(self, row: int) -> Key:
        named = self._entry.named
        id = MERGED + self._entry.key[1] if named else f"{MOVED}{self._seen}"
        self._join(row, Event(id, None, None), repeat=False)
        return self._table.key(row)

    def _join(self, row: int, link: Event, *, repeat: bool) -> None:
        table, case, entry = self._table, self._case, self._entry
        absorber, past = table.key(row), entry.experience or Experience()
        at = seen = events.time_in(table.schema, case)
        if at is None:
            at = outcomes.default_time(self._engine, absorber, table.case(row))
        own = past.own(table.schema, case) or link
        absorbed = entry.key[1] if entry.named else str(self._seen)
        event = Event(link.event_id, own.reward, at)
        self._change_set.take_in(absorber, absorbed, event, past, seen, repeat=repeat)

    def _numbered(self, case: records.Record) -> tuple[Key, str]:
        """An id from the count of experiences: the same on every run, and for no two handles."""
        entry, table = self._entry, self._table
        for number in itertools.count(self._seen):
            key = entry.key[0], f"{checking.stem(entry.key[1])}-{number:012x}"
            if not self._is_taken(key) and not table.histories.absorber(key):
                break
        return key, records.body_of(case | {table.schema.id: key[1]}, table.schema.search.vector)

    def _store(self) -> Key:
        store, entry = self._engine.store, self._entry
        if not entry.named:
            key, body = self._numbered(self._case)
            entry = structs.replace(entry, key=key, body=body)
        writing.encode(store, self._engine.encoders, [entry])
        old = store.point(entry.key) if entry.may_lose_outcome else None
        for point in writing.points(store.schema, [entry], [old] if old else []):
            self._change_set.put(point)
        return entry.key


def _prepare(engine: Engine, entry: Entry, limits: Limits, receipt: Receipt | None) -> Change[Key]:
    for key in receipts.redeemed(engine.store, [receipt]) if receipt else ():
        return [], outcomes.standing_for(engine, key) or key
    points, key = _Placing(engine, entry, limits).prepare()
    return [*points, receipt.point(key)] if receipt else points, key


def place(engine: Engine, entry: Entry, limits: Limits, receipt: Receipt | None) -> Key:
    partition = entry.key[0]
    with engine.cache.steady(scope_of(partition), whole=limits.capacity is not None):
        key = engine.store.change(partition, lambda: _prepare(engine, entry, limits, receipt))
        if limits.capacity is None:
            return key
        capacity.keep(engine, partition, limits.capacity)
        return outcomes.standing_for(engine, key) or key


def retain(engine: Engine, record: Any, limits: Limits, event_id: object) -> Key:
    with (lock := engine.store.lock()):
        entry = engine.checker.entry(record, "The record")
        (receipt,) = receipts.of([entry], engine.store.schema.id, event_id)
        if entry.doubt:
            checking.warn_of_blank(entry)
        if entry.typo:
            warn(entry.typo)
        scopes = (scope_of(entry.key[0]),)
        engine.admit(lambda: [entry], scopes)
        lock.take(Use.WRITE, scopes)
        with afforded(engine, [entry], limits):
            return place(engine, entry, limits, receipt)


def afforded(engine: Engine, entries: list[Entry], limits: Limits) -> AbstractContextManager[None]:
    """A write is not stopped halfway, so the most that it could cost must be allowed beforehand."""
    features, limit = engine.store.schema.features.values(), budget.current()
    if limit is None or not any(abilities.pair_work(feature.measure) for feature in features):
        return contextlib.nullcontext()
    steps, parser = 0.0, engine.parser
    for partition, group in itertools.groupby(entries, lambda entry: entry.key[0]):
        asked = [parser.stored_case(records.decode(x.body), parser.pair_ranking) for x in group]
        for table in tables(engine.cache.view(scope_of(partition))):
            folds = max(0, table.size + len(asked) - (limits.capacity or math.inf))
            steps += sum(work.for_lists(query, table) for query in asked)
            steps += folds * work.for_a_stored_case(table)
    limit.need(steps)
    return budget.allowing(work=math.inf)
