"""Equal or not."""

import attrs

from cbr.core.arrays import Floats
from cbr.similarity.abilities import KnownLabels, Ramp, Symmetric
from cbr.similarity.feature_types import BOOLEAN, CATEGORICAL, TEXT
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class Equal(LabelMeasure, Symmetric, Ramp, KnownLabels):
    """1 for the same label, and 0 for any other.

    >>> Equal()("van", Vocabulary(["bus", "van"])).tolist()
    [0.0, 1.0]
    """

    ramp = 1.0  # Two codes are equal, or at least 1 apart.

    def knows(self, label: str) -> bool:
        return False

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        return vocabulary.spread({query: 1.0})


RECIPES = [
    Recipe(kind, "equal", lambda settings: Equal(parse=settings.parse))
    for kind in (CATEGORICAL, BOOLEAN, TEXT)
]
