"""Qdrant in this process, in a folder."""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import qdrant_edge as edge

from cbr.errors import Unavailable
from cbr.protocols import BM25, DENSE, RRF_K, SPLADE, Address, Hits, Point, Search, Selection
from cbr_backends import layout
from cbr_backends.folder import Folder

_PAGE = 4096
_FLUSH_BYTES = 16 << 20  # The write-ahead log grows until it is flushed.
_POINT_BYTES = 256  # What a point takes in the log beside its body and vectors.
_DIALECT = layout.Dialect(
    edge, range_class=edge.RangeFloat, has_id=lambda ids: edge.HasIdCondition(set(ids))
)
_INDEXES: dict[layout.Index, Any] = {
    "keyword": edge.KeywordIndexParams(),
    "tenant": edge.KeywordIndexParams(is_tenant=True),
    "integer": edge.IntegerIndexParams(lookup=False, range=True),
}
_NO_BODY = edge.PayloadSelector.Exclude([layout.BODY])
_Operation = edge.UpdateOperation
_P = ParamSpec("_P")
_T = TypeVar("_T")
_open: "weakref.WeakSet[EdgeBackend]" = weakref.WeakSet()


def _abandon_in_child() -> None:
    """A forked child must not flush or unlock its parent's base when it exits."""
    for backend in _open:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(backend))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_in_child)


def _is_failure(error: BaseException) -> bool:
    """Edge raises plain `Exception`, and a Rust panic is a `BaseException`."""
    return type(error) is Exception or type(error).__name__ == "PanicException"


