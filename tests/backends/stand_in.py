"""Stand-ins for Qdrant nodes on loopback, which forward to the client's local mode.

They add what that lacks and a real server was seen to do: access rules, strict mode, and replicas
that fall behind. test_guards.py holds the first two to a real server wherever there is one.
"""

import contextlib
import copy
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
import pydantic_core
from qdrant_client import QdrantClient, models

DONE = {"operation_id": 0, "status": "completed"}
READS = ("/points", "/points/count", "/points/scroll", "/points/query/batch")


class Refused(Exception):
    """With a status and a message."""


def writes(method, route):
    return method != "GET" and not (method == "POST" and route in READS)


def _nodes_of(value):
    """Each mapping within a request."""
    if isinstance(value, dict):
        yield value
    for each in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    ):
        yield from _nodes_of(each)


def _keep_strict(strict, route, query, body):
    def within(name, value, key):
        if value > strict.get(key, value):
            raise Refused(400, f'Limit exceeded {value} > {strict[key]} for "{name}"')

    within("timeout", int(query.get("timeout", 0)), "max_timeout")
    within("batch", len(body.get("searches", ())), "search_max_batchsize")
    if route == "/points":
        within("upsert limit", len(body.get("points", ())), "upsert_max_batchsize")
    for part in _nodes_of(body) if "points" not in body else ():
        within("limit", part.get("limit", 0), "max_query_limit")
        within("condition", len(part.get("any") or part.get("has_id") or ()), "condition_max_size")
        if strict.get("search_allow_exact") is False and (
            part.get("exact") or part.get("using") == "dense"
        ):
            raise Refused(400, "Exact search disabled; see the option `search_allow_exact`")


class Replica:
    """One node's collections."""

    def __init__(self):
        self.client, self.settings, self.indexes = QdrantClient(":memory:"), {}, {}

    def _described(self, name):
        info = json.loads(pydantic_core.to_json(self.client.get_collection(name)))
        settings = self.settings[name]
        info["config"]["params"]["replication_factor"] = settings.get("replication_factor", 1)
        info["config"]["params"]["shard_number"] = settings.get("shard_number", 1)
        info["config"]["strict_mode_config"] = settings.get("strict_mode_config")
        return info | {"payload_schema": self.indexes.get(name, {})}

    def _upsert(self, name, asked):
        points = asked.points
        if asked.update_mode == models.UpdateMode.UPDATE_ONLY:
            # The local mode of qdrant-client 1.19 would take a deleted point for one that exists.
            points = [point for point in points if self.client.retrieve(name, [point.id])]
        return self.client.upsert(name, points, update_filter=asked.update_filter)

    def _add_vector(self, name, vector, body):
        held = self.client.get_collection(name).config.params.vectors.get(vector)
        if held is None:
            self.client.create_vector_name(name, vector, models.DenseVectorNameConfig(**body))
        elif held.size != body["dense"]["size"]:
            raise Refused(400, f"Vector `{vector}` already exists with a different configuration")
        return DONE

    def perform(self, method, name, route, body):
        client = self.client
        match method, route.split("/")[1:]:
            case "GET", ["exists"]:
                return {"exists": client.collection_exists(name)}
            case "GET", []:
                return self._described(name)
            case "PUT", []:
                if client.collection_exists(name):
                    raise Refused(409, f"Collection `{name}` already exists!")
                asked, self.settings[name] = models.CreateCollection(**body), dict(body)
                return client.create_collection(
                    name, asked.vectors, asked.sparse_vectors, metadata=asked.metadata
                )
            case "PATCH", []:
                self.settings[name] |= body
                return client.update_collection(name, metadata=body.get("metadata"))
            case "DELETE", []:
                return client.delete_collection(name)
            case "PUT", ["index"]:
                index = {"data_type": body["field_schema"]["type"], "points": 0}
                self.indexes.setdefault(name, {})[body["field_name"]] = index
                return DONE
            case "PUT", ["vectors", vector]:
                return self._add_vector(name, vector, body)
            case "PUT", ["points"]:
                return self._upsert(name, models.PointsList(**body))
            case "POST", ["points"]:
                asked = models.PointRequest(**body)
                return client.retrieve(name, asked.ids, asked.with_payload, asked.with_vector)
            case "POST", ["points", "delete"]:
                selector = models.PointIdsList if "points" in body else models.FilterSelector
                return client.delete(name, selector(**body))
            case "POST", ["points", "count"]:
                return client.count(name, models.CountRequest(**body).filter)
            case "POST", ["points", "scroll"]:
                asked = models.ScrollRequest(**body)
                points, offset = client.scroll(
                    name,
                    asked.filter,
                    asked.limit,
                    offset=asked.offset,
                    with_payload=asked.with_payload,
                )
                return {"points": points, "next_page_offset": offset}
            case "POST", ["points", "query", "batch"]:
                return client.query_batch_points(name, models.QueryRequestBatch(**body).searches)
        raise AssertionError(f"unexpected request {method} {route}")


