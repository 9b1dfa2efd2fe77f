"""A handle's copy of its base's header, and the changes that it makes to it."""

import threading
from collections.abc import Mapping

import attrs

from cbr.core.backend import Backend
from cbr.errors import InputError, NotFound
from cbr.schema.schema import Schema
from cbr.storage.header import FORMAT, TOKENISATION, Header


class HeaderCache:
    def __init__(self, backend: Backend, schema: Schema | None) -> None:
        """With a schema, the base is created if there is none."""
        self._backend = backend
        self._mutex = threading.RLock()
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
        self._write(attrs.evolve(self.header, schema=schema))

    def note_encoders(self, dimension: int | None, fingerprints: Mapping[str, str]) -> None:
        """Remember what made the vectors that are about to be written."""
        new_legs = fingerprints.keys() - self.header.fingerprints.keys()
        if not new_legs and dimension in (None, self.header.dimension):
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

    def mark_upgraded(self) -> None:
        """Releases that read only older formats refuse the base from now on."""
        self._write(attrs.evolve(self.refresh(), format=FORMAT, tokenisation=TOKENISATION))
