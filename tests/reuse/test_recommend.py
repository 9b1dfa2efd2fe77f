import collections
import importlib
import io
import random

import pytest

import cbr
from tests.samples import PLAIN, X, memory

VOTE = PLAIN | {"solution": "move", "reuse": {"method": "vote"}}
REWARD = VOTE | {"outcome": "won", "time": "tick"}


def test_votes_are_weighted_by_similarity_and_ties_all_count(make):
    cases = [
        {"x": 5, "move": "hold"},
        {"x": 9, "move": "rush"},
        {"x": 1, "move": "Rush"},
        {"x": 0, "move": "flee"},
    ]
    advice = make(VOTE, cases).recommend({"x": 5}, k=2)
    assert advice.solution.lower() == "rush"
    assert [(x.support, len(x.evidence)) for x in advice.options] == [
        (pytest.approx(1.2 / 2.2), 2),
        (pytest.approx(1 / 2.2), 1),
        (0, 0),
    ]


def test_without_a_precedent_there_is_no_solution_and_a_reason(make):
    advice = make(VOTE, {"x": 0, "move": "go"}).recommend({"x": 9}, min_score=0.5)
    assert (advice.solution, advice.confidence) == (None, 0)
    assert "min_score" in advice.to_dict()["reason"]


def test_an_estimate_is_adapted_and_the_stored_cases_are_not():
    cases = [{"id": at, "x": at / 4, "price": 100.5 + 10 * at} for at in range(20)]
    base = memory({"solution": "price", "features": {"x": X}}, cases)
    advice = base.recommend({"x": 7})
    assert advice.solution == pytest.approx(100.5 + 280, abs=0.01)
    assert advice.interval[0] <= advice.solution <= advice.interval[1]
    assert [base.get(case) for case in cases] == cases


def test_noise_is_not_adapted_to_and_its_interval_holds():
    rng = random.Random(0)
    cases = [{"x": rng.uniform(0, 10), "price": rng.gauss(0, 1)} for _ in range(300)]
    report = cbr.evaluate(cases, {"solution": "price", "features": {"x": X}})
    assert report.error < 1.2 * report.baseline
    assert 0.84 < report.interval_coverage < 0.96


@pytest.mark.parametrize("budget", [1, 10**9])
def test_a_frequent_loser_does_not_outvote_a_rare_winner(make, budget):
    cases = [{"x": 5, "move": "rush", "won": at < 6} for at in range(30)] + [
        {"x": 6, "move": "flank", "won": 1}
    ] * 2
    base = make(REWARD, cases, memory_budget=budget)
    advice = base.recommend({"x": 5})
    assert [(x.solution, x.expected_reward) for x in advice.options] == [
        ("flank", pytest.approx(2.3 / 2.8)),
        ("rush", pytest.approx(6.5 / 31)),
    ]
    assert base.recommend({"x": 5}, among=["rush"]).solution == "rush"


def test_old_outcomes_fade():
    base = memory(
        REWARD, [{"id": move, "x": 5, "move": move, "tick": 0} for move in ("old", "new")]
    )
    for tick in range(10):
        base.record_outcome({"id": "old"}, 1, at=tick)
        base.record_outcome({"id": "new"}, tick > 6, at=10 * tick + 10)
    assert base.recommend({"x": 5}).solution == "old"
    assert base.recommend({"x": 5}, half_life=10).solution == "new"


def test_exploration_is_repeatable_labelled_and_tries_the_unknown():
    cases = [{"x": 5, "move": "a", "won": 1}, {"x": 5, "move": "a", "won": 0.2}]
    tries = [
        [base.recommend({"x": 5}, among=["a", "b"], explore=1, seed=seed) for seed in range(30)]
        for base in (memory(REWARD, cases), memory(REWARD, cases))
    ]
    assert [x.solution for x in tries[0]] == [x.solution for x in tries[1]]
    labelled = collections.Counter((x.solution, *(r.code for r in x.reasons)) for x in tries[0])
    assert labelled.keys() == {("a",), ("b", "exploration")}


def test_among_lets_an_empty_base_answer(make):
    assert make(REWARD).recommend({"x": 5}, among=["a", "b"]).solution == "a"
    assert make(REWARD).recommend({"x": 5}).solution is None


def test_a_comparison_sums_to_the_difference_of_the_scores(make):
    cases = [{"id": "a", "x": 9, "colour": "red"}, {"id": "b", "x": 5, "colour": "blue"}]
    found = make(PLAIN, cases).compare({"x": 5, "colour": "red"}, *cases)
    assert [(row.name, row.a, row.b, row.difference) for row in found.rows] == [
        ("colour", "red", "blue", 0.5),
        ("x", 9, 5, pytest.approx(-0.2)),
    ]
    assert found.to_dict()["difference"] == pytest.approx(0.3)


