"""Retaining loses nothing, and each of a case's experiences can be found, asked for and removed."""

import io
import sqlite3
import warnings

import pytest

import cbr
from tests.samples import PLAIN, ids, memory

SCHEMA = PLAIN | {"solution": "move", "outcome": "won", "time": "t"}
STATE = {"x": 1, "move": "go"}


def fifty(make=memory):
    base = make(SCHEMA)
    for t in range(50):
        base.retain(STATE | {"id": f"g{t}", "t": t, "won": int(t >= 40)})
    return base


def rewards(base, key):
    return [each["reward"] for each in base.outcomes(key)]


def test_a_purge_of_old_games_keeps_the_new_ones(make):
    base = fifty(make)
    assert (len(base), base.purge({}, where={"t": {"lte": 9}})) == (1, 10)
    (case,) = base.cases()
    assert (case["id"], [x["at"] for x in base.outcomes(case)]) == ("g10", list(range(10, 50)))
    assert base.purge({}, max_age=5) == 34
    assert base.retrieve({"x": 1})[0].count == 6


def test_where_on_the_time_advises_from_those_experiences():
    advice = fifty().recommend({"x": 1}, where={"t": {"gte": 40}})
    (option,) = advice.options
    assert (option.expected_reward, option.evidence[0].count) == (10.5 / 11, 10)
    assert option.evidence[0].case == STATE | {"id": "g40", "t": 40, "won": 1}
    assert advice.contributions[0].name == "g40"
    assert fifty().browse(where={"id": "g7"}).cases == [STATE | {"id": "g7", "t": 7, "won": 0}]


def test_boards_that_differ_in_one_cell_stay_apart():
    base = memory({"features": {"board": {"type": "grid"}}, "solution": "move", "outcome": "won"})
    boards = [[[0] * 8] * 7 + [[0] * 7 + [cell]] for cell in (0, 1)]
    for won in (0, 1) * 20:
        base.retain({"board": boards[won], "move": "a1", "won": won})
    rated = [base.recommend({"board": x}, k=1).options[0].expected_reward for x in boards]
    assert (len(base), rated) == (2, pytest.approx([0, 1], abs=0.03))


@pytest.mark.parametrize(("other", "name"), [({"x": 8.1}, "bob"), ({}, "bob"), ({}, "ann")])
def test_one_customer_is_purged_without_another(other, name):
    base = memory(SCHEMA)
    customers = [{"name": "ann", "x": 8.0}, {"name": "bob", "x": 8.0} | other]
    keys = [base.retain(each | {"move": "go", "won": 1}) for each in customers]
    assert base.purge({}, where={"name": name}).cases == [keys[name == "bob"]]
    assert [case["name"] for case in base.cases()] == [{"ann": "bob", "bob": "ann"}[name]]


def test_a_record_differs_by_any_field_but_not_by_how_it_is_written():
    base = memory(SCHEMA)
    for patch in ({"patch": 1}, {"patch": 2}, {"patch": 2.0, "notes": None}):
        base.retain(patch | STATE)
    assert [match.count for match in base.retrieve({"x": 1}, where={"patch": 2})] == [2]


def test_an_event_id_counts_once_after_a_save_an_export_and_a_migration(tmp_path):
    base = memory(SCHEMA)
    keys = [base.retain(STATE | {"won": 1}, event_id=at) for at in range(2)]
    base.save(slot := io.BytesIO())
    base.export(tmp_path / "all.csv")
    base.migrate(migrated := memory(SCHEMA))
    loaded = cbr.load(io.BytesIO(slot.getvalue()))
    for copy in (loaded, memory(SCHEMA, cbr.read(tmp_path / "all.csv")), migrated):
        assert [copy.retain(STATE | {"won": 1}, event_id=at) for at in range(2)] == keys
        assert rewards(copy, keys[0]) == [1, 1]


def test_a_row_that_has_gained_its_recorded_outcome_gets_a_warning():
    base = memory(SCHEMA, row := STATE | {"id": 1})
    base.record_outcome(row, 1, event_id="late")
    with pytest.warns(UserWarning, match='recorded outcome "late".*delete_outcome'):
        base.add(row | {"won": 1})
    assert (base.delete_outcome(row, "late"), rewards(base, row)) == (True, [1])


def test_any_outcome_can_be_taken_back(make):
    base = make(SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}})
    record = STATE | {"notes": "storm", "won": 1}
    first, repeat = base.retain(record), base.retain(record)
    base.retain(record | {"id": "near", "x": 1.1, "won": 0.5}, threshold=0.9)
    for key in (first, repeat):
        base.record_outcome(key, 0, event_id="e")
    assert [base.delete_outcome(repeat, x) for x in ("e", "e", "", "")] == [True, False] * 2
    assert rewards(base, first) == [1, 0.5, 0]
    assert all(base.delete_outcome(first, x) for x in ("", "merged:near", "e"))
    assert (rewards(base, first), base.retrieve(text="storm")[0].count) == ([], 3)
    with pytest.raises(cbr.NotFound, match="no case"):
        base.delete_outcome({"id": "nobody"}, "e")


