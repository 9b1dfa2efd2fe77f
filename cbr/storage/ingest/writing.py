"""Getting records ready to be written: all are checked, and all encoded, before any is."""

import abc
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from cbr.core import database_rows, records
from cbr.core.backend import Point
from cbr.core.progress import Progress, checked_progress
from cbr.schema.schema import Schema
from cbr.storage import supersession
from cbr.storage.encoders import Encoders
from cbr.storage.ingest import checking, numbering
from cbr.storage.ingest.checking import Entry
from cbr.storage.ingest.spool import Spool, batches
from cbr.storage.store import Store


class SelfChecking(abc.ABC):
    """Records that know best how to be read and checked under a schema, as a file's do."""

    @abc.abstractmethod
    def _spool(self, schema: Schema, dimension: int | None, progress: Progress | None) -> Spool: ...


def with_progress(
    source: Iterable[list[Entry]], stage: str, total: int | None, progress: Progress | None
) -> Iterator[list[Entry]]:
    progress = checked_progress(progress)
    done = 0
    for batch in source:
        yield batch
        done += len(batch)
        if progress:
            progress(stage, done, total)


def _add_vectors(encoders: Encoders, leg: str, entries: list[Entry]) -> None:
    lacking = [entry for entry in entries if leg not in entry.vectors]
    vectors = encoders.documents(leg, [entry.text for entry in lacking])
    for entry, vector in zip(lacking, vectors, strict=True):
        if vector is not None:
            entry.vectors[leg] = vector


def _encoded(encoders: Encoders, source: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
    for batch in source:
        if with_text := [entry for entry in batch if entry.text]:
            for leg in encoders.legs:
                _add_vectors(encoders, leg, with_text)
        yield batch


def case_point(entry: Entry) -> Point:
    if entry.superseded:
        return supersession.point(entry.key, records.decode(entry.body), entry.superseded)
    partition, id = entry.key
    return Point("case", partition, id, "", 0, entry.body, entry.vectors or None)


def encode(store: Store, encoders: Encoders, entries: list[Entry]) -> None:
    """Give entries the vectors that they lack, and make the base ready for those."""
    if store.schema.search.names:
        dimension = store.header.dimension
        for batch in _encoded(encoders, batches(entries)):
            for entry in batch:
                dimension = checking.need_dimension(entry.vectors, dimension, entry.place)
        store.note_encoders(dimension, encoders.fingerprints())


def encoded(store: Store, encoders: Encoders, spool: Spool, progress: Progress | None) -> Spool:
    """The same records with their vectors, for which the base is made ready."""
    dimension = store.header.dimension

    def measured(source: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
        nonlocal dimension
        for batch in source:
            for entry in batch:
                dimension = checking.need_dimension(entry.vectors, dimension, entry.place)
            yield batch

    if store.schema.search.names:
        with contextlib.closing(spool):
            source = measured(_encoded(encoders, spool))
            spool = Spool(with_progress(source, "Encoding", spool.count, progress))
    with store.lock():
        store.note_encoders(dimension, encoders.fingerprints())
    return spool


def spooled(
    store: Store, checker: checking.Checker, given: Any, progress: Progress | None
) -> Spool:
    """Check records, and set them aside."""
    with store.lock():
        dimension = store.header.dimension
    schema = checker.schema
    if isinstance(given, SelfChecking):
        return given._spool(schema, dimension, progress)
    placed = records.placed(given, schema.fields, schema._typed_fields)
    if database_rows.are_given(given):
        placed = numbering.numbered_rows(schema, placed)
    return Spool(batches(checking.checked(checker, placed, dimension)))
