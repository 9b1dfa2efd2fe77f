"""Adding cases: check all, encode all, and only then write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from cbr import records
from cbr.errors import Unavailable
from cbr.protocols import Address, Point
from cbr.storage import events, intake
from cbr.storage.intake import Entry, Spool
from cbr.storage.store import Store
from cbr.text.encoders import Encoders

Progress = Callable[[str, int, int | None], None]
"""Takes the stage, the count of records done, and the total if it is known."""


def told(
    batches: Iterable[list[Entry]], stage: str, total: int | None, progress: Progress | None
) -> Iterator[list[Entry]]:
    done = 0
    for batch in batches:
        yield batch
        done += len(batch)
        if progress:
            progress(stage, done, total)


def _encoded(encoders: Encoders, batches: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
    for batch in batches:
        wanting = [entry for entry in batch if entry.text]
        for leg in encoders.legs if wanting else ():
            lacking = [entry for entry in wanting if leg not in entry.vectors]
            vectors = encoders.documents(leg, [entry.text for entry in lacking])
            for entry, vector in zip(lacking, vectors, strict=True):
                if vector is not None:
                    entry.vectors[leg] = vector
        yield batch


def _first_outcomes(store: Store, batch: Sequence[Entry]) -> Iterator[Point]:
    """A record's outcome is an event, so it outlives a replacement that has none."""
    if bare := [Address("case", *entry.key) for entry in batch if entry.may_lose_outcome]:
        for old in store.backend.fetch(bare):
            if event := events.first(store.schema, records.decode(old.body)):
                yield event.point(old.key)


def write(store: Store, batch: Sequence[Entry]) -> None:
    points = {point.address: point for point in _first_outcomes(store, batch)}
    for entry in batch:
        case = Point("case", *entry.key, body=entry.body, vectors=entry.vectors or None)
        points[case.address] = case
        for event in entry.events:
            point = event.point(entry.key)
            points[point.address] = point
    store.write(list(points.values()))


def store_spool(
    store: Store, encoders: Encoders, spool: Spool, progress: Progress | None = None
) -> list[str]:
    dimension = store.header.dimension

    def measured(batches: Iterable[list[Entry]]) -> Iterator[list[Entry]]:
        nonlocal dimension
        for batch in batches:
            for entry in batch:
                dimension = intake.need_dimension(entry.vectors, dimension, entry.place)
            yield batch

    if store.schema.search.names:
        spool = Spool(told(measured(_encoded(encoders, spool)), "Encoding", spool.count, progress))
    ids: list[str] = []
    try:
        with store:
            store.note_encoders(dimension, encoders.fingerprints())
            for batch in told(spool, "Storing", spool.count, progress):
                write(store, batch)
                ids += [entry.key[1] for entry in batch]
    except (Unavailable, OSError) as error:
        raise Unavailable(
            f"{error} {len(ids):,} of {spool.count:,} records were stored for certain. "
            "Adding records with the same ids again makes no duplicates."
        ) from error
    finally:
        spool.close()
    return ids


def store_entries(
    store: Store, encoders: Encoders, entries: Iterable[Entry], progress: Progress | None = None
) -> list[str]:
    spool = Spool(intake.batches(entries))
    try:
        return store_spool(store, encoders, spool, progress)
    finally:
        spool.close()


def add(store: Store, encoders: Encoders, placed: Iterable[tuple[str, Any]]) -> list[str]:
    with store:
        entries = intake.checked(store.schema, placed, store.header.dimension)
    return store_entries(store, encoders, entries)
