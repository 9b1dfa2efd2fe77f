"""Real Qdrant servers: the one at CBR_TEST_QDRANT_URL, or nodes run from CBR_TEST_QDRANT_BIN."""

import contextlib
import os
import signal
import socket
import subprocess
import time
import uuid
from urllib.parse import urlsplit

import httpx
import jwt
import pytest
from qdrant_client import QdrantClient, models

import cbr
from cbr_backends import QdrantBackend

URL, BINARY = os.environ.get("CBR_TEST_QDRANT_URL"), os.environ.get("CBR_TEST_QDRANT_BIN")
KEY = "the API key of a test server, long enough"
STRICT = models.StrictModeConfig(
    enabled=True,
    unindexed_filtering_retrieve=False,
    unindexed_filtering_update=False,
    max_query_limit=50,
    max_timeout=10,
    upsert_max_batchsize=40,
    search_max_batchsize=3,
    condition_max_size=30,
)
needs_binary = pytest.mark.skipif(not BINARY, reason="CBR_TEST_QDRANT_BIN names no Qdrant program")
if BINARY:
    _ACCESS = ("plain", "key", "jwt", "strict")
elif URL:
    _ACCESS = ("given", "strict")
else:
    _ACCESS = ()
SETUPS = [f"{wire}-{access}" for wire in ("rest", "grpc") for access in _ACCESS]
if BINARY:
    SETUPS.append("rest-cluster")


def until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(httpx.HTTPError, KeyError):
            if holds():
                return
        assert time.monotonic() < deadline, f"{holds} did not hold within {seconds} seconds"
        time.sleep(0.1)


def _free_ports(count):
    """Below those that the system hands to connections, so that a node can always come back."""
    with contextlib.ExitStack() as stack:
        ports = []
        while len(ports) < count:
            with contextlib.suppress(OSError):
                port = 20_000 + uuid.uuid4().int % 12_000
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
        return ports


class Node:
    """On loopback alone, with its telemetry off."""

    def __init__(self, folder, key=None, cluster=False, first=None):
        folder.mkdir(parents=True)
        self.folder, self.key, self.process = folder, key, None
        self.port, self.grpc_port, peer_port = _free_ports(3)
        self.url, self.peer = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{peer_port}"
        settings = {
            "TELEMETRY_DISABLED": "true",
            "SERVICE__HOST": "127.0.0.1",
            "SERVICE__HTTP_PORT": self.port,
            "SERVICE__GRPC_PORT": self.grpc_port,
            "CLUSTER__ENABLED": str(cluster).lower(),
            "CLUSTER__P2P__PORT": peer_port,
        } | ({"SERVICE__API_KEY": key, "SERVICE__JWT_RBAC": "true"} if key else {})
        if cluster:  # As in backends/compose.yaml.
            defaults = {"REPLICATION_FACTOR": 3, "WRITE_CONSISTENCY_FACTOR": 2}
            settings |= {f"STORAGE__COLLECTION__{name}": x for name, x in defaults.items()}
        self._environment = {f"QDRANT__{name}": str(value) for name, value in settings.items()}
        self._command = [BINARY, "--disable-telemetry"]
        self._command += ["--uri", self.peer] * cluster
        self._command += ["--bootstrap", first.peer] if first else []

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._environment, stdout=log, stderr=log
            )

    def request(self, method, path, **keywords):
        headers = {"api-key": self.key} if self.key else {}
        url = self.url + path
        reply = httpx.request(method, url, headers=headers, trust_env=False, timeout=60, **keywords)
        return reply.raise_for_status()

    def wait(self):
        until(lambda: self.request("GET", "/readyz"))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def is_whole(self, collection):
        """Whether, as this node sees it, every replica is active."""
        seen = self.request("GET", f"/collections/{collection}/cluster").json()["result"]
        states = {shard["state"] for shard in seen["local_shards"] + seen["remote_shards"]}
        return states == {"Active"} and not seen["shard_transfers"]


@contextlib.contextmanager
def started(folder, count=1, key=None):
    nodes = []
    with contextlib.ExitStack() as stack:
        for at in range(count):
            nodes.append(Node(folder / str(at), key, count > 1, nodes[0] if nodes else None))
            stack.callback(nodes[-1].kill)
            nodes[-1].start()
            nodes[-1].wait()
        yield nodes


def token(collection, access="rw"):
    rights = [{"collection": collection, "access": access}]
    return jwt.encode({"exp": int(time.time()) + 3600, "access": rights}, KEY, "HS256")


class Servers(contextlib.ExitStack):
    """Each kind of server is started when it is first asked for."""

    def __init__(self, folder):
        super().__init__()
        self._folder, self._nodes = folder, {}

    def nodes(self, kind):
        if kind not in self._nodes:
            count, key = 3 if kind == "cluster" else 1, KEY if kind == "guarded" else None
            self._nodes[kind] = self.enter_context(started(self._folder / kind, count, key))
        return self._nodes[kind]

    def _place(self, access):
        if not BINARY:  # Qdrant's two ports are neighbours, unless told otherwise.
            return URL, (urlsplit(URL).port or 6333) + 1, os.environ.get("QDRANT_API_KEY")
        node = self.nodes(
            {"key": "guarded", "jwt": "guarded", "cluster": access}.get(access, "plain")
        )[0]
        return node.url, node.grpc_port, node.key

    @contextlib.contextmanager
    def backend(self, setup, schema, **keywords):
        """That of a new collection, which an administrator has made."""
        (wire, access), name = setup.split("-"), f"cbr-test-{uuid.uuid4().hex}"
        url, grpc_port, key = self._place(access)

        def client(**settings):
            return QdrantClient(
                url,
                grpc_port=grpc_port,
                prefer_grpc=wire == "grpc",
                check_compatibility=False,
                timeout=60,
                **settings,
            )

        with contextlib.closing(client(api_key=key)) as admin, contextlib.ExitStack() as stack:
            stack.callback(admin.delete_collection, name)
            if access == "cluster":
                urls = [node.url for node in self.nodes(access)]
                yield QdrantBackend(urls, name, shards=1, replicas=3)
                return
            if access in ("jwt", "strict"):
                cbr.open(QdrantBackend(admin, name), schema, **keywords).close()
            if access == "strict":
                admin.update_collection(name, strict_mode_config=STRICT)
            if access == "jwt":
                own = client(auth_token_provider=lambda: token(name))
                yield QdrantBackend(stack.enter_context(contextlib.closing(own)), name)
            else:
                yield QdrantBackend(admin, name)
