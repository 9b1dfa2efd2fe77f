"""One handle's hold on a backend: its lock, its header, its reads and its writes."""

import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import attrs
import msgspec

from cbr import records
from cbr.errors import InputError, NotFound, Unavailable
from cbr.protocols import Address, Backend, Key, Kind, Partition, Point, Scope, Selection, scope_of
from cbr.schema.model import Schema
from cbr.storage.events import Event
from cbr.storage.header import Header

_TOMBSTONE_LIFE = 3600 * 1_000_000  # Far longer than a follower goes without a full comparison.


def clock() -> int:
    """The stamp of a write: microseconds since 1970."""
    return int(time.time() * 1e6)


def with_outcomes(backend: Backend, scope: Scope, cases: Sequence[Point]) -> list[Point]:
    keys = {case.key for case in cases}
    wanted = Selection(("outcome",), scope, outcomes_of=tuple({case.id for case in cases}))
    found = (point for page in backend.scroll(wanted) for point in page)
    return [*cases, *(point for point in found if point.key in keys)]


class Watcher(Protocol):
    """Holds copies of stored points, and is told of each change that the handle makes."""

    def put(self, points: Sequence[Point]) -> None: ...

    def forget(self, key: Key) -> None: ...

    def release(self, partitions: Iterable[Partition]) -> None: ...

    def clear(self) -> None: ...


class Store:
    """Make each call inside `with store.lock():`, so that it has the handle to itself."""

    watcher: Watcher
    """Set by the cache, as it is made."""

    def __init__(self, backend: Backend, schema: Schema | None) -> None:
        self.name = backend.name
        self._backend, self._closed = backend, False
        if schema is not None and backend.read_header() is None:
            backend.create(Header(schema).dumps(), len(schema.identity))
        self.header = self._read_header()
        self.schema = schema or self.header.schema
        self.header.admit(self.schema)
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._stamp = self._swept = 0

    @property
    def backend(self) -> Backend:
        """Checked at each use, as another thread may close the handle while a call waits."""
        self._need_open()
        return self._backend

    def _need_open(self) -> None:
        if self._closed:
            raise Unavailable("This case base is closed. Open it again with cbr.open.")

    def lock(self) -> AbstractContextManager[object]:
        """The lock itself. Ctrl-C could strike a wrapper in Python while that held it."""
        if os.getpid() != self._process:
            raise Unavailable(
                "This handle was opened before a fork, and cannot be used in the child process. "
                'Open the base after the fork, or start processes with "spawn".'
            )
        self._need_open()
        return self._lock

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                if not self._closed:
                    self._closed = True
                    self.watcher.clear()
                    self._backend.close()

    def _read_header(self) -> Header:
        text = self.backend.read_header()
        if text is None:
            raise NotFound(
                f"There is no case base at {self.backend.name}. Check the location, or give a "
                "schema to create one."
            )
        return Header.loads(text, self.backend.name)

    def refresh_header(self) -> Header:
        if self.backend.shared:
            self.header = self._read_header()
        return self.header

    def _write_header(self, header: Header) -> None:
        if header != self.header or header.schema.digest != self.header.schema.digest:
            self.backend.write_header(header.dumps())
            self.header = header

    def set_schema(self, schema: Schema) -> None:
        self.refresh_header().admit(schema)
        self._write_header(attrs.evolve(self.header, schema=schema))
        self.schema = schema
        self.watcher.clear()

    def note_encoders(self, dimension: int | None, fingerprints: Mapping[str, str]) -> None:
        """Remember what made the vectors that are about to be written."""
        news = fingerprints.keys() - self.header.fingerprints.keys()
        if not news and dimension in (None, self.header.dimension):
            return
        header = self.refresh_header()
        if dimension and header.dimension is None:
            self.backend.add_dense(dimension)
        elif dimension not in (None, header.dimension):
            raise InputError(
                f"These vectors have dimension {dimension}, and the base's have dimension "
                f"{header.dimension}. Use the base's model, or see `cbr migrate`."
            )
        known = {**fingerprints, **header.fingerprints}
        self._write_header(Header(header.schema, header.dimension or dimension, known))

    def write(self, points: Sequence[Point]) -> None:
        first = max(clock(), self._stamp + 1)
        self._stamp = first + len(points)
        stamped = [msgspec.structs.replace(x, stamp=first + at) for at, x in enumerate(points)]
        try:
            self.backend.write(stamped)
            self.watcher.put(stamped)
        except BaseException:
            self.watcher.clear()  # Some of it may have been applied.
            raise

    def get(self, key: Key) -> records.Record | None:
        found = self.backend.fetch([Address("case", *key)])
        return records.decode(found[0].body) if found else None

    def events(self, key: Key) -> list[Event]:
        wanted = Selection(("outcome",), scope_of(key[0]), outcomes_of=(key[1],))
        return [Event.of(point) for page in self.backend.scroll(wanted) for point in page]

    def pages(self, scope: Scope, *, bodies: bool = True) -> Iterator[list[Point]]:
        if () in scope:
            return iter(())
        return self.backend.scroll(Selection(("case",), scope), bodies=bodies)

    def count(self, scope: Scope = (), kind: Kind = "case") -> int:
        return 0 if () in scope else self.backend.count(Selection((kind,), scope))

    def _remove(self, points: Sequence[Point]) -> None:
        try:
            self.backend.remove([point.address for point in points])
        except BaseException:
            self.watcher.clear()
            raise

    def delete(self, key: Key) -> bool:
        found = self.backend.fetch([Address("case", *key)])
        if found:
            self._remove(with_outcomes(self.backend, scope_of(key[0]), found))
        self.watcher.forget(key)
        if found:
            self._leave_tombstones([key])
        return bool(found)

    def drop(self, scope: Scope) -> int:
        if () in scope:
            return 0
        count, partitions = 0, set()
        # Outcomes go first: a drop that is cut short must leave none without their case.
        for kind in ("outcome", "tombstone", "case"):
            for page in self.backend.scroll(Selection((kind,), scope), bodies=False):
                self._remove(page)
                self.watcher.release(fresh := {point.partition for point in page})
                partitions |= fresh
                count += len(page) * (kind == "case")
        self._leave_tombstones([(partition, "") for partition in partitions])
        return count

    def _leave_tombstones(self, keys: Sequence[Key]) -> None:
        """Tell other handles of deletions, with points that hold no content."""
        if not self.backend.shared or not keys:
            return
        self.write([Point("tombstone", *key) for key in keys])
        if (old := clock() - _TOMBSTONE_LIFE) > self._swept:
            self._swept = clock()
            expired = Selection(("tombstone",), scope_of(keys[0][0]), before=old)
            for page in self.backend.scroll(expired, bodies=False):
                self._remove(page)
