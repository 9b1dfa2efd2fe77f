"""A backend in this process's memory."""

import itertools
import threading
from collections.abc import Iterator, Sequence

from cbr.core.backend import (
    Address,
    Hits,
    Key,
    Kind,
    Partition,
    Point,
    Scope,
    Search,
    Selection,
    covers,
    sole_partition,
)
from cbr_backends.memory_search import VectorIndex

_PAGE = 4096
_MOST_INDEXES = 16


class MemoryBackend:
    """Cases that last as long as this object does, for `cbr.open`.

    Args:
        shared: Whether several handles may use it at once, as they would a server.
    """

    name = ":memory:"
    snapshot_cache = None
    replicated = sharded = False

    def __init__(self, *, shared: bool = True) -> None:
        self.shared = shared
        self._header: str | None = None
        self._cases: dict[Partition, dict[str, Point]] = {}
        self._attached: dict[Partition, dict[Kind, dict[str, dict[str, Point]]]] = {}
        """All other points, by their addresses' kind, id and event."""
        self._indexes: dict[Scope, VectorIndex] = {}
        self._lock = threading.RLock()

    def read_header(self) -> str | None:
        return self._header

    def create(self, header: str, identity_fields: int) -> None:
        self._header = header

    def write_header(self, header: str) -> None:
        self._header = header

    def add_dense(self, dimension: int) -> None:
        """Vectors need no room made for them here."""

    def write(self, points: Sequence[Point]) -> None:
        with self._lock:
            for point in points:
                if (kind := point.was or point.kind) in ("case", "superseded"):
                    self._put_case(point.key, point)
                else:
                    attached = self._attached.setdefault(point.partition, {}).setdefault(kind, {})
                    attached.setdefault(point.id, {})[point.event] = point

    def replace(self, points: Sequence[Point], stamps: range, *, insert: bool = True) -> None:
        with self._lock:
            stored = [self._at(point.address) for point in points]
            pairs = zip(points, stored, strict=True)
            self.write([new for new, old in pairs if (old.stamp in stamps if old else insert)])

    def latest(self, addresses: Sequence[Address]) -> int:
        return max((point.stamp for point in map(self._at, addresses) if point), default=0)

    def discard(self, selection: Selection) -> None:
        with self._lock:
            self.remove([point.address for point in self._select(selection)])

    def remove(self, addresses: Sequence[Address]) -> None:
        with self._lock:
            for kind, partition, id, event in addresses:
                if kind == "case":
                    self._put_case((partition, id), None)
                elif attached := self._attached.get(partition, {}).get(kind, {}).get(id):
                    attached.pop(event, None)
                    if not attached:
                        del self._attached[partition][kind][id]

    def _put_case(self, key: Key, point: Point | None) -> None:
        """The indexes are set aside meanwhile, so that Ctrl-C cannot leave one half changed."""
        partition, id = key
        indexes, self._indexes = self._indexes, {}
        if point:
            self._cases.setdefault(partition, {})[id] = point
        else:
            self._cases.get(partition, {}).pop(id, None)
        for scope, index in indexes.items():
            if covers(scope, partition):
                index.put(key, point)
        self._indexes = indexes

    def _at(self, address: Address) -> Point | None:
        kind, partition, id, event = address
        if kind == "case":
            return self._cases.get(partition, {}).get(id)
        return self._attached.get(partition, {}).get(kind, {}).get(id, {}).get(event)

    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        return [point for point in map(self._at, addresses) if point and not point.was]

    def _groups(self, selection: Selection) -> Iterator[Iterator[Point]]:
        kinds, scope, _, _, owners = selection
        sole = sole_partition(scope) if scope else None
        partitions = [sole] if sole else self._cases.keys() | self._attached.keys()
        for partition in partitions:
            if not covers(scope, partition):
                continue
            if not {"case", "superseded", "tombstone"}.isdisjoint(kinds):
                yield (x for x in self._cases.get(partition, {}).values() if x.kind in kinds)
            for kind, attached in self._attached.get(partition, {}).items():
                if kind in kinds or "tombstone" in kinds:
                    ids = attached if owners is None else filter(attached.__contains__, owners)
                    yield (x for id in ids for x in attached[id].values() if x.kind in kinds)

    def _select(self, selection: Selection, limit: int | None = None) -> list[Point]:
        points: Iterator[Point] = itertools.chain.from_iterable(self._groups(selection))
        since, before = selection.since, selection.before
        if since is not None:
            points = (point for point in points if point.stamp >= since)
        if before is not None:
            points = (point for point in points if point.stamp < before)
        return list(itertools.islice(points, limit))

    def scroll(
        self, selection: Selection, *, bodies: bool = True, limit: int | None = None
    ) -> Iterator[list[Point]]:
        with self._lock:
            points = self._select(selection, limit)
        return (points[start : start + _PAGE] for start in range(0, len(points), _PAGE))

    def count(self, selection: Selection) -> int:
        with self._lock:
            return len(self._select(selection))

    def search(self, search: Search) -> Hits:
        with self._lock:
            index = self._indexes.pop(search.scope, None)
            index = index or VectorIndex(self._select(Selection(("case",), search.scope)))
            self._indexes = dict([*self._indexes.items(), (search.scope, index)][-_MOST_INDEXES:])
        return index.search(search)

    def flush(self) -> None:
        """There is no disk."""

    def compact(self) -> int:
        return 0

    def close(self) -> None:
        """The cases last as long as this object does."""
