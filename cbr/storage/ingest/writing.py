"""Adding cases: check all, encode all, and only then write."""

import abc
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cbr.core import records
from cbr.core.backend import Address, Key, Point, scope_of
from cbr.core.locks import Use
from cbr.core.progress import Progress, checked_progress
from cbr.core.warnings import warn
from cbr.errors import Unavailable
from cbr.schema.schema import Schema
from cbr.storage import events, supersession
from cbr.storage.encoders import Encoders
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.ingest.reconciling import Reconciler
from cbr.storage.ingest.replacing import Replacer, in_turns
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


def _first_outcomes(
    schema: Schema, batch: Sequence[Entry], replaced: Sequence[Point]
) -> Iterator[Point]:
    """A record's outcome is an event, so it outlives a replacement that has none."""
    if not replaced:
        return
    unrated = {entry.key for entry in batch if entry.may_lose_outcome}
    for old in replaced:
        if old.key not in unrated:
            continue
        if event := events.first(schema, records.decode(old.body)):
            yield event.point(old.key)


def points(schema: Schema, batch: Sequence[Entry], replaced: Sequence[Point]) -> list[Point]:
    """The points to write, only the last for each address. `replaced` are the stored cases."""
    kept = _first_outcomes(schema, batch, replaced)
    by_address: dict[Address | Key, Point] = {point.address: point for point in kept}
    for entry in batch:
        partition, id = entry.key
        case = Point("case", partition, id, "", 0, entry.body, entry.vectors or None)
        if entry.superseded:
            case = supersession.point(entry.key, records.decode(entry.body), entry.superseded)
        by_address[entry.key] = case
        if entry.experience:
            by_address.update(
                (point.address, point) for point in entry.experience.points(entry.key)
            )
    return list(by_address.values())


def encode(store: Store, encoders: Encoders, entries: list[Entry]) -> None:
    """Give entries the vectors that they lack, and make the base ready for those."""
    if store.schema.search.names:
        dimension = store.header.dimension
        for batch in _encoded(encoders, batches(entries)):
            for entry in batch:
                dimension = checking.need_dimension(entry.vectors, dimension, entry.place)
        store.note_encoders(dimension, encoders.fingerprints())


def store_spool(
    store: Store, encoders: Encoders, spool: Spool, progress: Progress | None = None
) -> list[str]:
    """Encode and write the checked records, and close the spool."""
    dimension = store.header.dimension

    def measured(source: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
        nonlocal dimension
        for batch in source:
            for entry in batch:
                dimension = checking.need_dimension(entry.vectors, dimension, entry.place)
            yield batch

    if store.schema.search.names:
        with contextlib.closing(spool):
            encoded = measured(_encoded(encoders, spool))
            spool = Spool(with_progress(encoded, "Encoding", spool.count, progress))
    ids: list[str] = []
    replacer = Replacer(store, spool.numbered)
    reconciler = Reconciler(store)
    try:
        with store.lock(Use.WRITE, set(map(scope_of, spool.partitions))):
            store.note_encoders(dimension, encoders.fingerprints())
            for batch in with_progress(spool, "Storing", spool.count, progress):
                for part in in_turns(batch):
                    replaced = replacer.make_way(part)
                    store.write(points(store.schema, reconciler.settled(part), replaced))
                ids += [entry.key[1] for entry in batch]
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"{error} {len(ids):,} of {spool.count:,} records were stored for certain. "
            "Adding records with the same ids again makes no duplicates."
        ) from error
    finally:
        spool.close()
    for warning in filter(None, (replacer.warning, reconciler.warning)):
        warn(warning)
    return ids


def store_entries(
    store: Store, encoders: Encoders, entries: Iterable[Entry], progress: Progress | None = None
) -> list[str]:
    return store_spool(store, encoders, Spool(batches(entries)), progress)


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
    return Spool(batches(checking.checked(checker, placed, dimension)))
