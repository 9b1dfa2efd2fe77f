"""How a schema asks for a measure: a feature's type, the measure's name, and its keys."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import attrs

from cbr.core import validation, values
from cbr.core.validation import Shape
from cbr.errors import InputError, ValidationError, show
from cbr.similarity.measure import Measure, Parse

Holds = Literal["number", "date", "truth", "label", "labels", "other"]


@attrs.frozen(eq=False)
class FeatureType:
    """What a feature's `type` names: a kind of value, which several measures may compare."""

    name: str
    holds: Holds
    """How files and `where` treat the values."""
    parser: Callable[["FeatureSettings"], Parse]
    keys: Mapping[str, Shape] = attrs.field(factory=dict)
    """The keys that go with any of its measures."""
    related: bool = False
    """Whether a near miss is explained as a related category, as opposed to a close value."""


class Inner(NamedTuple):
    """A feature of the objects in a list."""

    name: str
    weight: float
    missing: float
    """NaN for "ignore"."""
    measure: Measure


@attrs.frozen
class FeatureSettings:
    """One feature's keys, each already checked alone."""

    place: str
    type: FeatureType
    keys: Mapping[str, Any]
    inner: Callable[[str, Any, str], Inner]
    """Builds a feature inside this one, from its name, its entry and the place of its table."""

    @property
    def parse(self) -> Parse:
        return self.type.parser(self)

    def need(self, key: str, example: str) -> Any:
        if key not in self.keys:
            raise InputError(f"{self.place} lacks the key {show(key)}. Add {key} = {example}.")
        return self.keys[key]

    def wrong(self, key: str, problem: str) -> InputError:
        return ValidationError(problem).at(f"{self.place}.{key}", self.keys[key])

    def numbers(self, key: str) -> tuple[float, ...]:
        """A list of the type's own values, such as dates, as numbers."""
        listed = enumerate(self.keys.get(key, ()))
        return tuple(
            validation.read(self.parse, x, f"{self.place}.{key}[{at}]") for at, x in listed
        )

    def range(self) -> tuple[float, float]:
        self.need("range", "[low, high]")
        low, high = self.numbers("range")
        if not 0 <= high - low < math.inf:
            raise self.wrong("range", "not [low, high]. Put the lower end first")
        return low, high

    def label(self, otherwise: Parse = values.category) -> Parse:
        return values.spelling if self.keys.get("case_sensitive") else otherwise


@attrs.frozen
class Recipe:
    """One measure of one type. The first that the registry lists for a type is its default."""

    type: FeatureType
    name: str
    build: Callable[[FeatureSettings], Measure]
    keys: Mapping[str, Shape] = attrs.field(factory=dict)
    implied_by: str | None = None
    """A key that chooses this measure where the feature names none."""
