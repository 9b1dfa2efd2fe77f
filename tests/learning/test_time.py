"""Splitting by time, and what tuning learns from the order of the cases. The data is simulated."""

import datetime as dt
import random

import numpy as np
import pytest

import cbr
from tests.samples import WORD, X, memory

TIMED = {"solution": "y", "time": "t", "features": {"x": X}}
PLAYED = {"solution": "a", "outcome": "r", "time": "t", "features": {"x": X}}


def line(size, seed=0, per_tick=1):
    rng = random.Random(seed)
    cases = [{"id": at, "t": at // per_tick, "x": rng.uniform(0, 10)} for at in range(size)]
    return [case | {"y": "ab"[case["x"] + rng.gauss(0, 2) > 5]} for case in cases]


def flipping(days, flip, seed=0):
    rng = random.Random(seed)
    for day in days:
        for _ in range(4):
            x, action = rng.uniform(0, 10), rng.choice("ab")
            is_better = ((x > 5) == (action == "a")) == (day < flip)
            yield {"t": day, "x": x, "a": action, "r": rng.random() < (0.85 if is_better else 0.2)}


def test_each_case_gets_the_advice_that_a_base_of_the_earlier_ones_gives():
    cases = line(60, per_tick=3)
    random.Random(0).shuffle(cases)
    report = cbr.evaluate(cases, TIMED)
    assert (report.method, report.cases) == ("by time", 57)
    for row, case in zip(report.predictions, (x for x in cases if x["t"]), strict=True):
        live = memory(TIMED, [x for x in cases if x["t"] < case["t"]]).recommend({"x": case["x"]})
        assert (row["id"], row["advice"]) == (case["id"], live.solution)
        assert row["confidence"] == pytest.approx(live.confidence)
    assert cbr.evaluate(cases, TIMED, split="random").method == "leave-one-out"


def test_the_baseline_knows_only_the_past_and_a_limit_takes_the_latest():
    cases = [{"t": t, "x": t, "y": y} for t, y in enumerate((10.5, 20.5, 60.5, 0.5))]
    assert cbr.evaluate(cases, TIMED).baseline == pytest.approx((10 + 45 + 30) / 3)
    assert [row["row"] for row in cbr.evaluate(cases, TIMED, limit=2).predictions] == [3, 4]


def test_a_repeat_is_tested_at_its_own_time():
    base = memory(TIMED)
    for t in range(150):  # Past the end of a page of history.
        base.retain({"t": t, "x": 1, "y": "a" if t < 70 else "b"})
    report = cbr.evaluate(base.cases(history=True), TIMED, k=2)
    # The vote turns once "b" has been seen more than 70 times.
    assert report.confusion == {"a": {"a": 69}, "b": {"a": 71, "b": 9}}
    assert sorted(int(row.get("at", 70)) for row in report.predictions) == list(range(1, 150))


def test_an_outcome_answers_only_once_it_has_come_in():
    base = memory(PLAYED, [{"id": t, "t": t, "x": 1, "a": "ab"[t % 2]} for t in range(40)])
    for t in range(40):
        base.record_outcome({"id": t}, t % 2, at=t + 10)
    report = cbr.evaluate(base.cases(history=True), PLAYED, by="reward")
    advised = {row["id"]: row["advice"] for row in report.predictions}
    assert ({advised[t] for t in range(1, 11, 2)}, {advised[t] for t in range(13, 40)}) == (
        {"a"},
        {"b"},
    )


def test_an_outcome_is_not_known_to_the_cases_of_its_own_time():
    base = memory(
        PLAYED, [{"id": t, "t": t, "x": 1, "a": "b" if t == 1 else "a"} for t in range(6)]
    )
    base.record_outcome({"id": 1}, 1, at=4)
    base.record_outcome({"id": 0}, 0, at=4)
    report = cbr.evaluate(base.cases(history=True), PLAYED, by="reward")
    assert [row["advice"] for row in report.predictions[-2:]] == ["a", "b"]


def test_outcomes_that_were_all_recorded_afterwards_count_from_their_cases():
    cases = [{"id": t, "t": f"2025-01-{t + 1:02}", "x": 1, "a": "ab"[t % 2]} for t in range(30)]
    base = memory(PLAYED, cases)
    for t in range(30):
        base.record_outcome({"id": t}, t % 2)
    report = cbr.evaluate(base.cases(history=True), PLAYED, by="reward")
    assert (report.predictions[-1]["advice"], report.predictions[-2]["advice"]) == ("b", "b")
    assert "recorded after the last case" in report.warnings[0]


def test_a_groups_cases_answer_only_once_it_is_over():
    cases = [{"t": t, "match": t // 4, "x": t // 4, "y": f"c{t // 4}"} for t in range(24)]
    assert cbr.evaluate(cases, TIMED, k=1).accuracy == pytest.approx(18 / 23)
    report = cbr.evaluate(cases, TIMED, k=1, group="match")
    assert (report.accuracy, report.cases) == (0, 20)


@pytest.mark.parametrize(
    ("times", "keywords", "message"),
    [
        ([5] * 6, {"split": "time"}, 'every case has the same "t"'),
        ([None] * 6, {"split": "time"}, 'no case has a "t"'),
        ([1, 1, 2, 2, 3, 3], {"tune": True, "folds": 5}, "3 distinct times, too few for 5 folds"),
        ([1, 2, 3, 3, 3, 3], {"group": "match", "split": "time"}, 'every "match" goes on'),
        ([1], {}, "At least 2 are needed"),
        ([1, 2], {"split": "date"}, "Choose from: time, random"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(times, keywords, message):
    cases = [{"t": t, "x": at, "y": "a", "match": at % 2} for at, t in enumerate(times)]
    with pytest.raises(cbr.InputError, match=message):
        cbr.evaluate(cases, TIMED, **keywords)


def test_what_a_split_by_time_could_not_do_is_said():
    def said(cases, **keywords):
        return " ".join(cbr.evaluate(cases, TIMED, **keywords).warnings)

    assert 'same "t"' in said([case | {"t": 3} for case in line(30)])
    assert 'without a "t" are not tested' in said([*line(30), {"x": 1, "y": "a"}])
    assert "folds has no effect" in said(line(30), folds=5)
    assert "Too few cases" in said(line(4))
    assert not said(line(30))
    labelled = [case | {"kind": f"k{case['id'] % 9}"} for case in line(30)]
    keys = TIMED | {"features": {"kind": WORD}, "reuse": {"costs": {"a": {"b": 2}}}}
    assert not cbr.evaluate(labelled, keys).warnings  # At first, each label is new.
    with pytest.raises(cbr.InputError, match="the schema has no time"):
        cbr.tune(line(30), {"solution": "y", "features": {"x": X}}, split="time")


def test_the_cure_for_drift_ranks_above_the_disease_and_tuning_finds_it():
    log = list(flipping(range(180), flip=140))
    plain, faded = (cbr.evaluate(log, PLAYED, by="reward", half_life=x) for x in (None, 8))
    assert faded.reward > plain.reward + 0.03
    assert plain.periods[-1]["reward"] < 0.45 < 0.6 < faded.periods[-1]["reward"]
    assert "getting worse" in plain.warnings[0]
    assert sum(period["cases"] for period in plain.periods) == plain.cases

    tuned = cbr.tune(log, PLAYED)
    advice = memory(tuned, log).recommend_many([{"x": x} for x in (1, 2, 3, 7, 8, 9)])
    assert "".join(each.solution for each in advice) == "aaabbb"
    assert 1 < tuned.ranking["half_life"] < 20
    assert "half_life" not in cbr.tune(log, PLAYED, split="random").ranking
    assert "half_life" not in cbr.tune(list(flipping(range(180), flip=999)), PLAYED).ranking


def test_classes_that_change_get_a_half_life_too():
    cases = line(500)
    cases[400:] = [case | {"y": "ba"[case["y"] == "b"]} for case in cases[400:]]
    advice = memory(cbr.tune(cases, TIMED), cases).recommend_many([{"x": 1}, {"x": 9}])
    assert [each.solution for each in advice] == ["b", "a"]


def test_weights_are_learned_from_the_cases_that_are_still_true():
    rng = random.Random(0)
    cases = [{"t": t, "x": rng.uniform(0, 10), "z": rng.uniform(0, 10)} for t in range(1400)]
    cases = [x | {"y": "ab"[x["x" if x["t"] < 1050 else "z"] > 5]} for x in cases]
    features = cbr.tune(cases, TIMED | {"features": {"x": X, "z": X}}).features
    assert features["z"].weight > 3 * features["x"].weight


def test_a_case_fades_repeat_by_repeat():
    base = memory(TIMED)
    for t in range(420):
        base.retain({"t": t, "x": 1, "y": "old" if t < 400 else "new"})
    old, new = (sum(0.5 ** ((419 - t) / 10) for t in x) for x in (range(400), range(400, 420)))
    advice = base.recommend({"x": 1}, half_life=10)
    assert (base.recommend({"x": 1}).solution, advice.solution) == ("old", "new")
    assert advice.options[0].support == pytest.approx(new / (old + new), abs=0.02)


def sales(months, seed=0):
    rng = random.Random(seed)
    for month in months:
        for _ in range(25):
            day, x = (
                dt.date(2020, 1, 1) + dt.timedelta(30 * month + rng.randrange(30)),
                rng.uniform(0, 10),
            )
            yield {"t": str(day), "x": x, "y": 100 + 10 * x + 2 * month + rng.gauss(0, 3)}


@pytest.mark.parametrize("tuned", [False, True])
def test_a_date_past_the_last_case_is_held_at_that_case(tuned):
    cases = list(sales(range(12)))
    schema = cbr.Schema.infer(cases, "y")
    base = memory(cbr.tune(cases, schema) if tuned else schema, cases)
    last, soon, late = (
        base.recommend({"x": 5, "t": t})
        for t in (max(x["t"] for x in cases), "2021-01-20", "2031-01-01")
    )
    assert last.solution == pytest.approx(100 + 50 + 22, abs=4)
    for each in (soon, late):
        assert (each.solution, each.interval, each.novelty) == (
            last.solution,
            last.interval,
            last.novelty,
        )
    assert (soon.warnings, "long after the last case" in late.warnings[0]) == ([], True)
    early = [
        base.recommend({"x": 5, "t": t}, where={"t": {"lt": "2020-06-01"}})
        for t in ("2020-06-01", "2020-12-01")
    ]
    assert early[0].solution == early[1].solution


def test_intervals_are_widened_by_how_later_cases_behave():
    cases, later = list(sales(range(20))), list(sales(range(20, 24), seed=1))
    keys = cbr.Schema.infer(cases, "y").to_dict() | {"time": "t"}

    def coverage(split):
        advice = memory(cbr.tune(cases, keys, split=split), cases).recommend_many(later)
        pairs = zip(later, advice, strict=True)
        return np.mean([y.interval[0] <= x["y"] <= y.interval[1] for x, y in pairs])

    assert coverage("random") < 0.7 < 0.86 < coverage("time")


def test_customers_that_all_stay_to_the_end_are_split_at_random():
    cases = [
        {"t": t, "who": who, "x": who / 3, "y": "ab"[who % 2]}
        for who in range(30)
        for t in range(4)
    ]
    report = cbr.evaluate(cases, TIMED, group="who")
    assert (report.method, 'every "who" goes on' in report.warnings[0]) == ("leave-one-out", True)


@pytest.mark.parametrize("lossy", [{"capacity": 40}, {"threshold": 0.95}])
def test_merged_experiences_are_not_tested_as_the_case_that_took_them_in(lossy):
    base, rng = memory(TIMED), random.Random(0)
    for t in range(300):
        base.retain({"t": t, "x": rng.uniform(0, 10), "y": rng.choice("ab")}, **lossy)
    cases = base.cases(history=True)
    by_time, at_random = (cbr.evaluate(cases, TIMED, split=x) for x in ("time", "random"))
    assert (by_time.cases, by_time.accuracy < 0.6) == (len(cases) - 1, True)
    for report in (by_time, at_random):
        assert ("no fair sample" in report.warnings[0], "where" in " ".join(report.warnings)) == (
            True,
            False,
        )


@pytest.mark.parametrize("half_life", [30, 5])
def test_intervals_hold_under_a_half_life(half_life):
    rng = random.Random(0)
    cases = [{"t": at // 5, "x": rng.uniform(0, 10)} for at in range(1300)]
    cases = [case | {"y": 10 + 5 * case["x"] + rng.gauss(0, 1)} for case in cases]
    later = cases[1000:]
    advice = memory(TIMED, cases[:1000]).recommend_many(
        [{"x": x["x"]} for x in later], half_life=half_life
    )
    held = [y.interval[0] <= x["y"] <= y.interval[1] for x, y in zip(later, advice, strict=True)]
    assert 0.85 < np.mean(held) < 0.98


def test_the_command_tunes_cases_that_have_few_times(run, file):
    rows = "".join(f"{x['t']},{x['x']},{x['y']}\n" for x in line(60, per_tick=20))
    keys = 'solution = "y"\ntime = "t"\n[features]\nx = { type = "numeric", range = [0, 10] }\n'
    said = run("tune", file("t,x,y\n" + rows), "--schema", file(keys, "timed.toml"))
    assert "On 40 cases that the tuning did not see" in said
