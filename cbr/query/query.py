"""A query, as the stages after parsing see it."""

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats, Rows, Singles
from cbr.core.backend import Scope
from cbr.query import where as conditions
from cbr.schema.features import TYPES, Feature
from cbr.schema.ranking import Ranking
from cbr.schema.schema import Schema
from cbr.similarity import abilities

_BLANK_ROW = {"source": "feature"} | dict.fromkeys(("name", "similarity", "weight", "value"))


@attrs.frozen(eq=False)
class FeatureSet:
    """Which features a query weighs, as arrays. Queries that name the same ones share it."""

    features: tuple[Feature, ...]
    columns: Rows
    weights: Floats
    """A column, scaled so that the largest is 1."""
    shares: Floats
    reaches: Floats
    """A column. Infinite for a feature that is not a plain ramp."""
    missing: Floats
    """A column. NaN for "ignore"."""
    coded: tuple[int, ...]
    """The ramps over a vocabulary's codes."""
    curved: tuple[int, ...]
    """The features that are not ramps."""
    labelled: tuple[tuple[int, int], ...]
    """The categorical features, each with its column."""
    costly: tuple[int, ...]
    """The features that are bounded before they are worked out."""
    rows: tuple[tuple[str, dict[str, Any], bool, bool], ...]
    """For each feature: its name, a blank row of a breakdown, whether a value that is near is
    "related", and whether a gap is ignored."""

    @classmethod
    def of(cls, schema: Schema, weights: Mapping[str, float]) -> "FeatureSet":
        features = tuple(schema.features[name] for name in weights)
        scaled = np.array(list(weights.values()), np.float64) / max(weights.values(), default=1)
        missing = [math.nan if each.missing == "ignore" else each.missing for each in features]
        columns = [at for at, name in enumerate(schema.features) if name in weights]
        return cls(
            features,
            np.array(columns, np.intp),
            scaled[:, None],
            scaled / scaled.sum(),
            np.array([each.ramp or math.inf for each in features])[:, None],
            np.array(missing, np.float64)[:, None],
            tuple(at for at, each in enumerate(features) if each.ramp and each.measure.coded),
            tuple(at for at, each in enumerate(features) if each.ramp is None),
            tuple((at, columns[at]) for at, x in enumerate(features) if x.type == "categorical"),
            tuple(
                at for at, each in enumerate(features) if isinstance(each.measure, abilities.Costly)
            ),
            tuple(
                (
                    x.name,
                    _BLANK_ROW | {"name": x.name},
                    TYPES[x.type].related,
                    x.missing == "ignore",
                )
                for x in features
            ),
        )


@attrs.define(eq=False)
class Query:
    schema: Schema
    ranking: Ranking
    scope: Scope
    feature_set: FeatureSet
    asked: list[Any]
    """For each feature of the shape, the value as its measure takes it."""
    spans: bool
    """Whether one of them is an interval, or a list of categories."""
    given: records.Record
    ignored: list[str]
    where: tuple[conditions.Condition, ...] = ()
    text: str | None = None
    vector: Singles | None = None
    now: str | float | None = None
    warnings: tuple[str, ...] = ()
    source: Mapping[str, Any] | None = None
    """The query as it was given, if the schema has an adapter to hand that to."""
    empty: bool = False
    """Whether advice was asked with nothing to score. Every case is then a perfect match."""
    ahead: tuple[Any, Any] | None = None
    """In a batch, a search that has been made for it already, and the answer."""

    @property
    def fades(self) -> bool:
        """Whether old outcomes count for less."""
        return bool(self.ranking.half_life or self.schema.half_life)
