"""Short texts, such as titles, that have words in common."""

from collections.abc import Iterable
from typing import Any

import attrs
import cython
from cython.cimports.libc.math import sqrt

from cbr.similarity.abilities import CountsLetters, Symmetric
from cbr.similarity.feature_types import TEXT
from cbr.similarity.item_lists import ItemKernel
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import Recipe
from cbr.similarity.vocabulary import Vocabulary


def _keywords(text: object) -> Iterable[Any]:
    """A text that has no keywords stands for itself."""
    from cbr_models.bm25 import keyword_encoder

    return keyword_encoder("english").counts(str(text)) or [text]


@cython.cclass
class WordsKernel(ItemKernel):
    @cython.cfunc
    def similarity(self, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> float:
        return ItemKernel.shared(self, start, end) / sqrt(self.size * (end - start))


@attrs.frozen
class SharedWords(LabelMeasure, Symmetric, CountsLetters):
    """The cosine of two texts' sets of keywords, in any order.

    >>> similarities(SharedWords(), "the disks", ["disk full on node 7", "cat"])
    [0.5, 0.0]
    """

    def kernel(self, vocabulary: Vocabulary) -> WordsKernel:
        return WordsKernel(_keywords, vocabulary)


RECIPES = [Recipe(TEXT, "words", lambda settings: SharedWords(parse=settings.parse))]
