import pytest

import cbr
from cbr.frontend import allowing
from tests.export.worlds import KINDS, World
from tests.samples import BATTLES, PLAIN, TENANTS, WORD, X, memory


@pytest.mark.parametrize("budget", [2**30, 0])
def test_pages_follow_each_other_by_partition_and_then_by_number(make, budget):
    order = [("a", "2"), ("a", "10"), ("a", "B"), ("a", "a1"), ("b", "1")]
    cases = [{"tenant": tenant, "id": id, "x": at} for at, (tenant, id) in enumerate(order)]
    base = make(TENANTS, [*cases[::-1], old := cases[0] | {"id": 0}], memory_budget=budget)
    base.supersede(old)
    pages = [base.browse(offset=at, limit=2) for at in (0, 2, 4, 6)]
    assert [case for page in pages for case in page.cases] == cases
    assert {page.count for page in pages} == {5}
    assert base.browse({"tenant": "a"}, where={"x": {"gte": 3}}).cases == cases[3:4]
    assert base.browse(search="a", where={"x": 0}, superseded=True).cases == [old]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        ("STRASSE café", [1]),
        ("cafe\N{COMBINING ACUTE ACCENT}", [1]),
        ('"go"', [2]),
        (r"c:\new", [2]),
        ("2.5", [3]),
        ("1.5e-7", [3]),
        ("tank true", [3]),
        ("colour", []),
        ("kind", []),
        ("null", []),
        ("tank café", []),
        (" ", [1, 2, 3]),
    ],
)
def test_a_search_finds_values_and_never_names_or_json(search, found):
    cases = [{"colour": "Straße", "more": "Café"}, {"colour": 'say "go"', "more": r"C:\new"}]
    cases.append(
        {"x": 2.5, "colour": None, "units": [{"kind": "tank", "alive": True, "p": 1.5e-7}]}
    )
    base = memory(PLAIN, [case | {"id": id} for id, case in enumerate(cases, 1)])
    assert [case["id"] for case in base.browse(search=search).cases] == found


@pytest.mark.parametrize(
    "wrong",
    [{"offset": -1}, {"limit": 0}, {"search": 7}, {"search": "a" * 1001}, {"where": {"colur": 1}}],
)
def test_a_wrong_keyword_is_named(wrong):
    with pytest.raises(cbr.InputError, match=next(iter(wrong))):
        memory(PLAIN, {"colour": "red"}).browse(**wrong)


def test_a_field_that_one_streamed_page_has_is_known_and_a_late_page_holds_no_others():
    cases = [{"id": id, "x": 1, "notes": "n" * 2000} for id in range(6000)]
    base = memory(PLAIN, [{"id": "a", "x": 1, "note": "b"}, *cases], memory_budget=0)
    assert [base.browse(where={"note": x}).count for x in "bc"] == [1, 0]
    with allowing(memory=1e5):
        assert base.browse(offset=5998, limit=2).cases == cases[-2:]


def test_one_case_comes_with_its_history_as_an_export_has_it(make):
    base = make(PLAIN, [{"id": 1, "x": 1}, {"id": 2, "x": 9}])
    base.record_outcome(base.retain({"x": 1}), 0.5)
    found = [base.get({"id": id}, history=True) for id in (1, 2)]
    assert (found, found[0]["_cbr"]["count"]) == (base.cases(history=True), 2)
    base.supersede({"id": 1})
    assert [base.get({"id": id}, history=True) for id in (1, 3)] == [found[0], None]


@pytest.mark.parametrize("name", KINDS)
def test_a_curve_is_what_retrieval_scores_and_counts_every_case(name):
    world = World(0, "support", [name], size=40)
    schema = {"features": world.schema["features"]}
    for query in ({}, world.query(0)):
        (curve,) = world.base.curves(query)
        counted = sum(point["cases"] for point in curve.points)
        assert counted + curve.others + curve.never + curve.missing == len(world.base)
        points = [{name: point["value"], "id": at} for at, point in enumerate(curve.points)]
        found = memory(schema, points).retrieve({name: curve.at}, k=999)
        scores = [match.score for match in sorted(found, key=lambda match: int(match.id))]
        assert scores == pytest.approx([point["similarity"] for point in curve.points])


def test_a_curve_keeps_outliers_nevers_and_rare_values_apart():
    features = {"x": X | {"never": [-1]}, "word": WORD, "unused": X}
    cases = [{"x": at % 10, "word": min(at, 20)} for at in range(200)]
    base = memory({"features": features}, [*cases, {"x": 1e9}, {"x": -1}, {"word": 3}])
    x, word, unused = base.curves({"x": {"min": 8}})
    assert [(point["value"], point["cases"]) for point in x.points] == [(n, 20) for n in range(10)]
    assert (x.others, x.never, x.missing) == (1, 1, 1)
    assert (word.at, len(word.points), word.points[1]["value"], word.others) == (20, 12, 3, 9)
    flat = memory(PLAIN, [{"x": x} for x in [0] * 995 + [1, 2, 3, 4, 1e9]]).curves()[0]
    assert ([point["cases"] for point in flat.points], flat.others) == ([995, 1, 1, 1, 1], 1)
    assert (unused.at, unused.points, unused.missing) == (None, [], 203)


@pytest.mark.parametrize("numbers", [[0], [-1e299, 1e299], [1e-320, 0], [1e18, 1e18 + 256]])
@pytest.mark.parametrize("query", [{}, {"x": 1e200}])
def test_a_curve_takes_any_numbers(numbers, query):
    (curve,) = memory({"features": {"x": X}}, [{"x": x} for x in numbers]).curves(query)
    assert sum(point["cases"] for point in curve.points) == len(numbers)
    assert len(curve.points) < 103


def test_the_command_prints_a_curve_in_a_dozen_rows(run):
    rows = [line.split() for line in run("curves", BATTLES, "terrain=hills").splitlines()]
    assert ["hills", "82", "1.00"] in rows
    start = next(at for at, row in enumerate(rows) if row[:1] == ["army_size"]) + 2
    assert sum(int(row[3]) for row in rows[start : start + 12]) == 160
