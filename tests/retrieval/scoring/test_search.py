"""What a search gives back. tests/contract has its scores against plain loops."""

import collections
import copy
import pickle

import numpy as np
import pytest
from hypothesis import given

import cbr
from tests.contract.test_properties import worlds
from tests.samples import PLAIN, X, ids, memory, scores


@given(worlds())
def test_a_match_as_plain_values_has_its_attributes_to_the_last_digit(world):
    schema, cases, queries, k = world
    for match in memory(schema, cases).retrieve(queries[1], k=k):
        plain = match.to_dict()
        assert plain["breakdown"] == [row.to_dict() for row in match.breakdown]
        assert plain["reasons"] == [reason.to_dict() for reason in match.reasons]
        plain["breakdown"].clear()
        assert match.to_dict()["breakdown"] == [row.to_dict() for row in match.breakdown]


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


def test_a_never_that_comes_after_the_cells_were_cut_is_still_found(scanned):
    schema = {"features": {"x": {"type": "numeric", "range": [0, 10], "never": [-1]}}}
    base = memory(schema, [{"x": 100 + at} for at in range(300)] + [{"x": 7}] * 30)
    base.retrieve({"x": 10})
    base.add({"id": "never", "x": -1})
    assert ids(base.retrieve({"x": 10}, k=1)) == ["never"]


def test_a_users_measure_may_ask_the_same_base():
    def mine(asked, column):
        base.retrieve({"x": 9})
        return np.ones(len(column))

    schema = {"features": {"c": {"type": "categorical", "measure": "mine"}, "x": X}}
    cases = [{"id": at, "c": f"c{at}", "x": at / 300} for at in range(3000)]
    base = memory(schema, cases, measures={"mine": mine})
    found = base.retrieve({"c": "a", "x": 1}, k=1)
    assert (ids(found), found[0].breakdown[1].similarity) == (["300"], 1)


def test_a_costly_measure_is_spared_the_cases_that_other_features_rule_out():
    def mine(asked, column):
        given.append(len(column))
        return np.ones(len(column))

    schema = {"features": {"c": {"type": "categorical", "measure": "mine", "weight": 0.01}, "x": X}}
    cases, given = [{"c": f"c{at}", "x": at / 500} for at in range(5000)], []
    memory(schema, cases, measures={"mine": mine}).retrieve({"c": "c1", "x": 5})
    assert 0 < sum(given) < 1000


@pytest.mark.parametrize("signal", [0.05, 3, -0.5])
def test_signals_are_bounded_with_the_features(scanned, signal):
    rng = np.random.default_rng(0)
    drawn = rng.random((1500, 3))
    schema = {"salience": "s", "features": {"x": X, "y": X}}
    cases = [{"x": 10 * x, "y": 10 * y, "s": s} for x, y, s in drawn.tolist()]
    found = memory(schema, cases).retrieve(
        {"x": 2, "y": 7}, k=5, rerank={"relevance": 1, "salience": signal}
    )
    every = 1 - np.abs(drawn[:, :2] - [0.2, 0.7]).mean(1) + signal * drawn[:, 2]
    assert scores(found) == pytest.approx(np.sort(every)[::-1][:5] / (1 + max(signal, 0)))


ODD = [0, -0.0, 7, 2**63, 10**400, 1e308, float("inf"), True, "", " Red", "7", "é", "x" * 200]
ODD += [[1], [1.5, 2], [1.5, float("inf")], [1.5, None], ["a", True], [[1]], {"min": 1}, b"red"]


@pytest.mark.parametrize("field", ["x", "colour", "at", "tags", "id", "_cbr", "other", 7])
def test_the_quick_look_at_a_record_agrees_with_the_full_check(field):
    """A mapping that is no dict gets no quick look."""
    more = {"at": {"type": "position", "reach": 1}, "tags": {"type": "tags"}}
    schema = {"features": PLAIN["features"] | more}

    def stored(record):
        try:
            return [case | {"id": 0} for case in memory(schema, [record]).cases()]
        except cbr.InputError as error:
            return str(error)

    for value in ODD:
        record = {"x": 1, "colour": "red", "id": "a"} | {field: value}
        assert stored(record) == stored(collections.OrderedDict(record)), value


def test_a_result_keeps_the_query_as_it_was_asked():
    base = memory({"features": {"at": {"type": "position", "reach": 9}}}, [{"at": [0, 0]}])
    query = {"at": [3.0, 4.0]}
    found = base.retrieve(query)
    query["at"][0] = 9.0
    assert found.plan.query == {"at": [3.0, 4.0]}


@pytest.mark.parametrize(
    "feature",
    [
        {"type": "sequence"},
        {"type": "sequence", "prefix": True},
        {"type": "objects", "features": {"x": X}},
        {"type": "tags"},
    ],
)
def test_two_empty_lists_score_as_their_breakdown_says(feature):
    base = memory({"features": {"items": feature}}, [{"id": "empty", "items": []}])
    (match,) = base.retrieve({"items": []})
    assert (match.score, match.breakdown[0].similarity) == (1, 1)


def test_a_value_one_period_on_is_an_exact_match():
    base = memory({"features": {"hour": {"type": "numeric", "period": 24}}}, [{"hour": 24.1}])
    assert base.retrieve({"hour": 0.1})[0].reasons[0].code == "exact_match"


@pytest.mark.filterwarnings("ignore:Record 1 has nothing")
def test_warming_quantises_the_columns_though_the_first_case_has_no_features():
    base = memory(PLAIN, [{"id": "blank"}, *({"x": at / 300} for at in range(3000))])
    base.warm()
    assert base._engine.cache.view(())._quantised is not None
