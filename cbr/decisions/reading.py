"""Reading the decision log."""

import heapq
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from cbr.core import budget, validation, values
from cbr.core.backend import Address, Key, Point, Scope, sole_partition
from cbr.core.records import Record
from cbr.decisions import evidence
from cbr.errors import NotFound, show
from cbr.query import where
from cbr.storage import decisions, events, keys
from cbr.storage.decisions import Decision
from cbr.storage.ingest import checking
from cbr.storage.store import Store, within_budget

_BATCH = 256


class Span(NamedTuple):
    """The times that a call asks for. A date without a time stands for its whole day."""

    since: Any = None
    until: Any = None

    @classmethod
    def of(cls, since: object, until: object = None) -> Self:
        given = {"since": since, "until": until}.items()
        return cls(
            *(None if x is None else validation.read(events.time_of, x, name) for name, x in given)
        )

    def has(self, decision: Decision) -> bool:
        at = decision.at
        for name, bound in zip(self._fields, self, strict=True):
            if bound is not None and values.is_date(bound) != values.is_date(at):
                if not decision.timed:
                    return False
                raise checking.mixed_times(
                    name, bound, f"the decisions have times such as {show(at)}"
                )
        first = -math.inf if self.since is None else values.instant(self.since)
        last = math.inf if self.until is None else where.last_instant(self.until)
        return first <= values.instant(at) <= last


def logged(
    store: Store, scope: Scope, span: Span, id: str | None = None, limit: int | None = None
) -> list[tuple[Key, Decision]]:
    """In the order of their logging. Only those that are kept count against the call's memory."""
    partition = sole_partition(scope)
    points: Iterator[Point]
    if id is not None and partition is not None:
        points = iter(store.backend.fetch([Address("decision", partition, id)]))
    else:
        pages = store.pages(scope, kinds=("decision",))
        points = (point for page in pages for point in page if id in (None, point.id))
    if span != Span():
        points = (point for point in points if span.has(decisions.read(point)))
    if limit:
        points = iter(heapq.nlargest(limit, points, key=lambda x: (decisions.read(x).stamp, x.key)))
    found = ((point.key, decisions.read(point)) for point in within_budget(points))
    return sorted(found, key=lambda x: (x[1].stamp, x[0]))


def _listed(store: Store, key: Key, decision: Decision, grounds: Point | None) -> Record:
    name = keys.to_mapping(store.schema, key)
    advice = decision.verdict | {"key": dict(name)}
    if grounds:
        advice |= evidence.to_dict(decisions.evidence(grounds))
    else:
        advice |= {"reasons": [], "options": [], "steps": [], "contributions": [], "warnings": []}
    return {
        "id": key[1],
        "key": name,
        "at": decision.at,
        "query": decision.query,
        "arguments": decision.arguments,
        "schema": decision.schema,
        "advice": advice,
        "reward": decision.reward,
        "solution": decision.taken,
        "answered": decision.answered,
        "erased": decision.erased,
    }


def read(store: Store, scope: Scope, span: Span, id: object, limit: int | None) -> list[Record]:
    name = None if id is None else validation.read(values.key, id, "id")
    chosen = logged(store, scope, span, name, limit)
    found = []
    for start in range(0, len(chosen), _BATCH):
        batch = chosen[start : start + _BATCH]
        fetched = store.backend.fetch([Address("evidence", *key) for key, _ in batch])
        grounds = {point.key: point for point in fetched}
        budget.hold(10 * sum(len(point.body) for point in fetched))
        found += [_listed(store, key, decision, grounds.get(key)) for key, decision in batch]
    return found


def unknown(id: str) -> NotFound:
    return NotFound(
        f"There is no decision {show(id)} here. Use the key of advice that was asked for with "
        "log=True. It may have been purged."
    )
