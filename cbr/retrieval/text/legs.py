"""The text side of a query: plan, encode, search, and carry on if a leg fails."""

from collections.abc import Callable, Iterable

import attrs

from cbr.core.backend import BM25, DENSE, Sparse, Vector
from cbr.errors import Unavailable
from cbr.index.cache import View
from cbr.retrieval.text import frequencies, keywords, routing
from cbr.retrieval.text.mentions import Mentions
from cbr.retrieval.text.route import Route
from cbr.retrieval.text.scores import Blended, TextScores
from cbr.retrieval.text.searching import Legs, Searcher, TextQuery
from cbr.schema.schema import Schema
from cbr.storage import upgrading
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
    is_given = leg == DENSE and query.vector is not None
    vector = query.vector if is_given else encoders.query(leg, query.text or "")
    if leg != DENSE or vector is None:
        return vector
    dimension = store.header.dimension or store.refresh_header().dimension
    place = "The query" if is_given else f"The encoder {encoders.name(leg)}"
    need_dimension({leg: vector}, dimension, place)
    return vector if dimension else None


def _search(searcher: Searcher, route: Route, legs: Legs) -> tuple[Route, TextScores]:
    if route.strategy == "cascading" and DENSE in legs and len(legs) > 1:
        if scores := searcher.cascade(legs):
            return route, scores
        reason = f"{route.reason}; no keyword matched, so vectors answered alone"
        route = route._replace(strategy="semantic", reason=reason)
        legs = {DENSE: legs[DENSE]}
    if len(legs) > 1:
        return route, searcher.fused(legs)
    return route, searcher.single(*next(iter(legs.items())))


def answer(
    store: Store, encoders: Encoders, query: TextQuery, view: View, lap: Callable[[str], None]
) -> Answer:
    available = set(encoders.legs) if query.text else set()
    if query.vector is not None:
        available.add(DENSE)
    route = routing.choose(query.text or "", query.ranking.strategy, available)
    lap("plan")

    legs, failures = _encode_legs(store, encoders, query, route.legs)
    if not legs:  # Fall back on the legs that the route left out.
        legs, more = _encode_legs(store, encoders, query, sorted(available - failures.keys()))
        failures |= more
    terms = legs.get(BM25)
    if isinstance(terms, Sparse) and store.backend.sharded:
        legs[BM25] = frequencies.with_idf(terms, view, encoders.load(BM25))
    lap("encode")

    searcher = Searcher(store.backend, query, view)
    scores = None
    while legs and scores is None:
        try:
            route, scores = _search(searcher, route, legs)
        except Unavailable as error:
            broken = _failing_legs(searcher, legs) if len(legs) > 1 else {}
            failures |= broken or dict.fromkeys(legs, error)
            legs = {leg: vector for leg, vector in legs.items() if leg not in failures}
    if scores:
        _add_keyword_cosines(scores, query, view, legs)
        if _raise_mentions(scores, query, view, legs, route, store.schema):
            route = route._replace(reason=f"{route.reason}; cases with what it names were raised")
    lap("search")

    exact = not failures and route.strategy != "cascading"
    warnings = [failure(leg, why) for leg, why in failures.items()]
    if BM25 in legs:
        warnings += upgrading.keyword_warnings(store, query.text or "")
    return Answer(route, scores, exact, warnings)


def _encode_legs(
    store: Store, encoders: Encoders, query: TextQuery, names: Iterable[str]
) -> tuple[dict[str, Vector | None], dict[str, Unavailable]]:
    """The query's vector for each leg, and the error of each leg that could not give one."""
    legs = {}
    failures = {}
    for leg in names:
        try:
            legs[leg] = _encode(store, encoders, query, leg)
        except Unavailable as error:
            failures[leg] = error
    return legs, failures


def _add_keyword_cosines(scores: TextScores, query: TextQuery, view: View, legs: Legs) -> None:
    """On the absolute scale, keywords stand in for a dense leg, or are blended with it."""
    weight = query.ranking.keyword_weight
    if DENSE not in legs:
        scores.cosines = keywords.cosines(view, query.text or "")
    elif query.text and weight:
        scores.cosines = Blended(scores.absolute, keywords.cosines(view, query.text), weight)


def _raise_mentions(
    scores: TextScores, query: TextQuery, view: View, legs: Legs, route: Route, schema: Schema
) -> bool:
    """Raise the hits that hold what the text names, and tell whether there were any."""
    # To make room for mentions is to lower the other cases, which `min_score` would then drop.
    if query.ranking.strategy != "auto" or query.ranking.min_score is not None:
        return False
    if not legs.keys() - {DENSE}:
        return False
    mentions = Mentions(route, schema, keywords_only=len(legs) == 1)
    shares = mentions.among(view, {key for hits in scores.listed.values() for key in hits})
    if shares:
        scores.add_mentions(shares, mentions.weight)
    return bool(shares)


def _failing_legs(searcher: Searcher, legs: Legs) -> dict[str, Unavailable]:
    """A batch fails as a whole, so each leg is tried alone."""
    broken = {}
    for leg, vector in legs.items():
        try:
            searcher.best({leg: vector}, 1)
        except Unavailable as error:
            broken[leg] = error
    return broken
