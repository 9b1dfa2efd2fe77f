import random

import pytest
import pytrec_eval
from scipy import stats
from sklearn import model_selection, neighbors

import cbr
from cbr.learning import ranking_metrics
from tests.samples import WORD, X, memory

LINE = {"solution": "y", "features": {"x": X}}


def simulated(size, rule, seed=0):
    rng = random.Random(seed)
    cases = [
        {
            "size": rng.lognormvariate(0, 3),
            "kind": rng.choice("abcdef"),
            **{f"noise{at}": rng.random() for at in range(5)},
        }
        for _ in range(size)
    ]
    return [case | {"y": rule(case)} for case in cases]


def test_leave_one_out_agrees_with_scikit_learn():
    rng = random.Random(0)
    cases = [
        {"x": (x := rng.uniform(0, 10)), "y": "high" if x + rng.gauss(0, 2) > 4 else "low"}
        for _ in range(80)
    ]
    labels = [case["y"] for case in cases]
    peer = model_selection.cross_val_score(
        neighbors.KNeighborsClassifier(1),
        [[c["x"]] for c in cases],
        labels,
        cv=model_selection.LeaveOneOut(),
    )
    report = cbr.evaluate(cases, LINE, k=1)
    assert (report.accuracy, report.baseline) == (
        pytest.approx(peer.mean()),
        labels.count("high") / 80,
    )


@pytest.mark.parametrize("folds", [None, 4])
def test_duplicates_and_groups_cannot_answer_for_each_other(folds):
    cases = [{"x": at, "y": f"label{at}", "match": at} for at in range(8)]
    assert cbr.evaluate(cases * 2, LINE, folds=folds, k=1).accuracy == 0
    near = cases + [case | {"x": case["x"] + 0.01} for case in cases]
    assert cbr.evaluate(near, LINE, k=1).accuracy == 1
    assert cbr.evaluate(near, LINE, folds=folds, group="match", k=1).accuracy == 0


def test_a_numeric_error_stands_beside_that_of_the_mean():
    report = cbr.evaluate([{"x": x, "y": y} for x, y in ((0, 100), (1, 200), (5, 600))], LINE, k=1)
    assert (report.error, report.baseline) == pytest.approx((200, (300 + 150 + 450) / 3))


def test_a_query_function_hides_what_a_live_system_lacks():
    cases = [{"x": at % 7, "late": at % 2, "y": f"c{at % 2}", "n": at} for at in range(14)]
    schema = {"solution": "y", "features": {"x": X, "late": WORD}}
    assert cbr.evaluate(cases, schema, k=1).accuracy == 1
    assert cbr.evaluate(cases, schema, k=1, query=lambda case: {"x": case["x"]}).accuracy == 0


def test_tuning_finds_the_measures_and_drops_the_noise(tmp_path):
    def rule(case):
        return "p" if (case["size"] > 1) == (case["kind"] in "abc") else "q"

    train, test = simulated(400, rule), simulated(200, rule, seed=1)
    before = cbr.Schema.infer(train, "y")
    cbr.tune(train, before).save(tmp_path / "tuned.toml")
    after = cbr.Schema.load(tmp_path / "tuned.toml")

    def accuracy(schema, **vote):
        base = memory(schema, train)
        return sum(base.recommend(x, **vote).solution == x["y"] for x in test) / len(test)

    flat = before.to_dict()
    del flat["features"]["size"]["knots"]
    assert accuracy(flat, k=5) < 0.7 < 0.93 < accuracy(after)
    assert after.features["size"].keys["knots"][2] < 2
    assert after.features["kind"].keys["table"]
    assert max(after.features[f"noise{at}"].weight for at in range(5)) < 0.5
    assert cbr.tune(train, before).digest == after.digest


