"""Python, the command line and HTTP offer the same calls, with the same keys and answers."""

import inspect
import json

import pytest

import cbr
from cbr.cli.program import COMMANDS
from cbr.service.operations import OPERATIONS
from tests.samples import ACME, BATTLES, SKIRMISH
from tests.service.clients import client

B = cbr.CaseBase
OF_A_HANDLE = "a command's handle lasts no longer than the command"
# For each call: its command, and its route. In place of either, a sentence says why there is none.
CALLS = {
    B.retrieve: ("query", "retrieve"),
    B.retrieve_many: ("query", "retrieve_many"),
    B.recommend: ("recommend", "recommend"),
    B.recommend_many: ("recommend", "recommend_many"),
    B.decisions: ("decisions", "decisions"),
    B.feedback: ("feedback", "feedback"),
    B.monitor: ("monitor", "monitor"),
    B.next_question: ("next-question", "next_question"),
    B.what_if: ("what-if", "what_if"),
    B.compare: ("compare", "compare"),
    B.novelty: ("novelty", "novelty"),
    B.correct: ("correct", "correct"),
    B.curves: ("curves", "curves"),
    B.add: ("add", "add"),
    B.retain: ("retain", "retain"),
    B.retain_episode: ("episode", "retain_episode"),
    B.record_outcome: ("outcome", "outcomes"),
    B.delete_outcome: ("delete-outcome", "delete_outcome"),
    B.confirm: ("confirm", "confirm"),
    B.get: ("get", "get"),
    B.outcomes: ("get", "get"),
    B.cases: ("cases", "sample"),
    B.browse: ("browse", "browse"),
    B.count: ("cases", "sample"),
    B.info: ("info", "info"),
    B.delete: ("delete", "delete"),
    B.drop: ("delete", "drop"),
    B.purge: ("purge", "purge"),
    B.supersede: ("supersede", "supersede"),
    B.reinstate: ("reinstate", "reinstate"),
    B.supersession: ("get", "get"),
    B.audit: ("audit", "audit"),
    B.record_audit: ("audit", "record_audit"),
    B.export: ("export", "export"),
    B.save: ("save", "save"),
    B.to_onnx: ("export", "to_onnx"),
    cbr.load: ("load", "load"),
    B.set_schema: ("migrate", "schema/set"),
    B.migrate: ("migrate", "a caller may not name a place on the service's machine"),
    cbr.rescue: ("rescue", "a damaged base cannot be served, and a caller may not name a place"),
    B.warm: (OF_A_HANDLE, "warm"),
    B.is_warm: (OF_A_HANDLE, "warm"),
    B.compact: ("compact", "compact"),
    B.flush: (OF_A_HANDLE, "flush"),
    B.ping: ("info", "it is GET /health"),
    B.close: (OF_A_HANDLE, "the service closes its own handle"),
    cbr.evaluate: ("eval", "evaluate"),
    cbr.evaluate_retrieval: ("eval", "evaluate_retrieval"),
    cbr.tune: ("tune", "tune"),
    cbr.Schema.infer: ("init", "schema/infer"),
    cbr.read: ("add", "records are sent as JSON"),
    cbr.open: ("every command opens its source", "cbr serve opens the base"),
}
# What only Python can pass.
OBJECTS = {"self", "base", "progress", "encoders", "measures", "adapters"}
# On the command line these are FIELD=VALUE words, or the flag that is named.
WORDS = dict.fromkeys(("query", "key", "key_a", "key_b", "record", "identity"), "fields")
FLAG_NAMES = {
    B.add: {"records": "file"},
    B.what_if: {"solution": "want"},
    B.migrate: {"constants": "set"},
    B.retain_episode: {"steps": "file"},
    B.save: {"path": "output"},
    B.to_onnx: {"path": "output"},
    cbr.load: {"path": "file"},
    cbr.read: {"path": "file"},
    cbr.Schema.infer: {"records": "file", "identity": "identity"},
    cbr.evaluate_retrieval: {"constants": "fields"},
}
# The flags that say where the cases are and how to print, and a command's own conveniences.
PLUMBING = {"help", "source", "file", "schema", "collection", "plugin", "json", "markdown", "set"}
PLUMBING |= {"id", "solution", "identity", "ignore", "skip_invalid", "fields", "any", "output"}
PLUMBING |= {"outcome", "time"}
PLUMBING |= cbr.types.ReadKeywords.__annotations__.keys()
CONVENIENCES = {"like", "against", "sweep", "all", "print_schema", "to_collection", "record"}


