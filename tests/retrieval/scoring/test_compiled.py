"""The compiled module gives what Python gives. tests/contract has both against plain loops."""

import copy
import pickle
import random
import shutil
import sysconfig

import numpy as np
import pytest
from hypothesis import given, settings

import cbr
from cbr.core import compiled
from cbr.retrieval import batches
from cbr.reuse import calibration
from tests.contract.test_properties import worlds
from tests.samples import PLAIN, memory

needs_compiled = pytest.mark.skipif(not compiled.in_use, reason="the search is not compiled")


def both_ways(work):
    found = []
    for in_use in (True, False):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(compiled, "in_use", in_use)
            try:
                found.append(work())
            except cbr.InputError as error:
                found.append(str(error))
    return found


def flat(value, path=()):
    if not isinstance(value, dict | list):
        return {path: value}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        x: y
        for name, part in parts
        if name != "timings"
        for x, y in flat(part, (*path, name)).items()
    }


def test_an_install_with_a_compiler_has_compiled_the_search():
    if not shutil.which((sysconfig.get_config_var("CC") or "cc").split()[0]):
        pytest.skip("there is no compiler")
    assert compiled.native.Search


@needs_compiled
@settings(max_examples=40)
@given(worlds(most=300))
def test_results_and_advice_are_the_same_without_it(world):
    schema, cases, queries, k = world
    schema = schema | {"solution": "move", "outcome": "won"}
    cases = [
        x | {"move": "uvw"[x["n"] % 3], "won": x["n"] % 5 / 4 if k % 2 else None} for x in cases
    ]

    def answers():
        base = memory(schema, cases)
        found = [*base.retrieve_many(queries, k=k), *base.recommend_many(queries, k=k)]
        return flat([each.to_dict() for each in found])

    fast, plain = both_ways(answers)
    assert list(fast) == list(plain)
    assert fast == pytest.approx(plain, abs=1e-11)


@given(worlds())
def test_a_match_as_plain_values_has_its_attributes_to_the_last_digit(world):
    schema, cases, queries, k = world
    for match in memory(schema, cases).retrieve(queries[1], k=k):
        plain = match.to_dict()
        assert plain["breakdown"] == [row.to_dict() for row in match.breakdown]
        assert plain["reasons"] == [reason.to_dict() for reason in match.reasons]
        plain["breakdown"].clear()
        assert match.to_dict()["breakdown"] == [row.to_dict() for row in match.breakdown]


@needs_compiled
@given(worlds(most=300))
def test_a_batch_that_is_shared_among_threads_answers_as_single_calls_do(monkeypatch, world):
    monkeypatch.setattr(batches, "_CORES", 3)
    monkeypatch.setattr(batches, "_CELLS_A_THREAD", 1)
    monkeypatch.setattr(batches, "_AHEAD", 32)
    schema, cases, queries, k = world
    base = memory(schema | {"solution": "move"}, [x | {"move": "uv"[x["n"] % 2]} for x in cases])
    queries = queries + cases[:40]
    for one, many in ((base.retrieve, base.retrieve_many), (base.recommend, base.recommend_many)):
        singly = flat([one(query, k=k).to_dict() for query in queries])
        assert flat([x.to_dict() for x in pickle.loads(pickle.dumps(many(queries, k=k)))]) == singly


ODD = [None, 0, -0.0, 7, 2**63, 10**400, 1e308, float("nan"), float("inf"), True, "", " Red", "7"]
ODD += ["é", "x" * 200, [1], {"min": 1}, np.float32(0.5), np.nan, np.str_("red"), b"red"]


@needs_compiled
@pytest.mark.parametrize("field", ["x", "colour", "id", "_cbr", "other", 7])
def test_odd_values_are_read_or_refused_the_same_without_it(field):
    for value in ODD:
        record = {"x": 1, "colour": "red", "id": "a"} | {field: value}

        def stored(record=record):
            return [x | {"id": 0} for x in memory(PLAIN, [record]).cases()]

        def asked(record=record):
            base = memory(PLAIN, [{"id": "b", "x": 3, "colour": "red"}])
            return [flat(base.retrieve(record).to_dict()) for _ in range(2)]

        for work in (stored, asked):
            fast, plain = both_ways(work)
            assert fast == plain, value
        assert record == {"x": 1, "colour": "red", "id": "a"} | {field: value}


@needs_compiled
def test_the_chances_of_options_are_the_same_without_it():
    rng = random.Random(0)
    for size in (2, 3, 5, 70) * 5:
        counts = [rng.choice([0, 0, 1, 4.5, 1e6]) for _ in range(size)]
        records = [(count * rng.choice([0, 1, rng.random()]), count) for count in counts]
        fast, plain = both_ways(lambda x=records: calibration.chances_of_best(x, 0.2))
        assert fast == pytest.approx(plain, abs=1e-9)


def test_a_match_is_an_ordinary_object():
    base = memory(PLAIN, [{"id": "a", "x": 1}, {"id": "b", "x": 2, "other": "secret"}])
    match = base.retrieve({"x": 1})[0]
    base.add({"id": "a", "x": 9})
    match.note = match.case["note"] = "mine"
    assert {match: 1}[match] == 1
    assert match != copy.copy(match)
    assert b"secret" not in pickle.dumps(match)
    for copied in (copy.copy(match), copy.deepcopy(match), pickle.loads(pickle.dumps(match))):
        assert (copied.note, copied.case) == ("mine", {"id": "a", "x": 1, "note": "mine"})
        assert copied.breakdown[0].value == 1


@pytest.mark.filterwarnings("error")
def test_a_users_measure_is_asked_anew_each_time_and_may_divide_by_zero():
    def mine(asked, column):
        return np.nan_to_num(np.zeros(len(column)) / 0) + levels.pop()

    schema, levels = {"features": {"c": {"type": "categorical", "measure": "mine"}}}, [0.7, 0.2]
    base = memory(schema, [{"c": "a"}], measures={"mine": mine})
    assert [base.retrieve({"c": "a"})[0].score for _ in range(2)] == [0.2, 0.7]
