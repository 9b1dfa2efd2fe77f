"""What a first schema makes of ids, row numbers, titles and a frame's own types."""

import io
import json

import pandas as pd
import polars as pl
import pytest

import cbr
from tests.samples import PLAIN, ROOT, TENANTS, memory


@pytest.mark.parametrize("name", ["ID", "id"])
def test_a_column_called_id_that_repeats_is_not_the_id(run, file, tmp_path, name):
    path = file(f"{name},x\n" + "".join(f"{at % 3},{at}\n" for at in range(9)))
    assert "The base holds 9" in run("add", tmp_path / "base", path)
    assert f"line 5: {name} is 0 again" in run.err
    with pytest.warns(UserWarning, match="not taken for the id"):
        schema = cbr.Schema.infer(rows := cbr.read(path))
    assert (list(schema.features), len(memory(schema, rows))) == (["x"], 9)


def test_an_id_may_repeat_across_partitions():
    rows = [{"ID": at % 2, "team": at // 2, "x": at} for at in range(6)]
    assert cbr.Schema.infer(rows, identity="team").id == "ID"


def test_one_add_that_repeats_an_id_warns():
    rows = [{"tenant": t, "id": id, "x": 1} for t, id in ["a1", "b1", ("a", 1.0), "a1"]]
    with pytest.warns(UserWarning, match='Record 3 repeats the id "1".*1 more'):
        assert len(memory(TENANTS, rows)) == 2


def test_keys_that_a_file_has_with_a_point_are_whole_numbers(file):
    with cbr.DataFile(file("tenant,id,x,colour\n7.0,155.0,1,red\n")) as rows:
        assert memory(TENANTS, rows).get({"tenant": "7", "id": "155"})["x"] == 1


def test_a_case_stored_under_a_key_with_a_point_can_be_reached_and_deleted(make):
    key = {"tenant": "7.0", "id": "155.0"}
    base = make(TENANTS, [key | {"x": 1}])
    assert base.cases() == [base.get(key)] == [key | {"x": 1}]
    assert (base.delete(key), len(base)) == (True, 0)


def test_a_frames_row_numbers_are_not_scored(file):
    text = pd.DataFrame({"unit": list("abab"), "hp": [4, 9, 2, 7]})[1:].to_csv()
    with cbr.DataFile(file(text)) as rows:
        for given in (rows, list(rows), pd.read_csv(io.StringIO(text))):
            assert list(cbr.Schema.infer(given).features) == ["unit", "hp"]
    assert "column_1" in cbr.Schema.infer(cbr.read(file("0,5\n1,7\n"), header=False)).features


def test_a_frames_categories_stay_categories_and_keep_their_order():
    sizes = pd.Categorical(["s", "l", "s"], ["s", "m", "l"], ordered=True)
    frame = pd.DataFrame({"zone": pd.Categorical([1, 2, 9]), "size": sizes})
    ordinal = {"type": "categorical", "levels": ["s", "m", "l"]}
    schema = cbr.Schema.infer(frame)
    assert schema.to_dict()["features"] == {"zone": {"type": "categorical"}, "size": ordinal}
    found = memory(schema, frame).retrieve({"zone": 2, "size": "m"})
    assert [match.score for match in found] == [0.75, 0.25, 0.25]
    frame = pl.DataFrame({"size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "m", "l"]))})
    assert cbr.Schema.infer(frame).to_dict()["features"] == {"size": ordinal}


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_question_mark_among_a_frames_numbers_is_missing(read):
    frame = read(io.StringIO("id,x,colour,code\n1,1.5,?,07\n2,?,red,?\n3,4,red,08\n"))
    schema = cbr.Schema.infer(frame, id="id")
    assert schema.features["x"].to_dict() == {"type": "numeric", "range": [1.5, 4]}
    for each in (schema, PLAIN):
        cases = [list(case.values())[1:] for case in memory(each, frame).cases()]
        assert cases == [[1.5, "?", "07"], [None, "red", "?"], [4, "red", "08"]]


def test_a_frames_codes_stay_text_beside_a_question_mark():
    frame = pd.DataFrame({"zone": ["07", "?", "12", "13", "14"]})
    assert cbr.Schema.infer(frame).features["zone"].type == "categorical"


def test_a_word_beside_the_question_mark_is_still_refused():
    with pytest.raises(cbr.InputError, match='Record 3: x is "many"'):
        memory(PLAIN, pd.DataFrame({"x": ["1", "?", "many", "2"]}))


def test_short_titles_are_searched(run):
    said = run("query", ROOT / "docs/examples/incidents.csv", "--text", "disk full", "--json")
    assert json.loads(said)["matches"][0]["id"] == "101"
    for titles, name, searched in [
        (["Disk full", "Login hangs", "Slow search"], "subject", True),
        (["服务器磁盘已满", "登录页面超时", "搜索速度很慢"], "x", True),
        (["Lost Mesa", "Green Wood", "Red Dunes"], "map", False),
        (["held the choke", "lost the ramp", "took the hill"] * 3, "x", False),
    ]:
        assert bool(cbr.Schema.infer([{name: x} for x in titles]).search.fields) == searched


@pytest.mark.parametrize(
    ("low", "mark", "told"), [(0.1, -200, True), (-3, -200, True), (1, 999, True), (1, 12, False)]
)
def test_a_common_value_far_from_the_rest_is_called_a_sentinel(low, mark, told):
    rows = [{"x": mark if at % 5 == 0 else low + at / 10} for at in range(80)]
    assert (f"sentinel: if {mark} means" in cbr.Schema.infer(rows).to_toml()) == told


def test_a_sentence_among_a_few_numbers_is_text_with_a_warning():
    with pytest.warns(UserWarning, match="Record 2: x is .* among numbers"):
        schema = cbr.Schema.infer([{"x": 1}, {"x": "it broke"}, {"x": 7}])
    assert schema.features["x"].type == "categorical"


def test_a_constant_that_replaces_a_column_is_told_of(run, file, tmp_path):
    path = file("tenant,x,won\n7,1,1\n8,2,0\n")
    run("add", tmp_path / "base", path, "--set", "Tenant=7")
    assert 'line 3: tenant is 8, and is replaced by "7"' in run.err
    cbr.Schema.load(TENANTS | {"outcome": "won"}).save(schema := tmp_path / "s.toml")
    run("episode", tmp_path / "games", path, "--set", "tenant=7", "--schema", schema)
    assert 'own values of "tenant"' in run.err


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "texts",
    [
        ["NO", "NA", "DE"],
        ["NO", "NA"],
        ["2024_01", "", "12_3"],
        ["-"],
        ["+4912345678", ""],
        ["1", "yes", "?"],
    ],
)
def test_a_frames_labels_stay_text_beside_a_mark(frame, texts):
    given = frame({"id": range(len(texts)), "x": [1] * len(texts), "s": texts})
    base = memory(PLAIN | {"solution": "s"}, given)
    assert [case["s"] or "" for case in base.cases()] == texts
    assert cbr.Schema.infer(given).features["s"].type == "categorical"


def test_a_frame_of_an_export_leaves_the_column_of_types_out():
    memory(PLAIN, {"id": "12", "x": 1}).export(file := io.BytesIO(), format="csv")
    frame = pd.read_csv(io.BytesIO(file.getvalue()))
    assert ("_cbr_types" in frame, memory(PLAIN, frame).cases()) == (True, [{"id": 12, "x": 1}])


def test_a_sentinel_is_noticed_beside_a_wide_column():
    cases = [{"x": -200 if at % 5 == 0 else 2 + 14 * at} for at in range(100)]
    assert "likely a sentinel: if -200" in cbr.Schema.infer(cases).to_toml()


@pytest.mark.parametrize(
    ("outcomes", "rewards"),
    [("1 0 1", None), ("yes no yes", None), ("-20 5 300", [-20, 300]), ("2 5 4", [0, 5])],
)
def test_a_draft_with_an_outcome_and_a_time_can_be_added(run, file, tmp_path, outcomes, rewards):
    rows = [f"{at},move-{at},{won},2025010{at}" for at, won in enumerate(outcomes.split(), 1)]
    path = file("x,move,Won,played\n" + "\n".join(rows))
    roles = "--solution", "move", "--outcome", "won", "--time", "played"
    schema = cbr.Schema.load(file(run("init", path, *roles), "draft.toml"))
    assert (schema.outcome, schema.time, list(schema.features)) == ("Won", "played", ["x"])
    assert schema.reuse.get("reward_range") == rewards
    assert "The base holds 3" in run("add", tmp_path / "base", path, *roles)


def test_the_time_is_a_feature_too_where_an_amount_is_estimated():
    sales = [
        {"sold": f"2025-01-{day:02}", "x": day % 3, "price": day + 0.5} for day in range(1, 29)
    ]
    assert list(cbr.Schema.infer(sales, "price", time="sold").features) == ["x", "sold"]


@pytest.mark.parametrize("role", ["outcome", "time"])
def test_a_role_that_its_field_cannot_have_is_refused_by_name(role):
    with pytest.raises(cbr.InputError, match=f'The {role} result is "draw"'):
        cbr.Schema.infer([{"x": 1, "result": "draw"}], **{role: "result"})


def test_a_typed_value_that_the_schema_ignores_gets_a_warning(run, file):
    run("query", file("who,age\nAda,36\nBo,60\n"), "--ignore", "who", "who=Ada", "age=60")
    assert "The schema ignores who" in run.err.replace('"', "")


@pytest.mark.parametrize("name", ["address", "Street Address", "address_line_1", "Adresse"])
def test_a_street_address_on_each_row_is_neither_compared_nor_searched(name):
    schema = cbr.Schema.infer([{name: f"{at} Old Mill Lane", "area": at} for at in range(20)])
    assert (schema.ignore, schema.scored) == ((name,), ("area",))
