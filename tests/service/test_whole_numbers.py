"""Godot's JSON writes every number as a float, so 2.0 must do wherever 2 does."""

import pytest

from cbr.frontend import json_schema
from cbr.service.operations import OPERATIONS
from tests.samples import X, memory
from tests.service.clients import client

SCHEMA = {"solution": "move", "outcome": "won", "features": {"x": X}}
CASES = [{"id": at, "x": at / 2, "move": "ab"[at > 5], "won": at % 2} for at in range(12)]
REQUIRED = {
    "query": {"x": 1},
    "queries": [{"x": 1}],
    "record": {"id": 20, "x": 1, "move": "a"},
    "steps": [{"id": 20, "x": 1, "move": "a", "won": 1}],
    "key_a": {"id": 1},
    "key_b": {"id": 2},
    "solution": "b",
    "judgments": {"1": {"2": 1}},
}


def whole_keys(operation):
    described = json_schema(operation.shape).get("properties", {})
    return [name for name, each in described.items() if each.get("type") == "integer"]


def without_timings(reply):
    if isinstance(reply, dict):
        return {name: without_timings(x) for name, x in reply.items() if name != "timings"}
    return list(map(without_timings, reply)) if isinstance(reply, list) else reply


ROUTES = [name for name, operation in OPERATIONS.items() if whole_keys(operation)]


@pytest.mark.parametrize(
    "route", [x if x == "retrieve" else pytest.param(x, marks=pytest.mark.slow) for x in ROUTES]
)
def test_a_whole_float_does_what_the_integer_does(route):
    def post(number):
        base, operation = memory(SCHEMA, CASES), OPERATIONS[route]
        body = {name: value for name, value in REQUIRED.items() if name in operation.keys}
        if route == "feedback":
            body |= {"key": base.recommend({"x": 1}, log=True).key, "reward": 1}
        if route == "evaluate_retrieval":
            del body["queries"]
        if route == "to_onnx":
            body |= {"metadata": True, "learning": True}
        body |= dict.fromkeys(whole_keys(operation), number)
        reply = client(base).post(f"/v1/{route}", json=body)
        return reply.status_code, len(base), route == "feedback" or without_timings(reply.json())

    expected = post(2)
    assert expected[0] == 200
    assert post(2.0) == expected
    assert post(2.5)[0] == post(True)[0] == 400


def test_a_whole_float_does_not_slip_past_a_limit():
    service = client(memory(SCHEMA, CASES))
    for route, body in (("evaluate", {"tune": True, "folds": 11.0}), ("sample", {"limit": 1e4})):
        assert "past the limit" in service.post(f"/v1/{route}", json=body).json()["error"]
