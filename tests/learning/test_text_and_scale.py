"""Tuning on text, and on skewed amounts. The data is simulated."""

import math
import random

import numpy as np
import pytest

import cbr
from tests.samples import X, memory

pytestmark = pytest.mark.filterwarnings("ignore:.* may give the answer away")
TEXT = {"solution": "y", "search": {"fields": ["note"], "bm25": "none"}}


def tickets(size, shares, telling, seed=0):
    """Each word is one of its class's own with the chance `telling`."""
    rng, cases = random.Random(seed), []
    for y in rng.choices(list(shares), list(shares.values()), k=size):
        kinds = [y if rng.random() < telling else rng.choice(list(shares)) for _ in range(8)]
        note = " ".join(f"{kind}{rng.randrange(25)}" for kind in kinds)
        cases.append({"note": note, "x": rng.uniform(0, 10), "y": y})
    return cases


def test_text_alone_is_tuned_and_a_rare_class_is_still_advised():
    shares = {"major": 0.8, "minor": 0.12, "blocker": 0.08}
    train, test = tickets(400, shares, 0.25), tickets(300, shares, 0.25, seed=1)
    tuned = cbr.tune(train, TEXT)
    base, plain = memory(tuned, train), tuned.to_dict()
    del plain["reuse"]["balance"]

    def rare_recall(base):
        rare = [case for case in test if case["y"] != "major"]
        return np.mean([base.recommend(text=case["note"]).solution == case["y"] for case in rare])

    assert rare_recall(base) > rare_recall(memory(plain, train)) + 0.15
    note = test[0]["note"]
    assert sum(x.cases for x in base.recommend(text=note).options) >= tuned.reuse["voters"] > 20
    assert (
        len(base.retrieve(text=note)),
        sum(x.cases for x in base.recommend(text=note, k=3).options),
    ) == (5, 3)


def test_balance_goes_by_support_over_a_power_of_the_share():
    cases = (
        [{"x": 9, "y": "usual"}] * 90 + [{"x": 1, "y": "usual"}] * 6 + [{"x": 1, "y": "rare"}] * 4
    )
    keys = {"solution": "y", "features": {"x": X}}
    # The two are level where 24 to the balance is 1.5, which is at 0.128.
    low, high = (
        memory(keys | {"reuse": {"balance": x}}, cases).recommend({"x": 1}, k=1)
        for x in (0.12, 0.13)
    )
    assert (low.solution, high.solution, "how rare it is" in high.reason) == ("usual", "rare", True)
    assert high.confidence == pytest.approx(1 - low.confidence)


def test_the_texts_share_follows_how_much_it_tells():
    keys, even = TEXT | {"features": {"x": X}}, {"a": 0.5, "b": 0.5}
    assert cbr.tune(tickets(200, even, 0.6), keys).ranking["vector_weight"] >= 0.7
    cases = [x | {"y": "ab"[int(x["x"]) % 4 < 2]} for x in tickets(200, even, 0)]
    tuned = cbr.tune(cases, keys)
    assert tuned.ranking["vector_weight"] == 0
    advice = memory(tuned, cases).recommend({"x": 4.9, "note": cases[0]["note"]})
    assert (advice.solution, advice.warnings) == ("b", [])


@pytest.mark.parametrize("better", ["dense", "bm25"])
def test_the_leg_that_tells_gets_the_weight(better):
    rng = random.Random(0)
    cases = tickets(200, {"a": 0.5, "b": 0.5}, 0.4 * (better == "bm25"))
    for case in cases:
        side = (1 if case["y"] == "a" else -1) * (better == "dense")
        case["vector"] = [side + rng.gauss(0, 1), *(rng.gauss(0, 1) for _ in range(5))]
    ranking = cbr.tune(cases, TEXT | {"search": TEXT["search"] | {"vector": "vector"}}).ranking
    assert (ranking["fusion"], ranking["leg_weights"][better] >= 0.75) == ("convex", True)


def test_features_are_tuned_though_the_texts_encoder_fails():
    def broken(texts):
        raise OSError("no model")

    keys = {"solution": "y", "features": {"x": X}, "search": {"fields": ["note"], "dense": "mine"}}
    with pytest.warns(UserWarning, match="text's settings were not tuned"):
        tuned = cbr.tune(tickets(40, {"a": 1, "b": 1}, 0), keys, encoders={"mine": broken})
    assert tuned.features["x"].weight == 10


def houses(size, price, seed=0):
    rng = random.Random(seed)
    cases = [{"x": rng.uniform(0, 10), "z": rng.uniform(0, 10)} for _ in range(size)]
    return [case | {"y": price(case, rng)} for case in cases]


PRICED = {"solution": "y", "features": {"x": X, "z": X}}


def test_prices_that_differ_by_shares_get_a_log_scale_and_stay_explained():
    def price(case, rng):
        return 1000 * math.exp(0.3 * case["x"] + 0.2 * case["z"] + rng.gauss(0, 0.25))

    train, test = houses(400, price), houses(300, price, seed=1)
    tuned = cbr.tune(train, PRICED)
    assert tuned.reuse["log_offset"] > 0
    advice, truth = memory(tuned, train).recommend_many(test), np.array([x["y"] for x in test])
    low, high = np.array([each.interval for each in advice]).T
    estimates = np.array([each.solution for each in advice])
    for half in (estimates < np.median(estimates), estimates >= np.median(estimates)):
        assert 0.83 < np.mean(((low <= truth) & (truth <= high))[half]) < 0.97
    assert estimates.mean() == pytest.approx(truth.mean(), rel=0.04)
    for each in advice[:20]:
        assert math.fsum(x.value for x in each.contributions) == pytest.approx(each.solution)
        assert math.fsum(x.weight * x.adjusted for x in each.comparables) == pytest.approx(
            each.solution
        )
        assert all(x.value == x.case["y"] for x in each.comparables)


def test_a_log_scale_estimates_the_mean_of_the_log_normal():
    cases = houses(60, lambda case, rng: math.exp(case["x"] / 3 + rng.gauss(0, 0.3)) - 1)
    cases = [case | {"y": max(case["y"], 0)} for case in cases]
    logs = [case | {"y": math.log(case["y"] + 2) - 9} for case in cases]
    query = {"x": 5, "z": 5}
    on_logs = memory(PRICED, logs).recommend(query)
    advice = memory(PRICED | {"reuse": {"log_offset": 2}}, cases).recommend(query)
    deviation = (on_logs.interval[1] - on_logs.solution) / 1.645 / (1 + 2 / 48)
    assert advice.solution == pytest.approx(math.exp(on_logs.solution + 9 + deviation**2 / 2) - 2)


def test_skewed_amounts_that_are_sums_keep_a_linear_scale():
    def price(case, rng):
        return 60 + 900 * (case["x"] > 8.5) + 10 * case["z"] + rng.gauss(0, 1)

    cases = [x | {"x": 10 * (x["x"] > 8.5)} for x in houses(300, price)]
    assert "log_offset" not in cbr.tune(cases, PRICED).reuse
