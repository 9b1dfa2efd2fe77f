import json
import subprocess
import sys

import anyio
import jsonschema
import pytest

import cbr
from cbr.service.operations import OPERATIONS
from tests.export.worlds import KINDS
from tests.samples import ACME, BATTLES, SKIRMISH, X, memory
from tests.systems import not_on_windows

mcp = pytest.importorskip("mcp")
agents = pytest.importorskip("cbr.integrations.agents")
QUERY = {"opponent_race": "zerg", "army_size": 41}


@pytest.fixture
def base():
    return memory(SKIRMISH, cbr.read(BATTLES))


def talk(server, *calls):
    """The tools by name, and each call's reply, or its error's text."""

    async def session():
        async with mcp.Client(server) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            said = [await client.call_tool(*call) for call in calls]
        return tools, [
            x.content[0].text if x.is_error else json.loads(x.content[0].text) for x in said
        ]

    return anyio.run(session)


def test_the_command_answers_the_sdks_client_as_the_engine_would(base):
    words = ["-m", "cbr", "mcp", BATTLES, "--schema", SKIRMISH, *(f"{x}={ACME[x]}" for x in ACME)]
    server = mcp.StdioServerParameters(command=sys.executable, args=list(map(str, words)))
    asked = {"query": QUERY, "k": 2}
    _, (found, advice, refused) = talk(
        server, ("retrieve", asked), ("recommend", asked), ("delete", {"key": {"id": 1}})
    )
    best, expected = base.retrieve(ACME | QUERY)[0], base.recommend(ACME | QUERY, k=2)
    why = {row.name: round(row.value, 4) for row in best.breakdown}
    assert found["matches"][0] == {
        "id": best.id,
        "score": round(best.score, 4),
        "case": best.case,
        "why": why,
    }
    assert (advice["solution"], advice["reason"]) == (expected.solution, expected.reason)
    assert len(json.dumps(advice)) * 5 < len(json.dumps(expected.to_dict()))
    assert "without --write" in refused


