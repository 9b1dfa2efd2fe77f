"""The text side of a query: plan, encode, search, and carry on if a leg fails."""

from collections.abc import Callable

import attrs

from cbr.core.backend import BM25, DENSE, Sparse, Vector
from cbr.errors import Unavailable
from cbr.index.cache import View
from cbr.retrieval.text import frequencies, keywords, routing
from cbr.retrieval.text.mentions import Mentions
from cbr.retrieval.text.route import Route
from cbr.retrieval.text.scores import Blended, TextScores
from cbr.retrieval.text.searching import Legs, Searcher, TextQuery
from cbr.storage.encoders import Encoders
from cbr.storage.ingest.checking import need_dimension
from cbr.storage.store import Store

LEG_FAILED = "leg failed"
"""In the warning of each leg that failed."""


@attrs.frozen
class Answer:
    route: Route
    scores: TextScores | None
    exact: bool
    warnings: list[str]


def failure(leg: str, why: Unavailable) -> str:
    return f"The {leg} {LEG_FAILED}, and was left out: {why}"


def _encode(store: Store, encoders: Encoders, query: TextQuery, leg: str) -> Vector | None:
    own = leg == DENSE and query.vector is not None
    vector = query.vector if own else encoders.query(leg, query.text or "")
    if leg != DENSE or vector is None:
        return vector
    dimension = store.header.dimension or store.refresh_header().dimension
    place = "The query" if own else f"The encoder {encoders.name(leg)}"
    need_dimension({leg: vector}, dimension, place)
    return vector if dimension else None


def _search(searcher: Searcher, route: Route, legs: Legs) -> tuple[Route, TextScores]:
    if route.strategy == "cascading" and DENSE in legs and len(legs) > 1:
        if scores := searcher.cascade(legs):
            return route, scores
        reason = f"{route.reason}; no keyword matched, so vectors answered alone"
        route, legs = route._replace(strategy="semantic", reason=reason), {DENSE: legs[DENSE]}
    if len(legs) > 1:
        return route, searcher.fused(legs)
    return route, searcher.single(*next(iter(legs.items())))


def answer(
    store: Store, encoders: Encoders, query: TextQuery, view: View, lap: Callable[[str], None]
) -> Answer:
    available = {*(encoders.legs if query.text else ()), *([DENSE] * (query.vector is not None))}
    route = routing.choose(query.text or "", query.ranking.strategy, available)
    lap("plan")
    legs: dict[str, Vector | None] = {}
    failures: dict[str, Unavailable] = {}

    def encode(names: list[str]) -> None:
        for leg in names:
            try:
                legs[leg] = _encode(store, encoders, query, leg)
            except Unavailable as error:
                failures[leg] = error

    encode(list(route.legs))
    if not legs:
        encode(sorted(available - failures.keys()))
    if isinstance(terms := legs.get(BM25), Sparse) and store.backend.sharded:
        legs[BM25] = frequencies.with_idf(terms, view, encoders.load(BM25))
    lap("encode")
    searcher, scores = Searcher(store.backend, query, view), None
    while legs and scores is None:
        try:
            route, scores = _search(searcher, route, legs)
        except Unavailable as error:
            broken = _broken(searcher, legs) if len(legs) > 1 else {}
            failures |= broken or dict.fromkeys(legs, error)
            legs = {leg: vector for leg, vector in legs.items() if leg not in failures}
    warnings = [failure(leg, why) for leg, why in failures.items()]
    if scores and DENSE not in legs:
        scores.cosines = keywords.cosines(view, query.text or "")
    elif scores and query.text and (weight := query.ranking.keyword_weight):
        scores.cosines = Blended(scores.absolute, keywords.cosines(view, query.text), weight)
    # To make room for mentions is to lower the other cases, which a least score would then drop.
    raises = query.ranking.strategy == "auto" and query.ranking.min_score is None
    if scores and raises and legs.keys() - {DENSE}:
        mentions = Mentions(route, store.schema, alone=len(legs) == 1)
        if shares := mentions.among(view, {x for hits in scores.listed.values() for x in hits}):
            scores.add_mentions(shares, mentions.weight)
            route = route._replace(reason=f"{route.reason}; cases with what it names were raised")
    lap("search")
    return Answer(route, scores, not failures and route.strategy != "cascading", warnings)


def _broken(searcher: Searcher, legs: Legs) -> dict[str, Unavailable]:
    """A batch fails as a whole, so each leg is tried alone."""
    broken = {}
    for leg, vector in legs.items():
        try:
            searcher.best({leg: vector}, 1)
        except Unavailable as error:
            broken[leg] = error
    return broken
