"""The engine's advice equals that of the plain-loop oracle.

A test of random questions also counts those that reach the rule which it is named for.
"""

import collections
import math
import random

import pytest

from tests.contract import random_cases
from tests.contract.advice_oracle import advice, intervals, kriging, rewards
from tests.contract.advice_oracle.option import UNTRIED
from tests.contract.advice_oracle.question import Question
from tests.contract.random_cases import MOVES, partial, problem, some_of
from tests.samples import WORD, X, ids, memory, slow

METHODS = ["vote", "kriging", "auto"]
KRIGED = pytest.mark.parametrize("method", METHODS[1:])
LINE = {"solution": "move", "outcome": "won", "features": {"x": X | {"range": [0, 16]}}}


@pytest.fixture(params=[range(12), slow(range(12, 60))], ids=["few", "many"])
def rngs(request):
    return [random.Random(seed) for seed in request.param]


def close(value):
    return None if value is None else pytest.approx(value, rel=1e-7, abs=1e-8)


class Bases:
    """The same cases in the engine and in the oracle."""

    def __init__(self, schema, records, make=memory):
        self.schema, self.records, self.base = schema, records, make(schema, records)

    def question(self, query, **keywords):
        return Question(self.schema, self.records, query, **keywords)

    def check(self, query, **keywords):
        """Compare the advice for a category, and give the oracle's."""
        found = self.base.recommend(query, **keywords)
        question = self.question(query, **keywords)
        expected = advice.recommend(question)
        assert found.solution == expected.solution
        assert found.confidence == close(expected.confidence)
        if expected.solution is None:
            return expected
        options = {option.solution: option for option in found.options}
        assert options.keys() == {option.solution for option in expected.options}
        for wanted in expected.options:
            option = options[wanted.solution]
            shown = 10 if question.method == "auto" else 100
            assert ids(option.evidence) == ids(wanted.cases[:shown])
            assert option.cases == len(wanted.cases)
            for name in ("support", "probability", "expected_reward", "expected_cost"):
                assert getattr(option, name) == close(getattr(wanted, name)), (
                    name,
                    wanted.solution,
                )
        order = [option.solution for option in expected.options if option.cases]
        assert [option.solution for option in found.options if option.cases] == order
        return expected

    def check_estimate(self, query, **keywords):
        """Compare the advice for a number, and give the engine's."""
        found = self.base.recommend(query, **keywords)
        expected = advice.estimate(self.question(query, **keywords))
        assert found.solution == close(expected.solution)
        assert found.interval == close(expected.interval)
        assert found.confidence == close(expected.confidence)
        assert found.novelty == close(expected.novelty)
        return found


def settings(rng, method):
    """Random keys for `[reuse]`."""
    keys = some_of(rng, sharpness=[None, None, 0.5, 3, 50], smoothing=[None, 2])
    if method == "kriging":
        keys |= some_of(rng, decay=[None, 1, 9], noise=[None, 0.05, 1], blend=[None, None, 0.3])
        keys |= some_of(rng, neighbours=[6, 9], spread=[None, 1.5])
    if method == "auto":
        keys = some_of(rng, neighbours=[None, 6, 9], noise=[None] * 4 + [0.3])
    return keys | {"method": method}


def classes(rng, method, coarse=False, make=memory, **reuse):
    schema = random_cases.schema(rng, **settings(rng, method) | reuse)
    return Bases(schema, random_cases.records(rng, 24, coarse), make)


def rated(rng, method, share=1.0, coarse=False, half_lives=False, make=memory, **reuse):
    units = some_of(rng, reward_range=[None, [-2, 6]])
    schema = random_cases.schema(rng, **settings(rng, method) | units | reuse)
    records = random_cases.records(rng, 30, coarse)
    random_cases.add_outcomes(rng, schema, records, share)
    if half_lives:
        random_cases.add_half_lives(rng, schema, records)
    return Bases(schema, records, make)


