import random

import pytest

import cbr
from tests.samples import WORD, X, memory

FEATURES = {"x": X, "y": X, "colour": WORD, "tags": {"type": "tags"}}
SCHEMA = {"features": FEATURES, "solution": "move", "outcome": "won", "time": "at"}


def situation(rng):
    numbers = {name: rng.uniform(0, 10) for name in "xy"}
    return numbers | {"colour": rng.choice("rgb"), "tags": rng.sample("abcdef", 2)}


def test_each_period_has_its_counts_and_its_expected_and_earned_reward():
    base = memory(SCHEMA, [{"x": 1, "move": "u", "won": 1, "at": "2025-01-01"}] * 3)
    days = ["2025-03-03", "2025-03-09", "2025-03-09", "2025-04-08"]
    advice = base.recommend_many([{"x": 1, "at": day} for day in days], log=True)
    base.recommend({"x": 9, "at": days[-1]}, max_novelty=0.5, log=True)
    base.feedback(advice[0].key, 1)
    base.feedback(advice[1].key, 0)
    base.feedback(advice[2].key, 0.5, solution="v")
    report = base.monitor()
    assert report.to_dict()["periods"] == [
        {"start": "2025-03-03", "decisions": 3, "abstentions": 0, "novelty": 0, "feedback": 3}
        | {"reward": 0.5, "expected_reward": 0.875, "calibration_error": 0.375},
        {"start": "2025-04-07", "decisions": 2, "abstentions": 1, "novelty": 0.5, "feedback": 0}
        | dict.fromkeys(("reward", "expected_reward", "calibration_error")),
    ]
    assert (report.total.decisions, base.monitor(since="2025-04-01").total.decisions) == (5, 2)
    assert list(report.to_frame()["decisions"]) == [3, 2]
    with pytest.raises(cbr.InputError, match="since is 3, which is a tick"):
        base.monitor(since=3)
    assert memory(SCHEMA).monitor().periods == []


@pytest.mark.parametrize("cases", [0, 500])
@pytest.mark.parametrize(
    "shift", [{}, {"x": 9}, {"colour": "new"}, {"tags": ["y", "z"], "y": 0}], ids=str
)
def test_drift_names_the_features_that_have_moved_and_no_others(shift, cases):
    rng = random.Random(0)
    base = memory(SCHEMA, [situation(rng) | {"move": "u", "at": 0} for _ in range(cases)])
    for tick in range(200):
        query = situation(rng) | (shift if tick >= 100 else {}) | {"at": tick}
        base.feedback(base.recommend(query, among=["u"], log=True).key, 1)
    report = base.monitor()
    assert (set(report.drifted), len(report.drift)) == (set(shift), 4)
    assert [period.start for period in report.periods] == list(range(0, 200, 10))
