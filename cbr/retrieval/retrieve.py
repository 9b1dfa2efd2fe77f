"""From a parsed query to its result. `retrieve` lists the stages in order.

Advice, comparisons and questions share the first two stages, `load` and `build_scorer`.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from cbr.core import budget
from cbr.core.arrays import Rows
from cbr.core.backend import CROSS_ENCODER
from cbr.core.compiled import IS_COMPILED, NOT_COMPILED
from cbr.core.warnings import warn_directly
from cbr.engine import Engine
from cbr.errors import Unavailable
from cbr.index import case_times
from cbr.index.cache import Stream, View, tables
from cbr.index.table import Table
from cbr.query import warnings, where, windows
from cbr.query.query import Query
from cbr.query.warnings import Unseen
from cbr.retrieval import cross_encoder, mmr
from cbr.retrieval.matching import matches
from cbr.retrieval.result import Plan, Result
from cbr.retrieval.scoring import absolute, signals, top_k, work
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.text.scores import TextScores
from cbr.retrieval.trace import Trace

_MANY_VALUES = 10_000
KeepRows = Callable[[Scorer], Rows]
"""From the scorer of one page of a streamed scope, to the rows that the call may need."""


def retrieve(engine: Engine, query: Query, trace: Trace) -> Result:
    ranking = query.ranking
    count = ranking.pool if ranking.diversity else ranking.k
    page_tops = []

    def keep_best(page: Scorer) -> Rows:
        page_tops.append(page.top(count))
        return page_tops[-1].rows

    if ranking.half_life or ranking.salience_decay:
        trace.warnings += warnings.unused_rates(query)
    view = load(engine, query, trace)
    scorer = build_scorer(engine, query, view, trace, keep_best)
    top = scorer.top(count)
    may_tie = (page_tops or top.left_out) and not ranking.diversity
    tied = top_k.tied(top, page_tops) if may_tie else 0
    trace.lap("score")

    found = matches(scorer, top)
    if ranking.diversity:
        found = mmr.diversify(engine, scorer, top, found)
        trace.exact = False
        trace.lap("diversity")
    if found and not found[0].score and not top.scores.any():
        trace.warnings.append("Every score is 0: no case is like the query in any way.")
    return Result(found, trace.exact, Plan(query, trace.route), trace.timings, trace.warnings, tied)


def retrieve_many(engine: Engine, queries: Sequence[Query]) -> list[Result]:
    return [retrieve(engine, query, Trace()) for query in queries]


def load(engine: Engine, query: Query, trace: Trace) -> View:
    """The query's cases: a table, or if they are past the memory budget, a stream of pages."""
    trace.lap("parse")
    if limit := budget.current():
        limit.begin()
    view = engine.cache.view(query.scope)
    if query.where:
        view = windows.of(query.where, view)
    trace.lap("load")
    if not IS_COMPILED and NOT_COMPILED not in engine.said and _is_large(view, query):
        engine.said.add(NOT_COMPILED)
        trace.warnings.append(NOT_COMPILED)
        warn_directly(NOT_COMPILED)
    return view


def _is_large(view: View, query: Query) -> bool:
    return not isinstance(view, Table) or view.size * len(query.asked) >= _MANY_VALUES


def build_scorer(engine: Engine, query: Query, view: View, trace: Trace, keep: KeepRows) -> Scorer:
    """A scorer of all the cases; or of a stream, of those that `keep` takes from each page."""
    rerank = query.ranking.rerank
    now = 0.0
    text = None
    if rerank:
        now = case_times.now(query.now, view, case_times.latest_time)
    if query.text or query.vector is not None:
        text = _search_text(engine, query, view, trace)
    trace.warnings += query.warnings
    if rerank and rerank.get(CROSS_ENCODER):
        query = _run_cross_encoder(engine, query, view, text, now, trace)

    if isinstance(view, Table):
        table = view
        work.need(query, table)
        if warnings.has_unseen(query, table):
            trace.warnings += Unseen(query).see(table).warnings()
    else:
        table = _gather(engine, query, view, text, now, keep, trace)

    if query.where or query.text or rerank or table.has_invalid_values:
        trace.warnings += _table_warnings(query, table)
    return _scorer(engine, query, table, text, now)


def load_whole(engine: Engine, query: Query, trace: Trace) -> Scorer:
    """A scorer that can reach every one of the query's cases."""
    view = load(engine, query, trace)
    return build_scorer(engine, query, view, trace, lambda page: np.arange(page.table.size))


def _scorer(
    engine: Engine, query: Query, table: Table, text: TextScores | None, now: float
) -> Scorer:
    scorer = Scorer(query, table, engine.plugins.measures, text, now)
    least = query.ranking.min_similarity
    if least and (text or query.ranking.rerank):
        # A scorer of features alone does this itself, for its score is the similarity.
        scorer.keep_to(absolute.reaching(scorer, least))
    return scorer


def _gather(
    engine: Engine,
    query: Query,
    stream: Stream,
    text: TextScores | None,
    now: float,
    keep: KeepRows,
    trace: Trace,
) -> Table:
    """One table of the rows that are kept from each page."""
    table = Table(query.schema)
    unseen = Unseen(query)
    for page in stream:
        work.need(query, page)
        rows = keep(_scorer(engine, query, page, text, now))
        table.put(list(page.points(rows.tolist())))
        table.fields |= page.fields
        unseen.see(page)
    trace.warnings += unseen.warnings()
    return windows.of_table(query.where, table)


def _search_text(engine: Engine, query: Query, view: View, trace: Trace) -> TextScores | None:
    from cbr.retrieval.text import legs, searching

    allowed = functools.partial(where.allowed, query.where) if query.where else None
    asked = searching.TextQuery(query.text, query.vector, query.scope, query.ranking, allowed)
    answer = legs.answer(engine.store, engine.encoders, asked, view, trace.lap)
    if answer.scores is None and not query.asked:
        raise Unavailable(f"Nothing can answer the query. {' '.join(answer.warnings)}")
    trace.route = answer.route
    trace.exact = answer.exact
    trace.warnings += answer.warnings
    return answer.scores


def _run_cross_encoder(
    engine: Engine, query: Query, view: View, text: TextScores | None, now: float, trace: Trace
) -> Query:
    """Note its scores in `text`. Gives the query to score, without that signal if it cannot run."""
    from cbr.retrieval.text import legs

    if not (text and query.text):
        trace.warnings.append("The cross_encoder was left out: there is no text to read.")
        return cross_encoder.without(query)
    first_stage = cross_encoder.first_stage(query)
    scorers = (_scorer(engine, first_stage, table, text, now) for table in tables(view))
    try:
        text.judged, read_all = cross_encoder.judge(engine.encoders, query, scorers)
    except Unavailable as error:
        trace.warnings.append(legs.failure(CROSS_ENCODER, error))
        query = cross_encoder.without(query)
        read_all = False
    trace.exact = trace.exact and read_all
    trace.lap(CROSS_ENCODER)
    return query


def _table_warnings(query: Query, table: Table) -> list[str]:
    """The warnings that take a look at the cases."""
    found: list[str] = []
    if query.where:
        found += where.unknown_fields(query.where, table)
        found += windows.warnings(query.where, table)
    if query.text:
        found += warnings.unused_leg_weights(query)
    if query.ranking.rerank:
        found += signals.warnings(table, query.ranking.rerank)
    if table.has_invalid_values:
        found += warnings.invalid_stored_values(query, table)
    return found
