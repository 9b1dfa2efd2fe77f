"""Trying another schema for one call, on the cases that a handle holds already."""

import contextlib
import copy
from collections.abc import Iterator

import attrs

from cbr.core import budget
from cbr.core.backend import Scope
from cbr.errors import InputError, show
from cbr.index.cache import Cache, Stream, View
from cbr.index.table import Table
from cbr.retrieval.retrieve import Engine, need_functions
from cbr.schema.schema import Schema, SchemaSource

_MAY_DIFFER = ("features", "ranking", "reuse")


def draft_of(schema: Schema, draft: SchemaSource) -> Schema:
    """Check that a draft differs from a schema only in how it scores and advises.

    Args:
        schema: The schema in use.
        draft: A whole schema, with other `features`, `ranking` or `reuse`.

    Returns:
        The draft, with the comments of the schema's file.

    Raises:
        InputError: The draft is wrong, or differs in any other key.
    """
    loaded = Schema.load(draft)._typed_like(schema)
    for name in attrs.fields_dict(Schema):
        fixed = name not in _MAY_DIFFER and not name.startswith("_")
        if fixed and getattr(loaded, name) != getattr(schema, name):
            new, old = (show(each.to_dict().get(name)) for each in (loaded, schema))
            raise InputError(
                f"schema.{name} is {new}, and {old} in the base. A draft may differ only in "
                "features, ranking and reuse."
            )
    return attrs.evolve(schema, **{name: getattr(loaded, name) for name in _MAY_DIFFER})


class _Redrawn(Cache):
    """Another cache's tables under a draft. They do not follow writes, so they last one call."""

    def __init__(self, cache: Cache, draft: Schema) -> None:
        self._cache, self._draft = cache, draft
        self._views: dict[Scope, View] = {}

    @contextlib.contextmanager
    def steady(self, scope: Scope, *, whole: bool) -> Iterator[None]:
        with self._cache.steady(scope, whole=whole):
            yield

    def holds(self, scope: Scope) -> bool:
        return False

    def view(self, scope: Scope) -> View:
        if scope not in self._views:
            self._views[scope] = self._redrawn(self._cache.view(scope))
        return self._views[scope]

    def _redrawn(self, view: View) -> View:
        if isinstance(view, Stream):
            return attrs.evolve(view, schema=self._draft)
        budget.hold(view.values.itemsize * view.size * len(self._draft.readers))
        return Table.under(self._draft, view)


def engine_for(engine: Engine, draft: SchemaSource) -> Engine:
    """For a call that only reads, and from within its claim."""
    schema, store = draft_of(engine.store.schema, draft), copy.copy(engine.store)
    if engine.check_measures:
        need_functions(schema, engine.functions, engine.adapters)
    store.schema = schema
    return attrs.evolve(engine, store=store, cache=_Redrawn(engine.cache, schema))