def _explained(
    method: Callable[Concatenate["EdgeBackend", _P], _T],
) -> Callable[Concatenate["EdgeBackend", _P], _T]:
    @functools.wraps(method)
    def call(self: "EdgeBackend", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return method(self, *args, **kwargs)
        except BaseException as error:
            if not _is_failure(error):
                raise
            other = Unavailable(f"The embedded Qdrant in {self.name} failed: {error}")
            raise self._folder.system_fault(error) or other from error

    return call


class EdgeBackend:
    """Qdrant inside this process, for `cbr.open`. One handle holds the folder at a time.

    Args:
        path: The folder.
        wait: The seconds to wait for another holder, before `cbr.open` raises `Unavailable`.
    """

    shared = False

    def __init__(self, path: str | os.PathLike[str], *, wait: float = 3.0) -> None:
        self.name = str(path)
        self._folder = Folder(Path(path).expanduser(), wait)
        self._loaded: edge.EdgeShard | None = None
        self._unflushed = 0
        _open.add(self)

    @property
    def _shard(self) -> edge.EdgeShard:
        if self._loaded is None:
            self._folder.lock()
            self._folder.finish_draft()
            try:
                self._loaded = edge.EdgeShard.load(str(self._folder.shard))
            except BaseException as error:
                if not _is_failure(error):
                    raise
                raise self._folder.system_fault(error) or self._folder.damaged(error) from error
        return self._loaded

    def read_header(self) -> str | None:
        if not self._folder.holds_base():
            return None
        self._folder.lock()
        return self._folder.read_header()

    @_explained
    def create(self, header: str, identity_fields: int) -> None:
        self._folder.lock()
        if self._folder.holds_base():
            return
        self._folder.need_room(0)
        self._folder.start_draft()
        sparse = {
            BM25: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf),
            SPLADE: edge.EdgeSparseVectorParams(),
        }
        config = edge.EdgeConfig(sparse_vectors=sparse, wal_enabled=True)
        shard = edge.EdgeShard.create(str(self._folder.draft), config)
        for key, index in layout.indexes(identity_fields).items():
            shard.update(_Operation.create_field_index(key, _INDEXES[index]))
        shard.flush()
        shard.close()
        self._folder.write_header(header)

    def write_header(self, header: str) -> None:
        self._folder.write_header(header)

    @_explained
    def add_dense(self, dimension: int) -> None:
        self._update(_Operation.create_dense_vector(DENSE, dimension, edge.Distance.Cosine), 0)
        self.flush()

    def _update(self, operation: edge.UpdateOperation, size: int) -> None:
        self._folder.need_room(size)
        self._shard.update(operation)
        self._unflushed += size + _POINT_BYTES
        if self._unflushed > _FLUSH_BYTES:
            self.flush()

    def write(self, points: Sequence[Point]) -> None:
        self._upsert(points, None)

    def replace(self, points: Sequence[Point], stamps: range) -> None:
        self._upsert(points, _DIALECT.stamped(stamps))

    @_explained
    def _upsert(self, points: Sequence[Point], condition: edge.Filter | None) -> None:
        stored = [
            edge.Point(
                layout.plain_id(point.address), _DIALECT.vectors(point), layout.payload(point)
            )
            for point in points
        ]
        self._update(_Operation.upsert_points(stored, condition), sum(map(layout.size, points)))

    @_explained
    def remove(self, addresses: Sequence[Address]) -> None:
        ids: list[Any] = [layout.point_id(address) for address in addresses]
        self._update(_Operation.delete_points(ids), _POINT_BYTES * len(ids))

    @_explained
    def discard(self, selection: Selection) -> None:
        self._update(_Operation.delete_points_by_filter(_DIALECT.selecting(selection)), 0)

    @_explained
    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        ids: list[Any] = [layout.point_id(address) for address in addresses]
        return layout.fetched(self._shard.retrieve(ids, True, vectors), vectors)

    @_explained
    def _page(self, selection: Selection, bodies: bool, offset: Any) -> tuple[list[Point], Any]:
        wanted = _DIALECT.selecting(selection)
        request = edge.ScrollRequest(offset, _PAGE, wanted, bodies or _NO_BODY, with_vector=False)
        found, offset = self._shard.scroll(request)
        return layout.points(found), offset

    def scroll(self, selection: Selection, *, bodies: bool = True) -> Iterator[list[Point]]:
        return layout.pages(functools.partial(self._page, selection, bodies))

    @_explained
    def count(self, selection: Selection) -> int:
        return self._shard.count(edge.CountRequest(True, _DIALECT.selecting(selection)))

    @_explained
    def search(self, search: Search) -> Hits:
        wanted, idf = _DIALECT.searching(search), edge.IdfParams(_DIALECT.corpus(search))
        legs: list[dict[str, Any]] = [
            {
                "query": edge.Query.Nearest(_DIALECT.vector(vector), name),
                "params": edge.SearchParams(exact=True, idf=idf if name == BM25 else None),
                "filter": wanted,
                "limit": search.limit,
            }
            for name, vector in search.legs.items()
        ]
        requests = [edge.QueryRequest(**leg, with_payload=False) for leg in legs]
        if search.fusion:
            # Qdrant ranks from 0, so its k of 61 is the textbook 60.
            fusions: Any = edge.Fusion
            fusion = fusions.Rrf(RRF_K + 1) if search.fusion == "rrf" else fusions.Dbsf()
            prefetches = [edge.Prefetch(**leg) for leg in legs]
            everything = search.limit * len(legs)  # Edge orders fused ties at random.
            requests.append(
                edge.QueryRequest(everything, None, fusion, prefetches, with_payload=False)
            )
        answers: Any = self._shard.query_batch(edge.QueryBatchRequest(requests))
        scored = [[(point.id.int, point.score) for point in answer] for answer in answers]
        # Reading payloads costs more than the search, so each is read once for all the answers.
        ids: list[Any] = [f"{id:032x}" for id in {id for answer in scored for id, _ in answer}]
        found: Any = self._shard.retrieve(ids, _NO_BODY, False)
        return layout.hits(search, scored, {x.id.int: layout.key_of(x) for x in found})

    @_explained
    def flush(self) -> None:
        if self._unflushed:
            self._shard.flush()
            self._unflushed = 0

    @_explained
    def close(self) -> None:
        try:
            if self._loaded is not None:
                self.flush()
                self._loaded.close()
        finally:
            self._loaded = None
            self._folder.unlock()
