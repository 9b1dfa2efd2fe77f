"""Each feature as a term of the distance that is fitted, and then as an entry of a schema."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Rows
from cbr.learning.training_set import TrainingSet
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring import comparers, pairwise
from cbr.schema.features import Feature
from cbr.schema.sentinels import sentinels
from cbr.similarity import abilities
from cbr.similarity.asked import NEVER
from cbr.similarity.curves import never_margin
from cbr.similarity.measure import Function
from cbr.similarity.scale import Scale
from cbr.similarity.vocabulary import Vocabulary

_STRETCHES = 8
_MOST_LABELS = 24
_PRIOR_CASES = 5
_TRAITS = 3  # The most axes that place a feature's labels by their solutions.
_NEARLY_EQUAL = 0.15  # If no two labels are more alike, plain equality replaces their table.
_SAMPLED = 150  # How many problems the average similarity is estimated from.
_MOST_REPEATS = 50
Entry = dict[str, Any]
"""The keys of one feature in a schema."""


def _kept_keys(feature: Feature) -> Entry:
    names = ("type", "case_sensitive", "missing")
    return {name: feature.keys[name] for name in names if name in feature.keys}


def _with_missing(entry: Entry, has_missing: bool, similarities: Floats) -> Entry:
    """A case that lacks the value is as near as an average one."""
    return entry | {"missing": round(float(np.nanmean(similarities)), 2)} if has_missing else entry


@attrs.frozen(eq=False)
class NumericTerm:
    """A line of stretches between knots. Fitting gives each stretch its width."""

    feature: Feature
    knots: Floats
    """If the feature has `never` values, the last knot stands for them."""
    never: list[Any]
    widths: Floats
    filled: Floats
    """How far along each stretch each problem lies, from 0 to 1."""
    known: Rows
    """The problems that have a value."""

    def _display_values(self, numbers: Floats) -> list[Any]:
        if self.feature.type == "date":
            return list(map(values.date_text, numbers.tolist()))
        return [int(x) if x.is_integer() and abs(x) < 1e15 else x for x in numbers.tolist()]

    def entry(self, widths: Floats, smooth: float) -> Entry:
        knots = self.knots
        places = np.append(0, widths.cumsum()).round(2)
        smooth = round(smooth, 2)
        if self.never:
            knots, places = knots[:-1], places[:-1]
        keys: Entry = {"range": self._display_values(knots)}
        if len(knots) > 2 or self.never:
            keys = {
                "measure": "scale",
                "knots": self._display_values(knots),
                "places": places.tolist(),
            }
            if smooth:
                keys["smooth"] = smooth
            if self.never:
                keys["never"] = self.never
        sampled = self.filled[self.known[:_SAMPLED]] @ widths
        by_place = Scale((0, 1), (0, 1), smooth).kernel(Vocabulary())
        alike = np.array([by_place.similarities(place, sampled) for place in sampled.tolist()])
        has_missing = len(self.known) < len(self.filled)
        return _with_missing(_kept_keys(self.feature) | keys, has_missing, alike)


def _numeric_term(feature: Feature, column: Floats, seen: Floats) -> NumericTerm | None:
    """The knots start half by rank and half by range, so neither outliers nor crowds rule."""
    known = np.flatnonzero(~np.isnan(column))
    never = list(feature.keys.get("never", ()))
    repeated = np.repeat(column[known], np.minimum(seen[known], _MOST_REPEATS).astype(np.intp))
    if not never and feature.type == "numeric":
        marks = sentinels(repeated)
        if marks:
            never = [int(mark) if mark.is_integer() else mark for mark in marks]
            column = np.where(np.isin(column, marks), NEVER, column)
    distinct, counts = np.unique(column[known], return_counts=True)
    finite = distinct[distinct != NEVER]
    if len(finite) < 2 or np.abs(finite).max() > 1e300:
        return None
    if never:
        last = finite[-1] + never_margin(finite[0], finite[-1])
        column = np.minimum(column, last)
        distinct = np.append(finite, last)
        counts = np.append(counts, 0)[: len(distinct)]
    ranks = counts.cumsum() - counts / 2
    places = np.mean([(x - x[0]) / (x[-1] - x[0]) for x in (ranks, distinct)], axis=0)
    nearest = np.abs(places - np.linspace(0, 1, _STRETCHES + 1)[:, None]).argmin(1)
    at = np.union1d(nearest, [len(finite) - 1])
    knots = distinct[at]
    filled = np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    filled[np.isnan(column)] = filled[known].mean(0)
    return NumericTerm(feature, knots, never, np.diff(places[at]), filled, known)


@attrs.frozen(eq=False)
class CategoricalTerm:
    """Categories as points. Each has an axis of its own, and a few more hold their solutions.

    The latter follow Stanfill and Waltz (1986): categories are alike as far as their solutions are.
    """

    feature: Feature
    labels: list[str]
    points: Floats
    """A row for each label."""
    members: Floats
    """A row for each problem: which label it has, or without a value, each label's share."""

    def entry(self, scales: Floats) -> tuple[Entry, float]:
        """The entry and its weight, given a factor for the square of each axis."""
        apart = (self.points[:, None] - self.points) ** 2 @ scales
        weight = float(apart.max())
        entry = _kept_keys(self.feature)
        alike = (1 - apart / weight).round(2)
        pairs = np.tril_indices(len(alike), -1)
        if alike[pairs].max() > _NEARLY_EQUAL:
            entry["table"] = self._table(alike)
        else:
            weight = float(apart[pairs].mean())
            alike = np.eye(len(alike))
        shares = self.members.mean(0)
        has_missing = bool((self.members.max(1) < 1).any())
        return _with_missing(entry, has_missing, shares @ alike @ shares), weight

    def _table(self, similarities: Floats) -> dict[str, dict[str, float]]:
        """For each label, its similarities to the earlier ones. Zeros are left out."""
        table = {}
        for at, label in enumerate(self.labels):
            earlier = zip(self.labels[:at], similarities[at, :at].tolist(), strict=True)
            if row := {other: similarity for other, similarity in earlier if similarity}:
                table[label] = row
        return table


