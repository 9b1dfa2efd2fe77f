"""Measures of categories that are more or less related."""

from collections.abc import Mapping

import attrs
import numpy as np

from cbr.arrays import Floats
from cbr.similarity.vocabulary import Vocabulary


def _spread(query: str, related: Mapping[str, float], vocabulary: Vocabulary) -> Floats:
    """Values that a measure does not know are equal or not."""
    result = np.zeros(len(vocabulary.values))
    for value, similarity in {query: 1.0, **related}.items():
        if (code := vocabulary.codes.get(value)) is not None:
            result[code] = similarity
    return result


@attrs.frozen
class Lookup:
    """A table, from the query's value to the case's.

    >>> Lookup({"van": {"bus": 0.5}})("van", Vocabulary(["bus", "van", "car"])).tolist()
    [0.5, 1.0, 0.0]
    """

    table: Mapping[str, Mapping[str, float]]

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        return _spread(query, self.table.get(query, {}), vocabulary)


@attrs.frozen
class Ordinal:
    """Evenly spaced levels.

    >>> Ordinal(("low", "mid", "high"))("low", Vocabulary(["mid", "high"])).tolist()
    [0.5, 0.0]
    """

    levels: tuple[str, ...]

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        related = {}
        if query in self.levels:
            asked, steps = self.levels.index(query), len(self.levels) - 1
            related = {level: 1 - abs(at - asked) / steps for at, level in enumerate(self.levels)}
        return _spread(query, related, vocabulary)


@attrs.frozen
class Taxonomy:
    """Wu and Palmer (1994): twice the depth of the common ancestor over the sum of the depths.

    The root is at depth 0, so values that share only the root score 0.

    >>> paths = {"audi": ("vag", "audi"), "vw": ("vag", "vw"), "kia": ("kia",)}
    >>> Taxonomy(paths)("audi", Vocabulary(["vw", "kia"])).tolist()
    [0.5, 0.0]
    """

    paths: Mapping[str, tuple[str, ...]]

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        ancestors = set(self.paths.get(query, ()))
        related = {
            value: 2 * len(ancestors.intersection(path)) / (len(ancestors) + len(path))
            for value, path in self.paths.items()
        }
        related.pop(query, None)
        return _spread(query, related, vocabulary)
