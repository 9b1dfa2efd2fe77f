import json
import subprocess
import sys
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import cbr
from cbr.service import progress
from cbr.service.operations import Operation
from cbr_backends import QdrantBackend
from tests.samples import BATTLES, HYBRID, PLAIN, SKIRMISH, WORD, memory
from tests.service.clients import CASES, SCHEMA, A, client
from tests.systems import IS_WINDOWS, ask_to_stop


def test_routes_give_the_librarys_json():
    service = client(base := memory(SCHEMA))

    def post(route, **body):
        return service.post(f"/v1/{route}", json=body).raise_for_status().json()

    assert post("add", records=CASES) == {"ids": ["1", "1"]}
    query = A | {"x": 2}
    matches = base.retrieve(query).to_dict()["matches"]
    assert post("retrieve", query=query, k=3)["matches"] == matches
    assert post("retrieve_many", queries=[query])["results"][0]["matches"] == matches
    assert post("recommend", query=query)["solution"] == "move-a"
    assert post("outcomes", key=CASES[0], reward=1, event_id="e", at=5) == {"event_id": "e"}
    assert post("get", key=CASES[0]) == {
        "case": CASES[0],
        "outcomes": [{"event_id": "e", "reward": 1, "at": 5}],
    }
    assert post(
        "retain", record=CASES[0] | {"id": None, "x": CASES[0]["x"] + 0.1}, threshold=0.9
    ) == {"key": A | {"id": "1"}}
    assert post("delete", key=CASES[0]) == {"deleted": True}
    assert post("sample") == {"count": 1, "cases": CASES[1:]}
    assert (
        tomllib.loads(post("schema/preview", weights={"x": 4})["toml"])["features"]["x"]["weight"]
        == 4
    )
    assert service.get("/v1/schema").json() == base.schema.to_dict() == SCHEMA
    assert service.get("/health").json() == {"status": "ok"}


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("retrieve", '{"query": {"tenant": "a", "x": "many"}}', 400, 'x is "many", not a number'),
        ("retrieve", '{"qeury": {}}', 400, 'Did you mean "query"'),
        ("retrieve", "{", 400, "not valid JSON"),
        ("retrieve", b'{"text": "\xff"}', 400, "not valid JSON"),
        ("retrieve", "[]", 400, "not a mapping"),
        ("get", '{"key": {"tenant": "a", "id": 2}}', 404, "no case"),
        pytest.param("add", "[" * 9000, 400, "body", id="deep"),
        pytest.param("add", " " * 10_001, 413, "10,000 bytes", id="large"),
        pytest.param("add", [b" " * 6000] * 2, 413, "10,000 bytes", id="chunked"),
    ],
)
def test_bad_input_gets_a_4xx_with_the_message(route, body, status, message):
    response = client(memory(SCHEMA, CASES)).post(f"/v1/{route}", content=body)
    assert (response.status_code, message in response.json()["error"]) == (status, True)


def test_metrics_count_stages_and_fallbacks():
    service = client(memory(HYBRID, encoders={"toy": lambda texts: 1 / 0}))
    service.post("/v1/retrieve", json={"query": A, "text": "cat"})
    text = service.get("/metrics").text
    assert 'cbr_stage_seconds_count{stage="score"} 1.0' in text
    assert "cbr_fallbacks_total 1.0" in text


def test_a_failing_backend_gives_503(server):
    service = client(cbr.open(QdrantBackend(server.url, retries=0), SCHEMA))
    server.refusal = 502
    assert service.post("/v1/get", json={"key": CASES[0]}).status_code == 503
    assert service.get("/health").status_code == 503


def test_each_systems_signal_to_stop_closes_the_base(serve, file, tmp_path):
    """The service raises it in itself, for Windows can send Ctrl-Break only within a console."""
    plugin = f"""import signal
def stop(query, advice):
    signal.raise_signal(signal.{"SIGBREAK" if IS_WINDOWS else "SIGTERM"})
    return "stopping"
"""
    schema = SCHEMA | {"reuse": {"adapt": "stop"}}
    with cbr.open(tmp_path / "base", schema, check_measures=False) as base:
        base.add(CASES)
    process = serve(tmp_path / "base", "--plugin", file(plugin, "stop.py"))
    reply = httpx.post(f"{process.url}/v1/recommend", json={"query": A | {"x": 1}}, trust_env=False)
    assert (reply.json()["solution"], process.wait(30)) == ("stopping", 0)
    assert not (tmp_path / "base" / "cbr.holder").exists()


