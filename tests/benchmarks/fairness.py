"""While one tenant's slow call runs in the service, the longest wait of another, and of /health.

The base is a folder, whose engine holds the interpreter while it works. The cases are simulated.
"""

import http.client
import json
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import timed
from cluster import SCHEMA, cases, query
from service import post, started

import cbr

CURVE = {"curve": {"type": "series", "reach": 500}}


def slow_calls(rng):
    def of(tenant):
        return {"identity": {"tenant": tenant}}

    series = {"tenant": "series", "curve": [rng.random() for _ in range(10_000)]}
    return [
        ("a series of 10,000", "retrieve", {"query": series}),
        ("add 20,000", "add", {"records": cases("new", 20_000)}),
        ("a cold load of 100,000", "retrieve", {"query": query(rng, "large")}),
        ("cut 2,000 to 1,000", "retain", {"record": cases("small", 1)[0], "capacity": 1000}),
        (
            "1,000 queries",
            "recommend_many",
            {"queries": [query(rng, "large") for _ in range(1000)], "k": 5},
        ),
        ("export 100,000", "export", of("large")),
        ("save 100,000", "save", of("large")),
        ("audit 10,000", "audit", of("medium")),
        ("evaluate 10,000", "evaluate", of("medium")),
        ("tune 10,000", "tune", of("medium")),
        ("drop 100,000", "drop", of("large")),
    ]


def connected(port):
    return http.client.HTTPConnection("127.0.0.1", port)


def longest(call, slow):
    waits = [0]
    while not slow.done():
        waits.append(timed(call))
        time.sleep(0.005)
    return max(waits)


def main(folder):
    rng, schema = random.Random(0), SCHEMA | {"features": SCHEMA["features"] | CURVE}
    with cbr.open(folder, schema) as base:
        for tenant, count in (("other", 1000), ("small", 2000), ("medium", 10_000)):
            base.add(cases(tenant, count))
        base.add(
            {"tenant": "series", "curve": [rng.random() for _ in range(200)]} for _ in range(400)
        )
        base.add(cases("large", 100_000))
    for copy in (folder / "columns").iterdir():  # So that the load reads the record.
        copy.unlink()
    with started("-m", "cbr", "serve", folder, "--port") as port, ThreadPoolExecutor(3) as pool:
        other, watcher = connected(port), connected(port)

        def turn():
            record = query(rng, "other") | {"move": "u"}
            route, body = rng.choice(
                [("retrieve", {"query": record}), ("retain", {"record": record})]
            )
            assert post(other, route, body)[0] == 200

        def health():
            watcher.request("GET", "/health")
            assert watcher.getresponse().read()

        for _ in range(20):
            turn()
        for name, route, body in slow_calls(rng):
            encoded, connection = json.dumps(body), connected(port)

            def call(route=route, encoded=encoded, connection=connection):
                connection.request("POST", f"/v1/{route}", encoded)
                response = connection.getresponse()
                assert response.status == 200, response.read()
                while response.read(1 << 16):
                    pass

            slow = pool.submit(timed, call)
            waits = [
                job.result() for job in [pool.submit(longest, x, slow) for x in (turn, health)]
            ]
            print(
                f"{name}: {slow.result():.1f} s; the other tenant {1000 * waits[0]:.0f} ms,",
                end=" ",
            )
            print(
                f"{waits[0] / slow.result():.3f} of it; /health {1000 * waits[1]:.0f} ms",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
