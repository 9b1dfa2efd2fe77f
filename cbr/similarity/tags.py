"""Measures of sets."""

from collections.abc import Hashable, Sequence

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.feature_types import CASE_SENSITIVE, Labels
from cbr.similarity.formula import Formula
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Packed, Vocabulary


def pack(sets: Sequence[frozenset[Hashable]]) -> Packed:
    """The hashes of all the sets' tags, end to end, and the size of each set."""
    tags = np.array([hash(tag) for tags in sets for tag in tags], np.int64)
    return tags, np.array([len(tags) for tags in sets], np.intp)


def shared(asked: Rows, stored: Packed) -> Rows:
    """How many of the asked tags each packed set has."""
    tags, sizes = stored
    running = np.concatenate([[0], np.cumsum(np.isin(tags, asked))])
    return np.asarray(np.diff(running[np.cumsum(sizes)], prepend=0))


@attrs.frozen
class SharedTags(ValueMeasure, Symmetric, Exportable):
    """Shared tags over all tags (Jaccard), or with `overlap`, over the smaller set.

    >>> cases = Vocabulary([frozenset("abcd")])
    >>> [SharedTags(overlap)(frozenset("ab"), cases).item() for overlap in (False, True)]
    [0.5, 1.0]
    """

    overlap: bool = False

    @property
    def formula(self) -> Formula:
        return Formula("overlap" if self.overlap else "jaccard")

    def __call__(self, query: frozenset[str], vocabulary: Vocabulary) -> Floats:
        stored = vocabulary.packed(pack)
        _, sizes = stored
        if not query:
            return np.asarray(sizes == 0, np.float64)
        both = shared(pack([query])[0], stored)
        divisor = np.minimum(sizes, len(query)) if self.overlap else sizes + len(query) - both
        return np.asarray(both / np.maximum(divisor, 1), np.float64)


_TAGS = FeatureType(
    "tags", "labels", lambda s: Labels(frozenset, s.label()), CASE_SENSITIVE, related=True
)
RECIPES = [
    Recipe(_TAGS, "jaccard", lambda settings: SharedTags(parse=settings.parse)),
    Recipe(_TAGS, "overlap", lambda settings: SharedTags(overlap=True, parse=settings.parse)),
]
