"""Each feature as a term of the distance that is fitted, and then as an entry of a schema."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Rows
from cbr.learning.sample import Sample
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import pairwise
from cbr.schema.features import Feature
from cbr.schema.profile import sentinels
from cbr.similarity import abilities
from cbr.similarity.abilities import Line
from cbr.similarity.curves import never_margin
from cbr.similarity.measure import NEVER, Function

_STRETCHES = 8
_MOST_LABELS, _PRIOR_CASES, _TRAITS = 24, 5, 3
_NEARLY_EQUAL = 0.15
_SOME, _MOST_REPEATS = 150, 50
Entry = dict[str, Any]


def _kept(feature: Feature) -> Entry:
    names = ("type", "case_sensitive", "missing")
    return {name: feature.keys[name] for name in names if name in feature.keys}


def _with_missing(entry: Entry, absent: bool, similarities: Floats) -> Entry:
    """A case that lacks the value is as near as an average one."""
    return entry | {"missing": round(float(np.nanmean(similarities)), 2)} if absent else entry


@attrs.frozen(eq=False)
class Numbers:
    """A line of stretches between knots. Fitting gives each stretch its width."""

    feature: Feature
    knots: Floats
    """With `never`, the last one stands for it."""
    never: list[Any]
    widths: Floats
    filled: Floats
    """How far along each stretch each problem lies, from 0 to 1."""
    known: Rows

    def spelled(self, numbers: Floats) -> list[Any]:
        if self.feature.type == "date":
            times = ((values.EPOCH + x * values.DAY).isoformat() for x in numbers.tolist())
            return [x.removesuffix("+00:00").removesuffix("T00:00:00") for x in times]
        return [int(x) if x.is_integer() and abs(x) < 1e15 else x for x in numbers.tolist()]

    def entry(self, widths: Floats, smooth: float) -> Entry:
        knots, places = self.knots, np.append(0, widths.cumsum()).round(2)
        line = Line(lambda x: x, round(smooth, 2))
        if self.never:
            knots, places = knots[:-1], places[:-1]
        keys: Entry = {"range": self.spelled(knots)}
        if len(knots) > 2 or self.never:
            keys = {"measure": "scale", "knots": self.spelled(knots), "places": places.tolist()}
            keys |= {"smooth": line.smooth} if line.smooth else {}
            keys |= {"never": self.never} if self.never else {}
        some = self.filled[self.known[:_SOME]] @ widths
        alike = line.similarity(np.abs(some[:, None] - some))
        return _with_missing(_kept(self.feature) | keys, len(self.known) < len(self.filled), alike)


def _numbers(feature: Feature, column: Floats, seen: Floats) -> Numbers | None:
    """The knots start half by rank and half by range, so neither outliers nor crowds rule."""
    known, never = np.flatnonzero(column == column), list(feature.keys.get("never", ()))
    repeated = np.repeat(column[known], np.minimum(seen[known], _MOST_REPEATS).astype(np.intp))
    if not never and feature.type == "numeric" and (marks := sentinels(repeated)):
        never = [int(mark) if mark.is_integer() else mark for mark in marks]
        column = np.where(np.isin(column, marks), NEVER, column)
    distinct, counts = np.unique(column[known], return_counts=True)
    finite = distinct[distinct != NEVER]
    if len(finite) < 2 or np.abs(finite).max() > 1e300:
        return None
    if never:
        last = finite[-1] + never_margin(finite[0], finite[-1])
        column, distinct = np.minimum(column, last), np.append(finite, last)
        counts = np.append(counts, 0)[: len(distinct)]
    ranks = counts.cumsum() - counts / 2
    places = np.mean([(x - x[0]) / (x[-1] - x[0]) for x in (ranks, distinct)], axis=0)
    nearest = np.abs(places - np.linspace(0, 1, _STRETCHES + 1)[:, None]).argmin(1)
    at = np.union1d(nearest, [len(finite) - 1])
    knots = distinct[at]
    filled = np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    filled[column != column] = filled[known].mean(0)
    return Numbers(feature, knots, never, np.diff(places[at]), filled, known)


@attrs.frozen(eq=False)
class Labels:
    """Categories as points. Each has an axis of its own, and a few more hold their solutions.

    The latter follow Stanfill and Waltz (1986): categories are alike as far as their solutions are.
    """

    feature: Feature
    labels: list[str]
    points: Floats
    """A row for each label."""
    members: Floats
    """A row for each problem: which label it has, or for a gap, each one's share."""

    def entry(self, scales: Floats) -> tuple[Entry, float]:
        """And its weight, given a factor for the square of each axis."""
        apart = (self.points[:, None] - self.points) ** 2 @ scales
        weight, entry = float(apart.max()), _kept(self.feature)
        alike = (1 - apart / weight).round(2)
        between = np.tril_indices(len(alike), -1)
        if alike[between].max() > _NEARLY_EQUAL:
            rows = (
                (label, {x: y for x, y in zip(self.labels[:at], row, strict=False) if y})
                for at, (label, row) in enumerate(zip(self.labels, alike.tolist(), strict=True))
            )
            entry["table"] = {label: row for label, row in rows if row}
        else:
            weight, alike = float(apart[between].mean()), np.eye(len(alike))
        shares, absent = self.members.mean(0), bool((self.members.max(1) < 1).any())
        return _with_missing(entry, absent, shares @ alike @ shares), weight