def numbers(rng, method, size=20, slope=3, coarse=False, share=0, make=memory, **reuse):
    schema = random_cases.schema(rng, **settings(rng, method) | reuse)
    records = random_cases.records(rng, size, coarse)
    random_cases.make_numeric(rng, schema, records, slope, noise=2)
    random_cases.add_outcomes(rng, schema, records, share)
    return Bases(schema, records, make)


def on_a_line(rows, **reuse):
    """From rows of x, a move and perhaps a reward. A distance of 1 costs a sixteenth of a score."""
    records = [dict(zip(["x", "move", "won"], row, strict=False)) for row in rows]
    records = [record | {"id": f"c{number:03}"} for number, record in enumerate(records)]
    return Bases(LINE | {"reuse": {"method": "vote"} | reuse}, records)


def voters(expected):
    return [case for option in expected.options for case in option.cases]


def is_adapted(found):
    return any(term.source == "adjustment" for term in found.contributions)


# Votes


def test_the_nearest_cases_vote_by_score_sharpness_and_count(rngs):
    contested = 0
    for rng in rngs:
        bases = classes(rng, "vote")
        for keywords in ({}, {"k": 1}, {"k": 9, "where": {"patch": 1}}):
            contested += bases.check(problem(rng), **keywords).options[0].support < 0.9
    assert contested >= 8


def test_cases_that_tie_for_the_last_place_all_vote(rngs):
    tied = 0
    for rng in rngs:
        expected = classes(rng, "vote", coarse=True).check(partial(rng, problem(rng, True)), k=3)
        tied += len(voters(expected)) > 3
    assert tied >= 6


def test_equal_support_goes_to_the_nearest_case_and_then_to_the_first_name():
    assert on_a_line([(8, "a"), (8, "a"), (0, "b")]).check({"x": 0}).solution == "b"
    assert on_a_line([(4, "b"), (12, "a")]).check({"x": 8}).solution == "a"