def test_a_repeat_that_takes_over_its_case_can_still_be_found_by_its_text(make):
    base = make(SCHEMA | {"search": {"fields": ["notes"], "bm25": "english"}})
    first, second = (base.retain(STATE | {"notes": "storm", "t": t}) for t in (1, 2))
    base.delete(first)
    assert (ids(base.retrieve(text="storm")), base.get(first)) == ([second["id"]], None)


def test_a_schema_that_tells_repeats_apart_makes_them_cases():
    base = fifty()
    timed = SCHEMA | {"features": SCHEMA["features"] | {"t": {"type": "numeric", "reach": 50}}}
    base.migrate(target := memory(timed))
    base.set_schema(timed)
    for each in (base, target):
        assert (len(each), ids(each.retrieve({"t": 17}, k=1))) == (50, ["g17"])


def test_what_was_condensed_on_request_is_called_approximate():
    base = memory(SCHEMA)
    base.retain(STATE | {"id": "old", "t": 1, "won": 0})
    base.retain(STATE | {"id": "new", "x": 1.1, "t": 9, "won": 1}, threshold=0.9)
    assert base.retrieve({"x": 1}, where={"move": "go", "t": {"gt": 5}}).warnings == []
    assert "where is approximate" in base.retrieve({"x": 1}, where={"x": 1}).warnings[0]
    assert "as_of is approximate" in base.retrieve({"x": 1}, as_of=5).warnings[0]
    assert base.purge({}, max_age=3).cases == [{"id": "old"}]
    assert base.cases() == [STATE | {"id": "new", "t": 9, "won": 1}]


def test_a_purge_by_age_keeps_the_newer_sums(forgetful):
    base = memory(SCHEMA)
    for t in range(100):
        base.retain(STATE | {"t": t, "won": int(t >= 50)}, capacity=1)
    with pytest.warns(UserWarning, match="summed ones"):
        purged = base.purge({}, where={"t": {"lt": 50}})
    kept = rewards(base, *base.cases())
    assert purged == 100 - base.retrieve({"x": 1})[0].count
    assert 35 < len(kept) < 65
    assert sum(kept) / len(kept) > 0.8


def test_below_its_capacity_a_partition_is_lossless(forgetful):
    base = memory(SCHEMA)
    keys = [base.retain(STATE | {"x": 1 + t % 2 / 100, "t": t}, capacity=3) for t in range(40)]
    assert [base.get(key)["t"] for key in keys] == list(range(40))


@pytest.fixture
def database():
    with sqlite3.connect(":memory:") as connection:
        connection.execute("CREATE TABLE games (id, X, move, won)")
        rows = [(1, 1, "go", 1), (2, 5, "stay", None), (3, 5, "stay", None)]
        connection.executemany("INSERT INTO games VALUES (?, ?, ?, ?)", rows)
        yield connection


@pytest.mark.parametrize("columns", ["*", "X, move, won", "nullif(id, 2) AS id, X"])
@pytest.mark.parametrize("rows", ["cursor", "cursor of rows", "rows"])
def test_adding_a_querys_rows_again_changes_nothing(database, columns, rows):
    database.row_factory = None if rows == "cursor" else sqlite3.Row
    base, saves = memory(SCHEMA), []
    for _ in range(2):
        cursor = database.execute(f"SELECT {columns} FROM games")
        with warnings.catch_warnings(action="error"):
            base.add(cursor.fetchall() if rows == "rows" else cursor)
        base.save(slot := io.BytesIO())
        saves.append(slot.getvalue())
    assert (saves[0], sorted(case["x"] for case in base.cases())) == (saves[1], [1, 5, 5])


def test_a_cursor_that_cannot_be_read_says_why(database):
    with pytest.raises(cbr.InputError, match="Execute a SELECT"):
        memory(SCHEMA).add(database.cursor())
    with pytest.raises(cbr.InputError, match='two columns named "move"'):
        memory(SCHEMA).add(database.execute("SELECT move, move FROM games"))


def test_a_file_without_ids_that_has_grown_gets_a_warning(file):
    base, rows = memory(SCHEMA), "x,move\n1,a\n2,b\n3,c\n"
    with cbr.DataFile(file(rows)) as first:
        base.add(first)
    with (
        cbr.DataFile(file(rows + "4,d\n")) as grown,
        pytest.warns(UserWarning, match="stored twice"),
    ):
        base.add(grown)
