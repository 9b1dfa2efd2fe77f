import math

import numpy as np
import pytest

import cbr
from tests.samples import memory

N = {"type": "numeric", "range": [0, 10]}
TREE = {
    "type": "categorical",
    "taxonomy": {"europe": {"german": ["audi", "bmw"], "french": ["renault"]}, "asia": ["kia"]},
}
TABLE = {"type": "categorical", "table": {"van": {"bus": 0.8}}}


def similarity(keys, asked, stored, **keywords):
    (match,) = memory({"features": {"f": keys}}, {"f": stored}, **keywords).retrieve({"f": asked})
    assert match.breakdown[0].similarity == pytest.approx(match.score)
    return match.score


@pytest.mark.parametrize(
    ("keys", "asked", "stored", "expected"),
    [
        (N, 2, 15, 0),
        (N, {"min": 2, "max": 4}, 7, 0.7),
        (N | {"measure": "exponential"}, 0, 10, 0.25),
        (N | {"measure": "gaussian"}, 0, 10, 1 / 16),
        (N | {"measure": "sigmoid", "steepness": 10}, 0, 7, 1 / (1 + math.exp(2))),
        (N | {"measure": "step", "reach": 2}, 5, 7, 1),
        (N | {"measure": "step", "reach": 2}, 5, 7.1, 0),
        (N | {"reach": {"below": "inf", "above": 4}}, 5, 0, 1),
        (N | {"reach": {"below": "inf", "above": 4}}, 5, 6, 0.75),
        (N | {"never": [-1, 0]}, -1, 0, 1),
        (N | {"never": [-1, 0]}, 9, -1, 0.8),
        (N | {"never": [-1, 0]}, 0, 1, 0),
        ({"type": "numeric", "period": 360}, 350, 10, 1 - 20 / 180),
        ({"type": "numeric", "period": 24}, {"min": 22, "max": 2}, 1, 1),
        ({"type": "numeric", "knots": [0, 1, 10, 100, 1000]}, 1, 55, 1 - 1.5 / 4),
        ({"type": "date", "reach": 10}, "2025-03-01", "2025-02-27T12:00", 0.85),
        ({"type": "boolean"}, True, "Yes", 1),
        ({"type": "categorical"}, "Café", " CAFE\u0301", 1),
        ({"type": "categorical", "case_sensitive": True}, "a", "A", 0),
        (TABLE, "bus", "van", 0.8),
        (TABLE | {"symmetric": False}, "bus", "van", 0),
        ({"type": "categorical", "levels": ["S", "M", "L", "XL"]}, "s", "M", 2 / 3),
        (TREE, "audi", "bmw", 4 / 6),
        (TREE, "audi", "renault", 2 / 6),
        (TREE, "german", "bmw", 4 / 5),
        (TREE, "audi", "kia", 0),
        ({"type": "text", "measure": "fuzzy"}, "Kitten", "sitting", 8 / 13),
        ({"type": "text", "measure": "fuzzy"}, "yes", "yet", 2 / 3),
        ({"type": "tags"}, ["a", "b"], "B, c, d", 1 / 4),
        ({"type": "tags", "measure": "overlap"}, ["a", "b"], ["b", "c", "d"], 1 / 2),
        ({"type": "position", "reach": 20}, [0, 0], [3, 4], 0.75),
        ({"type": "sequence"}, ["a", "b"], ["a", "x", "b", "c"], 0.5),
        ({"type": "sequence", "prefix": True}, ["a", "b"], ["a", "b", "c", "d"], 1),
        ({"type": "series", "reach": 10}, [1, 2, 5], [1, 1, 2, 2, 7], 0.8),
    ],
)
def test_values_worked_out_by_hand(keys, asked, stored, expected):
    assert similarity(keys, asked, stored) == pytest.approx(expected)


def test_your_own_function_is_an_object_and_its_answers_are_checked():
    keys = {"type": "numeric", "measure": "ratio"}
    ratio = {"ratio": lambda query, column: np.minimum(query, column) / np.maximum(query, column)}
    assert similarity(keys, 2, 8, measures=ratio) == 0.25
    with pytest.raises(cbr.InputError, match="Pass it as an object"):
        similarity(keys, 2, 8)
    with pytest.raises(cbr.InputError, match="from 0 to 1"):
        similarity(keys, 2, 8, measures={"ratio": lambda query, column: column})
    with pytest.raises(cbr.InputError, match="Unknown measure"):
        similarity(keys | {"measure": "os.system"}, 2, 8)
