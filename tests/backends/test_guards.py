"""Access rules and strict mode: on the stand-in, and to keep that true, on a real server."""

import contextlib
import uuid

import httpx
import pytest
from qdrant_client import QdrantClient, models

import cbr
from cbr_backends import QdrantBackend
from tests.backends import real, stand_in
from tests.contract.test_text import CASES, TEXT, A
from tests.samples import HYBRID, TOY, ids, memory, scores
from tests.service.clients import SECRET, bearer


class Guarded:
    def __init__(self, url):
        self.url, self.name = url, f"cbr-test-{uuid.uuid4().hex}"
        self.admin = QdrantClient(url, api_key=real.KEY, check_compatibility=False)

    def open(self, access=None, schema=None):
        token = access and (lambda: real.token(self.name, access))
        backend = QdrantBackend(
            self.url, self.name, api_key=None if access else real.KEY, token=token
        )
        return cbr.open(backend, schema, **TOY)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=real.needs_binary)])
def guarded(request, servers):
    with contextlib.ExitStack() as stack:
        if request.param == "real":
            yield Guarded(servers.nodes("guarded")[0].url)
        else:
            yield Guarded(stack.enter_context(stand_in.StandIn(real.KEY)).url)


def test_a_collections_own_key_stores_the_first_vector_and_a_schema(guarded):
    with pytest.raises(cbr.Unavailable, match="Only a key that manages the server can create"):
        guarded.open("rw", HYBRID)
    original = guarded.open(schema=HYBRID).schema
    own = guarded.open("rw")
    own.add(CASES[:3])
    own.set_schema(HYBRID | {"name": "by the collection's key"})
    reader = guarded.open("r")
    assert (reader.schema.name, len(reader)) == ("by the collection's key", 3)
    assert reader.retrieve(A, text=CASES[1]["notes"], strategy="semantic")[0].id == "c1"
    with pytest.raises(cbr.Unavailable, match="403"):
        reader.set_schema(original)
    guarded.open().set_schema(original)
    assert guarded.open("r").schema == original
    own.drop(A)
    assert guarded.open("r").schema == original


def test_a_vector_of_another_size_than_the_collections_is_refused(guarded):
    base = guarded.open(schema=HYBRID)
    dense = models.DenseVectorConfig(size=5, distance=models.Distance.COSINE)
    guarded.admin.create_vector_name(
        guarded.name, "dense", models.DenseVectorNameConfig(dense=dense)
    )
    with pytest.raises(cbr.InputError, match=r"dimension 8, .* dimension 5"):
        base.add(CASES[0])


def test_strict_mode_changes_no_answer_even_if_it_comes_after_the_opening(guarded):
    base, plain = guarded.open(schema=HYBRID), memory(HYBRID, CASES, **TOY)
    base.add(CASES[0])
    guarded.admin.update_collection(guarded.name, strict_mode_config=real.STRICT)
    with pytest.raises(Exception, match="Limit exceeded 51 > 50"):
        guarded.admin.scroll(guarded.name, limit=51)
    base.add(CASES)
    assert base.cases(history=True) == plain.cases()
    for fusion in ("rrf", "dbsf", "convex"):
        ask = {"text": TEXT, "k": 60, "fusion": fusion}
        for where in ({"x": {"gte": 0.1}}, {"id": [case["id"] for case in CASES[:31]]}):
            found, right = (x.retrieve(A, **ask | {"where": where}) for x in (base, plain))
            assert (ids(found), found.exact) == (ids(right), True)
            assert scores(found) == pytest.approx(scores(right), abs=2e-6)
    assert base.drop(A) == len(CASES)


def test_where_exact_search_is_forbidden_only_the_dense_leg_is_lost_and_that_is_said(guarded):
    (base := guarded.open(schema=HYBRID)).add(CASES)
    strict = models.StrictModeConfig(enabled=True, search_allow_exact=False)
    guarded.admin.update_collection(guarded.name, strict_mode_config=strict)
    found = base.retrieve(A, text=TEXT, strategy="hybrid")
    assert ids(found) == ids(
        memory(HYBRID, CASES, **TOY).retrieve(A, text=TEXT, strategy="lexical")
    )
    assert (found.exact, "search_allow_exact" in found.warnings[0], len(base)) == (False, True, 60)


def test_forwarded_tokens_work_at_the_server(guarded, serve, monkeypatch):
    guarded.open(schema=HYBRID | {"search": {"vector": "v"}}).close()
    monkeypatch.setenv("QDRANT_API_KEY", real.KEY)
    monkeypatch.setenv("CBR_JWT_KEY", SECRET)
    url = serve(guarded.url, "--collection", guarded.name, "--forward-token").url
    with httpx.Client(base_url=f"{url}/v1", trust_env=False) as http:
        http.post(
            "add", json={"records": [{"id": 1, "v": [1, 0]}]}, headers=bearer()
        ).raise_for_status()
        found = http.post("retrieve", json={"vector": [1, 0]}, headers=bearer(allows="read")).json()
        assert [match["id"] for match in found["matches"]] == ["1"]
        schema = http.get("schema", headers=bearer()).json() | {"name": "new"}
        http.post("schema/set", json={"schema": schema}, headers=bearer({})).raise_for_status()
    assert guarded.open("r").schema.name == "new"
