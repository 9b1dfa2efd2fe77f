"""What repeats, the decision log and `as_of` cost, each as a ratio to the plain call.

python tests/benchmarks/experience.py [repeats] [log] [as_of]

All cases are simulated. Run it alone on the machine.
"""

import functools
import gc
import itertools
import random
import sys
import tempfile
import tracemalloc
from pathlib import Path

from bench import in_turns, median
from retention import PLAYED, played
from speed import stored, synthetic

import cbr

SCHEMA = PLAYED | {"time": "tick"}
STATES = played(300, 0).drop(columns=["won", "id"], errors="ignore").to_dict("records")
QUERIES = synthetic(100, 1).drop(columns="id", errors="ignore").to_dict("records")
MOVES = list("uvwx")


def play(base, ticks):
    rng = random.Random(ticks.start)
    for tick in ticks:
        base.retain(rng.choice(STATES) | {"won": rng.randint(0, 1), "tick": tick})


def ratio(label, own, plain):
    took = in_turns(own=own, plain=plain)
    print(f"{label}: {took.own:.3f} ms against {took.plain:.3f}: {took.own / took.plain:.2f}")


def asking(call, **keywords):
    return lambda: median(lambda query: call(query, **keywords), QUERIES)


def at_any_time(call, ticks):
    """Each query has another time, so that nothing is reused from the one before."""
    rng = random.Random(0)
    return lambda: median(lambda x: call(x, as_of=rng.randrange(ticks // 10, ticks)), QUERIES)


def on_disk(folder):
    return sum(file.stat().st_blocks * 512 for file in Path(folder).rglob("*"))


def held(folder):
    """The bytes that Python holds for a base that is ready for turns."""
    gc.collect()
    tracemalloc.start()
    with cbr.open(folder) as base:
        base.warm()
        gc.collect()
        size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size


def repeats(few=10_000, many=1_000_000):
    with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b:
        with cbr.open(a, SCHEMA) as short, cbr.open(b, SCHEMA) as long:
            play(short, range(few))
            play(long, range(many))
            for name, keywords in (
                ("retrieve", {}),
                ("recommend", {"k": 5}),
                ("recommend", {"k": 5, "half_life": 1000}),
            ):
                calls = (asking(getattr(base, name), **keywords) for base in (long, short))
                ratio(f"{name} {keywords or ''} after {many:,} against {few:,}", *calls)
            for call in (long.retrieve, long.recommend):
                label = f"{call.__name__} as_of, {many:,} repeats"
                vote = functools.partial(call, k=5)
                ratio(f"{label}, one time", asking(vote, as_of=many // 2), asking(vote))
                ratio(f"{label}, any time", at_any_time(vote, many), asking(vote))
            before = on_disk(b) - on_disk(a)
            for base in (short, long):
                base.compact()
        held(a)  # The first also imports.
        sizes = [before, on_disk(b) - on_disk(a), held(b) - held(a)]
    each = [round(size / (many - few)) for size in sizes]
    print("bytes for a repeat: {} on disk, {} after compact, {} in memory".format(*each))


def log(size):
    ticks, rng = itertools.count(size), random.Random(0)

    def plain(base, query):
        advice = base.recommend(query, among=MOVES, explore=0.1)
        base.retain(query | {"move": advice.solution, "won": rng.random(), "tick": next(ticks)})

    def logged(base, query):
        asked = query | {"tick": next(ticks)}
        base.feedback(base.recommend(asked, among=MOVES, explore=0.1, log=True).key, rng.random())

    def turns(turn, base):
        fresh = (
            synthetic(100, seed).drop(columns="id", errors="ignore") for seed in itertools.count(2)
        )
        return lambda: median(lambda query: turn(base, query), next(fresh).to_dict("records"))

    cases = played(size, 0).assign(tick=range(size))
    with tempfile.TemporaryDirectory() as a, tempfile.TemporaryDirectory() as b:
        for where, places in (("memory", [":memory:"] * 2), ("a folder", [a, b])):
            with stored(places[0], cases, SCHEMA) as one, stored(places[1], cases, SCHEMA) as other:
                ratio(
                    f"a logged turn, {size:,} in {where}", turns(logged, one), turns(plain, other)
                )


def as_of(size):
    with stored(":memory:", played(size, 0).assign(tick=range(size)), SCHEMA) as base:
        for call in (base.retrieve, base.recommend):
            label = f"{call.__name__} as_of, {size:,} cases"
            ratio(f"{label}, one time", asking(call, as_of=size // 2), asking(call))
            ratio(f"{label}, any time", at_any_time(call, size), asking(call))


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["log", "as_of", "repeats"]
    for size in (1000, 30_000):
        for benchmark in (log, as_of):
            if benchmark.__name__ in wanted:
                benchmark(size)
    if "repeats" in wanted:
        repeats()
