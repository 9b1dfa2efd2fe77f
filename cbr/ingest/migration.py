"""Copying one base's cases into another."""

from collections.abc import Iterator

from cbr import records
from cbr.claims import Use
from cbr.errors import InputError, show
from cbr.ingest import checking, writing
from cbr.ingest.checking import Entry
from cbr.ingest.encoders import Encoders
from cbr.paths import value_at
from cbr.protocols import Key
from cbr.storage.export import exported
from cbr.storage.store import EVERY_CASE, Store


def _entries(source: Store, target: Store, constants: records.Record) -> Iterator[Entry]:
    old, new = source.schema.search, target.schema.search
    same = {leg for leg in new.encoders if old.encoders.get(leg) == new.encoders[leg]}
    reusable = same if old.fields == new.fields else set()
    seen, checker = set[Key](), checking.Checker(target.schema)
    for page in source.pages((), kinds=EVERY_CASE):
        stored = source.backend.fetch([case.address for case in page], vectors=bool(reusable))
        for case, record in zip(stored, exported(source, (), stored), strict=True):
            place = f"Case {show(case.id)}" + (f" of {show(case.partition)}" * bool(case.partition))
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
    prints = source.header.fingerprints
    target.note_encoders(dimension, {leg: prints[leg] for leg in reusable & prints.keys()})


def migrate(
    source: Store,
    target: Store,
    encoders: Encoders,
    constants: records.Record,
    progress: writing.Progress | None = None,
) -> int:
    """Copy every case and outcome. Vectors are kept where the encoder stays the same."""
    with source.lock(Use.READ, [()]):
        entries = _entries(source, target, constants)
        return len(writing.store_entries(target, encoders, entries, progress))
