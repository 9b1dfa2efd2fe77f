"""Two lists of objects are as alike as their best one-to-one pairing, over the longer length."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import paths, validation
from cbr.errors import InputError, listing, nearest, show
from cbr.similarity import abilities, assignment
from cbr.similarity.abilities import (
    ComparesItems,
    Composite,
    FeatureShare,
    NeedsFunctions,
    Paired,
)
from cbr.similarity.aggregation import contributions
from cbr.similarity.assignment import AssignmentKernel
from cbr.similarity.measure import Function, Measure, ValueMeasure
from cbr.similarity.object_lists import ObjectReader, Objects, members
from cbr.similarity.recipe import FeatureSettings, FeatureType, Inner, Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class BestPairing(ValueMeasure, Composite, ComparesItems, NeedsFunctions):
    """Two objects are compared as a query and a case are: by their features' weighted mean."""

    features: tuple[Inner, ...]

    @property
    def pair_work(self) -> float:
        return len(self.features)

    def parse_query(self, value: Any) -> Any:
        parts = tuple((each.name, each.measure.parse_query) for each in self.features)
        return ObjectReader(parts, _reader(self.features).nested)(value)

    def query_warnings(self, given: Any) -> Iterator[str]:
        objects = members(given)
        names = [each.name for each in self.features]
        absent = [x for x in names if not all(paths.is_given(each, x) for each in objects)]
        others = {key for each in objects for key in each}.difference(names) if absent else ()
        for key in sorted(others):
            holds_a_feature = any(name.startswith(f"{key}.") for name in names)
            meant = None if holds_a_feature else nearest(key, absent, 0.75)
            if meant:
                yield f"{show(key)} is not a feature. Did you mean {show(meant)}?"
        if objects and not any(paths.is_given(each, x) for each in objects for x in names):
            yield f"no object has any of the features {listing(names)}."
        for feature in self.features:
            if isinstance(feature.measure, Composite):
                for inner in filter(None, (paths.value_at(each, feature.name) for each in objects)):
                    yield from feature.measure.query_warnings(inner)

    def with_functions(self, functions: Mapping[str, Function]) -> Measure:
        bound = tuple(
            x._replace(measure=abilities.with_functions(x.measure, functions))
            for x in self.features
        )
        same = all(a.measure is b.measure for a, b in zip(bound, self.features, strict=True))
        return self if same else attrs.evolve(self, features=bound)

    def kernel(self, vocabulary: Vocabulary) -> AssignmentKernel:
        return AssignmentKernel(self.features, vocabulary)

    def pairing(self, query: Objects, stored: Objects) -> list[Paired]:
        paired = self._pairs(query, stored) if query and stored else {}
        in_query = [paired.get(row) or Paired(row, None, 0.0, []) for row in range(len(query))]
        taken = {pair.case for pair in paired.values()}
        left_over = [column for column in range(len(stored)) if column not in taken]
        return in_query + [Paired(None, column, 0.0, []) for column in left_over]

    def _pairs(self, query: Objects, stored: Objects) -> dict[int, Paired]:
        """The best pairing of two lists that are not empty, by the place of the query's object."""
        comparer = self.kernel(Vocabulary([stored])).objects()
        weights = np.array([each.weight for each in self.features])
        missing = np.array([each.missing for each in self.features])
        cells = []
        for each in query:
            comparer.ask(list(each))
            cells.append(comparer.scores(np.arange(len(stored))))

        def explained(row: int, column: int) -> Iterator[FeatureShare]:
            comparer.ask(list(query[row]))
            local = comparer.similarities(np.array([column]))
            alike, shares = contributions(local, weights, missing)
            for at, feature in enumerate(self.features):
                if share := shares.item(at):
                    both = query[row][at], stored[column][at]
                    inner = None if None in both else abilities.pairing(feature.measure, *both)
                    yield FeatureShare(feature.name, alike.item(at), share, inner)

        in_query, in_case = assignment.best_pairs(np.array(cells))
        return {
            row: Paired(row, column, cells[row].item(column), list(explained(row, column)))
            for row, column in zip(in_query.tolist(), in_case.tolist(), strict=True)
        }


def _reader(features: Sequence[Inner]) -> ObjectReader:
    parts = tuple((each.name, each.measure.parse) for each in features)
    nested = tuple((at, x) for at, (_, x) in enumerate(parts) if isinstance(x, ObjectReader))
    return ObjectReader(parts, nested)


def _features(settings: FeatureSettings) -> tuple[Inner, ...]:
    entries = settings.need("features", '{ kind = { type = "categorical" } }')
    built = [settings.inner(name, x, f"{settings.place}.features") for name, x in entries.items()]
    if not (top := max((each.weight for each in built), default=0)):
        raise InputError(f"{settings.place}.features has none with a weight above 0. Add one.")
    return tuple(each._replace(weight=each.weight / top) for each in built if each.weight)


def _build(settings: FeatureSettings) -> BestPairing:
    features = _features(settings)
    return BestPairing(features, parse=_reader(features))


_FEATURES = validation.described(
    validation.named(Any), "Each object's own features, as a case has them."
)
_OBJECTS = FeatureType("objects", "other", lambda s: _reader(_features(s)), {"features": _FEATURES})
RECIPES = [Recipe(_OBJECTS, "assignment", _build)]
