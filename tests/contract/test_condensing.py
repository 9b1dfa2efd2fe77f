"""A full partition condenses the case that the plain-loop oracle picks, into the same case."""

import random
import warnings

import pytest

from tests.contract import random_cases
from tests.contract.advice_oracle.cases import read_case
from tests.contract.condensing_oracle import Partition
from tests.samples import X, memory, slow

pytestmark = pytest.mark.filterwarnings("ignore:The partition stays above its capacity")
SEEDS = [0, 1, *(slow(seed) for seed in range(2, 14))]
LINE = {"solution": "move", "features": {"x": {"type": "numeric", "range": [0, 64]}}, "reuse": {}}


def contents(cases):
    return {case.id: (case.count, sorted(x.reward for x in case.outcomes)) for case in cases}


def check(schema, stored, arriving, capacity, make=memory, **keywords):
    """Retain the records one by one, and compare the cases after each. Give the oracle's."""
    base, expected = make(schema, stored), Partition(schema, stored)
    for record in arriving:
        key = base.retain(record, capacity=capacity, **keywords)
        assert key == {"id": expected.retain(record, capacity, **keywords)}
        cases = [read_case(schema, each) for each in base.cases(history=True)]
        assert contents(cases) == contents(expected.cases), record
    return expected


def random_schema(rng, **reuse):
    schema = random_cases.schema(rng, **reuse)
    # The oracle counts a missing value as unlike. The engine does so only for these settings.
    schema["features"]["y"] = schema["features"]["y"] | {"missing": rng.choice([0, "ignore"])}
    return schema


def make_numeric(rng, schema, records):
    """The counts differ, for the engine lets rounding settle a tie between two such cases."""
    random_cases.make_numeric(rng, schema, records, slope=1, noise=5)
    for record, count in zip(records, rng.sample(range(1000, 4000), len(records)), strict=True):
        record.setdefault("_cbr", {"outcomes": []})["count"] = count


def assert_both_old_and_new_cases_went(partition, stored, arriving):
    kept = {case.id for case in partition.cases}
    assert {record["id"] for record in stored} - kept
    assert {record["id"] for record in arriving} - kept
    assert {record["id"] for record in arriving} & kept


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_case_goes_into_the_nearest_of_its_class(seed):
    rng = random.Random(seed)
    schema, records = random_schema(rng), random_cases.records(rng, 45)
    partition = check(schema, records[:10], records[10:], capacity=12)
    assert len(partition.cases) == 12
    assert_both_old_and_new_cases_went(partition, records[:10], records[12:])


@pytest.mark.parametrize("seed", SEEDS)
def test_cases_that_earn_alike_are_condensed_first(seed):
    rng = random.Random(seed)
    schema = random_schema(rng, reward_range=[[0, 1], [-2, 6]][seed % 2])
    records = random_cases.records(rng, 45)
    random_cases.add_outcomes(rng, schema, records, share=0.85)
    partition = check(schema, records[:12], records[12:], capacity=12)
    assert_both_old_and_new_cases_went(partition, records[:12], records[12:])


@pytest.mark.parametrize("seed", SEEDS)
def test_near_duplicates_merge_and_distinct_fields_keep_cases_apart(seed):
    rng = random.Random(seed)
    schema, records = random_schema(rng, distinct=["patch"]), random_cases.records(rng, 40)
    random_cases.add_outcomes(rng, schema, records)
    partition = check(schema, [], records, capacity=14, threshold=0.8)
    patches = {record["id"]: record["patch"] for record in records}
    assert all(patches[id] == patches[other] for id, other in partition.absorbed_by.items())
    assert len(partition.absorbed_by) >= 26


@pytest.mark.parametrize("seed", SEEDS)
def test_a_tie_goes_against_the_newer_case_and_into_the_first_by_id(seed):
    rng = random.Random(seed)
    places = rng.sample(range(0, 64, 2), 30)
    ids = rng.sample(range(100), 30)
    records = [{"id": f"c{id:02}", "x": x, "move": "go"} for id, x in zip(ids, places, strict=True)]
    assert len(check(LINE, [], records, capacity=14).absorbed_by) == 16


@pytest.mark.parametrize("seed", SEEDS)
def test_a_lower_capacity_condenses_many_cases_in_one_call(seed):
    rng = random.Random(seed)
    schema, records = random_schema(rng), random_cases.records(rng, 25)
    random_cases.add_outcomes(rng, schema, records, share=0.7)
    assert len(check(schema, records[:-1], records[-1:], capacity=8).cases) == 8


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("rated", [False, True])
def test_a_numeric_solution_goes_into_a_case_that_is_near_in_both_ways(seed, rated):
    rng = random.Random(seed)
    schema = random_schema(rng, distinct=["patch"] if seed % 2 else [])
    records = random_cases.records(rng, 40)
    make_numeric(rng, schema, records)
    random_cases.add_outcomes(rng, schema, records, share=0.8 if rated else 0)
    partition = check(schema, records[:16], records[16:], capacity=16)
    assert_both_old_and_new_cases_went(partition, records[:16], records[16:])


def test_cases_that_share_a_numeric_solution_go_before_any_others():
    schema = LINE | {"reuse": {"type": "numeric"}}
    points = {"a": (0, 1.5), "b": (60, 1.5), "c": (30, 9.5), "d": (32, 9.51)}
    records = [{"id": id, "x": x, "move": move} for id, (x, move) in points.items()]
    assert check(schema, [], records, capacity=3).absorbed_by == {"b": "a"}


def test_of_two_numeric_cases_that_tie_the_one_with_the_lower_solution_goes():
    schema = LINE | {"reuse": {"type": "numeric"}}
    points = {"a": (0, 1.5), "b": (60, 8.5), "c": (2, 0.5)}
    records = [{"id": id, "x": x, "move": move} for id, (x, move) in points.items()]
    assert check(schema, [], records, capacity=2).absorbed_by == {"c": "a"}
    assert check(schema, [], records[::-1], capacity=2).absorbed_by == {"c": "a"}


@pytest.mark.parametrize(("between", "found"), [(31, True), (32, False)])
def test_an_absorbing_case_is_sought_among_the_32_nearest_numeric_solutions(between, found):
    schema = {"solution": "move", "features": {"x": X}, "reuse": {"type": "numeric"}}
    heavy = {"_cbr": {"count": 10**6, "outcomes": []}}
    stored = [{"id": f"c{n}", "x": 5 + n / 8, "move": 1.5 + n} | heavy for n in range(between)]
    stored.append({"id": "alike", "x": 0, "move": 50.5} | heavy)
    stored.append({"id": "far", "x": 10, "move": 1000.5} | heavy)
    new = {"id": "new", "x": 0, "move": 0.5}
    partition = check(schema, stored, [new], capacity=len(stored))
    assert partition.absorbed_by == {"new": "alike" if found else "c0"}


def test_the_last_case_of_a_class_stays():
    records = [{"id": move, "x": 1, "move": move} for move in random_cases.MOVES]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert len(check(LINE, [], records, capacity=2).cases) == 3
    assert "stays above its capacity" in str(caught[0].message)


@pytest.mark.parametrize("numeric", [False, slow(True)])
def test_every_backend_condenses_the_same_cases(make, numeric):
    rng = random.Random(0)
    schema, records = random_schema(rng), random_cases.records(rng, 12)
    random_cases.add_outcomes(rng, schema, records)
    if numeric:
        make_numeric(rng, schema, records)
    assert len(check(schema, records[:6], records[6:], capacity=6, make=make).cases) == 6
