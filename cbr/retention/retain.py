"""Learning from one experience. `retain` lists the stages, and `_place` the rules."""

import contextlib
import itertools
import math
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from cbr.core import budget, records, validation
from cbr.core.backend import Key, scope_of
from cbr.core.locks import Use
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index.cache import tables
from cbr.retention import capacity, condensing, receipts
from cbr.retention.placement import Placement
from cbr.retention.receipts import Receipt
from cbr.retrieval.scoring import work
from cbr.revision import near_duplicates, outcomes
from cbr.revision.near_duplicates import CaseComparer, Neighbour
from cbr.similarity import abilities
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Change


class Merging(NamedTuple):
    """When two cases become one."""

    threshold: float
    capacity: int | None

    @classmethod
    def of(cls, threshold: object, capacity: object) -> "Merging":
        most = None
        if capacity is not None:
            most = validation.check(capacity, validation.Count, "capacity")
        return cls(validation.check(threshold, validation.Share, "threshold"), most)


def retain(engine: Engine, record: Any, merging: Merging, event_id: object) -> Key:
    """Gives the key of the case that stands for the record."""
    lock = engine.store.lock()  # So far it only keeps the schema from changing.
    with lock:
        # Check the record.
        entry = engine.checker.entry(record, "The record")
        (receipt,) = receipts.of([entry], engine.store.schema.id, event_id)
        if entry.why_blank:
            checking.warn_of_blank(entry)
        if entry.typo:
            warn(entry.typo)
        scopes = (scope_of(entry.key[0]),)
        engine.admit(lambda: [entry], scopes)

        # Lock its partition, and write it.
        lock.take(Use.WRITE, scopes)
        with reserve_work(engine, [entry], merging):
            return store_entry(engine, entry, merging, receipt)


def store_entry(engine: Engine, entry: Entry, merging: Merging, receipt: Receipt | None) -> Key:
    """Write a checked record as one change, and then keep its partition within the capacity."""
    partition = entry.key[0]
    with engine.cache.pinned(scope_of(partition), whole=merging.capacity is not None):
        key = engine.store.change(partition, lambda: _prepare(engine, entry, merging, receipt))
        if merging.capacity is None:
            return key
        capacity.keep(engine, partition, merging.capacity)
        return outcomes.current_key(engine, key) or key


def _prepare(
    engine: Engine, entry: Entry, merging: Merging, receipt: Receipt | None
) -> Change[Key]:
    """The points to write. It is called again if another handle's change comes first."""
    earlier = receipts.already_applied(engine.store, [receipt]) if receipt else None
    if earlier:  # A retry writes nothing.
        return [], outcomes.current_key(engine, earlier[0]) or earlier[0]
    placement = Placement.of(engine, entry, merging.threshold)
    key = _place(engine, placement, merging)
    points = placement.changes.points()
    if receipt:
        points.append(receipt.point(key))
    return points, key


def _place(engine: Engine, placement: Placement, merging: Merging) -> Key:
    """Decide what becomes of the record. The first rule that applies wins."""
    entry, table = placement.entry, placement.table

    # A record with the id of a stored case replaces that case.
    row = table.row(entry.key) if entry.has_id else None
    if row is not None:
        return placement.replace(row)
    if entry.superseded:  # It comes from an export, and stays out of use.
        return placement.store()

    # A record with an id that has been seen before goes where it went then.
    has_capacity = merging.capacity is not None
    if entry.has_id:
        key = placement.try_superseded(has_capacity) or placement.try_repeat(has_capacity)
        if key:
            return key

    # Any other record merges into a near-duplicate with the same solution, or is stored.
    full = merging.capacity is not None and table.size >= merging.capacity
    mergeable = near_duplicates.mergeable(table, placement.case)
    comparer = CaseComparer(engine, table, placement.case)
    nearest = comparer.nearest(mergeable, 0 if full else merging.threshold)
    if nearest and nearest.alike >= merging.threshold - near_duplicates.SLACK:
        return placement.merge(nearest.row)
    if merging.capacity is not None:
        if full:
            return _place_in_full(engine, placement, nearest, merging.capacity)
        condensing.look_ahead(engine, table, merging.capacity)
    return placement.store()


def _place_in_full(
    engine: Engine, placement: Placement, nearest: Neighbour | None, most_cases: int
) -> Key:
    """Condense either the record or a stored case, whichever distorts less."""
    table, cost = placement.table, math.inf
    if nearest:
        cost = condensing.cost_of_arrival(table, placement.case, placement.imported, nearest)
    cheaper = condensing.cheapest(engine, table, most_cases, below=cost)
    if cheaper:
        placement.changes.condense(cheaper.row, cheaper.into)
    elif nearest:
        return placement.merge(nearest.row)
    return placement.store()


def reserve_work(
    engine: Engine, entries: list[Entry], merging: Merging
) -> AbstractContextManager[None]:
    """A write is not stopped halfway, so the most that it could cost must be allowed beforehand."""
    limit, features = budget.current(), engine.store.schema.features.values()
    if limit is None or not any(abilities.pair_work(feature.measure) for feature in features):
        return contextlib.nullcontext()
    steps, parser = 0.0, engine.parser
    for partition, group in itertools.groupby(entries, lambda entry: entry.key[0]):
        queries = [parser.stored_case(records.decode(x.body), parser.pair_ranking) for x in group]
        for table in tables(engine.cache.view(scope_of(partition))):
            excess = max(0, table.size + len(queries) - (merging.capacity or math.inf))
            steps += sum(work.for_lists(query, table) for query in queries)
            steps += excess * work.for_a_stored_case(table)
    limit.need(steps)
    return budget.allowing(work=math.inf)
