"""Two lists of objects are as alike as their best one-to-one pairing, over the longer length."""

import functools
import itertools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import budget, paths, validation
from cbr.core.arrays import Floats, Rows
from cbr.errors import InputError, listing, nearest, show
from cbr.similarity import abilities, assignment
from cbr.similarity.abilities import (
    ComparesItems,
    Composite,
    FeatureShare,
    NeedsFunctions,
    Paired,
    Precision,
)
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Function, Measure, ValueMeasure
from cbr.similarity.object_lists import ObjectColumns, ObjectReader, Objects, members
from cbr.similarity.recipe import FeatureSettings, FeatureType, Inner, Recipe
from cbr.similarity.vocabulary import Vocabulary

_BLOCK_CELLS = 1 << 17  # Keeps a block of pairs in a core's own cache.
_MOST_ASKED = 256
_ROUNDING = 2e-4  # More than single precision can lose for each object, in sums of thousands.


def _runs(sizes: Rows) -> Iterator[tuple[int, int, int]]:
    """Each size in a sorted array, with the start and the end of its run."""
    ends = [0, *(np.flatnonzero(sizes[1:] != sizes[:-1]) + 1).tolist(), len(sizes)]
    return ((int(sizes[start]), start, end) for start, end in itertools.pairwise(ends))


