"""The whole public call, warm and with k=10, beside cbrkit, scikit-learn and FAISS.

python tests/benchmarks/speed.py [adult] [growth] [batch] [writes] [ties] [cold] [tenants] [start]
                                 [audit]
"""

import gc
import importlib.util
import shutil
import subprocess
import sys
import tempfile
import tracemalloc

import faiss
import numpy as np
import pandas as pd
from bench import ROOT, median, read, timed, times
from sklearn.neighbors import NearestNeighbors

import cbr

K = 10
SIZES = (250, 1_000, 5_000, 100_000, 1_000_000)
NUMBERS, WORDS = [f"n{at}" for at in range(12)], [f"c{at}" for at in range(8)]
SYNTHETIC = {
    "features": {name: {"type": "numeric", "range": [0, 1]} for name in NUMBERS}
    | {name: {"type": "categorical"} for name in WORDS}
}
ROUNDS = 5


def synthetic(size, seed=0):
    rng = np.random.default_rng(seed)
    words = np.array(list("abcdefgh"), object)
    columns = {name: rng.random(size) for name in NUMBERS}
    return pd.DataFrame(columns | {name: rng.choice(words, size) for name in WORDS})


def stored(folder, frame, schema=SYNTHETIC):
    base = cbr.open(folder, schema)
    base.add(frame.assign(id=range(len(frame))))
    base.warm()
    return base


def one_hot(frame, schema):
    """Manhattan distance on this table is the number of features times one less the score."""
    parts = []
    for name, keys in schema["features"].items():
        if "range" in keys:
            low, high = keys["range"]
            parts.append((frame[[name]] - low) / (high - low))
        else:
            parts.append(pd.get_dummies(frame[name]) * 0.5)
    return np.ascontiguousarray(pd.concat(parts, axis=1), np.float64)


def scikit(frame, queries, schema):
    table = one_hot(pd.concat([frame, queries], ignore_index=True), schema)
    model = NearestNeighbors(n_neighbors=K, algorithm="brute", metric="manhattan")
    return model.fit(table[: len(frame)]), table[len(frame) :]


def flat_index(frame, queries, schema):
    table = one_hot(pd.concat([frame, queries], ignore_index=True), schema).astype(np.float32)
    index = faiss.IndexFlat(table.shape[1], faiss.METRIC_L1)
    index.add(table[: len(frame)])
    return index, table[len(frame) :]


def cbrkit_scores(frame, schema):
    import cbrkit

    sim = cbrkit.sim
    measures = {
        name: sim.numbers.linear(keys["range"][1] - keys["range"][0])
        if "range" in keys
        else sim.generic.equality()
        for name, keys in schema["features"].items()
    }
    overall = sim.attribute_value(measures, sim.aggregator("mean"))
    retriever = cbrkit.retrieval.dropout(cbrkit.retrieval.build(overall), limit=K)
    cases = dict(enumerate(frame.to_dict("records")))

    def scores(query):
        result = cbrkit.retrieval.apply_query(cases, query, retriever)
        return [result.similarities[id].value for id in result.ranking]

    return scores


def race(label, base, frame, queries, schema=SYNTHETIC):
    """The contestants take turns, so that a busy moment slows them alike."""
    asked = queries.to_dict("records")
    model, rows = scikit(frame, queries, schema)
    ours = [match.score for match in base.retrieve(asked[0], k=K)]
    assert np.allclose(ours, 1 - model.kneighbors(rows[:1])[0][0] / frame.shape[1], atol=1e-9)
    own, peer, flat = [], [], []
    index, singles = flat_index(frame, queries, schema)
    for _ in range(ROUNDS):
        own += list(
            times(lambda query: [(x.id, x.score) for x in base.retrieve(query, k=K)], asked)
        )
        flat += list(times(lambda row: index.search(row[None], K), singles[:20]))
        peer += list(times(lambda row: model.kneighbors(row[None]), rows[:20]))
    row = {"cbr": np.median(own), "FAISS": np.median(flat), "scikit-learn": np.median(peer)}
    if importlib.util.find_spec("cbrkit") and len(frame) <= 100_000:
        scores = cbrkit_scores(frame, schema)
        assert np.allclose(ours, scores(asked[0]), atol=1e-9)
        row["cbrkit"] = 1000 * np.median([timed(scores, query) for query in asked[:5]])
    ratios = "; ".join(
        f"{name} {ms:.3g} ms, {ms / row['cbr']:.1f}x" for name, ms in row.items() if name != "cbr"
    )
    print(
        f"{label}: {row['cbr']:.3f} ms, p99/median "
        f"{np.quantile(own, 0.99) / row['cbr']:.2f}; {ratios}"
    )
    return row


def by_range(frame):
    """An inferred schema without knots, for the peers compare values and not their ranks."""
    schema = cbr.Schema.infer(frame).to_dict()
    for keys in schema["features"].values():
        keys.pop("knots", None)
    return schema


def adult():
    frame = pd.DataFrame(read("decisions/adult-train.csv", header=False))
    solutions = frame.pop("column_15")
    for size in (len(frame), 1000):
        part = frame[:size]
        schema = by_range(part) | {"solution": "income"}
        with (
            tempfile.TemporaryDirectory() as folder,
            stored(folder, part.assign(income=solutions), schema) as base,
        ):
            queries = part.sample(300, random_state=0)
            race(f"adult {size:,}", base, part, queries, schema)
            took = median(
                lambda query, base=base: base.recommend(query, k=K), queries.to_dict("records")
            )
            print(f"  recommend: {took:.3f} ms")


