"""An outcome stays with what earned it, and no mistake in a record or a call loses any."""

import datetime as dt

import pytest

import cbr
from tests.samples import PLAIN, ids, memory

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore:Payload indexes", "ignore:Api key", "ignore:Auth token"
)
SCHEMA = PLAIN | {"solution": "move", "outcome": "won", "time": "t"}
RUSH, TURTLE = {"id": "a", "x": 1, "move": "rush", "won": 1}, {"id": "a", "x": 1, "move": "turtle"}


def rewards(base, id):
    return [each["reward"] for each in base.outcomes({"id": id})]


def test_a_record_with_another_solution_supersedes_the_case_whose_id_it_takes(make):
    base = make(SCHEMA, RUSH)
    for _ in range(9):
        base.record_outcome(RUSH, 1)
    base.warm()
    with pytest.warns(UserWarning, match='old version is superseded, with its outcomes, as "a~1"'):
        base.add(TURTLE | {"won": 0})
    (option,) = base.recommend({"x": 1}).options
    assert (option.solution, option.expected_reward) == ("turtle", 0.5 / 2)
    assert (rewards(base, "a"), rewards(base, "a~1")) == ([0], [1] * 10)
    assert (len(base), base.get({"id": "a~1"})) == (1, RUSH | {"id": "a~1"})
    assert base.supersession({"id": "a~1"})["by"] == {"id": "a"}
    with pytest.warns(UserWarning, match='as "a~2"'):
        base.add(RUSH | {"won": None})
    assert (rewards(base, "a"), rewards(base, "a~2")) == ([], [0])


def test_the_other_records_of_the_same_call_take_over_nothing_either():
    base = memory(SCHEMA, RUSH)
    base.record_outcome(RUSH, 1)
    with pytest.warns(UserWarning, match="superseded|repeats the id"):
        copy = memory(SCHEMA, [*base.cases(history=True), TURTLE])
    assert (rewards(copy, "a"), rewards(copy, "a~1")) == ([], [1, 1])
    with pytest.warns(UserWarning, match='as "a~2"'):
        base.add([TURTLE, {"id": "a~1", "x": 3, "move": "flee"}])
    assert [rewards(base, id) for id in ("a", "a~1", "a~2")] == [[], [], [1, 1]]


def test_a_correction_that_takes_over_nothing_is_a_plain_replacement():
    base = memory(SCHEMA, [RUSH, {"id": "b", "x": 2}])
    base.record_outcome({"id": "b"}, 1)
    base.add([TURTLE | {"won": 0}, {"id": "b", "x": 2, "move": "rush"}])
    base.add({"id": "b", "x": 3, "move": " Rush"})
    assert (rewards(base, "a"), rewards(base, "b"), base.info().superseded) == ([0], [1], 0)


@pytest.mark.parametrize("later", [0, 3])
def test_retaining_under_a_taken_id_leaves_the_outcomes_with_their_solution(later):
    base = memory(SCHEMA, RUSH)
    for _ in range(later):
        base.record_outcome(RUSH, 1)
    base.retain(TURTLE)
    earned = {case["move"]: rewards(base, case["id"]) for case in base.cases()}
    assert earned == {"rush": [1] * (1 + later), "turtle": []}


@pytest.mark.parametrize("way", ["delete", "purge"])
@pytest.mark.parametrize("budget", [1, 10**9])
def test_a_deleted_id_does_not_lead_to_where_its_namesake_was_merged(make, way, budget):
    base = make(SCHEMA, RUSH, memory_budget=budget)
    assert base.retain(RUSH | {"id": "y", "x": 1.5, "won": 0}, threshold=0.5) == {"id": "a"}
    with pytest.warns(UserWarning, match="superseded"):
        base.add({"id": "y", "x": 9, "move": "turtle"})
    assert base.delete({"id": "y"}) if way == "delete" else base.purge({}, where={"x": 9})
    with pytest.raises(cbr.NotFound):
        base.record_outcome({"id": "y"}, 1)
    assert (rewards(base, "a"), rewards(base, "y~1")) == ([1], [0])


@pytest.mark.parametrize("mistake", ["wom", "Won", "wonn", "wno"])
def test_a_misspelt_outcome_is_named(mistake):
    base, record = memory(SCHEMA), {"x": 1, "move": "rush", mistake: 1}
    for call in (base.add, base.retain):
        with pytest.warns(UserWarning, match=f'"{mistake}", which the schema does not know.*"won"'):
            call(record)
    with pytest.raises(cbr.InputError, match=f'Step 2 has the field "{mistake}".*"won"'):
        base.retain_episode([{"x": 5, "move": "turtle"}, record])
    assert {case["move"] for case in base.cases()} == {"rush"}
    with pytest.warns(UserWarning, match=f'Step 1 has the field "{mistake}"'):
        assert len(base.retain_episode([record, {"x": 5, "move": "turtle", "won": 1}])) == 2


