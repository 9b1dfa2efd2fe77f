"""Measures of things in order: letters, steps and readings."""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.arrays import Floats
from cbr.similarity.numeric import Curve
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class Fuzzy:
    """RapidFuzz's ratio: the share of both texts' letters that they have in common, in order.

    >>> Fuzzy()("golf", Vocabulary(["wolf"])).tolist()
    [0.75]
    """

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        from rapidfuzz import distance, process

        scorer = distance.Indel.normalized_similarity
        return np.ravel(process.cdist([query], vocabulary.values, scorer=scorer, dtype=np.float64))


@attrs.frozen
class Edit:
    """One minus the Levenshtein distance over the longer length.

    With `prefix`, a case is cut to the query's length first: the query is still in progress.

    >>> cases = Vocabulary([("pylon", "gate", "core", "robo")])
    >>> [Edit(prefix)(("pylon", "gate"), cases).item() for prefix in (False, True)]
    [0.5, 1.0]
    """

    prefix: bool = False

    def __call__(self, query: Sequence[str], vocabulary: Vocabulary) -> Floats:
        from rapidfuzz import distance, process

        cases = vocabulary.values
        if self.prefix:
            cases = [steps[: len(query)] for steps in cases]
        scorer = distance.Levenshtein.normalized_similarity
        return np.ravel(process.cdist([query], cases, scorer=scorer, dtype=np.float64))


@attrs.frozen
class TimeWarp:
    """A curve over the dynamic time warping distance: the least sum of absolute differences.

    >>> TimeWarp(Curve("linear", 4, 4))((1, 2, 3), Vocabulary([(1, 1, 2, 4)])).tolist()
    [0.75]
    """

    curve: Curve

    def __call__(self, query: Sequence[float], vocabulary: Vocabulary) -> Floats:
        from dtaidistance import dtw

        asked = np.array(query, np.float64)
        distances = [
            dtw.distance_fast(
                asked, np.array(case, np.float64), inner_dist="euclidean", use_pruning=False
            )
            for case in vocabulary.values
        ]
        return self.curve(0, 0, np.array(distances, np.float64))
