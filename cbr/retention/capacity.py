"""Keeping a partition within its capacity: its cases, and the events that it lists one by one."""

import collections
from collections.abc import Callable

from msgspec.structs import replace

from cbr.core import records, values
from cbr.core.backend import Key, Partition, scope_of
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index import case_times, games
from cbr.index.histories import Found
from cbr.index.pages import SORTS
from cbr.index.table import STAMP, Table
from cbr.retention import condensing, condensing_numbers, condensing_steps
from cbr.retention.change_set import ChangeSet
from cbr.retention.condensing import Condensation
from cbr.storage import events, experiences
from cbr.storage.events import Event, Merged, Outcome, Receipt, Repeat
from cbr.storage.experiences import Case
from cbr.storage.store import WEEK, Change, clock

RECALLED = {"folded": 1000, "retained": 1000, "outcome": 250}
"""A full partition keeps at least its latest so many events of each sort unsummed."""
_SPARE, _BATCH = 32, 1000  # Summing a few at a time spares most calls the search for the oldest.


def now_in(table: Table) -> Callable[[], float]:
    return lambda: table.derived(case_times.latest_confirmation)


def prepare_absorber(changes: ChangeSet, table: Table, row: int) -> None:
    """In a game that goes by returns, drop the absorbing case's next state.

    The steps that it takes in may have led anywhere.
    """
    if games.of(table) and not games.keeps_links(table) and table.case(row).get(records.STEP):
        changes.unlink(table.key(row))


def _as_folded(table: Table, event: Event) -> Event:
    if not isinstance(event, Repeat | Merged):
        return event
    id, reward = values.spelling(event.id), experiences.reward_of(table.schema, event)
    return Merged(id, event.at, reward, "folded", stamp=event.stamp)


def condense(changes: ChangeSet, table: Table, which: Condensation) -> None:
    key, into = table.key(which.row), table.key(which.into)
    changes.take_as_read(next(table.points([which.row])))
    changes.rely_on(into, int(table.facts[STAMP, which.into]))
    prepare_absorber(changes, table, which.into)
    case = changes.case(key)
    at = events.time_in(table.schema, case.record)
    if games.keeps_links(table):  # Planning must be able to tell the absorbing case's own repeats.
        case = Case(case.record, [_as_folded(table, event) for event in case.history])
    changes.merge(into, key[1], at, case, "folded", now_in(table))
    changes.remove(key)


def _table(engine: Engine, partition: Partition) -> Table:
    view = engine.cache.view(scope_of(partition))
    assert isinstance(view, Table), "the caller holds the partition whole"
    return view


def _condense(engine: Engine, partition: Partition, capacity: int) -> None:
    excess = _table(engine, partition).size - capacity

    def prepare() -> Change[bool]:
        table = _table(engine, partition)
        change_set = ChangeSet(engine.store, table.histories)
        if table.size > capacity:
            chosen = condensing_steps.cheapest(engine, table)
            if not chosen:
                cheapest = condensing.cheapest(engine, table, capacity, excess)
                cheapest = cheapest or condensing_numbers.cheapest(engine, table)
                if cheapest is None:
                    return [], False
                chosen = [cheapest]
            for each in chosen:
                condense(change_set, table, each)
        return change_set.points(), True

    while _table(engine, partition).size > capacity:
        if not engine.store.change(partition, prepare):
            warn(
                f"The partition stays above its capacity of {capacity:,}: no two of its cases have "
                "the same solution and distinct fields, so condensing would lose one. Raise "
                "the capacity, or delete cases."
            )
            return


def _sum_up(changes: ChangeSet, table: Table, key: Key, old: list[Found]) -> None:
    """Replace some events of a case by sums. An experience takes its later outcomes with it."""
    chosen = {each.event for each in old}
    ids = {events.owner(x.event) for x in old if not isinstance(x.event, Outcome | Receipt)}
    sums = []

    def change(event: Event) -> Event | None:
        is_old = event in chosen
        if not is_old and events.owner(event) not in ids:
            return event
        if experiences.counts(event):
            sums.append(experiences.as_sum(table.schema, event))
        return replace(event, of=None) if isinstance(event, Receipt) and not is_old else None

    changes.edits.edit(key, change, pages=[] if ids else [each.page for each in old])
    changes.add_sums(key, sums, now_in(table))


def _shorten_histories(engine: Engine, partition: Partition) -> Change[None]:
    table = _table(engine, partition)
    histories, old = table.histories, []
    for sort in _overlong(table):
        over = histories.sizes[sort] - RECALLED[SORTS[sort]]
        old += histories.oldest(sort, min(over, _BATCH))
    if histories.sizes[-1]:
        old += (
            x for x in histories.oldest(len(SORTS) - 1, len(old)) if x.event.stamp < clock() - WEEK
        )
    by_case = collections.defaultdict(list)
    for each in old:
        by_case[each.case].append(each)
    changes = ChangeSet(engine.store, histories)
    for key, found in by_case.items():
        _sum_up(changes, table, key, found)
    return changes.points(), None


def _overlong(table: Table) -> list[int]:
    sizes = table.histories.sizes
    return [at for at, most in enumerate(RECALLED.values()) if sizes[at] > most + _SPARE]


def keep(engine: Engine, partition: Partition, capacity: int) -> None:
    """Call it while the cache holds the partition whole. A long history takes several calls."""
    _condense(engine, partition, capacity)
    table = _table(engine, partition)
    if table.size >= capacity and _overlong(table):
        engine.store.change(partition, lambda: _shorten_histories(engine, partition))
