"""Copying a shard's points to a new one, to be rid of those that were removed.

Edge never uses the place of a removed point again. Its own `optimize` gives that back, but it holds
the interpreter for the whole of its work, and builds an index for approximate search. A copy can go
a few points at a time: both shards get every change meanwhile, and a point that is copied after its
change comes as it then is, so the two end up the same.
"""

from typing import Any

import qdrant_edge as edge

from cbr_backends import layout, shards
from cbr_backends.folder import Folder, bytes_in

_LEAST_WASTE = 4 << 20  # Fewer bytes are not worth a copy.
_PACE = 8  # How many points are copied for each that is written.
_PAGE, _POINT_BYTES = 256, 16 << 10  # The second is a generous guess, to ask the disk for.
_FLUSH_POINTS = 16_384


class Compaction:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._copy: edge.EdgeShard | None = None
        self._offset: Any = None
        self._unflushed = 0

    @property
    def under_way(self) -> bool:
        return self._copy is not None

    def is_due(self, shard: edge.EdgeShard) -> bool:
        """Of a flushed shard. Edge keeps a version, of eight bytes, for each point it ever had."""
        segments = self._folder.shard / "segments"
        ever = sum(each.stat().st_size for each in segments.glob("*/*.versions")) // 8
        return ever > 2 * shard.info().points_count and bytes_in(segments) > _LEAST_WASTE

    def log_is_long(self) -> bool:
        """Edge keeps the last one or two files of its log, of 32 MiB, however few points live."""
        log, segments = (bytes_in(self._folder.shard / part) for part in ("wal", "segments"))
        return log > _LEAST_WASTE + 4 * segments

    def _start(self, source: edge.EdgeShard) -> edge.EdgeShard:
        self._folder.need_room(bytes_in(self._folder.shard / "segments") // 4, "compacting")
        self._folder.start_draft()
        identity_fields = sum(key[1:].isdigit() for key in source.info().payload_schema)
        self._copy = shards.create(self._folder.draft, layout.indexes(identity_fields))
        self._offset, self._unflushed = None, 0
        if dimension := shards.dimension(self._folder.shard):
            self._copy.update(shards.dense_vector(dimension))
        return self._copy

    def _copy_page(self, source: edge.EdgeShard, copy: edge.EdgeShard, count: int) -> bool:
        """Tells whether it was the last."""
        found: Any
        found, self._offset = source.scroll(
            edge.ScrollRequest(self._offset, count, None, True, True)
        )
        if points := [edge.Point(x.id, x.vector or {}, x.payload) for x in found]:
            self._folder.need_room(_POINT_BYTES * len(points), "compacting")
            copy.update(edge.UpdateOperation.upsert_points(points))
        self._unflushed += len(points)
        if self._offset is None or self._unflushed > _FLUSH_POINTS:
            copy.flush()
            self._unflushed = 0
        return self._offset is None

    def advance(
        self, source: edge.EdgeShard, change: edge.UpdateOperation | None, count: int | None
    ) -> bool:
        """Take in a change to `count` points, and keep ahead of it; for None, go on to the end.

        Tells whether the folder's draft is now a whole copy, and closed.
        """
        try:
            copy, left = self._copy or self._start(source), _PACE * (count or 2**62)
            if change is not None:
                copy.update(change)
            while not self._copy_page(source, copy, min(left, _PAGE)):
                if (left := left - _PAGE) <= 0:
                    return False
            copy.close()
            self._copy = None
        except BaseException:
            self.give_up()
            raise
        return True

    def give_up(self) -> None:
        copy, self._copy = self._copy, None
        if copy is not None:
            copy.close()
            self._folder.drop_draft()
