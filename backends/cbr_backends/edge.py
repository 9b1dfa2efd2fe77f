"""Qdrant in this process, in a folder."""

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import qdrant_edge as edge

from cbr.core.backend import BM25, DENSE, RRF_K, Address, Hits, Point, Search, Selection
from cbr.core.locks import LockTable, ScopeLock, Use
from cbr.errors import Unavailable, listing
from cbr_backends import inspection, layout, manifest, shards, sparse_files
from cbr_backends.compaction import Compaction
from cbr_backends.flushing import Flusher
from cbr_backends.folder import Folder, bytes_in
from cbr_backends.shards import Operation
from cbr_backends.snapshot_cache import FolderSnapshots

_PAGE = 4096
_REVIEW_BYTES = 16 << 20  # After each so many, it is asked whether a compaction is due.
_DIALECT = layout.Dialect(
    edge, range_class=edge.RangeFloat, has_id=lambda ids: edge.HasIdCondition(set(ids))
)
_NO_BODY = edge.PayloadSelector.Exclude([layout.BODY])
_NOT_IN_SNAPSHOTS = frozenset({"decision", "evidence", "receipt", "tombstone"})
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
            with self._turn():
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

    shared = replicated = sharded = False

    def __init__(self, path: str | os.PathLike[str], *, wait: float = 3.0) -> None:
        self.name = str(path)
        self._folder = Folder(Path(path).expanduser(), wait)
        self._loaded: edge.EdgeShard | None = None
        self._snapshot_cache: FolderSnapshots | None = None
        self._compaction = Compaction(self._folder)
        self._flusher = Flusher(self._folder.shard)
        self._unreviewed = self._written = 0
        self._used = self._closing = False
        self._locks = LockTable()
        _open.add(self)

    def _turn(self) -> ScopeLock:
        """A write may swap the shard for its copy. With a plain lock, one thread could hog it."""
        return self._locks.lock(Use.ALONE, ())

    @property
    def snapshot_cache(self) -> FolderSnapshots:
        if self._snapshot_cache is None:
            with self._turn():
                self._folder.lock()
                self._snapshot_cache = self._snapshot_cache or FolderSnapshots(self._folder)
        return self._snapshot_cache

    def _load(self) -> edge.EdgeShard:
        snapshot_cache = self.snapshot_cache
        self._folder.need_room_to_open()
        with self._folder.explained():
            shard = self._folder.current_shard()
            listed = manifest.Manifest(shard)
            # A shard that this handle has used before is a copy that it has just made.
            if not self._used and (faults := inspection.faults(shard, listed)):
                raise self._folder.damaged(listing(faults, 3))
            listed.withdraw()
        snapshot_cache.unseal()
        self._folder.ready_shard()
        try:
            loaded = edge.EdgeShard.load(str(self._folder.shard))
        except BaseException as error:
            if not _is_failure(error):
                raise
            raise self._folder.system_fault(error) or self._folder.damaged(error) from error
        self._used = self._folder.left_open = True
        return loaded

    @property
    def _shard(self) -> edge.EdgeShard:
        """Loaded on first use, for a query may be answered from a snapshot alone."""
        if self._loaded is None:
            self._folder.lock()
            crashed = self._folder.left_open and not self._used
            self._loaded = self._load()
            if crashed:  # Programs that are always killed would otherwise never tidy up.
                shards.flush(self._loaded, self._folder.shard)
                if self._compaction.is_worth_it(self._loaded, 0):
                    self._try_compacting(self._compaction.finish)
                return self._shard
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
        self._folder.need_room_for_shard(0, "a new base")
        self._folder.start_staging()
        shard = shards.create(self._folder.staging, layout.indexes(identity_fields))
        shard.flush()
        shard.close()
        self._folder.write_header(header)

    def write_header(self, header: str) -> None:
        self._folder.write_header(header)

    @_explained
    def add_dense(self, dimension: int) -> None:
        """The header has no dimension yet, so vectors of another size are from a call cut short."""
        self.count(Selection(("journal",)))  # Loads the shard, which replays its log.
        if shards.dimension(self._folder.shard) not in (None, dimension):
            self._update(Operation.delete_vector_name(DENSE), layout.POINT_BYTES)
        self._update(shards.dense_vector(dimension), layout.POINT_BYTES)
        self.flush()

    def _update(self, operation: Operation, size: int, count: int = 1) -> None:
        self._folder.need_room(size)
        try:
            self._shard.update(operation)
            self._unreviewed += size
            self._written += count
            if self._compaction.under_way:
                self._try_compacting(lambda shard: self._compaction.follow(shard, operation, count))
        except BaseException:
            self._compaction.give_up()  # The copy may lack some of it.
            raise
        if self._loaded is not None:  # Or else a flushed copy has just taken its place.
            self._flusher.wrote(self._loaded, size)
        if self._unreviewed > _REVIEW_BYTES:
            self._compact_if_due()

    def _compact_if_due(self) -> None:
        self._unreviewed = 0
        if not self._compaction.under_way and self._compaction.is_due(self._shard):
            self._try_compacting(self._compaction.begin)

    def _try_compacting(self, step: Callable[[edge.EdgeShard], bool]) -> None:
        """A step of compaction. If it fails the base is as it was, so the caller's work stands."""
        try:
            if step(self._shard):
                self._swap_shards()
        except BaseException as error:
            if not _is_failure(error) and not isinstance(error, Unavailable | OSError):
                raise

    def _swap_shards(self) -> None:
        self._flusher.reset()
        try:
            self._shard.close()
        finally:  # Ctrl-C during a call of Edge's is raised as that returns.
            self._loaded = None
        self._unreviewed = self._written = 0
        self._folder.make_way()
        self._folder.ready_shard()

    @_explained
    def compact(self) -> int:
        shard = self._shard
        before = bytes_in(self._folder.path)
        self._compaction.give_up()  # It holds what was removed since it began.
        with self._folder.explained():
            self._compaction.finish(shard)
        self._swap_shards()
        self._folder.need_leftovers_gone(self.snapshot_cache.sweep())
        return max(0, before - bytes_in(self._folder.path))

    def write(self, points: Sequence[Point]) -> None:
        self._upsert(points, None)

    def replace(self, points: Sequence[Point], stamps: range, *, insert: bool = True) -> None:
        self._upsert(
            points, _DIALECT.stamped(stamps), None if insert else edge.UpdateMode.UpdateOnly
        )

    @_explained
    def _upsert(
        self,
        points: Sequence[Point],
        condition: edge.Filter | None,
        mode: edge.UpdateMode | None = None,
    ) -> None:
        stored = [
            edge.Point(
                layout.plain_id(point.address),
                _DIALECT.vectors(point),
                layout.checked_payload(point),
            )
            for point in points
        ]
        self.snapshot_cache.note_writes(
            [x.partition for x in points if x.kind not in _NOT_IN_SNAPSHOTS]
        )
        size = sum(map(layout.size, points))
        self._update(Operation.upsert_points(stored, condition, mode), size, len(points))

    @_explained
    def latest(self, addresses: Sequence[Address]) -> int:
        ids: list[Any] = [layout.point_id(address) for address in addresses]
        found = layout.points(self._shard.retrieve(ids, _NO_BODY, False))
        return max((point.stamp for point in found), default=0)

    @_explained
    def remove(self, addresses: Sequence[Address]) -> None:
        ids: list[Any] = [layout.point_id(address) for address in addresses]
        self.snapshot_cache.note_writes([address.partition for address in addresses])
        self._update(Operation.delete_points(ids), layout.POINT_BYTES * len(ids), len(ids))

    @_explained
    def discard(self, selection: Selection) -> None:
        if not _NOT_IN_SNAPSHOTS.issuperset(selection.kinds):
            self.snapshot_cache.clear()
        self._update(
            Operation.delete_points_by_filter(_DIALECT.selecting(selection)), layout.POINT_BYTES
        )

    @_explained
    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        ids: list[Any] = [layout.point_id(address) for address in addresses]
        return layout.fetched(self._shard.retrieve(ids, True, vectors), vectors, self)

    @_explained
    def _page(
        self, selection: Selection, bodies: bool, size: int, offset: Any
    ) -> tuple[list[Point], Any]:
        wanted = _DIALECT.selecting(selection)
        request = edge.ScrollRequest(offset, size, wanted, bodies or _NO_BODY, with_vector=False)
        found, offset = self._shard.scroll(request)
        return layout.whole(layout.points(found), self), offset

    def scroll(
        self, selection: Selection, *, bodies: bool = True, limit: int | None = None
    ) -> Iterator[list[Point]]:
        size = min(limit or _PAGE, _PAGE)
        return layout.pages(functools.partial(self._page, selection, bodies, size))

    def _kind_counts(self) -> dict[Any, int] | None:
        """The index's own tally, which takes no time. None unless it adds up to the live points."""
        hits = self._shard.facet(edge.FacetRequest("kind", exact=False)).hits
        counts = {hit.value: hit.count for hit in hits}
        return counts if sum(counts.values()) == self._shard.info().points_count else None

    @_explained
    def count(self, selection: Selection) -> int:
        by_kind_alone = selection == Selection(selection.kinds, (None,) * len(selection.scope))
        if by_kind_alone and (counts := self._kind_counts()):
            return sum(counts.get(kind, 0) for kind in selection.kinds)
        return self._shard.count(edge.CountRequest(True, _DIALECT.selecting(selection)))

    @_explained
    def search(self, search: Search) -> Hits:
        wanted = _DIALECT.searching(search)
        idf = edge.IdfParams(_DIALECT.corpus(search))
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
        if self._loaded is not None:
            self._flusher.flush(self._loaded)
        if self._unreviewed:
            self._compact_if_due()

    def _close_shard(self) -> None:
        self._flusher.reset()
        if self._loaded is not None:
            with contextlib.suppress(Exception):  # It is closed already, if Ctrl-C came between.
                self._loaded.close()
            self._loaded = None

    def _settle(self, snapshot_cache: FolderSnapshots) -> None:
        """Close the shard, and leave it tidy, with a record of what it holds."""
        finished = not self.count(Selection(("journal",), since=1))
        self.flush()
        points = self._shard.info().points_count
        if self._compaction.under_way or self._compaction.is_worth_it(self._shard, self._written):
            self._try_compacting(self._compaction.finish)
        if self._loaded is not None:
            self._loaded.close()
        sparse_files.release_zeros(self._folder.current_shard())
        with contextlib.suppress(OSError, Unavailable):  # The next opening reads each record.
            self._folder.sign_header()
            manifest.write(self._folder.current_shard(), points)
        snapshot_cache.sweep()
        if finished:
            snapshot_cache.seal()
        self._folder.left_open = False

    @_explained
    def close(self) -> None:
        """If it is cut short, the next call lets go of the folder as after a crash."""
        try:
            if self._snapshot_cache is not None and self._used and not self._closing:
                self._closing = True
                self._settle(self._snapshot_cache)
        finally:
            self._compaction.give_up()
            self._close_shard()
            self._snapshot_cache = None
            self._used = self._closing = False
            self._folder.unlock()
