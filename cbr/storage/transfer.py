"""Cases on their way out: to an export, or to another base."""

import collections
from collections.abc import Iterator

from cbr import records
from cbr.errors import InputError, show
from cbr.protocols import Key, Point, Scope
from cbr.storage import adding, intake
from cbr.storage.cache import with_outcomes
from cbr.storage.events import Event
from cbr.storage.intake import Entry
from cbr.storage.store import Store
from cbr.text.encoders import Encoders


def _records(store: Store, scope: Scope, cases: list[Point]) -> Iterator[records.Record]:
    held: dict[Key, list[Event]] = collections.defaultdict(list)
    for point in with_outcomes(store.backend, scope, cases)[len(cases) :]:
        held[point.key].append(Event.of(point))
    for case in cases:
        record = records.decode(case.body)
        if events := sorted(held[case.key], key=lambda event: event.stamp):
            record[records.RESERVED] = {"outcomes": [event.to_dict() for event in events]}
        yield record


def export(store: Store, scope: Scope) -> Iterator[records.Record]:
    """Every case, with its later outcomes under the reserved field, as `add` takes them."""
    for page in store.pages(scope):
        yield from _records(store, scope, page)


def _entries(source: Store, target: Store, constants: records.Record) -> Iterator[Entry]:
    old, new = source.schema.search, target.schema.search
    same = {leg for leg in new.encoders if old.encoders.get(leg) == new.encoders[leg]}
    reusable = same if old.fields == new.fields else set()
    seen: set[Key] = set()
    for page in source.pages(()):
        stored = source.backend.fetch([case.address for case in page], vectors=bool(reusable))
        for case, record in zip(stored, _records(source, (), stored), strict=True):
            place = f"Case {show(case.id)}" + (f" of {show(case.partition)}" * bool(case.partition))
            record |= {name: value for name, value in constants.items() if record.get(name) is None}
            if record.get(target.schema.id) is None:
                record[target.schema.id] = case.id  # A random id would differ on a second run.
            entry = intake.entry(target.schema, record, place)
            if entry.key in seen:
                raise InputError(
                    f"{place} would share its id with another case under the new identity "
                    "fields. Keep the field that tells them apart, or change one id."
                )
            seen.add(entry.key)
            kept = {leg: vector for leg, vector in (case.vectors or {}).items() if leg in reusable}
            yield entry._replace(vectors=entry.vectors | kept)
    dimension = source.header.dimension if "dense" in reusable else None
    prints = source.header.fingerprints
    target.note_encoders(dimension, {leg: prints[leg] for leg in reusable & prints.keys()})


def migrate(
    source: Store,
    target: Store,
    encoders: Encoders,
    constants: records.Record,
    progress: adding.Progress | None = None,
) -> int:
    """Copy every case and outcome. Vectors are kept where the encoder stays the same."""
    with source:
        entries = _entries(source, target, constants)
        return len(adding.store_entries(target, encoders, entries, progress))