def _labels(feature: Feature, column: Floats, labels: list[str], sample: Sample) -> Labels:
    members = (column[:, None] == np.arange(len(labels))).astype(np.float64)
    points, known = np.eye(len(labels)) / np.sqrt(2), column == column
    if len(labels) > 2:
        traits = members.T @ sample.centred / (members.sum(0)[:, None] + _PRIOR_CASES)
        axes, sizes, _ = np.linalg.svd(traits - traits.mean(0), full_matrices=False)
        traits = (axes * sizes)[:, : min(_TRAITS, max(1, traits.shape[1] - 1))]
        widest = np.sqrt(((traits[:, None] - traits) ** 2).sum(2).max())
        points = np.hstack([points, traits / max(widest, 1e-9)])
    members[~known] = members[known].mean(0)
    return Labels(feature, labels, points, members)


@attrs.frozen(eq=False)
class Given:
    """A feature that keeps its measure, and learns only its weight."""

    feature: Feature
    sample: Sample
    functions: Mapping[str, Function]

    def _alike(self, rows: Rows) -> Floats:
        table = self.sample.table
        shape = FeatureSet.of(table.schema, {self.feature.name: 1})
        return pairwise.local(table, shape, 0, (rows, rows), self.functions)

    def entry(self) -> Entry:
        column = self.sample.table.column(self.feature.reader)[0]
        entry = {name: value for name, value in self.feature.keys.items() if name != "weight"}
        if len(known := np.flatnonzero(column == column)) == len(column):
            return entry
        return _with_missing(entry, True, self._alike(known[:_SOME]))

    def distances(self, rows: Rows) -> Floats:
        alike = self._alike(rows)
        known = alike == alike
        alike = np.where(known, alike, alike[known].mean() if known.any() else 0)
        np.fill_diagonal(alike, 1)
        return 1 - (alike + alike.T) / 2


@attrs.frozen(eq=False)
class Terms:
    numbers: list[Numbers] = attrs.field(factory=list)
    labels: list[Labels] = attrs.field(factory=list)
    given: list[Given] = attrs.field(factory=list)

    def __len__(self) -> int:
        return len(self.numbers) + len(self.labels) + len(self.given)


def of(sample: Sample, functions: Mapping[str, Function]) -> Terms:
    """A term for each feature that varies. A measure that says more than the data can is kept."""
    terms = Terms()
    for feature in sample.table.schema.features.values():
        column, held = sample.table.column(feature.reader)
        measure, labels = feature.measure, held.vocabulary.values
        if len(np.unique(column[column == column])) < 2:
            continue
        plain = feature.type in ("categorical", "boolean") and feature.ramp is not None
        if plain and len(labels) <= max(2, min(_MOST_LABELS, sample.size / _PRIOR_CASES)):
            terms.labels.append(_labels(feature, column, labels, sample))
        elif (
            isinstance(measure, abilities.SinglePeak)
            and abilities.is_symmetric(measure)
            and (found := _numbers(feature, column, sample.counts))
        ):
            terms.numbers.append(found)
        else:
            terms.given.append(Given(feature, sample, functions))
    return terms
