"""A logged decision at rest: a small point for what was decided, and a large one for the evidence.

Feedback rewrites the first alone, and monitoring reads the first alone.
"""

from typing import Any, Literal

import msgspec

from cbr.core import records
from cbr.core.backend import Key, Point
from cbr.core.records import Record
from cbr.storage import events


class Decision(msgspec.Struct, kw_only=True, omit_defaults=True):
    at: str | int | float
    timed: bool = True
    """Whether `at` is of the time field's kind. If that was unknown, it is the clock's."""
    stamp: int
    """When it was logged, which orders the log."""
    query: Record
    arguments: Record
    schema: str
    verdict: Record
    """The `solution`, `confidence`, `novelty`, `interval`, `reason` and `propensity`."""
    expected: float | None = None
    """The reward that the advised option was expected to earn."""
    forced: bool = False
    """Whether a rule decided, so that the confidence says nothing of the reward."""
    reward: float | None = None
    done: Any = None
    """What was really done, or the right answer, if that was not the advice."""
    answered: bool = False
    """Whether feedback gave the right answer alone. `reward` then says if the advice was right."""
    erased: bool = False
    """Whether a purge took its query and its evidence."""

    @property
    def taken(self) -> Any:
        """The solution that was carried out."""
        return self.verdict["solution"] if self.done is None else self.done

    def point(self, key: Key, stamp: int = 0) -> Point:
        return Point("decision", *key, stamp=stamp, body=records.encode(self))


class Cited(msgspec.Struct, array_like=True, gc=False):
    """One match. After a purge, it has only its score."""

    id: str | None
    score: float
    count: int
    case: msgspec.Raw
    details: bytes | Record | None
    """Each feature's similarity as a little-endian float64, from which the rest follows; or else
    the rest itself."""


class Evidence(msgspec.Struct):
    """What a decision's advice has beside its verdict, as in `Advice.to_dict`."""

    cited: list[list[Cited]]
    """For each option."""
    features: list[tuple[str, bool, float, float | None]]
    """Each one's name, whether a near value is a related category, its weight and its `missing`."""
    terms: list[tuple[Literal["prior", "case", "adjustment"], str, float]]
    rest: Record
    comparables: list[tuple[str, float, dict[str, float], float]] = []
    """Each one's id, value, adjustments and weight. Its case is among the cited."""

    def point(self, key: Key, stamp: int = 0) -> Point:
        return Point("evidence", *key, stamp=stamp, body=records.encode(self))


_decision = msgspec.json.Decoder(Decision).decode
_evidence = msgspec.json.Decoder(Evidence).decode


def read(point: Point) -> Decision:
    return _decision(point.body)


def evidence(point: Point) -> Evidence:
    return _evidence(point.body)


def check(point: Point) -> None:
    """Raises a `ValueError` or a `ValidationError` if it is malformed."""
    if point.kind == "decision":
        events.instant(read(point).at)
    else:
        evidence(point)
