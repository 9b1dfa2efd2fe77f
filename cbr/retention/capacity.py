"""Keeping a partition within its capacity: its cases, and the outcomes that it lists one by one."""

from cbr.core.backend import Partition, scope_of
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.retention import condensing, condensing_numbers
from cbr.retention.change_set import ChangeSet
from cbr.storage.events import Sort
from cbr.storage.store import Change

RECALLED: dict[Sort, int] = {"folded:": 1000, "merged:": 1000, "other": 250}
"""A partition with a capacity keeps at least its latest so many events of each sort unsummed."""
_SPARE, _BATCH = 32, 1000  # Summing a few at a time spares most calls the search for the oldest.


def _table(engine: Engine, partition: Partition) -> Table:
    view = engine.cache.view(scope_of(partition))
    assert isinstance(view, Table), "the caller holds the partition whole"
    return view


def _condense(engine: Engine, partition: Partition, capacity: int) -> None:
    excess = _table(engine, partition).size - capacity

    def prepare() -> Change[bool]:
        table = _table(engine, partition)
        change_set = ChangeSet(table)
        if table.size > capacity:
            cheapest = condensing.cheapest(engine, table, capacity, excess)
            cheapest = cheapest or condensing_numbers.cheapest(engine, table)
            if cheapest is None:
                return [], False
            change_set.condense(cheapest.row, cheapest.into)
        return change_set.points(), True

    while _table(engine, partition).size > capacity:
        if not engine.store.change(partition, prepare):
            warn(
                f"The partition stays above its capacity of {capacity:,}: no two of its cases have "
                "the same solution and distinct fields, so condensing would lose one. Raise "
                "the capacity, or delete cases."
            )
            return


def _sum_up(engine: Engine, partition: Partition, sort: Sort) -> None:
    def prepare() -> Change[None]:
        table = _table(engine, partition)
        change_set = ChangeSet(table)
        over = table.histories.sizes[sort] - RECALLED[sort]
        for key, event in table.histories.oldest(sort, min(over, _BATCH)):
            change_set.sum_up(key, event)
        return change_set.points(), None

    while _table(engine, partition).histories.sizes[sort] > RECALLED[sort] + _SPARE:
        engine.store.change(partition, prepare)


def keep(engine: Engine, partition: Partition, capacity: int) -> None:
    """Call it while the cache holds the partition whole."""
    _condense(engine, partition, capacity)
    for sort in RECALLED:
        _sum_up(engine, partition, sort)
