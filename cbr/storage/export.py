"""Cases on their way out, with their outcomes."""

import collections
from collections.abc import Iterator
from typing import Any

from cbr import records
from cbr.files import writing
from cbr.protocols import Key, Point, Scope
from cbr.storage.events import Event
from cbr.storage.store import Store, with_outcomes
from cbr.warning import warn


def exported(store: Store, scope: Scope, cases: list[Point]) -> Iterator[records.Record]:
    """Each case, with its later outcomes under the reserved field, as `add` takes them."""
    held: dict[Key, list[Event]] = collections.defaultdict(list)
    for point in with_outcomes(store.backend, scope, cases)[len(cases) :]:
        held[point.key].append(Event.of(point))
    for case in cases:
        record = records.decode(case.body)
        if events := sorted(held[case.key], key=lambda event: event.stamp):
            record[records.RESERVED] = {"outcomes": [event.to_dict() for event in events]}
        yield record


def export(store: Store, scope: Scope, output: Any, format: str | None) -> None:
    def source() -> Iterator[records.Record]:
        for page in store.pages(scope):
            yield from exported(store, scope, page)

    format = writing.format_of(output, format)
    writing.write(source, output, format)
    if format != "jsonl" and store.count(scope, "outcome"):
        warn("A table leaves out the outcomes recorded later. JSON Lines keeps them.")
