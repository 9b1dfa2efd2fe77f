import io
import random
from statistics import fmean

import pytest

import cbr
from cbr.core import values
from cbr.retention import capacity, condensing
from tests.retention.player import SCHEMA, record, stored
from tests.samples import TENANTS, TOY, X, memory


def counts(base):
    return {match.id: match.count for match in base.retrieve({"x": 0}, k=10_000)}


def test_rated_win_rates_stay_true_in_a_full_base():
    base, rng, truth = memory(SCHEMA), random.Random(0), {"u": 0.2, "v": 0.6}
    for move in rng.choices("uv", k=1500):
        won = rng.random() < truth[move]
        base.retain({"x": rng.uniform(0, 10), "move": move, "won": won}, threshold=1, capacity=100)
    rated = {x.solution: x.expected_reward for x in base.recommend({"x": 5}, k=50).options}
    assert (len(base), rated) == (100, pytest.approx(truth, abs=0.05))


@pytest.mark.parametrize("rated", [0, 0.8])
@pytest.mark.parametrize("above", [10, 4])
def test_each_condensing_is_the_one_that_a_plain_loop_finds_to_distort_least(above, rated):
    features = {"x": X | {"reach": {"below": 10, "above": above}}, "y": X}
    base = memory({"solution": "move", "outcome": "won", "features": features})
    rng, model = random.Random(1), {}

    def gap(a, b):
        return (min(abs(a["x"] - b["x"]) / above, 1) + abs(a["y"] - b["y"]) / 10) / 2

    def folds():
        for a in model.values():
            earlier = list(model.values())[:-1]
            if kin := [b for b in earlier if b is not a and b["move"] == a["move"]]:
                b = min(kin, key=lambda b, a=a: gap(a, b))
                apart = fmean(a["all"]) - fmean(b["all"]) if a["all"] and b["all"] else 0
                cost = a["count"] * gap(a, b) ** 2 * (0.05 + apart**2)
                yield round(cost, 12), -int(a["id"]), a["id"], b

    for number in range(200):
        case = {"id": str(number), "move": rng.choice("uv")}
        case |= {name: rng.uniform(0, 10) for name in "xy"}
        rewards = [rng.random()] if rng.random() < rated else []
        model[case["id"]] = case | {"count": 1, "all": rewards}
        case["won"] = rewards[0] if rewards else None
        if number % 10 == 9:
            base.add(case)
            continue
        base.retain(case, threshold=1, capacity=12)
        if len(model) > 13:  # The record is placed first, and then the cut.
            for id, count in (kept := counts(base)).items():
                model[id] |= {
                    "count": count,
                    "all": [x["reward"] for x in base.outcomes(model[id])],
                }
            model = {id: model[id] for id in kept}
        elif len(model) > 12:
            _, _, gone, host = min(folds())
            host["count"] += model[gone]["count"]
            host["all"] += model.pop(gone)["all"]
        assert counts(base) == {id: each["count"] for id, each in model.items()}


def test_what_a_handle_has_cached_never_changes_which_case_is_condensed(monkeypatch):
    monkeypatch.setattr(condensing, "WINDOW", 8)
    pinned, reloaded = memory(SCHEMA), memory(SCHEMA)
    for number in range(150):
        for base in (pinned, reloaded):
            base.retain(record(number), threshold=1, capacity=30 if number < 120 else 14)
        reloaded.save(slot := io.BytesIO())
        reloaded = cbr.load(io.BytesIO(slot.getvalue()))
    assert (pinned.cases(), counts(pinned)) == (reloaded.cases(), counts(reloaded))


@pytest.mark.parametrize("way", ["filling", "warm"])
def test_no_retain_makes_all_the_searches_for_the_first_condensing(way, monkeypatch):
    rng, searches, find = random.Random(0), [], condensing._find_absorber
    cases = [{"id": at, "x": rng.uniform(0, 10), "move": rng.choice("uv")} for at in range(620)]
    stored_first = 600 if way == "warm" else 300
    base = memory(SCHEMA, cases[:stored_first])
    if way == "warm":
        base.warm()

    def counted(*arguments):
        searches[-1] += 1
        return find(*arguments)

    monkeypatch.setattr(condensing, "_find_absorber", counted)
    for case in cases[stored_first:]:
        searches.append(0)
        base.retain(case, threshold=1, capacity=600)
    assert len(base) == 600
    assert max(searches) <= 12


def test_the_window_comes_round_to_old_duplicates(monkeypatch):
    monkeypatch.setattr(condensing, "WINDOW", 8)
    base = memory(SCHEMA, [{"id": at, "x": 0, "move": "u"} for at in range(40)])
    for at in range(400):
        base.retain({"x": 1 + at % 37 / 4, "move": "u"}, threshold=1, capacity=40)
    assert sum(case["x"] == 0 for case in base.cases()) <= 4


def test_the_only_two_cases_with_one_solution_are_found_outside_the_window(monkeypatch):
    monkeypatch.setattr(condensing, "WINDOW", 2)
    base = memory(SCHEMA, [{"id": at, "x": at / 9, "move": f"m{at % 59}"} for at in range(60)])
    base.retain({"x": 1, "move": "new"}, capacity=60)
    assert (len(base), counts(base)["0"]) == (60, 2)


