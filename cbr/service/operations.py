"""Each route: what its body may hold, and the library call that answers it."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from cbr import limits, records
from cbr.base import CaseBase
from cbr.errors import InputError, NotFound, show
from cbr.schema import rules
from cbr.schema.model import Schema
from cbr.schema.ranking import KEYS, Ranking
from cbr.schema.writing import to_toml
from cbr.service.access import Grant
from cbr.storage import keys

Body = dict[str, Any]
MOST_QUERIES = 1000
_BRIEF_K, _BRIEF_KEYS = 20, {"query", "k", "weights", "min_score", "among", "explore", "seed"}


def _passed(description: str, **json: Any) -> rules.Rule:
    """For a value that the library checks, in its own words."""
    return rules.Rule(lambda value, _: value, json).told(description)


_QUERY = _passed("Identity values and features.", type="object")
_KEY = _passed("The identity values and the id. A whole case will do.", type="object")
_TIME = _passed("A date or a tick.", type=["string", "number"])
_RANKING = {name: rules.Rule(lambda value, _: value, rule.json) for name, rule in KEYS.items()}
_CONTEXT = _RANKING | {
    "text": _passed("Free text to search for.", type="string"),
    "vector": _passed("Your own vector.", type="array", items={"type": "number"}),
    "now": _TIME,
}
_ASKING = _CONTEXT | {"where": _passed("Constraints, by field.", type="object")}
_CHOICE = {
    "among": _passed("The legal options.", type="array"),
    "explore": rules.SHARE,
    "seed": _passed("Makes exploration repeatable.", type=["integer", "string"]),
}
_OUTCOME = {
    "key": _KEY,
    "reward": _passed("From 0 to 1.", type=["number", "boolean"]),
    "at": _TIME,
    "event_id": _passed("Repeating it replaces the reward.", type=["string", "integer"]),
}


@attrs.frozen
class Operation:
    call: Callable[[CaseBase, Grant, Body], Any]
    body: rules.Rule
    writes: bool

    def brief(self, base: CaseBase, body: Body) -> bool:
        """Whether the call only scans columns at hand, and so is not worth handing to a thread."""
        store, schema = base._store, base.schema
        plain = not self.writes and not schema.search.names and body.keys() <= _BRIEF_KEYS
        k = body.get("k", schema.ranking.get("k", 5))
        if not plain or store.backend.shared or type(k) is not int or k > _BRIEF_K:
            return False
        query = body.get("query")
        try:
            return isinstance(query, dict) and store.cache.holds(keys.scope(schema, query, ""))
        except InputError:
            return False


OPERATIONS: dict[str, Operation] = {}


def _route(
    path: str, body: Mapping[str, rules.Rule], *required: str, writes: bool = False
) -> Callable[[Any], None]:
    def register(call: Callable[[CaseBase, Grant, Body], Any]) -> None:
        OPERATIONS[path] = Operation(call, rules.table(body, required), writes)

    return register


@_route("retrieve", {"query": _QUERY} | _ASKING)
def retrieve(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The most similar cases, each with its breakdown and reasons."""
    return base.retrieve(grant.confine(body.pop("query", None), "The query"), **body).to_dict()


@_route("retrieve_many", {"queries": rules.many(_QUERY, most=MOST_QUERIES)} | _ASKING, "queries")
def retrieve_many(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A result for each query."""
    queries = [grant.confine(query, "The query") for query in body.pop("queries")]
    if (
        len(queries) * KEYS["k"].read(body.get("k", base.schema.ranking.get("k", 5)), "k")
        > limits.K
    ):
        raise InputError(f"The queries times k are past the limit of {limits.K:,} matches.")
    return {"results": [result.to_dict() for result in base.retrieve_many(queries, **body)]}


@_route("recommend", {"query": _QUERY} | _ASKING | _CHOICE)
def recommend(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A solution, and the cases behind it."""
    return base.recommend(grant.confine(body.pop("query", None), "The query"), **body).to_dict()


@_route("compare", {"query": _QUERY, "key_a": _KEY, "key_b": _KEY} | _CONTEXT, "key_a", "key_b")
def compare(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Why one case scores above another."""
    query, a, b = (
        grant.confine(body.pop(name, None), name) for name in ("query", "key_a", "key_b")
    )
    return base.compare(query, a, b, **body).to_dict()


@_route("add", {"records": rules.many(_passed("A case.", type="object"))}, "records", writes=True)
def add(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Store records: all of them, or if one is bad, none."""
    return {
        "ids": base.add([grant.confine(x, place) for place, x in records.placed(body["records"])])
    }


@_route(
    "retain",
    {
        "record": _passed("A case.", type="object"),
        "threshold": rules.SHARE,
        "capacity": rules.whole(1, 2**53),
    },
    "record",
    writes=True,
)
def retain(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Store a case, or merge it into a near-duplicate."""
    return {"key": base.retain(grant.confine(body.pop("record"), "The record"), **body)}


@_route("get", {"key": _KEY}, "key")
def get(base: CaseBase, grant: Grant, body: Body) -> Any:
    """One case, and its outcomes."""
    key = grant.confine(body["key"], "The key")
    outcomes = base.outcomes(key)
    return {"case": base.get(key), "outcomes": outcomes}


@_route("delete", {"key": _KEY}, "key", writes=True)
def delete(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Remove a case and its outcomes."""
    if not base.delete(grant.confine(body["key"], "The key")):
        raise NotFound(f"There is no case {show(body['key'])}.")
    return {"deleted": True}


@_route("outcomes", _OUTCOME, "key", "reward", writes=True)
def outcomes(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Record one more outcome of a case."""
    return {"event_id": base.record_outcome(grant.confine(body.pop("key"), "The key"), **body)}


@_route(
    "sample",
    {"identity": _passed("By default, all.", type="object"), "limit": rules.whole(1, 1000)},
)
def sample(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Some cases, in no set order, and how many there are."""
    identity = grant.confine(body.get("identity", {}), "The identity")
    scope = keys.named_scope(base.schema, identity, complete=False)
    with base._store as store:
        points = itertools.chain.from_iterable(store.pages(scope))
        cases = [records.decode(x.body) for x in itertools.islice(points, body.get("limit", 20))]
        return {"count": store.count(scope), "cases": cases}


@_route("schema/preview", KEYS)
def preview(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The schema as TOML, with these weights and ranking keys in it. Nothing is stored."""
    ranking: Ranking = base._engine.parser.ranking(body)
    changed = base.schema.to_dict()
    for name, weight in ranking.weights.items():
        changed["features"][name]["weight"] = weight
    changed["ranking"] = changed.get("ranking", {}) | body | {"weights": None}
    return {"toml": to_toml(Schema.load(changed))}
