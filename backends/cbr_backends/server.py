"""A Qdrant server or cluster, through qdrant-client."""

import concurrent.futures
import contextvars
import copy
import functools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

import msgspec
from qdrant_client import QdrantClient, models

from cbr.core import validation
from cbr.core.backend import Address, Hits, Point, Search, Selection
from cbr.errors import InputError, show
from cbr_backends import layout, nodes
from cbr_backends.calls import Caller
from cbr_backends.collection import Collection, digest
from cbr_backends.failures import Denied, Rejected
from cbr_backends.replicas import STAMP, Reader
from cbr_backends.server_search import DIALECT, NO_BODY, Searcher

_REQUEST_BYTES = 4 << 20  # Qdrant stops at 32 MB, and escaping can make a body six times as long.
_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Unset(int):
    """A default that can be told from the same number, given."""


_TIMEOUT = _Unset(30)
_TIMEOUT_AMONG_NODES = 10  # About what Qdrant itself takes to give up on a silent peer.
_COUNT = validation.integer(1)
_SETTINGS = {
    "timeout": validation.Positive,
    "retries": validation.integer(0),
    "backoff": validation.Weight,
    "shards": _COUNT,
    "replicas": _COUNT,
    "write_consistency": _COUNT,
    "read_consistency": validation.annotated(
        _COUNT | Literal["majority", "quorum", "all"],
        title='a count, "majority", "quorum" or "all"',
    ),
    "write_ordering": validation.choice("weak", "medium", "strong"),
}
_OWN_HEADER = Address("header", (), "")
"""Where the header is stored by a key that may not change the collection's metadata."""


def _batches(points: Sequence[Point], most: int) -> Iterator[list[Point]]:
    batch: list[Point] = []
    size = 0
    for point in points:
        weight = layout.size(point) + 2 * len(point.id) + sum(map(len, point.partition))
        if batch and (size + weight > _REQUEST_BYTES or len(batch) == most):
            yield batch
            batch, size = [], 0
        batch.append(point)
        size += weight
    if batch:
        yield batch


def _pages_ahead(page: Callable[[Any], tuple[list[Point], Any]]) -> Iterator[list[Point]]:
    """Follow a scroll. The server works on the next page while the caller takes in this one."""
    points, offset = page(None)
    if offset is not None:
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            while offset is not None:
                coming = pool.submit(contextvars.copy_context().run, page, offset)
                if points:
                    yield points
                points, offset = coming.result()
    if points:
        yield points


def _check(**settings: object) -> None:
    for name, value in settings.items():
        if value is not None or name in ("retries", "backoff"):
            validation.check(value, _SETTINGS[name], name)