def test_a_lone_option_is_not_certain():
    assert on_a_line([(0, "a"), (0, "a")]).check({"x": 0}).confidence == close(2.25 / 2.5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reward", [None, 1])
def test_a_case_that_scores_nothing_is_no_precedent(method, reward):
    rows = [(16, "a", reward), (16, "b", reward)]
    assert on_a_line(rows, method=method).check({"x": 0}).solution is None
    expected = on_a_line([*rows, (8, "b", reward)], method=method).check({"x": 0})
    assert ids(voters(expected)) == ["c002"]


def test_trust_and_age_weigh_on_votes_only_through_rerank(rngs):
    for rng in rngs:
        schema = random_cases.schema(rng, **settings(rng, "vote")) | {"confidence": "sure"}
        records = random_cases.records(rng, 20)
        random_cases.add_half_lives(rng, schema, records)
        random_cases.add_outcomes(rng, schema, records, share=rng.choice([0, 1]))
        for record in records[::2]:
            record["sure"] = rng.random()
        bases, query = Bases(schema, records), problem(rng)
        plain = bases.check(query, half_life=10)
        for rerank in ({"relevance": 2, "confidence": 1}, {"relevance": 2, "temporal": 1}):
            assert bases.check(query, rerank=rerank, half_life=10).confidence != plain.confidence


# Kriged classes


@KRIGED
def test_kriged_support_and_its_fitted_temperature(rngs, method):
    negative = 0
    for rng in rngs:
        bases, query = classes(rng, method), problem(rng)
        bases.check(query)
        bases.check(query, k=rng.choice([3, 12]))
        bases.check(query, where={"patch": 2})
        terms = bases.base.recommend(query).contributions
        negative += any(term.name == "bounds" for term in terms)
    assert negative >= 1


@KRIGED
def test_cases_with_the_same_problem_share_one_influence(rngs, method):
    repeated = 0
    for rng in rngs:
        bases, query = classes(rng, method, coarse=True), problem(rng, coarse=True)
        cases = voters(bases.check(query))
        repeated += len(kriging.by_problem(bases.question(query), cases)) < len(cases)
    assert repeated >= 8


def test_kriging_weighs_64_neighbours_by_default():
    rng = random.Random(0)
    schema = random_cases.schema(rng, method="kriging", temperature=0.5)
    assert len(voters(Bases(schema, random_cases.records(rng, 70)).check(problem(rng)))) == 64


@KRIGED
def test_features_that_a_query_leaves_out_count_as_noise(rngs, method):
    for rng in rngs:
        classes(rng, method, neighbours=12).check(partial(rng, problem(rng)))


@pytest.mark.parametrize(("asked", "refitted"), [(79, True), (80, False), (100, False)])
def test_the_temperature_is_refitted_for_under_four_fifths_of_the_weight(asked, refitted):
    records = random_cases.records(random.Random(0), 12)
    features = {"x": X | {"weight": asked}, "colour": WORD | {"weight": 100 - asked}}
    confidences = []
    for temperature in (0.3, 2):
        reuse = {"method": "kriging", "temperature": temperature}
        bases = Bases({"solution": "move", "features": features, "reuse": reuse}, records)
        confidences.append(bases.check({"x": 3}).confidence)
    assert (confidences[0] == confidences[1]) == refitted


def test_the_noise_is_raised_where_the_kernel_is_no_covariance(rngs):
    raised = 0
    for rng in rngs:
        features = {"x": X | {"measure": "step", "reach": 2}, "y": X | {"weight": 0.2}}
        reuse = {"method": "kriging", "noise": rng.choice([0.05, 0.5])}
        schema = {"solution": "move", "features": features, "reuse": reuse}
        bases, query = Bases(schema, random_cases.records(rng, 10)), {"x": 5, "y": 5}
        cases, question = voters(bases.check(query)), bases.question(query)
        kernel = [[math.exp(-4 * kriging.distance(question, a, b)) for b in cases] for a in cases]
        noises = [reuse["noise"] / case.count for case in cases]
        raised += kriging.covariance(kernel, noises)[0][0] > 1.001 + noises[0]
    assert raised >= 6


def test_a_common_class_may_win_by_kriging_with_no_case_nearby():
    rows = [(12, "a"), (13, "b"), *[(16, "c")] * 9]
    expected = on_a_line(rows, method="kriging").check({"x": 0})
    assert (expected.solution, expected.options[0].cases) == ("c", [])


# Rewards


@pytest.mark.parametrize("method", METHODS)
def test_the_best_expected_reward_wins_and_has_its_chance_to_be_best(rngs, method):
    against_the_vote = 0
    for rng in rngs:
        bases = rated(rng, method, coarse=rng.random() < 0.3)
        bases.check(problem(rng), k=2, where={"patch": 1})
        bases.check({"x": rng.uniform(0, 10), "colour": "red"})
        options = bases.check(problem(rng)).options
        against_the_vote += options[0].support < max(option.support for option in options)
    assert against_the_vote >= 3


def test_the_chance_to_be_best_counts_the_options_that_have_no_cases():
    for seed in range(3):
        rng = random.Random(seed)
        rated(rng, "vote").check(problem(rng), among=[*MOVES, "scout", "wait"])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("own_half_lives", [False, True])
def test_old_outcomes_fade(rngs, method, own_half_lives):
    changed = 0
    for rng in rngs:
        bases, query = rated(rng, method, half_lives=own_half_lives), problem(rng)
        lasting = bases.check(query, k=3)
        fading = bases.check(query, k=3, half_life=8, **some_of(rng, now=[None, 30, 70]))
        changed += fading.confidence != lasting.confidence
    assert changed >= 10


def test_a_kriged_reward_returns_to_the_middle_as_its_outcomes_fade():
    records = [{"id": f"c{x}", "x": x, "move": "a", "won": 1, "at": 0} for x in range(9)]
    bases = Bases(LINE | {"time": "at", "reuse": {"method": "kriging"}}, records)
    fresh, faded = (bases.check({"x": 4}, half_life=1, now=now).options[0] for now in (0, 12))
    assert fresh.expected_reward > 0.8
    assert faded.expected_reward == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("method", "score", "counts"),
    [
        ("vote", 0.249, False),
        ("vote", 0.25, True),
        ("vote", 0.251, True),
        ("kriging", 0.249, False),
        ("kriging", 0.25, True),
        ("kriging", 0.251, True),
    ],
)
@pytest.mark.parametrize(("nearest", "outcomes"), [(1, 1), (0.5, 1), (1, 2)])
def test_outcomes_worth_under_a_quarter_of_the_nearest_case_are_passed_over(
    method, score, counts, nearest, outcomes
):
    far = [(16 * (1 - score * nearest / outcomes), "far", 1)] * outcomes
    bases = on_a_line([(16 * (1 - nearest), "near", 0.5), *far], method=method)
    (far,) = (x for x in bases.check({"x": 0}).options if x.solution == "far")
    assert (far.expected_reward > 0.5) == counts


