"""Measures of sets."""

import attrs
import cython

from cbr.similarity.abilities import Exportable, Symmetric
from cbr.similarity.feature_types import CASE_SENSITIVE, Labels
from cbr.similarity.formula import Formula
from cbr.similarity.item_lists import ItemKernel
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary


@cython.cclass
class TagsKernel(ItemKernel):
    _overlap: cython.bint

    def __init__(self, overlap: cython.bint, vocabulary: Vocabulary) -> None:
        ItemKernel.__init__(self, iter, vocabulary)
        self._overlap = overlap

    @cython.cfunc
    def similarity(self, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> float:
        stored: float = end - start
        if not self.size:
            return 0 if stored else 1
        both = ItemKernel.shared(self, start, end)
        divisor = min(stored, self.size) if self._overlap else stored + self.size - both
        return both / max(divisor, 1.0)


@attrs.frozen
class SharedTags(ValueMeasure, Symmetric, Exportable):
    """Shared tags over all tags (Jaccard), or with `overlap`, over the smaller set.

    >>> [similarities(SharedTags(x), {"a", "b"}, [frozenset("abcd")])[0] for x in (False, True)]
    [0.5, 1.0]
    """

    overlap: bool = False

    @property
    def formula(self) -> Formula:
        return Formula("overlap" if self.overlap else "jaccard")

    def kernel(self, vocabulary: Vocabulary) -> TagsKernel:
        return TagsKernel(self.overlap, vocabulary)


_TAGS = FeatureType(
    "tags", "labels", lambda s: Labels(frozenset, s.label()), CASE_SENSITIVE, related=True
)
RECIPES = [
    Recipe(_TAGS, "jaccard", lambda settings: SharedTags(parse=settings.parse)),
    Recipe(_TAGS, "overlap", lambda settings: SharedTags(overlap=True, parse=settings.parse)),
]
