"""What a game asks for, beside FAISS's exact flat L1 index on the one-hot table.

python tests/benchmarks/frames.py [queries] [start] [add] [turns]
"""

import subprocess
import sys
import tempfile

import faiss
import numpy as np
import pandas as pd
from bench import in_turns, median, read, report, timed
from speed import SYNTHETIC, K, by_range, flat_index, stored, synthetic

import cbr

NOTE_BYTES = 600
MOVES = ["rush", "flank", "turtle", "tech"]


def listed(result):
    return [(match.id, match.score) for match in result]


def race(label, cases, solutions, queries, schema):
    asked = queries.to_dict("records")
    index, rows = flat_index(cases, queries, schema)
    schema, cases = schema | {"solution": "answer"}, cases.assign(answer=solutions)

    def each(call):
        return lambda: 1000 * timed(call) / len(asked)

    with tempfile.TemporaryDirectory() as folder, stored(folder, cases, schema) as base:
        whole = queries.notna().all(axis=1).to_numpy()
        ours = np.array([[x.score for x in result] for result in base.retrieve_many(asked, k=K)])
        theirs = 1 - index.search(rows, K)[0] / queries.shape[1]
        assert np.mean(np.abs(ours - theirs)[whole].max(1) < 1e-5) > 0.9  # They differ on gaps.
        took = in_turns(
            one=lambda: median(lambda query: listed(base.retrieve(query, k=K)), asked),
            peer=lambda: median(lambda row: index.search(row[None], K), rows[:200]),
            plain=lambda: median(lambda query: base.retrieve(query, k=K).to_dict(), asked),
            advice=lambda: median(lambda query: base.recommend(query, k=K).solution, asked),
            many=each(lambda: list(map(listed, base.retrieve_many(asked, k=K)))),
            batch=each(lambda: index.search(rows, K)),
            advices=each(lambda: [x.solution for x in base.recommend_many(asked, k=K)]),
        )
    print(label)
    report("  retrieve", took.one, took.peer)
    report("  with to_dict", took.plain, took.peer)
    report("  recommend", took.advice, took.peer)
    report("  retrieve_many", took.many, took.batch)
    report("  recommend_many", took.advices, took.batch)


def queries():
    frame = pd.DataFrame(read("decisions/adult-train.csv", header=False))
    solutions = frame.pop("column_15")
    for size in (1000, len(frame)):
        part = frame[:size]
        schema = by_range(part)
        race(f"adult {size:,}", part, solutions, part.sample(1000, random_state=0), schema)
    moves = np.random.default_rng(0).choice(MOVES, 100_000)
    race("synthetic 100,000", synthetic(100_000), moves, synthetic(1000, 1), SYNTHETIC)


def start():
    cases, query = synthetic(100_000), synthetic(1, 1)
    index, rows = flat_index(cases, query, SYNTHETIC)

    def process(code):
        return lambda: timed(subprocess.run, [sys.executable, "-c", code], check=True)

    with tempfile.TemporaryDirectory() as folder:
        faiss.write_index(index, f"{folder}/index")
        with cbr.open(f"{folder}/base", SYNTHETIC) as base:
            base.add(cases)
        took = in_turns(
            own=process(
                f"import cbr\nwith cbr.open('{folder}/base') as base:\n"
                f"    base.retrieve({query.to_dict('records')[0]}, k={K})[0].id"
            ),
            peer=process(
                "import faiss, numpy\n"
                f"faiss.read_index('{folder}/index').search(numpy.float32({rows.tolist()}), {K})"
            ),
        )
    report("a new process, to its first answer on 100,000", took.own, took.peer, "s")


def add():
    """The peer is handed the same points, with their ids and their JSON made beforehand."""
    import qdrant_edge as edge

    from cbr.core import backend, records
    from cbr_backends import layout

    cases = synthetic(100_000).assign(id=range(100_000)).to_dict("records")
    points = [
        backend.Point("case", (), str(x["id"]), "", 10**15 + x["id"], records.encode(x))
        for x in cases
    ]
    ready = [(layout.point_id(point.address), {}, layout.payload(point)) for point in points]

    def own():
        with tempfile.TemporaryDirectory() as folder, cbr.open(folder, SYNTHETIC) as base:
            return timed(base.add, cases)

    def upserts(shard):
        for at in range(0, len(ready), 1024):
            batch = [edge.Point(*each) for each in ready[at : at + 1024]]
            shard.update(edge.UpdateOperation.upsert_points(batch))
        shard.flush()

    def peer():
        with tempfile.TemporaryDirectory() as folder:
            cbr.open(folder, SYNTHETIC).close()
            shard = edge.EdgeShard.load(f"{folder}/shard")
            took = timed(upserts, shard)
            shard.close()
            return took

    took = in_turns(own=own, peer=peer)
    report("add of 100,000", took.own, took.peer, "s", "Edge's bare upserts")


def turns():
    cases, rng = synthetic(30_000), np.random.default_rng(0)
    index, rows = flat_index(cases, synthetic(200, 1), SYNTHETIC)
    moves, wins = rng.choice(MOVES, len(cases)).tolist(), rng.integers(0, 2, len(cases)).tolist()
    states = cases.to_dict("records")
    for rated in (False, True):
        schema = SYNTHETIC | {"solution": "move"} | ({"outcome": "won"} if rated else {})
        played = [
            state | {"move": move, "won": won, "note": rng.bytes(NOTE_BYTES // 2).hex()}
            for state, move, won in zip(states, moves, wins, strict=True)
        ]
        with tempfile.TemporaryDirectory() as folder, cbr.open(folder, schema) as base:

            def turn(at, base=base, played=played):
                base.recommend(states[at])
                base.retain(played[at])

            base.add(played[:500])
            base.warm()
            took, peer = [], []
            for at in range(500, len(cases)):
                took.append(1000 * timed(turn, at))
                if at % 3000 == 0:
                    peer.append(median(lambda row: index.search(row[None], K), rows))
        label = f"a turn, {'with' if rated else 'without'} outcomes"
        report(label, middle := np.median(took), np.median(peer))
        worst = np.sort(took)[::-1] / middle
        print(f"  the worst: {worst[0]:.0f} times that; the next: {worst[1]:.0f} times")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (queries, start, add, turns)}
    for name in sys.argv[1:] or parts:
        parts[name]()
