"""What only a real server can show: its fusion, its snapshots, and a cluster's own defaults."""

import io
import uuid

import pytest

import cbr
from cbr_backends import QdrantBackend
from tests.backends import real
from tests.backends.keywords import agree_in_keywords
from tests.contract.test_text import CASES, TEXT, A
from tests.samples import HYBRID, SKIRMISH, TOY, ids, scores

NO_SERVER = pytest.mark.skip(reason="neither CBR_TEST_QDRANT_URL nor CBR_TEST_QDRANT_BIN is set")


@pytest.mark.parametrize("setup", real.SETUPS or [pytest.param(None, marks=NO_SERVER)])
def test_fused_results_agree_with_edges(setup, servers, tmp_path):
    with (
        servers.backend(setup, HYBRID, **TOY) as backend,
        cbr.open(backend, HYBRID, **TOY) as server,
        cbr.open(tmp_path / "base", HYBRID, **TOY) as edge,
    ):
        for base in (server, edge):
            base.add([*CASES, {"tenant": "b", "notes": TEXT}])
        for fusion in ("rrf", "dbsf", "convex"):
            for depth in (5, 100):
                ask = {"text": TEXT, "k": 20, "depth": depth, "fusion": fusion}
                found, right = (base.retrieve(A | {"x": 5}, **ask) for base in (server, edge))
                assert (ids(found), found.exact) == (ids(right), True)
                assert scores(found) == pytest.approx(scores(right), abs=2e-6)


@pytest.mark.parametrize(
    "setup", [x for x in real.SETUPS if "grpc" in x][:1] or [pytest.param(None, marks=NO_SERVER)]
)
def test_a_read_consistency_works_over_grpc_alone(setup, servers):
    with servers.backend(setup, HYBRID, **TOY) as made:
        client = made._call.nodes[0].client
        client.http.points_api = None
        backend = QdrantBackend(client, made._collection.name, read_consistency="all")
        (base := cbr.open(backend, HYBRID, **TOY)).add(CASES)
        assert (len(base), len(base.retrieve(A, text=TEXT))) == (60, 5)


def exported(base):
    base.export(file := io.BytesIO())
    return sorted(file.getvalue().splitlines())


@real.needs_binary
@pytest.mark.parametrize("count", [1, 3])
def test_a_snapshot_and_a_copy_in_a_folder_each_restore_the_base(count, tmp_path):
    with real.started(tmp_path, count, real.KEY) as nodes:

        def opened(name, schema=None):
            return cbr.open(
                [x.url for x in nodes], schema, collection=name, api_key=real.KEY, **TOY
            )

        base = opened("cbr", HYBRID)
        base.add(CASES)
        base.record_outcome(base.retain(CASES[0] | {"id": None}), 1)
        settings = nodes[0].request("GET", "/collections/cbr").json()["result"]["config"]["params"]
        assert (settings["replication_factor"], settings["shard_number"]) == (count, 1)
        right = exported(base), ids(base.retrieve(A, text=TEXT, strategy="semantic"))
        with cbr.open(tmp_path / "copy", HYBRID, **TOY) as folder:
            base.migrate(folder)
        name = nodes[0].request("POST", "/collections/cbr/snapshots").json()["result"]["name"]
        snapshot = nodes[0].request("GET", f"/collections/cbr/snapshots/{name}").content
        nodes[0].request("DELETE", "/collections/cbr")

        upload = "/collections/cbr/snapshots/upload?priority=snapshot"
        nodes[0].request("POST", upload, files={"snapshot": (name, snapshot)})
        real.until(lambda: all(node.is_whole("cbr") for node in nodes))
        with cbr.open(tmp_path / "copy", **TOY) as folder:
            folder.migrate(opened(other := uuid.uuid4().hex, HYBRID))
        for base in (opened("cbr"), opened(other)):
            assert (exported(base), ids(base.retrieve(A, text=TEXT, strategy="semantic"))) == right
            assert base._store.backend.replicated == (count > 1)


@real.needs_binary
def test_keyword_scores_do_not_depend_on_the_shards(servers):
    urls = [node.url for node in servers.nodes("cluster")]
    backend = QdrantBackend(urls, f"cbr-test-{uuid.uuid4().hex}", shards=3, replicas=3)
    with cbr.open(backend, SKIRMISH) as base:
        agree_in_keywords(base)
