"""One case, one outcome or one seed does not turn the advice for a whole base."""

import collections
import random

import numpy as np
import pytest

import cbr
from cbr_backends import MemoryBackend
from tests.samples import PLAIN, WORD, X, memory, slow

VOTE = PLAIN | {"solution": "move"}
REWARD = VOTE | {"outcome": "won"}
LINE = [{"id": at, "x": at / 20, "move": "good" if at % 50 < 40 else "bad"} for at in range(200)]
QUERIES = [{"x": at / 20 + 0.01} for at in range(200)]


def said(base):
    return [(x.solution, round(x.confidence, 9)) for x in base.recommend_many(QUERIES)]


@pytest.mark.parametrize("budget", [slow(1), 10**9])
@pytest.mark.parametrize("method", ["vote", "kriging"])
@pytest.mark.parametrize(("at", "reward"), [(45, 1), (20, 0)])
def test_one_outcome_moves_only_the_advice_near_it(at, reward, method, budget, monkeypatch):
    monkeypatch.setitem(globals(), "QUERIES", QUERIES[: 200 if budget > 1 else 55])
    base = memory(VOTE | {"reuse": {"method": method}}, LINE, memory_budget=budget)
    before = said(base)
    base.record_outcome({"id": at}, reward)
    moved = [place for place, each in enumerate(said(base)) if each != before[place]]
    assert moved == list(range(at - 2, at + 3))  # Where it is among the five nearest cases.


def test_nor_does_one_change_how_numbers_are_estimated_elsewhere():
    cases = [case | {"move": case["x"] ** 2 + 0.5} for case in LINE]
    base = memory(VOTE | {"reuse": {"method": "kriging"}}, cases)
    before = said(base)
    base.record_outcome({"id": 0}, 1)
    assert said(base)[5:] == before[5:]


def test_on_credit_g(data):
    cases = [x | {"id": at} for at, x in enumerate(cbr.read(data / "decisions" / "credit.g.arff"))]
    base = memory(cbr.Schema.infer(cases, "class"), cases[:800])
    before = [advice.solution for advice in base.recommend_many(cases[800:])]
    base.record_outcome(next(case for case in cases if case["class"] == "bad"), 1)
    after = [advice.solution for advice in base.recommend_many(cases[800:])]
    assert sum(a != b for a, b in zip(before, after, strict=True)) <= 4


@pytest.mark.parametrize("budget", [1, 10**9])
@pytest.mark.parametrize("query", [{}, {"kind": "a"}])
def test_one_outcome_is_lost_among_many_cases_that_tie_with_it(query, budget):
    cases = [case | {"kind": "a"} for case in LINE]
    base = memory({"features": {"kind": WORD}, "solution": "move"}, cases, memory_budget=budget)
    before = base.recommend(query)
    base.record_outcome({"id": 45}, 1)
    assert base.recommend(query).options[0].expected_reward is None
    assert base.recommend(query).solution == before.solution


@pytest.mark.parametrize("budget", [1, 10**9])
def test_many_outcomes_of_few_cases_reach_far(budget):
    cases = [{"id": at, "x": at / 20, "move": "rush"} for at in range(200)]
    base = memory(VOTE, [*cases, {"id": "t", "x": 5, "move": "turtle"}], memory_budget=budget)
    for _ in range(5):
        base.record_outcome({"id": 100}, 0)
        base.record_outcome({"id": "t"}, 1)
    advised = [base.recommend({"x": x}).solution for x in (5.3, 6, 6.5)]
    assert advised == ["turtle", "turtle", "rush"]  # Ten outcomes outweigh fifty cases.


def test_outcomes_on_a_tenth_of_the_cases_still_decide():
    rng = random.Random(0)
    cases = [{"x": rng.uniform(0, 10), "move": rng.choice("aaab")} for _ in range(2000)]
    cases = [x | {"won": x["move"] == "b"} if at % 10 == 0 else x for at, x in enumerate(cases)]
    assert collections.Counter(x for x, _ in said(memory(REWARD, cases)))["b"] >= 198


ACTIONS = [{"id": at, "x": at / 3, "move": (0, 10, 20)[at % 3]} for at in range(30)]


@pytest.mark.parametrize("inferred", [False, True])
def test_numbers_that_were_classes_stay_classes(tmp_path, inferred):
    schema = cbr.Schema.infer(ACTIONS, "move") if inferred else VOTE
    with cbr.open(tmp_path / "base", schema) as base:
        base.add(ACTIONS)
        base.retain({"x": 10, "move": 40})
        assert base.recommend({"x": 0}).solution == 0
    for given in (None, schema):
        with cbr.open(tmp_path / "base", given) as base:
            base.set_schema(schema)
            assert base.recommend({"x": 0}).solution == 0
            assert base.recommend({"x": 0}, schema=schema).solution == 0
            assert base.schema.reuse["type"] == "categorical"


