"""Categories in an order, along a line or round a circle."""

import attrs
import cython

from cbr.core import validation
from cbr.errors import ValidationError, show
from cbr.similarity import abilities, cyclic
from cbr.similarity.abilities import Exportable, KnownLabels, Ordered, Symmetric
from cbr.similarity.curves import REACH, curve_of
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.kernel import Kernel
from cbr.similarity.measure import LabelMeasure, NumberMeasure, Parse
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.related_labels import RelatedKernel
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class _Level:
    label: Parse
    levels: tuple[str, ...]

    def __call__(self, value: object) -> int:
        if (label := self.label(value)) not in self.levels:
            raise ValidationError(f"not one of the levels {show(self.levels)}")
        return self.levels.index(label)


@cython.cclass
class OrdinalKernel(RelatedKernel):
    _steps: Kernel

    def __init__(self, levels: tuple[str, ...], steps: Kernel, vocabulary: Vocabulary) -> None:
        RelatedKernel.__init__(self, {level: at for at, level in enumerate(levels)}, vocabulary)
        self._steps = steps

    @cython.cfunc
    def relate(self, asked: cython.Py_ssize_t, alike: cython.p_double) -> None:
        for level in range(self.listed):
            alike[level] = level
        self._steps.ask_place(asked)
        self._steps.compare(alike, self.listed)


@attrs.frozen
class Ordinal(LabelMeasure, Symmetric, KnownLabels, Ordered, Exportable):
    """Evenly spaced levels, compared as their numbers are. Any other value is equal or not.

    >>> compass = Ordinal(tuple("nesw"), cyclic.Cyclic(period=4, reach=2))
    >>> similarities(compass, "n", ["w", "s"])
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

    def kernel(self, vocabulary: Vocabulary) -> OrdinalKernel:
        return OrdinalKernel(self.levels, self.steps.kernel(vocabulary), vocabulary)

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
