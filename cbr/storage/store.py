"""One handle's hold on a backend: its lock, its header, and writes that reach the cache too."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence

import attrs
import msgspec

from cbr import records
from cbr.errors import InputError, NotFound, Unavailable
from cbr.protocols import Address, Backend, Key, Point, Scope, Selection, scope_of
from cbr.schema.model import Schema
from cbr.storage.cache import Cache, with_outcomes
from cbr.storage.events import Event
from cbr.storage.follower import clock
from cbr.storage.header import Header

_TOMBSTONE_LIFE = 3600 * 1_000_000  # Far longer than a follower goes without a full comparison.


class Store:
    """Use it as a context manager around each call, which then has the handle to itself."""

    def __init__(
        self, backend: Backend, schema: Schema | None, budget: int, max_staleness: float
    ) -> None:
        self.backend = backend
        if schema is not None and backend.read_header() is None:
            backend.create(Header(schema).dumps(), len(schema.identity))
        self.header = self._read_header()
        self.schema = schema or self.header.schema
        self.header.admit(self.schema)
        self.cache = Cache(backend, self.schema, budget, max_staleness)
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._closed = False
        self._stamp = self._swept = 0

    def __enter__(self) -> "Store":
        if os.getpid() != self._process:
            raise Unavailable(
                "This handle was opened before a fork, and cannot be used in the child process. "
                'Open the base after the fork, or start processes with "spawn".'
            )
        self._lock.acquire()
        if self._closed:
            self._lock.release()
            raise Unavailable("This case base is closed. Open it again with cbr.open.")
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @contextlib.contextmanager
    def if_free(self) -> Iterator[bool]:
        """Hold the handle if nobody else does, and say whether that worked."""
        taken = self._lock.acquire(blocking=False)
        try:
            yield taken
        finally:
            if taken:
                self._lock.release()

    def close(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                if not self._closed:
                    self._closed = True
                    self.cache.clear()
                    self.backend.close()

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
        self.schema = self.cache.schema = schema
        self.cache.clear()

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
            self.cache.put(stamped)
        except BaseException:
            self.cache.clear()  # Some of it may have been applied.
            raise

    def get(self, key: Key) -> records.Record | None:
        found = self.backend.fetch([Address("case", *key)])
        return records.decode(found[0].body) if found else None

    def events(self, key: Key) -> list[Event]:
        wanted = Selection(("outcome",), scope_of(key[0]), outcomes_of=(key[1],))
        return [Event.of(point) for page in self.backend.scroll(wanted) for point in page]

    def pages(self, scope: Scope) -> Iterator[list[Point]]:
        return iter(()) if () in scope else self.backend.scroll(Selection(("case",), scope))

    def count(self, scope: Scope = ()) -> int:
        return 0 if () in scope else self.backend.count(Selection(("case",), scope))

    def _remove(self, points: Sequence[Point]) -> None:
        try:
            self.backend.remove([point.address for point in points])
        except BaseException:
            self.cache.clear()
            raise

    def delete(self, key: Key) -> bool:
        found = self.backend.fetch([Address("case", *key)])
        if found:
            self._remove(with_outcomes(self.backend, scope_of(key[0]), found))
        self.cache.forget(key)
        if found:
            self._bury([key])
        return bool(found)

    def drop(self, scope: Scope) -> int:
        if () in scope:
            return 0
        count, partitions = 0, set()
        # Outcomes go first: a drop that is cut short must leave none without their case.
        for kind in ("outcome", "tombstone", "case"):
            for page in self.backend.scroll(Selection((kind,), scope), bodies=False):
                self._remove(page)
                self.cache.release(fresh := {point.partition for point in page})
                partitions |= fresh
                count += len(page) * (kind == "case")
        self._bury([(partition, "") for partition in partitions])
        return count

    def _bury(self, keys: Sequence[Key]) -> None:
        """Tell other handles of deletions, with points that hold no content."""
        if not self.backend.shared or not keys:
            return
        self.write([Point("tombstone", *key) for key in keys])
        if (old := clock() - _TOMBSTONE_LIFE) > self._swept:
            self._swept = clock()
            expired = Selection(("tombstone",), scope_of(keys[0][0]), before=old)
            for page in self.backend.scroll(expired, bodies=False):
                self._remove(page)
