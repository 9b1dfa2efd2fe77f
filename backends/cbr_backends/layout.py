"""How points are laid out in Qdrant, and what both Qdrant backends ask of it.

A record travels as one JSON string: Qdrant's own payload numbers drift, and users' field names
could be read as paths. Identity values go under keys of our own, p0, p1 and so on.
"""

import copy
import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal

import msgspec
import numpy as np
import xxhash

from cbr.core import own_vectors
from cbr.core.arrays import Singles
from cbr.core.backend import (
    Address,
    Backend,
    Hits,
    Key,
    Kind,
    Partition,
    Point,
    Scope,
    Search,
    Selection,
    Sparse,
    Vector,
)

BODY = "body"
_CHECK, _VECTOR_CHECK = "check", "vector_check"
POINT_BYTES = 256
"""What a point takes in a log beside its body and vectors."""
_HASH = hashlib.blake2b(digest_size=16)
_encode = msgspec.json.Encoder().encode
_KEYS = tuple(f"p{at}" for at in range(32))
Index = Literal["keyword", "tenant", "integer"]
Scored = Sequence[tuple[Any, float]]
"""Point ids with their scores, best first."""


class _Payload(msgspec.Struct):
    kind: Kind
    id: str
    stamp: int
    body: str
    of: str = ""
    event: str = ""
    was: Kind | None = None


_PAYLOAD_KEYS = {*_Payload.__struct_fields__, *_KEYS}


def plain_id(address: tuple[Any, ...]) -> str:
    """A point's id, without a UUID's hyphens. Edge takes it so."""
    digest = _HASH.copy()
    digest.update(_encode(address))
    return digest.hexdigest()


def point_id(address: Address) -> str:
    digest = plain_id(address)
    return f"{digest[:8]}-{digest[8:12]}-{digest[12:16]}-{digest[16:20]}-{digest[20:]}"


def indexes(identity_fields: int) -> dict[str, Index]:
    """Every key that a filter uses. Qdrant Cloud refuses a filter on any other."""
    fields: dict[str, Index] = {"kind": "keyword", "stamp": "integer", "of": "keyword"}
    for key in _KEYS[:identity_fields]:
        fields[key] = "tenant" if key == _KEYS[0] else "keyword"
    return fields


def payload(point: Point) -> dict[str, Any]:
    body = point.thin_body if point.vectors else point.body
    fields = {"kind": point.kind, "id": point.id, "stamp": point.stamp, BODY: body}
    if point.kind == "outcome":
        fields |= {"of": point.id, "event": point.event}
    elif point.was:
        fields |= {"was": point.was, "event": point.event}
    if point.partition:
        fields.update(zip(_KEYS, point.partition, strict=False))
    return fields


def _checksum(fields: Mapping[str, Any]) -> int:
    """A number, which Edge takes in faster than text."""
    return xxhash.xxh32_intdigest(_encode(fields))


def checked_payload(point: Point) -> dict[str, Any]:
    """The payload with checksums, by which a damaged point can be told from intact ones."""
    fields = payload(point)
    if point.vectors and fields[BODY].startswith(own_vectors.THIN):
        fields[_VECTOR_CHECK] = xxhash.xxh32_intdigest(point.body.encode())
    fields[_CHECK] = _checksum(fields)
    return fields


def bears_its_checksum(text: bytes) -> bool:
    """Whether a payload's JSON ends in its own checksum. This is quicker than decoding it."""
    rest, _, check = text.rpartition(b',"check":')
    return check == b"%d}" % xxhash.xxh32_intdigest(rest + b"}")


def is_intact(fields: Mapping[str, Any]) -> bool:
    """Whether a payload matches its checksum or, if it has none, is well formed."""
    rest = dict(fields)
    if (check := rest.pop(_CHECK, None)) is not None:
        return bool(check == _checksum(rest))
    try:
        msgspec.convert(rest, _Payload)
        msgspec.json.decode(rest[BODY] or "null")
    except ValueError:
        return False
    return rest.keys() <= _PAYLOAD_KEYS


def checked_point(fields: Mapping[str, Any], dense: Singles | None) -> Point | None:
    """An intact payload's point, without vectors. None if it needs `dense` and that is damaged."""
    point = _point(fields, None)
    if not point.body.startswith(own_vectors.THIN):
        return point
    if dense is None:
        return None
    try:
        body = own_vectors.filled(point.body, dense)
    except ValueError:
        return None
    check = xxhash.xxh32_intdigest(body.encode())
    whole = fields.get(_VECTOR_CHECK, check) == check
    return msgspec.structs.replace(point, body=body) if whole else None


def legible_key(fields: Mapping[str, Any]) -> Key | None:
    """The key in a damaged payload, if it can be read. The key itself may be the damaged part."""
    partition = _partition(fields)
    id = fields.get("id")
    legible = isinstance(id, str) and all(isinstance(value, str) for value in partition)
    return (partition, str(id)) if legible else None


def size(point: Point) -> int:
    """Roughly the bytes that a point takes in a log."""
    if not point.vectors:
        return POINT_BYTES + len(point.body)
    numbers = 0
    for each in point.vectors.values():
        numbers += 2 * len(each.values) if isinstance(each, Sparse) else len(each)
    return POINT_BYTES + len(point.body) + 8 * numbers


