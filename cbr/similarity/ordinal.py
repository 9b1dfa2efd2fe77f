"""Categories in an order, along a line or round a circle."""

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, show
from cbr.similarity import abilities, cyclic
from cbr.similarity.abilities import Exportable, KnownLabels, Ordered, Symmetric
from cbr.similarity.curves import REACH, curve_of
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.measure import LabelMeasure, NumberMeasure, Parse
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class _Level:
    label: Parse
    levels: tuple[str, ...]

    def __call__(self, value: object) -> float:
        if (label := self.label(value)) not in self.levels:
            raise ValidationError(f"not one of the levels {show(self.levels)}")
        return self.levels.index(label)


@attrs.frozen
class Ordinal(LabelMeasure, Symmetric, KnownLabels, Ordered, Exportable):
    """Evenly spaced levels, compared as their numbers are. Any other value is equal or not.

    >>> compass = Ordinal(tuple("nesw"), cyclic.Cyclic(period=4, reach=2))
    >>> compass("n", Vocabulary(["w", "s"])).tolist()
    [0.5, 0.0]
    """

    levels: tuple[str, ...]
    steps: NumberMeasure

    @property
    def symmetric(self) -> bool:
        return abilities.is_symmetric(self.steps)

    def knows(self, label: str) -> bool:
        return label in self.levels

    @property
    def formula(self) -> Formula:
        return Formula("table", labels=self.levels)

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        if query not in self.levels:
            return vocabulary.spread({query: 1.0})
        asked = self.levels.index(query)
        alike = self.steps(asked, asked, np.arange(float(len(self.levels))))
        return vocabulary.spread(dict(zip(self.levels, alike.tolist(), strict=True)))

    @property
    def rank(self) -> Parse:
        return _Level(self.parse, self.levels)


def _levels(settings: FeatureSettings) -> tuple[str, ...]:
    levels = tuple(map(settings.parse, settings.need("levels", '["low", "middle", "high"]')))
    if len(set(levels)) < len(levels):
        raise settings.wrong("levels", "which repeats a level. List each once")
    return levels


def _line(settings: FeatureSettings) -> Ordinal:
    levels = _levels(settings)
    return Ordinal(levels, curve_of(settings, "linear", len(levels) - 1), parse=settings.parse)


def _circle(settings: FeatureSettings) -> Ordinal:
    levels = _levels(settings)
    steps = cyclic.Cyclic(len(levels), cyclic.reach_of(settings, len(levels)))
    return Ordinal(levels, steps, parse=settings.parse)


_KEYS = {
    "levels": validation.described(validation.many(validation.Word, 2), "The levels, in order."),
    "reach": REACH,
}
RECIPES = [
    Recipe(CATEGORICAL, "ordinal", _line, _KEYS, implied_by="levels"),
    Recipe(CATEGORICAL, "cyclic", _circle, _KEYS),
]
