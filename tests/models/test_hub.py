"""Downloads, from a stand-in for the hub on loopback."""

import hashlib
import http.server
import threading

import huggingface_hub as hub
import numpy as np
import pytest

import cbr
from cbr_models.dense import DenseEncoder
from tests.models.test_encoders import declare, model


@pytest.fixture
def down(tmp_path, monkeypatch):
    """The files that get a 503. The rest come from the folder `served`."""
    (served := tmp_path / "served").mkdir()
    model(served, weights="weights.bin")
    declare(served, {"pooling_mode": "cls"})
    down = set()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.split("/", 5)[5]
            status = 503 if name in down else 200 if (served / name).is_file() else 404
            content = (served / name).read_bytes() if status == 200 else b""
            self.send_response(status)
            self.send_header("X-Repo-Commit", "a" * 40)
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
