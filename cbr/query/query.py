"""A query, as the stages after parsing see it."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats, Rows, Singles
from cbr.core.backend import Scope
from cbr.schema.conditions import Condition
from cbr.schema.features import TYPES, Feature
from cbr.schema.ranking import Ranking
from cbr.schema.schema import Schema
from cbr.similarity import abilities


def _is_dated(schema: Schema, feature: Feature) -> bool:
    is_time = feature.type == "date" or (feature.type == "numeric" and feature.name == schema.time)
    formula = abilities.formula(feature.measure) if is_time else None
    return is_time and not (feature.measure.coded or (formula and formula.period))


@attrs.frozen(eq=False, kw_only=True)
class FeatureSet:
    """Which features a query weighs, as arrays. Queries that name the same ones share it.

    `labelled`, `composite` and `dated` hold positions in `features`.
    """

    features: tuple[Feature, ...]
    columns: Rows
    """Each feature's column in a table."""
    weights: Floats
    """Scaled so that the largest weight is 1."""
    shares: Floats
    """The weights, scaled to sum to 1."""
    missing: Floats
    """The similarities that missing values count as. NaN for "ignore"."""
    labelled: tuple[tuple[int, int], ...]
    """The categorical features, each with its column."""
    composite: tuple[int, ...]
    """The features whose values are lists of objects."""
    symmetric: bool
    """Whether every measure is."""
    fuzzy: tuple[str, ...]
    """The names of the features that are compared letter by letter."""
    explained: tuple[tuple[str, bool, bool], ...]
    """For a breakdown: each one's name, whether a near value is a related category, and whether
    it ignores missing values."""
    names: tuple[str, ...] = ()
    dated: tuple[int, ...] = ()
    """The features that are dates or the schema's time, unless they are compared as a cycle."""
    has_ramps: bool = False
    """Whether each measure is a straight ramp or equality, and gives a missing value 0."""
    origin: Hashable = None
    """If advice has learned its weights, what stays the same as they change."""

    @classmethod
    def of(cls, schema: Schema, weights: Mapping[str, float]) -> "FeatureSet":
        features = tuple(schema.features[name] for name in weights)
        scaled = np.array(list(weights.values()), np.float64) / max(weights.values(), default=1)
        missing = [math.nan if each.missing == "ignore" else each.missing for each in features]
        columns = [at for at, name in enumerate(schema.features) if name in weights]
        numbered = list(enumerate(features))
        return cls(
            features=features,
            names=tuple(weights),
            dated=tuple(at for at, each in numbered if _is_dated(schema, each)),
            has_ramps=all(each.ramp and not each.missing for each in features),
            columns=np.array(columns, np.intp),
            weights=scaled,
            shares=scaled / scaled.sum(),
            missing=np.array(missing, np.float64),
            labelled=tuple(
                (at, columns[at]) for at, each in numbered if each.type == "categorical"
            ),
            composite=tuple(
                at for at, each in numbered if isinstance(each.measure, abilities.Composite)
            ),
            symmetric=all(abilities.is_symmetric(each.measure) for each in features),
            fuzzy=tuple(x.name for x in features if isinstance(x.measure, abilities.CountsLetters)),
            explained=tuple(
                (x.name, TYPES[x.type].related, x.missing == "ignore") for x in features
            ),
        )


@attrs.define(eq=False)
class Query:
    schema: Schema
    ranking: Ranking
    scope: Scope
    feature_set: FeatureSet
    asked: list[Any]
    """For each feature of the feature set, the value as its measure takes it."""
    spans: bool
    """Whether one of those values is an interval, or a list of categories."""
    given: records.Record
    """The features' values as the caller wrote them."""
    ignored: list[str]
    """The query's other fields, which are not scored."""
    where: tuple[Condition, ...] = ()
    """The last may stand for `as_of`."""
    text: str | None = None
    vector: Singles | None = None
    now: str | float | None = None
    warnings: tuple[str, ...] = ()
    source: Mapping[str, Any] | None = None
    """The query as it was given, if the schema has rules or an adapter to read that."""
    empty: bool = False
    """Whether advice was asked with nothing to score. Every case is then a perfect match."""

    @property
    def as_of(self) -> str | float | None:
        return self.where[-1].given if self.where and self.where[-1].is_as_of else None

    @property
    def fades(self) -> bool:
        """Whether old outcomes count for less."""
        return bool(self.ranking.half_life or self.schema.half_life)