def test_the_example_agent_beats_every_fixed_tactic():
    rates = importlib.import_module("docs.examples.skirmish").tournament(rounds=400, seeds=2)
    learner, fixed, _ = rates.values()
    assert learner.mean() > fixed.mean() + 0.1
    assert learner[-150:].mean() > fixed[-150:].mean() + 0.1


def test_a_stray_outcome_far_away_does_not_overrule_close_cases():
    cases = [*[{"x": 0, "move": "hold"}] * 20, {"x": 9.8, "move": "rush", "won": 1}]
    base = memory(REWARD, cases)
    assert [base.recommend({"x": x}).solution for x in (0, 9)] == ["hold", "rush"]


def test_a_wild_extrapolation_is_not_confident():
    cases = [{"x": at / 10, "y": 1, "price": 0.5 + at} for at in range(20)]
    base = memory({"solution": "price", "features": {"x": X, "y": X}}, cases)
    advice = base.recommend({"x": 1000, "y": 1})
    assert advice.confidence == 0
    assert advice.interval[0] <= 19.5


def test_old_outcomes_fade_from_an_estimate():
    cases = [{"x": 5, "move": 100.5, "won": 1}, {"x": 5, "move": 200.5, "won": 0}]
    base = memory(REWARD, [case | {"tick": 0} for case in cases])
    found = [base.recommend({"x": 5}, half_life=10, now=now).solution for now in (0, 10, 1000)]
    assert found == pytest.approx([100.5, 125.5, 150.5], abs=0.01)


def test_sharpness_lets_one_near_case_outvote_two_further_ones():
    cases = [{"x": 5, "move": "near"}, {"x": 1, "move": "far"}, {"x": 9, "move": "far"}]
    advice = [memory(VOTE | {"reuse": {"sharpness": x}}, cases).recommend({"x": 5}) for x in (1, 3)]
    assert [(each.solution, each.options[0].support) for each in advice] == [
        ("far", pytest.approx(1.2 / 2.2)),
        ("near", pytest.approx(1 / (1 + 2 * 0.6**3))),
    ]


def test_sharpness_shares_the_say_among_outcomes_too():
    cases = [{"x": 4, "move": "a", "won": 1}, {"x": 9, "move": "a", "won": 0}]
    advice = memory(REWARD | {"reuse": {"sharpness": 3}}, cases).recommend({"x": 5})
    far = 0.9 * (0.6 / 0.9) ** 3
    assert advice.options[0].expected_reward == pytest.approx((0.9 + 0.5) / (0.9 + far + 1))


@pytest.mark.parametrize("smoothing", [0.5, 4])
def test_a_votes_confidence_is_drawn_towards_an_even_split(smoothing):
    cases = [{"x": 5, "move": move} for move in "aaab"] + [{"x": 0, "move": "c"}]
    advice = memory(VOTE | {"reuse": {"smoothing": smoothing}}, cases).recommend({"x": 5}, k=4)
    assert advice.confidence == pytest.approx((3 + smoothing / 3) / (4 + smoothing))


@pytest.mark.parametrize(
    ("wins", "confidence"), [((90, 10, 10), 1), ((60, 60, 0), 1 / 2), ((50,) * 3, 1 / 3)]
)
def test_confidence_from_outcomes_is_the_chance_of_being_the_best(wins, confidence):
    cases = [{"x": 5, "move": f"m{x}", "won": at < wins[x]} for x in range(3) for at in range(100)]
    assert memory(REWARD, cases).recommend({"x": 5}).confidence == pytest.approx(
        confidence, abs=1e-3
    )


def test_only_the_legal_options_vote():
    cases = [{"x": 5, "move": "near"}] * 5 + [{"x": 2, "move": "far"}, {"x": 1, "move": "further"}]
    advice = memory(VOTE, cases).recommend({"x": 5}, among=["further", "far"])
    assert [(x.solution, x.support) for x in advice.options] == [
        ("far", pytest.approx(0.7 / 1.3)),
        ("further", pytest.approx(0.6 / 1.3)),
    ]


def test_a_case_that_scores_nothing_is_no_precedent():
    base = memory(VOTE, [{"colour": "red", "move": "go"}, {"colour": "blue", "move": "stay"}])
    assert base.recommend({"colour": "green"}).solution is None
    assert [x.support for x in base.recommend({"colour": "red"}).options] == [1, 0]


def test_an_even_vote_goes_to_the_nearest_case():
    cases = [{"x": 0, "move": "z"}, {"x": 5, "move": "a"}, {"x": 5, "move": "a"}]
    assert memory(VOTE, cases).recommend({"x": 0}).solution == "z"


def test_equal_rewards_are_settled_by_the_vote():
    cases = [{"x": 5, "move": move, "won": 0.5} for move in "azz"]
    assert memory(REWARD, cases).recommend({"x": 5}).solution == "z"


