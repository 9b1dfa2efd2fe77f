"""Text legs on a server, within the limits of its strict mode."""

from collections.abc import Iterator
from typing import Any

from qdrant_client import models

from cbr.core.backend import BM25, DENSE, RRF_K, Hits, Key, Search, Selection, Sparse, fused, idf
from cbr_backends import layout
from cbr_backends.collection import Collection

DIALECT = layout.Dialect(
    models, range_class=models.Range, has_id=lambda ids: models.HasIdCondition(has_id=ids)
)
_NOTHING = Selection(("header",))
"""No point of this kind has a vector."""
NO_BODY = models.PayloadSelectorExclude(exclude=[layout.BODY])


class Searcher:
    def __init__(self, collection: Collection, consistency: Any) -> None:
        self._collection = collection
        self._consistency = consistency

    def _legs(self, search: Search) -> list[dict[str, Any]]:
        terms = self._collection.terms
        dialect = DIALECT.listing(terms.listed)
        wanted = dialect.searching(search)
        corpus = dialect.corpus(search)
        legs = dict(search.legs)
        keywords = legs.get(BM25)
        if terms.sharded and isinstance(keywords, Sparse):
            # The query has its IDF already. With no corpus, every shard multiplies by one figure.
            corpus = dialect.selecting(_NOTHING)
            legs[BM25] = keywords._replace(values=[x / idf(0, 0) for x in keywords.values])
        statistics = models.IdfCorpusParams(corpus=corpus)
        return [
            {
                "query": dialect.vector(vector),
                "using": name,
                # The index of a sparse vector loses nothing, so that leg need not insist.
                "params": models.SearchParams(
                    exact=terms.exact or name == DENSE, idf=statistics if name == BM25 else None
                ),
                "filter": wanted,
                "limit": min(search.limit, terms.hits),
            }
            for name, vector in legs.items()
        ]

    def _send(self, requests: list[models.QueryRequest]) -> list[list[models.ScoredPoint]]:
        name = self._collection.name
        terms = self._collection.terms
        answers = self._collection.call(
            lambda client: client.query_batch_points(
                name, requests, consistency=self._consistency, timeout=terms.timeout
            )
        )
        return [answer.points for answer in answers]

    def _paged(self, leg: dict[str, Any], limit: int) -> Iterator[tuple[Key, float]]:
        for offset in range(0, limit, leg["limit"]):
            asked: dict[str, Any] = leg | {
                "offset": offset,
                "limit": min(leg["limit"], limit - offset),
            }
            (points,) = self._send([models.QueryRequest(**asked, with_payload=NO_BODY)])
            yield from ((layout.key_of(point), point.score) for point in points)
            if len(points) < asked["limit"]:
                return

    def search(self, search: Search) -> Hits:
        legs = self._legs(search)
        terms = self._collection.terms
        most = search.limit * (len(legs) if search.fusion else 1)
        if most > terms.hits or len(legs) + bool(search.fusion) > terms.searches:
            hits = {leg["using"]: dict(self._paged(leg, search.limit)) for leg in legs}
            return Hits(hits, fused(hits.values(), search.fusion))
        requests = [models.QueryRequest(**leg, with_payload=NO_BODY) for leg in legs]
        if search.fusion:
            # Qdrant ranks from 0, so its k of 61 is the textbook 60.
            rrf = models.RrfQuery(rrf=models.Rrf(k=RRF_K + 1))
            dbsf = models.FusionQuery(fusion=models.Fusion.DBSF)
            requests.append(
                models.QueryRequest(
                    query=rrf if search.fusion == "rrf" else dbsf,
                    prefetch=[models.Prefetch(**leg) for leg in legs],
                    limit=most,
                    with_payload=NO_BODY,
                )
            )
        answers = self._send(requests)
        known = {point.id: layout.key_of(point) for answer in answers for point in answer}
        scored = [[(point.id, point.score) for point in answer] for answer in answers]
        return layout.hits(search, scored, known)
