"""Storing and scoring, with values worked out by hand. Many are faults of other engines."""

import datetime as dt
import json
import math

import numpy as np
import pytest

import cbr
from tests.samples import PLAIN, TENANTS, WORD, X, ids, memory, scores


def test_a_tenant_with_no_cases_gets_nothing(make):
    assert not make(TENANTS, {"tenant": "a", "x": 1}).retrieve({"tenant": "b", "x": 1})


def test_two_tenants_may_use_one_id(make):
    base = make(TENANTS, [{"tenant": tenant, "id": 7, "x": 1} for tenant in "ab"])
    assert base.delete({"tenant": "a", "id": "7"})
    assert not base.delete({"tenant": "a", "id": "7"})
    assert base.cases() == [{"tenant": "b", "id": 7, "x": 1}]


def test_adding_an_id_again_replaces_and_records_without_ids_stay_distinct(make):
    base = make(PLAIN, [{"id": 7, "x": 1}, {"x": 2}, {"x": 2}])
    assert scores(base.retrieve({"x": 2}, k=99)) == [1, 1, 0.9]
    assert base.add({"id": 7.0, "x": 4}) == ["7"]
    assert scores(base.retrieve({"x": 2}, k=99)) == [1, 1, 0.8]


def test_awkward_names_and_values_come_back_untouched(make):
    case = {'a."b"': True, "id": 2**70, "x": 0.1 + 0.2, "more": {"ü": [None, 1e-310, "\0"]}}
    base = make({"identity": ['a."b"'], "features": {"x": X}}, case)
    assert base.get(case) == base.retrieve(case)[0].case == case


def test_a_missing_value_never_beats_a_match_nor_moves_the_others(make):
    base = make(
        PLAIN, [{"id": "a", "colour": "red", "x": math.nan}, {"id": "b", "colour": "red", "x": 5}]
    )
    result = base.retrieve({"x": 5, "colour": "RED "})
    assert [(m.id, m.score, m.coverage) for m in result] == [("b", 1, 1), ("a", 0.5, 0.5)]


def test_features_that_the_query_omits_leave_both_sums(make):
    base = make({"features": dict.fromkeys("abcde", X)}, dict.fromkeys("abcde", 3))
    assert scores(base.retrieve({"a": 3, "b": 3, "c": None, "d": math.nan})) == [1]


def test_an_ignored_missing_value_leaves_both_sums(make):
    schema = {"features": dict.fromkeys("abc", WORD | {"missing": "ignore"})}
    assert scores(make(schema, {"a": 1, "b": 2}).retrieve(dict.fromkeys("abc", 1))) == [0.5]


def test_the_breakdown_and_reasons_show_each_share(make):
    base = make(PLAIN, {"id": 1, "colour": "red", "x": 5})
    match = base.retrieve({"colour": "red", "x": 0}, weights={"colour": 3}).to_dict()["matches"][0]
    assert match["score"] == 0.875
    assert [list(row.values()) for row in match["breakdown"]] == [
        ["feature", "x", 0.5, 0.25, 0.125],
        ["feature", "colour", 1, 0.75, 0.75],
    ]
    assert match["reasons"] == [
        {"code": "exact_match", "weight": 0.75 / 0.875, "context": {"fields": ["colour"]}},
        {"code": "close_value", "weight": 0.125 / 0.875, "context": {"fields": ["x"]}},
    ]


def test_fifty_small_features_still_give_a_reason():
    case = {f"f{at}": 1 for at in range(50)}
    (reason,) = memory({"features": dict.fromkeys(case, X)}, case).retrieve(case)[0].reasons
    assert (reason.code, len(reason.context["fields"])) == ("exact_match", 50)


def test_a_constant_column_is_equal_or_not(make):
    base = make(cbr.Schema.infer([{"x": 7}] * 2), {"x": 7})
    assert scores(base.retrieve({"x": 7})) == [1]
    assert scores(result := base.retrieve({"x": 8})) == [0]
    assert "Every score is 0" in result.warnings[0]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"size": 42}, "b"),
        ({"x": {"not_in": [1]}}, "b"),
        ({"x": {"ne": 1, "or_missing": True}}, "bc"),
        ({"x": {"gt": 0, "lte": 1}}, "a"),
        ({"colour": ["RED", "pink"]}, "a"),
        ({"day": {"lt": dt.date(2025, 2, 1)}}, "a"),
        ({"id": "c"}, "c"),
    ],
)
def test_where(make, where, expected):
    cases = [
        {"id": "a", "x": 1, "colour": "red", "day": "2025-01-31"},
        {"id": "b", "x": 5, "size": 42.0, "day": "2025-02-01"},
        {"id": "c", "colour": "blue"},
    ]
    assert ids(make(PLAIN, cases).retrieve({"x": 1}, where=where)) == list(expected)


def test_a_batch_with_one_bad_record_stores_nothing(make):
    base = make(PLAIN)
    with pytest.raises(cbr.InputError, match='Record 3001: x is "many", not a number'):
        base.add({"x": "many" if at == 3000 else 1} for at in range(3001))
    assert len(base) == 0


