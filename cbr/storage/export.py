"""Cases on their way out, with their outcomes."""

import collections
from collections.abc import Iterator
from typing import Any

from cbr.core import records, values
from cbr.core.backend import Key, Partition, Point, Scope
from cbr.core.paths import value_at
from cbr.core.records import RESERVED, Record
from cbr.io import continuations, writing
from cbr.io.expectations import ExpectedColumns
from cbr.schema.record_check import RecordCheck
from cbr.storage import events, history_fields
from cbr.storage.store import EVERY_CASE, Store, with_outcomes

_PAGE = 1000


class Exporter:
    """Gives cases as `add` takes them: with their counts and outcomes under the reserved field."""

    def __init__(self, store: Store, scope: Scope) -> None:
        self._store = store
        self._scope = scope
        self._schema = store.schema
        self._record_check = RecordCheck(self._schema)
        self._dated: dict[Partition, bool] = {}

    def _has_other_clock(self, point: Point, time: object) -> bool:
        """Whether a case in use differs from its partition's first in having a date or a tick."""
        dated = values.is_date(time)
        return point.kind == "case" and dated != self._dated.setdefault(point.partition, dated)

    def _record(self, point: Point, outcomes: list[Point] | None) -> Record:
        schema = self._schema
        case = records.decode(point.body)
        unfit = list(self._record_check.unfit(case))
        time = value_at(case, schema.time) if schema.time and schema.time not in unfit else None
        if schema.time and time is not None and self._has_other_clock(point, time):
            unfit.append(schema.time)
        if outcomes:
            history = history_fields.stored(outcomes)
            case[RESERVED] = history_fields.to_dict(history) | case.get(RESERVED, {})
            if not events.is_within(schema.rewards, history):
                unfit.append(RESERVED)
        return records.with_unfit(case, unfit)

    def records(self, cases: list[Point]) -> Iterator[Record]:
        for start in range(0, len(cases), _PAGE):
            page = cases[start : start + _PAGE]
            outcomes: dict[Key, list[Point]] = collections.defaultdict(list)
            for point in with_outcomes(self._store.backend, self._scope, page)[len(page) :]:
                outcomes[point.key].append(point)
            yield from (self._record(case, outcomes.get(case.key)) for case in page)


def export(store: Store, scope: Scope, output: Any, format: str | None) -> None:
    format = writing.format_of(output, format)

    def source() -> Iterator[Record]:
        exporter = Exporter(store, scope)
        cases = (
            case for page in store.pages(scope, kinds=EVERY_CASE) for case in exporter.records(page)
        )
        return continuations.split(cases, writing.LONGEST_HISTORY[format])

    expected = ExpectedColumns.of(store.schema)
    writing.write(output, lambda file: writing.WRITERS[format](source, file, expected))
