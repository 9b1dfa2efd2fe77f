"""Short texts that are spelled nearly alike."""

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.similarity.abilities import CountsLetters, Symmetric
from cbr.similarity.feature_types import TEXT
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class Fuzzy(LabelMeasure, Symmetric, CountsLetters):
    """RapidFuzz's ratio: the share of both texts' letters that they have in common, in order.

    >>> Fuzzy()("golf", Vocabulary(["wolf"])).tolist()
    [0.75]
    """

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        from rapidfuzz import distance, process

        scorer = distance.Indel.normalized_similarity
        return np.ravel(process.cdist([query], vocabulary.values, scorer=scorer, dtype=np.float64))


RECIPES = [Recipe(TEXT, "fuzzy", lambda settings: Fuzzy(parse=settings.parse))]
