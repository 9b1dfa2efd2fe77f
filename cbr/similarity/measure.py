"""What the engine asks of a measure, and the two usual ways of being one."""

import enum
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.errors import Misfit, nearest, show
from cbr.similarity import ramps
from cbr.similarity.formula import Formula
from cbr.similarity.vocabulary import Vocabulary

Parse = Callable[[Any], Any]
"""Reads one value, or raises `Misfit`."""
Function = Callable[[Any, Any], Any]
"""The user's own measure: from a query's value and an array of stored ones to similarities."""
Similarity = Callable[[Floats], Floats]
"""From entries of a column, none of them missing, to their similarities to one query."""

NEVER = math.inf
"""How a column holds a value that means "has not happened"."""


class Span(NamedTuple):
    """A query for any number from `low` to `high`."""

    low: float
    high: float


@attrs.frozen
class AnyOf:
    """A query for any of several categories."""

    labels: tuple[str, ...]


def choices(query: Any) -> tuple[Any, ...]:
    return query.labels if isinstance(query, AnyOf) else (query,)


class Effort(enum.Enum):
    """How closely a costly measure is worked out. Short of exact, it gives a ceiling."""

    ROUGH, CLOSE, EXACT = range(3)


class Share(NamedTuple):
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
    shares: list[Share]


class Line(NamedTuple):
    """Entries stand at places, and similarity falls to 0 as two places come to be 1 apart."""

    place: Callable[[Floats], Floats]
    smooth: float = 0.0
    """How far the loss is the square of the distance, as opposed to the distance."""
    points: tuple[Floats, Floats] | None = None
    """Some entries and their places, if `place` is `np.interp` between those."""

    def similarity(self, apart: Floats) -> Floats:
        apart = np.minimum(apart, 1)
        return 1 - apart * (1 - self.smooth * (1 - apart)) if self.smooth else 1 - apart


class Measure(Protocol):
    """How one feature's values are read, how alike they are, and how the scan may bound that.

    The engine knows a measure by these members alone. The defaults promise nothing, which is
    always safe and only slower.
    """

    @property
    def parse(self) -> Parse:
        """Reads a stored value as a float, or if `coded`, as anything hashable."""

    @property
    def coded(self) -> bool:
        """Whether the column holds codes into a vocabulary, as opposed to the numbers."""

    def against(self, query: Any, vocabulary: Vocabulary) -> Similarity:
        """The similarity to one parsed query. `vocabulary` is that of the column."""

    def between(
        self,
        queries: Sequence[Any],
        vocabulary: Vocabulary,
        entries: Floats,
        effort: Effort = Effort.EXACT,
    ) -> Floats:
        """A new array, with a row of similarities for each of one or more queries.

        Short of an exact effort they may be ceilings, and in single precision.
        """
        exact = effort is Effort.EXACT
        if (reach := self.ramp) and not any(type(x) in (Span, AnyOf) for x in queries):
            if self.coded:
                codes = np.array([vocabulary.codes.get(x, -1) for x in queries], np.float64)
                return np.asarray(codes[:, None] == entries, np.float64 if exact else np.float32)
            asked = np.array([queries], np.float64)
            return ramps.similarities(asked, entries[None], reach, exact=exact)
        if self.coded and len(vocabulary.values) > 2 * len(entries):
            codes, places = np.unique(entries.astype(np.intp), return_inverse=True)
            vocabulary = Vocabulary([vocabulary.values[code] for code in codes.tolist()])
            entries = places.astype(np.float64)
        rows = {x: self.against(x, vocabulary)(entries.copy()) for x in dict.fromkeys(queries)}
        return np.array([rows[query] for query in queries], np.float64)

    @property
    def costly(self) -> bool:
        """Whether `between` is slow, and has ceilings to give for less effort."""
        return False

    @property
    def pair_work(self) -> float:
        """If each item of one list meets each of the other, the steps of work for one such pair."""
        return 0

    def pairing(self, query: Any, stored: Any) -> list[Paired] | None:
        """For values made of parts, which part of one went with which of the other."""
        return None

    def doubts(self, given: Any) -> Iterable[str]:
        """Of a query's value that has been read: the parts that look like slips, in words."""
        return ()

    def members(self, label: Any) -> Sequence[Any]:
        """The values that a label stands for in `where`: itself, and any that it is a group of."""
        return (label,)

    def parse_query(self, value: Any) -> Any:
        """Reads a query's value, which may take forms that a stored one cannot."""
        return self.parse(value)

    def using(self, functions: Mapping[str, Function]) -> "Measure":
        """The measure with whatever it needs of the user's functions. Raises if one is lacking."""
        return self

    @property
    def ramp(self) -> float | None:
        """The reach, if similarity is `max(0, 1 - |entry - query| / reach)`: the fastest scan."""
        return None

    @property
    def line(self) -> Line | None:
        """The same of any measure with places, by which many cases are compared at once."""
        reach = self.ramp
        return Line(lambda entries: entries / reach) if reach else None

    @property
    def formula(self) -> Formula | None:
        """The same similarity as arithmetic that an exported model can do, if there is any."""
        return Formula("ramp", self.ramp, self.ramp) if self.ramp else None

    def knows(self, label: Any) -> bool:
        """Whether it can judge a label that no case has, as one of an order or a taxonomy."""
        return True

    def ceilings(self, query: Any, lows: Floats, highs: Floats) -> Floats | None:
        """The most similar that a number between each low and high can be, if that is known."""
        return None

    def offsets(self, query: Any, entries: Floats) -> Floats | None:
        """How far each entry lies above the query, if an estimate may follow that slope."""
        return None

    @property
    def single_peak(self) -> bool:
        """Whether values lie on a line, along which similarity only falls with distance."""
        return False

    @property
    def symmetric(self) -> bool:
        """Whether two values are as alike whichever of them is the query."""
        return False

    @property
    def counts_letters(self) -> bool:
        """Whether it takes texts for alike by their spelling, blind to a digit or a "not"."""
        return False

    @property
    def rank(self) -> Parse | None:
        """Reads a label as a number for `where` to order by, if the labels have an order."""
        return None


