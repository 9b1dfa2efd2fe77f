"""Input past each stated limit is refused by name, within 1 GB of memory and 5 seconds of work."""

import functools
import io
import itertools
import os
import pathlib
import sys

import numpy as np
import pytest

import cbr
from cbr.storage.saving import MAGIC, PREFACE
from tests import processes
from tests.samples import WORD, X, memory, slow

FEATURES = {
    "x": X,
    "me.hp": X,
    "word": WORD,
    "name": {"type": "text"},
    "tags": {"type": "tags"},
    "steps": {"type": "sequence"},
    "series": {"type": "series", "reach": 9},
    "bag": {"type": "bag"},
    "grid": {"type": "grid"},
    "units": {"type": "objects", "features": {"x": X}},
}
SCHEMA = {"identity": ["tenant"], "solution": "move", "outcome": "won", "features": FEATURES}
SCHEMA |= {"search": {"fields": ["notes"], "bm25": "english", "vector": "v"}}
A = {"tenant": "a", "x": 1}


def doubled(depth):
    return functools.reduce(lambda inner, _: [inner, inner], range(depth), 1)


def paired(inner, _):
    return frozenset({(0, inner), (1, inner)})


def endless():
    looped = []
    looped.append(looped)
    return looped


VALUES = {
    "repeated text": ("other", lambda: ["x" * 10**6] * 5000),
    "doubled list": ("other", lambda: doubled(30)),
    "doubled tags": ("tags", lambda: doubled(30)),
    "doubled solution": ("move", lambda: doubled(30)),
    "long integers": ("other", lambda: [2**4000] * 10**6),
    "array of texts": ("other", lambda: np.broadcast_to(np.array("x" * 10**5), 10**5)),
    "doubled set": ("other", lambda: {functools.reduce(paired, range(28), frozenset())}),
    "circle": ("word", endless),
    "text": ("name", lambda: "x" * 10**8),
    "notes": ("notes", lambda: ["x " * 400_000] * 5000),
    "id": ("tenant", lambda: "x" * 1001),
    "tags": ("tags", lambda: ["a"] * 10_001),
    "steps": ("steps", lambda: ["a"] * 10**7),
    "series": ("series", lambda: np.broadcast_to(1.0, 10**10)),
    "channels": ("series", lambda: [[1.0] * 100] * 10_000),
    "bag": ("bag", lambda: dict.fromkeys(map(str, range(10_001)), 1)),
    "objects": ("units", lambda: [{"x": 1}] * 1001),
    "grid": ("grid", lambda: [[0] * 10_000] * 100_000),
    "array grid": ("grid", lambda: np.broadcast_to(0, (100_000, 10_000))),
    "empty rows": ("grid", lambda: np.zeros((10**10, 0))),
    "vector": ("v", lambda: np.broadcast_to(1.0, 10**10)),
    "long vector": ("v", lambda: [1.0] * 65_537),
}
STORING = {
    "add": lambda base, record: base.add(record),
    "retain": lambda base, record: base.retain(record),
    "episode": lambda base, record: base.retain_episode([record]),
}


def sparse_file(start, name):
    """Two gigabytes on one line, which take no room."""
    with open(path := f"{os.environ['CBR_TEST_FOLDER']}/{name}", "wb") as file:  # noqa: PTH123
        file.write(start + b"x" * 17_000_000)
        file.truncate(2 << 30)
    return path


def wide_table():
    path = pathlib.Path(os.environ["CBR_TEST_FOLDER"], "wide.csv")
    path.write_text(",".join(f"c{at}" for at in range(400_000)) + "\n" + "1," * 400_000)
    return path


def wide_model(_):
    schema = {"features": {"tags": {"type": "tags"}}}
    cases = [{"tags": [f"{at}-{n}" for n in range(9)]} for at in range(4000)]
    memory(schema, cases).to_onnx(io.BytesIO())


