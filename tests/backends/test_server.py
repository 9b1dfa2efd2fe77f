import concurrent.futures
import contextlib
import datetime
import json
import socket
import traceback
import types
from urllib.parse import urlsplit

import grpc
import jsonschema
import pytest
import tenacity
from qdrant_client import QdrantClient

import cbr
from cbr.index import follower
from cbr.storage import store
from cbr_backends import QdrantBackend, failures, nodes
from tests.backends import openapi, stand_in
from tests.backends.keywords import agree_in_keywords
from tests.samples import ACME, BATTLES, HYBRID, PLAIN, SKIRMISH, TENANTS, TOY, ids
from tests.systems import System

SECRET = "s3cr3t-key"


def opened(server, schema=PLAIN, **settings):
    return cbr.open(QdrantBackend(server.url, backoff=0.001, **settings), schema, **TOY)


def sent(server, method, route):
    return [each for each in server.requests if (each["method"], each["route"]) == (method, route)]


def filtered_keys(node):
    if isinstance(node, dict):
        yield from [node["key"]] if "key" in node else filtered_keys(list(node.values()))
    elif isinstance(node, list):
        for each in node:
            yield from filtered_keys(each)


def test_a_whole_life_sends_only_indexed_filters_and_its_settings(server):
    settings = {
        "shards": 3,
        "replicas": 2,
        "write_consistency": 2,
        "read_consistency": "majority",
        "write_ordering": "strong",
    }
    with opened(server, HYBRID, token=lambda: "a.b.c", **settings) as base:
        base.add(
            cases := [{"tenant": "a", "id": at, "x": at, "notes": f"cat w{at}"} for at in range(4)]
        )
        base.record_outcome(cases[0], 1)
        for fusion in ("rrf", "dbsf", "convex"):
            before = len(sent(server, "POST", "/points/query/batch"))
            assert ids(base.retrieve(cases[1], fusion=fusion, k=1, where={"x": {"lt": 3}})) == ["1"]
            assert len(sent(server, "POST", "/points/query/batch")) == before + 1
        assert (base.delete(cases[0]), base.drop({"tenant": "a"}), len(base)) == (True, 3, 0)
    created = sent(server, "PUT", "")[0]["body"]
    assert [
        created[x] for x in ("shard_number", "replication_factor", "write_consistency_factor")
    ] == [3, 2, 2]
    indexes = {
        x["body"]["field_name"]: x["body"]["field_schema"] for x in sent(server, "PUT", "/index")
    }
    assert indexes["p0"]["is_tenant"]
    assert "p0" in set(filtered_keys([each["body"] for each in server.requests])) <= indexes.keys()
    assert sent(server, "PUT", "/points")[0]["query"] == {
        "wait": "true",
        "ordering": "strong",
        "timeout": "30",
    }
    for route in ("/points", "/points/scroll", "/points/count", "/points/query/batch"):
        queries = [each["query"] for each in sent(server, "POST", route)]
        assert {"consistency": "majority", "timeout": "30"} in queries
        assert all(query["timeout"] == "30" for query in queries)
    assert {each["headers"]["authorization"] for each in server.requests} == {"Bearer a.b.c"}


def test_the_openapi_check_catches_a_key_that_the_server_lacks(data):
    body = {"searches": [{"limit": 1, "with_prefetch_scores": True}]}
    with pytest.raises(jsonschema.ValidationError):
        openapi.validate(
            {"method": "POST", "route": "/points/query/batch", "query": {}, "body": body}
        )


def test_batches_stay_under_the_request_limit(server):
    with opened(server) as base:
        base.add({"x": 1, "blob": '"' * 900_000} for _ in range(12))
        assert len(base) == 12
    sizes = [each["bytes"] for each in sent(server, "PUT", "/points")]
    assert sum(sizes) > 32e6 > 3 * max(sizes)


@pytest.mark.parametrize("fault", [429, 500, 503, "slow", "wait_timeout"])
def test_a_retry_never_counts_an_outcome_twice(server, fault):
    with opened(server, timeout=1) as base:
        base.add(case := {"id": 1, "x": 1})
        server.faults = [fault, 200] * (1 if fault == "slow" else 3)  # Journal, outcome, journal.
        base.record_outcome(case, 1)
        assert (server.faults, len(base.outcomes(case))) == ([], 1)


def test_retries_are_bounded_and_a_failure_midway_says_how_many_were_stored(server):
    with opened(server, retries=2) as base:
        server.faults = [200] + [502] * 9
        with pytest.raises(cbr.Unavailable, match=r"502 after 3 tries.*1,024 of 1,100"):
            base.add({"x": 1} for _ in range(1100))
        assert len(server.faults) == 6


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_refusal_is_named_at_once_and_shows_no_secret(server, monkeypatch, status):
    monkeypatch.setenv("QDRANT_API_KEY", SECRET)
    cbr.open(server.url, PLAIN).close()
    assert server.requests[0]["headers"]["api-key"] == SECRET
    assert SECRET not in json.dumps([each["body"] for each in server.requests])
    server.refusal, server.requests = status, []
    with pytest.raises(cbr.Unavailable, match=str(status)) as caught:
        cbr.open(server.url)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert len(server.requests) == 1


