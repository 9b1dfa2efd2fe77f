"""Categories in an order."""

import attrs

from cbr import shapes, values
from cbr.arrays import Floats
from cbr.errors import Misfit, show
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.measure import Parse, ValueMeasure
from cbr.similarity.recipe import Recipe, Settings
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class _Level:
    label: Parse
    levels: tuple[str, ...]

    def __call__(self, value: object) -> float:
        if (label := self.label(value)) not in self.levels:
            raise Misfit(f"not one of the levels {show(self.levels)}")
        return self.levels.index(label)


@attrs.frozen
class Ordinal(ValueMeasure):
    """Evenly spaced levels. Values that are no level are equal or not.

    >>> Ordinal(("low", "mid", "high"))("low", Vocabulary(["mid", "high"])).tolist()
    [0.5, 0.0]
    """

    levels: tuple[str, ...]
    symmetric = True

    def knows(self, label: str) -> bool:
        return label in self.levels

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        if query not in self.levels:
            return vocabulary.spread({query: 1.0})
        asked, steps = self.levels.index(query), len(self.levels) - 1
        return vocabulary.spread(
            {level: 1 - abs(at - asked) / steps for at, level in enumerate(self.levels)}
        )

    @property
    def rank(self) -> Parse:
        return _Level(self.parse, self.levels)


def _build(settings: Settings) -> Ordinal:
    levels = tuple(map(settings.parse, settings.need("levels", '["low", "middle", "high"]')))
    if len(set(levels)) < len(levels):
        raise settings.wrong("levels", "which repeats a level. List each once")
    return Ordinal(levels, parse=settings.parse)


_LEVEL = shapes.annotated(
    str,
    extra={"read": values.spelling},
    extra_json_schema={"type": ["string", "number", "boolean"]},
)
_KEYS = {"levels": shapes.described(shapes.many(_LEVEL, 2), "The levels, in order.")}
RECIPES = [Recipe(CATEGORICAL, "ordinal", _build, _KEYS, implied_by="levels")]
