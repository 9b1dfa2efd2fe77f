"""Giving advice, and logging it as a decision."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from cbr.core import paths, records, validation, values
from cbr.core.backend import Point, sole_partition
from cbr.core.records import Record
from cbr.decisions import evidence
from cbr.engine import Engine
from cbr.errors import InputError, printable
from cbr.index import case_times
from cbr.index.time_units import Timed
from cbr.query.query import Query
from cbr.retrieval.trace import Trace
from cbr.reuse.advice import Advice
from cbr.reuse.policy import Policy
from cbr.reuse.recommend import recommend
from cbr.revision import outcomes
from cbr.storage import events, keys
from cbr.storage.decisions import Decision
from cbr.storage.ingest import checking


def _arguments(query: Query, choice: Mapping[str, Any], ranking: Mapping[str, Any]) -> Record:
    """A call's keywords, without those that it left as they are by default."""
    given = {name: x for name, x in choice.items() if name not in ("explore", "sample") or x}
    context = {
        "text": query.text,
        "vector": query.vector,
        "where": {each.field: each.given for each in query.where if not each.is_as_of} or None,
        "now": query.now,
        "as_of": query.as_of,
    }
    given |= context | dict(ranking)
    return records.plain_record(
        {name: x for name, x in given.items() if x is not None}, "The arguments"
    )


def _time(engine: Engine, query: Query, source: Record) -> tuple[Any, bool]:
    """The query's own time, or else the present one on its partition's clock. See `timed`."""
    field, partition = query.schema.time, sole_partition(query.scope)
    assert partition is not None
    own = paths.value_at(source, field)
    if own is not None and not isinstance(own, dict):
        place, at = f"The query: {printable(field or '')}", own
    else:
        place, at = "now", query.now
    if at is not None:
        at = validation.read(events.time_of, at, place)
        if field:
            engine.time_units.admit([Timed(place, partition, at)])
        return at, True
    if not field:
        return outcomes.clock(), True
    view = engine.cache.view(query.scope)
    sample = case_times.sample_time_in(view)
    if sample is None or values.is_date(sample):
        return outcomes.clock(), sample is not None
    tick = outcomes.tick(view)
    return int(tick) if tick.is_integer() else tick, True


def _prepared(
    engine: Engine, query: Query, given: Any, asked: Record, advice: Advice
) -> tuple[Advice, list[Point]]:
    """The advice with its key, and the points that log it."""
    schema, source = query.schema, records.plain_record({} if given is None else given, "The query")
    source.pop(records.RESERVED, None)
    source.pop(records.STEP, None)
    partition = sole_partition(query.scope) or ()
    for name, value in zip(schema.identity, partition, strict=True):
        if isinstance(paths.value_at(source, name), list):
            source = paths.replaced(source, {name: value})
    key = partition, checking.fresh_id(source)
    at, timed = _time(engine, query, source)
    follows_option = advice.options and advice.options[0].solution == advice.solution
    decision = Decision(
        at=at,
        timed=timed,
        stamp=engine.store.stamp(),
        query=source,
        arguments=asked,
        schema=schema.digest,
        verdict={
            "solution": advice.solution,
            "confidence": advice.confidence,
            "novelty": advice.novelty,
            "interval": advice.interval,
            "reason": advice.reason,
            "propensity": advice.propensity,
        },
        expected=advice.options[0].expected_reward if follows_option else None,
        forced=any("force" in reason.context for reason in advice.reasons),
    )
    points = [evidence.of(advice).point(key), decision.point(key)]
    return attrs.evolve(advice, key=keys.to_mapping(schema, key)), points


def decide(
    engine: Engine,
    adviser: Engine,
    queries: Sequence[Any],
    parsed: Sequence[Query],
    choice: Mapping[str, Any],
    ranking: Mapping[str, Any],
) -> list[Advice]:
    """Advise on each query, and log all the decisions. The `adviser` may have a draft schema."""
    if any(sole_partition(query.scope) is None for query in parsed):
        raise InputError(
            "A decision is logged in one partition, and the query spans several. Give each "
            "identity field one value, or leave out log."
        )
    policy = Policy.of(adviser.store.schema, **choice)
    # Either may have been an iterator, which is now used up.
    listed = {"among": policy.among and list(policy.among.values())}
    choice = {**choice, **listed, "done": policy.done if choice["done"] is not None else None}
    found, points = [], []
    for given, query in zip(queries, parsed, strict=True):
        advice = recommend(adviser, query, policy, Trace())
        advice, own = _prepared(engine, query, given, _arguments(query, choice, ranking), advice)
        found.append(advice)
        points += own
    engine.store.write(points)
    return found