@attrs.frozen
class ValueMeasure(Measure):
    """A measure of labels, lists and the like. It looks at each distinct value once a query."""

    parse: Parse = attrs.field(default=values.category, kw_only=True)
    coded: ClassVar[bool] = True

    def __call__(self, query: Any, vocabulary: Vocabulary) -> Floats:
        """The similarity of each distinct value to the query."""
        raise NotImplementedError

    def against(self, query: Any, vocabulary: Vocabulary) -> Similarity:
        each = (self(choice, vocabulary) for choice in choices(query))
        by_code = functools.reduce(np.maximum, each) if vocabulary.values else np.zeros(0)
        return lambda entries: by_code[entries.astype(np.intp)]


@attrs.frozen
class LabelMeasure(ValueMeasure):
    """A measure of single words. A query may list several, of which the most similar counts."""

    def parse_query(self, value: Any) -> Any:
        if type(value) is not list:
            return self.parse(value)
        if not (labels := tuple(dict.fromkeys(map(self.parse, values.items(value))))):
            raise Misfit("which leaves nothing to match. List some values, or leave it out")
        return AnyOf(labels) if len(labels) > 1 else labels[0]


@attrs.frozen
class NumberMeasure(Measure):
    """A measure of numbers or dates. A query is a span; a single value is a span of no width."""

    number: Parse = attrs.field(default=values.number, kw_only=True)
    coded: ClassVar[bool] = False
    wraps: ClassVar[bool] = False
    """Whether a span's low end may lie above its high end."""

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        """The similarity of each number to the span."""
        raise NotImplementedError

    @property
    def parse(self) -> Parse:
        return self.number

    def parse_query(self, value: Any) -> Any:
        if type(value) is not dict:
            return self.parse(value)
        for name in sorted(value.keys() - {"min", "max"}):
            close = nearest(name, ("min", "max"))
            fix = f"Did you mean {show(close)}?" if close else "Give min, max or both"
            raise Misfit(f"an interval with the unknown key {show(name)}. {fix}")
        low, high = (
            default if value.get(name) is None else self.number(value[name])
            for name, default in (("min", -math.inf), ("max", math.inf))
        )
        if math.isinf(low) and math.isinf(high):
            raise Misfit("an interval with no ends. Give min, max or both")
        if low > high and not self.wraps:
            raise Misfit("an interval whose min is above its max. Swap them")
        return Span(low, high)

    def against(self, query: Any, vocabulary: Vocabulary) -> Similarity:
        return functools.partial(self, *_span(query))

    def ceilings(self, query: Any, lows: Floats, highs: Floats) -> Floats | None:
        if not self.single_peak:
            return None
        low, high = _span(query)
        return self(low, high, np.clip(low if low > -math.inf else high, lows, highs))

    def offsets(self, query: Any, entries: Floats) -> Floats | None:
        if not self.single_peak:
            return None
        return np.subtract(entries, np.clip(entries, *query) if isinstance(query, Span) else query)


def _span(query: Any) -> Span:
    return query if isinstance(query, Span) else Span(query, query)
