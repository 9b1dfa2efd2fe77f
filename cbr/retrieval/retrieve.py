"""The stages of a query, in order."""

import functools
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import budget, records, values
from cbr.core.arrays import Floats, Rows
from cbr.core.backend import CROSS_ENCODER, Address, Scope
from cbr.core.locks import Use
from cbr.core.repeat_counter import QuestionCounts
from cbr.errors import InputError, Unavailable, show
from cbr.index.cache import Cache, View, tables
from cbr.index.solution_types import Settler
from cbr.index.table import Table
from cbr.index.time_units import Clocks
from cbr.query import warnings, where
from cbr.query.parser import Parser
from cbr.query.query import Query
from cbr.query.warnings import Unseen
from cbr.retrieval import cross_encoder, mmr
from cbr.retrieval.explain.breakdown import Code
from cbr.retrieval.result import Match, Plan, Result, matches
from cbr.retrieval.scoring import absolute, signals, top_k, work
from cbr.retrieval.scoring.scorer import Scorer, Top
from cbr.retrieval.text.route import Route
from cbr.retrieval.text.scores import TextScores
from cbr.schema.ranking import Ranking
from cbr.schema.schema import Schema
from cbr.similarity.measure import Function
from cbr.storage.encoders import Encoders
from cbr.storage.ingest.checking import Checker, Entry
from cbr.storage.store import Store


class Trace:
    """What a query's stages have to report."""

    exact = True
    route: Route | None = None

    def __init__(self) -> None:
        self.timings: dict[str, float] = {}
        self.warnings: list[str] = []
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        before, self._last = self._last, time.perf_counter()
        self.timings[stage] = (self._last - before) * 1000


def need_functions(
    schema: Schema, measures: Mapping[str, Function], adapters: Mapping[str, Function]
) -> None:
    for feature in schema.features.values():
        feature.measure.using(measures)
    need_adapter(schema, adapters)


def need_adapter(schema: Schema, adapters: Mapping[str, Function]) -> Function | None:
    if (name := schema.reuse.get("adapt")) and not callable(adapters.get(name)):
        raise InputError(
            f"The schema names the adapter {show(name)}. Pass it as an object: cbr.open(..., "
            f"adapters={{{show(name)}: function}}), or on the command line, give --plugin a "
            "module that defines a function of that name."
        )
    return adapters.get(name or "")


