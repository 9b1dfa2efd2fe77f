"""A query, as the stages after parsing see it."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import msgspec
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


class RowTemplate(NamedTuple):
    """What a feature's row of a breakdown needs. native/describing.c reads it by position."""

    name: str
    blank: dict[str, Any]
    """The row as plain values, without its figures."""
    related: bool
    """Whether a near value is explained as a related category, as opposed to a close value."""
    ignores_missing: bool

    @classmethod
    def of(cls, feature: Feature) -> "RowTemplate":
        return cls(
            name=feature.name,
            blank=_BLANK_ROW | {"name": feature.name},
            related=TYPES[feature.type].related,
            ignores_missing=feature.missing == "ignore",
        )


@attrs.frozen(eq=False, kw_only=True)
class FeatureSet:
    """Which features a query weighs, as arrays. Queries that name the same ones share it.

    `coded`, `curved`, `labelled` and `costly` hold positions in `features`.
    """

    features: tuple[Feature, ...]
    columns: Rows
    """Each feature's column in a table."""
    weights: Floats
    """A column vector, scaled so that the largest weight is 1."""
    shares: Floats
    """The weights, scaled to sum to 1."""
    reaches: Floats
    """A column vector. Infinite for a feature that is not a plain ramp."""
    missing: Floats
    """A column vector of the similarities that missing values count as. NaN for "ignore"."""
    coded: tuple[int, ...]
    """The ramps over a vocabulary's codes."""
    curved: tuple[int, ...]
    """The features that are not ramps."""
    labelled: tuple[tuple[int, int], ...]
    """The categorical features, each with its column."""
    costly: tuple[int, ...]
    """The features that are bounded before they are worked out."""
    rows: tuple[RowTemplate, ...]

    @classmethod
    def of(cls, schema: Schema, weights: Mapping[str, float]) -> "FeatureSet":
        features = tuple(schema.features[name] for name in weights)
        scaled = np.array(list(weights.values()), np.float64) / max(weights.values(), default=1)
        missing = [math.nan if each.missing == "ignore" else each.missing for each in features]
        columns = [at for at, name in enumerate(schema.features) if name in weights]
        numbered = list(enumerate(features))
        return cls(
            features=features,
            columns=np.array(columns, np.intp),
            weights=scaled[:, None],
            shares=scaled / scaled.sum(),
            reaches=np.array([each.ramp or math.inf for each in features])[:, None],
            missing=np.array(missing, np.float64)[:, None],
            coded=tuple(at for at, each in numbered if each.ramp and each.measure.coded),
            curved=tuple(at for at, each in numbered if each.ramp is None),
            labelled=tuple(
                (at, columns[at]) for at, each in numbered if each.type == "categorical"
            ),
            costly=tuple(at for at, each in numbered if isinstance(each.measure, abilities.Costly)),
            rows=tuple(map(RowTemplate.of, features)),
        )


class SearchedAhead(msgspec.Struct, frozen=True):
    """The answer of a compiled search. It holds only for the same search, table version and k."""

    search: object
    table_version: tuple[int, int]
    k: int
    ties: bool
    answer: Any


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
    where: tuple[conditions.Condition, ...] = ()
    text: str | None = None
    vector: Singles | None = None
    now: str | float | None = None
    warnings: tuple[str, ...] = ()
    source: Mapping[str, Any] | None = None
    """The query as it was given, if the schema has an adapter to hand that to."""
    empty: bool = False
    """Whether advice was asked with nothing to score. Every case is then a perfect match."""
    ahead: SearchedAhead | None = None
    """In a batch, the search that has already been made for this query."""

    @property
    def fades(self) -> bool:
        """Whether old outcomes count for less."""
        return bool(self.ranking.half_life or self.schema.half_life)
