"""What one handle holds, which its queries and its writes share.

`CaseBase` hands an `Engine` to the package that does a call's work.
"""

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self

import attrs
import msgspec

from cbr.core.backend import BM25, Backend, Point, Scope
from cbr.core.locks import Use
from cbr.core.repeat_counter import RepeatCounter
from cbr.errors import InputError, show
from cbr.index.cache import Cache
from cbr.index.draft_cache import Draft, DraftCache
from cbr.index.solution_types import SolutionTypeDetector
from cbr.index.table import Table
from cbr.index.time_units import TimeUnits
from cbr.query.parser import Parser
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity import abilities
from cbr.similarity.measure import Function
from cbr.storage import experiences, keys, upgrading
from cbr.storage.encoders import Encoders
from cbr.storage.header import Header
from cbr.storage.ingest.checking import Checker, Entry
from cbr.storage.store import Store, within_budget

MEMORY_BUDGET = 2 << 30


class Plugins(msgspec.Struct, frozen=True, kw_only=True):
    """The user's own code, by the names that a schema gives it."""

    encoders: Mapping[str, Any]
    measures: Mapping[str, Function]
    adapters: Mapping[str, Function]
    required: bool
    """Whether a schema that names a missing function is refused at once, or only when used."""

    @classmethod
    def of(cls, encoders: object, measures: object, adapters: object, *, required: bool) -> Self:
        return cls(
            encoders=keys.mapping(encoders or {}, "encoders"),
            measures=dict(keys.mapping(measures or {}, "measures")),
            adapters=dict(keys.mapping(adapters or {}, "adapters")),
            required=required,
        )

    def check(self, schema: Schema) -> None:
        if self.required:
            for feature in schema.features.values():
                abilities.with_functions(feature.measure, self.measures)
            if name := schema.reuse_settings.adapt:
                self.adapter(name)

    def adapter(self, name: str) -> Function:
        adapter = self.adapters.get(name)
        if not callable(adapter):
            raise InputError(
                f"The schema names the adapter {show(name)}. Pass it as an object: cbr.open(..., "
                f"adapters={{{show(name)}: function}}), or on the command line, give --plugin a "
                "module that defines a function of that name."
            )
        return adapter


@attrs.define(eq=False)
class Engine:
    """Use it while holding `store.lock` on the partitions that the call touches."""

    store: Store
    """The records, in a backend."""
    cache: Cache
    """The queried partitions, as tables in memory."""
    encoders: Encoders
    plugins: Plugins
    repeats: RepeatCounter = attrs.field(factory=RepeatCounter)
    said: set[str] = attrs.field(factory=set)
    """The warnings that are given only once, and have been."""

    # These follow the schema.
    parser: Parser = attrs.field(init=False)
    checker: Checker = attrs.field(init=False)
    free_fields: set[str] = attrs.field(init=False)
    """The fields in which a case's repeats may differ."""
    time_units: TimeUnits = attrs.field(init=False)
    solution_type: SolutionTypeDetector = attrs.field(init=False)
    _latest_draft: tuple[Draft, Parser] | None = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._follow_schema()

    def _follow_schema(self) -> None:
        self.parser = Parser(self.store.schema)
        self._latest_draft = None
        self.checker = Checker(self.store.schema)
        self.free_fields = experiences.free_fields(self.store.schema)
        self.time_units = TimeUnits(self.store, self.cache)
        self.solution_type = SolutionTypeDetector(self.store)

    @classmethod
    def open(
        cls,
        connect: Callable[[], Backend],
        schema: Schema | None,
        plugins: Plugins,
        *,
        memory_budget: int = MEMORY_BUDGET,
        max_staleness: float = 1.0,
        saved: Iterable[list[Point]] = (),
    ) -> Self:
        """Open a base, or with a schema, create it. A bad schema leaves nothing behind.

        `saved` are the points of a saved file, to fill a new backend with.
        """
        if schema:
            plugins.check(schema)
            trial = Encoders(schema.search, plugins.encoders, functools.partial(Header, schema))
            if BM25 in trial.legs:
                trial.load(BM25)  # It refuses an unknown language.
        backend = connect()
        try:
            store = Store(backend, schema)
            cache = Cache(store, memory_budget, max_staleness)
            encoders = Encoders(store.schema.search, plugins.encoders, lambda: store.header)
            for batch in saved:
                store.restore(list(within_budget(batch)))
            upgrading.upgrade(store, encoders)
            return cls(store, cache, encoders, plugins)
        except BaseException:
            backend.close()
            raise

    @property
    def functions(self) -> Mapping[str, Function]:
        """The user's own measures."""
        return self.plugins.measures

    def set_schema(self, schema: Schema) -> None:
        self.store.set_schema(schema)
        self._follow_schema()

    def with_draft(self, source: SchemaSource) -> "Engine":
        """The same cases under another schema, for one call that only reads."""
        latest = self._latest_draft
        if latest is None or not latest[0].is_of(source):
            if latest is not None:
                latest[0].let_go()
            fresh = Draft(self.store.schema, source)
            self.plugins.check(fresh.schema)
            latest = self._latest_draft = fresh, Parser(fresh.schema)
        engine, (draft, parser) = copy.copy(self), latest
        engine.store, engine.cache = copy.copy(self.store), DraftCache(self.cache, draft)
        engine.store.schema, engine.parser = draft.schema, parser
        return engine

    def admit(self, entries: Callable[[], Iterable[Entry]], scopes: Collection[Scope]) -> None:
        """Check the entries' times, and settle the solution's type. Call it before writing them.

        Settling the type stores it in the header. `entries` gives them anew for each pass.
        """
        if self.store.schema.time:
            with self.store.lock(Use.QUERY, scopes):
                self.time_units.admit_entries(entries)
        kind = self.solution_type.kind(entries) if self.solution_type.is_due else None
        if kind:
            with self.store.lock(Use.ALONE):
                self.store.settle_type(kind)
                self._follow_schema()

    def stored_schema(self, table: Table) -> Schema:
        """Call it through `table.derived`, so that the header is read once after each write."""
        return self.store.refresh_header().schema
