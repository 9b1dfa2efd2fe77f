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
    NeedsFunctions,
    Paired,
    Precision,
    Share,
)
from cbr.similarity.aggregation import contributions
from cbr.similarity.measure import Function, Measure, ValueMeasure
from cbr.similarity.object_lists import ObjectReader, Objects, Roster, members
from cbr.similarity.recipe import FeatureType, Inner, Recipe, Settings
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
        objects, names = members(given), [each.name for each in self.features]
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

    def _roster(self, vocabulary: Vocabulary) -> Roster:
        return vocabulary.indexed(Roster, tuple(x.measure.coded for x in self.features))

    def _local(
        self, at: int, objects: Objects, roster: Roster, stored: Rows, precision: Precision
    ) -> Floats:
        """One feature's similarity of each object to each stored one. NaN where either lacks it."""
        measure, vocabulary = self.features[at].measure, roster.vocabularies[at]
        asked, entries = [each[at] for each in objects], roster.entries[at].take(stored)
        given = [value is not None for value in asked]
        if all(given) and not roster.has_missing:
            return abilities.between(measure, asked, vocabulary, entries, precision)
        local, present = np.full((len(asked), len(entries)), np.nan), entries == entries
        if any(given) and present.any():
            asked = list(itertools.compress(asked, given))
            found = abilities.between(measure, asked, vocabulary, entries[present], precision)
            local[np.ix_(np.array(given), present)] = found
        return local

    def _weighed(self, objects: Objects, local: Floats, has_missing: bool) -> Any:
        weights = np.array([x.weight for x in self.features])[:, None, None]
        if not has_missing:
            return contributions(local, weights)
        given = np.array([[value is not None for value in each] for each in objects]).T
        missing = np.array([x.missing for x in self.features])[:, None, None]
        return contributions(local, weights * given[:, :, None], missing)

    def _cells(
        self, objects: Objects, roster: Roster, stored: Rows, precision: Precision
    ) -> Floats:
        """How alike each object is to each stored one."""
        budget.spend(self.pair_work * len(objects) * len(stored))
        parts = (
            self._local(at, objects, roster, stored, precision) for at in range(len(self.features))
        )
        has_missing = roster.has_missing or any(None in each for each in objects)
        if precision is Precision.EXACT or has_missing:
            return np.asarray(self._weighed(objects, np.array(list(parts)), has_missing).mean)
        # A ceiling has room for rounding, and this takes a third of the time.
        whole, scaled = sum(x.weight for x in self.features), []
        for feature, local in zip(self.features, parts, strict=True):
            scaled.append(np.multiply(local, feature.weight / whole, out=local))
        return functools.reduce(operator.iadd, scaled)

    def _gains(
        self, queries: Sequence[Objects], roster: Roster, codes: Rows, precision: Precision
    ) -> Floats:
        """No list is empty, and both sides come in order of length."""
        runs, lengths = list(_runs(roster.sizes[codes])), np.array([len(x) for x in queries])
        # Of the lists of one size, all the first objects come together, then all the second.
        stored = [(roster.starts[codes[a:b]] + np.arange(n)[:, None]).ravel() for n, a, b in runs]
        objects = tuple(itertools.chain.from_iterable(queries))
        cells = self._cells(objects, roster, np.concatenate(stored), precision)
        solve = assignment.gains if precision is Precision.EXACT else assignment.upper_bounds
        tops, lefts = (np.append(0, x.cumsum()) for x in (lengths, roster.sizes[codes]))
        gains = np.empty((len(queries), len(codes)))
        for (length, first, last), (size, start, end) in itertools.product(_runs(lengths), runs):
            block = cells[tops[first] : tops[last], lefts[start] : lefts[end]]
            # From (query, its object, stored object, list) to a matrix for each query and list.
            stack = block.reshape(last - first, length, size, -1).transpose(1, 2, 0, 3)
            found = solve(stack.reshape(length, size, -1))
            gains[first:last, start:end] = found.reshape(last - first, -1)
        return gains if precision is Precision.EXACT else gains + _ROUNDING * lengths[:, None]

    def between(
        self,
        queries: Sequence[Objects],
        vocabulary: Vocabulary,
        entries: Floats,
        precision: Precision = Precision.EXACT,
    ) -> Floats:
        roster, codes = self._roster(vocabulary), entries.astype(np.intp)
        lengths = np.array([len(each) for each in queries], np.intp)
        back: Rows | slice = slice(None)  # From the distinct lists to the entries.
        if precision is not Precision.ROUGH and len(codes) > 1 and np.bincount(codes).max() > 1:
            codes, back = np.unique(codes, return_inverse=True)
        sizes = roster.sizes[codes]
        gains = np.minimum(lengths[:, None], sizes).astype(np.float64)  # If every pair is perfect.
        if precision is not Precision.ROUGH and gains.any():
            for asking in _blocks(lengths, _MOST_ASKED):
                some = [queries[at] for at in asking.tolist()]
                for held in _blocks(sizes, _BLOCK_CELLS // int(lengths[asking].sum())):
                    gains[asking[:, None], held] = self._gains(some, roster, codes[held], precision)
        longer = np.maximum(lengths[:, None], sizes)
        alike = np.divide(gains, longer, out=np.ones_like(gains), where=longer > 0)
        return np.asarray(alike[:, back])

    def pairing(self, query: Objects, stored: Objects) -> list[Paired]:
        if not query or not stored:
            partners, local, parts = {}, np.empty(0), None
        else:
            roster, every = self._roster(Vocabulary([stored])), np.arange(len(stored))
            features = range(len(self.features))
            local = np.array(
                [self._local(x, query, roster, every, Precision.EXACT) for x in features]
            )
            parts = self._weighed(query, local, has_missing=True)
            cells, shares = parts.mean, parts.shares
            partners = dict(zip(*(x.tolist() for x in assignment.pairs(cells)), strict=True))

        def explained(row: int, column: int) -> Iterator[Share]:
            for at, feature in enumerate(self.features):
                if parts and (share := float(shares[at, row, column])):
                    both = query[row][at], stored[column][at]
                    inner = None if None in both else abilities.pairing(feature.measure, *both)
                    yield Share(
                        feature.name, float(parts.similarities[at, row, column]), share, inner
                    )

        found = [
            Paired(row, None, 0.0, [])
            if (column := partners.get(row)) is None
            else Paired(row, column, float(cells[row, column]), list(explained(row, column)))
            for row in range(len(query))
        ]
        left = sorted(set(range(len(stored))) - set(partners.values()))
        return found + [Paired(None, column, 0.0, []) for column in left]


def _reader(features: Sequence[Inner]) -> ObjectReader:
    parts = tuple((each.name, each.measure.parse) for each in features)
    nested = tuple((at, x) for at, (_, x) in enumerate(parts) if isinstance(x, ObjectReader))
    return ObjectReader(parts, nested)


def _features(settings: Settings) -> tuple[Inner, ...]:
    entries = settings.need("features", '{ kind = { type = "categorical" } }')
    built = [settings.inner(name, x, f"{settings.place}.features") for name, x in entries.items()]
    if not (top := max((each.weight for each in built), default=0)):
        raise InputError(f"{settings.place}.features has none with a weight above 0. Add one.")
    return tuple(each._replace(weight=each.weight / top) for each in built if each.weight)


def _build(settings: Settings) -> BestPairing:
    features = _features(settings)
    return BestPairing(features, parse=_reader(features))


_FEATURES = validation.described(
    validation.named(Any), "Each object's own features, as a case has them."
)
_OBJECTS = FeatureType("objects", "other", lambda s: _reader(_features(s)), {"features": _FEATURES})
RECIPES = [Recipe(_OBJECTS, "assignment", _build)]
