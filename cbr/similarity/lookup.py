"""Categories that are as alike as a table says."""

from collections.abc import Mapping

import attrs

from cbr.core import validation
from cbr.core.arrays import Floats
from cbr.similarity.abilities import Exportable, KnownLabels, Symmetric
from cbr.similarity.feature_types import CATEGORICAL
from cbr.similarity.formula import Formula
from cbr.similarity.measure import LabelMeasure
from cbr.similarity.recipe import FeatureSettings, Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class Lookup(LabelMeasure, Symmetric, KnownLabels, Exportable):
    """A table, from the query's value to the case's. Values that it lacks are equal or not.

    >>> Lookup({"van": {"bus": 0.5}})("van", Vocabulary(["bus", "van", "car"])).tolist()
    [0.5, 1.0, 0.0]
    """

    table: Mapping[str, Mapping[str, float]]
    symmetric: bool = False

    def knows(self, label: str) -> bool:
        return label in self.table

    @property
    def formula(self) -> Formula:
        return Formula("table", labels=tuple(sorted(set(self.table).union(*self.table.values()))))

    def __call__(self, query: str, vocabulary: Vocabulary) -> Floats:
        return vocabulary.spread({query: 1.0, **self.table.get(query, {})})


def _build(settings: FeatureSettings) -> Lookup:
    label = settings.parse
    pairs = [
        (label(asked), label(stored), similarity)
        for asked, row in settings.need("table", "{ van = { bus = 0.5 } }").items()
        for stored, similarity in row.items()
    ]
    if settings.keys.get("symmetric", True):  # A pair that is written out overrides its mirror.
        pairs = [(stored, asked, similarity) for asked, stored, similarity in pairs] + pairs
    rows: dict[str, dict[str, float]] = {}
    for asked, stored, similarity in pairs:
        rows.setdefault(asked, {})[stored] = similarity
    symmetric = all(
        rows.get(stored, {}).get(asked, 0) == similarity
        for asked, row in rows.items()
        for stored, similarity in row.items()
    )
    return Lookup(rows, symmetric, parse=label)


_KEYS = {
    "table": validation.described(
        validation.named(validation.named(validation.Share)), "Query value, case value, similarity."
    ),
    "symmetric": validation.described(
        validation.Flag, "Whether the table also applies backwards; true by default."
    ),
}
RECIPES = [Recipe(CATEGORICAL, "table", _build, _KEYS, implied_by="table")]
