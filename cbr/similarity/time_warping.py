"""Series of readings that may run at different speeds."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from cbr.core import budget, limits, validation, values
from cbr.core.arrays import Floats, Rows
from cbr.errors import ValidationError, listing
from cbr.similarity.abilities import ComparesItems, Costly, Precision, Symmetric
from cbr.similarity.curves import RADIUS, Curve, radius_of
from cbr.similarity.measure import ValueMeasure
from cbr.similarity.recipe import FeatureSettings, FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary

_BLOCK_CELLS = 1 << 15  # Keeps the diagonals in a core's own cache.
_MOST_CELLS_IN_MEMORY = 1 << 20
Series = tuple[float, ...] | tuple[tuple[float, ...], ...]
"""For each step a reading, or with several channels, a reading of each."""


@attrs.frozen
class Readings:
    """Reads a list of steps, each a number, a list or a mapping; or a mapping of channels' lists.

    >>> Readings(("gold", "army"), (100, 1))({"army": [1, 2], "gold": [50, 300]})
    ((0.5, 1.0), (3.0, 2.0))
    """

    names: tuple[str, ...] = ()
    units: tuple[float, ...] = ()

    def _named(self, given: Mapping[str, Any]) -> list[Any]:
        if not self.names:
            raise ValidationError(
                "which names its channels. List them in the schema, as channels = [...]"
            )
        if absent := [name for name in self.names if given.get(name) is None]:
            raise ValidationError(f"which lacks the channel {listing(absent)}")
        return [given[name] for name in self.names]

    def __call__(self, value: object) -> Series:
        value = values.structure(value)
        if isinstance(value, Mapping):
            channels = [values.series(each) for each in self._named(value)]
            if len(set(map(len, channels))) > 1:
                raise ValidationError(
                    "whose channels differ in length. Give each a reading for every step"
                )
            value = list(zip(*channels, strict=True))
        steps = values.items(value)
        if not self.names and not (steps and isinstance(steps[0], list | tuple | Mapping)):
            return values.series(steps)
        steps = [self._named(x) if isinstance(x, Mapping) else x for x in steps]
        rows = [values.series(x if isinstance(x, list | tuple) else [x]) for x in steps or [()]]
        width = len(self.names) or len(rows[0])
        for at, row in enumerate(rows):
            if len(row) != width:
                raise ValidationError(
                    f"which has {len(row)} channels at step {at}, and not {width}"
                )
        if width * len(rows) > limits.GRID_CELLS:
            raise ValidationError(f"past the limit of {limits.GRID_CELLS:,} readings")
        if self.units:
            rows = [
                values.series([x / y for x, y in zip(r, self.units, strict=True)]) for r in rows
            ]
        return tuple(rows) if width > 1 else tuple(itertools.chain.from_iterable(rows))


def _steps(series: Series) -> Floats:
    """A row for each step."""
    return np.array(series, np.float64).reshape(len(series), -1)


def _length(differences: Floats) -> Floats:
    """Along the last axis, which has the channels."""
    if differences.shape[-1] == 1:
        return np.abs(differences[..., 0])
    return np.asarray(np.sqrt(np.einsum("...i,...i", differences, differences)))


def _distances(query: Floats, cases: Sequence[Series]) -> Floats:
    """Fill the tables of many cases at once, a diagonal at a time: its cells are independent."""
    size = len(query)
    lengths = np.array([len(case) for case in cases])
    longest = int(lengths.max())
    backwards = np.zeros((longest, len(cases), query.shape[1]))
    for at, case in enumerate(cases):
        backwards[longest - len(case) :, at] = _steps(case)[::-1]
    # Row i + 1 of a diagonal pairs the query's item i. Row 0 is the table's border.
    older, old, new = np.full((3, size + 1, len(cases)), np.inf)
    older[0] = 0
    last_row = np.empty((longest, len(cases)))
    for diagonal in range(size + longest - 1):
        first = max(0, diagonal - longest + 1)
        end = min(size, diagonal + 1)
        cells = new[first + 1 : end + 1]
        start = longest - 1 - diagonal
        np.minimum(old[first:end], old[first + 1 : end + 1], out=cells)
        np.minimum(cells, older[first:end], out=cells)
        cells += _length(backwards[start + first : start + end] - query[first:end, None])
        if end == size:
            last_row[diagonal - size + 1] = cells[-1]
        older[0] = np.inf
        older, old, new = old, new, older
    return np.asarray(last_row[lengths - 1, np.arange(len(cases))])


class _Outlines:
    """Of each series: its count of channels and steps; and its ends, lows and highs."""

    def __init__(self) -> None:
        self.sizes: Rows = np.empty((0, 2), np.intp)
        self.landmarks: Floats = np.empty((4, 0, 1))

    def extend(self, listed: Sequence[Series]) -> None:
        arrays = [_steps(series) for series in listed]
        self.sizes = np.concatenate([self.sizes, [each.shape[::-1] for each in arrays]])
        before = self.landmarks
        landmarks = np.zeros((4, len(self.sizes), self.sizes[:, 0].max()))
        landmarks[:, : before.shape[1], : before.shape[2]] = before
        for at, each in enumerate(arrays, before.shape[1]):
            landmarks[:, at, : each.shape[1]] = each[0], each[-1], each.min(0), each.max(0)
        self.landmarks = landmarks


def _lower_bounds(query: Floats, landmarks: Floats, precision: Precision) -> Floats:
    """The ends pair with the ends, and each step between with something in the case's range."""
    first, last, lows, highs = landmarks
    lower_bounds = _length(first - query[0])
    if len(query) > 1:
        lower_bounds += _length(last - query[-1])
    if precision is Precision.CLOSE:
        step = max(1, _BLOCK_CELLS // max(1, lows.size))
        for start in range(1, len(query) - 1, step):
            block = query[start : min(start + step, len(query) - 1), None]
            lower_bounds += _length(block - np.clip(block, lows, highs)).sum(0)
    return lower_bounds * (1 - 1e-11)


@attrs.frozen
class TimeWarp(ValueMeasure, Symmetric, Costly, ComparesItems):
    """A curve over the dynamic time warping distance: the least sum of distances between steps.

    Series with different counts of channels have nothing in common.

    >>> TimeWarp(Curve("linear", 4, 4))((1, 2, 3), Vocabulary([(1, 1, 2, 4)])).tolist()
    [0.75]
    """

    curve: Curve
    pair_work = 1

    def __call__(self, query: Series, vocabulary: Vocabulary) -> Floats:
        return self.between([query], vocabulary, vocabulary.entries).ravel()

    def _distances_to(
        self, asked: Floats, vocabulary: Vocabulary, codes: Rows, precision: Precision
    ) -> Floats:
        """The distance from the query to each series; short of exact precision, a lower bound."""
        outlines = vocabulary.indexed(_Outlines)
        distances = np.full(len(codes), np.inf)
        widths, lengths = outlines.sizes[codes].T
        fitting = np.flatnonzero(widths == asked.shape[1])
        if not len(fitting):
            return distances
        exact = precision is Precision.EXACT
        if exact:
            steps_compared = lengths[fitting].sum()
        else:
            steps_compared = len(fitting) if precision is Precision.CLOSE else 0
        budget.spend(asked.size * steps_compared)
        if not exact:
            landmarks = outlines.landmarks[:, codes[fitting], : asked.shape[1]]
            distances[fitting] = _lower_bounds(asked, landmarks, precision)
            return distances
        alike_in_length = collections.defaultdict(list)
        for at, length in zip(fitting.tolist(), lengths[fitting].tolist(), strict=True):
            alike_in_length[length.bit_length()].append(at)
        for bits, places in alike_in_length.items():
            short, long = sorted((len(asked), 1 << bits))  # A diagonal is as long as the shorter.
            step = max(
                1, min(_BLOCK_CELLS // short, _MOST_CELLS_IN_MEMORY // long) // asked.shape[1]
            )
            for start in range(0, len(places), step):
                block = places[start : start + step]
                distances[block] = _distances(asked, [vocabulary.values[x] for x in codes[block]])
        return distances

    def between(
        self,
        queries: Sequence[Series],
        vocabulary: Vocabulary,
        entries: Floats,
        precision: Precision = Precision.EXACT,
    ) -> Floats:
        codes, back = np.unique(entries.astype(np.intp), return_inverse=True)
        distances = np.array(
            [self._distances_to(_steps(x), vocabulary, codes, precision) for x in queries]
        )
        return self.curve(0, 0, distances[:, back])


def _reader(settings: FeatureSettings) -> Readings:
    channels = settings.keys.get("channels", ())
    if len(set(channels)) < len(channels):
        raise settings.wrong("channels", "which repeats a name. List each once")
    units = channels.values() if isinstance(channels, Mapping) else ()
    return Readings(tuple(channels), tuple(units))


_CHANNELS = validation.annotated(
    validation.many(validation.Name, 1, 1000) | validation.named(validation.Positive),
    title="a list of names, or names with their units",
    description="The channels' names in order; or for each, how much of it counts as 1.",
)
RECIPES = [
    Recipe(
        FeatureType("series", "other", _reader, {"channels": _CHANNELS}),
        "dtw",
        lambda settings: TimeWarp(radius_of(settings, "linear"), parse=settings.parse),
        RADIUS,
    )
]
