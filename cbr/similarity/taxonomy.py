"""Categories in nested groups."""

import itertools
from collections.abc import Mapping
from typing import Any

import attrs
import cython

from cbr.core import validation
from cbr.core.buffers import FLOAT, Buffer
from cbr.errors import ValidationError, show
from cbr.similarity.abilities import Exportable, Grouped, KnownLabels, Symmetric
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.related_labels import RelatedKernel
from cbr.similarity.vocabulary import Vocabulary

_EXAMPLE = '{ fruit = ["apple", "pear"] }'


@cython.cclass
class TaxonomyKernel(RelatedKernel):
    """The labels are listed depth first, so a group lies together and comes before its members."""

    _depths: Buffer

    def __init__(self, paths: Mapping[str, tuple[str, ...]], vocabulary: Vocabulary) -> None:
        RelatedKernel.__init__(self, dict(zip(paths, itertools.count())), vocabulary)
        self._depths = Buffer(list(map(len, paths.values())), FLOAT)

    @cython.cfunc
    def relate(self, asked: cython.Py_ssize_t, alike: cython.p_double) -> None:
        # From one label to the next, the walk climbs to the parent of the later one. The common
        # ancestor of two labels is the highest point that it reaches between them.
        depths = self._depths.floats
        own = common = depths[asked]
        alike[asked] = 1
        for at in range(asked + 1, self.listed):
            common = min(common, depths[at] - 1)
            if common == 0:
                break
            alike[at] = 2 * common / (own + depths[at])
        common = own
        for at in range(asked - 1, -1, -1):
            common = min(common, depths[at + 1] - 1)
            if common == 0:
                break
            alike[at] = 2 * common / (own + depths[at])


@attrs.frozen
class Taxonomy(LabelMeasure, Symmetric, KnownLabels, Grouped, Exportable):
    """Wu and Palmer (1994): twice the depth of the common ancestor over the sum of the depths.

    The root is at depth 0, so values that share only the root score 0.

    >>> paths = {"vag": ("vag",), "audi": ("vag", "audi"), "vw": ("vag", "vw")}
    >>> similarities(Taxonomy(paths), "audi", ["vw", "kia"])
    [0.5, 0.0]
    """

    paths: Mapping[str, tuple[str, ...]]
    """Every group and member, depth first."""

    def knows(self, label: str) -> bool:
        return label in self.paths

    def members(self, label: str) -> list[str]:
        return [value for value, path in self.paths.items() if label in path] or [label]

    @property
    def formula(self) -> Formula:
        return Formula("table", labels=tuple(self.paths))

    def kernel(self, vocabulary: Vocabulary) -> TaxonomyKernel:
        return TaxonomyKernel(self.paths, vocabulary)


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
