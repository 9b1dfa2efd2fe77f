"""Copying one base's cases into another."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from cbr.core import progress, records
from cbr.core.backend import BM25, Address, Key, Point, scope_of
from cbr.core.locks import Use
from cbr.core.paths import value_at
from cbr.engine import Engine
from cbr.errors import InputError, Unavailable, show
from cbr.retention import add
from cbr.storage import decisions, keys
from cbr.storage.encoders import Encoders
from cbr.storage.export import Exporter
from cbr.storage.ingest import checking
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import LOG, Store


def _encodes_alike(source: Store, target: Store, encoders: Encoders, leg: str) -> bool:
    old, new = source.schema.search, target.schema.search
    if old.fields != new.fields or old.encoders.get(leg) != new.encoders[leg]:
        return False
    if leg == BM25:
        return source.header.tokenisation == target.header.tokenisation
    if known := source.header.fingerprints.get(leg):
        with contextlib.suppress(Unavailable):  # A base can be moved where its model is not.
            return encoders.load(leg).fingerprint in ("", known)
    return True


def _entries(
    source: Store, target: Store, reusable: set[str], constants: records.Record
) -> Iterator[Entry]:
    seen: set[Key] = set()
    checker = checking.Checker(target.schema)
    exporter = Exporter(source, ())
    for page in source.case_pages(vectors=bool(reusable)):
        for case, record in zip(page, exporter.records(page), strict=True):
            place = f"Case {show(case.id)}"
            if case.partition:
                place += f" of {show(case.partition)}"
            record |= {
                name: value for name, value in constants.items() if value_at(record, name) is None
            }
            if value_at(record, target.schema.id) is None:
                record[target.schema.id] = case.id  # A random id would differ on a second run.
            entry = checker.entry(record, place)
            if entry.key in seen:
                raise InputError(
                    f"{place} would share its id with another case under the new identity "
                    "fields. Keep the field that tells them apart, or change one id."
                )
            seen.add(entry.key)
            kept = {leg: vector for leg, vector in (case.vectors or {}).items() if leg in reusable}
            entry.vectors |= kept
            yield entry
    dimension = source.header.dimension if "dense" in reusable else None
    fingerprints = source.header.fingerprints
    target.note_encoders(
        dimension, {leg: fingerprints[leg] for leg in reusable & fingerprints.keys()}
    )


def log_pages(
    source: Store, target: Store, complete: Callable[[records.Record], records.Record]
) -> Iterator[list[Point]]:
    """The source's decisions, in the target's partitions. `complete` adds identity values."""
    for page in source.pages((), kinds=LOG):
        moved = []
        for point in page:
            known: records.Record = dict(zip(source.schema.identity, point.partition, strict=True))
            if not known.keys() >= set(target.schema.identity):  # Its query may have the rest.
                for own in source.backend.fetch([Address("decision", *point.key)]):
                    known = decisions.read(own).query | known
            partition = keys.partition(target.schema, complete(known), f"Decision {show(point.id)}")
            moved.append(replace(point, partition=partition))
        yield moved


def write_log(target: Store, pages: Iterable[list[Point]]) -> None:
    for page in pages:
        with target.lock(Use.WRITE, {scope_of(point.partition) for point in page}):
            target.write(page)


def migrate(
    source: Store, engine: Engine, constants: records.Record, progress: progress.Progress | None
) -> int:
    """Copy every case, history and decision. Vectors are kept where the encoder stays the same."""
    target, encoders = engine.store, engine.encoders
    with source.lock(Use.READ, [()]):
        reusable = {leg for leg in encoders.legs if _encodes_alike(source, target, encoders, leg)}
        ids = add.store_entries(engine, _entries(source, target, reusable, constants), progress)
        write_log(target, log_pages(source, target, lambda known: constants | known))
    return len(ids)