def test_so_is_any_other_field_and_no_field_that_is_only_extra():
    base = memory(SCHEMA | {"outcome": "end.won"})
    with pytest.warns(UserWarning, match='"color".*"colour"'):
        base.add({"x": 1, "color": "red"})
    with pytest.warns(UserWarning, match='"end.wom".*"end.won"'):
        base.retain({"x": 1, "end": {"wom": 1}})
    base.add({"x": 1, "y": 2, "notes": "", "colour": "red", "color": 1, "end": {"turns": 3}})
    memory(SCHEMA | {"ignore": ["wow"]}, {"x": 1, "wow": 1})


DATED = [{"id": day, "x": 1, "t": f"2025-03-{day:02}"} for day in range(1, 11)]


@pytest.mark.parametrize("mistake", ["20250331", 20250331, 17])
def test_a_tick_among_dates_is_refused(make, mistake):
    base, record = make(SCHEMA, DATED), {"x": 1, "t": mistake}
    base.add(untimed := {"id": "untimed", "x": 1})
    for call in (
        lambda: base.add(record),
        lambda: base.retain(record),
        lambda: base.retain_episode([record]),
        lambda: base.record_outcome(untimed, 1, at=mistake),
        lambda: base.confirm(untimed, at=mistake),
        lambda: memory(SCHEMA, [*DATED, record]),
    ):
        with pytest.raises(cbr.InputError, match=r"which is a tick, and .*2025-03-"):
            call()
    assert len(base) == 11


def test_the_clock_is_that_of_the_stored_cases_and_of_one_partition(tmp_path):
    schema, tick = SCHEMA | {"identity": ["game"]}, {"id": 1, "x": 1, "t": 17}
    with cbr.open(tmp_path / "base", schema) as base:
        base.add([DATED[0] | {"game": "a"}, tick | {"game": "b"}])
    with cbr.open(tmp_path / "base") as base:
        with pytest.raises(cbr.InputError, match="which is a date"):
            base.add(DATED[1] | {"game": "b"})
        base.add(tick | {"game": "a"})  # It replaces the only date.
        base.drop({"game": "b"})
        base.add(DATED[1] | {"game": "b"})


@pytest.mark.parametrize("way", ["add", "retain", "outcome"])
def test_a_date_far_in_the_future_is_questioned_and_ages_no_other_case(way):
    base, mistake = memory(SCHEMA, DATED), "2205-03-31"
    calls = {
        "add": lambda: base.add({"x": 9, "t": mistake}),
        "retain": lambda: base.retain({"x": 9, "t": mistake}),
        "outcome": lambda: base.record_outcome(DATED[4], 1, at=mistake),
    }
    with pytest.warns(UserWarning, match="far in the future"):
        calls[way]()
    assert base.purge({}, max_age=7, dry_run=True).cases == [{"id": "1"}, {"id": "2"}]
    assert len(base.audit(max_age=7).stale) == 2
    recent = base.retrieve({"x": 1}, where={"id": 9}, rerank={"temporal": 1}, half_life=1)
    assert recent[0].score == pytest.approx(0.5)


@pytest.mark.parametrize("start", [dt.date(2200, 1, 1), dt.date.today()])
def test_a_games_own_calendar_may_lie_in_the_future(start):
    base = memory(SCHEMA)
    for turn in range(12):
        base.retain({"id": turn, "x": 1, "move": f"m{turn}", "t": start + dt.timedelta(300 * turn)})
    assert base.purge({}, max_age=500) == 10


@pytest.mark.parametrize("keywords", [{}, {"where": {}}, {"dry_run": True}])
def test_a_purge_without_a_condition_points_to_drop(keywords):
    with pytest.raises(cbr.InputError, match=r"no condition.*use drop"):
        (base := memory(SCHEMA, DATED)).purge({}, **keywords)
    assert len(base) == 10


def test_cases_cannot_supersede_each_other_in_a_circle(make):
    base = make(SCHEMA, DATED[:3])
    base.supersede({"id": 1}, by=2)
    base.supersede({"id": 2}, by=3)
    for successor in (1, 2):
        with pytest.raises(cbr.InputError, match="neither would be in use"):
            base.supersede({"id": 3}, by=successor)
    assert ids(base.retrieve({"x": 1})) == ["3"]


def test_a_float_past_exact_whole_numbers_is_no_id():
    base, large = memory(SCHEMA | {"identity": ["game"]}), float(90000000000000001)
    case = {"game": 2.0**53 - 1, "id": 90000000000000001, "x": 1}
    assert base.add(case) == ["90000000000000001"]
    for call in (
        lambda: base.add(case | {"id": large}),
        lambda: base.add(case | {"game": -large}),
        lambda: base.delete(case | {"id": large}),
        lambda: base.retrieve(case | {"game": large}),
        lambda: base.record_outcome(case, 1, event_id=large),
    ):
        with pytest.raises(cbr.InputError, match="too large to be exact"):
            call()
