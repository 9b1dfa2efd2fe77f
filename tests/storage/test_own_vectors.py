import io

import numpy as np

import cbr
from cbr_backends.folder import bytes_in
from tests.samples import PLAIN, ids
from tests.systems import needs_used_bytes

SCHEMA = PLAIN | {"solution": "move", "search": {"vector": "v"}}
RNG = np.random.default_rng(0)
SINGLES = RNG.standard_normal(65).astype(np.float32)
KEPT = {
    "singles": SINGLES.tolist(),
    "unit": (SINGLES / np.linalg.norm(SINGLES)).tolist(),
    "large": (SINGLES * np.float32(1e30)).tolist(),
    "wide": (SINGLES * np.geomspace(1e-30, 1e30, 65, dtype=np.float32)).tolist(),
    "past singles": (SINGLES.astype(float) * 1e200).tolist(),
    "decimals": SINGLES.astype(float).round(4).tolist(),
    "prices": [250000.01, 1234.5678, 20261229, *range(62)],
    "counts": [at % 4 for at in range(65)],
    "powers": [(-2.0) ** (at % 5) for at in range(65)],
    "words": [str(at) for at in range(65)],
}


def test_a_vector_comes_back_as_it_was_given(make, tmp_path):
    cases = [{"id": id, "x": 1, "v": vector, "z": 0} for id, vector in sorted(KEPT.items())]
    base = make(SCHEMA, cases)
    base.save(slot := io.BytesIO())
    base.migrate(migrated := make(SCHEMA))
    base.export(tmp_path / "cases.jsonl")
    base.compact()
    for each in (base, migrated, cbr.load(io.BytesIO(slot.getvalue()))):
        assert each.cases() == [each.get(case) for case in cases] == cases
        assert [match.case for match in each.retrieve({"x": 1}, k=99)] == cases
        assert ids(each.retrieve(vector=KEPT["counts"], k=1)) == ["counts"]
    assert sorted(cbr.read(tmp_path / "cases.jsonl"), key=lambda case: case["id"]) == cases
    for id in ("counts", "powers"):
        assert repr(base.get({"id": id})["v"]) == repr(KEPT[id])
    assert list(base.get(cases[0])) == list(cases[0])


def test_long_doubles_come_back_in_single_precision_and_short_ones_whole(make):
    for size, kind in ((32, np.float32), (31, np.float64)):
        vector = RNG.standard_normal(size)
        base = make(SCHEMA, [{"id": 1, "v": vector}])
        assert base.get({"id": 1})["v"] == vector.astype(kind).tolist()


def test_a_nested_vector_outlives_retaining_and_superseding(make):
    record = {"x": 1, "me": {"v": KEPT["singles"], "hp": 2}, "move": "go"}
    base = make(SCHEMA | {"search": {"vector": "me.v"}})
    key = base.retain(record)
    repeat = base.retain(record)
    assert (len(base), base.get(repeat)) == (1, record | repeat)
    base.supersede(key)
    assert base.get(key) == record | key
    base.reinstate(key)
    assert base.retrieve(vector=KEPT["singles"])[0].case == record | key


@needs_used_bytes
def test_vectors_are_kept_once(tmp_path):
    vectors = RNG.standard_normal((1200, 1024))
    with cbr.open(tmp_path / "base", SCHEMA) as base:
        base.add({"id": at, "x": 1, "v": vector} for at, vector in enumerate(vectors))
        base.warm()
        assert base._engine.cache.bytes < 1.7 * 4 * vectors.size
    folder = tmp_path / "base"
    assert bytes_in(folder) - bytes_in(folder / "shard/wal") < 1.6 * 4 * vectors.size