def pages(page: Callable[[Any], tuple[list[Point], Any]]) -> Iterator[list[Point]]:
    """Follow a scroll's offsets to its end."""
    offset = None
    while True:
        points, offset = page(offset)
        if points:
            yield points
        if offset is None:
            return


def _partition(fields: Mapping[str, Any]) -> Partition:
    values = []
    for key in _KEYS:
        if key not in fields:
            break
        values.append(fields[key])
    return tuple(values)


def _vector(stored: Any) -> Vector:
    if isinstance(stored, list):
        return np.array(stored, np.float32)
    return Sparse(stored.indices, stored.values)


def _point(fields: Mapping[str, Any], vectors: Mapping[str, Any] | None) -> Point:
    return Point(
        fields["kind"],
        _partition(fields) if _KEYS[0] in fields else (),
        fields["id"],
        fields.get("event", ""),
        fields["stamp"],
        fields.get(BODY, ""),
        {name: _vector(vector) for name, vector in vectors.items()} if vectors else None,
        fields.get("was"),
    )


def points(records: Iterable[Any], vectors: bool = False) -> list[Point]:
    return [_point(record.payload, record.vector if vectors else None) for record in records]


def whole(points: list[Point], backend: Backend) -> list[Point]:
    """Make thin bodies whole, by reading their points again with the vectors."""
    thin = [point.address for point in points if point.body.startswith(own_vectors.THIN)]
    if not thin:
        return points
    again = {x.address: x for x in backend.fetch(thin, vectors=True)}
    kept = (again.get(x.address) if x.body.startswith(own_vectors.THIN) else x for x in points)
    return [msgspec.structs.replace(point, vectors=None) for point in kept if point]


def fetched(records: Iterable[Any], vectors: bool, backend: Backend) -> list[Point]:
    live = [point for point in points(records, vectors) if not point.was]
    return [point.filled() for point in live] if vectors else whole(live, backend)


def key_of(point: Any) -> Key:
    fields = point.payload
    return _partition(fields), fields["id"]


def hits(search: Search, answers: Sequence[Scored], known: Mapping[Any, Key]) -> Hits:
    """Read a batch of one answer for each leg and, with fusion, the fused one last."""
    scored = [{known[id]: score for id, score in answer} for answer in answers]
    return Hits(dict(zip(search.legs, scored, strict=False)), scored[-1] if search.fusion else {})


class Dialect:
    """Filters and vectors in the classes of Edge or of the client, which nearly agree."""

    def __init__(self, models: ModuleType, *, range_class: Any, has_id: Any) -> None:
        self._models = models
        self._range = range_class
        self._has_id = has_id
        self._most = 1 << 62

    def listing(self, most: int) -> "Dialect":
        """A copy of the dialect that lists at most `most` values in one condition."""
        other = copy.copy(self)
        other._most = most
        return other

    def _either(self, values: Sequence[str], condition: Callable[[list[str]], Any]) -> Any:
        starts = range(0, len(values) or 1, self._most)
        parts = [condition(list(values[at : at + self._most])) for at in starts]
        return parts[0] if len(parts) == 1 else self._models.Filter(should=parts)

    def vector(self, vector: Vector) -> Any:
        if isinstance(vector, Sparse):
            return self._models.SparseVector(indices=vector.indices, values=vector.values)
        return vector.tolist()

    def vectors(self, point: Point) -> dict[str, Any]:
        if not point.vectors:
            return {}
        return {name: self.vector(vector) for name, vector in point.vectors.items()}

    def _any(self, key: str, values: Sequence[str]) -> Any:
        field, match = self._models.FieldCondition, self._models.MatchAny
        return self._either(values, lambda some: field(key=key, match=match(any=some)))

    def _scope(self, scope: Scope) -> list[Any]:
        pairs = zip(_KEYS, scope, strict=False)
        return [self._any(key, values) for key, values in pairs if values is not None]

    def _stamps(self, since: int | None, before: int | None) -> Any:
        return self._models.FieldCondition(key="stamp", range=self._range(gte=since, lt=before))

    def stamped(self, stamps: range) -> Any:
        return self._models.Filter(must=[self._stamps(stamps.start, stamps.stop)])

    def selecting(self, selection: Selection) -> Any:
        must = [self._any("kind", selection.kinds), *self._scope(selection.scope)]
        if selection.since is not None or selection.before is not None:
            must.append(self._stamps(selection.since, selection.before))
        if selection.outcomes_of is not None:
            must.append(self._any("of", selection.outcomes_of))
        return self._models.Filter(must=must)

    def corpus(self, search: Search) -> Any:
        """Without a corpus, keyword statistics span all tenants, and deleted points too."""
        return self.selecting(Selection(("case",), search.scope))

    def searching(self, search: Search) -> Any:
        """Only cases have vectors, so the filter need not name the kind."""

        def among(keys: Sequence[Key]) -> list[Any]:
            return [self._either([point_id(Address("case", *key)) for key in keys], self._has_id)]

        must = self._scope(search.scope)
        if search.only is not None:
            must += among(search.only)
        must_not = among(search.without) if search.without else None
        if not must and not must_not:
            return None
        return self._models.Filter(must=must or None, must_not=must_not)
