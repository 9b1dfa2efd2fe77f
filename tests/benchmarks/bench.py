"""What the benchmarks share: where the data is, and how calls are timed."""

import functools
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cbr

ROOT = Path(__file__).parents[2]
DATA = Path(os.environ.get("CBR_DATA", ROOT.parent / "shared" / "data"))
ROUNDS = 7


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


def in_turns(**contestants):
    """The median of each one's figures. They take turns, so that a busy moment slows them alike."""
    return pd.DataFrame(
        [{x: run() for x, run in contestants.items()} for _ in range(ROUNDS)]
    ).median()


def report(label, own, peer, unit="ms", name="FAISS"):
    ratio = f"{peer / own:.2f} times as fast" if own < peer else f"{own / peer:.2f} times its time"
    print(f"{label}: {own:.3g} {unit}; {name} {peer:.3g} {unit}; {ratio}")


def remembering(cross_encoder):
    """As `encoders`, so that a second weight need not read the same pairs again."""
    if cross_encoder is None:
        return {}
    from cbr_models.cross_encoder import CrossEncoder

    model = functools.cache(CrossEncoder.load(cross_encoder).__call__)
    return {cross_encoder: lambda pairs: model(tuple(pairs))}


def second_stage(judged, ask, texts):
    """`judged` runs the judged queries under some ranking keys, and `ask` one text."""
    first = judged()
    for share in (0.5, 0.999):
        run = judged(rerank=(rerank := {"relevance": 1 - share, "cross_encoder": share}))
        before, after, p = first.means["ndcg@10"], run.means["ndcg@10"], run.p_values(first)
        print(f"cross_encoder {share}: ndcg@10 {before:.4f} to {after:.4f}, p {p['ndcg@10']:.3f}")
    # Spaces keep a text from the cache of encodings.
    alone = median(lambda text: ask(f"{text} "), texts)
    both = median(lambda text: ask(f"{text}  ", rerank=rerank), texts)
    print(f"a query takes {both:.0f} ms in place of {alone:.0f}: {both / alone:.0f}x")
