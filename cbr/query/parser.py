"""From what a caller asks to a query, checked once at the edge."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from cbr.core import paths, records, validation, values
from cbr.core.backend import CROSS_ENCODER, Scope
from cbr.core.lazy import lazy
from cbr.errors import InputError, ValidationError, listing, show, unknown
from cbr.query import warnings, where
from cbr.query.query import FeatureSet, Query
from cbr.query.reading import QueryReader
from cbr.schema.ranking import Ranking
from cbr.schema.schema import Schema
from cbr.similarity import abilities
from cbr.storage import events, keys

_SCALARS = {float, int, str, bool}


class Context(msgspec.Struct, frozen=True, gc=False):
    """What a call may give beside the query's fields, not yet checked."""

    text: object = None
    vector: object = None
    where: object = None
    now: object = None
    as_of: object = None
    may_be_empty: bool = False
    """Whether a query with nothing to score is allowed, as it is for advice."""


NO_CONTEXT = Context()


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValidationError("not text")
    return values.valid_text(value)


class Parser:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._reader = QueryReader(schema.features)
        self._known_fields = {*schema.fields, *schema.holders, records.RESERVED, records.STEP}
        self._usual_fields = {*schema.features, *schema.identity}
        composite = any(
            isinstance(each.measure, abilities.Composite) for each in schema.features.values()
        )
        self._is_plain_schema = not (composite or schema.paths or schema.search.names)
        self._keeps_source = bool(schema.rules or schema.reuse_settings.adapt)
        self.pair_ranking = Ranking(weights=schema.ranking_settings.weights)
        """What compares two cases: the weights of a plain query, and none of its other keys."""
        self._feature_set = functools.lru_cache(256)(self._make_feature_set)
        self._plain_ranking = functools.lru_cache(64, typed=True)(self._make_ranking)

    @lazy
    def whole_feature_set(self) -> FeatureSet:
        """That of a query with every feature, under the schema's own weights."""
        return self.feature_set(tuple(self.schema.features), self.pair_ranking)

    def _make_ranking(self, /, **keywords: Any) -> Ranking:
        ranking = Ranking.of(self.schema.ranking, keywords)
        for name in ranking.weights:
            if name not in self.schema.features:
                raise unknown("feature", name, self.schema.features, "weights")
        if ranking.rerank.get("temporal") and not (ranking.half_life or self.schema.half_life):
            raise InputError("rerank.temporal needs a half_life, in days or ticks. Give one.")
        if ranking.rerank.get(CROSS_ENCODER) and not self.schema.search.cross_encoder:
            raise InputError(
                "rerank.cross_encoder needs a model. Name one in the schema, as cross_encoder "
                "under [search]."
            )
        return ranking

    def ranking(self, keywords: Mapping[str, Any]) -> Ranking:
        for value in keywords.values():
            if type(value) not in _SCALARS:
                return self._make_ranking(**keywords)
        return self._plain_ranking(**keywords)

    def _make_feature_set(
        self, names: tuple[str, ...], weights: tuple[tuple[str, float], ...]
    ) -> FeatureSet:
        ranking = Ranking(weights=dict(weights))
        by_name = {name: ranking.weight_of(self.schema.features[name]) for name in names}
        weighted = {name: weight for name, weight in by_name.items() if weight}
        return FeatureSet.of(self.schema, weighted)

    def feature_set(self, names: tuple[str, ...], ranking: Ranking) -> FeatureSet:
        """The feature set of a query with these features, which are in the schema's order."""
        return self._feature_set(names, tuple(ranking.weights.items()) if ranking.weights else ())

    def _flat(self, query: Mapping[str, Any]) -> Mapping[str, Any]:
        """The query, with a flat field for each path into it."""
        if not (nested := [path for path in self.schema.paths if path not in query]):
            return query
        return {**query, **{path: paths.value_at(query, path) for path in nested}}

    def features(self, query: Mapping[str, Any], ranking: Ranking, scope: Scope) -> Query:
        """A query of the features alone. Other fields are not looked at."""
        if self.schema.paths:
            query = self._flat(query)
        asked, given, spans = self._reader.read(query)
        is_whole = len(asked) == len(self.schema.features)
        if is_whole and ranking.weights == self.pair_ranking.weights:
            feature_set = self.whole_feature_set
        else:
            feature_set = self.feature_set(tuple(given), ranking)
        if len(feature_set.features) < len(asked):
            by_name = dict(zip(given, asked, strict=True))
            asked = [by_name[each.name] for each in feature_set.features]
        # This runs for every query, and keyword arguments are slower.
        return Query(self.schema, ranking, scope, feature_set, asked, spans, given, [])

    def stored_case(self, case: records.Record, ranking: Ranking) -> Query:
        """A stored case's features. Values from before a feature got its type count as missing."""
        try:
            return self.features(case, ranking, ())
        except InputError:
            case = dict(self._flat(case))
            valid = {}
            for name in self.schema.features.keys() & case.keys():
                try:
                    self.features({name: case[name]}, ranking, ())
                except InputError:
                    continue
                valid[name] = case[name]
            return self.features(valid, ranking, ())

    def parse(self, query: Any, ranking: Ranking, context: Context = NO_CONTEXT) -> Query:
        schema = self.schema
        source = keys.mapping({} if query is None else query, "The query")
        bare = context.text is None and context.vector is None and context.where is None
        if (
            bare
            and context.now is None
            and context.as_of is None
            and self._is_plain_schema
            and source.keys() <= self._usual_fields
        ):
            # The commonest call has nothing for the steps below to look at.
            parsed = self.features(source, ranking, keys.scope(schema, source, "The query"))
            if self._keeps_source:
                parsed.source = dict(source)
            if parsed.asked:
                return parsed

        others = self._other_fields(source)
        flat = self._flat(source) if schema.paths else source
        parsed = self.features(flat, ranking, keys.scope(schema, flat, "The query"))
        context, used = self._with_own_text(flat, context)
        parsed.ignored = [str(name) for name in others if name not in used]
        if parsed.ignored:
            parsed.warnings = tuple(warnings.passed_over(schema, source, parsed.ignored))
        if parsed.feature_set.composite:
            parsed.warnings += tuple(warnings.within_values(parsed))
        if self._keeps_source:
            parsed.source = dict(source)
        self._read_context(parsed, context)
        if ranking.min_similarity and not parsed.text and parsed.vector is None:
            parsed.warnings += tuple(warnings.blank_text(schema, flat))
        self._need_something(parsed, context.may_be_empty)
        return parsed

    def parse_many(self, queries: Any, ranking: Ranking, context: Context) -> list[Query]:
        parsed = []
        each = records.each(queries, self.schema.fields, self.schema._typed_fields)
        for number, query in enumerate(each, 1):
            try:
                parsed.append(self.parse(query, ranking, context))
            except InputError as error:
                raise InputError(f"Query {number}: {error}") from None
        return parsed

    def _other_fields(self, query: Mapping[str, Any]) -> list[str]:
        """The fields that are not features. Only a case with its id may have unknown ones."""
        schema = self.schema
        others = [name for name in query if name not in schema.features]
        if others and values.is_missing(paths.value_at(query, schema.id)):
            self._need_known(others)
        return self._other_paths(query, others) if schema.paths else others

    def _with_own_text(
        self, query: Mapping[str, Any], context: Context
    ) -> tuple[Context, set[str]]:
        """Fill in the context's text and vector from the query's fields. Also gives those used."""
        search = self.schema.search
        used = set(self.schema.identity)
        if context.text is None and search.fields:
            used.update(search.fields)
            context = msgspec.structs.replace(context, text=self._own_text(query))
        if context.vector is None and search.vector:
            vector = query.get(search.vector)
            if not values.is_missing(vector):
                used.add(search.vector)
                context = msgspec.structs.replace(context, vector=vector)
        return context, used

    def _read_context(self, query: Query, context: Context) -> None:
        if context.text is not None and validation.read(_text, context.text, "text").strip():
            query.text = str(context.text)
        if context.vector is not None:
            query.vector = validation.read(values.vector, context.vector, "vector")
        if context.where is not None:
            query.where = where.parse(self.schema, context.where)
        if context.as_of is not None:
            query.now = time = validation.read(events.time_of, context.as_of, "as_of")
            query.where += (where.as_of(self.schema, time),)
        if context.now is not None:
            query.now = validation.read(events.time_of, context.now, "now")

    def _other_paths(self, query: Mapping[str, Any], others: list[str]) -> list[str]:
        """The paths to what a nested query holds beside its features."""
        schema = self.schema
        for path in schema.paths:
            paths.need_open(query, path, schema.fields, "The query")
        return [
            path
            for name in others
            for path in paths.leaves(query[name], name, schema.holders)
            if path not in schema.features and path not in schema.holders
        ]

    def _need_known(self, names: Iterable[str]) -> None:
        schema = self.schema
        for name in names:
            if name not in self._known_fields:
                raise unknown(
                    "feature", name, [*schema.features, *schema.identity, *schema.search.names]
                )

    def _own_text(self, query: Mapping[str, Any]) -> str:
        try:
            return self.schema.search.text(query)
        except ValidationError as invalid:
            fields = {name: query.get(name) for name in self.schema.search.fields}
            raise invalid.at("The query's text", fields) from None

    def _need_something(self, query: Query, may_be_empty: bool) -> None:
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
            weightless = f"The weights of all the queried features ({listing(query.given)}) are 0."
            if not may_be_empty:
                raise InputError(f"{weightless} Give one a weight above 0.")
            query.warnings += (f"{weightless} Every case counts alike.",)
        if may_be_empty:
            query.empty = True
            return
        choices = listing(self.schema.scored)
        raise InputError(f"The query has nothing to score. Give a value for one of: {choices}.")
