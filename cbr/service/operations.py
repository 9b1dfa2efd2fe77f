"""Each route, and the library call that answers it."""

import base64
import io
import math
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import IO, Any, Literal, NamedTuple

import attrs

import cbr
from cbr import CaseBase, InputError, NotFound, Schema
from cbr.frontend import (
    RANKING_SHAPES,
    TooCostly,
    allowing,
    check,
    log_copier,
    show,
    table,
    value_at,
    warnings_to,
)
from cbr.service import bodies, drafts, progress
from cbr.service.access import Grant
from cbr.service.bodies import ASKING, BRIEF, DRAFT, IDENTITY, KEY, QUERY, RANKING

Body = dict[str, Any]
Call = Callable[[CaseBase, Grant, Body], Any]
MOST_MATCHES = 100_000
MOST_TUNINGS = 10
MOST_LOADED_BYTES = 64 << 20
FILE_ROUTES = {"export", "save", "to_onnx"}
FILE_KEY = "predictions"
"""The key that makes `evaluate` reply with a file."""
_SPOOL_BYTES = 8 << 20
_MEDIA = {
    "jsonl": "application/jsonl",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_EVERY_FIELD = {"identity": bodies.mapping("Every identity field.")}
_PREDICTIONS = {FILE_KEY: Literal["jsonl", "csv", "tsv", "xlsx"]}


class Download(NamedTuple):
    file: IO[bytes]
    media_type: str
    warning: str = ""


def _download(media_type: str, write: Callable[[IO[bytes]], object]) -> Download:
    file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115 (the response closes it)
    write(file)
    return Download(file, media_type)


@attrs.frozen
class Operation:
    name: str
    call: Call
    keys: Mapping[str, Any]
    shape: Any
    writes: bool
    long: bool
    """Whether it goes through whole partitions, or asks many queries of its own."""

    def read(self, given: Any) -> Body:
        """Check a body. A null is a key left out, but a null ranking key clears the schema's, and
        a null `next` ends a game."""
        if not isinstance(given, dict):
            raise InputError(f"The body is {show(given)}, not a mapping of fields to values.")
        nulls = {name for name in self.keys if name in given and given[name] is None}
        body = check({name: given[name] for name in given if name not in nulls}, self.shape, "body")
        return dict(body) | dict.fromkeys(nulls & {*RANKING, "next"})

    def may_give_file(self, given: Any) -> bool:
        return self.name in FILE_ROUTES or (isinstance(given, dict) and FILE_KEY in given)

    def perform(self, base: CaseBase, grant: Grant, body: Body) -> Any:
        if body.get("log"):
            grant.need_writes("log stores the decision")
        if "schema" in body and not self.writes:
            body["schema"] = drafts.admitted(base.schema, body["schema"])
        warnings: list[str] = []
        with warnings_to(warnings.append):
            reply = self.call(base, grant, body)
        if isinstance(reply, Download):
            return reply._replace(warning=" ".join(warnings))
        if warnings:
            reply["warnings"] = reply.get("warnings", []) + warnings
        return reply


OPERATIONS: dict[str, Operation] = {}


def _route(
    path: str, keys: Mapping[str, Any], *required: str, writes: bool = False, long: bool = False
) -> Callable[[Call], None]:
    def register(call: Call) -> None:
        OPERATIONS[path] = Operation(path, call, keys, table(keys, required), writes, long)

    return register


def _inner_query_budget(calls: int = 1) -> AbstractContextManager[None]:
    """The budget of a call that asks `calls` queries of its own, and keeps none of the matches."""
    return allowing(memory=math.inf, calls=calls)


def _identity(base: CaseBase, grant: Grant, body: Body) -> dict[str, Any]:
    given = grant.confine(body.pop("identity", {}), "The identity")
    return {x: cbr.ANY for x in base.schema.identity if value_at(given, x) is None} | dict(given)


def _identity_to_delete(grant: Grant, body: Body) -> dict[str, Any]:
    """As `_identity`, but a pin must not stand in for a field that was left out by mistake."""
    given = body.pop("identity")
    confined = grant.confine(given, "The identity")
    return {name: None if given[name] is None else confined[name] for name in given}


def _query(grant: Grant, body: Body) -> Any:
    return grant.confine(body.pop("query", None), "The query")


def _queries(base: CaseBase, grant: Grant, body: Body, *, advised: bool = False) -> list[Any]:
    schema = body.get("schema", base.schema)
    # Advice may hold as many matches as the schema asks neighbours for, whatever k is.
    least = schema.reuse_settings.neighbours if advised and "neighbours" in schema.reuse else 1
    queries = [grant.confine(query, "The query") for query in body.pop("queries")]
    k = check(body.get("k") or schema.ranking_settings.k, RANKING_SHAPES["k"], "k")
    if len(queries) * max(k, least) > MOST_MATCHES:
        what = "k" if k >= least else "the schema's neighbours"
        raise TooCostly(f"The queries times {what} are past the limit of {MOST_MATCHES:,} matches.")
    return queries


@_route("retrieve", {"query": QUERY} | ASKING | BRIEF)
def retrieve(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The most similar cases, each with its breakdown and reasons."""
    query = _query(grant, body)
    brief = body.pop("brief", False)
    return base.retrieve(query, **body).to_dict(brief=brief)


@_route("retrieve_many", {"queries": bodies.QUERIES} | ASKING | BRIEF, "queries")
def retrieve_many(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A result for each query."""
    queries = _queries(base, grant, body)
    brief = body.pop("brief", False)
    with allowing(calls=len(queries)):
        return {"results": [x.to_dict(brief=brief) for x in base.retrieve_many(queries, **body)]}


@_route("recommend", {"query": QUERY} | ASKING | bodies.CHOICE | BRIEF)
def recommend(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A solution, and the cases behind it."""
    query = _query(grant, body)
    brief = body.pop("brief", False)
    return base.recommend(query, **body).to_dict(brief=brief)


@_route("recommend_many", {"queries": bodies.QUERIES} | ASKING | bodies.CHOICE | BRIEF, "queries")
def recommend_many(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Advice for each query."""
    queries = _queries(base, grant, body, advised=True)
    brief = body.pop("brief", False)
    with allowing(calls=len(queries)):
        return {"results": [x.to_dict(brief=brief) for x in base.recommend_many(queries, **body)]}


@_route("decisions", IDENTITY | bodies.DECISIONS)
def decisions(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The latest logged decisions, each with its evidence as it was."""
    identity = _identity(base, grant, body)
    body.setdefault("limit", 20)
    return {"decisions": base.decisions(identity, **body)}


@_route("feedback", bodies.FEEDBACK, "key", writes=True)
def feedback(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Say how a logged decision went, and learn from it."""
    key = base.feedback(grant.confine(body.pop("key"), "The key"), **body)
    if body.get("reward") is None:
        return {"key": key}
    return {"key": key, "reward": base.schema.rewards.any_reward(body["reward"])}


@_route("monitor", IDENTITY | {"since": bodies.TIME}, long=True)
def monitor(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The logged decisions by period, and the features whose queries have drifted."""
    return base.monitor(_identity(base, grant, body), **body).to_dict()


@_route("next_question", {"query": QUERY} | ASKING | bodies.AMONG)
def next_question(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The features that the query lacks, the most telling first."""
    questions = base.next_question(_query(grant, body), **body)
    return {"questions": [question.to_dict() for question in questions]}


@_route("what_if", {"query": QUERY} | ASKING | bodies.WHAT_IF, "solution", long=True)
def what_if(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The smallest changes to the query that give the wanted advice."""
    with _inner_query_budget():
        return base.what_if(_query(grant, body), **body).to_dict()


@_route("compare", {"query": QUERY, "key_a": KEY, "key_b": KEY} | ASKING, "key_a", "key_b")
def compare(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Why one case scores above another."""
    query = grant.confine(body.pop("query", None), "query")
    key_a = grant.confine(body.pop("key_a", None), "key_a")
    key_b = grant.confine(body.pop("key_b", None), "key_b")
    return base.compare(query, key_a, key_b, **body).to_dict()


@_route("novelty", {"query": QUERY} | ASKING)
def novelty(base: CaseBase, grant: Grant, body: Body) -> Any:
    """How unlike the cases a query is, from 0 to 1. From 0.99, no case is close."""
    return {"novelty": base.novelty(_query(grant, body), **body)}


@_route("curves", {"query": QUERY} | DRAFT)
def curves(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Each feature's similarity, over the values that the cases have."""
    return {"curves": [curve.to_dict() for curve in base.curves(_query(grant, body), **body)]}


@_route("add", {"records": bodies.RECORDS}, "records", writes=True)
def add(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Store records: all of them, or if one is bad, none."""
    numbered = enumerate(body["records"], 1)
    return {"ids": base.add([grant.confine(record, f"Record {at}") for at, record in numbered])}


@_route("correct", bodies.CORRECTION, "key", "changes", writes=True)
def correct(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Change some fields of one case, unless it no longer has the expected values."""
    return {"case": base.correct(grant.confine(body.pop("key"), "The key"), **body)}


@_route("retain", bodies.RETAIN, "record", writes=True)
def retain(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Learn from one experience."""
    return {"key": base.retain(grant.confine(body.pop("record"), "The record"), **body)}


@_route("retain_episode", bodies.EPISODE, "steps", writes=True)
def retain_episode(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Retain each step of a game with the state and the rewards that followed it."""
    steps = [grant.confine(step, f"Step {at}") for at, step in enumerate(body.pop("steps"), 1)]
    return {"keys": base.retain_episode(steps, **body)}


@_route("outcomes", bodies.OUTCOME, "key", "reward", writes=True)
def outcomes(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Record one more outcome of a case."""
    return {"event_id": base.record_outcome(grant.confine(body.pop("key"), "The key"), **body)}


@_route("delete_outcome", bodies.EVENT, "key", "event_id", writes=True)
def delete_outcome(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Take back one outcome that was a mistake."""
    if not base.delete_outcome(grant.confine(body["key"], "The key"), body["event_id"]):
        raise NotFound(f"The case {show(body['key'])} has no outcome {show(body['event_id'])}.")
    return {"deleted": True}


@_route("confirm", {"key": KEY, "at": bodies.TIME}, "key", writes=True)
def confirm(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Record that a case was used, or is still true."""
    return {"at": base.confirm(grant.confine(body.pop("key"), "The key"), **body)}


@_route("get", {"key": KEY, "history": bodies.FLAG}, "key")
def get(base: CaseBase, grant: Grant, body: Body) -> Any:
    """One case, and its outcomes."""
    given = body.pop("key")
    key = grant.confine(given, "The key")
    outcomes = base.outcomes(key)
    supersession = base.supersession(key)
    if (case := base.get(key, **body)) is None:  # It was deleted meanwhile.
        raise NotFound(f"There is no case {show(given)}.")
    return {"case": case, "outcomes": outcomes} | (
        {"superseded": supersession} if supersession else {}
    )


@_route(
    "sample", IDENTITY | {"limit": bodies.LIMIT, "history": bodies.FLAG, "superseded": bodies.FLAG}
)
def sample(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Some cases, and how many there are."""
    identity = _identity(base, grant, body)
    count = base.info(identity).superseded if body.get("superseded") else base.count(identity)
    body.setdefault("limit", 20)
    return {"count": count, "cases": base.cases(identity, **body)}


@_route("browse", IDENTITY | bodies.BROWSE)
def browse(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A page of the cases in order, or of those that hold some words."""
    return base.browse(_identity(base, grant, body), **body).to_dict()


@_route("info", IDENTITY)
def info(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The counts of cases and outcomes, and each partition's size."""
    return base.info(_identity(base, grant, body)).to_dict()


@_route(
    "export",
    IDENTITY | {"format": bodies.unchecked("The file's.", "string", enum=[*_MEDIA])},
    long=True,
)
def export(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The cases as a file: JSON Lines, or the format that is asked for."""
    identity = _identity(base, grant, body)
    media = _MEDIA.get(str(body.get("format")), _MEDIA["jsonl"])
    return _download(media, lambda file: base.export(file, identity, **body))


@_route("save", IDENTITY, long=True)
def save(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The schema, cases, counts, outcomes and vectors as one small file."""
    identity = _identity(base, grant, body)
    return _download("application/octet-stream", lambda file: base.save(file, identity))


@_route("to_onnx", IDENTITY | bodies.WHERE | bodies.MODEL, long=True)
def to_onnx(base: CaseBase, grant: Grant, body: Body) -> Any:
    """One partition as an ONNX model; or its metadata, for a runtime that hides that."""
    identity = _identity(base, grant, body)
    if body.pop("metadata", False):
        return base.to_onnx(io.BytesIO(), identity, **body)
    return _download("application/octet-stream", lambda file: base.to_onnx(file, identity, **body))


@_route("load", bodies.SAVED, "file", writes=True, long=True)
def load(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Restore a saved file's cases into partitions that are empty. The base keeps its schema."""
    try:
        file = io.BytesIO(base64.b64decode(body["file"]))
    except ValueError:
        raise InputError(f"file is {show(body['file'])}, not Base64.") from None
    # Only its records are used, so no model that the file's own schema names is ever loaded.
    with cbr.load(file, check_measures=False, max_bytes=MOST_LOADED_BYTES) as saved:
        records = saved.cases(history=True) + saved.cases(history=True, superseded=True)
        restore_log = log_copier(saved, base, lambda fields: grant.confine(fields, "A decision"))
    cases = [grant.confine(case, f"Record {at}") for at, case in enumerate(records, 1)]
    names = base.schema.identity
    partitions = [{name: value_at(case, name) for name in names} for case in cases]
    for identity in {repr(each): each for each in partitions}.values():
        if base.count(identity) or base.cases(identity, limit=1, superseded=True):
            raise InputError(
                f"The base has cases in {show(identity) if identity else 'it'} already, and a mix "
                "would count some experiences twice. Use /v1/drop first."
            )
    count = len(base.add(cases))
    restore_log()
    return {"loaded": count}


@_route("delete", {"key": KEY}, "key", writes=True)
def delete(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Remove one experience and its outcomes."""
    if not base.delete(grant.confine(body["key"], "The key")):
        raise NotFound(f"There is no case {show(body['key'])}.")
    return {"deleted": True}


@_route("drop", _EVERY_FIELD, "identity", writes=True)
def drop(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Remove whole partitions."""
    return {"deleted": base.drop(_identity_to_delete(grant, body))}


@_route("purge", _EVERY_FIELD | bodies.PURGE, "identity", writes=True, long=True)
def purge(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Delete the experiences that meet the conditions; or in a dry run, list them."""
    return base.purge(_identity_to_delete(grant, body), **body).to_dict()


@_route("supersede", bodies.SUPERSEDE, "key", writes=True)
def supersede(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Take a case out of retrieval, advice and tuning, and keep it readable."""
    if isinstance(body.get("by"), dict):
        body["by"] = grant.confine(body["by"], "by")
    key = grant.confine(body.pop("key"), "The key")
    base.supersede(key, **body)
    return {"superseded": base.supersession(key)}


@_route("reinstate", {"key": KEY}, "key", writes=True)
def reinstate(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Put a superseded case back into use."""
    return {"reinstated": base.reinstate(grant.confine(body["key"], "The key"))}


@_route("audit", IDENTITY | bodies.THRESHOLD | bodies.AUDIT, long=True)
def audit(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Contradictions, duplicates and stale cases."""
    return base.audit(_identity(base, grant, body), progress=progress.current(), **body).to_dict()


@_route("record_audit", IDENTITY | bodies.THRESHOLD, writes=True, long=True)
def record_audit(base: CaseBase, grant: Grant, body: Body) -> Any:
    """An audit, whose votes are stored for the confidence signal."""
    return base.record_audit(_identity(base, grant, body), **body).to_dict()


@_route(
    "evaluate",
    IDENTITY | bodies.SPLIT | bodies.EVALUATE | RANKING | DRAFT | _PREDICTIONS,
    long=True,
)
def evaluate(base: CaseBase, grant: Grant, body: Body) -> Any:
    """How well the stored cases predict each other's solutions; or each prediction, as a file."""
    folds: Any = body.get("folds")
    if body.get("tune") and type(folds) in (int, float) and folds > MOST_TUNINGS:
        raise InputError(f"folds is {folds}, past the limit of {MOST_TUNINGS} when each is tuned.")
    cases = base.cases(_identity(base, grant, body), history=True)
    format = body.pop(FILE_KEY, None)
    body = {"schema": base.schema, "progress": progress.current()} | body
    limit: Any = body.get("limit")
    tested = int(max(0, min(len(cases), limit))) if type(limit) in (int, float) else len(cases)
    with _inner_query_budget(calls=tested):
        report = cbr.evaluate(cases, encoders=base.encoders, measures=base.measures, **body)
    if format is None:
        return report.to_dict()
    return _download(_MEDIA[format], lambda file: report.export(file, format=format))


@_route("evaluate_retrieval", bodies.JUDGED | RANKING, "judgments", long=True)
def evaluate_retrieval(base: CaseBase, grant: Grant, body: Body) -> Any:
    """How well queries with known answers are answered."""
    constants = body.pop("constants", {})
    if "queries" in body:
        body["queries"] = {
            id: grant.confine(query | constants if isinstance(query, dict) else query, "The query")
            for id, query in body["queries"].items()
        }
    else:
        body["constants"] = grant.confine(constants, "constants")
    # Stored cases that no judgment names are asked too.
    with _inner_query_budget(calls=len(body["judgments"]) * (1 if "queries" in body else 2)):
        return cbr.evaluate_retrieval(base, **body).to_dict()


@_route("tune", IDENTITY | bodies.SPLIT | DRAFT, long=True)
def tune(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A schema that is tuned on the stored cases. Nothing is stored."""
    cases = base.cases(_identity(base, grant, body), history=True)
    body = {"schema": base.schema, "progress": progress.current()} | body
    with _inner_query_budget():
        return _schema_reply(
            cbr.tune(cases, encoders=base.encoders, measures=base.measures, **body)
        )


def _schema_reply(schema: Schema) -> Body:
    return {"schema": schema.to_dict(), "toml": schema.to_toml()}


@_route("schema/infer", bodies.INFER, "records")
def infer(base: CaseBase, grant: Grant, body: Body) -> Any:
    """A first schema for some records. Nothing is stored."""
    return _schema_reply(Schema.infer(**body))


@_route("schema/preview", RANKING | DRAFT)
def preview(base: CaseBase, grant: Grant, body: Body) -> Any:
    """The schema or a draft, with these weights and ranking keys in it. Nothing is stored."""
    schema = body.pop("schema", base.schema)
    ranking = dict(attrs.evolve(schema, ranking={**schema.ranking, **body}).ranking)
    weights = ranking.pop("weights", {})
    if body.get("weights") is not None:
        weights = schema.ranking_settings.weights | weights
    features = {
        name: attrs.evolve(feature, weight=weights.get(name, feature.weight))
        for name, feature in schema.features.items()
    }
    return _schema_reply(attrs.evolve(schema, features=features, ranking=ranking))


@_route("schema/set", {"schema": bodies.mapping("The new schema.")}, "schema", writes=True)
def set_schema(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Store a schema. It applies to every partition, so the token must have no pins."""
    grant.need_no_pins()
    schema = Schema.load(body["schema"])
    if schema.search.cross_encoder not in (None, base.schema.search.cross_encoder):
        raise InputError(
            "search.cross_encoder names a model, which a caller may not have the service load. "
            "Store that schema with `cbr migrate --schema`."
        )
    base.set_schema(schema)
    return {"schema": base.schema.to_dict()}


@_route("warm", IDENTITY)
def warm(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Load a partition and the models, so that no query waits for them."""
    identity = _identity(base, grant, body)
    base.warm(identity)
    return {"is_warm": base.is_warm(identity)}


@_route("flush", {}, writes=True)
def flush(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Make what was written so far safe against a power cut."""
    base.flush()
    return {"flushed": True}


@_route("compact", {}, writes=True, long=True)
def compact(base: CaseBase, grant: Grant, body: Body) -> Any:
    """Give back the space of deleted cases. It holds up every partition, so it takes no pins."""
    grant.need_no_pins()
    return {"freed": base.compact()}
