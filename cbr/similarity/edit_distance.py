"""Sequences of steps, compared by the edits between them."""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core import budget, validation
from cbr.core.arrays import Floats
from cbr.similarity.abilities import ComparesItems, Symmetric
from cbr.similarity.feature_types import CASE_SENSITIVE, Labels
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class Edit(ValueMeasure, Symmetric, ComparesItems):
    """One minus the Levenshtein distance over the longer length.

    With `prefix`, a case is cut to the query's length first: the query is still in progress.

    >>> cases = Vocabulary([("pylon", "gate", "core", "robo")])
    >>> [Edit(prefix)(("pylon", "gate"), cases).item() for prefix in (False, True)]
    [0.5, 1.0]
    """

    prefix: bool = False
    pair_work = 1 / 64  # The distance is worked out on a word of bits at a time.

    @property
    def symmetric(self) -> bool:
        return not self.prefix

    def __call__(self, query: Sequence[str], vocabulary: Vocabulary) -> Floats:
        from rapidfuzz import distance, process

        cases = vocabulary.values
        if self.prefix:
            cases = [steps[: len(query)] for steps in cases]
        if budget.current():
            budget.spend(self.pair_work * len(query) * sum(map(len, cases)))
        scorer = distance.Levenshtein.normalized_similarity
        return np.ravel(process.cdist([query], cases, scorer=scorer, dtype=np.float64))


_SEQUENCE = FeatureType("sequence", "labels", lambda s: Labels(tuple, s.label()), CASE_SENSITIVE)
_PREFIX = {
    "prefix": validation.described(validation.Flag, "Cut each case to the query's length first.")
}
RECIPES = [
    Recipe(_SEQUENCE, "edit", lambda s: Edit(s.keys.get("prefix", False), parse=s.parse), _PREFIX),
    Recipe(_SEQUENCE, "prefix", lambda s: Edit(prefix=True, parse=s.parse)),
]