CALLS = {
    "many fields": lambda base: base.add(A | dict.fromkeys(map(str, range(5000)), "x" * 10**6)),
    "history": lambda base: base.add(A | {"_cbr": {"outcomes": doubled(30)}}),
    "event id": lambda base: base.add(A | {"_cbr": {"outcomes": [{"event_id": "e" * 10**7}]}}),
    "columns": lambda _: cbr.read(wide_table()),
    "among": lambda base: base.recommend(A, among=itertools.count()),
    "doubled among": lambda base: base.recommend(A, among=[doubled(30)]),
    "done": lambda _: memory(SCHEMA | {"reuse": {"type": "plan"}}).recommend(
        A, done=itertools.count()
    ),
    "mutable": lambda base: base.what_if(A, "go", mutable=itertools.repeat("x")),
    "wanted": lambda base: base.what_if(A, doubled(30)),
    "where": lambda base: base.retrieve(A, where={"x": doubled(30)}),
    "weights": lambda base: base.retrieve(A, weights={"x": doubled(30)}),
    "costs": lambda base: base.recommend(A, costs={"go": {"go": doubled(30)}}),
    "partitions": lambda base: base.retrieve(A | {"tenant": np.broadcast_to(1, 10**10)}),
    "holder": lambda base: base.retrieve(A | {"me": np.broadcast_to(1, 10**10)}),
    "query text": lambda base: base.retrieve(A, text="x " * 10**7),
    "query vector": lambda base: base.retrieve(A, vector=np.broadcast_to(1.0, 10**10)),
    "k": lambda base: base.retrieve(A, k=10**9),
    "depth": lambda base: base.retrieve(A, text="x", depth=10**9),
    "seed": lambda base: base.recommend(A, seed=10**5000),
    "reward": lambda base: base.record_outcome(A | {"id": 1}, doubled(30)),
    "steps": lambda base: base.retain_episode(itertools.repeat(A)),
    "features": lambda _: cbr.Schema.load({"features": dict.fromkeys(map(str, range(10**5)), X)}),
    "identity": lambda _: cbr.Schema.load(SCHEMA | {"identity": list(map(str, range(33)))}),
    "taxonomy": lambda _: cbr.Schema.load({"features": {"a": WORD | {"taxonomy": doubled(30)}}}),
    "infer": lambda _: cbr.Schema.infer([{"m": doubled(30)}]),
    "ignore": lambda _: cbr.Schema.infer([A], ignore=itertools.repeat("x")),
    "only": lambda _: cbr.evaluate([], SCHEMA, only=itertools.repeat("x")),
    "csv line": lambda _: cbr.read(sparse_file(b"a,b\n1,", "long.csv")),
    "jsonl line": lambda _: cbr.read(sparse_file(b'{"a": 1}\n{"a": "', "long.jsonl")),
    "save": lambda _: cbr.load(io.BytesIO(PREFACE.pack(MAGIC, 5, 2 << 30))),
    "model": wide_model,
    "model's k": lambda base: base.to_onnx(io.BytesIO(), k=1001),
}
# These are refused for their form, before their size is known.
MISSHAPEN = {"history", "event id", "weights", "costs", "holder", "seed", "reward", "identity"}


def capped(folder, way, name):
    """Runs in a process of its own. What the imports have taken is not counted."""
    os.environ["CBR_TEST_FOLDER"] = str(folder)
    base = memory(SCHEMA, A | {"id": 1, "move": "go"})
    if sys.platform == "linux":  # Elsewhere only the refusal is tested, and not its cost.
        import resource

        with open("/proc/self/statm") as file:  # noqa: PTH123
            mapped = int(file.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (1 << 30),) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + 6,) * 2)
    if way == "call":
        call = functools.partial(CALLS[name], base)
    else:
        field, make = VALUES[name]
        use = STORING.get(way, lambda base, query: base.recommend(query))
        call = functools.partial(use, base, A | {field: make()})
    with pytest.raises(cbr.InputError, match=None if name in MISSHAPEN else "limit"):
        call()
    assert len(base) == 1


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("way", ["add", *(slow(x) for x in ("retain", "episode"))])
def test_a_record(tmp_path, way, name):
    assert processes.status_of(capped, tmp_path, way, name) == 0


@pytest.mark.parametrize("name", [x for x in VALUES if VALUES[x][0] not in ("other", "move")])
def test_a_query(tmp_path, name):
    assert processes.status_of(capped, tmp_path, "query", name) == 0


@pytest.mark.parametrize("name", CALLS)
def test_a_keyword_or_a_file(tmp_path, name):
    assert processes.status_of(capped, tmp_path, "call", name) == 0