def _blocks(sizes: Rows, room: int) -> list[Rows]:
    """The places of the lists that are not empty, by length, in groups of about `room` objects."""
    places = sizes.argsort(kind="stable")[np.count_nonzero(sizes == 0) :]
    return np.split(places, np.flatnonzero(np.diff(sizes[places].cumsum() // max(room, 1))) + 1)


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

    def __call__(self, query: Objects, vocabulary: Vocabulary) -> Floats:
        return self.between([query], vocabulary, vocabulary.entries).ravel()

    def _columns(self, vocabulary: Vocabulary) -> ObjectColumns:
        return vocabulary.indexed(ObjectColumns, tuple(x.measure.coded for x in self.features))

    def _local(
        self, at: int, objects: Objects, columns: ObjectColumns, stored: Rows, precision: Precision
    ) -> Floats:
        """One feature's similarity of each object to each stored one. NaN where either lacks it."""
        measure, vocabulary = self.features[at].measure, columns.vocabularies[at]
        asked = [each[at] for each in objects]
        entries = columns.entries[at].take(stored)
        given = [value is not None for value in asked]
        if all(given) and not columns.has_missing:
            return abilities.between(measure, asked, vocabulary, entries, precision)
        local = np.full((len(asked), len(entries)), np.nan)
        present = ~np.isnan(entries)
        if any(given) and present.any():
            asked = list(itertools.compress(asked, given))
            alike = abilities.between(measure, asked, vocabulary, entries[present], precision)
            local[np.ix_(np.array(given), present)] = alike
        return local

    def _weighed(self, objects: Objects, local: Floats, has_missing: bool) -> Any:
        weights = np.array([x.weight for x in self.features])[:, None, None]
        if not has_missing:
            return contributions(local, weights)
        given = np.array([[value is not None for value in each] for each in objects]).T
        missing = np.array([x.missing for x in self.features])[:, None, None]
        return contributions(local, weights * given[:, :, None], missing)

    def _cells(
        self, objects: Objects, columns: ObjectColumns, stored: Rows, precision: Precision
    ) -> Floats:
        """How alike each object is to each stored one."""
        budget.spend(self.pair_work * len(objects) * len(stored))
        parts = (
            self._local(at, objects, columns, stored, precision) for at in range(len(self.features))
        )
        has_missing = columns.has_missing or any(None in each for each in objects)
        if precision is Precision.EXACT or has_missing:
            return np.asarray(self._weighed(objects, np.array(list(parts)), has_missing).mean)
        # An upper bound has room for rounding, and this takes a third of the time.
        total_weight = sum(each.weight for each in self.features)
        scaled = []
        for feature, local in zip(self.features, parts, strict=True):
            scaled.append(np.multiply(local, feature.weight / total_weight, out=local))
        return functools.reduce(operator.iadd, scaled)

    def _gains(
        self, queries: Sequence[Objects], columns: ObjectColumns, codes: Rows, precision: Precision
    ) -> Floats:
        """The sum over the best pairing of each query with each stored list.

        No list is empty, and both sides come in order of length.
        """
        runs = list(_runs(columns.sizes[codes]))
        lengths = np.array([len(query) for query in queries])
        # Of the lists of one size, all the first objects come together, then all the second.
        stored = [
            (columns.starts[codes[start:end]] + np.arange(size)[:, None]).ravel()
            for size, start, end in runs
        ]
        objects = tuple(itertools.chain.from_iterable(queries))
        cells = self._cells(objects, columns, np.concatenate(stored), precision)
        solve = assignment.gains if precision is Precision.EXACT else assignment.upper_bounds
        tops = np.append(0, lengths.cumsum())
        lefts = np.append(0, columns.sizes[codes].cumsum())
        gains = np.empty((len(queries), len(codes)))
        for (length, first, last), (size, start, end) in itertools.product(_runs(lengths), runs):
            block = cells[tops[first] : tops[last], lefts[start] : lefts[end]]
            # From (query, its object, stored object, list) to a matrix for each query and list.
            stack = block.reshape(last - first, length, size, -1).transpose(1, 2, 0, 3)
            solved = solve(stack.reshape(length, size, -1))
            gains[first:last, start:end] = solved.reshape(last - first, -1)
        return gains if precision is Precision.EXACT else gains + _ROUNDING * lengths[:, None]

    def between(
        self,
        queries: Sequence[Objects],
        vocabulary: Vocabulary,
        entries: Floats,
        precision: Precision = Precision.EXACT,
    ) -> Floats:
        columns = self._columns(vocabulary)
        codes = entries.astype(np.intp)
        lengths = np.array([len(each) for each in queries], np.intp)
        back: Rows | slice = slice(None)  # From the distinct lists to the entries.
        if precision is not Precision.ROUGH and len(codes) > 1 and np.bincount(codes).max() > 1:
            codes, back = np.unique(codes, return_inverse=True)
        sizes = columns.sizes[codes]
        gains = np.minimum(lengths[:, None], sizes).astype(np.float64)  # If every pair is perfect.
        if precision is not Precision.ROUGH and gains.any():
            for asking in _blocks(lengths, _MOST_ASKED):
                batch = [queries[at] for at in asking.tolist()]
                for block in _blocks(sizes, _BLOCK_CELLS // int(lengths[asking].sum())):
                    gains[asking[:, None], block] = self._gains(
                        batch, columns, codes[block], precision
                    )
        longer = np.maximum(lengths[:, None], sizes)
        alike = np.divide(gains, longer, out=np.ones_like(gains), where=longer > 0)
        return np.asarray(alike[:, back])

    def pairing(self, query: Objects, stored: Objects) -> list[Paired]:
        paired = self._pairs(query, stored) if query and stored else {}
        in_query = [paired.get(row) or Paired(row, None, 0.0, []) for row in range(len(query))]
        taken = {pair.case for pair in paired.values()}
        left_over = [column for column in range(len(stored)) if column not in taken]
        return in_query + [Paired(None, column, 0.0, []) for column in left_over]

    def _pairs(self, query: Objects, stored: Objects) -> dict[int, Paired]:
        """The best pairing of two lists that are not empty, by the place of the query's object."""
        columns = self._columns(Vocabulary([stored]))
        every = np.arange(len(stored))
        features = range(len(self.features))
        local = np.array(
            [self._local(at, query, columns, every, Precision.EXACT) for at in features]
        )
        parts = self._weighed(query, local, has_missing=True)
        cells, shares = parts.mean, parts.shares

        def explained(row: int, column: int) -> Iterator[FeatureShare]:
            for at, feature in enumerate(self.features):
                if share := float(shares[at, row, column]):
                    both = query[row][at], stored[column][at]
                    inner = None if None in both else abilities.pairing(feature.measure, *both)
                    similarity = float(parts.similarities[at, row, column])
                    yield FeatureShare(feature.name, similarity, share, inner)

        in_query, in_case = assignment.pairs(cells)
        return {
            row: Paired(row, column, float(cells[row, column]), list(explained(row, column)))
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