def test_an_unreachable_server_says_so():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(cbr.Unavailable, match="unreachable"):
            cbr.open(QdrantBackend(f"http://127.0.0.1:{silent.getsockname()[1]}", backoff=0.001))


@pytest.mark.parametrize("header", ["7", "Tue, 29 Dec 2026 08:00:07 GMT"])
@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_heeded_as_seconds_or_as_a_date(server, monkeypatch, status, header):
    waits, now = [], datetime.datetime(2026, 12, 29, 8, tzinfo=datetime.UTC).timestamp()
    with opened(server) as base:
        monkeypatch.setattr(tenacity.nap, "time", types.SimpleNamespace(sleep=waits.append))
        monkeypatch.setattr(failures, "time", types.SimpleNamespace(time=lambda: now))
        server.faults, server.retry_after = [status], header
        base.add({"x": 1})
    assert waits == [7]


def test_a_full_server_is_reported_at_once(server):
    with opened(server) as base:
        server.faults = [507] * 3
        with pytest.raises(cbr.Unavailable, match=r"is full \(507.*Free some disk"):
            base.add({"x": 1})
        assert len(server.faults) == 2


@pytest.mark.parametrize(
    ("marks", "told", "tries"),
    [([("qdrant-insufficient-storage", "1")], "is full", 1), ([], "429 after 5", 5)],
)
def test_over_grpc_a_full_server_is_told_from_a_busy_one(marks, told, tries):
    calls = []

    class Exhausted(grpc.GenericRpcHandler):
        def service(self, details):
            return grpc.unary_unary_rpc_method_handler(self.refuse)

        def refuse(self, request, context):
            calls.append(request)
            context.set_trailing_metadata(marks)
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "no more")

    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [Exhausted()])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    client = QdrantClient("127.0.0.1", grpc_port=port, prefer_grpc=True, check_compatibility=False)
    with contextlib.closing(client), pytest.raises(cbr.Unavailable, match=told):
        cbr.open(QdrantBackend(client, backoff=0.001))
    server.stop(None)
    assert len(calls) == tries


def test_on_windows_localhost_is_reached_by_ipv4_over_one_connection(server, monkeypatch):
    connected, connect = [], socket.create_connection

    def watched(address, *more, **keywords):
        connected.append(address[0])
        return connect(address, *more, **keywords)

    monkeypatch.setattr(nodes, "sys", System("win32"))
    monkeypatch.setattr(stand_in.Handler, "protocol_version", "HTTP/1.1")
    monkeypatch.setattr(socket, "create_connection", watched)
    with cbr.open(f"http://localhost:{server.server_port}", PLAIN) as base:
        base.add({"x": 1})
    assert connected == ["127.0.0.1"]
    assert len(server.requests) > 5
    for address in ("https://localhost:6333", "http://localhost.example:6333"):
        assert QdrantBackend(address)._call.first.client._client.rest_uri == address


def test_a_grpc_error_is_retried_and_told_like_any_other():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        port = silent.getsockname()[1]
        client = QdrantClient(
            "127.0.0.1", grpc_port=port, prefer_grpc=True, check_compatibility=False
        )
        with (
            contextlib.closing(client),
            pytest.raises(cbr.Unavailable, match="unreachable after 5"),
        ):
            cbr.open(QdrantBackend(client, backoff=0.001))


@pytest.mark.parametrize(
    ("address", "answering", "chosen"),
    [
        ("https://q.example", (443, 6333), ["https://q.example:443"]),
        ("https://q.example", (6333,), ["https://q.example:6333"]),
        ("https://q.example", (), ["https://q.example:443"]),
        ("https://q.example:8443/qdrant/", (443,), ["https://q.example:8443/qdrant"]),
        (
            "http://a.example, http://b.example:1,",
            (),
            ["http://a.example:6333", "http://b.example:1"],
        ),
    ],
)
def test_an_https_address_has_the_usual_port_unless_qdrant_is_on_its_own(
    address, answering, chosen, monkeypatch
):
    monkeypatch.setattr(nodes, "is_qdrant", lambda url: urlsplit(url).port in answering)
    assert [node.client._client.rest_uri for node in QdrantBackend(address)._call.nodes] == chosen


def test_another_program_on_the_port_is_not_taken_for_qdrant(server, monkeypatch):
    def page(handler):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(content)

    monkeypatch.setattr(stand_in.Handler, "do_GET", page)
    content = b'{"title": "qdrant - vector search engine"}'
    assert nodes.is_qdrant(server.url)
    content = b"<html>Welcome</html>"
    assert not nodes.is_qdrant(server.url)
    with pytest.raises(cbr.Unavailable, match="not in JSON"):
        opened(server)


