"""Cases on their way out, with their outcomes."""

import collections
from collections.abc import Iterator
from typing import Any

from cbr import records
from cbr.files import writing
from cbr.files.expectations import Expectation
from cbr.protocols import Key, Point, Scope
from cbr.storage.events import Experience
from cbr.storage.store import EVERY_CASE, Store, with_outcomes
from cbr.warning import warn

_PAGE = 1000


def exported(store: Store, scope: Scope, cases: list[Point]) -> Iterator[records.Record]:
    """Each case, with its count and outcomes under the reserved field, as `add` takes them."""
    held: dict[Key, list[Point]] = collections.defaultdict(list)
    for point in with_outcomes(store.backend, scope, cases)[len(cases) :]:
        held[point.key].append(point)
    for case in cases:
        record = records.decode(case.body)
        if case.key in held:
            past = Experience.of(held[case.key]).to_dict()
            record[records.RESERVED] = past | record.get(records.RESERVED, {})
        yield record


def with_history(store: Store, scope: Scope, cases: list[Point]) -> list[records.Record]:
    pages = (cases[at : at + _PAGE] for at in range(0, len(cases), _PAGE))
    return [record for page in pages for record in exported(store, scope, page)]


def export(store: Store, scope: Scope, output: Any, format: str | None) -> None:
    def source() -> Iterator[records.Record]:
        for page in store.pages(scope, kinds=EVERY_CASE):
            # A table has room for the note of a superseded case, which must not come back to life.
            plain = (records.decode(case.body) for case in page)
            yield from exported(store, scope, page) if format == "jsonl" else plain

    format = writing.format_of(output, format)
    expected = Expectation.of(store.schema)
    writing.write(output, lambda file: writing.WRITERS[format](source, file, expected))
    if format != "jsonl" and store.count(scope, "outcome"):
        warn("A table leaves out the outcomes recorded later, and counts. JSON Lines keeps them.")