@pytest.mark.parametrize(
    ("moves", "kind"),
    [
        ([1, 2, 1, 2], "categorical"),
        ([1, 2, 3.5], "numeric"),
        ([100, 250, 300], "numeric"),
        (["a", 1], None),
        ([50, 100, 200] * 9, None),  # With outcomes, these would be actions.
    ],
)
def test_inference_writes_the_type_down(moves, kind):
    schema = cbr.Schema.infer([{"x": at, "move": x} for at, x in enumerate(moves)], "move")
    assert schema.reuse.get("type") == kind


def estimates(base, **identity):
    return base.recommend({"x": 0.5} | identity).interval is not None


def test_numbers_stay_numbers_when_they_meet_a_word():
    base = memory(VOTE, [{"x": at, "move": at + 0.5} for at in range(9)])
    base.add({"x": 10, "move": "unsold"})
    assert estimates(base)


def test_large_whole_numbers_are_actions_once_most_have_outcomes():
    base = memory(VOTE, [{"id": at, "x": at, "move": 100 * (at % 3 + 1)} for at in range(9)])
    base.record_outcome({"id": 0}, 1)
    assert estimates(base)
    for at in range(1, 9):
        base.record_outcome({"id": at}, at % 3 == 2)
    assert base.recommend({"x": 0.5}).solution == 300


PRICES = [{"x": at / 10, "move": 100.5 + at} for at in range(100)]


@pytest.mark.parametrize(("schema", "first"), [(VOTE, [3, 3, 4]), (REWARD, [10, 20])])
def test_two_or_three_cases_settle_nothing(schema, first):
    base = memory(schema)
    for at, move in enumerate(first):
        base.retain({"x": at, "move": move, "won": 1})
    base.add(PRICES)
    assert estimates(base)


@pytest.mark.parametrize("seed", range(3))
def test_many_actions_that_come_one_by_one_are_not_taken_for_numbers(seed):
    rng, base = random.Random(seed), memory(REWARD)
    for _ in range(150):
        base.retain({"x": rng.uniform(0, 10), "move": rng.randrange(64), "won": 1})
    assert base.schema.reuse["type"] == "categorical"


def test_partitions_of_different_kinds_keep_them():
    cases = [x | {"g": "a"} for x in ACTIONS] + [x | {"g": "b"} for x in PRICES]
    base = memory(VOTE | {"identity": ["g"]}, cases)
    assert (estimates(base, g="a"), estimates(base, g="b")) == (False, True)


def test_other_handles_keep_to_the_settled_type():
    first, second, reader = (cbr.open(backend, VOTE) for backend in [MemoryBackend()] * 3)
    for case in ACTIONS:
        first.retain(case)
    second.retain({"x": 9, "move": 40.5})
    assert first.schema.reuse == second.schema.reuse == {"type": "categorical"}
    assert reader.recommend({"x": 0}).solution == 0


def test_a_base_without_a_stored_type_keeps_what_its_cases_gave():
    base = memory(VOTE | {"reuse": {"type": "categorical"}}, ACTIONS)
    backend = base._store.backend
    backend.write_header(backend.read_header().replace('"type": "categorical"\n  }\n }', "}}"))
    older = cbr.open(backend)
    assert "type" not in older.schema.reuse
    older.retain({"x": 10, "move": 40})
    assert older.recommend({"x": 0}).solution == 0


def test_classes_from_a_file_stay_numbers_and_its_gaps_stay_gaps(run, file, tmp_path):
    path = file("x,move\n1,0.0\n2,1.0\n3,0.0\n4,1.0\n5,?\n")
    run("add", tmp_path / "base", path, "--solution", "move")
    run("retain", tmp_path / "base", "x=99", "move=1")
    with cbr.open(tmp_path / "base") as base:
        assert collections.Counter(x["move"] for x in base.cases()) == {0: 2, 1: 3, None: 1}


def drawn(base, query, **keywords):
    return [
        base.recommend(query, among=["a", "b", "c"], seed=1, **keywords).solution
        for _ in range(100)
    ]