@attrs.define(eq=False)
class Engine:
    """All that a query needs of a handle. Call it with a claim on the query's scope."""

    store: Store
    cache: Cache
    encoders: Encoders
    functions: dict[str, Function]
    check_measures: bool = True
    adapters: dict[str, Function] = attrs.field(factory=dict)
    repeats: QuestionCounts = attrs.field(factory=QuestionCounts)
    parser: Parser = attrs.field(init=False)
    checker: Checker = attrs.field(init=False)
    clocks: Clocks = attrs.field(init=False)
    settler: Settler = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._follow_schema()

    def _follow_schema(self) -> None:
        self.parser, self.checker = Parser(self.store.schema), Checker(self.store.schema)
        self.clocks, self.settler = Clocks(self.store, self.cache), Settler(self.store)

    def set_schema(self, schema: Schema) -> None:
        if self.check_measures:
            need_functions(schema, self.functions, self.adapters)
        self.store.set_schema(schema)
        self._follow_schema()

    def admit(self, entries: Callable[[], Iterable[Entry]], scopes: Collection[Scope]) -> None:
        """Check the entries' times, and settle the solution's type. Call it before writing them."""
        if self.store.schema.time:
            with self.store.lock(Use.QUERY, scopes):
                self.clocks.admit_entries(entries)
        if self.settler.is_due and (kind := self.settler.kind(entries)):
            with self.store.lock(Use.ALONE):
                self.store.settle_type(kind)
                self._follow_schema()

    def stored_schema(self, table: Table) -> Schema:
        """Call it through `table.derived`, so that the header is read once after each write."""
        return self.store.refresh_header().schema

    def parse(
        self,
        query: Any,
        context: tuple[Any, ...],
        keywords: Mapping[str, Any],
        *,
        may_be_empty: bool = False,
    ) -> Query:
        """`context` is the text, vector, where and now."""
        ranking = self.parser.ranking(keywords)
        text, vector, where, now = context
        return self.parser.parse(
            query, ranking, text, vector, where, now, may_be_empty=may_be_empty
        )

    def parse_many(
        self,
        queries: Any,
        context: tuple[Any, ...],
        keywords: Mapping[str, Any],
        *,
        may_be_empty: bool = False,
    ) -> list[Query]:
        ranking, parsed, parse = self.parser.ranking(keywords), [], self.parser.parse
        text, vector, where, now = context
        schema = self.store.schema
        for count, query in enumerate(
            records.each(queries, schema.fields, schema._typed_fields), 1
        ):
            try:
                parsed.append(
                    parse(query, ranking, text, vector, where, now, may_be_empty=may_be_empty)
                )
            except InputError as error:
                raise InputError(f"Query {count}: {error}") from None
        return parsed

    def retrieve(self, query: Query, trace: Trace) -> Result:
        ranking = query.ranking
        if ranking.half_life or ranking.salience_decay:
            trace.warnings += self._idle_rates(ranking)
        count = ranking.pool if ranking.diversity else ranking.k
        cuts = []

        def keep(page: Scorer) -> Rows:
            rows = page.top(count).rows
            cuts.append(page.cut)
            return rows

        scorer = self.scorer(query, self.view(query, trace), trace, keep)
        top = scorer.top(count)
        cut = (cuts or scorer.cut[1]) and not ranking.diversity
        tied = top_k.tied(top.scores, [*cuts, scorer.cut]) if cut else 0
        trace.lap("score")
        found = matches(scorer, top)
        if ranking.diversity:
            found = self._diversify(scorer, top, found)
            trace.exact = False
            trace.lap("diversity")
        if found and not found[0].score and not top.scores.any():
            trace.warnings.append("Every score is 0: no case is like the query in any way.")
        plan = Plan(query, trace.route)
        return Result(found, trace.exact, plan, trace.timings, trace.warnings, tied)

    def _idle_rates(self, ranking: Ranking) -> Iterator[str]:
        """A schema's own rates may be meant for other calls, so only a query's are named."""
        for key, signal in (("half_life", "temporal"), ("salience_decay", "salience")):
            rate = getattr(ranking, key)
            if rate and rate != self.store.schema.ranking.get(key) and signal not in ranking.rerank:
                yield f"{key} was left out: here it applies only if rerank has a {signal} weight."

    def view(self, query: Query, trace: Trace) -> View:
        trace.lap("parse")
        if limit := budget.current():
            limit.begin()
        view = self.cache.view(query.scope)
        trace.lap("load")
        return view

    def scorer(
        self, query: Query, view: View, trace: Trace, keep: Callable[[Scorer], Rows]
    ) -> Scorer:
        """A scorer of the query's scope. If that must be streamed, of what each page keeps."""
        now = self.now(query, view, signals.latest_time) if query.ranking.rerank else 0.0
        text = self._text(query, view, trace) if query.text or query.vector is not None else None
        trace.warnings += query.warnings
        if query.ranking.rerank and query.ranking.rerank.get(CROSS_ENCODER):
            query = self._second_stage(query, view, text, now, trace)
        if isinstance(view, Table):
            table = view
            work.need(query, table)
            if warnings.has_unseen(query, table):
                trace.warnings += Unseen(query).see(table).warnings()
        else:
            table, unseen = Table(query.schema), Unseen(query)
            for page in view:
                work.need(query, page)
                rows = keep(self._scorer(query, page, text, now))
                table.put(list(page.points(rows.tolist())))
                table.fields |= page.fields
                unseen.see(page)
            trace.warnings += unseen.warnings()
        if query.where or query.text or query.ranking.rerank or table.misfits:
            trace.warnings += _warnings(query, table)
        return self._scorer(query, table, text, now)

    def _scorer(self, query: Query, table: Table, text: TextScores | None, now: float) -> Scorer:
        scorer = Scorer(query, table, self.functions, text, now)
        if (least := query.ranking.min_similarity) and (text or query.ranking.rerank):
            absolute.keep_to(scorer, least)
        return scorer

    def _second_stage(
        self, query: Query, view: View, text: TextScores | None, now: float, trace: Trace
    ) -> Query:
        """The query as it is to be scored: without the cross-encoder, if that cannot run."""
        from cbr.retrieval.text import legs

        if not (text and query.text):
            trace.warnings.append("The cross_encoder was left out: there is no text to read.")
            return cross_encoder.without(query)
        first = cross_encoder.first_stage(query)
        scorers = (self._scorer(first, table, text, now) for table in tables(view))
        try:
            text.judged, whole = cross_encoder.judge(self.encoders, query, scorers)
        except Unavailable as error:
            trace.warnings.append(legs.failure(CROSS_ENCODER, error))
            query, whole = cross_encoder.without(query), False
        trace.exact = trace.exact and whole
        trace.lap(CROSS_ENCODER)
        return query

    @staticmethod
    def now(query: Query, view: View, latest: Callable[[Table], float]) -> float:
        if query.now is None:
            return max((table.derived(latest) for table in tables(view)), default=0.0)
        if isinstance(view, Table):
            signals.check_now(query.now, view)
        return values.instant(query.now)

    def _text(self, query: Query, view: View, trace: Trace) -> TextScores | None:
        from cbr.retrieval.text import legs, searching

        allowed = functools.partial(where.allowed, query.where) if query.where else None
        asked = searching.TextQuery(query.text, query.vector, query.scope, query.ranking, allowed)
        found = legs.answer(self.store, self.encoders, asked, view, trace.lap)
        if found.scores is None and not query.asked:
            raise Unavailable(f"Nothing can answer the query. {' '.join(found.warnings)}")
        trace.route, trace.exact = found.route, found.exact
        trace.warnings += found.warnings
        return found.scores

    def _diversify(self, scorer: Scorer, top: Top, found: list[Match]) -> list[Match]:
        query, table = scorer.query, scorer.table
        pool = Table.of(query.schema, table.points(top.rows.tolist()))
        by_text = None
        if scorer.text or not query.schema.features:
            addresses = [Address("case", *pool.key(row)) for row in range(pool.size)]
            held = {p.key: p.vectors for p in self.store.backend.fetch(addresses, vectors=True)}
            by_text = mmr.text_cosines([held.get(pool.key(row)) or {} for row in range(pool.size)])
        blend = query.ranking.vector_weight if query.asked else 1.0

        def alike(row: int) -> Floats:
            case = self.parser.stored_case(pool.case(row), Ranking(weights=query.ranking.weights))
            with np.errstate(all="ignore"):
                features = Scorer(case, pool, self.functions).score(None).scores
            return features if by_text is None else (1 - blend) * features + blend * by_text(row)

        picked = mmr.pick(top.scores, alike, query.ranking.k, query.ranking.diversity)
        for place, at in enumerate(picked):
            if at > place:
                found[at]._tags = (Code.DIVERSITY,)
        return [found[at] for at in picked]


def _warnings(query: Query, table: Table) -> Iterator[str]:
    if query.where:
        yield from where.unknown_fields(query.where, table)
    if query.ranking.leg_weights and query.ranking.fusion != "convex" and query.text:
        yield (
            f'leg_weights was left out: it applies to fusion "convex", not to '
            f"{show(query.ranking.fusion)}."
        )
    if query.ranking.rerank:
        yield from signals.warnings(table, query.ranking.rerank)
    if table.misfits:
        for feature, at in zip(query.shape.features, query.shape.columns.tolist(), strict=True):
            if misfit := table.columns[at].misfit:
                yield (
                    f"Some stored values of {show(feature.name)}, such as {misfit}, are not "
                    f"{feature.type}. They count as missing."
                )