def test_many_clients_lose_nothing_and_sigterm_closes_the_base(serve, tmp_path):
    cbr.open(tmp_path, PLAIN).close()
    process = serve(tmp_path)
    with (
        httpx.Client(base_url=process.url, trust_env=False) as http,
        ThreadPoolExecutor(16) as pool,
    ):

        def visit(id):
            http.post("/v1/add", json={"records": [{"id": id, "x": 1}]}).raise_for_status()
            return len(
                http.post("/v1/retrieve", json={"query": {"x": 1}, "where": {"id": id}}).json()[
                    "matches"
                ]
            )

        assert list(pool.map(visit, range(100))) == [1] * 100
    ask_to_stop(process)
    assert process.wait(30) == 0
    with cbr.open(tmp_path) as base:
        assert len(base) == 100


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(serve, tmp_path):
    pytest.importorskip("schemathesis", "4", reason="the lowest FastAPI allows only schemathesis 3")
    (few := tmp_path / "few.csv").write_text("\n".join(BATTLES.read_text().splitlines()[:15]))
    url = serve(few, "--schema", SKIRMISH).url
    options = (
        "--checks not_a_server_error,status_code_conformance --phases "
        "coverage,fuzzing --seed 1 --max-examples 20"
    )
    command = [
        sys.executable,
        "-c",
        "from schemathesis.cli import schemathesis; schemathesis()",
        "run",
        f"{url}/openapi.json",
    ]
    done = subprocess.run(
        [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_schema_is_inferred_tuned_and_stored():
    cases = [{"id": x, "x": x, "noise": x * 37 % 61, "move": f"m{x // 30}"} for x in range(60)]
    service = client(base := memory(PLAIN, cases))

    def post(route, **body):
        return service.post(f"/v1/{route}", json=body).raise_for_status().json()

    post("schema/set", schema=post("schema/infer", records=cases, solution="move")["schema"])
    assert base.schema == cbr.Schema.infer(cases, "move")
    tuned = post("tune")
    assert tomllib.loads(tuned["toml"]) == tuned["schema"] != base.schema.to_dict()
    assert (post("warm"), post("drop", identity={})) == ({"is_warm": True}, {"deleted": 60})


@pytest.mark.parametrize(
    ("route", "key"),
    [
        ("schema/set", "schema"),
        ("schema/infer", "records"),
        ("evaluate_retrieval", "judgments"),
        ("evaluate_retrieval", "queries"),
        *((route, "schema") for route in ("retrieve", "curves", "tune", "schema/preview")),
    ],
)
def test_a_body_cannot_name_a_file(route, key):
    response = client(memory(PLAIN)).post(f"/v1/{route}", json={key: str(SKIRMISH)})
    assert (response.status_code, f"body.{key} is" in response.json()["error"]) == (400, True)


@pytest.mark.parametrize("route", ["retrieve", "curves", "evaluate", "tune", "schema/preview"])
def test_a_draft_cannot_load_a_model_run_a_function_or_be_huge(route):
    own = {key: {"mine": lambda *_: pytest.fail("It ran.")} for key in ("measures", "adapters")}
    service, mine = client(memory(SCHEMA, CASES, **own), body=10**6), WORD | {"measure": "mine"}
    drafts = {
        "schema.search is": {"search": {"fields": ["move"], "dense": "/some/folder"}},
        'the measure "mine"': {"features": {"x": {"type": "objects", "features": {"y": mine}}}},
        'the adapter "mine"': {"reuse": {"adapt": "mine"}},
        'the feature "y"': {"features": {"y": WORD}},
        "past the limit": {"features": {"x": WORD | {"levels": [f"{x:0200}" for x in range(999)]}}},
    }
    for message, change in drafts.items():
        assert (
            message
            in service.post(f"/v1/{route}", json={"schema": SCHEMA | change}).json()["error"]
        )


@pytest.mark.parametrize(
    ("route", "body", "stage", "status"),
    [
        ("evaluate", {}, "testing", 200),
        ("tune", {}, "tuning", 200),
        ("audit", {}, "auditing", 200),
        ("evaluate", {"folds": 99}, None, 400),
    ],
)
def test_a_slow_reply_comes_as_lines_that_end_with_the_usual_one(
    route, body, stage, status, monkeypatch
):
    cases = [A | {"id": at, "x": at % 10, "move": f"m{at % 10 // 5}"} for at in range(14)]
    service, lines = client(memory(SCHEMA, cases)), {"accept": progress.MEDIA_TYPE}
    usual = service.post(f"/v1/{route}", json=body).json()
    assert service.post("/v1/info", headers=lines).headers["content-type"] == "application/json"

    perform = Operation.perform

    def slowly(*given):
        try:
            return perform(*given)
        finally:
            time.sleep(0.1)

    monkeypatch.setattr(Operation, "perform", slowly)
    monkeypatch.setattr(progress, "BEAT_SECONDS", 0.01)
    *beats, last = map(
        json.loads, service.post(f"/v1/{route}", json=body, headers=lines).iter_lines()
    )
    assert last == {"status": status, "reply": usual}
    latest = beats[-1]["progress"]
    assert latest == (stage and {"stage": stage, "done": latest["total"], "total": latest["total"]})
    assert len(service.post("/v1/export", headers=lines).text.splitlines()) == len(cases)


def test_a_quick_query_that_waits_for_a_long_call_does_not_hold_up_the_service():
    started, finish = threading.Event(), threading.Event()

    def slow(query, column):
        if query == 2:
            started.set()
            finish.wait(20)
        return column == query

    schema = {"features": {"x": {"type": "numeric", "measure": "slow"}}}
    (base := memory(schema, {"x": 1}, measures={"slow": slow})).warm()
    with client(base) as service, ThreadPoolExecutor(2) as pool:
        long = pool.submit(service.post, "/v1/retain", json={"record": {"x": 2}, "threshold": 0.9})
        started.wait(20)
        brief = pool.submit(service.post, "/v1/retrieve", json={"query": {"x": 1}})
        answered = [service.get("/v1/schema").is_success and not long.done() for _ in range(50)]
        finish.set()
        assert all([*answered, long.result().is_success, brief.result().is_success])


def test_mistakes_get_an_error_of_the_usual_form_and_no_body_is_an_empty_one():
    service = client(memory(SCHEMA, CASES))
    assert 'Did you mean "/v1/outcomes"' in service.post("/v1/outcome").json()["error"]
    assert "takes POST" in service.get("/v1/info").json()["error"]
    assert service.post("/v1/info").json()["cases"] == 2
    reply = service.post("/v1/evaluate", json={"tune": True, "folds": 11})
    assert "past the limit of 10" in reply.json()["error"]
