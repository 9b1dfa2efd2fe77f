"""What the benchmarks share: where the data is, and how calls are timed."""

import os
import time
import warnings
from pathlib import Path

import numpy as np

import cbr

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CBR_DATA", ROOT.parent / "shared" / "data"))


def read(name, **options):
    if not (DATA / name).exists():
        raise SystemExit(f"{DATA / name} is absent. Point CBR_DATA at the folder of data sets.")
    with warnings.catch_warnings(action="ignore"):
        return cbr.read(DATA / name, **options)


def timed(call, *args, **keywords):
    start = time.perf_counter()
    call(*args, **keywords)
    return time.perf_counter() - start


def times(call, inputs):
    """Milliseconds for each input, after a few calls to warm up."""
    for each in inputs[:3]:
        call(each)
    return np.array([timed(call, each) for each in inputs]) * 1000


def median(call, inputs):
    return float(np.median(times(call, inputs)))


def second_stage(judged):
    """`judged` runs the judged queries under some ranking keys."""
    rankings = {"first stage": None} | {
        f"cross_encoder {share:g}": {"relevance": 1 - share, "cross_encoder": share}
        for share in (0.5, 0.999)
    }
    runs = []
    for name, rerank in rankings.items():
        start, run = time.perf_counter(), judged(rerank=rerank)
        runs.append((run, (time.perf_counter() - start) * 1000 / run.to_dict()["queries"]))
        p, ratio = run.p_values(runs[0][0])["ndcg@10"], runs[-1][1] / runs[0][1]
        figure = f"ndcg@10 {run.means['ndcg@10']:.4f}  p {p:.3f}"
        print(f"{name:20} {figure}  {runs[-1][1]:.0f} ms a query, {ratio:.0f}x", flush=True)
