"""Whether a query is kriged, and the model for it. A table keeps the sums behind its models."""

import numpy as np

from cbr.core.arrays import Mask
from cbr.index.cache import View
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import Query
from cbr.retrieval.scoring import absolute
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.statistics import Statistics, Target
from cbr.schema.reuse import AUTO_NEIGHBOURS, AUTO_REWARD_NEIGHBOURS, DEFAULT_NEIGHBOURS
from cbr.similarity.asked import Span

_MOST_KEPT = 4  # Sums for so many choices of cases by `where`.
_MOST_MODELS = 32
_FEW_ROWS = 64


def obstacle(query: Query) -> str | None:
    """What the query has that the kernel cannot compare two cases by."""
    has_text = query.text or query.vector is not None
    if has_text and (query.ranking.vector_weight or not query.asked):
        return "text"
    if query.spans:
        return "an interval" if Span in map(type, query.asked) else "a list of categories"
    return "rerank" if query.ranking.rerank else None


def applies(query: Query) -> bool:
    method = query.schema.reuse_settings.method
    if method == "vote" or (method == "auto" and query.ranking.is_k_given):
        return False
    return not (query.empty or query.schema.has_plans or obstacle(query))


def neighbours(query: Query, target: Target) -> int:
    reuse = query.schema.reuse_settings
    usual = DEFAULT_NEIGHBOURS
    if reuse.method == "auto":
        # Outcomes that fade have no trend to lean on, and so need as many as classes do.
        is_few = target == "rewards" and not query.fades
        usual = AUTO_REWARD_NEIGHBOURS if is_few else AUTO_NEIGHBOURS
    return max(reuse.neighbours or usual, min(query.ranking.k, 1000))


def _changes(statistics: Statistics, table: Table, allowed: Mask | None) -> int:
    """How many cases it would have to take in or out."""
    included = statistics.included.array[: table.size]
    if allowed is None:
        return table.size - int(np.count_nonzero(included))
    differing = np.count_nonzero(included != allowed[: len(included)])
    return int(differing + np.count_nonzero(allowed[len(included) :]))


def _closest(kept: list[Statistics], table: Table, allowed: Mask | None) -> Statistics | None:
    """The sums that take the least work to reuse, or None if new ones are better."""
    if not kept:
        return None
    changes, at = min((_changes(each, table, allowed), at) for at, each in enumerate(kept))
    wanted = table.size if allowed is None else np.count_nonzero(allowed)
    # While there is room, a much different choice of cases gets its own sums: both may recur.
    most = wanted if len(kept) >= _MOST_KEPT else wanted // 8
    return kept[at] if changes <= max(most, _FEW_ROWS) else None


def statistics_of(query: Query, table: Table, target: Target, allowed: Mask | None) -> Statistics:
    kept: list[Statistics] = [each for each in table.statistics if each.target == target]
    if target == "rewards" and kept and kept[-1].rewards != table.rewards:
        table.statistics[:], kept = [each for each in table.statistics if each not in kept], []
    if allowed is None and kept and kept[-1].holds(table):
        return kept[-1]
    found = _closest(kept, table, allowed)
    if found:
        table.statistics.remove(found)
        found.follow(table, allowed)
    elif len(kept) >= _MOST_KEPT:
        table.statistics.remove(kept[0])
    if not found or found.needs_rebuild():
        found = Statistics(query.schema, target)
        found.follow(table, allowed)
    table.statistics.append(found)
    return found


def model(query: Query, view: View, target: Target, allowed: Mask | None) -> Model:
    """From the cases that pass `where`. Of a table, the caller knows those as `allowed`."""
    if isinstance(view, Table):
        statistics = statistics_of(query, view, target, allowed)
    else:
        statistics = Statistics(query.schema, target)
        for page in view:
            statistics.take_page(page, where.allowed(query.where, page) if query.where else None)
    found: Model | None = statistics.models.get(query.feature_set)
    if found is None:
        if len(statistics.models) >= _MOST_MODELS:
            statistics.models.clear()
        found = statistics.models[query.feature_set] = Model(statistics, query)
    return found


def weighed(scorer: Scorer, fitted: Model) -> Scorer:
    """The same cases under the model's weights. A least score still goes by the schema's."""
    if fitted.feature_set is scorer.query.feature_set:
        return scorer
    minimums = scorer.query.ranking.minimums
    allowed = absolute.reaching(scorer, max(minimums.values())) if minimums else scorer.allowed
    return scorer.under(fitted.feature_set, allowed)
