"""A Qdrant server or cluster, through qdrant-client."""

import collections
import copy
import functools
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal
from urllib.parse import urlsplit

from qdrant_client import QdrantClient, models

from cbr.errors import InputError, Unavailable, show
from cbr.protocols import BM25, DENSE, RRF_K, SPLADE, Address, Hits, Point, Search, Selection
from cbr_backends import layout
from cbr_backends.calls import Caller

_PAGE = 1000
_REQUEST_BYTES = 4 << 20  # Qdrant stops at 32 MB, and escaping can make a body six times as long.
_HEADER_KEY = "cbr"
_DIALECT = layout.Dialect(
    models, range_class=models.Range, has_id=lambda ids: models.HasIdCondition(has_id=ids)
)
_KEYWORD, _INTEGER = models.KeywordIndexType.KEYWORD, models.IntegerIndexType.INTEGER
_INDEXES: dict[layout.Index, Any] = {
    "keyword": models.KeywordIndexParams(type=_KEYWORD),
    "tenant": models.KeywordIndexParams(type=_KEYWORD, is_tenant=True),
    "integer": models.IntegerIndexParams(type=_INTEGER, lookup=False, range=True),
}
_NO_BODY = models.PayloadSelectorExclude(exclude=[layout.BODY])


def _batches(points: Sequence[Point]) -> Iterator[list[Point]]:
    batch: list[Point] = []
    size = 0
    for point in points:
        weight = layout.size(point) + 2 * len(point.id) + sum(map(len, point.partition))
        if batch and size + weight > _REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(point)
        size += weight
    if batch:
        yield batch


