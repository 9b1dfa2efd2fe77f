"""Keeping a partition within its capacity: its cases, and the outcomes that it lists one by one."""

from cbr.core.backend import Partition, scope_of
from cbr.core.warnings import warn
from cbr.index.table import Table
from cbr.retention import condensing, condensing_numbers
from cbr.retention.change_set import Draft
from cbr.retrieval.retrieve import Engine
from cbr.storage.events import Sort
from cbr.storage.store import Planned

RECALLED: dict[Sort, int] = {"folded:": 1000, "merged:": 1000, "other": 250}
"""A partition with a capacity keeps at least its latest so many events of each sort unsummed."""
_SPARE, _BATCH = 32, 1000  # Summing a few at a time spares most calls the search for the oldest.


def _table(engine: Engine, partition: Partition) -> Table:
    view = engine.cache.view(scope_of(partition))
    assert isinstance(view, Table), "the caller holds the partition whole"
    return view


def _cut(engine: Engine, partition: Partition, capacity: int) -> None:
    excess = _table(engine, partition).size - capacity

    def plan() -> Planned[bool]:
        table = _table(engine, partition)
        draft = Draft(table)
        if table.size > capacity:
            fold = condensing.cheapest(
                engine, table, capacity, excess
            ) or condensing_numbers.cheapest(engine, table)
            if fold is None:
                return [], False
            draft.fold(*fold)
        return draft.points(), True

    while _table(engine, partition).size > capacity:
        if not engine.store.change(partition, plan):
            warn(
                f"The partition stays above its capacity of {capacity:,}: no two of its cases have "
                "the same solution and distinct fields, so any fold would lose one. Raise the "
                "capacity, or delete cases."
            )
            return


def _sum_up(engine: Engine, partition: Partition, sort: Sort) -> None:
    def plan() -> Planned[None]:
        table = _table(engine, partition)
        draft, over = Draft(table), table.histories.sizes[sort] - RECALLED[sort]
        for key, event in table.histories.oldest(sort, min(over, _BATCH)):
            draft.sum_up(key, event)
        return draft.points(), None

    while _table(engine, partition).histories.sizes[sort] > RECALLED[sort] + _SPARE:
        engine.store.change(partition, plan)


def keep(engine: Engine, partition: Partition, capacity: int) -> None:
    """Call it while the cache holds the partition whole."""
    _cut(engine, partition, capacity)
    for sort in RECALLED:
        _sum_up(engine, partition, sort)