@pytest.mark.parametrize("method", METHODS)
def test_outcomes_decide_only_where_they_lie_near_the_query(rngs, method):
    decided = collections.Counter()
    for rng in rngs:
        bases = rated(rng, method, share=rng.choice([0.1, 0.3]))
        for k in (1, 2, 4):
            decided[bases.check(problem(rng), k=k).options[0].expected_reward is not None] += 1
    assert min(decided[True], decided[False]) >= 5


@pytest.mark.parametrize("method", METHODS)
def test_a_lone_option_is_compared_with_an_untried_one(method):
    expected = on_a_line([(0, "a", 1), (4, "a", 1), (6, "a", 0)], method=method).check({"x": 1})
    assert 0.5 < expected.confidence < 0.8


def test_equal_expected_rewards_are_settled_by_the_vote():
    expected = on_a_line([(4, "a", 0.5), (0, "b", 0.5)]).check({"x": 0})
    assert [(x.solution, x.expected_reward) for x in expected.options] == [("b", 0.5), ("a", 0.5)]


def test_options_whose_outcomes_are_all_faint_are_equally_likely_to_be_best():
    expected = on_a_line([(0, "a"), (15, "b", 1)]).check({"x": 0})
    assert [(x.belief, x.probability) for x in expected.options] == [(UNTRIED, close(0.5))] * 2


# The choice


@pytest.mark.parametrize("method", METHODS)
def test_among_limits_the_voters_and_the_options(rngs, method):
    for rng in rngs:
        among = [*rng.sample(MOVES, rng.choice([1, 2])), "wait"]
        assert classes(rng, method).check(problem(rng), among=among).solution in among[:-1]


@pytest.mark.parametrize("method", METHODS)
def test_an_untried_option_is_advised_if_the_others_earn_under_the_middle(rngs, method):
    untried = collections.Counter()
    for rng in rngs:
        bases = rated(rng, method, share=0.8)
        for size in (1, 2):
            among = ["wait", *rng.sample(MOVES, size), "scout"]
            untried[bases.check(problem(rng), among=among).solution == "wait"] += 1
    assert min(untried[True], untried[False]) >= 4
    assert on_a_line([(0, "a", 0.5)]).check({"x": 0}, among=["b", "a"]).solution == "a"


@pytest.mark.parametrize("method", METHODS)
def test_the_least_expected_cost_wins_and_outcomes_are_left_out(rngs, method):
    advised = collections.Counter()
    for rng in rngs:
        bases, query = rated(rng, method), problem(rng)
        costs = {move: {rng.choice(MOVES): rng.uniform(2, 9)} for move in MOVES}
        options = bases.check(query, costs=costs).options
        advised["unlikely"] += options[0].probability < max(x.probability for x in options)
        costs = {move: {"review": rng.uniform(0.2, 0.6)} for move in MOVES}
        advised[bases.check(query, costs=costs, among=["attack", "review"]).solution] += 1
    assert min(advised["unlikely"], advised["attack"], advised["review"]) >= 1


def test_an_expected_cost_takes_a_lone_solution_for_certain():
    bases = on_a_line([(0, "a")])
    expected = bases.check({"x": 0}, costs={"a": {"b": 3}}, among=["b", "a"])
    assert [option.expected_cost for option in expected.options] == [0, close(3)]


