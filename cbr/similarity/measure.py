"""What a measure must provide, and the classes to extend: for any value, labels and numbers."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Protocol

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, nearest, show
from cbr.similarity.vocabulary import Vocabulary

Parse = Callable[[Any], Any]
"""Reads one value, or raises `ValidationError`."""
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


class Measure(Protocol):
    """How one feature's values are read, and how alike they are.

    The classes below provide all four members from one `__call__`, so a measure extends one of
    them. `abilities.py` has what else it may offer.
    """

    @property
    def parse(self) -> Parse:
        """Reads a stored value as a float, or if `coded`, as anything hashable."""

    @property
    def coded(self) -> bool:
        """Whether the column holds codes into a vocabulary, as opposed to the numbers."""

    def parse_query(self, value: Any) -> Any:
        """Reads a query's value, which may take forms that a stored one cannot."""

    def against(self, query: Any, vocabulary: Vocabulary) -> Similarity:
        """The similarity to one parsed query. `vocabulary` is that of the column."""


@attrs.frozen
class ValueMeasure(Measure):
    """A measure of labels, lists and the like. It looks at each distinct value once a query."""

    parse: Parse = attrs.field(default=values.category, kw_only=True)
    coded: ClassVar[bool] = True

    def __call__(self, query: Any, vocabulary: Vocabulary) -> Floats:
        """The similarity of each distinct value to the query."""
        raise NotImplementedError

    def parse_query(self, value: Any) -> Any:
        return self.parse(value)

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
            raise ValidationError(
                "which leaves nothing to match. List some values, or leave it out"
            )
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
        if unknown := value.keys() - {"min", "max"}:
            name = min(unknown)
            close = nearest(name, ("min", "max"))
            fix = f"Did you mean {show(close)}?" if close else "Give min, max or both"
            raise ValidationError(f"an interval with the unknown key {show(name)}. {fix}")
        low, high = (
            default if value.get(name) is None else self.number(value[name])
            for name, default in (("min", -math.inf), ("max", math.inf))
        )
        if math.isinf(low) and math.isinf(high):
            raise ValidationError("an interval with no ends. Give min, max or both")
        if low > high and not self.wraps:
            raise ValidationError("an interval whose min is above its max. Swap them")
        return Span(low, high)

    def against(self, query: Any, vocabulary: Vocabulary) -> Similarity:
        return functools.partial(self, *as_span(query))


def as_span(query: Any) -> Span:
    return query if isinstance(query, Span) else Span(query, query)
