"""Judgments that reach beyond the base, or that support no threshold."""

import pytest

import cbr
from tests.samples import X, memory

CASES = [{"id": n, "x": x} for n, x in enumerate([0, 0.1, 2, 2.1, 4, 6, 8, 10])]
LINKS = {0: {1: 1}, 2: {3: 1}}


@pytest.fixture
def base():
    return memory({"features": {"x": X}}, CASES)


def test_links_to_cases_that_are_not_stored_change_no_figure(base):
    with pytest.warns(UserWarning, match='"90", "91".* leaves 2 of 4 queries'):
        found = cbr.evaluate_retrieval(base, LINKS | {90: {91: 1}, 4: {92: 1}})
    assert found.to_dict() == cbr.evaluate_retrieval(base, LINKS).to_dict()
    assert (found.means["mrr"], found.separation.auc) == (1, 1)


def test_judgments_of_other_cases_altogether_are_refused(base):
    with pytest.raises(cbr.InputError, match=r'no stored case has: "a", "b".* Ids here look like'):
        cbr.evaluate_retrieval(base, {"a": {"b": 1}})


def test_an_answer_that_is_not_stored_is_a_miss_but_does_not_move_the_threshold(base):
    queries = {"a": {"x": 4}, "b": {"x": 8}, "c": {"x": 5}}
    found = cbr.evaluate_retrieval(base, {"a": {4: 1}, "b": {6: 1}, "c": {99: 1}}, queries)
    assert (found.by_metric["mrr"], found.separation.kept) == ([1, 1, 0], 1)


def test_no_threshold_is_suggested_if_the_answers_are_the_less_similar(base):
    found = cbr.evaluate_retrieval(base, {0: {7: 1}, 1: {6: 1}})
    assert (found.separation.auc, found.threshold) == (0, None)


def test_a_sweep_says_what_each_threshold_keeps(run, file):
    cases = file("id,x\n" + "".join(f"{each['id']},{each['x']}\n" for each in CASES))
    links = cases.with_name("links.csv")
    links.write_text("ticket,repeats\n0,1\n2,3\n")
    shown = run("eval", cases, "--judgments", links, "--sweep", "min_score=0.1")
    assert shown.count("keeps 100%") == 2
