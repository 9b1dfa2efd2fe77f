import ast
import html.parser
import json

import pytest

import cbr
from tests.samples import ROOT, WORD, X, memory

EVIL = '<img src=x onerror="alert(1)">'
SCHEMA = {"identity": ["tenant"], "solution": "move", "features": {"score": X, EVIL: WORD}}
HOME = {"tenant": EVIL}
CASES = [
    HOME | {"id": f"{EVIL}{at}", "score": at // 2, EVIL: EVIL, "move": f"{EVIL}{at > 5}"}
    for at in range(12)
]
QUERY = HOME | {"score": 1, EVIL: f"{EVIL}?"}


class Page(html.parser.HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    ("call", "rows"),
    [
        (lambda base: base.retrieve(QUERY, k=3), 3),
        (lambda base: base.recommend(QUERY, k=12), 2),
        (lambda base: base.compare(QUERY, *CASES[1:3]), 2),
        (lambda base: base.what_if(QUERY, f"{EVIL}True", k=1), 1),
        (lambda base: base.audit(), 6),
        (lambda base: base.info(), 1),
        (lambda base: cbr.evaluate(CASES, base.schema), 12),
    ],
)
def test_a_report_is_a_frame_and_in_a_notebook_its_users_text_stays_text(call, rows):
    report = call(memory(SCHEMA, CASES))
    page = Page(report)
    assert len(report.to_frame()) == rows
    assert page.tags == {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
    assert "<img src=x" in page.text


def test_a_results_frame_has_each_case_and_parts_that_sum_to_its_score():
    base = memory(SCHEMA, CASES)
    frame = base.retrieve(HOME | {"score": 1, EVIL: EVIL}, k=3).to_frame()
    assert (list(frame["score"]), list(frame["case.score"])) == ([1, 1, 0.95], [1, 1, 0])
    assert list(frame["why.score"] + frame[f"why.{EVIL}"]) == pytest.approx(list(frame["score"]))
    assert list(frame)[4:7] == ["move", "why.score", f"why.{EVIL}"]
    empty = base.retrieve(QUERY | {"tenant": "nobody"})
    assert (list(empty.to_frame()), Page(empty).text) == (list(frame)[:4], "Matches: 0.")


def test_warnings_are_shown_and_a_long_table_says_that_it_is_cut():
    base = memory(SCHEMA, [CASES[0] | {"id": at} for at in range(40)])
    result = base.retrieve(QUERY, k=35)
    assert all(x in Page(result).text for x in (result.warnings[0], "all 35 rows", "40 cases tie"))


def test_an_evaluation_of_retrieval_has_a_row_for_each_query():
    base = memory({"features": {"x": X}}, [{"id": x, "x": x} for x in range(4)])
    report = cbr.evaluate_retrieval(
        base, {"a": {"0": 1}, "b": {"1": 1}}, {x: {"x": 0} for x in "ab"}
    )
    assert list(report.to_frame()["mrr"]) == [1, 0.5]
    assert "0.75" in Page(report).text


def test_the_notebook_runs_and_its_saved_reports_are_current(monkeypatch):
    monkeypatch.chdir(folder := ROOT / "docs" / "examples")
    cells, names = json.loads((folder / "tour.ipynb").read_text())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        *steps, last = ast.parse("".join(cell["source"])).body
        exec(compile(ast.Module(steps, []), "cell", "exec"), names)
        shown = eval(compile(ast.Expression(last.value), "cell", "eval"), names)
        (saved,) = cell["outputs"]
        if type(shown).__module__.startswith("cbr."):
            assert shown._repr_html_() == "".join(saved["data"]["text/html"])