def test_nothing_but_the_protocol_reaches_standard_output(file, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    plugin = file(
        'print("loaded")\ndef own(query, x):\n    print("called")\n    return x * 0 + 1\n',
        "loud.py",
    )
    schema = file('[features]\nx = { type = "numeric", measure = "own" }', "schema.toml")
    command = [
        sys.executable,
        "-m",
        "cbr",
        "mcp",
        file("x\n1\n2\n"),
        "--schema",
        schema,
        "--plugin",
        plugin,
    ]
    client = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    call = {"name": "retrieve", "arguments": {"query": {"x": 1}}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        for message in (
            {"id": 1, "method": "initialize", "params": client},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
            if "id" in message:
                assert json.loads(process.stdout.readline())["id"] == message["id"]
        rest, printed = process.communicate(timeout=30)
    assert (rest, printed.split()[:2], process.returncode) == ("", ["loaded", "called"], 0)


@not_on_windows("Windows has no SIGTERM")
def test_a_signal_closes_the_base_and_a_pin_without_cases_is_named(tmp_path):
    cbr.open(tmp_path, SKIRMISH).close()
    command = [sys.executable, "-m", "cbr", "mcp", tmp_path, "tenant=acmee"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=process.stdin, flush=True)
        process.stdout.readline()
        process.terminate()
        assert process.wait(timeout=30) == 0
        assert "No case has those identity values" in process.stderr.read()


def test_long_texts_and_lists_are_cut_short_and_say_so():
    base = memory({"features": {"x": X}}, [{"id": x, "x": 1, "log": "a" * 600} for x in range(53)])
    asked = ("retrieve", {"query": {"x": 1}, "k": 99}), ("get", {"key": {"id": 1}})
    _, (found, whole) = talk(agents.create(base, {}, writes=False), *asked)
    assert (len(found["matches"]), found["more_matches"], len(whole["case"]["log"])) == (50, 3, 600)
    assert found["matches"][0]["case"]["log"].startswith("a" * 500 + "… (100 more")


def test_the_tools_are_the_routes_described_from_the_schema(base):
    tools, _ = talk(agents.create(base, {}, writes=True))
    files = {"export", "save", "load", "to_onnx"}
    assert tools.keys() == {name.replace("/", "_") for name in OPERATIONS.keys() - files}
    for name, operation in OPERATIONS.items():
        if tool := tools.get(name.replace("/", "_")):
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
            assert tool.input_schema["properties"].keys() == operation.keys.keys() - {"predictions"}
            assert tool.annotations.read_only_hint != (operation.writes or "log" in operation.keys)
    query = tools["retrieve"].input_schema["properties"]["query"]
    assert query["required"] == list(ACME)
    assert set(query["properties"]["opponent_race"]["examples"]) == {"zerg", "terran", "protoss"}
    assert "0 to 200" in query["properties"]["army_size"]["description"]
    jsonschema.validate(ACME | {"army_size": {"min": 3}, "terrain": ["hills"]}, query)
    record = tools["retain"].input_schema["properties"]["record"]
    jsonschema.validate(base.get(ACME | {"id": 1}), record)


def test_without_write_no_call_that_writes_is_offered_or_done(base):
    writing = [name.replace("/", "_") for name, each in OPERATIONS.items() if each.writes]
    calls = [(name, {"identity": ACME}) for name in writing]
    tools, said = talk(agents.create(base, {}, writes=False), *calls)
    assert tools.keys().isdisjoint(writing)
    assert all("--write" in text or 'Unknown tool "load"' in text for text in said)
    assert len(base) == 160


def test_a_pinned_server_reads_writes_and_names_its_own_partition_alone(base):
    base.add(ACME | {"tenant": "globex", "terrain": "the swamp of globex"})
    tools, (info, kept, other, every, whole) = talk(
        agents.create(base, ACME, writes=True),
        ("info", {}),
        ("retain", {"record": QUERY | {"id": "new", "tactic": "rush"}}),
        ("get", {"key": {"tenant": "globex", "id": 4}}),
        ("sample", {"identity": {"tenant": {"any": True}}, "limit": 1000}),
        ("compact", {}),
    )
    assert (info["cases"], kept["key"]) == (120, ACME | {"id": "new"})
    assert other == 'The key: tenant is "globex", which this server does not allow.'
    assert {case["tenant"] for case in every["cases"]} == {"acme"}
    assert whole.startswith('Unknown tool "compact"')
    assert "globex" not in str(tools)
    dropped = tools["drop"].input_schema["properties"]["identity"]
    assert (dropped["required"], dropped["properties"]["tenant"]["enum"]) == (list(ACME), ["acme"])
    assert not tools["retrieve"].input_schema["properties"]["query"]["required"]


def test_every_reading_tool_answers_and_a_typo_is_explained(base):
    one, two = {"id": 1}, {"id": 2}
    _, (*replies, audit, typo, file) = talk(
        agents.create(base, ACME, writes=False),
        ("retrieve", {"text": "choke", "brief": True}),
        ("retrieve_many", {"queries": [QUERY]}),
        ("recommend_many", {"queries": [QUERY]}),
        ("next_question", {"query": QUERY}),
        ("what_if", {"query": QUERY, "solution": "rush"}),
        ("compare", {"query": QUERY, "key_a": one, "key_b": two}),
        ("get", {"key": one}),
        ("evaluate", {"limit": 5}),
        ("audit", {"max_age": 1}),
        ("retrieve", {"query": {"army_sise": 1}}),
        ("evaluate", {"predictions": "csv"}),
    )
    assert all(isinstance(reply, dict) and reply for reply in replies)
    assert len(audit["stale"]) + audit["more_stale"] == len(base.audit(ACME, max_age=1).stale)
    assert 'Did you mean "army_size"?' in typo
    assert "asks for a file" in file


@pytest.mark.parametrize(
    ("words", "message"),
    [(["-"], "carries the protocol"), ([BATTLES, "--schema", SKIRMISH, "map=x"], "identity field")],
)
def test_a_command_that_cannot_work_is_refused(words, message, run):
    assert message in run("mcp", *words, fails=True)


def parts(shape):
    yield shape
    inner = [*shape.get("properties", {}).values(), *shape.get("anyOf", ())]
    inner += [shape.get(key) for key in ("items", "additionalProperties")]
    for each in inner:
        yield from parts(each) if isinstance(each, dict) else ()


def test_each_schema_has_one_type_and_each_array_its_items():
    features = {name: entry for name, (entry, _) in KINDS.items()} | {"steps": {"type": "sequence"}}
    base = memory({"features": features, "solution": "move", "search": {"vector": "v"}})
    tools, _ = talk(agents.create(base, {}, writes=True))
    shapes = [part for tool in tools.values() for part in parts(tool.input_schema)]
    kinds = [part["type"] for part in shapes if "type" in part]
    assert set(kinds) == {"object", "array", "string", "number", "integer", "boolean"}
    fields = tools["retain"].input_schema["properties"]["record"]["properties"].values()
    assert all(field.keys() & {"type", "anyOf"} for field in fields)
    assert all(part["items"] for part in shapes if part.get("type") == "array")
    query = {"cells": [[1, 2], [3, 4]], "tags": ["a"], "steps": ["b"]}
    jsonschema.validate({"query": query, "among": ["a", 1]}, tools["recommend"].input_schema)


def test_an_agent_is_told_of_the_fields_that_rules_read():
    rules = [{"when": {"mode": "peace"}, "force": "wait"}]
    base = memory({"solution": "move", "ignore": ["mode"], "features": {"x": X}, "rules": rules})
    tools, (advice,) = talk(
        agents.create(base, {}, writes=False), ("recommend", {"query": {"x": 1, "mode": "peace"}})
    )
    assert list(tools["recommend"].input_schema["properties"]["query"]["properties"]) == [
        "x",
        "mode",
    ]
    assert (advice["solution"], advice["reason"]) == ("wait", 'Rule 1 forces "wait".')


def test_arguments_that_come_as_text_are_read(base):
    plain = {"query": QUERY, "k": 2, "brief": True, "among": ["rush", "flank"], "min_score": 0.1}
    quoted = {name: json.dumps(value) for name, value in plain.items()}
    inner = {"queries": [quoted["query"]], "k": "2.0", "weights": {"army_size": "1"}}
    _, (expected, got, many, words, *refused) = talk(
        agents.create(base, ACME, writes=False),
        ("recommend", plain),
        ("recommend", quoted),
        ("retrieve_many", inner),
        ("browse", {"search": "41"}),
        *(("retrieve", {"query": QUERY, "k": k}) for k in ("2.5", "true", "two")),
    )
    assert got == expected
    assert len(many["results"][0]["matches"]) == 2
    assert words["count"] == base.browse(ACME, search="41").count
    assert all("not a whole number" in message for message in refused)


TIMED = {"identity": ["who"], "time": "at", "outcome": "won", "features": {"x": X}}


@pytest.mark.parametrize(
    ("earlier", "expected"), [(None, "2031-01-01T00:00:00Z"), ("2030-12-01", "2031"), (17, "None")]
)
def test_an_experience_without_a_time_gets_the_clocks_unless_times_are_ticks(
    earlier, expected, monkeypatch
):
    times = iter(f"2031-01-01T00:00:0{second}Z" for second in range(9))
    monkeypatch.setattr("cbr.revision.outcomes.clock", lambda: next(times))
    monkeypatch.setattr("time.time", lambda: 1_924_992_000.0)  # That same day.
    base = memory(TIMED, [{"who": "me", "x": 9, "at": earlier}] if earlier else [])
    once = ("retain", {"record": {"x": 1}, "event_id": "e"})
    game = ("retain_episode", {"steps": [{"x": 2}, {"x": 3, "won": 1}], "event_id": "g"})
    _, (first, again, steps, retried) = talk(
        agents.create(base, {"who": "me"}, writes=True), once, once, game, game
    )
    assert (again, retried) == (first, steps)
    assert str(base.get(first["key"]).get("at")).startswith(expected)
    assert all(str(base.get(key).get("at"))[:4] == expected[:4] for key in steps["keys"])
    assert "at" not in base.get(base.retain({"who": "me", "x": 5}))


@pytest.mark.slow
def test_a_server_that_writes_creates_its_base(tmp_path, run):
    words = ["mcp", tmp_path / "new", "--schema", SKIRMISH, *(f"{x}={ACME[x]}" for x in ACME)]
    assert "no file or case base" in run(*words, fails=True)
    command = list(map(str, ["-m", "cbr", *words, "--write"]))
    server = mcp.StdioServerParameters(command=sys.executable, args=command)
    _, (reply,) = talk(server, ("retain", {"record": QUERY | {"tactic": "rush"}}))
    with cbr.open(tmp_path / "new") as base:
        assert base.get(reply["key"])["played_at"].startswith("20")
