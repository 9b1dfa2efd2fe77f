"""Learning from one experience. `retain` lists the stages, and `_place` the rules."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from cbr.core import budget, records, validation
from cbr.core.backend import Key, Point, Scope, scope_of
from cbr.core.locks import Use
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError
from cbr.index.cache import tables
from cbr.retention import capacity, condensing, condensing_steps, receipts, steps
from cbr.retention.placement import Placement
from cbr.retention.steps import Sequel
from cbr.retrieval.scoring import work
from cbr.reuse.bellman import planner
from cbr.revision import locating, near_duplicates
from cbr.revision.near_duplicates import CaseComparer, Neighbour
from cbr.similarity import abilities
from cbr.storage.events import Event, Receipt
from cbr.storage.experiences import Case
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Change


class Merging(NamedTuple):
    """When a case may stand for a record that differs from it."""

    threshold: float
    capacity: int | None

    @classmethod
    def of(cls, threshold: object, capacity: object) -> "Merging":
        most = None
        if capacity is not None:
            most = validation.check(capacity, validation.Count, "capacity")
        return cls(validation.check(threshold, validation.Share, "threshold"), most)


def retain(engine: Engine, record: Any, sequel: Sequel, merging: Merging, event_id: object) -> Key:
    """Gives the record's key, or if it is merged, that of the case which stands for it."""
    lock = engine.store.lock()  # So far it only keeps the schema from changing.
    with lock:
        # Check the record.
        entry = _entry(engine, record, sequel)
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
            key = store_entry(engine, entry, merging, [receipt] if receipt else ())
        plan_ahead(engine, scopes)
        return key


def _entry(engine: Engine, record: Any, sequel: Sequel) -> Entry:
    if sequel.next is ...:
        try:
            return engine.checker.entry(record, "The record")
        except InputError:
            if not steps.may_end_a_game(engine, record):
                raise
    following = None if sequel.next is ... else sequel.next
    step = steps.single(engine.store.schema, record, following, sequel.discount)
    return engine.checker.entry(step, "The record")


def plan_ahead(engine: Engine, scopes: Iterable[Scope]) -> None:
    for scope in scopes:
        if table := engine.cache.held(scope):
            planner.catch_up(table)


def store_entry(
    engine: Engine,
    entry: Entry,
    merging: Merging,
    notes: Sequence[Event],
    decision: Callable[[], Sequence[Point]] | None = None,
) -> Key:
    """Write a checked record as one change, and then keep its partition within the capacity.

    `notes` are events of the record's own. For feedback, `decision` gives the log's points.
    """
    partition = entry.key[0]

    def prepare() -> Change[Key]:
        placement = Placement.of(engine, entry, merging.threshold, notes)
        for note in notes:
            if isinstance(note, Receipt):
                known = placement.table.histories
                if key := receipts.earlier_key(engine.store, known, entry.key, note):
                    return [], key  # A retry writes nothing.
        placement.is_feedback = decision is not None
        key = _place(engine, placement, merging)
        return [*placement.changes.points(), *(decision() if decision else ())], key

    with engine.cache.pinned(scope_of(partition), whole=merging.capacity is not None):
        key = engine.store.change(partition, prepare)
        if merging.capacity is None:
            return key
        capacity.keep(engine, partition, merging.capacity)
        return locating.current_key(engine, key)


def _place(engine: Engine, placement: Placement, merging: Merging) -> Key:
    """Decide what becomes of the record. The first rule that applies wins."""
    entry, table = placement.entry, placement.table
    full = merging.capacity is not None and table.size >= merging.capacity

    # A record with the id of a stored experience replaces that one.
    if entry.has_id and (key := placement.replace()):
        return key
    if entry.superseded:  # It comes from an export, and stays out of use.
        return placement.store()

    # One that equals a case is listed there. A full partition soon forgets an id that it made up.
    if (row := placement.repeated()) is not None:
        return placement.merge(row) if full and not entry.has_id else placement.repeat(row)

    if full and condensing_steps.planner_of(engine, table):  # Its worth shows once it is stored.
        return placement.store()

    # On request, any other merges into a near-duplicate with the same solution.
    nearest = None
    if full or merging.threshold < 1:
        mergeable = near_duplicates.mergeable(table, placement.record)
        if (replaced := table.row(entry.key)) is not None:
            mergeable[replaced] = False
        comparer = CaseComparer(engine, table, placement.record)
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
        cost = condensing.cost_of_arrival(table, Case(placement.record, placement.history), nearest)
    cheaper = condensing.cheapest(engine, table, most_cases, below=cost)
    if cheaper and all(map(placement.is_still_there, cheaper)):
        capacity.condense(placement.changes, table, cheaper)
    elif nearest:
        return placement.merge(nearest.row)
    return placement.store()


def reserve_work(
    engine: Engine, entries: list[Entry], merging: Merging
) -> AbstractContextManager[None]:
    """A write is not stopped halfway, so the most that it could cost must be allowed beforehand."""
    limit, features = budget.current(), engine.store.schema.features.values()
    is_lossless = merging.threshold == 1 and merging.capacity is None
    if (
        limit is None
        or is_lossless
        or not any(abilities.pair_work(feature.measure) for feature in features)
    ):
        return contextlib.nullcontext()
    most, parser = 0.0, engine.parser
    for partition, group in itertools.groupby(entries, lambda entry: entry.key[0]):
        queries = [parser.stored_case(records.decode(x.body), parser.pair_ranking) for x in group]
        for table in tables(engine.cache.view(scope_of(partition))):
            excess = max(0, table.size + len(queries) - (merging.capacity or math.inf))
            most += sum(work.for_lists(query, table) for query in queries)
            most += excess * work.for_a_stored_case(table)
    limit.need(most)
    return budget.allowing(work=math.inf)