def test_faint_voters_add_less_confidence_than_close_ones():
    cases = [{"x": 0, "move": "a"}, {"x": 9, "move": "a"}]
    voters = 1.1**2 / (1 + 0.1**2)
    advice = memory(VOTE, cases).recommend({"x": 0})
    assert advice.confidence == pytest.approx((voters + 0.25) / (voters + 0.5))


@pytest.mark.parametrize(("low", "high", "advised"), [(1, 4, 1), (100, 400, 200)])
def test_small_whole_numbers_that_repeat_are_classes_and_others_are_estimated(low, high, advised):
    cases = [{"x": 5, "move": move} for move in (low, low, high)]
    assert memory(VOTE, cases).recommend({"x": 5}).solution == pytest.approx(advised)


@pytest.mark.parametrize("actions", [(0, 2), (40, 90, 90), (0.5, 2.5)])
def test_numbered_actions_with_outcomes_are_advised_as_they_are(actions):
    cases = [{"x": 5, "move": move, "won": move != actions[0]} for move in actions]
    assert memory(REWARD, cases).recommend({"x": 5}).solution == actions[1]


@pytest.mark.parametrize(("wins", "advised", "codes"), [(0, "v", ["exploration"]), (30, "u", [])])
def test_an_untried_option_goes_before_one_that_mostly_loses(wins, advised, codes):
    base = memory(REWARD, [{"x": 5, "move": "u", "won": at < wins} for at in range(50)])
    advice = base.recommend({"x": 5}, among=["u", "v"])
    assert (advice.solution, [x.code for x in advice.reasons]) == (advised, codes)


def test_solutions_that_differ_in_letter_case_are_two_only_if_the_schema_says_so():
    cases = [{"x": 5, "move": move} for move in ("bxc3", "Bxc3", " Bxc3")]
    with pytest.raises(cbr.InputError, match="case_sensitive"):
        memory(VOTE, cases).recommend({"x": 5}, among=["bxc3", "Bxc3"])
    base = memory(schema := VOTE | {"reuse": {"case_sensitive": True}})
    for case in cases:
        base.retain(case)
    advice = base.recommend({"x": 5}, among=["bxc3", "Bxc3", "bxc3"])
    assert [(x.solution, x.support) for x in advice.options] == [("Bxc3", 2 / 3), ("bxc3", 1 / 3)]
    assert len(base.retrieve({"x": 5}, where={"move": "bxc3"})) == 1
    apart = [{"x": at, "move": "Bxc3" if at < 4 else "bxc3"} for at in (0, 1, 8, 9)]
    assert cbr.evaluate(apart, schema, k=1).accuracy == 1


@pytest.mark.parametrize("half_life", [None, 10])
def test_rewards_go_in_and_come_out_in_the_schemas_units(make, half_life):
    base = make(REWARD | {"reuse": {"reward_range": [-100, 300], "method": "vote"}})
    for won in (-60, True, 20):
        key = base.retain({"x": 5, "move": "u", "won": won, "tick": 0})
    base.record_outcome(key, False)
    assert [x["reward"] for x in base.outcomes(*base.cases())] == [-60, 300, 20, -100]
    advice = base.recommend({"x": 5}, among=["u", "v"], half_life=half_life)
    expected = {x.solution: x.expected_reward for x in advice.options}
    assert expected == pytest.approx({"u": (160 + 100) / 5, "v": 100})
    assert base.retrieve({"x": 5}, rerank={"outcome": 1})[0].score == pytest.approx(140 / 400)
    with pytest.raises(cbr.InputError, match=r"from -100 to 300.*reward_range"):
        base.record_outcome(key, 301)


@pytest.mark.parametrize("ends", [[1, 1], [1, -1], [0], [0, "inf"]])
def test_a_reward_range_has_two_ends_in_order(ends):
    with pytest.raises(cbr.InputError, match="reward_range"):
        cbr.Schema.load(REWARD | {"reuse": {"reward_range": ends}})


@pytest.mark.parametrize("moves", ["uvw", (1.5, 2.5, 3.5)])
def test_sampled_advice_is_drawn_in_proportion_to_support(moves):
    base, among = memory(VOTE), [moves[1], moves[2], "untried"]
    for move, count in zip(moves, (6, 3, 1), strict=True):
        for _ in range(count):
            base.retain({"x": 5, "move": move})

    def drawn(**keywords):
        return [base.recommend({"x": 5}, sample=True, seed=x, **keywords) for x in range(400)]

    advice = drawn()
    shares = [sum(x.solution == move for x in advice) / 400 for move in moves]
    assert shares == pytest.approx([0.6, 0.3, 0.1], abs=0.06)
    base.save(slot := io.BytesIO())
    base = cbr.load(io.BytesIO(slot.getvalue()))
    assert [x.solution for x in advice] == [x.solution for x in drawn()]
    assert {x.reasons[0].code for x in advice} == {"sampled"}
    assert {x.solution for x in drawn(among=among)} == set(moves[1:])
