"""From a state's features to its coordinates, and back.

Planning has to move a state as a step would, which a similarity cannot do. So it has a geometry of
its own: a number or a position lies on axes, and any other value is a label that is equal or not.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import xxhash

from cbr.core import records
from cbr.core.buffers import FLOAT, Buffer
from cbr.core.paths import value_at
from cbr.errors import ValidationError
from cbr.reuse.bellman.space import MISSING, Axis
from cbr.schema.features import Feature
from cbr.similarity import abilities

_PLAIN = ("numeric", "date", "position", "categorical", "boolean")


def _axes(feature: Feature, share: float) -> list[Axis]:
    length = math.sqrt(share)
    if feature.type == "position":
        return [Axis(length)] * 3
    if feature.measure.coded:
        return [Axis(length, is_label=True)]
    formula = abilities.formula(feature.measure)
    return [Axis(length, period=formula.period if formula else 0)]


def _name(label: Any) -> float:
    """The same in every process, as a vocabulary's code is not."""
    text = (
        label if type(label) is str else repr(sorted(label) if type(label) is frozenset else label)
    )
    return xxhash.xxh3_64_intdigest(text.encode(errors="surrogatepass")) >> 12


class Coordinates:
    def __init__(self, features: Sequence[Feature], shares: Sequence[float]) -> None:
        self._features = features
        self._own = [_axes(*each) for each in zip(features, shares, strict=True)]
        self.axes = [axis for own in self._own for axis in own]
        """Without their reaches, which follow from the states."""
        pairs = zip(features, self._own, strict=True)
        self.owners = [(feature.name, at) for feature, own in pairs for at in range(len(own))]
        """For each axis, its feature and which of that one's axes it is."""
        self.are_plain = all(feature.type in _PLAIN for feature in features)
        """False if a grid or a list is taken for a label, so that near ones teach nothing."""

    def of(self, state: Mapping[str, Any]) -> Buffer:
        point: list[float] = []
        for feature, axes in zip(self._features, self._own, strict=True):
            value = value_at(state, feature.reader.field)
            try:
                parsed = None if value is None else feature.reader.parse(value)
            except ValidationError:  # It was stored under another schema.
                parsed = None
            if parsed is None:
                point += [MISSING] * len(axes)
            elif axes[0].is_label:
                point.append(_name(parsed))
            else:
                for number in parsed if len(axes) > 1 else (parsed,):
                    wrapped = number % axes[0].period if axes[0].period else number + 0.0  # Not -0.
                    point.append(wrapped if abs(wrapped) < MISSING else MISSING)
        return Buffer(point, FLOAT)

    def asked(self, given: Mapping[str, Any]) -> list[bool]:
        """For each axis, whether a query has its feature."""
        return [name in given for name, _ in self.owners]

    def state(
        self, point: Sequence[float], spellings: Sequence[Mapping[str, Any]]
    ) -> records.Record:
        """A point's features. Each is spelled as in the first of some states that has its value."""
        known = [(each, self.of(each).array.tolist()) for each in spellings]
        state, start = {}, 0
        for feature, axes in zip(self._features, self._own, strict=True):
            own = slice(start, start := start + len(axes))
            same = (each for each, coordinates in known if coordinates[own] == point[own])
            if (source := next(same, None)) is not None:
                state[feature.name] = value_at(source, feature.reader.field)
            elif MISSING not in point[own] and not axes[0].is_label:
                numbers = [float(f"{number:.6g}") for number in point[own]]
                state[feature.name] = numbers if len(axes) > 1 else numbers[0]
        return {name: value for name, value in state.items() if value is not None}