def test_tuning_lowers_a_numeric_error_with_missing_values_and_other_types():
    cases = simulated(200, lambda case: 100 * case["noise0"] * (1 + (case["kind"] in "ab")))
    for at, case in enumerate(cases):
        case |= {
            "tags": [str(at % 3)],
            "day": f"2025-01-{at % 28 + 1:02}",
            "noise1": None if at % 5 else case["noise1"],
        }
    schema = cbr.Schema.infer(cases, "y")
    assert (
        cbr.evaluate(cases, schema, tune=True).error
        < 0.6 * cbr.evaluate(cases, schema, folds=5).error
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cases: cbr.evaluate(cases, {"features": {"x": X}}), "no solution"),
        (lambda cases: cbr.evaluate(cases, LINE, folds=9), "too few for 9 folds"),
        (lambda cases: cbr.evaluate(cases, LINE, group="match"), 'Unknown field "match"'),
        (lambda cases: cbr.tune(cases, LINE), "at least 10"),
        (lambda cases: cbr.tune(cases * 5, LINE), "never vary"),
    ],
)
def test_what_cannot_be_learned_from_is_refused(call, message):
    with pytest.raises(cbr.InputError, match=message):
        call([{"x": at, "y": "same"} for at in range(3)])


@pytest.mark.parametrize("seed", range(20))
def test_metrics_agree_with_trec_eval(seed):
    rng, ids = random.Random(seed), [f"d{at}" for at in range(130)]
    grades = {id: rng.randint(0, 3) for id in rng.sample(ids, rng.randint(1, 40))}
    ranked = rng.sample(ids, rng.randint(1, 100))
    names = ["ndcg_cut_10", "recip_rank", "P_5", "recall_100"]
    peer = pytrec_eval.RelevanceEvaluator({"q": grades}, names).evaluate(
        {"q": {id: -at for at, id in enumerate(ranked)}}
    )["q"]
    assert list(ranking_metrics.measure(ranked, grades).values()) == pytest.approx(
        [peer[x] for x in names]
    )


def test_the_significance_test_is_paired():
    assert ranking_metrics.p_value([11, 52, 93], [10, 50, 90]) == pytest.approx(
        2 * stats.t.sf(2 * 3**0.5, 2)
    )
    assert ranking_metrics.p_value([1, 2], [1, 2]) == 1


def test_the_baseline_of_balanced_classes_is_a_half():
    assert cbr.evaluate([{"x": x, "y": "ab"[x % 2]} for x in range(10)], LINE).baseline == 0.5


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"seed": -1}, "seed is -1"),
        ({"group": ["match"]}, "not a name"),
        ({"group": "match"}, "Every case has the same match"),
        ({"query": ["x"]}, "not a function"),
        ({"query": lambda case: {"xx": case["x"]}}, 'Did you mean "x"'),
    ],
)
def test_an_evaluation_that_could_tell_nothing_is_refused(keywords, message):
    with pytest.raises(cbr.InputError, match=message):
        cbr.evaluate([{"x": x, "y": "a", "match": 1} for x in range(10)], LINE, **keywords)


def test_a_limit_tests_whole_folds_until_it_is_reached():
    cases = [{"x": x / 2, "y": "ab"[x % 2]} for x in range(20)]
    assert [cbr.evaluate(cases, LINE, folds=5, limit=x).cases for x in (4, 5, 99)] == [4, 8, 20]


def test_an_evaluation_says_once_what_it_left_out():
    with pytest.warns(UserWarning, match="diversity was left out") as caught:
        cbr.evaluate([{"x": x, "y": "a"} for x in range(9)], LINE, diversity=0.5)
    assert len(caught) == 1


def test_judged_queries_may_be_mappings_or_stored_cases():
    base = memory(LINE, [{"id": x, "x": x} for x in (1, 2, 4, 8)])
    assert cbr.evaluate_retrieval(base, {1: {4: 1}}).means["mrr"] == 1 / 2
    assert cbr.evaluate_retrieval(base, {"q": {4: 1}}, {"q": {"x": 1}}).means["mrr"] == 1 / 3
    with pytest.raises(cbr.InputError, match=r'judgments\.1\.4 is "yes"'):
        cbr.evaluate_retrieval(base, {1: {4: "yes"}})


def test_judgments_may_be_a_path_and_ids_that_never_match_are_pointed_out(file):
    base = memory(LINE, [{"id": f"0{x}", "x": x} for x in (1, 2)])
    queries = file("id,x\nq,1\n", "queries.csv")
    assert cbr.evaluate_retrieval(base, file("query,case\nq,02\n"), queries).means["mrr"] == 0.5
    with pytest.warns(UserWarning, match='Ids here look like "01"'):
        cbr.evaluate_retrieval(base, {"q": {2: 1}}, queries)
