"""A query, checked once at the edge."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr import records, values
from cbr.arrays import Floats, Rows, Singles
from cbr.errors import InputError, Misfit, listing, printable, show, unknown
from cbr.protocols import Scope
from cbr.retrieval import where as conditions
from cbr.schema import rules
from cbr.schema.features import Feature
from cbr.schema.model import Schema
from cbr.schema.ranking import Ranking
from cbr.similarity.numeric import Cyclic
from cbr.storage import events, keys

_SCALARS = (float, int, str, bool)
_TEXT = rules.parsed(lambda text: values.whole_text(rules.TEXT.read(text, "text")))
_VECTOR = rules.parsed(values.vector)


class Span(NamedTuple):
    low: float
    high: float


@attrs.frozen(eq=False)
class Shape:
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
    curved: tuple[int, ...]

    @classmethod
    def of(cls, schema: Schema, weights: Mapping[str, float]) -> "Shape":
        features = tuple(schema.features[name] for name in weights)
        scaled = np.array(list(weights.values()), np.float64) / max(weights.values(), default=1)
        missing = [math.nan if each.missing == "ignore" else each.missing for each in features]
        return cls(
            features,
            np.flatnonzero([name in weights for name in schema.features]),
            scaled[:, None],
            scaled / scaled.sum(),
            np.array([each.ramp or math.inf for each in features])[:, None],
            np.array(missing, np.float64)[:, None],
            tuple(at for at, each in enumerate(features) if each.measure is None),
            tuple(at for at, each in enumerate(features) if each.ramp is None),
        )


@attrs.define(eq=False)
class Query:
    schema: Schema
    ranking: Ranking
    scope: Scope
    shape: Shape
    asked: list[Any]
    """For each feature of the shape, the value as its measure takes it."""
    spans: bool
    given: records.Record
    ignored: list[str]
    where: tuple[conditions.Condition, ...] = ()
    text: str | None = None
    vector: Singles | None = None
    now: str | float | None = None


def _span(feature: Feature, value: Mapping[str, Any], place: str) -> Span:
    for name in value.keys() - {"min", "max"}:
        raise unknown("key", name, ("min", "max"), place)
    parse = values.days if feature.type == "date" else values.number
    low, high = (
        default if value.get(name) is None else parse(value[name])
        for name, default in (("min", -math.inf), ("max", math.inf))
    )
    if math.isinf(low) and math.isinf(high):
        raise Misfit("an interval with no ends. Give min, max or both")
    if low > high and not isinstance(feature.measure, Cyclic):
        raise Misfit("an interval whose min is above its max. Swap them")
    return Span(low, high)


class Parser:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._features = [(name, each, each.reader.parse) for name, each in schema.features.items()]
        self._known = {*schema.fields, records.RESERVED}
        self._shape = functools.lru_cache(256)(self._make_shape)
        self._plain_ranking = functools.lru_cache(64, typed=True)(self._make_ranking)

    def _make_ranking(self, **keywords: Any) -> Ranking:
        ranking = Ranking.of(self.schema.ranking, keywords)
        for name in ranking.weights:
            if name not in self.schema.features:
                raise unknown("feature", name, self.schema.features, "weights")
        if ranking.rerank.get("temporal") and ranking.half_life is None:
            raise InputError("rerank.temporal needs a half_life, in days or ticks. Give one.")
        return ranking

    def ranking(self, keywords: Mapping[str, Any]) -> Ranking:
        plain = all(type(value) in _SCALARS for value in keywords.values())
        return (self._plain_ranking if plain else self._make_ranking)(**keywords)

    def _make_shape(self, names: tuple[str, ...], weights: tuple[tuple[str, float], ...]) -> Shape:
        features, overrides = self.schema.features, dict(weights)
        chosen = {name: overrides.get(name, features[name].weight) for name in names}
        return Shape.of(self.schema, {name: weight for name, weight in chosen.items() if weight})

    def features(self, query: Mapping[str, Any], ranking: Ranking, scope: Scope) -> Query:
        """The features alone. Other fields are not looked at."""
        asked: dict[str, Any] = {}
        given, spans = {}, False
        for name, feature, parse in self._features:
            value: Any = query.get(name)
            # The two commonest kinds of value need none of the checks below.
            if parse is values.number and type(value) in (float, int) and -1e300 < value < 1e300:
                asked[name], given[name] = float(value), value
                continue
            if (
                parse is values.category
                and type(value) is str
                and value.isascii()
                and len(value) < 99
            ):
                asked[name], given[name] = parse(value), value
                continue
            try:
                if type(value) in _SCALARS:
                    if value != value:
                        continue
                elif value is None or (value := records.plain(value)) is None:
                    continue
                if type(value) is dict and not feature.reader.coded:
                    asked[name], spans = _span(feature, value, printable(name)), True
                else:
                    asked[name] = parse(records.plain(value) if type(value) is str else value)
            except Misfit as misfit:
                raise misfit.at(f"The query: {printable(name)}", value) from None
            given[name] = value
        shape = self._shape(tuple(asked), tuple(ranking.weights.items()))
        if len(shape.features) < len(asked):
            asked = {each.name: asked[each.name] for each in shape.features}
        return Query(self.schema, ranking, scope, shape, list(asked.values()), spans, given, [])

    def parse(
        self,
        query: Any,
        ranking: Ranking,
        text: object = None,
        vector: object = None,
        where: object = None,
        now: object = None,
    ) -> Query:
        schema, search = self.schema, self.schema.search
        query = keys.mapping({} if query is None else query, "The query")
        others = [name for name in query if name not in schema.features]
        if others and values.is_missing(query.get(schema.id)):
            self.need_known(others)
        parsed = self.features(query, ranking, keys.scope(schema, query, "The query"))
        used = set(schema.identity)
        if text is None and search.fields:
            used.update(search.fields)
            text = self._own_text(query)
        if vector is None and search.vector and not values.is_missing(query.get(search.vector)):
            used.add(search.vector)
            vector = query[search.vector]
        parsed.ignored = [str(name) for name in others if name not in used]
        if text is not None and _TEXT.read(text, "text").strip():
            parsed.text = str(text)
        if vector is not None:
            parsed.vector = _VECTOR.read(vector, "vector")
        if where is not None:
            parsed.where = conditions.parse(schema, where)
        if now is not None:
            parsed.now = events.TIME.read(now, "now")
        self._need_something(parsed)
        return parsed

    def need_known(self, names: Iterable[str]) -> None:
        schema = self.schema
        for name in names:
            if name not in self._known:
                raise unknown(
                    "feature", name, [*schema.features, *schema.identity, *schema.search.names]
                )

    def _own_text(self, query: Mapping[str, Any]) -> str:
        try:
            return self.schema.search.text(query)
        except Misfit as misfit:
            fields = {name: query.get(name) for name in self.schema.search.fields}
            raise misfit.at("The query's text", fields) from None

    def _need_something(self, query: Query) -> None:
        search = self.schema.search
        if query.text and not search.fields:
            raise InputError(
                f"text is {show(query.text)}, and the schema has no text to search. "
                'Add [search] with fields = ["notes"] and bm25 = "english".'
            )
        if query.vector is not None and not (search.vector or "dense" in search.encoders):
            raise InputError("The query has a vector, and the schema has none. Set search.vector.")
        if query.asked or query.text or query.vector is not None:
            return
        if query.given:
            raise InputError(
                f"The weights of all the queried features ({listing(query.given)}) are 0. "
                "Give one a weight above 0."
            )
        choices = listing([*self.schema.features, *search.names])
        raise InputError(f"The query has nothing to score. Give a value for one of: {choices}.")
