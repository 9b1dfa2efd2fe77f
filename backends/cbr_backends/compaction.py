"""Copying a shard's points to a new one, to be rid of those that were removed.

Edge never uses the place of a removed point again. Its own `optimize` gives that back, but it holds
the interpreter for the whole of its work, and builds an index for approximate search. A copy can go
a few points at a time: both shards get every change meanwhile, and a point that is copied after its
change comes as it then is, so the two end up the same.
"""

import contextlib
import math
from typing import Any

import qdrant_edge as edge

from cbr_backends import layout, shards
from cbr_backends.flushing import Flusher
from cbr_backends.folder import Folder, bytes_in
from cbr_backends.shards import Operation

_LEAST_WASTE = 4 << 20  # Fewer bytes are not worth a copy.
_PACE = 8  # How many points are copied for each that is written.
_PAGE = 256
_ROOM_A_POINT = 16 << 10  # A generous guess.
_FLUSH_WEIGHT = 1 << 10  # The bytes that a copied point counts for.
_STEP = 64  # So many points take a few milliseconds.


class Compaction:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._copy: edge.EdgeShard | None = None
        self._offset: Any = None
        self._flusher = Flusher(folder.staging)
        self._owed = 0
        """How many points have yet to be copied to keep the pace."""

    @property
    def under_way(self) -> bool:
        return self._copy is not None

    def is_due(self, shard: edge.EdgeShard) -> bool:
        """Whether most of a shard's points have been removed, as of its last flush.

        Edge keeps a version, of eight bytes, for each point that it ever had.
        """
        segments = self._folder.shard / "segments"
        ever = sum(each.stat().st_size for each in segments.glob("*/*.versions")) // 8
        return ever > 2 * shard.info().points_count and bytes_in(segments) > _LEAST_WASTE

    def is_worth_it(self, shard: edge.EdgeShard, written: int) -> bool:
        """A looser test, for when there is time. `written` counts points since the shard opened.

        However few points live, Edge keeps up to two files of its log, of 32 MiB each, and the
        pages that were filled and freed between two flushes.
        """
        log = bytes_in(self._folder.shard / "wal")
        segments = bytes_in(self._folder.shard / "segments")
        rewritten = written > 4 * shard.info().points_count and log + segments > _LEAST_WASTE
        return rewritten or log > _LEAST_WASTE + 4 * segments or self.is_due(shard)

    def _start(self, source: edge.EdgeShard) -> edge.EdgeShard:
        segments = bytes_in(self._folder.shard / "segments")
        self._folder.need_room_for_shard(segments // 4, "compacting")
        self._folder.start_staging()
        identity_fields = sum(key[1:].isdigit() for key in source.info().payload_schema)
        self._copy = shards.create(self._folder.staging, layout.indexes(identity_fields))
        self._offset = None
        self._owed = 0
        if dimension := shards.dimension(self._folder.shard):
            self._copy.update(shards.dense_vector(dimension))
        return self._copy

    def _copy_page(self, source: edge.EdgeShard, copy: edge.EdgeShard, count: int) -> bool:
        """Copy the next `count` points, and tell whether they were the last."""
        request = edge.ScrollRequest(self._offset, count, with_payload=True, with_vector=True)
        records: Any
        records, self._offset = source.scroll(request)
        if points := [edge.Point(x.id, x.vector or {}, x.payload) for x in records]:
            self._folder.need_room(_ROOM_A_POINT * len(points), "compacting")
            copy.update(Operation.upsert_points(points))
            self._flusher.wrote(copy, _FLUSH_WEIGHT * len(points))
        return self._offset is None

    def _go_on(self, source: edge.EdgeShard, change: Operation | None, left: float) -> bool:
        try:
            copy = self._copy or self._start(source)
            if change is not None:
                copy.update(change)
            while not self._copy_page(source, copy, int(min(left, _PAGE))):
                left -= _PAGE
                if left <= 0:
                    return False
            self._flusher.reset()
            shards.flush(copy, self._folder.staging)
            copy.close()
            self._copy = None
        except BaseException:
            self.give_up()
            raise
        return True

    # Each of the next three tells whether the staged shard is now a whole copy, and closed.

    def begin(self, source: edge.EdgeShard) -> bool:
        return self._go_on(source, None, _STEP)

    def follow(self, source: edge.EdgeShard, change: Operation, count: int) -> bool:
        """Apply a change of `count` points to the copy too, and copy `_PACE` times as many.

        The share of a large change is spread over the writes that follow it.
        """
        self._owed += _PACE * max(count, 1)
        step = min(self._owed, max(_STEP, self._owed // 4))
        self._owed -= step
        return self._go_on(source, change, step)

    def finish(self, source: edge.EdgeShard) -> bool:
        return self._go_on(source, None, math.inf)

    def give_up(self) -> None:
        copy, self._copy = self._copy, None
        if copy is not None:
            self._flusher.reset()
            with contextlib.suppress(Exception):  # It is closed already, if Ctrl-C came between.
                copy.close()
            self._folder.drop_staging()
