"""A partition counts time in dates or in ticks. A time of the other kind would age every case."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cbr.core import records, values
from cbr.core.backend import Key, Partition, scope_of
from cbr.core.warnings import warn
from cbr.errors import printable, show
from cbr.index import times
from cbr.index.cache import Cache, tables
from cbr.storage import events
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Store

_SAMPLE = 32
_MOST_REMEMBERED = 100_000
_MANY_PARTITIONS = 100


class Timed(NamedTuple):
    """A time that is about to be written."""

    place: str
    partition: Partition
    time: str | float


class _Clock(NamedTuple):
    dated: bool
    latest: float


class TimeUnits:
    """What a handle has seen of each partition's times. Use it with the partitions locked."""

    def __init__(self, store: Store, cache: Cache) -> None:
        self._store = store
        self._cache = cache
        self._seen: dict[Partition, _Clock] = {}

    def _stored(
        self, partition: Partition, limit: int | None = None
    ) -> Iterator[tuple[str, str | float]]:
        """The id and the time of each case that has one, among the first `limit`."""
        scope = scope_of(partition)
        schema = self._store.schema
        cases: Iterable[tuple[str, str]]
        if self._cache.holds(scope):
            rows = ((x, row) for x in tables(self._cache.view(scope)) for row in range(x.size))
            cases = ((table.ids[row], table.bodies[row]) for table, row in rows)
        else:
            cases = ((x.id, x.body) for page in self._store.pages(scope, limit=limit) for x in page)
        for id, body in itertools.islice(cases, limit):
            if (at := events.time_in(schema, records.decode(body))) is not None:
                yield id, at

    def _read(self, first: Timed, replaced: Iterable[Key]) -> _Clock:
        """A partition's clock. Refuses `first` if all the cases that stay have the other kind."""
        dated = values.is_date(first.time)
        sample = list(self._stored(first.partition, _SAMPLE))
        if len(sample) < _SAMPLE:  # Some of the first cases may have no time.
            sample = list(itertools.islice(self._stored(first.partition), _SAMPLE))
        alike = [values.instant(at) for _, at in sample if values.is_date(at) == dated]
        if sample and not alike:
            leaving = {id for partition, id in replaced if partition == first.partition}
            staying = [at for id, at in self._stored(first.partition) if id not in leaving]
            if staying and all(values.is_date(at) != dated for at in staying):
                others = f"the cases have times such as {show(staying[0])}"
                raise checking.mixed_times(first.place, first.time, others)
        return _Clock(dated, times.latest_date(np.array(alike)))

    @staticmethod
    def _latest(clock: _Clock, given: list[Timed]) -> float:
        """The latest date once these are stored, with a warning of any that is far past it."""
        last = max(str(each.time) for each in given)  # ISO dates sort as text.
        if last[:4] <= time.strftime("%Y"):
            return max(clock.latest, values.instant(last))
        days = [values.instant(each.time) for each in given]
        before = [clock.latest] * len(days) if clock.latest > -np.inf else []
        latest = times.latest_date(np.array(before + days))
        if max(days) > latest:
            stray = given[days.index(max(days))]
            warn(
                f"{stray.place} is {show(stray.time)}, which is far in the future. If that is a "
                "slip, correct it: the other cases' ages do not count from it."
            )
        return latest

    def admit(self, source: Iterable[Timed], replaced: Callable[[], Iterable[Key]] = list) -> None:
        """Check new times against the stored ones. A partition's new times must be of one kind."""
        by_partition: dict[Partition, list[Timed]] = {}
        for each in source:
            by_partition.setdefault(each.partition, []).append(each)
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen.clear()
        empty = len(by_partition) > _MANY_PARTITIONS and not self._store.count()
        for partition, given in by_partition.items():
            dated = values.is_date(given[0].time)
            clock = self._seen.get(partition)
            if empty:
                clock = _Clock(dated, -np.inf)
            elif clock is None or clock.dated != dated:
                clock = self._read(given[0], replaced())
            self._seen[partition] = _Clock(dated, self._latest(clock, given) if dated else 0)

    def admit_entries(self, entries: Callable[[], Iterable[Entry]]) -> None:
        name = printable(self._store.schema.time or "")
        timed = (
            Timed(f"{x.place}: {name}", x.key[0], x.time) for x in entries() if x.time is not None
        )
        self.admit(timed, lambda: (entry.key for entry in entries()))
