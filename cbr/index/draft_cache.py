"""The cases that a handle holds already, under a draft schema."""

import contextlib
import pickle
from collections.abc import Iterator

import attrs

from cbr.core import budget
from cbr.core.backend import Scope
from cbr.index.cache import Cache, Stream, View
from cbr.index.table import Table
from cbr.schema.drafts import draft_of
from cbr.schema.schema import Schema, SchemaSource


def _until_a_write(table: Table) -> dict["Draft", Table]:
    """Through `Table.derived`: the place of the table's copy under a draft."""
    return {}


class Draft:
    """A checked draft. It keeps one table, as callers tend to ask again with the same draft."""

    def __init__(self, schema: Schema, source: SchemaSource) -> None:
        self.schema = draft_of(schema, source)
        self._mark = self._mark_of(source)
        self._place: dict[Draft, Table] = {}

    @staticmethod
    def _mark_of(source: SchemaSource) -> object:
        """Equal for equal drafts. A caller may change a mapping, and a file may change unseen."""
        if isinstance(source, Schema):
            return source
        with contextlib.suppress(pickle.PicklingError, TypeError, AttributeError, RecursionError):
            if type(source) is dict:
                return pickle.dumps(source)
        return object()

    def is_of(self, source: SchemaSource) -> bool:
        mark = self._mark_of(source)
        return mark is self._mark or (type(mark) is bytes and mark == self._mark)

    def table(self, stored: Table) -> Table:
        place = stored.derived(_until_a_write)
        table = place.get(self)
        if table is None:
            self.let_go()
            table = Table.under(self.schema, stored)
            place[self], self._place = table, place
        return table

    def let_go(self) -> None:
        self._place.pop(self, None)


class DraftCache(Cache):
    """Another cache's tables under a draft. They do not follow writes, so it lasts one call."""

    def __init__(self, cache: Cache, draft: Draft) -> None:
        self._cache = cache
        self._draft = draft
        self._views: dict[Scope, View] = {}

    @contextlib.contextmanager
    def pinned(self, scope: Scope, *, whole: bool) -> Iterator[None]:
        with self._cache.pinned(scope, whole=whole):
            if whole:
                self._views.pop(scope, None)
            yield

    def holds(self, scope: Scope) -> bool:
        return False

    def view(self, scope: Scope) -> View:
        if scope not in self._views:
            self._views[scope] = self._under_draft(self._cache.view(scope))
        return self._views[scope]

    def _under_draft(self, view: View) -> View:
        if isinstance(view, Stream):
            return attrs.evolve(view, schema=self._draft.schema)
        budget.hold(view.values.itemsize * view.size * len(self._draft.schema.readers))
        return self._draft.table(view)