def keys(call):
    found = set()
    for each in inspect.signature(call).parameters.values():
        many = each.kind is each.VAR_KEYWORD
        found |= each.annotation.__args__[0].__annotations__.keys() if many else {each.name}
    if call in (cbr.evaluate, cbr.tune):  # The source has the records. `query` is a function.
        found = found - {"records", "query"} | {"identity"}
    if call is cbr.evaluate:
        found.add("predictions")  # Evaluation.export, in Python.
    if call in (B.retrieve, B.retrieve_many, B.recommend, B.recommend_many):
        found.add("brief")  # A keyword of to_dict, in Python.
    if call is cbr.load:
        found -= {"check_measures", "max_bytes"}  # Each front end sets these for itself.
    return found - OBJECTS


def test_the_three_offer_the_same_calls_with_the_same_keys():
    functions = [x for x in map(cbr.__getattr__, cbr.__all__) if inspect.isfunction(x)]
    methods = [x for name, x in vars(B).items() if inspect.isfunction(x) and name[0] != "_"]
    assert CALLS.keys() == {*functions, *methods, cbr.Schema.infer}
    flags, bodies = {}, {}
    for call, (command, route) in CALLS.items():
        if " " not in command:
            flag_names = WORDS | FLAG_NAMES.get(call, {})
            flags.setdefault(command, set()).update(flag_names.get(x, x) for x in keys(call))
        if " " not in route:
            sent = {"file"} if call is cbr.load else keys(call) - {"output", "path"}
            bodies.setdefault(route, set()).update(sent)
    bodies["schema/preview"] = {*cbr.RankingKeywords.__annotations__, "schema"}  # attrs.evolve.
    bodies["to_onnx"].add("metadata")  # What the call returns, in Python.
    assert bodies == {route: set(operation.keys) for route, operation in OPERATIONS.items()}
    offered = {x.name: {action.dest for action in x.parser()._actions} for x in COMMANDS}
    assert flags.keys() == offered.keys() - {"serve", "mcp"}
    for command, wanted in flags.items():
        assert wanted <= offered[command] <= wanted | PLUMBING | CONVENIENCES, command