@pytest.mark.parametrize("keywords", [{"explore": 0.5}, {"sample": True}])
def test_a_seed_starts_a_sequence(keywords):
    cases = [{"x": 1, "move": move, "won": 0.5} for move in "abc"]
    first = drawn(memory(REWARD, cases), {"x": 1}, **keywords)
    assert set(first) == set("abc")
    assert first == drawn(memory(REWARD, cases), {"x": 1.0}, **keywords)
    many = memory(REWARD, cases).recommend_many(
        [{"x": 1}] * 100, among=["a", "b", "c"], seed=1, **keywords
    )
    assert [advice.solution for advice in many] == first


def test_one_tenants_draws_do_not_move_anothers():
    schema = REWARD | {"identity": ["tenant"]}
    alone, shared = memory(schema), memory(schema)
    drawn(shared, {"tenant": "b", "x": 1}, explore=1)
    query = {"tenant": "a", "x": 1}
    assert drawn(alone, query, explore=1) == drawn(shared, query, explore=1)


def test_a_misspelt_option_is_named():
    base = memory(VOTE, [{"x": 1, "move": x} for x in ("Attack", "flee", "slot 1")])
    (warning,) = base.recommend({"x": 1}, among=["atack", "flee"]).warnings
    assert '"atack", which among lists. Did you mean "Attack"?' in warning
    assert not base.recommend({"x": 1}, among=["attack", "attach", "slot 2", "wait"]).warnings


@pytest.mark.parametrize("schema", [REWARD, REWARD | {"time": "t"}])
def test_a_half_life_without_times_is_named(schema):
    base = memory(schema, [{"x": 1, "move": "a", "won": 1}])
    base.retain({"x": 1, "move": "a", "won": 0})
    assert "which have no times" in base.recommend({"x": 1}, half_life=5).warnings[0]
    assert (
        "temporal is 0" in base.retrieve({"x": 1}, half_life=5, rerank={"temporal": 1}).warnings[0]
    )
    timed = memory(schema, [{"id": 1, "x": 1, "move": "a", "t": 1}])
    timed.record_outcome({"id": 1}, 1)
    assert not timed.recommend({"x": 1}, half_life=5).warnings


@pytest.mark.parametrize("mistake", ["2205-01-01", 20250331])
def test_a_stray_time_of_an_outcome_does_not_fade_the_others(mistake):
    base = memory(VOTE, [{"id": at, "x": 9 * at, "move": "ab"[at]} for at in range(2)])
    for _ in range(5):
        base.record_outcome({"id": 0}, 1)
    base.record_outcome({"id": 1}, 1, at=mistake)
    options = base.recommend({"x": 0}, among=["a"], half_life=30).options
    assert options[0].expected_reward == pytest.approx(5.5 / 6)


@pytest.mark.parametrize("kind", [WORD, X])
def test_advice_follows_a_measure_that_changes_its_results(kind):
    reach = [9]

    def own(query, column):
        return np.maximum(1 - abs(column.astype(float) - float(query)) / reach[0], 0)

    def advice(base):
        found = base.recommend({"size": 3, "x": 4.2})
        return found.solution, found.confidence, found.novelty

    rng, features = random.Random(0), {"size": kind | {"measure": "own"}, "x": X}
    schema = {"features": features, "solution": "y", "reuse": {"method": "kriging"}}
    cases = [
        {"id": at, "size": at % 9, "x": rng.uniform(0, 10), "y": rng.random()} for at in range(40)
    ]
    before = advice(base := memory(schema, cases, measures={"own": own}))
    reach[0] = 2
    assert before != advice(base) == advice(memory(schema, cases, measures={"own": own}))


@pytest.mark.parametrize("moves", ["aaaaabbb", "aaa", "aabbc"])
@pytest.mark.parametrize("reuse", [{}, {"method": "kriging"}, {"type": "plan"}])
def test_the_advised_options_probability_is_the_confidence(moves, reuse):
    cases = [{"x": at, "move": move} for at, move in enumerate(moves)]
    advice = memory(VOTE | {"reuse": reuse}, cases).recommend({"x": 0})
    assert advice.options[0].probability == advice.confidence < 1


def test_an_untried_option_has_no_more_probability_than_confidence():
    advice = memory(VOTE, LINE).recommend({"x": 0}, among=["new"])
    assert (advice.solution, advice.options[0].probability, advice.confidence) == ("new", 0, 0)


def test_naming_the_default_method_changes_nothing():
    cases = [{"id": at, "x": at, "move": move} for at, move in enumerate("aaaaabbb")]
    plain, named = (
        memory(VOTE | {"reuse": reuse}, cases).recommend({"x": 0}).to_dict()["options"]
        for reuse in ({}, {"method": "auto"})
    )
    assert (plain, sum(option["probability"] for option in plain)) == (named, pytest.approx(1))
