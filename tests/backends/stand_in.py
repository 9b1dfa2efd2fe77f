"""A stand-in for a Qdrant server on loopback, which forwards to the client's local mode."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pydantic_core
from qdrant_client import QdrantClient, models

DONE = {"operation_id": 0, "status": "completed"}


def forward(client, method, name, route, body):
    match method, route.split("/")[1:]:
        case "GET", ["exists"]:
            return {"exists": client.collection_exists(name)}
        case "GET", []:
            return client.get_collection(name)
        case "PUT", []:
            asked = models.CreateCollection(**body)
            return client.create_collection(
                name, asked.vectors, asked.sparse_vectors, metadata=asked.metadata
            )
        case "PATCH", []:
            return client.update_collection(name, metadata=body["metadata"])
        case "PUT", ["index"]:
            return DONE
        case "PUT", ["vectors", vector]:
            client.create_vector_name(name, vector, models.DenseVectorNameConfig(**body))
            return DONE
        case "PUT", ["points"]:
            asked = models.PointsList(**body)
            return client.upsert(name, asked.points, update_filter=asked.update_filter)
        case "POST", ["points"]:
            return client.retrieve(name, body["ids"], with_vectors=body.get("with_vector", False))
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
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.client, self.lock = QdrantClient(":memory:"), threading.Lock()
        self.requests = []
        self.faults = []
        """What the next upserts are answered with, after they have been applied."""
        self.refusal = None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, address):
        """A client that timed out has hung up, which is no news."""


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, url = self.server, urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        body = json.loads(raw) if raw else None
        name, route = re.fullmatch(r"/collections/([^/]+)(.*)", url.path).groups()
        with server.lock:
            status = server.refusal or 200
            result = (
                None if server.refusal else forward(server.client, self.command, name, route, body)
            )
            server.requests.append(
                {
                    "method": self.command,
                    "route": route,
                    "query": dict(parse_qsl(url.query)),
                    "body": body,
                    "bytes": len(raw),
                    "headers": self.headers,
                    "result": result,
                }
            )
            if server.faults and (self.command, route) == ("PUT", "/points"):
                status = server.faults.pop(0)
        if status == "slow":
            time.sleep(1.3)
            status = 200
        if status == "wait_timeout":
            result, status = DONE | {"status": status}, 200
        # A careless proxy might quote the request, credentials and all.
        told = "ok" if status == 200 else {"error": f"refused {self.headers['api-key']}"}
        reply = pydantic_core.to_json({"result": result, "status": told, "time": 0})
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass
