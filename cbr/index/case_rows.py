"""Which case is in which row of a table, with its record as text."""

import itertools
from collections.abc import Sequence

from cbr.core import records
from cbr.core.arrays import Rows
from cbr.core.backend import Key, Partition, Point
from cbr.core.lazy import lazy

ROW_BYTES = 210  # Python's overheads.
FEW = 8


def _size(body: str) -> int:
    """Text that is not ASCII keeps its UTF-8 too, once it has been decoded."""
    return len(body) if body.isascii() else 2 * len(body.encode())


class Unread(dict[int, str]):
    """Bodies that lie end to end in some bytes, each read when it is first asked for."""

    def __init__(self, text: memoryview, starts: Rows) -> None:
        self.text = text
        self._starts = starts

    def __missing__(self, row: int) -> str:
        start, stop = self._starts.item(row), self._starts.item(row + 1)
        body = self[row] = str(self.text[start:stop], "utf-8")
        return body

    def read(self) -> list[str]:
        return [str(self.text[a:b], "utf-8") for a, b in itertools.pairwise(self._starts.tolist())]


class CaseRows:
    def __init__(self) -> None:
        self.size = 0
        self.ids: list[str] = []
        self.partitions: list[Partition] = []
        self.bodies: list[str] | Unread = []
        self._bytes = 0

    def _start_from(self, partition: Partition, ids: list[str], bodies: Unread) -> None:
        self.size = len(ids)
        self.ids = ids
        self.bodies = bodies
        self.partitions = [partition] * len(ids)
        self._bytes = ROW_BYTES * len(ids) + len(bodies.text)

    def _share(self, other: "CaseRows") -> None:
        self.size = other.size
        self.ids = other.ids
        self.partitions = other.partitions
        self.bodies = other.all_bodies()
        self._rows = other._rows

    @lazy
    def _rows(self) -> dict[Partition, tuple[Partition, dict[str, int]]]:
        """By partition: one tuple for all its cases to share, and their rows by id."""
        rows = dict(zip(self.ids, range(self.size), strict=True))
        return {partition: (partition, rows) for partition in self.partitions[:1]}

    def all_bodies(self) -> list[str]:
        if isinstance(self.bodies, Unread):
            self.bodies = self.bodies.read()
        return self.bodies

    def row(self, key: Key) -> int | None:
        known = self._rows.get(key[0])
        return known[1].get(key[1]) if known else None

    def key(self, row: int) -> Key:
        return self.partitions[row], self.ids[row]

    def case(self, row: int) -> records.Record:
        case: records.Record = records.decode(self.bodies[row])
        return case

    def _list(self, points: Sequence[Point]) -> Sequence[int]:
        """Give each case its row: the one that it has, or a new one at the end."""
        return self._append(points) or [self._row_for(point) for point in points]

    def _append(self, points: Sequence[Point]) -> Sequence[int]:
        """A fast path for many new cases of one known partition. Empty if it does not apply."""
        if len(points) <= FEW or points[0].partition not in self._rows:
            return ()
        partitions = [point.partition for point in points]
        ids = [point.id for point in points]
        partition, rows = self._rows[partitions[0]]
        if partitions.count(partition) < len(points) or not rows.keys().isdisjoint(ids):
            return ()
        fresh = range(self.size, self.size + len(points))
        bodies = [point.body for point in points]
        rows.update(zip(ids, fresh, strict=True))
        self.size += len(points)
        self.ids += ids
        self.partitions += [partition] * len(points)
        self.all_bodies().extend(bodies)
        self._bytes += ROW_BYTES * len(points) + sum(map(_size, bodies))
        return fresh

    def _row_for(self, point: Point) -> int:
        if point.partition not in self._rows:
            self._rows[point.partition] = point.partition, {}
        partition, rows = self._rows[point.partition]
        bodies = self.all_bodies()
        row = rows.setdefault(point.id, self.size)
        if row == self.size:
            self.size += 1
            self.ids.append(point.id)
            self.partitions.append(partition)
            bodies.append(point.body)
            self._bytes += ROW_BYTES + _size(point.body)
        else:
            self._bytes += _size(point.body) - _size(bodies[row])
            bodies[row] = point.body
        return row

    def _unlist(self, row: int) -> None:
        """Remove a row. The last row moves into its place."""
        bodies = self.all_bodies()
        partition, id = self.key(row)
        last = self.size - 1
        self._bytes -= ROW_BYTES + _size(bodies[row])
        self._rows[self.partitions[last]][1][self.ids[last]] = row
        del self._rows[partition][1][id]
        self.ids[row] = self.ids[last]
        self.partitions[row] = self.partitions[last]
        bodies[row] = bodies[last]
        self.size = last
        del self.ids[last], self.partitions[last], bodies[last]
