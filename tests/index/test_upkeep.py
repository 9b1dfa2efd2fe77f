"""What a table keeps up write by write is what it would work out anew."""

import gc
import random
import tracemalloc

import pytest

import cbr
from cbr_backends import MemoryBackend
from tests.samples import slow

NUMBER = {"type": "numeric", "range": [0, 1]}
SCALE = {"type": "numeric", "knots": [0, 0.2, 1], "places": [0, 0.7, 1]}


@pytest.mark.parametrize("missing_rate", [0, 0.02])
@pytest.mark.parametrize("y", [NUMBER, SCALE, NUMBER | {"measure": "gaussian"}])
@pytest.mark.filterwarnings("ignore:.*The old version is superseded")
@pytest.mark.parametrize("turns", [240, slow(400)])
@pytest.mark.slow
def test_advice_in_the_middle_of_play_is_that_of_a_new_handle(y, missing_rate, turns):
    rng, backend = random.Random(0), MemoryBackend(shared=False)
    features = {"x": NUMBER, "y": y, "c": {"type": "categorical"}}
    base = cbr.open(backend, {"solution": "move", "outcome": "won", "features": features})

    def state():
        return {"x": rng.random(), "y": rng.random(), "c": rng.choice("ab")}

    def record():
        move, won = rng.choice([*"uuvvw", None]), rng.choice([0, 1, None])
        return (
            state()
            | {"move": move, "won": won}
            | ({"y": None} if rng.random() < missing_rate else {})
        )

    def advice(handle, queries):
        found = handle.recommend_many(queries) + handle.recommend_many(
            queries[:2], among=["u", "w"]
        )
        return [(x.solution, x.novelty, x.confidence, [y.cases for y in x.options]) for x in found]

    ids = base.add([record() for _ in range(245)])
    for turn in range(turns):
        base.recommend(state())
        if (draw := rng.random()) < 0.8:
            base.retain(record(), threshold=0.99)
        elif draw < 0.87:
            base.record_outcome({"id": rng.choice(ids)}, 1)
        elif draw < 0.94:
            base.add(record() | {"id": rng.choice(ids)})
        else:
            base.delete({"id": ids.pop()})
        if turn % 20 == 0:
            queries, fresh = [state() for _ in range(12)], cbr.open(backend)
            assert advice(base, queries) == advice(fresh, queries)
            kept, anew = (x._engine.cache.view(()).by_solution() for x in (base, fresh))
            for name in ("experiences", "unsolved", "solved_and_rated"):
                assert getattr(kept, name) == getattr(anew, name)
            assert sorted(kept.seen) == sorted(anew.seen)


WORDS = [f"word{at}" for at in range(300)]
WEIGHED = {
    "tags": lambda rng: rng.sample(WORDS, 12),
    "sequence": lambda rng: rng.choices(WORDS[:20], k=40),
    "series": lambda rng: [rng.random() for _ in range(50)],
    "bag": lambda rng: rng.choices(WORDS[:20], k=20),
    "grid": lambda rng: [rng.choices("xo.", k=8) for _ in range(8)],
    "text": lambda rng: "".join(chr(0x4E00 + rng.randrange(999)) for _ in range(100)),
}


@pytest.mark.parametrize("kind", WEIGHED)
@pytest.mark.slow
def test_the_cache_knows_what_it_holds_to_within_a_fifth(kind, tmp_path):
    rng, draw = random.Random(0), WEIGHED[kind]
    schema = {"features": {"f": {"type": kind} | ({"reach": 5} if kind == "series" else {})}}
    with cbr.open(tmp_path / "base", schema) as base:
        base.add({"id": at, "f": draw(rng)} for at in range(900))
        base.retrieve(query := {"f": draw(rng)})  # What it imports is no part of the cache.
        base._engine.cache.clear()
        tracemalloc.start()
        base.retrieve(query)
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        assert base._engine.cache.bytes == pytest.approx(held, rel=0.2)