def shares_of_advice(base, query, draws, **keywords):
    picks = [base.recommend(query, seed=1, **keywords).solution for _ in range(draws)]
    return {solution: count / draws for solution, count in collections.Counter(picks).items()}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("reward", [None, 1])
def test_exploration_picks_each_option_as_often_as_it_draws_the_best(method, reward):
    rows = [(0, "a", reward), (1, "a", reward), (2, "a", reward), (3, "b", reward)]
    bases, among = on_a_line(rows, method=method), ["a", "b", "c"]
    expected = bases.check({"x": 1}, among=among)
    drawn = advice.thompson_shares(expected.options, random.Random(0), 3000)
    wanted = {x: 0.75 * share + 0.25 * (x == expected.solution) for x, share in drawn.items()}
    found = shares_of_advice(bases.base, {"x": 1}, 400, among=among, explore=0.75)
    assert {x: found.get(x, 0) for x in among} == pytest.approx(wanted, abs=0.06)


def test_sampling_picks_each_option_in_proportion_to_its_support():
    bases = on_a_line([(0, "a", 0), (1, "a", 0), (2, "a", 0), (3, "b", 1)])
    wanted = {option.solution: option.support for option in bases.check({"x": 0}).options}
    found = shares_of_advice(bases.base, {"x": 0}, 400, sample=True)
    assert found == pytest.approx(wanted, abs=0.06)


# Numeric solutions


def test_slopes_adapt_the_weighted_mean_only_if_they_clearly_help(rngs):
    adapted = collections.Counter()
    for rng in rngs:
        for size, slope in [(20, 3), (16, 0.5), (12, 0), (6, 3), (5, 3), (4, 3)]:
            bases = numbers(rng, "vote", size, slope, coarse=rng.random() < 0.2)
            adapted[is_adapted(bases.check_estimate(problem(rng), k=rng.choice([2, 5])))] += 1
    assert min(adapted[True], adapted[False]) >= 15


def test_slopes_and_errors_come_from_the_60_nearest_cases():
    bases = numbers(random.Random(0), "vote", size=70, slope=8)
    assert is_adapted(bases.check_estimate({"x": bases.records[0]["x"], "colour": "red"}))


def test_more_than_60_tied_cases_all_count_in_the_interval():
    rows = [(0, 10.5 + number % 2) for number in range(60)] + [(0, 90.5)] * 10
    low, high = on_a_line(rows, type="numeric").check_estimate({"x": 0}).interval
    assert high - low > 40


@pytest.mark.parametrize("method", METHODS)
def test_a_numeric_solution_counts_by_what_it_earned(rngs, method):
    decided = 0
    for rng in rngs:
        bases, query = numbers(rng, method, size=14, share=rng.choice([0.1, 0.7])), problem(rng)
        bases.check_estimate(query, k=3, **some_of(rng, half_life=[None, 10]))
        decided += rewards.outcomes_decide(bases.question(query, k=3))
    assert 3 <= decided < len(rngs)


def test_numeric_solutions_that_all_failed_count_by_their_votes():
    bases = on_a_line([(0, 1.5, 0), (8, 4.5, 0)], type="numeric")
    assert bases.check_estimate({"x": 0}).solution == close(2.5)


@KRIGED
def test_kriged_classes_and_numbers_fade_with_their_cases(rngs, method):
    for rng in rngs:
        bases, query = rated(rng, method, share=0, half_lives=rng.random() < 0.5), problem(rng)
        faded = bases.check(query, half_life=8, **some_of(rng, now=[None, 30, 70]))
        if "half_life" not in bases.schema:
            assert faded.confidence != bases.check(query, half_life=800).confidence
        numbers(rng, method).check_estimate(query, half_life=8)


@KRIGED
def test_a_kriged_estimate_takes_its_interval_from_held_out_neighbours(rngs, method):
    for rng in rngs:
        bases = numbers(rng, method)
        assert "Kriged" in bases.check_estimate(problem(rng)).reason
        bases.check_estimate({"x": rng.uniform(0, 10)}, where={"patch": 1})