class QdrantBackend:
    """One collection on a Qdrant server or cluster, for `cbr.open`.

    Args:
        client: The server's http(s):// address, or a `QdrantClient` that you keep and close.
        collection: The collection's name.
        api_key: The server's key; by default the variable QDRANT_API_KEY.
        token: In place of a key, a function that returns a JWT for each request.
        timeout: The seconds to wait for each request.
        shards: The number of shards, if the collection is created.
        replicas: The number of copies of each shard, if the collection is created.
        write_consistency: How many copies must confirm a write, if the collection is created.
        read_consistency: How many copies each read asks.
        write_ordering: Qdrant's ordering guarantee for each write.
        retries: How many more times a time-out, a 429 or a 5xx is tried.
        backoff: The seconds before the first retry. Each later wait is twice as long.

    Raises:
        InputError: The address or the collection's name is malformed, or a key is given with a
            client.
    """

    shared = True
    shelf = None

    def __init__(
        self,
        client: QdrantClient | str,
        collection: str = "cbr",
        *,
        api_key: str | None = None,
        token: Callable[[], str] | None = None,
        timeout: float = 30,
        shards: int | None = None,
        replicas: int | None = None,
        write_consistency: int | None = None,
        read_consistency: int | Literal["majority", "quorum", "all"] | None = None,
        write_ordering: Literal["weak", "medium", "strong"] | None = None,
        retries: int = 4,
        backoff: float = 0.2,
    ) -> None:
        self._secrets: collections.deque[str] = collections.deque(maxlen=64)
        self._owned = isinstance(client, str)
        self._address = client if isinstance(client, str) else "the given client"
        if isinstance(client, str):
            client = self._connect(client, api_key, token, timeout)
        elif api_key or token:
            raise InputError("Give api_key or token to the QdrantClient that you pass.")
        self._client = client
        self._call = Caller(self._address, retries, backoff, lambda: tuple(self._secrets))
        self._creation: dict[str, Any] = {
            "shard_number": shards,
            "replication_factor": replicas,
            "write_consistency_factor": write_consistency,
        }
        self._read: dict[str, Any] = {"consistency": read_consistency}
        ordering = write_ordering and models.WriteOrdering(write_ordering)
        self._write: dict[str, Any] = {"wait": True, "ordering": ordering}
        self._choose(collection)

    def _connect(
        self, url: str, api_key: str | None, token: Callable[[], str] | None, timeout: float
    ) -> QdrantClient:
        def secret(text: str) -> str:
            if not (text.isascii() and text.strip().isprintable()):
                raise InputError("The API key or token has characters that a header cannot carry.")
            if text not in self._secrets:
                self._secrets.append(text)
            return text.strip()

        try:
            parts = urlsplit(url)
            plain = parts.hostname and not (parts.username or parts.password or parts.query)
            if not plain or parts.port == 0:
                raise ValueError
        except ValueError:
            raise InputError(
                "A Qdrant address looks like http://localhost:6333, with no user, password or "
                "query. Pass a key as api_key, or in the variable QDRANT_API_KEY."
            ) from None
        api_key = api_key or (None if token else os.environ.get("QDRANT_API_KEY"))
        return QdrantClient(
            url=url,
            api_key=secret(api_key) if api_key else None,
            auth_token_provider=(lambda: secret(token())) if token else None,
            timeout=math.ceil(timeout),
            check_compatibility=False,
        )

    def _choose(self, collection: str) -> None:
        if not isinstance(collection, str) or not re.fullmatch(r"\w[\w.-]{0,254}", collection):
            raise InputError(
                f"collection is {show(collection)}. Use letters, digits, dots and dashes."
            )
        self._collection = collection
        self.name = f"collection {show(collection)} at {self._address}"

    def with_collection(self, collection: str) -> "QdrantBackend":
        other = copy.copy(self)
        other._choose(collection)
        return other

    def _exists(self) -> bool:
        return self._call(self._client.collection_exists, self._collection)

    def read_header(self) -> str | None:
        if not self._exists():
            return None
        info = self._call(self._client.get_collection, self._collection)
        metadata = info.config.metadata or {}
        if _HEADER_KEY not in metadata:
            raise InputError(f"The {self.name} is not a case base. Choose another collection.")
        # A creation that was cut short leaves the header and not all the indexes.
        if pending := metadata.get("cbr_pending"):
            self._index(int(pending) - 1)
        return str(metadata[_HEADER_KEY])

    def create(self, header: str, identity_fields: int) -> None:
        sparse = {
            BM25: models.SparseVectorParams(modifier=models.Modifier.IDF),
            SPLADE: models.SparseVectorParams(),
        }
        try:
            self._call(
                self._client.create_collection,
                self._collection,
                vectors_config={},
                sparse_vectors_config=sparse,
                hnsw_config=models.HnswConfigDiff(m=0),  # Searches are exact; a graph would idle.
                metadata={_HEADER_KEY: header, "cbr_pending": identity_fields + 1},
                **self._creation,
            )
        except (Unavailable, ValueError):
            if not self._exists():  # Otherwise another handle, or an earlier try, made it.
                raise

    def _index(self, identity_fields: int) -> None:
        for key, index in layout.indexes(identity_fields).items():
            self._call(self._client.create_payload_index, self._collection, key, _INDEXES[index])
        self._call(self._client.update_collection, self._collection, metadata={"cbr_pending": 0})

    def write_header(self, header: str) -> None:
        self._call(self._client.update_collection, self._collection, metadata={_HEADER_KEY: header})

    def add_dense(self, dimension: int) -> None:
        dense = models.DenseVectorConfig(size=dimension, distance=models.Distance.COSINE)
        config = models.DenseVectorNameConfig(dense=dense)
        info = self._call(self._client.get_collection, self._collection)
        if DENSE not in dict(info.config.params.vectors or {}):
            self._call(self._client.create_vector_name, self._collection, DENSE, config)

    def write(self, points: Sequence[Point]) -> None:
        self._upsert(points)

    def replace(self, points: Sequence[Point], stamps: range) -> None:
        self._upsert(points, update_filter=_DIALECT.stamped(stamps))

    def _upsert(self, points: Sequence[Point], **condition: Any) -> None:
        for batch in _batches(points):
            stored = [
                models.PointStruct(
                    id=layout.point_id(point.address),
                    vector=_DIALECT.vectors(point),
                    payload=layout.payload(point),
                )
                for point in batch
            ]
            self._call(self._client.upsert, self._collection, stored, **self._write, **condition)

    def _ids(self, addresses: Sequence[Address]) -> Iterator[list[Any]]:
        for start in range(0, len(addresses), _PAGE):
            yield [layout.point_id(address) for address in addresses[start : start + _PAGE]]

    def remove(self, addresses: Sequence[Address]) -> None:
        for ids in self._ids(addresses):
            chosen = models.PointIdsList(points=ids)
            self._call(self._client.delete, self._collection, chosen, **self._write)

    def discard(self, selection: Selection) -> None:
        chosen = models.FilterSelector(filter=_DIALECT.selecting(selection))
        self._call(self._client.delete, self._collection, chosen, **self._write)

    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        found = []
        for ids in self._ids(addresses):
            found += self._call(
                self._client.retrieve, self._collection, ids, with_vectors=vectors, **self._read
            )
        return layout.fetched(found, vectors, self)

    def _page(self, selection: Selection, bodies: bool, offset: Any) -> tuple[list[Point], Any]:
        found, offset = self._call(
            self._client.scroll,
            self._collection,
            _DIALECT.selecting(selection),
            limit=_PAGE,
            offset=offset,
            with_payload=bodies or _NO_BODY,
            **self._read,
        )
        return layout.whole(layout.points(found), self), offset

    def scroll(self, selection: Selection, *, bodies: bool = True) -> Iterator[list[Point]]:
        return layout.pages(functools.partial(self._page, selection, bodies))

    def count(self, selection: Selection) -> int:
        wanted = _DIALECT.selecting(selection)
        return self._call(self._client.count, self._collection, wanted, exact=True).count

    def search(self, search: Search) -> Hits:
        wanted = _DIALECT.searching(search)
        idf = models.IdfCorpusParams(corpus=_DIALECT.corpus(search))
        legs: list[dict[str, Any]] = [
            {
                "query": _DIALECT.vector(vector),
                "using": name,
                "params": models.SearchParams(exact=True, idf=idf if name == BM25 else None),
                "filter": wanted,
                "limit": search.limit,
            }
            for name, vector in search.legs.items()
        ]
        requests = [models.QueryRequest(**leg, with_payload=_NO_BODY) for leg in legs]
        if search.fusion:
            # Qdrant ranks from 0, so its k of 61 is the textbook 60.
            rrf = models.RrfQuery(rrf=models.Rrf(k=RRF_K + 1))
            dbsf = models.FusionQuery(fusion=models.Fusion.DBSF)
            requests.append(
                models.QueryRequest(
                    query=rrf if search.fusion == "rrf" else dbsf,
                    prefetch=[models.Prefetch(**leg) for leg in legs],
                    limit=search.limit * len(legs),
                    with_payload=_NO_BODY,
                )
            )
        answers = self._call(
            self._client.query_batch_points, self._collection, requests, **self._read
        )
        known = {x.id: layout.key_of(x) for answer in answers for x in answer.points}
        scored = [[(point.id, point.score) for point in answer.points] for answer in answers]
        return layout.hits(search, scored, known)

    def flush(self) -> None:
        """The server flushes on its own schedule."""

    def compact(self) -> int:
        """The server does so by itself."""
        return 0

    def close(self) -> None:
        if self._owned:
            self._client.close()
