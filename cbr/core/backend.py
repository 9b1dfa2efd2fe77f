"""What the engine asks of backends and encoders."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

import msgspec
import numpy as np

from cbr.core import own_vectors
from cbr.core.arrays import Singles

Partition = tuple[str, ...]
"""A case's identity values, in the schema's order."""
Scope = tuple[tuple[str, ...] | None, ...]
"""For each identity field, the values asked for, or None for any."""
Key = tuple[Partition, str]
Kind = Literal[
    "case",
    "superseded",
    "outcome",
    "decision",
    "evidence",
    "tombstone",
    "journal",
    "receipt",
    "header",
]
"""An "outcome" is a page of a case's history. A "receipt" is that of a deleted experience."""

DENSE, BM25, SPLADE = "dense", "bm25", "splade"
CROSS_ENCODER = "cross_encoder"
RRF_K = 60
_K = TypeVar("_K")


class Sparse(NamedTuple):
    indices: list[int]
    values: list[float]


Vector = Singles | Sparse


class Address(NamedTuple):
    kind: Kind
    partition: Partition
    id: str
    event: str = ""


class Point(msgspec.Struct, frozen=True, gc=False):  # A load makes one for every case.
    """A case, a page of the history of the case with this id, a decision, a removal or a journal.

    A superseded case has the address of a case.
    """

    kind: Kind
    partition: Partition
    id: str
    event: str = ""
    stamp: int = 0  # Microseconds since 1970, on the writer's clock.
    body: str = ""
    vectors: Mapping[str, Vector] | None = None
    was: Kind | None = None  # For a tombstone, the kind of the point whose place it takes.

    @property
    def address(self) -> Address:
        kind = self.was or self.kind
        fields = "case" if kind == "superseded" else kind, self.partition, self.id, self.event
        return tuple.__new__(Address, fields)  # Twice as quick as its own constructor.

    @property
    def key(self) -> Key:
        return self.partition, self.id

    @property
    def thin_body(self) -> str:
        """The body without what the vectors hold, for storing beside them. See `own_vectors`."""
        if self.vectors and DENSE in self.vectors and self.body.startswith(own_vectors.PACKED):
            return own_vectors.thin(self.body, np.asarray(self.vectors[DENSE], np.float32))
        return self.body

    def filled(self) -> "Point":
        """The point with its thin body made whole again. Any other point stays as it is."""
        if not self.vectors or not self.body.startswith(own_vectors.THIN):
            return self
        body = own_vectors.filled(self.body, np.asarray(self.vectors[DENSE], np.float32))
        return msgspec.structs.replace(self, body=body)


def tombstone(address: Address, stamp: int = 0) -> Point:
    """The removal of a point. `stamp` is the one that it was last seen with."""
    kind, partition, id, event = address
    return Point("tombstone", partition, id, event, stamp, was=kind)


class Selection(NamedTuple):
    kinds: tuple[Kind, ...]
    scope: Scope = ()
    since: int | None = None
    before: int | None = None
    outcomes_of: tuple[str, ...] | None = None

    def has(self, point: Point) -> bool:
        return (
            point.kind in self.kinds
            and covers(self.scope, point.partition)
            and (self.since is None or point.stamp >= self.since)
            and (self.before is None or point.stamp < self.before)
            and (self.outcomes_of is None or point.id in self.outcomes_of)
        )


class Search(NamedTuple):
    """Each leg's best `limit` cases. Keyword statistics span the scope, whatever is left out."""

    scope: Scope
    legs: Mapping[str, Vector]
    limit: int
    fusion: Literal["rrf", "dbsf"] | None = None
    only: Sequence[Key] | None = None
    without: Sequence[Key] = ()


class Hits(NamedTuple):
    legs: dict[str, dict[Key, float]]  # Best first.
    fused: dict[Key, float]


def distribution_scores(scores: Mapping[_K, float]) -> dict[_K, float]:
    """Qdrant's normalisation for DBSF: three sample deviations each side of the mean span 0 to 1.

    >>> distribution_scores({"a": 1, "b": 2, "c": 3})["c"] == 0.5 + 1 / 6
    True
    """
    if len(set(scores.values())) < 2:
        return dict.fromkeys(scores, 0.5)
    mean = math.fsum(scores.values()) / len(scores)
    deviation = math.sqrt(math.fsum((x - mean) ** 2 for x in scores.values()) / (len(scores) - 1))
    return {key: 0.5 + (x - mean) / (6 * deviation) for key, x in scores.items()}


