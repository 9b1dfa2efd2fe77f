import random

import pytest
from sklearn import metrics

import cbr
from cbr.cli import main
from tests.samples import X, memory

LINE = {"solution": "y", "features": {"x": X}}
DICE = random.Random(0)
CASES = [
    {"id": f"c{at}", "x": (x := DICE.uniform(0, 10)), "y": "Lmh"[int(x + DICE.uniform(0, 4)) // 5]}
    for at in range(120)
]
TRUTH = [case["y"] for case in CASES]


def test_the_figures_by_class_agree_with_scikit_learn():
    report = cbr.evaluate(CASES, LINE)
    advised, classes = [row["advice"] for row in report.predictions], sorted(set(TRUTH))
    assert [row["truth"] for row in report.predictions] == TRUTH
    matrix = [[report.confusion[truth].get(x, 0) for x in classes] for truth in classes]
    assert matrix == metrics.confusion_matrix(TRUTH, advised).tolist()
    precision, recall, *_ = metrics.precision_recall_fscore_support(TRUTH, advised)
    assert [*report.precision.values(), *report.recall.values()] == pytest.approx(
        [*precision, *recall]
    )
    chances = []
    for case in CASES:
        options = memory(LINE, [x for x in CASES if x is not case]).recommend(case).options
        chances.append([sum(x.probability for x in options if x.solution == y) for y in classes])
    assert report.auc == pytest.approx(
        metrics.roc_auc_score(TRUTH, chances, multi_class="ovr"), abs=2e-3
    )


def test_each_step_of_the_share_answered_is_what_its_min_confidence_gives():
    steps = cbr.evaluate(CASES, LINE).answered
    assert (steps[-1]["share"], steps[0]["accuracy"] > steps[-1]["accuracy"]) == (1, True)
    for step in steps[::3]:
        report = cbr.evaluate(CASES, LINE, min_confidence=step["min_confidence"])
        share = 1 - report.unanswered / report.cases
        assert (share, report.accuracy / share) == pytest.approx((step["share"], step["accuracy"]))


def test_the_calibration_is_each_tenths_mean_confidence_and_accuracy():
    report, tenths = cbr.evaluate(CASES, LINE, k=9), {}
    for row in report.predictions:
        pair = row["confidence"], row["advice"] == row["truth"]
        tenths.setdefault(int(10 * pair[0]), []).append(pair)
    assert len(tenths) > 3
    for found, (_, pairs) in zip(report.calibration, sorted(tenths.items()), strict=True):
        means = [sum(column) / len(pairs) for column in zip(*pairs, strict=True)]
        assert list(found.values()) == pytest.approx([*means, len(pairs)])


def test_the_worst_error_comes_with_the_precedents_that_misled():
    cases = [{"x": x, "y": 100.5 + x + 50 * (x == 7)} for x in range(10)]
    report = cbr.evaluate([{"x": 0}, *cases], LINE, k=2)
    worst = report.worst[0]
    assert (worst["row"], worst["case"]) == (9, cases[7])
    assert [(x["row"], x["solution"]) for x in worst["precedents"]] == [(8, 106.5), (10, 108.5)]
    advised = [row["advice"] for row in report.predictions]
    assert report.r2 == pytest.approx(metrics.r2_score([x["y"] for x in cases], advised))


def test_a_case_weighs_as_many_experiences_as_it_stands_for():
    base = memory(LINE)
    for x, y, count in ((0, "a", 6), (1, "a", 1), (2, "b", 2), (9, "b", 1)):
        for _ in range(count):
            base.retain({"x": x, "y": y})
    report = cbr.evaluate(base.cases(history=True), LINE, k=1)
    assert report.confusion == {"a": {"a": 7}, "b": {"a": 2, "b": 1}}


def test_the_cost_is_that_of_the_confusion():
    report = cbr.evaluate(CASES, LINE, costs={"h": {"m": 4}})
    wrong = sum(n for truth, row in report.confusion.items() for x, n in row.items() if x != truth)
    assert report.cost == pytest.approx((wrong + 3 * report.confusion["h"].get("m", 0)) / 120)


def test_one_class_and_one_number_have_no_figures_that_would_divide_by_nothing():
    classes, numbers = (
        cbr.evaluate([{"x": x, "y": y} for x in range(9)], LINE) for y in ("a", 0.5)
    )
    assert (classes.accuracy, classes.auc, numbers.error, numbers.r2) == (1, None, 0, None)


def test_commands_write_a_row_for_each_case_and_each_query(run, file, tmp_path):
    cases = file("x,y\n1,=low\n2,=low\n8,high\n9,high\n")
    said = run(
        "eval", cases, "--solution", "y", "-k", 1, "--predictions", out := tmp_path / "p.csv"
    )
    assert "recall" in said
    assert [x["advice"] for x in cbr.read(out)] == ["=low", "=low", "high", "high"]
    assert ('"\'=low"' in out.read_text("utf-8"), '"=low"' in out.read_text("utf-8")) == (
        True,
        False,
    )
    queries = file("id,x\nq1,1.5\nq2,7\nq3,5\n", "queries.csv")
    words = "--solution", "y", "--queries", queries, "--max-novelty", 0.5, "-k", 1
    run("recommend", cases, *words, "-o", out := tmp_path / "a.jsonl")
    assert [(x["id"], x["advice"]) for x in cbr.read(out)] == [
        ("q1", "=low"),
        ("q2", "high"),
        ("q3", None),
    ]
    said = run("recommend", cases, "x=2", "--solution", "y", "--costs", "high:=low=99")
    assert said.startswith("Recommended: high")
    assert "2 cases tie" in run("query", cases, "x=1.5", "-k", 1)


@pytest.mark.parametrize(("command", "flag"), [("eval", "--predictions"), ("tune", "-o")])
def test_a_command_does_not_write_over_what_it_reads(file, capsys, command, flag):
    cases = file(text := "x,y\n1,a\n2,b\n")
    assert main([command, str(cases), "--solution", "y", flag, str(cases)]) == 2
    assert (cases.read_text(), "is also read" in capsys.readouterr().err) == (text, True)


def test_a_progress_that_is_no_function_is_refused_by_each_long_call():
    for call in (cbr.evaluate, cbr.tune, lambda *_, **given: memory(LINE, CASES).audit(**given)):
        with pytest.raises(cbr.InputError, match="progress is 3, not a function"):
            call(CASES, LINE, progress=3)