def _on_current_terms(
    method: Callable[Concatenate["QdrantBackend", _P], _T],
) -> Callable[Concatenate["QdrantBackend", _P], _T]:
    """Strict mode may have been turned on since the handle was opened."""

    @functools.wraps(method)
    def call(self: "QdrantBackend", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        terms = self._collection.terms
        try:
            return method(self, *args, **kwargs)
        except Rejected:
            if self._collection.current_terms() == terms:
                raise
        return method(self, *args, **kwargs)

    return call


class QdrantBackend:
    """One collection on a Qdrant server or cluster, for `cbr.open`.

    Args:
        client: The server's http(s):// address, or a `QdrantClient` that you keep and close. For a
            cluster, a list with one for each node, or the addresses with commas between them.
        collection: The collection's name.
        api_key: The server's key; by default the variable QDRANT_API_KEY.
        token: In place of a key, a function that returns a JWT for each request.
        timeout: The seconds to wait for each request. Left out, it is 10 with several addresses,
            and a given client's own.
        shards: The number of shards, if the collection is created; by default one.
        replicas: The number of copies of each shard, if the collection is created.
        write_consistency: How many copies must confirm a write, if the collection is created. With
            three replicas or more, by default most of them.
        read_consistency: How many copies a read through one address asks. With several addresses
            it applies to text search alone, for points are read from two nodes anyway.
        write_ordering: Qdrant's ordering guarantee for each write; with replicas, by default
            "medium".
        retries: How many more times a time-out, a 429 or a 5xx but 507 is tried, on each node.
        backoff: The seconds before the first retry. Each later wait is twice as long.

    Raises:
        InputError: An address, the collection's name or a setting is malformed, or a key is given
            with a client.
    """

    shared = True
    snapshot_cache = None

    def __init__(
        self,
        client: QdrantClient | str | Sequence[QdrantClient | str],
        collection: str = "cbr",
        *,
        api_key: str | None = None,
        token: Callable[[], str] | None = None,
        timeout: float = _TIMEOUT,
        shards: int | None = None,
        replicas: int | None = None,
        write_consistency: int | None = None,
        read_consistency: int | Literal["majority", "quorum", "all"] | None = None,
        write_ordering: Literal["weak", "medium", "strong"] | None = None,
        retries: int = 4,
        backoff: float = 0.2,
    ) -> None:
        _check(timeout=None if timeout is _TIMEOUT else timeout, retries=retries, backoff=backoff)
        _check(shards=shards, replicas=replicas, write_consistency=write_consistency)
        _check(read_consistency=read_consistency, write_ordering=write_ordering)
        if replicas and (write_consistency or 0) > replicas:
            raise InputError(f"write_consistency is above replicas. Give {replicas} or less.")
        sources = nodes.listed(client)
        if timeout is _TIMEOUT or timeout is None:  # A request's would override a given client's.
            of_client = getattr(sources[0], "init_options", {}).get("timeout")
            timeout = of_client or (_TIMEOUT_AMONG_NODES if len(sources) > 1 else int(_TIMEOUT))
        secrets = nodes.Secrets()
        connected = nodes.connect(sources, api_key, token, timeout, secrets)
        self._call = Caller(connected, retries, backoff, secrets)
        self._timeout = timeout
        majority = replicas // 2 + 1 if replicas and replicas > 2 else None
        self._creation: dict[str, Any] = {
            "shard_number": shards or 1,
            "replication_factor": replicas,
            "write_consistency_factor": write_consistency or majority,
        }
        named = isinstance(read_consistency, str)  # Over gRPC the client takes no plain text.
        self._consistency = (
            models.ReadConsistencyType(read_consistency) if named else read_consistency
        )
        self._ordering = write_ordering
        self._version_checked = False
        self._choose(collection)

    def _choose(self, collection: str) -> None:
        if not isinstance(collection, str) or not re.fullmatch(r"\w[\w.-]{0,254}", collection):
            raise InputError(
                f"collection is {show(collection)}. Use letters, digits, dots and dashes."
            )
        addresses = ", ".join(dict.fromkeys(node.name for node in self._call.nodes))
        self.name = f"collection {show(collection)} at {addresses}"
        self._collection = Collection(self._call, collection, self.name, self._timeout)
        self._reader = Reader(self._collection, self._consistency)

    def with_collection(self, collection: str) -> "QdrantBackend":
        other = copy.copy(self)
        other._choose(collection)
        return other

    @property
    def replicated(self) -> bool:
        return self._collection.terms.replicated

    @property
    def sharded(self) -> bool:
        return self._collection.terms.sharded

    @property
    def _dialect(self) -> layout.Dialect:
        return DIALECT.listing(self._collection.terms.listed)

    def read_header(self) -> str | None:
        exists = self._collection.exists()
        if not self._version_checked:
            self._collection.need_version()
            self._version_checked = True
        if not exists:
            return None
        header = self._collection.header()
        for point in self.fetch([_OWN_HEADER]):
            replaced, newer = msgspec.json.decode(point.body)
            if replaced == digest(header):  # Or else the metadata was written later.
                return str(newer)
        return header

    def create(self, header: str, identity_fields: int) -> None:
        self._collection.create(header, identity_fields, self._creation)

    def write_header(self, header: str) -> None:
        try:
            self._collection.set_header(header)
        except Denied:
            body = msgspec.json.encode([digest(self._collection.header()), header]).decode()
            self.write([Point(*_OWN_HEADER, stamp=time.time_ns() // 1000, body=body)])
        else:
            if self.fetch([_OWN_HEADER]):
                self.remove([_OWN_HEADER])

    def add_dense(self, dimension: int) -> None:
        self._collection.add_dense(dimension)

    def _change(self, method: Literal["upsert", "delete"], what: Any, **keywords: Any) -> None:
        """Every replica must meet the writes in one order, and "strong" has no second leader."""
        ordering = self._ordering or ("medium" if self.replicated else None)
        keywords["ordering"] = ordering and models.WriteOrdering(ordering)
        keywords |= {"wait": True, "timeout": self._collection.terms.timeout}
        self._call(lambda client: getattr(client, method)(self._collection.name, what, **keywords))

    def _pages(self, addresses: Sequence[Address]) -> Iterator[list[Any]]:
        step = self._collection.terms.page
        for start in range(0, len(addresses), step):
            yield [layout.point_id(address) for address in addresses[start : start + step]]

    @_on_current_terms
    def latest(self, addresses: Sequence[Address]) -> int:
        found = (x for ids in self._pages(addresses) for x in self._reader.retrieve(ids, STAMP))
        return max((int(x.payload["stamp"]) for x in found if x.payload), default=0)

    def write(self, points: Sequence[Point]) -> None:
        self._upsert(points)

    def replace(self, points: Sequence[Point], stamps: range, *, insert: bool = True) -> None:
        mode = None if insert else models.UpdateMode.UPDATE_ONLY
        self._upsert(points, update_filter=DIALECT.stamped(stamps), update_mode=mode)

    @_on_current_terms
    def _upsert(self, /, points: Sequence[Point], **condition: Any) -> None:
        for batch in _batches(points, self._collection.terms.upserts):
            stored = [
                models.PointStruct(
                    id=layout.point_id(point.address),
                    vector=DIALECT.vectors(point),
                    payload=layout.payload(point),
                )
                for point in batch
            ]
            self._change("upsert", stored, **condition)

    @_on_current_terms
    def remove(self, addresses: Sequence[Address]) -> None:
        for ids in self._pages(addresses):
            self._change("delete", models.PointIdsList(points=ids))

    @_on_current_terms
    def discard(self, selection: Selection) -> None:
        self._change("delete", models.FilterSelector(filter=self._dialect.selecting(selection)))

    @_on_current_terms
    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        pages = (self._reader.retrieve(ids, True, vectors) for ids in self._pages(addresses))
        return layout.fetched([record for page in pages for record in page], vectors, self)

    @_on_current_terms
    def _page(
        self, selection: Selection, bodies: bool, limit: int | None, offset: Any
    ) -> tuple[list[Point], Any]:
        found, offset = self._reader.page(
            self._dialect.selecting(selection),
            lambda record: selection.has(layout.points([record])[0]),
            bodies or NO_BODY,
            offset,
            limit,
        )
        return layout.whole(layout.points(found), self), offset

    def scroll(
        self, selection: Selection, *, bodies: bool = True, limit: int | None = None
    ) -> Iterator[list[Point]]:
        owners = selection.outcomes_of
        step = self._collection.terms.listed
        follow = layout.pages if limit else _pages_ahead
        for start in range(0, len(owners or ()) or 1, step):  # To stay within strict mode.
            part = selection._replace(outcomes_of=owners and owners[start : start + step])
            yield from follow(functools.partial(self._page, part, bodies, limit))

    @_on_current_terms
    def count(self, selection: Selection) -> int:
        counted = self._reader.count(self._dialect.selecting(selection))
        return sum(map(len, self.scroll(selection, bodies=False))) if counted is None else counted

    @_on_current_terms
    def search(self, search: Search) -> Hits:
        return Searcher(self._collection, self._consistency).search(search)

    def flush(self) -> None:
        """The server flushes on its own schedule."""

    def compact(self) -> int:
        """The server does so by itself."""
        return 0

    def close(self) -> None:
        for node in self._call.nodes:
            if node.owned:
                node.client.close()