def _categorical_term(
    feature: Feature, column: Floats, labels: list[str], training: TrainingSet
) -> CategoricalTerm:
    members = (column[:, None] == np.arange(len(labels))).astype(np.float64)
    points = np.eye(len(labels)) / np.sqrt(2)
    known = ~np.isnan(column)
    if len(labels) > 2:
        traits = members.T @ training.centred / (members.sum(0)[:, None] + _PRIOR_CASES)
        axes, sizes, _ = np.linalg.svd(traits - traits.mean(0), full_matrices=False)
        traits = (axes * sizes)[:, : min(_TRAITS, max(1, traits.shape[1] - 1))]
        widest = np.sqrt(((traits[:, None] - traits) ** 2).sum(2).max())
        points = np.hstack([points, traits / max(widest, 1e-9)])
    members[~known] = members[known].mean(0)
    return CategoricalTerm(feature, labels, points, members)


@attrs.frozen(eq=False)
class FixedTerm:
    """A feature that keeps its measure, and learns only its weight."""

    feature: Feature
    training: TrainingSet
    functions: Mapping[str, Function]

    def _similarities(self, rows: Rows) -> Floats:
        table = self.training.table
        feature_set = FeatureSet.of(table.schema, {self.feature.name: 1})
        return pairwise.local(comparers.of(table, feature_set, self.functions), rows, rows)

    def entry(self) -> Entry:
        column = self.training.table.column(self.feature.reader)[0]
        entry = {name: value for name, value in self.feature.keys.items() if name != "weight"}
        known = np.flatnonzero(~np.isnan(column))
        if len(known) == len(column):
            return entry
        return _with_missing(entry, True, self._similarities(known[:_SAMPLED]))

    def distances(self, rows: Rows) -> Floats:
        alike = self._similarities(rows)
        known = ~np.isnan(alike)
        alike = np.where(known, alike, alike[known].mean() if known.any() else 0)
        np.fill_diagonal(alike, 1)
        return 1 - (alike + alike.T) / 2


@attrs.frozen(eq=False)
class Terms:
    numeric: list[NumericTerm] = attrs.field(factory=list)
    categorical: list[CategoricalTerm] = attrs.field(factory=list)
    fixed: list[FixedTerm] = attrs.field(factory=list)

    def __len__(self) -> int:
        return len(self.numeric) + len(self.categorical) + len(self.fixed)


def of(training: TrainingSet, functions: Mapping[str, Function]) -> Terms:
    """A term for each feature that varies. A measure that the data could not teach is kept."""
    terms = Terms()
    most_labels = max(2, min(_MOST_LABELS, training.size / _PRIOR_CASES))
    for feature in training.table.schema.features.values():
        entries, column = training.table.column(feature.reader)
        if len(np.unique(entries[~np.isnan(entries)])) < 2:
            continue
        labels = column.vocabulary.values
        by_equality = feature.type in ("categorical", "boolean") and feature.ramp is not None
        if by_equality and len(labels) <= most_labels:
            terms.categorical.append(_categorical_term(feature, entries, labels, training))
            continue
        measure = feature.measure
        rescalable = isinstance(measure, abilities.Rescalable) and abilities.is_symmetric(measure)
        numeric = _numeric_term(feature, entries, training.counts) if rescalable else None
        if numeric:
            terms.numeric.append(numeric)
        else:
            terms.fixed.append(FixedTerm(feature, training, functions))
    return terms
