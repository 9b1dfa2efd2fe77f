"""What a search gives back. tests/contract has its scores against plain loops."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given

from tests.contract.test_properties import worlds
from tests.samples import PLAIN, memory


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
