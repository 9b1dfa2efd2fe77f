"""Several processes behind one port."""

import os
import signal

import httpx
import pytest

import cbr
from tests.backends.real import until
from tests.samples import BATTLES
from tests.service.clients import CASES, SCHEMA, A
from tests.systems import System, not_on_windows

PLUGIN = "import os\ndef pid(query, advice):\n    return os.getpid()\n"
GAME = "https://game.example"
with_workers = not_on_windows("--workers is refused there")


@with_workers
@pytest.mark.slow
def test_workers_share_a_schema_and_metrics_are_replaced_and_end_with_their_supervisor(
    server, serve, file
):
    with cbr.open(server.url, SCHEMA | {"reuse": {"adapt": "pid"}}, check_measures=False) as base:
        base.add(CASES)
    flags = "--max-staleness", 0, "--plugin", file(PLUGIN, "p.py"), "--allow-origin", GAME
    process = serve(server.url, "--workers", 2, *flags)
    fresh = httpx.Limits(max_keepalive_connections=0)
    with httpx.Client(base_url=process.url, trust_env=False, limits=fresh, timeout=60) as http:
        asked = []

        def advice():
            """By worker."""
            found = {}
            while len(found) < 2:
                query = {"query": A | {"x": 1}}
                reply = http.post("/v1/recommend", json=query, headers={"origin": GAME})
                assert reply.headers["access-control-allow-origin"] == GAME
                asked.append(reply.json())
                found[asked[-1]["solution"]] = asked[-1]
                assert len(asked) < 20_000
            return found

        first = advice()
        preflight = {"origin": GAME, "access-control-request-method": "POST"}
        assert all(http.options("/v1/add", headers=preflight).is_success for _ in range(10))
        schema = SCHEMA | {"reuse": {"adapt": "pid"}, "ranking": {"k": 7}}
        http.post("/v1/schema/set", json={"schema": schema}).raise_for_status()
        http.post("/v1/add", json={"records": [CASES[0] | {"id": 2}]}).raise_for_status()
        seen = [(x["plan"]["ranking"]["k"], x["options"][0]["cases"]) for x in advice().values()]
        assert seen == [(7, 2)] * 2
        counted = f'_count{{route="/v1/recommend",status="200"}} {len(asked)}.0'
        assert counted in http.get("/metrics").text
        os.kill(dead := min(first), signal.SIGKILL)
        assert "Starting another" in process.stderr.readline()
        assert dead not in advice()
    process.kill()

    def gone():
        try:
            return not httpx.get(f"{process.url}/health", trust_env=False)
        except httpx.ConnectError:
            return True

    until(gone, 30)


def test_on_windows_workers_are_refused_by_name(run, server, monkeypatch):
    monkeypatch.setattr("cbr.cli.commands.serve.sys", System("win32"))
    said = run("serve", server.url, "--workers", 2, "--port", 0, fails=True)
    assert "--workers is not available on Windows" in said


def test_workers_need_a_server_and_limits_are_positive(run):
    assert "needs a Qdrant server" in run("serve", BATTLES, "--workers", 2, fails=True)
    assert "--workers must be above 0" in run("serve", BATTLES, "--workers", 0, fails=True)
    assert "--max-work must be above 0" in run("serve", BATTLES, "--max-work", "nan", fails=True)