def test_editing_a_record_or_a_returned_case_leaves_the_store(make):
    base = make(PLAIN, record := {"id": 1, "x": 1, "list": [1]})
    for case in (record, base.get(record), base.retrieve({"x": 1})[0].case, base.cases()[0]):
        case["list"].append(2)
    assert base.retrieve({"x": 1})[0].case == base.get(record) == {"id": 1, "x": 1, "list": [1]}


def test_drop_removes_one_partition_with_its_outcomes(make):
    base = make(TENANTS, cases := [{"tenant": tenant, "id": 1, "x": 1} for tenant in "ab"])
    base.record_outcome(cases[0], 1)
    assert len(base.retrieve({"tenant": cbr.ANY, "x": 1})) == 2
    assert base.drop({"tenant": "a"}) == 1
    assert [match.case for match in base.retrieve({"tenant": cbr.ANY, "x": 1})] == cases[1:]
    base.add(cases[0])
    assert base.outcomes(cases[0]) == []


@pytest.mark.parametrize("stray", [{"id": "1"}, {"x": 1}, {"tennant": "a"}, {7: None}])
@pytest.mark.parametrize("call", ["drop", "cases", "audit"])
def test_a_key_that_is_no_identity_field_is_refused_and_nothing_is_deleted(call, stray):
    base = memory(TENANTS, [{"tenant": "a", "id": id, "x": 1} for id in "12"])
    with pytest.raises(cbr.InputError, match=f"Unknown identity field .?{next(iter(stray))}"):
        getattr(base, call)({"tenant": "a"} | stray)
    assert len(base) == 2


def test_a_new_schema_applies_to_stored_cases(make):
    base = make(PLAIN, {"x": 5, "size": 2})
    assert scores(base.retrieve({"x": 0})) == [0.5]
    base.set_schema({"features": {"x": X | {"range": [0, 20]}, "size": X | {"weight": 3}}})
    assert scores(base.retrieve({"x": 0, "size": 2})) == [(0.75 + 3) / 4]
    with pytest.raises(cbr.InputError, match="cbr migrate"):
        base.set_schema(TENANTS)


def test_a_whole_case_is_a_query_and_its_plan_asks_it_again(make):
    base = make(
        TENANTS | {"solution": "move"},
        case := {"tenant": "a", "id": 1, "x": 2, "move": "go", "extra": 1},
    )
    told = json.loads(json.dumps(base.retrieve(case, k=3).to_dict()))
    assert told["plan"]["ignored"] == ["id", "move", "extra"]
    assert (
        base.retrieve(told["plan"]["query"], **told["plan"]["ranking"]).to_dict()["matches"]
        == told["matches"]
    )


@pytest.mark.parametrize(
    ("query", "keywords", "message"),
    [
        ({"x": "many"}, {}, 'x is "many", not a number'),
        ({"x": math.inf}, {}, "not a finite number"),
        ({"x": True}, {}, "x is true, not a number"),
        ({"x": 1, "tenant": None}, {}, 'lacks the identity field "tenant"'),
        ({"color": "red"}, {}, 'Did you mean "colour"'),
        ({"x": 1}, {"weights": {"colur": 1}}, 'Did you mean "colour"'),
        ({"x": 1}, {"weights": {"x": -1}}, "weights.x is -1, not a number of 0 or more"),
        ({"x": 1}, {"weights": {"x": 0}}, "Give one a weight above 0"),
        ({}, {}, "nothing to score"),
        ({"x": {"min": 2, "max": 1}}, {}, "Swap them"),
        ({"x": 1}, {"k": 0}, "k is 0"),
        ({"x": 1}, {"k": 10**6}, "limit of 100,000"),
        ({"x": 1}, {"where": {"x": {"lower": 1}}}, 'Unknown operator "lower"'),
        ({"x": 1}, {"text": "cat"}, "no text to search"),
    ],
)
def test_a_bad_query_is_told_the_place_the_value_and_the_fix(query, keywords, message):
    with pytest.raises(cbr.InputError, match=message):
        memory(TENANTS).retrieve({"tenant": "a"} | query, **keywords)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"notes": "x" * 1_000_001}, "1,000,000 characters"),
        (dict.fromkeys("abcde", "x" * 900_000), "4,000,000 bytes"),
        ({"id": "x" * 1001}, "1,000 characters"),
        ({"deep": json.loads("[" * 40 + "]" * 40)}, "32 levels"),
        ({"steps": ["a"] * 10_001}, "10,000 items"),
        ({"thing": object()}, "JSON cannot hold"),
        ({"_cbr": 1}, "reserved"),
    ],
)
def test_a_record_past_a_limit_is_refused_by_name(record, message):
    with pytest.raises(cbr.InputError, match=message):
        memory({"features": {"steps": {"type": "sequence"}}}, record)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_and_numpy_values_are_records(library):
    frame = pytest.importorskip(library).DataFrame(
        {"id": [1, 2], "x": [1.5, None], "at": [dt.datetime(2025, 3, 1, 9), None]}
    )
    base = memory(PLAIN, frame)
    base.add({"id": np.int64(3), "x": np.float32(2), "at": np.datetime64("2025-03-02")})
    assert base.cases() == [
        {"id": 1, "x": 1.5, "at": "2025-03-01T09:00:00"},
        {"id": 2, "x": None, "at": None},
        {"id": 3, "x": 2, "at": "2025-03-02"},
    ]