class StandIn(ThreadingHTTPServer):
    def __init__(self, key=None, peers=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.key = f"http://127.0.0.1:{self.server_port}", key
        self.peers = [] if peers is None else peers
        self.lock = self.peers[0].lock if self.peers else threading.Lock()
        self.peers.append(self)
        self.replica, self.requests = Replica(), []
        self.faults = []
        """What the next upserts are answered with, after they have been applied."""
        self.version = "1.19.0"
        self.refusal, self.retry_after = None, "0"
        self.down = False
        """It hangs up on each request, and misses each write."""
        self.behind = False
        """It misses each write, and answers reads from what it has."""
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *more):
        self.shutdown()
        super().__exit__(*more)

    def handle_error(self, request, address):
        """A client that timed out has hung up, which is no news."""

    def recover(self):
        with self.lock:
            source = next(x for x in self.peers if not (x is self or x.down or x.behind))
            self.replica, self.down, self.behind = copy.deepcopy(source.replica), False, False

    def _admit(self, headers, method, name, route):
        given = headers["api-key"] or headers.get("authorization", "").removeprefix("Bearer ")
        if not self.key or given == self.key:
            return
        try:
            rights = jwt.decode(given, self.key, ["HS256"]).get("access", "m")
        except jwt.PyJWTError:
            raise Refused(401, "Invalid API key or JWT") from None
        if isinstance(rights, list):
            rights = next((x["access"] for x in rights if x["collection"] == name), "")
        needed = ("r", "rw", "m")[writes(method, route) * (1 + (not route)) :]
        if rights not in needed:
            raise Refused(403, f"Forbidden: {'Write' if route else 'Global'} access is required")

    def _agreed(self, method, name, route, body):
        """With `consistency`, points on which replicas differ are dropped, and end the scroll."""
        answers = [x.replica.perform(method, name, route, body) for x in self.peers if not x.down]
        if route == "/points":
            return [point for point in answers[0] if all(point in each for each in answers)]
        if route == "/points/scroll":
            kept = [x for x in answers[0]["points"] if all(x in each["points"] for each in answers)]
            short = len(kept) < len(answers[0]["points"])
            return {"points": kept, "next_page_offset": None} if short else answers[0]
        return answers[0]

    def result(self, headers, method, name, route, query, body):
        self._admit(headers, method, name, route)
        strict = self.replica.settings.get(name, {}).get("strict_mode_config") or {}
        if strict.get("enabled") and route.startswith("/points"):
            _keep_strict(strict, route, query, body)
        if writes(method, route):
            reached = [x for x in self.peers if not (x.down or x.behind)]
            return [x.replica.perform(method, name, route, body) for x in reached][0]  # noqa: RUF015
        if "consistency" in query:
            return self._agreed(method, name, route, body)
        return self.replica.perform(method, name, route, body)


@contextlib.contextmanager
def cluster():
    with contextlib.ExitStack() as stack:
        nodes = []
        for _ in range(3):
            stack.enter_context(StandIn(peers=nodes))
        yield nodes


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body, query = json.loads(raw) if raw else None, dict(parse_qsl(url.query))
        if url.path == "/":
            return (
                None
                if server.down
                else self.send(200, {"title": "qdrant", "version": server.version})
            )
        name, route = re.fullmatch(r"/collections/([^/]+)(.*)", url.path).groups()
        # A careless proxy might quote the request, credentials and all.
        status, result, said = server.refusal or 200, None, f"refused {self.headers['api-key']}"
        with server.lock:
            request = {"method": self.command, "route": route, "query": query, "body": body}
            server.requests.append(request | {"bytes": len(raw), "headers": self.headers})
            if server.down:
                return None
            try:
                if not server.refusal:
                    result = server.result(self.headers, self.command, name, route, query, body)
            except Refused as refused:
                status, said = refused.args
            server.requests[-1]["result"] = result
            if server.faults and (self.command, route) == ("PUT", "/points"):
                status = server.faults.pop(0)
        if status == "slow":
            time.sleep(1.3)
            status = 200
        if status == "wait_timeout":
            result, status = DONE | {"status": status}, 200
        told = "ok" if status == 200 else {"error": said}
        return self.send(status, {"result": result, "status": told, "time": 0})

    def send(self, status, content):
        reply = pydantic_core.to_json(content)
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.send_header("retry-after", self.server.retry_after)
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass
