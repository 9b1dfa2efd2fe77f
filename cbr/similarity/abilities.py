"""What a measure may offer beyond `Measure`. It does so by also extending one of these classes.

None is needed. Without them a measure is only slower, or cannot be exported. Where the engine has a
default for a measure that lacks an ability, the function beside the class applies it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats
from cbr.similarity.asked import Span
from cbr.similarity.formula import Formula
from cbr.similarity.measure import Function, Measure, NumberMeasure, Parse

# For speed.


class Symmetric:
    """Two values are as alike whichever of them is the query, so one direction serves for both."""

    __slots__ = ()

    @property
    def symmetric(self) -> bool:
        """Override it if that holds under some settings only."""
        return True


def is_symmetric(measure: Measure) -> bool:
    return isinstance(measure, Symmetric) and measure.symmetric


class SinglePeak(NumberMeasure):
    """Extend it in place of `NumberMeasure` if similarity only falls with distance from the query.

    The scan can then pass over cases, and estimates can follow a slope.
    """

    __slots__ = ()
    single_peak = True

    def offsets(self, query: Any, entries: Floats) -> Floats | None:
        """How far each entry lies above the query, or None if no estimate may follow that slope."""
        return np.subtract(entries, np.clip(entries, *query) if isinstance(query, Span) else query)


def offsets(measure: Measure, query: Any, entries: Floats) -> Floats | None:
    return measure.offsets(query, entries) if isinstance(measure, SinglePeak) else None


class ComparesItems:
    """Each item of one list meets each of the other, which counts against a call's budget."""

    __slots__ = ()

    @property
    def pair_work(self) -> float:
        """The steps of work for one pair of items."""
        raise NotImplementedError


def pair_work(measure: Measure) -> float:
    return measure.pair_work if isinstance(measure, ComparesItems) else 0


# For queries, `where` and explanations.


class KnownLabels:
    """It can judge some labels only. A query for another gets a warning, unless a case has it."""

    __slots__ = ()

    def knows(self, label: Any) -> bool:
        raise NotImplementedError


def knows(measure: Measure, label: Any) -> bool:
    return not isinstance(measure, KnownLabels) or measure.knows(label)


class Grouped:
    """A label may stand for a group of others in `where`."""

    __slots__ = ()

    def members(self, label: Any) -> Sequence[Any]:
        """The label itself, and any that it is a group of."""
        raise NotImplementedError


class Ordered:
    """Its labels have an order, so `where` can ask for those above or below one."""

    __slots__ = ()

    @property
    def rank(self) -> Parse:
        """Reads a label as a number."""
        raise NotImplementedError


class FeatureShare(NamedTuple):
    """One feature's part in how alike two objects are."""

    name: str
    similarity: float
    weight: float
    pairing: "list[Paired] | None"


class Paired(NamedTuple):
    """Two objects, by their places in the query's list and the case's. Either may be lacking."""

    query: int | None
    case: int | None
    similarity: float
    shares: list[FeatureShare]


class Composite:
    """Its values are made of parts that have features of their own."""

    __slots__ = ()

    def pairing(self, query: Any, stored: Any) -> list[Paired]:
        """Which part of one value went with which of the other."""
        raise NotImplementedError

    def query_warnings(self, given: Any) -> Iterable[str]:
        """A sentence for each part of a query's value that looks like a typo."""
        raise NotImplementedError


def pairing(measure: Measure, query: Any, stored: Any) -> list[Paired] | None:
    return measure.pairing(query, stored) if isinstance(measure, Composite) else None


# For estimates, tuning, retaining, export and the user's own functions.


class Ramp:
    """Similarity is `max(0, 1 - |entry - query| / reach)`. Estimates count distance in reaches."""

    __slots__ = ()

    @property
    def ramp(self) -> float | None:
        """The reach, or None if the measure's settings make it something else."""
        raise NotImplementedError


def ramp(measure: Measure) -> float | None:
    return measure.ramp if isinstance(measure, Ramp) else None


class Rescalable:
    """It is a plain curve over numbers, so `tune` may put a learned scale in its place.

    Any other measure is kept by `tune`, which then learns its weight alone.
    """

    __slots__ = ()


class CountsLetters:
    """It goes by spelling, blind to a digit or a "not". Near-duplicates get a second check."""

    __slots__ = ()


class Exportable:
    """It can be written as arithmetic that an ONNX model can do."""

    __slots__ = ()

    @property
    def formula(self) -> Formula:
        raise NotImplementedError


def formula(measure: Measure) -> Formula | None:
    if isinstance(measure, Exportable):
        return measure.formula
    reach = ramp(measure)
    return Formula("ramp", reach, reach) if reach else None


class NeedsFunctions:
    """It calls functions that the user gives to `cbr.open`, which a schema knows by name only."""

    __slots__ = ()

    def with_functions(self, functions: Mapping[str, Function]) -> Measure:
        """A copy that holds them. Raises `InputError` if one is lacking."""
        raise NotImplementedError


def with_functions(measure: Measure, functions: Mapping[str, Function]) -> Measure:
    """The measure, ready to be called. It is the same object if it needs no function."""
    return measure.with_functions(functions) if isinstance(measure, NeedsFunctions) else measure