ASK = [f"{name}={value}" for name, value in ACME.items()]
QUERY = ACME | {"army_size": 40}
ONE, TWO = ACME | {"id": 1}, ACME | {"id": 2}
SAME = {
    "retrieve": (
        lambda base: base.retrieve(QUERY, text="choke", k=3).to_dict(),
        ["query", "army_size=40", "--text", "choke", "-k", 3],
        {"query": QUERY, "text": "choke", "k": 3},
    ),
    "recommend": (
        lambda base: base.recommend(QUERY, among=["rush", "new"], explore=1, seed=3).to_dict(),
        ["recommend", "army_size=40", "--among", "rush,new", "--explore", 1, "--seed", 3],
        {"query": QUERY, "among": ["rush", "new"], "explore": 1, "seed": 3},
    ),
    "next_question": (
        lambda base: {
            "questions": [x.to_dict() for x in base.next_question(QUERY | {"map": None})]
        },
        ["next-question", "army_size=40", "map="],
        {"query": QUERY | {"map": None}},
    ),
    "what_if": (
        lambda base: base.what_if(QUERY, "turtle", mutable=["army_size", "terrain"]).to_dict(),
        ["what-if", "army_size=40", "--want", "turtle", "--mutable", "army_size,terrain"],
        {"query": QUERY, "solution": "turtle", "mutable": ["army_size", "terrain"]},
    ),
    "compare": (
        lambda base: base.compare(QUERY, ONE, TWO).to_dict(),
        ["compare", 1, 2, "army_size=40"],
        {"query": QUERY, "key_a": ONE, "key_b": TWO},
    ),
    "novelty": (
        lambda base: {"novelty": base.novelty(QUERY | {"enemy_size": 7})},
        ["novelty", "army_size=40", "enemy_size=7"],
        {"query": QUERY | {"enemy_size": 7}},
    ),
    "get": (
        lambda base: {"case": base.get(ONE), "outcomes": base.outcomes(ONE)},
        ["get", 1],
        {"key": ONE},
    ),
    "sample": (
        lambda base: {"count": base.count(ACME), "cases": base.cases(ACME, limit=2)},
        ["cases", "--limit", 2],
        {"identity": ACME, "limit": 2},
    ),
    "browse": (
        lambda base: base.browse(ACME, search="mesa", where={"won": 1}, offset=2).to_dict(),
        ["browse", "--search", "mesa", "--where", "won=1", "--offset", 2],
        {"identity": ACME, "search": "mesa", "where": {"won": 1}, "offset": 2},
    ),
    "curves": (
        lambda base: {"curves": [x.to_dict() for x in base.curves(QUERY)]},
        ["curves", "army_size=40"],
        {"query": QUERY},
    ),
    "info": (lambda base: base.info(ACME).to_dict(), ["info"], {"identity": ACME}),
    "audit": (
        lambda base: base.audit(ACME, max_age=150).to_dict(),
        ["audit", "--max-age", 150],
        {"identity": ACME, "max_age": 150},
    ),
    "evaluate": (
        lambda base: cbr.evaluate(base.cases(ACME), base.schema, only=["map"], limit=9).to_dict(),
        ["eval", "--only", "map", "--limit", 9],
        {"identity": ACME, "only": ["map"], "limit": 9},
    ),
    "purge": (
        lambda base: base.purge(ACME, where={"won": 1}, max_age=150, dry_run=True).to_dict(),
        ["purge", "--where", "won=1", "--max-age", 150, "--dry-run"],
        {"identity": ACME, "where": {"won": 1}, "max_age": 150, "dry_run": True},
    ),
    "outcomes": (
        lambda base: {"event_id": base.record_outcome(ONE, 1, event_id="e")},
        ["outcome", 1, "--reward", 1, "--event-id", "e"],
        {"key": ONE, "reward": 1, "event_id": "e"},
    ),
    "correct": (
        lambda base: {"case": base.correct(TWO, {"stakes": None}, expected={"army_size": 34})},
        ["correct", 2, "--changes", "stakes=", "--expected", "army_size=34"],
        {"key": TWO, "changes": {"stakes": None}, "expected": {"army_size": 34}},
    ),
    "confirm": (
        lambda base: {"at": base.confirm(TWO, at="2020-01-01")},
        ["confirm", 2, "--at", "2020-01-01"],
        {"key": TWO, "at": "2020-01-01"},
    ),
    "record_audit": (
        lambda base: base.record_audit(ACME).to_dict(),
        ["audit", "--record"],
        {"identity": ACME},
    ),
    "retain": (
        lambda base: {"key": base.retain(QUERY | {"id": "x", "tactic": "rush"})},
        ["retain", "id=x", "army_size=40", "tactic=rush"],
        {"record": QUERY | {"id": "x", "tactic": "rush"}},
    ),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with cbr.open(folder := tmp_path_factory.mktemp("base"), SKIRMISH) as base:
        base.add(cbr.read(BATTLES))
    return folder


@pytest.mark.parametrize("route", SAME)
def test_the_three_give_the_same_answer(route, folder, run):
    call, (command, *words), body = SAME[route]
    answers = [json.loads(run(command, folder, *ASK, *words, "--json"))]
    with cbr.open(folder) as base:
        answers += [call(base), client(base).post(f"/v1/{route}", json=body).json()]
    first, second, third = (answer | {"timings": None} for answer in answers)
    assert first == second == third
