"""The cases that a handle holds already, under a draft schema for one call."""

import contextlib
from collections.abc import Iterator

import attrs

from cbr.core import budget
from cbr.core.backend import Scope
from cbr.index.cache import Cache, Stream, View
from cbr.index.table import Table
from cbr.schema.schema import Schema


class DraftCache(Cache):
    """Another cache's tables under a draft. They do not follow writes, so they last one call."""

    def __init__(self, cache: Cache, draft: Schema) -> None:
        self._cache = cache
        self._draft = draft
        self._views: dict[Scope, View] = {}

    @contextlib.contextmanager
    def pinned(self, scope: Scope, *, whole: bool) -> Iterator[None]:
        with self._cache.pinned(scope, whole=whole):
            yield

    def holds(self, scope: Scope) -> bool:
        return False

    def view(self, scope: Scope) -> View:
        if scope not in self._views:
            self._views[scope] = self._under_draft(self._cache.view(scope))
        return self._views[scope]

    def _under_draft(self, view: View) -> View:
        if isinstance(view, Stream):
            return attrs.evolve(view, schema=self._draft)
        budget.hold(view.values.itemsize * view.size * len(self._draft.readers))
        return Table.under(self._draft, view)
