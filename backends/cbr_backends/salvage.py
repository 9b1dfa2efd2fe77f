"""All that can still be read from a folder. Nothing in the folder is changed."""

from pathlib import Path

import attrs

from cbr.core import own_vectors
from cbr.core.backend import Key, Point
from cbr.errors import NotFound, Unavailable
from cbr_backends import inspection, layout, shard_files, shard_log, snapshot_cache
from cbr_backends.folder import Folder
from cbr_backends.manifest import Manifest


@attrs.define
class Salvage:
    header: str | None = None
    """None if it is missing, or fails its checksum."""
    points: dict[str, Point] = attrs.field(factory=dict)
    """By their ids in Qdrant, without vectors."""
    copies: list[memoryview] = attrs.field(factory=list)
    """The partitions' snapshots, where those are intact."""
    expected: int | None = None
    """How many points the folder was closed with."""
    stored: int = 0
    """How many places of the segments are in use, whether or not they can be read."""
    unreadable: list[Key | None] = attrs.field(factory=list)
    """For each harmed point, the key of its case, if that is still legible."""
    faults: list[str] = attrs.field(factory=list)

    def take(self, point: Point) -> None:
        """Of two versions of a point, the later one stays."""
        id = layout.plain_id(point.address)
        if id not in self.points or self.points[id].stamp <= point.stamp:
            self.points[id] = point


def _read_segments(shard: Path, salvage: Salvage) -> None:
    for segment in shard_files.segments(shard):
        for place, fields in segment.payloads():
            salvage.stored += 1
            point = None
            if layout.is_intact(fields):
                thin = fields[layout.BODY].startswith(own_vectors.THIN)
                point = layout.checked_point(fields, segment.dense(place) if thin else None)
            if point:
                salvage.take(point)
            else:
                salvage.unreadable.append(layout.legible_key(fields))


def _replay_log(shard: Path, salvage: Salvage) -> None:
    for change in shard_log.changes(shard):
        if change.payload is None:
            if salvage.points.pop(change.id, None) is not None:
                salvage.stored -= 1
        elif point := layout.checked_point(change.payload, change.dense):
            salvage.take(point)


def _read_header(folder: Folder, salvage: Salvage) -> None:
    if not folder.header.exists():
        salvage.faults.append(f"{folder.header.name} is missing")
        return
    try:
        salvage.header = folder.read_header()
    except Unavailable:
        salvage.faults.append(f"{folder.header.name} has changed")


def read(path: Path) -> Salvage:
    folder = Folder(path, wait=3.0)
    salvage = Salvage()
    if not (folder.header.exists() or folder.shard.exists()):
        raise NotFound(f"There is no case base at {path}. Check the location.")
    folder.lock()
    try:
        with folder.explained():
            shard = folder.current_shard()
            manifest = Manifest(shard)
            _read_header(folder, salvage)
            salvage.expected = manifest.points
            salvage.faults += inspection.faults(shard, manifest)
            _read_segments(shard, salvage)
            if folder.left_open and not manifest.exists:
                _replay_log(shard, salvage)
            salvage.copies = snapshot_cache.sealed_copies(folder)
    finally:
        folder.unlock()
    return salvage
