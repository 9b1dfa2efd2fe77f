"""What a measure must provide, and the classes to extend: for any value, labels and numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, nearest, show
from cbr.similarity.array_kernels import NumberArrayKernel, ValueArrayKernel
from cbr.similarity.asked import AnyOf, Span
from cbr.similarity.kernel import Kernel
from cbr.similarity.vocabulary import Vocabulary

Parse = Callable[[Any], Any]
"""Reads one value, or raises `ValidationError`."""
Function = Callable[[Any, Any], Any]
"""The user's own measure: from a query's value and an array of stored ones to similarities."""


class Measure(Protocol):
    """How one feature's values are read, and how alike they are.

    The classes below provide all four members, so a measure extends one of them. It writes either
    `__call__`, on whole arrays, or a compiled `kernel`. `abilities.py` has what else it may offer.
    """

    @property
    def parse(self) -> Parse:
        """Reads a stored value as a float, or if `coded`, as anything hashable."""

    @property
    def coded(self) -> bool:
        """Whether the column holds codes into a vocabulary, as opposed to the numbers."""

    def parse_query(self, value: Any) -> Any:
        """Reads a query's value, which may take forms that a stored one cannot."""

    def kernel(self, vocabulary: Vocabulary) -> Kernel:
        """A new kernel, for the column that has this vocabulary."""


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

    def kernel(self, vocabulary: Vocabulary) -> Kernel:
        return ValueArrayKernel(self, vocabulary)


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
    single_peak: ClassVar[bool] = False
    """Set by `abilities.SinglePeak`."""

    def __call__(self, low: float, high: float, column: Floats) -> Floats:
        """The similarity of each number to the span."""
        raise NotImplementedError

    @property
    def parse(self) -> Parse:
        return self.number

    def parse_query(self, value: Any) -> Any:
        if type(value) is list and len(value) == 2:
            raise ValidationError('a list. Write an interval as {"min": a, "max": b}')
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

    def kernel(self, vocabulary: Vocabulary) -> Kernel:
        return NumberArrayKernel(self._of_query, self.single_peak)

    def _of_query(self, query: Any, column: Floats) -> Floats:
        low, high = query if isinstance(query, Span) else (query, query)
        return self(low, high, column)


def similarities(measure: Measure, query: Any, stored: Sequence[Any]) -> list[float]:
    """How similar some parsed values are to one."""
    vocabulary = Vocabulary()
    entries = list(map(vocabulary.code, stored)) if measure.coded else stored
    alike: list[float] = measure.kernel(vocabulary).similarities(query, np.array(entries)).tolist()
    return alike
