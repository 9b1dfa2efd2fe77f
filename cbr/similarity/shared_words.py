"""Short texts, such as titles, that have words in common."""

from collections.abc import Sequence

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.similarity import tags
from cbr.similarity.abilities import CountsLetters, Symmetric
from cbr.similarity.feature_types import TEXT
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import Recipe
from cbr.similarity.vocabulary import Packed, Vocabulary


def _pack(texts: Sequence[str]) -> Packed:
    """A text that has no keywords stands for itself."""
    from cbr_models.bm25 import keyword_encoder

    counts = keyword_encoder("english").counts
    return tags.pack([frozenset(counts(text)) or frozenset([text]) for text in texts])


@attrs.frozen
class SharedWords(LabelMeasure, Symmetric, CountsLetters):
    """The cosine of two texts' sets of keywords, in any order.

    >>> SharedWords()("the disks", Vocabulary(["disk full on node 7", "cat"])).tolist()
    [0.5, 0.0]
    """

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        asked, _ = _pack([query])
        stored = vocabulary.packed(_pack)
        _, sizes = stored
        return np.asarray(tags.shared(asked, stored) / np.sqrt(len(asked) * sizes), np.float64)


RECIPES = [Recipe(TEXT, "words", lambda settings: SharedWords(parse=settings.parse))]