def test_late_outcomes_follow_their_cases_through_being_condensed_several_times(make):
    base = make(SCHEMA)
    keys = [base.retain({"x": x, "move": "u"}) for x in (0, 1, 3, 9)]
    base.record_outcome(keys[1], 0.125, event_id="game")
    host = base.retain({"x": 10, "move": "u"}, capacity=1)
    for key in keys * 2:
        assert base.record_outcome(key, 1, event_id="game") == "game"
    assert [x["reward"] for x in base.outcomes(host)] == [1] * 4
    assert counts(base) == {host["id"]: 5}
    base.delete(host)
    base.add(host | {"x": 1})
    for key in (key for key in keys if key != host):
        with pytest.raises(cbr.NotFound):
            base.record_outcome(key, 1)


def test_a_key_that_was_condensed_long_ago_is_refused(monkeypatch):
    monkeypatch.setitem(capacity.RECALLED, "folded", 3)
    base = memory(SCHEMA, cases := [{"id": at, "x": at / 9, "move": "u"} for at in range(60)])
    base.retain({"x": 0, "move": "u"}, capacity=1)
    known = 0
    for case in cases:
        try:
            known += bool(base.record_outcome(case, 1))
        except cbr.NotFound as error:
            assert "condensed lately" in str(error)  # noqa: PT017
    assert (known, stored(base)["u", "count"]) == (1 + 3, 61)


def test_condensing_stays_in_its_partition(make):
    other = {"tenant": "b", "id": "other", "x": 1}
    base = make(TENANTS, [other, {"tenant": "a", "id": "old", "x": 9}])
    assert base.retain({"tenant": "a", "x": 1}, capacity=1) == {"tenant": "a", "id": "old"}
    assert [match.count for match in base.retrieve({"tenant": cbr.ANY, "x": 9})] == [2, 1]


@pytest.mark.parametrize("moves", ["uvw", (0, 1, 2), (100, 200, 300)])
def test_a_solutions_last_case_stays_whatever_the_capacity(moves):
    base = memory(SCHEMA)
    base.retain({"x": 0, "move": moves[0]}, capacity=1)
    for move in moves[1:]:
        with pytest.warns(UserWarning, match="stays above its capacity of 1"):
            base.retain({"x": 1, "move": move}, capacity=1)
    assert len(base) == 3


@pytest.mark.parametrize("order", [list, sorted])
@pytest.mark.slow
def test_numbers_that_never_repeat_stay_spread_and_true(make, order):
    base, rng = make(SCHEMA), random.Random(0)
    for x in order(rng.uniform(0, 10) for _ in range(120)):
        base.retain({"x": x, "move": 100 * x}, capacity=15)
    asked = [0.5, 1, 3, 5, 7, 9]
    estimates = [base.recommend({"x": x}).solution for x in asked]
    assert estimates == pytest.approx([100 * x for x in asked], abs=5)
    assert (len(base), sum(counts(base).values())) == (15, 120)
    assert max(counts(base).values()) < 20


def test_a_number_is_condensed_into_a_near_number_and_not_just_a_near_case():
    base = memory(SCHEMA)
    for x, bet in ((1, 0.25), (1, 9.5), (2, 0.5)):
        base.retain({"x": x, "move": bet, "won": bet > 1}, capacity=2)
    found = base.retrieve({"x": 1}, rerank={"outcome": 1})
    assert [(x.case["move"] > 1, x.count, x.score) for x in found] == [(True, 1, 1), (False, 2, 0)]


def test_a_statement_is_not_condensed_into_its_denial():
    base = memory({"search": {"fields": ["notes"], "bm25": "english"}})
    notes = ["Bob is allergic to nuts", "the disk is full", "a queue is stuck"]
    for each in [*notes, "Bob is not allergic to nuts"]:
        base.retain({"notes": each}, capacity=3)
    assert len(base.retrieve(text="allergic")) == 2


def test_cases_are_condensed_by_their_text(make, monkeypatch):
    monkeypatch.setattr("cbr.revision.near_duplicates.CANDIDATES", 3)
    schema = {"search": {"fields": ["notes"], "bm25": "english", "dense": "toy"}}
    notes = ["login slow", "queue stuck", "mail bounces", "cache cold", "the disk is full"]
    base = make(schema, [{"id": at, "notes": x} for at, x in enumerate(notes)], **TOY)
    assert base.retain({"notes": "the disk is full again"}, capacity=5) == {"id": "4"}
    base.add({"id": "twin", "notes": "mail bounces now"})
    base.retain({"id": "new", "notes": "zzz"}, capacity=6)
    assert [(x.id, x.count) for x in base.retrieve(text="bounces", strategy="lexical")] == [
        ("2", 2)
    ]


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("half_life", [30, 300, 3000])
def test_sums_keep_enough_of_their_times_for_any_half_life(half_life, dated, monkeypatch):
    monkeypatch.setitem(capacity.RECALLED, "retained", 10)
    full, summed = memory(SCHEMA), memory(SCHEMA)
    for tick in range(0, 2000, 4):
        at = f"{values.EPOCH + tick * values.DAY:%Y-%m-%d}" if dated else tick
        step = {"x": 1, "move": "u", "won": tick < 1500, "tick": at}
        full.retain(step)
        key = summed.retain(step, capacity=1)
    exact, near = (x.recommend({"x": 1}, half_life=half_life).options[0] for x in (full, summed))
    assert near.expected_reward == pytest.approx(exact.expected_reward, abs=0.03)
    assert len({x["at"] for x in summed.outcomes(key)}) < 60
    assert summed.info().outcomes == full.info().outcomes == 499


def test_without_a_capacity_every_outcome_keeps_its_id(forgetful):
    base = memory(SCHEMA)
    for at in range(30):
        base.record_outcome(base.retain({"x": 1}), 1, event_id=at)
    assert [x["event_id"] for x in base.outcomes(*base.cases())] == [str(at) for at in range(30)]
