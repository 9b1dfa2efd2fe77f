"""Downloads, from a stand-in for the hub on loopback."""

import hashlib
import http.server
import threading

import huggingface_hub as hub
import numpy as np
import pytest

import cbr
from cbr_models.cross_encoder import CrossEncoder
from cbr_models.dense import DenseEncoder
from cbr_models.splade import SpladeEncoder
from tests.models.test_encoders import declare, model
from tests.models.test_layers import BIAS, MEAN, TEXT, WEIGHT, list_modules, unit, write_dense

NEW, OLD = "a" * 40, "b" * 40
COMMITS = {"main": NEW, "v1": OLD}


@pytest.fixture
def down(tmp_path, monkeypatch):
    """The files that get a 503. The rest come from the folder `served`, or at OLD from `old`."""
    (served := tmp_path / "served").mkdir()
    model(served, weights="weights.bin")
    declare(served, {"pooling_mode": "cls"})
    down = set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            revision, name = self.path.split("/", 5)[4:]
            commit = COMMITS.get(revision, revision)
            path = tmp_path / {NEW: "served", OLD: "old"}.get(commit, "none") / name
            status = 503 if down & {name, "*"} else 200 if path.is_file() else 404
            content = path.read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address, fetch = f"http://127.0.0.1:{server.server_port}", hub.hf_hub_download
        monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(
            hub, "hf_hub_download", lambda *x, **y: fetch(*x, **y, endpoint=address)
        )
        monkeypatch.setattr("time.sleep", lambda _: None)  # The library waits between its tries.
        yield down
        server.shutdown()


@pytest.mark.parametrize("name", ["1_Pooling/config.json", "weights.bin"])
def test_an_outage_is_not_taken_for_an_absent_file(down, name):
    down.add(name)
    with pytest.raises(cbr.Unavailable, match="hub did not give it"):
        DenseEncoder.load("owner/model")
    down.clear()
    assert np.allclose(DenseEncoder.load("owner/model").encode_query("a b b"), [1, 0])


@pytest.mark.parametrize("revision", ["v1", OLD])
def test_a_revision_pins_every_file_whatever_else_is_cached(down, tmp_path, revision):
    (old := tmp_path / "old").mkdir()
    model(old)
    list_modules(old, "Dense")
    write_dense(old / "2_Dense")
    pinned = {"model": "owner/model", "revision": revision}
    for _ in range(2):
        assert np.allclose(DenseEncoder.load("owner/model").encode_query(TEXT), [1, 0])
        with cbr.open(":memory:", {"search": {"fields": ["notes"], "dense": pinned}}) as base:
            base.add({"notes": TEXT})
            stored, asked = (unit(np.tanh(WEIGHT @ x + BIAS)) for x in (MEAN, [0, 1]))
            assert base.retrieve(text="b")[0].score == pytest.approx(stored @ asked)
    down.add("*")
    assert np.allclose(DenseEncoder.load(**pinned).encode_query(TEXT), stored)


@pytest.mark.parametrize("encoder", [DenseEncoder, SpladeEncoder, CrossEncoder])
def test_a_revision_that_does_not_exist_is_named(down, tmp_path, encoder):
    with pytest.raises(cbr.Unavailable, match='at the revision "v9"'):
        encoder.load("owner/model", revision="v9")
    with pytest.raises(cbr.InputError, match="is a folder, so it has no revision"):
        encoder.load(str(tmp_path / "served"), revision="v1")


@pytest.mark.parametrize("name", ["modules.json", "2_Dense/model.safetensors"])
def test_an_outage_never_drops_a_layer(down, tmp_path, name):
    list_modules(tmp_path / "served", "Dense")
    write_dense(tmp_path / "served" / "2_Dense")
    down.add(name)
    with pytest.raises(cbr.Unavailable, match="hub did not give it"):
        DenseEncoder.load("owner/model")
    down.clear()
    assert len(DenseEncoder.load("owner/model").encode_query(TEXT)) == len(WEIGHT)
