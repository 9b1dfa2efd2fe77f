"""Ranking quality on SciFact, and a warm hybrid query beside the bare calls that it needs.

python tests/benchmarks/scifact.py [FOLDER [CROSS_ENCODER]]

A folder keeps the encoded corpus between runs.
"""

import collections
import functools
import sys
import tempfile

import numpy as np
import qdrant_edge as edge
from bench import read, remembering, second_stage, times

import cbr
from cbr_models.bm25 import Bm25Encoder
from cbr_models.dense import DenseEncoder

MODEL = "Xenova/all-MiniLM-L6-v2"
SCHEMA = {"id": "_id", "search": {"fields": ["title", "text"], "bm25": "english", "dense": MODEL}}
RANKINGS = {
    "hybrid, rrf": {"strategy": "hybrid"},
    "auto, rrf": {},
    "bm25": {"strategy": "lexical"},
    "dense": {"strategy": "semantic"},
    "hybrid, convex": {"strategy": "hybrid", "fusion": "convex"},
    "hybrid, dbsf": {"strategy": "hybrid", "fusion": "dbsf"},
    "auto, convex": {"fusion": "convex"},
    "auto, dbsf": {"fusion": "dbsf"},
}


def bare(shard):
    dense, bm25 = DenseEncoder.load(MODEL), Bm25Encoder()

    def query(text):
        vectors = {
            "dense": dense.encode_query(text).tolist(),
            "bm25": edge.SparseVector(*bm25.encode_query(text)),
        }
        legs = [
            edge.Prefetch(
                100, edge.Query.Nearest(vector, name), params=edge.SearchParams(exact=True)
            )
            for name, vector in vectors.items()
        ]
        return shard.query(
            edge.QueryRequest(10, None, edge.Fusion.Rrf(61), legs, with_payload=True)
        )

    return query


def main(folder, cross_encoder=None):
    grades = collections.defaultdict(dict)
    for query, case, grade in (row.values() for row in read("scifact/qrels-test.tsv")):
        grades[str(query)][case] = grade
    queries = {row["_id"]: row for row in read("scifact/queries.jsonl")}
    schema = SCHEMA | {"search": SCHEMA["search"] | {"cross_encoder": cross_encoder}}
    with cbr.open(folder, schema, encoders=remembering(cross_encoder)) as base:
        if not len(base):
            base.add(read("scifact/corpus.jsonl"))
        first = None
        for name, ranking in RANKINGS.items():
            run = cbr.evaluate_retrieval(base, grades, queries, **ranking)
            first = first or run
            figures = "  ".join(f"{metric} {mean:.4f}" for metric, mean in run.means.items())
            print(f"{name:15} {figures}  p {run.p_values(first)['ndcg@10']:.3f}")
        if cross_encoder:
            judged = functools.partial(cbr.evaluate_retrieval, base, grades, queries, fusion="dbsf")
            texts = [queries[id]["text"] for id in grades][:30]
            second_stage(judged, lambda text, **x: base.retrieve(text=text, **x), texts)
        # More texts than the cache of query encodings holds, so that each is encoded anew.
        texts = [row["text"] for row in queries.values()][:400]
        own, peer, call = [], [], bare(base._store.backend._shard)
        for _ in range(3):
            own += list(
                times(lambda text: base.retrieve(text=text, k=10, strategy="hybrid"), texts)
            )
            peer += list(times(call, texts))
    own, peer = np.median(own), np.median(peer)
    print(
        f"hybrid query: {own:.2f} ms, {own / peer:.2f}x encoding and the bare call ({peer:.2f} ms)"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:] or [scratch])
