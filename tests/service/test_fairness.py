"""One tenant's calls, however slow, many or costly, leave the others theirs."""

import base64
import io
import random
import socket
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, as_completed

import httpx
import pytest
from fastapi.testclient import TestClient

import cbr
from cbr.core import budget
from cbr.retrieval.scoring import search
from cbr.service import app, lanes, server
from tests.core.test_locks import OWN, STALLS, A, B, Stall
from tests.samples import PLAIN, X, memory
from tests.service.clients import CASES, SCHEMA, SECRET, bearer, client
from tests.systems import ask_to_stop

pytestmark = pytest.mark.slow
SERIES = {"solution": "move", "features": {"curve": {"type": "series", "reach": 50}}}


def limited(base, **limits):
    return TestClient(app.create(base, **limits), "http://127.0.0.1")


@pytest.mark.parametrize("tokens", [True, False])
def test_a_tenant_with_more_slow_calls_than_there_are_threads_gets_429_and_holds_up_nobody(
    tokens, monkeypatch
):
    monkeypatch.setattr(lanes, "USUAL", lanes.Width(4, 140))
    stall = Stall()
    base = memory(OWN, [x | {"x": 1, "move": "go"} for x in (A, B)], measures={"own": stall})
    with client(base, SECRET if tokens else None) as service, ThreadPoolExecutor(150) as pool:

        def retain(tenant, x):
            record = {"x": x, "move": "go"} | ({} if tokens else tenant)
            return service.post(
                "/v1/retain", json={"record": record, "threshold": 0.9}, headers=bearer(tenant)
            )

        try:
            slow = [pool.submit(retain, A, STALLS) for _ in range(145)]
            refused = next(as_completed(slow, 60)).result()
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert pool.submit(retain, B, 2).result(30).is_success
            for path in ("/health", "/metrics"):
                assert pool.submit(service.get, path).result(30).is_success
        finally:
            stall.released.set()
        assert sum(each.result().is_success for each in slow) == 144


def test_a_query_of_long_series_never_runs_where_it_would_stop_the_service(monkeypatch):
    threads = []
    for schema, query in ((PLAIN, {"x": 1}), (SERIES, {"curve": [1, 2]})):
        (base := memory(schema, query)).warm()
        retrieve = base.retrieve

        def noting(*values, retrieve=retrieve, **keywords):
            threads.append(threading.current_thread().name.startswith("cbr"))
            return retrieve(*values, **keywords)

        monkeypatch.setattr(base, "retrieve", noting)
        monkeypatch.setattr(time, "thread_time", lambda: 0)
        with client(base) as service:
            for route in ("retrieve", "retrieve", "add", "retrieve"):
                body = {"records": [query]} if route == "add" else {"query": query}
                service.post(f"/v1/{route}", json=body).raise_for_status()
    assert threads == [True, False, True] + [True] * 3


def curves():
    rng = random.Random(0)
    cases = [{"curve": [rng.random() for _ in range(20)], "move": "uv"[at % 2]} for at in range(20)]
    return memory(SERIES, cases)


@pytest.mark.parametrize(
    ("route", "body", "steps"),
    [
        ("retrieve", {"query": {"curve": [0] * 50}}, 50 * 400),
        ("retain", {"record": {"curve": [0] * 50, "move": "u"}, "threshold": 0.9}, 50 * 400),
        ("retain", {"record": {"curve": [0], "move": "u"}, "capacity": 18}, 400 + 3 * 20 * 400),
    ],
)
def test_work_past_the_limit_is_refused_before_any_is_done(route, body, steps, monkeypatch):
    base = curves()
    with monkeypatch.context() as patch:
        patch.delattr(search, "top")
        refused = limited(base, max_work=steps - 1).post(f"/v1/{route}", json=body)
    assert (refused.status_code, f"{steps:,} steps" in refused.text, len(base)) == (413, True, 20)
    assert limited(base, max_work=steps).post(f"/v1/{route}", json=body).is_success


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("retrieve", {"query": {"curve": [0]}, "k": 20, "diversity": 0.5}),
        ("recommend", {"query": {"curve": [0]}}),
        ("retrieve_many", {"queries": [{"curve": [0] * 5}] * 100}),
        *((route, {}) for route in ("evaluate", "audit", "tune")),
    ],
)
def test_no_call_does_more_work_than_the_limit(route, body, monkeypatch):
    done, spend = [], budget.spend
    monkeypatch.setattr(budget, "spend", lambda steps: (spend(steps), done.append(steps)))
    assert limited(curves(), max_work=60_000).post(f"/v1/{route}", json=body).status_code == 413
    assert sum(done) <= (6000 if route == "retrieve_many" else 60_000)
    assert limited(curves()).post(f"/v1/{route}", json=body).is_success


def test_each_pair_of_steps_that_is_warped_is_charged():
    base = curves()
    with budget.allowing():
        base.retrieve({"curve": [0] * 50}, k=20)
        assert budget.current().spent == 50 * 400


@pytest.mark.parametrize("route", ["retrieve_many", "recommend_many"])
def test_a_batch_on_plain_values_is_reckoned_as_all_its_queries(route):
    base = memory(PLAIN | {"solution": "move"}, [{"x": at, "move": "u"} for at in range(640)])
    body, steps = {"queries": [{"x": 1}] * 30}, 30 * 640 // 64
    found = [limited(base, max_work=x).post(f"/v1/{route}", json=body) for x in (steps - 1, steps)]
    assert [each.status_code for each in found] == [413, 200]


def test_nested_lists_count_for_what_they_take_in_a_body_and_in_a_saved_file():
    reply = limited(memory(PLAIN)).post("/v1/add", content=b"[" + b"[]," * 1_000_000 + b"[]]")
    assert (reply.status_code, "lists and mappings" in reply.text) == (413, True)
    memory(PLAIN, {"x": 1, "nest": [[]] * 10_000}).save(saved := io.BytesIO())
    body = {"file": base64.b64encode(saved.getvalue()).decode()}
    found = [limited(memory(PLAIN), max_memory=x).post("/v1/load", json=body) for x in (6e5, 6e6)]
    assert [each.status_code for each in found] == [413, 200]


def traced(service, peaks):
    """Notes the most memory held until each reply is sent, before the client's own copies of it."""

    async def answer(scope, receive, send):
        async def sending(message):
            if message["type"] == "http.response.start":
                peaks.append(tracemalloc.get_traced_memory()[1])
                tracemalloc.stop()
            await send(message)

        if scope["type"] == "http":
            tracemalloc.start()
        await service(scope, receive, sending)

    return answer


@pytest.mark.parametrize("route", ["retrieve", "retrieve_many", "recommend_many", "sample"])
@pytest.mark.parametrize(("features", "blob"), [(2, 0), (40, 0), (2, 20_000)])
def test_a_reply_that_takes_more_than_the_memory_limit_is_refused(route, features, blob):
    query = {f"f{at}": 1 for at in range(features)}
    schema = {"solution": "move", "features": dict.fromkeys(query, X)}
    cases = [
        dict.fromkeys(query, at % 9 + 0.5) | {"move": "u", "blob": "b" * blob} for at in range(400)
    ]
    base, many = memory(schema, cases), {"queries": [query] * 3, "k": 150}
    body = {"retrieve": {"query": query, "k": 400}, "sample": {"limit": 400}}.get(route, many)
    with TestClient(traced(limited(base).app, peaks := []), "http://127.0.0.1") as service:
        for _ in range(3):  # What the process allocates once is no part of a reply.
            service.post(f"/v1/{route}", json=body).raise_for_status()
    taken = min(peaks)
    assert limited(base, max_memory=0.7 * taken).post(f"/v1/{route}", json=body).status_code == 413
    assert limited(base, max_memory=5 * taken).post(f"/v1/{route}", json=body).is_success


@pytest.mark.parametrize("route", ["evaluate", "tune", "audit", "browse"])
def test_a_call_that_would_copy_too_large_a_partition_is_refused(route):
    base = memory(SCHEMA, [A | {"x": at % 10, "move": f"m{at % 10 // 5}"} for at in range(60)])
    found = [limited(base, max_memory=x).post(f"/v1/{route}").status_code for x in (500, 60_000)]
    assert found == [413, 200]


def test_an_export_of_any_size_is_streamed_and_a_save_past_the_limit_is_refused():
    rng = random.Random(0)
    base = memory(PLAIN, [{"x": 1, "blob": rng.randbytes(500_000).hex()} for _ in range(9)])
    service = limited(base, max_memory=1_000_000)
    base.export(file := io.BytesIO())
    assert service.post("/v1/export").content == file.getvalue()
    assert service.post("/v1/save").status_code == 413


def test_a_get_that_races_a_delete_is_a_404(monkeypatch):
    base = memory(SCHEMA, CASES)
    get = base.get
    monkeypatch.setattr(base, "get", lambda key: base.delete(key) and get(key))
    assert client(base).post("/v1/get", json={"key": CASES[0]}).status_code == 404


def test_sigterm_waits_for_a_long_write_and_not_for_a_stalled_client(serve, tmp_path, file):
    plugin = file(
        "import pathlib, time\n"
        "from cbr.service import server\n"
        "server._LAST_SECONDS = 0.5\n"
        "def own(query, column):\n"
        "    if query == 2:\n"
        f"        pathlib.Path({str(tmp_path / 'begun')!r}).touch()\n"
        "        time.sleep(1.5)\n"
        "    return column == query\n",
        "slow.py",
    )
    with cbr.open(tmp_path / "base", OWN, check_measures=False) as base:
        base.add(A | {"x": 1, "move": "go"})
    process = serve(tmp_path / "base", "--plugin", plugin)
    body = {"record": A | {"x": 2, "move": "go"}}
    url = httpx.URL(process.url)
    with socket.create_connection((url.host, url.port)) as stalled, ThreadPoolExecutor() as pool:
        stalled.sendall(b"POST /v1/add HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{")
        reply = pool.submit(httpx.post, f"{url}/v1/retain", json=body, trust_env=False, timeout=60)
        while not (tmp_path / "begun").exists() and not reply.done():
            time.sleep(0.01)
        ask_to_stop(process)
        assert (reply.result().status_code, process.wait(30)) == (200, 0)
    with cbr.open(tmp_path / "base", check_measures=False) as base:
        assert base.get(reply.result().json()["key"])["x"] == 2


def test_an_idle_connection_is_kept_and_no_deadline_cuts_a_call_off(monkeypatch):
    configs = []
    monkeypatch.setattr(server.uvicorn.Server, "run", lambda self, _: configs.append(self.config))
    for module, name in (
        (server.signal, "signal"),
        (server.sys, "setswitchinterval"),
        (server.gc, "set_threshold"),
        (server, "_watch_shutdown"),
    ):
        monkeypatch.setattr(module, name, lambda *_: None)
    with server.listen("127.0.0.1", 0, guarded=False) as bound:
        server.run(app.create(memory(PLAIN)), bound, lambda: None)
    assert (configs[0].timeout_keep_alive >= 300, configs[0].timeout_graceful_shutdown) == (
        True,
        None,
    )
