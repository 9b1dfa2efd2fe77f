"""A point as JSON, for the journal and for saved files."""

import msgspec
import numpy as np

from cbr.core.backend import Kind, Partition, Point, Sparse, Vector


class Packed(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A vector is its values as little-endian float32, after its indices if it is sparse."""

    kind: Kind
    partition: Partition
    id: str
    event: str
    stamp: int
    body: msgspec.Raw
    vectors: dict[str, tuple[bytes | None, bytes]] | None = None
    was: Kind | None = None


def _pack(vector: Vector) -> tuple[bytes | None, bytes]:
    if isinstance(vector, Sparse):
        return np.array(vector.indices, "<u4").tobytes(), np.array(vector.values, "<f4").tobytes()
    return None, vector.astype("<f4").tobytes()


def _unpack(indices: bytes | None, values: bytes) -> Vector:
    entries = np.frombuffer(values, "<f4").astype(np.float32)
    if indices is None:
        return entries
    return Sparse(np.frombuffer(indices, "<u4").tolist(), entries.tolist())


def pack(point: Point) -> Packed:
    vectors = {leg: _pack(each) for leg, each in point.vectors.items()} if point.vectors else None
    body = msgspec.Raw(point.thin_body or "null")
    return Packed(point.kind, *point.key, point.event, point.stamp, body, vectors, point.was)


def unpack(packed: Packed) -> Point:
    vectors = {leg: _unpack(*each) for leg, each in (packed.vectors or {}).items()} or None
    body = "" if packed.was else bytes(packed.body).decode()
    point = Point(
        packed.kind,
        packed.partition,
        packed.id,
        packed.event,
        packed.stamp,
        body,
        vectors,
        packed.was,
    )
    return point.filled()