def test_a_write_that_failed_and_landed_late_is_announced_with_the_next_call(server, monkeypatch):
    clock = store.clock
    with opened(server, retries=0) as writer, cbr.open(server.url, max_staleness=0) as reader:
        reader.warm()
        monkeypatch.setattr(store, "clock", lambda: clock() - 20_000_000)
        server.faults = [503]
        with pytest.raises(cbr.Unavailable):
            writer.add({"id": "late", "x": 1})
        monkeypatch.undo()
        assert not reader.retrieve({"x": 1})
        assert (len(writer), ids(reader.retrieve({"x": 1}))) == (1, ["late"])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"client": []}, "no address"),
        ({"client": "http://a.example,b.example"}, "looks like"),
        ({"client": [7]}, "client is 7"),
        ({"replicas": 0}, "replicas is 0"),
        ({"write_ordering": "strict"}, "medium"),
        ({"replicas": 2, "write_consistency": 3}, "2 or less"),
        ({"token": "a.b.c"}, "token a function"),
        ({"timeout": 0}, "timeout is 0"),
        ({"retries": "2"}, 'retries is "2"'),
        ({"read_consistency": "most"}, '"quorum" or "all"'),
    ],
)
def test_a_wrong_setting_is_named(settings, said):
    with pytest.raises(cbr.InputError, match=said):
        QdrantBackend(**{"client": "http://a.example"} | settings)


@pytest.mark.parametrize("call", ["add", "retain"])
def test_a_write_that_lands_long_after_its_stamp_is_seen_at_once(server, monkeypatch, call):
    ahead, clock = [0], store.clock
    for module in (store, follower):
        monkeypatch.setattr(module, "clock", lambda: clock() + ahead[0] * 1_000_000)
    with opened(server) as writer, cbr.open(server.url, max_staleness=0) as reader:
        reader.warm()
        upsert = writer._store.backend._upsert

        def delayed(*values, **keywords):
            if not ahead[0]:
                ahead[0] = 20
                assert not reader.retrieve({"x": 1})
            upsert(*values, **keywords)

        monkeypatch.setattr(writer._store.backend, "_upsert", delayed)
        getattr(writer, call)({"id": "late", "x": 1})
        assert ids(reader.retrieve({"x": 1})) == ["late"]


def test_a_follower_fetches_only_what_changed(server):
    with opened(server, TENANTS) as writer, cbr.open(server.url, max_staleness=0) as reader:
        writer.add({"tenant": "a", "id": at, "x": 1} for at in range(50))
        reader.warm({"tenant": "a"})
        writer.add({"tenant": "a", "id": 7, "x": 9})
        start = len(server.requests)
        assert ids(reader.retrieve({"tenant": "a", "x": 9}, k=1)) == ["7"]
    answers = [each["result"] for each in server.requests[start:]]
    points = [point for x in answers for point in (x["points"] if isinstance(x, dict) else x)]
    assert sum("body" in point.payload for point in points) == 1


def test_migrating_a_folder_to_a_server_can_be_run_again(server, run, tmp_path):
    run("add", tmp_path / "base", BATTLES, "--schema", SKIRMISH)
    with cbr.open(tmp_path / "base") as base:
        base.record_outcome(ACME | {"id": 1}, 0.5)
    exported = run("export", tmp_path / "base")
    server.faults = [400]
    assert "were stored" in run("migrate", tmp_path / "base", server.url, fails=True)
    run("migrate", tmp_path / "base", server.url)
    assert sorted(run("export", server.url).splitlines()) == sorted(exported.splitlines())
    assert run("export", tmp_path / "base") == exported


@pytest.mark.parametrize("version", ["1.18.3", "1.9.7", "0.20.0"])
def test_an_older_server_is_refused_before_anything_is_made(server, version):
    server.version = version
    with pytest.raises(cbr.Unavailable, match=rf"has version {version}\. Upgrade it to 1\.19"):
        opened(server)
    assert {request["method"] for request in server.requests} == {"GET"}
    server.version = "2.0.0-dev"
    opened(server).close()


def test_a_collection_has_one_shard_unless_more_are_asked_for(server):
    opened(server).close()
    assert sent(server, "PUT", "")[0]["body"]["shard_number"] == 1


def test_with_shards_the_keyword_statistics_are_those_of_the_whole_partition(server):
    with opened(server, SKIRMISH, shards=3) as base:
        agree_in_keywords(base)
    corpora = [
        x["params"]["idf"]
        for x in sent(server, "POST", "/points/query/batch")[0]["body"]["searches"]
    ]
    assert "header" in json.dumps(corpora)
