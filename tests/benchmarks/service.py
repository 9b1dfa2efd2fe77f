"""The HTTP service on loopback: its rate beside an empty route, and 32 clients for a minute.

Needs wrk on the PATH.
"""

import contextlib
import http.client
import json
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import read

import cbr


def empty_routes(reply):
    """A FastAPI program that does nothing but send a reply that it was given."""
    import uvicorn
    from fastapi import FastAPI, Response
    from fastapi.responses import JSONResponse

    app, content = FastAPI(), json.loads(reply)

    @app.post("/json")
    async def serialised():
        return JSONResponse(content)

    @app.post("/bytes")
    async def ready_made():
        return Response(reply, media_type="application/json")

    uvicorn.run(app, port=int(sys.argv[-1]), log_level="warning")


@contextlib.contextmanager
def started(*command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, *command, str(port)]) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    post(http.client.HTTPConnection("127.0.0.1", port), "ready", {})
                    break
                time.sleep(0.2)
            yield port
        finally:
            process.terminate()


def post(connection, route, body):
    connection.request("POST", f"/v1/{route}", json.dumps(body))
    response = connection.getresponse()
    return response.status, response.read()


def rate(port, path, script):
    command = ["wrk", "-t1", "-c16", "-d4s", "-s", script, f"http://127.0.0.1:{port}{path}"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in report, report
    return float(re.search(r"Requests/sec:\s+(\S+)", report)[1])


def mixed(port, cases, number):
    connection, end, rounds = http.client.HTTPConnection("127.0.0.1", port), time.time() + 60, 0
    while time.time() < end:
        case = cases[(number * 997 + rounds) % len(cases)] | {"id": f"{number}/{rounds}"}
        calls = {
            "add": {"records": [case]},
            "retrieve": {"query": case},
            "recommend": {"query": case, "k": 5},
            "outcomes": {"key": {"id": 0}, "reward": 1},
        }
        for route, body in calls.items():
            status, reply = post(connection, route, body)
            assert status == 200, reply
        rounds += 1
    return rounds


def main(folder):
    cases = read("decisions/adult-train.csv", header=False)
    with cbr.open(folder / "base", cbr.Schema.infer(cases, "column_15")) as base:
        base.add(case | {"id": at} for at, case in enumerate(cases))
    body = {"query": cases[7]}
    (script := folder / "post.lua").write_text(
        f'wrk.method = "POST"\nwrk.body = [[{json.dumps(body)}]]'
    )
    with started("-m", "cbr", "serve", folder / "base", "--port") as port:
        reply = post(http.client.HTTPConnection("127.0.0.1", port), "retrieve", body)[1]
        with started(__file__, reply.decode()) as other:
            routes = [(port, "/v1/retrieve"), (other, "/json"), (other, "/bytes")]
            rounds = [[rate(*route, script) for route in routes] for _ in range(3)]
        own, *peers = map(statistics.median, zip(*rounds, strict=True))
        print(f"retrieve, {len(reply):,} bytes: {own:.0f} requests a second")
        for name, peer in zip(("the same JSON", "ready-made bytes"), peers, strict=True):
            print(f"  {own / peer:.2f}x an empty route that sends {name} ({peer:.0f})")
        with ThreadPoolExecutor(32) as pool:
            written = sum(pool.map(lambda number: mixed(port, cases, number), range(32)))
    with cbr.open(folder / "base") as base:
        lost = 2 * written - (len(base) - len(cases)) - len(base.outcomes({"id": 0}))
    print(
        f"32 clients: {4 * written:,} requests without an error, "
        f"{lost} of {2 * written:,} writes lost"
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        empty_routes(sys.argv[1].encode())
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
