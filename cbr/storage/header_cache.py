"""A handle's copy of its base's header, and the changes that it makes to it."""

import threading
from collections.abc import Mapping, Sequence

import attrs

from cbr.core import own_vectors
from cbr.core.backend import Backend, Point
from cbr.errors import InputError, NotFound
from cbr.schema.schema import Schema
from cbr.storage.events import LEDGER, Ledger
from cbr.storage.header import FORMAT, Header


def _format(points: Sequence[Point]) -> int:
    """The first format that could hold them."""
    if any(point.event == LEDGER and not point.was and Ledger.of(point).votes for point in points):
        return 5
    if any(point.body.startswith(own_vectors.PACKED) for point in points):
        return 4
    if any(point.kind == "superseded" for point in points):
        return 3
    return 2 if any(point.was or point.event == LEDGER for point in points) else 1


class HeaderCache:
    def __init__(self, backend: Backend, schema: Schema | None) -> None:
        """With a schema, the base is created if there is none."""
        self._backend, self._mutex = backend, threading.RLock()
        if schema is not None and backend.read_header() is None:
            backend.create(Header(schema).dumps(), len(schema.identity))
        self.header = self.read()

    def read(self) -> Header:
        if (text := self._backend.read_header()) is None:
            raise NotFound(
                f"There is no case base at {self._backend.name}. Check the location, or give a "
                "schema to create one."
            )
        return Header.loads(text, self._backend.name)

    def refresh(self) -> Header:
        if self._backend.shared:
            with self._mutex:
                self.header = self.read()
        return self.header

    def _write(self, header: Header) -> None:
        if header != self.header or header.schema.digest != self.header.schema.digest:
            self._backend.write_header(header.dumps())
            self.header = header

    def set_schema(self, schema: Schema) -> None:
        self.refresh().admit(schema)
        self._write(attrs.evolve(self.header, schema=schema, format=FORMAT))

    def note_encoders(self, dimension: int | None, fingerprints: Mapping[str, str]) -> None:
        """Remember what made the vectors that are about to be written."""
        news = fingerprints.keys() - self.header.fingerprints.keys()
        if not news and dimension in (None, self.header.dimension):
            return
        with self._mutex:
            header = self.refresh()
            if dimension and header.dimension is None:
                self._backend.add_dense(dimension)
            elif dimension not in (None, header.dimension):
                raise InputError(
                    f"These vectors have dimension {dimension}, and the base's have dimension "
                    f"{header.dimension}. Use the base's model, or see `cbr migrate`."
                )
            known = {**fingerprints, **header.fingerprints}
            dimension = header.dimension or dimension
            self._write(attrs.evolve(header, dimension=dimension, fingerprints=known))

    def upgrade(self, points: Sequence[Point]) -> None:
        """Releases that do not know these points must now keep out."""
        if self.header.format < FORMAT and self.header.format < (needed := _format(points)):
            with self._mutex:
                header = self.refresh()
                self._write(attrs.evolve(header, format=max(needed, header.format)))
