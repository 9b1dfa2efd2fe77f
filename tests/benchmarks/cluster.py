"""On real Qdrant nodes: a cold load, a thousand tenants, and the service's workers.

CBR_TEST_QDRANT_BIN names the server's program. The workers need wrk on the PATH. The cases are
simulated. Name `load`, `tenants` or `workers` to run just that part.
"""

import gc
import json
import multiprocessing
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench import ROOT, timed
from qdrant_client import QdrantClient
from service import rate, started

import cbr
from cbr_backends import QdrantBackend

sys.path.insert(0, str(ROOT))
from tests.backends import real

NUMBERS, WORDS = [f"n{at}" for at in range(12)], [f"w{at}" for at in range(8)]
SCHEMA = {
    "identity": ["tenant"],
    "solution": "move",
    "features": {name: {"type": "numeric", "range": [0, 1]} for name in NUMBERS}
    | {name: {"type": "categorical"} for name in WORDS},
}


def query(rng, tenant):
    numbers = {name: round(rng.random(), 4) for name in NUMBERS}
    return {"tenant": tenant} | numbers | {name: rng.choice("abcdefgh") for name in WORDS}


def cases(tenant, count):
    rng = random.Random(tenant)
    return [query(rng, tenant) | {"id": at, "move": rng.choice("uvw")} for at in range(count)]


def scroll(client):
    offset = None
    while offset := client.scroll("cbr", limit=1000, offset=offset)[1]:
        pass


def first_answer(urls):
    with cbr.open(urls) as base:
        base.retrieve(query(random.Random(0), 0))


def load(folder):
    for count in (1, 3):
        with real.started(folder / str(count), count) as nodes:
            urls = [node.url for node in nodes]
            with cbr.open(
                QdrantBackend(urls, shards=min(count, 2), replicas=count), SCHEMA
            ) as base:
                base.add(cases(0, 100_000))
            time.sleep(20)  # For the server to put its segments in order.
            client = QdrantClient(urls[0], check_compatibility=False)
            runs = [(timed(first_answer, urls), timed(scroll, client)) for _ in range(6)][1:]
        own, bare = map(statistics.median, zip(*runs, strict=True))
        ratios = sorted(a / b for a, b in runs)
        print(f"{count} nodes, 100,000 cases: {own:.2f} s, a bare scroll {bare:.2f} s:", end=" ")
        print(f"{ratios[0]:.2f} to {ratios[-1]:.2f} times")


def resident():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20


def ask_tenants(url, budget):
    """In a process of its own, so that its memory can be read."""
    rng = random.Random(0)
    with cbr.open(url, memory_budget=budget) as base:
        base.retrieve(query(rng, 0))
        before, peak, cold, warm = resident(), 0, [], []
        for tenant in range(1, 1000):
            own = rng.choice(cases(tenant, 20))
            cold.append(timed(base.retrieve, own))
            warm.append(timed(base.retrieve, own))
            assert base.retrieve(own, k=1)[0].case == own
            peak = max(peak, resident() - before) if tenant % 50 == 49 else peak
    cold, warm = (1000 * statistics.median(each) for each in (cold, warm))
    print(f"  a budget of {budget >> 20} MiB: grew by {peak:.0f} MiB;", end=" ")
    print(f"a tenant's first query {cold:.0f} ms, its second {warm:.2f} ms", flush=True)


def tenants(folder):
    with real.started(folder) as (node,):
        with cbr.open(node.url, SCHEMA) as base:
            for start in range(0, 1000, 50):
                base.add(x for tenant in range(start, start + 50) for x in cases(tenant, 1000))
        print("1,000 tenants of 1,000 cases, each asked in turn", flush=True)
        for budget in (64 << 20, 2 << 30):
            process = multiprocessing.get_context("spawn").Process(
                target=ask_tenants, args=(node.url, budget)
            )
            process.start()
            process.join()


def workers(folder):
    with real.started(folder) as (node,):
        with cbr.open(node.url, SCHEMA) as base:
            base.add(cases(0, 10_000))
        time.sleep(10)
        body = json.dumps({"query": query(random.Random(0), 0), "k": 5})
        (script := folder / "post.lua").write_text(f'wrk.method = "POST"\nwrk.body = [[{body}]]')
        serve = "-m", "cbr", "serve", node.url, "--workers"
        with started(*serve, "1", "--port") as one, started(*serve, "2", "--port") as two:
            for route in ("/v1/retrieve", "/v1/recommend"):
                runs = [[rate(port, route, script) for port in (one, two)] for _ in range(6)][1:]
                ratios = sorted(b / a for a, b in runs)
                single, double = map(statistics.median, zip(*runs, strict=True))
                print(f"{route}: {single:.0f} a second, with two workers {double:.0f}:", end=" ")
                print(f"{ratios[2]:.2f} times ({ratios[0]:.2f} to {ratios[-1]:.2f})")


if __name__ == "__main__":
    for part in (load, tenants, workers):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
