"""An exported model: its time beside FAISS, its size, and how often it answers as the engine does.

python tests/benchmarks/shipping.py [speed] [agreement]
"""

import sys
import warnings

import attrs
import numpy as np
import pandas as pd
import sets
from bench import ROOT, read, times
from speed import by_range

import cbr

sys.path.insert(0, str(ROOT))
from tests.export import host

K, ROUNDS, QUERIES = 10, 15, 200


def adult():
    return pd.DataFrame(read("decisions/adult-train.csv", header=False))


def filled(schema, cases):
    base = cbr.open(":memory:", schema)
    base.add([case | {"id": at} for at, case in enumerate(cases)])
    return base


def race(label, base, frame, schema, **keywords):
    """One thread each. The two take turns, so that a busy moment slows them alike."""
    import faiss
    from speed import flat_index

    faiss.omp_set_num_threads(1)
    model, queries = host.Host(base, k=K, **keywords), frame.sample(60, random_state=0)
    feeds = [model.feed([query]) for query in queries.to_dict("records")]
    index, rows = flat_index(frame, queries, schema)
    own, peer = [], []
    for _ in range(ROUNDS):
        own += list(times(lambda feed: model.session.run(None, feed), feeds))
        peer += list(times(lambda row: index.search(row[None], K), rows))
    own, peer = np.median(own), np.median(peer)
    print(
        f"{label}: {len(model.model) / 1000:,.0f} KB, {own:.3f} ms; FAISS {peer:.3f} ms; "
        f"{own / peer:.2f} times its time"
    )


def speed():
    frame = adult()
    solutions = frame.pop("column_15")
    for size in (1000, len(frame)):
        part = frame[:size]
        cases, schema = part.assign(income=solutions).to_dict("records"), by_range(part)
        race(f"{size:,}, matches alone", filled(schema, cases), part, schema)
        base = filled(schema | {"solution": "income"}, cases)
        race(f"{size:,}, with advice", base, part, schema)
        race(f"{size:,}, learning", base, part, schema, learning=True)


def agreeing(base, queries):
    """How many queries get the engine's matches, and how many its advice."""
    model, counts = host.Host(base), np.zeros(2, int)
    about = model.about
    for query in queries:
        (answer,) = model.run([query])
        checks = (
            (host.check_matches, (answer,)),
            (host.check_advice, (about["solutions"] or None, answer["advice"])),
        )
        for at, (check, rest) in enumerate(checks):
            try:
                check(base, about, query, *rest)
                counts[at] += 1
            except AssertionError:
                pass
    return counts


def agreement():
    totals = {}
    for name, ((cases, tests), *_) in (*sets.small(0), *sets.large(0)):
        *_, target = max(cases, key=len)
        schema = cbr.Schema.infer(cases, target)
        tuned = cbr.tune(cases[:1000], schema)
        tuned = attrs.evolve(tuned, reuse={**tuned.reuse, "method": "vote"})
        tests = [case for case in tests if sum(x is not None for x in case.values()) > 1]
        queries = [{x: case[x] for x in case if x != target} for case in tests[:QUERIES]]
        for how, each in (("inferred", schema), ("tuned", tuned)):
            with warnings.catch_warnings(record=True) as said:
                counts = np.array([len(queries), *agreeing(filled(each, cases), queries)])
            kind = "amounts" if name in sets.AMOUNTS else "classes"
            totals[kind, how] = totals.get((kind, how), 0) + counts
            print(name, how, counts, *(x.message for x in said))
    for (kind, how), (asked, matches, advice) in totals.items():
        print(f"{kind}, {how}: of {asked:,} queries, matches {matches:,}, advice {advice:,}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("speed", "agreement"):
        globals()[name]()
