import random

import numpy as np
import pytest

import cbr
from tests.samples import WORD, memory, scores

SCALE = {"type": "numeric", "knots": [0, 10, 100], "places": [0, 0.5, 0.8]}


@pytest.mark.parametrize(
    ("keys", "asked", "stored", "expected"),
    [
        ({}, 5, 55, 1 - (0.65 - 0.25)),
        ({"smooth": 0.5}, 5, 55, 1 - 0.5 * 0.4 - 0.5 * 0.4**2),
        ({}, 100, 130, 1 - 0.3),
        ({}, 1e9, 100, 0),
        ({}, {"min": 10}, 5, 1 - 0.25),
        ({}, {"min": 10}, 1e9, 1),
        ({"never": [-1]}, -1, 10, 1 - 0.5),
        ({"never": [-1]}, 1e9, -1, 1 - 0.1),
        ({"never": [-1]}, -1, -1, 1),
    ],
)
def test_similarity_falls_with_the_distance_between_places(keys, asked, stored, expected):
    base = memory({"features": {"x": SCALE | keys}}, {"x": stored})
    assert scores(base.retrieve({"x": asked})) == [pytest.approx(expected)]


@pytest.mark.parametrize(
    "keys", [{"knots": [0, 0, 1]}, {"places": [0, 1]}, {"places": [0, 1, 0.5]}]
)
def test_knots_and_places_must_rise_together(keys):
    with pytest.raises(cbr.InputError, match=f"features.x.{next(iter(keys))}"):
        cbr.Schema.load({"features": {"x": SCALE | keys}})


def test_the_scan_finds_the_true_top_as_labels_and_outliers_arrive():
    rng, table = random.Random(0), {"a": {"b": 0.3, "new": 0.99}}
    features = {"x": SCALE | {"smooth": 0.5, "never": [-1]}, "kind": WORD | {"table": table}}
    cases = [{"x": rng.choice([-1, rng.uniform(0, 100)]), "kind": "b"} for _ in range(4000)]
    base = memory({"features": features}, cases)
    for x in (3, -1, 250, -40):
        for _ in range(2):
            everything = np.sort(scores(base.retrieve({"x": x, "kind": "a"}, k=5000)))[::-1]
            assert scores(base.retrieve({"x": x, "kind": "a"})) == everything[:5].tolist()
            base.add({"x": x + 9, "kind": "new"})