def idf(documents: int, frequency: int) -> float:
    """BM25's weight for a term that `frequency` of the documents have, as in Qdrant."""
    return math.log(1 + (documents - frequency + 0.5) / (frequency + 0.5))


def fused(legs: Iterable[Mapping[Key, float]], fusion: str | None) -> dict[Key, float]:
    """Fuse the legs' hits as Qdrant does. Each leg lists its best hit first."""
    totals: dict[Key, float] = {}
    if not fusion:
        return totals
    for hits in legs:
        if fusion == "rrf":
            parts = {key: 1 / (RRF_K + rank) for rank, key in enumerate(hits, 1)}
        else:
            parts = distribution_scores(hits)
        for key, part in parts.items():
            totals[key] = totals.get(key, 0.0) + part
    return totals


def covers(scope: Scope, partition: Partition) -> bool:
    pairs = zip(scope, partition, strict=False)
    return all(wanted is None or value in wanted for wanted, value in pairs)


def scope_of(partition: Partition) -> Scope:
    return tuple([(value,) for value in partition])


def sole_partition(scope: Scope) -> Partition | None:
    """The partition that a scope names, if it names just one."""
    partition = tuple([wanted[0] for wanted in scope if wanted and len(wanted) == 1])
    return partition if len(partition) == len(scope) else None


class SnapshotCache(Protocol):
    """Snapshots of partitions, as opaque bytes. A write to a partition drops its snapshot."""

    sealed: bool
    """Whether the base is as it was last closed, with no change left unfinished."""

    @property
    def written(self) -> Mapping[Partition, int]:
        """How many points this handle has written or removed."""

    def has(self, partition: Partition) -> bool: ...

    def take(self, partition: Partition) -> memoryview | None:
        """The bytes that were put, which the caller may change. None if gone or damaged."""

    def put(self, partition: Partition, parts: Iterable[bytes | memoryview]) -> None:
        """Store a snapshot, if that can be done."""

    def drop(self, partition: Partition) -> None: ...


class Backend(Protocol):
    """Stores points, filters them by identity, searches vectors and fuses. Not a public API."""

    name: str
    shared: bool
    """Whether other handles may write while this one is open."""

    @property
    def replicated(self) -> bool:
        """Whether a write that failed may have reached some copies and not others."""

    @property
    def sharded(self) -> bool:
        """Whether it lacks a whole scope's keyword statistics. A query must then bring its IDF."""

    @property
    def snapshot_cache(self) -> SnapshotCache | None:
        """Where snapshots last from one opening to the next, if there is such a place."""

    def read_header(self) -> str | None:
        """The base's header as JSON, or None where there is no base."""

    def create(self, header: str, identity_fields: int) -> None: ...

    def write_header(self, header: str) -> None: ...

    def add_dense(self, dimension: int) -> None: ...

    def write(self, points: Sequence[Point]) -> None: ...

    def replace(self, points: Sequence[Point], stamps: range, *, insert: bool = True) -> None:
        """Write each point whose address holds one of these stamps, or with `insert`, is free."""

    def latest(self, addresses: Sequence[Address]) -> int:
        """The highest stamp at these addresses, tombstones included; 0 if they are free."""

    def remove(self, addresses: Sequence[Address]) -> None: ...

    def discard(self, selection: Selection) -> None:
        """Remove the points that fit the selection at the moment of their removal."""

    def fetch(self, addresses: Sequence[Address], *, vectors: bool = False) -> list[Point]:
        """The points at these addresses, except tombstones that took another point's place."""

    def scroll(
        self, selection: Selection, *, bodies: bool = True, limit: int | None = None
    ) -> Iterator[list[Point]]:
        """The points, by the page. `limit` says how many the caller will read; more may come."""

    def count(self, selection: Selection) -> int: ...

    def search(self, search: Search) -> Hits: ...

    def flush(self) -> None: ...

    def compact(self) -> int:
        """Give back the space of what was removed, and tell how many bytes that was."""

    def close(self) -> None: ...


class Encoder(Protocol):
    """Turns texts into the vectors of one leg."""

    @property
    def fingerprint(self) -> str:
        """Tells two models apart that go by one name. Empty if that is not known."""

    def encode_documents(self, texts: Sequence[str]) -> Sequence[Vector]: ...

    def encode_query(self, text: str) -> Vector: ...
