"""Kriging: a Gaussian process among the nearest cases, with the schema's similarity as its kernel.

The influences are `(K + noise)^-1 k`, where `K = exp(-decay * (1 - similarity))` among the cases
and `k` is the same for the query. Cases that repeat each other share one weight, and a trend
carries on past the last of them. Leaving one out has a closed form (Dubrule, 1983).
"""

import math
from typing import NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index import sampling
from cbr.query.query import Query
from cbr.retrieval.scoring import pairwise, top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.reuse import voting
from cbr.reuse.cholesky import Cholesky, covariances
from cbr.schema.reuse import DEFAULT_NOISE
from cbr.similarity.asked import Span

_UNASKED_DISTANCE = 0.3  # About that between two values of a feature.
_NEARBY = 20


def obstacle(query: Query) -> str | None:
    """What the query has that the kernel cannot compare two cases by."""
    if query.text or query.vector is not None:
        return "text"
    if query.spans:
        return "an interval" if Span in map(type, query.asked) else "a list of categories"
    return "rerank" if query.ranking.rerank else None


def applies(query: Query) -> bool:
    return query.schema.reuse_settings.method == "kriging" and not (query.empty or obstacle(query))


def neighbours(query: Query) -> int:
    return max(query.schema.reuse_settings.neighbours, min(query.ranking.k, 1000))


def asked_share(query: Query) -> float:
    """How much of the features' weight the query has values for."""
    if len(query.given) == len(query.schema.features):
        return 1.0
    weights = {name: query.ranking.weight_of(x) for name, x in query.schema.features.items()}
    top = max(weights.values())
    asked = sum(weights[each.name] / top for each in query.feature_set.features)
    return asked / sum(weight / top for weight in weights.values())


def closeness(distances: Floats) -> Floats:
    """Shares along the last axis, most of which go to the nearest twenty or so."""
    beyond_nearest = distances - distances.min(-1, keepdims=True)
    kth = min(_NEARBY, beyond_nearest.shape[-1] - 1)
    reach = np.partition(beyond_nearest, kth)[..., kth, None]
    weights = np.exp(-beyond_nearest / (np.minimum(reach, 1) + 1e-9))
    shares: Floats = weights / weights.sum(-1, keepdims=True)
    return shares


def _choose_cases(scorer: Scorer, top: TopK) -> tuple[Rows, Rows, Rows]:
    """The places in `top` of the cases to use, nearest first; and their `pairwise.problems`.

    When many cases tie, at most twice `neighbours` different problems are sampled.
    """
    table, most = scorer.table, 2 * neighbours(scorer.query)
    ranked = np.arange(len(top.rows))
    if not top.ordered:
        ranked = top_k.ordered(table, top.rows, top.scores, len(top.rows))
    first, site = pairwise.problems(scorer.comparer, top.rows[ranked])
    if len(first) > most:
        draws = sampling.draws(table)[top.rows[ranked[first]]]
        sampled = np.sort(np.lexsort((draws, -top_k.rounded(top.scores[ranked[first]])))[:most])
        ranked = ranked[np.isin(site, sampled)]
        first, site = pairwise.problems(scorer.comparer, top.rows[ranked])
    return ranked, first, site


class HeldOut(NamedTuple):
    """For each distinct problem among the neighbours, as if it were the query."""

    truths: Floats
    guesses: Floats
    deviations: Floats
    """The error to expect, in the kernel's units."""


class Kriging:
    """The influences of some cases on one query. `counts` says how many observations each is.

    Cases with the same problem are pooled into one *site*. `counts` and `distances` are by site;
    `top`, `site` and `influences` are by case. `noise` holds where the schema sets none.
    """

    def __init__(
        self, scorer: Scorer, top: TopK, counts: Floats, noise: float = DEFAULT_NOISE
    ) -> None:
        query, table = scorer.query, scorer.table
        reuse = table.schema.reuse_settings
        self.kept, first, self.site = _choose_cases(scorer, top)
        self.top = top if top.ordered and len(self.kept) == len(top.rows) else top.part(self.kept)
        counts, distinct = counts[self.kept], self.kept[first]
        self.counts: Floats = np.bincount(self.site, counts)  # type: ignore[assignment]
        self._shares = counts / self.counts[self.site]
        self.distances = 1 - top.scores[distinct]

        # What the query leaves out still moves the solution, and so counts as noise.
        self.asked, decay = asked_share(query), reuse.decay
        unknown = -math.expm1(-decay * (1 - self.asked) * _UNASKED_DISTANCE)
        self.noise = (reuse.noise or noise) + unknown

        apart = pairwise.distances(scorer.comparer, top.rows[distinct])
        self._factor = Cholesky(covariances(apart, decay * self.asked), self.noise / self.counts)
        towards = np.exp(-decay * self.asked * self.distances)
        solved = self._factor.solve(towards)
        self.variance = max(0.0, 1 - float(solved @ towards))
        """What is left unknown of the query's own mean, in the kernel's units."""
        self.influences: Floats = solved[self.site] * self._shares
        if blend := reuse.blend:
            voters = top_k.with_ties(self.top.scores, query.ranking.k)
            votes = voting.vote_weights(table.schema, self.top.scores[voters]) * counts[voters]
            self.influences *= 1 - blend
            self.influences[voters] += blend * votes / votes.sum()

    def held_out(self, centred: Floats) -> HeldOut:
        """`centred` has a row for each case: its solution less the partition's mean."""
        truths = centred
        if len(self.counts) < len(centred):
            truths = np.zeros((len(self.counts), centred.shape[1]))
            np.add.at(truths, self.site, centred * self._shares[:, None])
        precisions = self._factor.precisions()
        solved = np.array([self._factor.solve(column) for column in truths.T])
        guesses = truths - (solved / precisions).T
        return HeldOut(truths, guesses, 1 / np.sqrt(precisions))