def read_once(size):
    numbers, codes = np.ones((12, size), np.float32), np.ones((8, size), np.uint8)
    return median(lambda _: (numbers.max(), codes.max()), range(30))


def growth():
    rows = {}
    for size in SIZES:
        frame = synthetic(size)
        with tempfile.TemporaryDirectory() as folder, stored(folder, frame) as base:
            rows[size] = race(f"synthetic {size:,}", base, frame, synthetic(300, 1))
            if size == SIZES[-1]:
                print(
                    f"  {rows[size]['cbr'] / read_once(size):.2f}x the time of reading the columns"
                )
                base.close()
                print(f"  {footprint(folder) / size:.0f} bytes a case")
    axes = pd.DataFrame(rows).T.plot(loglog=True, marker="o", figsize=(7, 3.8), grid=True)
    axes.set(xlabel="cases (synthetic, 20 features)", ylabel="milliseconds a query")
    axes.figure.savefig(ROOT / "docs" / "growth.png", dpi=110, bbox_inches="tight")


def footprint(folder):
    with cbr.open(folder) as base:
        tracemalloc.start()
        base.warm()
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    return held


def batch():
    frame, queries = synthetic(100_000), synthetic(1000, 1)
    model, rows = scikit(frame, queries, SYNTHETIC)
    with tempfile.TemporaryDirectory() as folder, stored(folder, frame) as base:
        asked = queries.to_dict("records")
        own = min(timed(base.retrieve_many, asked, k=K) for _ in range(3))
        peer = min(timed(model.kneighbors, rows) for _ in range(3))
        print(f"retrieve_many: {own:.3f} ms a query; scikit-learn {peer:.2f} ms, {peer / own:.1f}x")


def writes():
    asked, fresh = synthetic(300, 1).to_dict("records"), iter(synthetic(9000, 2).to_dict("records"))
    with tempfile.TemporaryDirectory() as folder, stored(folder, synthetic(100_000)) as base:
        plain, both = [], []
        for _ in range(ROUNDS):
            plain += list(times(lambda query: base.retrieve(query, k=K), asked))
            both += list(
                times(lambda query: (base.add(next(fresh)), base.retrieve(query, k=K)), asked)
            )
    plain, both = map(np.median, (plain, both))
    print(f"add, then query: {both:.3f} ms, {both / plain:.2f}x a plain query of {plain:.3f} ms")


def ties():
    schema = {"features": {name: {"type": "categorical"} for name in WORDS[:2]}}
    frame, queries = synthetic(100_000)[WORDS[:2]], synthetic(300, 1)[WORDS[:2]]
    with tempfile.TemporaryDirectory() as folder, stored(folder, frame, schema) as base:
        race("two categories, 100,000", base, frame, queries, schema)


def cold():
    import qdrant_edge as edge

    def scroll(folder):
        shard, offset = edge.EdgeShard.load(f"{folder}/shard"), None

        def pages(offset=offset):
            while offset := shard.scroll(edge.ScrollRequest(offset, 4096, None, True, False))[1]:
                pass

        took = timed(pages)
        shard.close()
        return took

    def first(folder):
        shutil.rmtree(f"{folder}/columns")
        with cbr.open(folder) as base:
            len(base)
            return timed(base.retrieve, synthetic(1, 1).to_dict("records")[0], k=K)

    with tempfile.TemporaryDirectory() as folder:
        stored(folder, synthetic(100_000)).close()
        own, peer = np.median([(first(folder), scroll(folder)) for _ in range(3)], axis=0)
    print(f"100,000 from Qdrant: {own:.2f} s, {own / peer:.2f}x a bare scroll of {peer:.2f} s")


def tenants():
    schema, asked = (
        SYNTHETIC | {"identity": ["tenant"]},
        synthetic(300, 1).assign(tenant="small").to_dict("records"),
    )
    small, crowd = (
        synthetic(1000).assign(tenant="small"),
        synthetic(1_000_000, 2).assign(tenant="large"),
    )
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        bases = stored(one, small, schema), stored(other, pd.concat([small, crowd]), schema)
        took = [
            [median(lambda query, base=base: base.retrieve(query, k=K), asked) for base in bases]
            for _ in range(ROUNDS)
        ]
        for base in bases:
            base.close()
    alone, beside = np.median(took, axis=0)
    print(
        f"a tenant of 1,000 beside a million: {beside:.3f} ms, {beside / alone:.2f}x its time alone"
    )


def start():
    def run(code):
        return median(lambda _: subprocess.run([sys.executable, "-c", code], check=True), range(9))

    numpy = run("import numpy")
    for code in ("import cbr", f"import cbr; cbr.open(':memory:', {SYNTHETIC})"):
        print(f"{code[:20]}: {run(code) / numpy:.2f}x import numpy ({numpy:.0f} ms)")


def audit():
    """On 56 numbers, of which most are 0, as the times of a game's events are."""
    rng, shape = np.random.default_rng(0), (100_000, 56)
    frame = pd.DataFrame((rng.random(shape) < 0.4) * rng.integers(1, 900, shape)).add_prefix("n")
    asked = frame[:2000].to_dict("records")
    frame["move"] = rng.choice(list("abcd"), len(frame))
    with stored(":memory:", frame, cbr.Schema.infer(frame, "move")) as base:
        batched = timed(base.retrieve_many, asked) * len(frame) / len(asked)
        own = timed(base.audit)
    print(f"audit: {own:.0f} s, {own / batched:.1f}x as many batched queries as it has cases")


if __name__ == "__main__":
    listed = adult, growth, batch, writes, ties, cold, tenants, start, audit
    parts = {part.__name__: part for part in listed}
    for name in sys.argv[1:] or parts:
        parts[name]()
