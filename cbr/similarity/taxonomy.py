"""Categories in nested groups."""

from collections.abc import Mapping
from typing import Any

import attrs

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable, Grouped, KnownLabels, Symmetric
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary

_EXAMPLE = '{ fruit = ["apple", "pear"] }'


@attrs.frozen
class Taxonomy(LabelMeasure, Symmetric, KnownLabels, Grouped, Exportable):
    """Wu and Palmer (1994): twice the depth of the common ancestor over the sum of the depths.

    The root is at depth 0, so values that share only the root score 0.

    >>> paths = {"audi": ("vag", "audi"), "vw": ("vag", "vw"), "kia": ("kia",)}
    >>> Taxonomy(paths)("audi", Vocabulary(["vw", "kia"])).tolist()
    [0.5, 0.0]
    """

    paths: Mapping[str, tuple[str, ...]]

    def knows(self, label: str) -> bool:
        return label in self.paths

    def members(self, label: str) -> list[str]:
        return [value for value, path in self.paths.items() if label in path] or [label]

    @property
    def formula(self) -> Formula:
        return Formula("table", labels=tuple(self.paths))

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        ancestors = set(self.paths.get(query, ()))
        related = {
            value: 2 * len(ancestors.intersection(path)) / (len(ancestors) + len(path))
            for value, path in self.paths.items()
        }
        return vocabulary.spread(related | {query: 1.0})


def _build(settings: FeatureSettings) -> Taxonomy:
    paths: dict[str, tuple[str, ...]] = {}

    def walk(branch: Any, path: tuple[str, ...]) -> None:
        if isinstance(branch, list | tuple):
            for child in branch:
                walk(child, path)
            return
        groups = branch.items() if isinstance(branch, Mapping) else [(branch, ())]
        for name, children in groups:
            if (label := settings.parse(name)) in paths:
                raise settings.wrong("taxonomy", f"which has {show(name)} twice. Rename one")
            paths[label] = (*path, label)
            walk(children, paths[label])

    try:
        walk(settings.need("taxonomy", _EXAMPLE), ())
    except ValidationError:
        raise settings.wrong("taxonomy", "not made of tables, lists and names") from None
    return Taxonomy(paths, parse=settings.parse)


_GROUPS = validation.annotated(
    validation.named(Any) | validation.many(Any),
    title=f"nested groups. A schema reads no other file, so write them out, as in {_EXAMPLE}",
    description="Nested groups.",
)
RECIPES = [Recipe(CATEGORICAL, "taxonomy", _build, {"taxonomy": _GROUPS}, implied_by="taxonomy")]
