"""Three real nodes, which are killed, paused and restarted. CBR_TEST_FAULT_RUNS says how often."""

import os
import random
import time

import pytest

import cbr
from cbr_backends import QdrantBackend
from tests.backends import history, real

pytestmark = real.needs_binary


def heal(nodes, collection):
    real.until(lambda: all(node.is_whole(collection) for node in nodes))


def kill(node, writers, rng):
    node.kill()
    writers.go_on()
    node.start()


def pause(node, writers, rng):
    node.pause()
    try:
        writers.go_on()
    finally:
        node.resume()


def restart(node, writers, rng):
    """So quickly that the others may not yet agree that it was gone."""
    node.kill()
    time.sleep(rng.uniform(0, 0.5))
    node.start()


def stutter(node, writers, rng):
    node.pause()
    time.sleep(rng.uniform(0.5, 6))
    node.resume()


@pytest.mark.parametrize("seed", range(int(os.environ.get("CBR_TEST_FAULT_RUNS", 2))))
def test_four_writers_lose_nothing_while_nodes_fail(seed, tmp_path):
    rng = random.Random(seed)
    with real.started(tmp_path, 3) as nodes:
        urls = [node.url for node in nodes]

        def opened(number, **keywords):
            order = urls[number % 3 :] + urls[: number % 3]
            backend = QdrantBackend(order, shards=2, replicas=3, timeout=5)
            return cbr.open(backend, history.SCHEMA, **keywords)

        opened(0).close()
        heal(nodes, "cbr")
        writers = history.History(opened, seed, stock=1100)  # More than a page.
        with writers.running():
            writers.go_on()
            for fault in rng.sample([kill, pause, restart, stutter], 4):
                time.sleep(rng.random())
                fault(rng.choice(nodes), writers, rng)
                heal(nodes, "cbr")
        heal(nodes, "cbr")
        writers.check()
        for url in urls:
            with cbr.open(url) as alone:
                writers.check_stored(alone)
    figures = sum(writers.done[:-1]), writers.done[-1], writers.refused, writers.longest
    print("writes {}, loads {}, calls made again {}, longest {:.1f} s".format(*figures))
