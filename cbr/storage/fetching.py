"""Stored cases as records, for `get` and `cases`."""

import itertools

from cbr.core import records
from cbr.core.backend import Key, Kind, Scope, scope_of
from cbr.core.records import Record
from cbr.storage.store import Store, within_budget
from cbr.storage.supersession import as_case


def get(store: Store, key: Key, *, history: bool) -> Record | None:
    if not history:
        return store.get(key)
    from cbr.storage.export import Exporter

    point = store.point(key)
    if point is None:
        return None
    return next(Exporter(store, scope_of(key[0])).records([as_case(point)]))


def cases(
    store: Store, scope: Scope, limit: int | None, *, history: bool, superseded: bool
) -> list[Record]:
    kind: Kind = "superseded" if superseded else "case"
    points = itertools.chain.from_iterable(store.pages(scope, kinds=(kind,), limit=limit))
    ordered = sorted(within_budget(itertools.islice(points, limit)), key=lambda point: point.key)
    if not history:
        return records.Stored(records.decode(point.body) for point in ordered)
    from cbr.storage.export import Exporter

    return list(Exporter(store, scope).records(ordered))
