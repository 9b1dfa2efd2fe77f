import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import cbr
from cbr_backends import QdrantBackend
from tests.samples import BATTLES, HYBRID, PLAIN, SKIRMISH, memory
from tests.service.clients import CASES, SCHEMA, A, client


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
    assert post("retain", record=CASES[0] | {"id": None}) == {"key": A | {"id": "1"}}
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
    process.terminate()
    assert process.wait(30) == 0
    with cbr.open(tmp_path) as base:
        assert len(base) == 100


def test_schemathesis_finds_no_server_error(serve, tmp_path):
    url = serve(BATTLES, "--schema", SKIRMISH).url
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