@KRIGED
def test_skewed_amounts_get_a_skewed_interval(method):
    rng = random.Random(0)
    rows = [(x / 3, math.exp(rng.gauss(3, 1))) for x in range(40)]
    found = on_a_line(rows, type="numeric", method=method).check_estimate({"x": 5})
    assert 0 < found.solution - found.interval[0] < found.interval[1] - found.solution
    assert found.interval[0] > 0


def test_numbers_on_an_exact_line_are_estimated_on_it():
    rows = [(x / 2, 7.5 - 3 * x) for x in range(12)]
    found = on_a_line(rows, type="numeric", method="auto").check_estimate({"x": 9})
    assert found.solution == pytest.approx(7.5 - 3 * 18, abs=1e-4)


def test_the_errors_of_the_nearest_twenty_neighbours_count_most():
    rng = random.Random(0)
    numbers(rng, "kriging", size=28, neighbours=26).check_estimate(problem(rng))


@KRIGED
def test_a_repeated_problem_takes_its_interval_from_the_scatter_of_its_solutions(rngs, method):
    seen_before = 0
    for rng in rngs:
        bases = numbers(rng, method, size=rng.choice([8, 24]), slope=0.2, coarse=True)
        for query in (problem(rng, coarse=True), {"x": 5}, {"x": 4.9}):
            seen_before += bases.check_estimate(query).novelty == 0
    assert seen_before >= 12


@pytest.mark.parametrize("own", [1, 2])
@pytest.mark.parametrize("repeats", [7, 8])
def test_a_scatter_takes_eight_repeats_and_one_of_the_querys_own_problem(own, repeats):
    rows = [(0, 5.5 + n) for n in range(own)] + [(4, 9.5 + n) for n in range(repeats + 2 - own)]
    on_a_line(rows, type="numeric", method="kriging").check_estimate({"x": 0})


@pytest.mark.parametrize("method", METHODS)
def test_the_interval_grows_for_a_query_far_from_the_cases(rngs, method):
    for rng in rngs:
        rows = [(x, 50 + 3 * x + rng.gauss(0, 1)) for x in (rng.uniform(0, 5) for _ in range(12))]
        bases = on_a_line(rows, type="numeric", method=method)
        near, far = (bases.check_estimate({"x": x}).interval for x in (2.5, 12))
        assert intervals.remoteness(bases.question({"x": 12})) > 0
        assert far[1] - far[0] > near[1] - near[0]


@pytest.mark.parametrize(
    ("lowest", "reuse", "estimate"),
    [(0.5, {}, 0), (0.5, {"bounds": [-1, 9]}, -1), (-0.5, {}, -4.5)],
)
def test_an_estimate_and_its_interval_stay_within_the_bounds(lowest, reuse, estimate):
    rows = [(8 + step, lowest + step) for step in range(8)]
    bases = on_a_line(rows, type="numeric", **reuse)
    assert bases.check_estimate({"x": 4}).solution == pytest.approx(estimate, abs=1e-5)
    bases.check_estimate({"x": 24})


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 2, 8, 9])
@pytest.mark.parametrize("solution", [0, -7.5])
def test_fewer_than_nine_equal_solutions_give_a_margin_of_their_own_size(method, size, solution):
    bases = on_a_line([(x, solution) for x in range(size)], type="numeric", method=method)
    margin = bases.check_estimate({"x": 0}).interval[1] - solution
    assert margin == close((abs(solution) or 1) / size if size < 9 else 0)
    bases.check_estimate({"x": 12})


# Backends


@pytest.mark.parametrize("method", [slow("vote"), slow("kriging"), "auto"])
def test_every_backend_gives_the_oracles_advice(make, method):
    rng = random.Random(0)
    classes(rng, method, make=make).check(problem(rng))
    rated(rng, method, make=make).check(problem(rng), half_life=10)
    numbers(rng, method, make=make).check_estimate(problem(rng))
