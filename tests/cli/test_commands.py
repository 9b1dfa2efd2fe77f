import csv
import io
import json
import shlex
import subprocess
import sys
import tomllib
from types import SimpleNamespace

import openpyxl
import pytest

import cbr
from cbr.cli import program
from cbr.cli.commands.learning import _tuning_summary
from cbr.frontend import figure
from tests.samples import ACME, BATTLES, ROOT, SKIRMISH

CARS = "make,price,fuel,year\naudi,9000,gas,2012\nbmw,5000,diesel,2010\nkia,13000,gas,2020\n"
ASK = [f"{name}={value}" for name, value in ACME.items()]
HOSTILE = "=cmd|[red]x[/red] <b>\x1b[2J\x9b*y*"


def found(text):
    return [(match["id"], match["score"]) for match in json.loads(text)["matches"]]


@pytest.fixture
def base(tmp_path, run):
    run("add", tmp_path / "base", BATTLES, "--schema", SKIRMISH)
    return tmp_path / "base"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["price=8000..9500", "-k", "2"], [("1", 1), ("2", 0.625)]),
        (["-k", "1", "PRICE=13000", "fuel=diesel", "--weights", "fuel=3"], [("2", 0.75)]),
        (["price=5000", "--where", "year>2010", "--where", "make!=kia,ford"], [("1", 0.5)]),
        (["price=5000", "--where", '{"fuel": "gas"}', "--min-score", "0.4"], [("1", 0.5)]),
        (["--like", "3", "-k", "1"], [("3", 1)]),
    ],
)
def test_query(run, file, words, expected):
    assert found(run("query", file(CARS), *words, "--json")) == expected


def test_an_estimate_is_shown_as_a_grid_of_comparables(run, file):
    rows = "".join(f"{at},{at * 10},{at * 25 + 0.5}\n" for at in range(12))
    text = run("recommend", file("id,area,rent\n" + rows), "--solution", "rent", "area=52")
    lines = [line.split() for line in text.splitlines()]
    assert ["case", "value", "area"] in [line[:3] for line in lines]
    assert ["5", "125.5", "50:", "+5"] in [line[:4] for line in lines]


def test_the_table_says_why_and_what_differs_most(run, file):
    table = run("query", file(CARS), "price=8000", "fuel=gas", "-k", "1")
    assert all(part in table for part in ("0.9375", "exact match: fuel", "price 9000 (asked 8000)"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["price=cheap"], 'price is "cheap", not a number'),
        (["prise=1"], 'Did you mean "price"'),
        (["price"], "not FIELD=VALUE"),
        (["price=1", "-k", "few"], 'k is "few"'),
        (["price=1", "--fusion", "max"], "rrf"),
        (["price=1", "--schema", "absent.toml"], "no schema file"),
        (["price=1", "--nonsense"], "cbr query --help"),
    ],
)
def test_bad_input_exits_2_with_a_message(run, file, words, message):
    assert message in run("query", file(CARS), *words, fails=True)


@pytest.mark.parametrize("command", program.COMMANDS, ids=lambda command: command.name)
def test_help_shows_examples_that_parse(command):
    examples = command.parser().format_help().split("examples:")[1].strip().splitlines()
    for example in examples:
        words = shlex.split(example.split(" > ")[0])
        assert words[:2] == ["cbr", command.name]
        command.parser().parse_intermixed_args(words[2:])


def test_a_real_file_gives_the_same_answer_from_a_folder(run, data, tmp_path):
    path = data / "starcraft" / "scmPvT_Protoss_Mid.csv"
    query = ["ProtossPylon=1200", "ProtossGateway=1900", "ProtossCore=2950", "--json"]
    assert "1,139" in run("add", tmp_path / "base", path)
    stored = [(id[:4], score) for id, score in found(run("query", tmp_path / "base", *query))]
    assert stored == found(run("query", path, *query))


def test_standard_input():
    command = [sys.executable, "-m", "cbr", "query", "-", "make=kia", "-k", "1", "--json"]
    assert found(subprocess.check_output(command, input=CARS.encode("utf-16"))) == [("3", 1)]


def test_a_bad_row_stores_nothing_unless_it_is_skipped(run, file, tmp_path):
    path = file("id,x\n1,5\n2,many\n3,6\n1,7\n4,8\n")
    assert "line 3" in run("add", tmp_path / "base", path, fails=True)
    schema = file('[features]\nx = { type = "numeric", range = [0, 9] }', "schema.toml")
    add = ["add", "--schema", schema, tmp_path / "base"]
    repeated = file(path.read_text().replace("many", "1"), "b.csv")
    assert 'line 5: id is "1", as in an earlier row' in run(*add, repeated, fails=True)
    assert not (tmp_path / "base").exists()
    assert "Added 3 cases, skipped 2" in run(*add, path, "--skip-invalid")
    assert ["line 3" in run.err, "line 5" in run.err] == [True, True]


def test_init_points_out_sentinels_and_outliers(run, file):
    rows = "".join(f"{at},{-1 if at % 4 else 500 + at},{at if at else 10**6}\n" for at in range(40))
    text = run("init", file("GameID,built,hours\n" + rows))
    assert tomllib.loads(text)["id"] == "GameID"
    assert ["never = [-1]" in text, "outliers" in text] == [True, True]


def test_json_lines_round_trip_everything(run, file, base, tmp_path):
    with cbr.open(base) as opened:
        opened.add(
            odd := ACME
            | {
                "id": "007",
                "notes": " N/A ",
                "extra": {"a": [1.0, None]},
                "played_at": "2025-03-01 10:00",
            }
        )
        opened.record_outcome(odd, 0.5, event_id="e")
    exported = run("export", base)
    run(
        "add",
        tmp_path / "copy",
        file(exported, "all.jsonl"),
        "--schema",
        file(run("info", base, "--print-schema"), "s.toml"),
    )
    assert sorted(run("export", tmp_path / "copy").splitlines()) == sorted(exported.splitlines())
    assert json.loads(run("info", tmp_path / "copy", "--json"))["outcomes"] == 1


def test_users_text_stays_text(run, file, tmp_path):
    run("add", tmp_path / "base", file(json.dumps([{"id": HOSTILE, "@x": -1}]), "a.json"))
    table, markdown, told = (
        run("query", tmp_path / "base", "@x=0", *x) for x in ([], ["--markdown"], ["--json"])
    )
    assert r"[red]x[/red] <b>\x1b[2J" in table
    assert r"=cmd\|\[red\]x\[/red\] &lt;b&gt;" in markdown
    assert not {"\x1b", "\x9b"} & set(table + markdown + told)
    assert found(told)[0][0] == HOSTILE
    for name in ("a.csv", "a.xlsx"):
        run("export", tmp_path / "base", "-o", tmp_path / name)
    rows = csv.reader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    assert list(rows) == [["id", "'@x"], [f"'{HOSTILE}", "-1"]]
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active[2]
    assert [(cell.data_type, str(cell.value)[:4]) for cell in cells] == [("s", "=cmd"), ("n", "-1")]


def test_delete(run, base):
    assert "Nothing was deleted" in run("delete", base, *ASK, "1", "4", fails=True)
    assert "or else --all" in run("delete", base, *ASK, fails=True)
    assert run("delete", base, *ASK, "1", "2") == "Deleted 2 cases.\n"
    assert run("delete", base, *ASK, "--all") == "Deleted 118 cases.\n"
    assert "40 cases" in run("info", base)


def test_a_case_is_retained_with_its_types_and_shown_with_its_outcomes(run, base):
    words = [*ASK, "army_size=40", "map=007", "tactic=wait", "won=0.5", "terrain="]
    assert run("retain", base, "id=new", *words) == "Retained as case new.\n"
    run("outcome", base, "new", *ASK, "--reward", "yes", "--event-id", "rematch")
    found = json.loads(run("get", base, "id=new", *ASK, "--json"))
    typed = {"id": "new", "army_size": 40, "map": "007", "tactic": "wait", "won": 0.5}
    assert found["case"].pop("played_at").startswith("20")  # It gave no time, so the clock's.
    assert (found["case"], [x["reward"] for x in found["outcomes"]]) == (ACME | typed, [0.5, 1])
    assert "rematch" in run("get", base, "new", *ASK)
    assert "3 of 121 cases" in run("cases", base, "tenant=acme", "--limit", "3")
    assert 'Did you mean "army_size"' in run("retain", base, *ASK, "army_sise=1", fails=True)
    assert "one case, not 2" in run("get", base, "1", "2", *ASK, fails=True)


def test_a_file_of_queries_gets_a_result_each(run, file):
    words = ["query", file(CARS), "--queries", file("Price\n5000\n13000\n", "q.csv"), "-k", "1"]
    results = json.loads(run(*words, "--json"))["results"]
    assert [result["matches"][0]["id"] for result in results] == ["2", "3"]
    assert "Query 2:" in run(*words)
    run("query", file(CARS), "--queries", file("id,price,yaer\nann,5000,2010\n", "q.csv"))
    assert "does not know the queries' columns yaer" in run.err


def test_a_role_that_is_not_stored_is_pointed_out(run, file, tmp_path):
    for flags, warned in (([], False), (["--solution", "price"], True), ([], False)):
        run("add", tmp_path / "cars", file(CARS), *flags)
        assert ("keeps its schema" in run.err) == warned


def test_none_turns_off_a_schemas_ranking_key(run, file):
    schema = file('[features]\nfuel = { type = "text" }\n[ranking]\nmin_score = 1', "s.toml")
    words = ["query", file(CARS), "--schema", schema, "fuel=gas", "--json"]
    assert [len(found(run(*words, *more))) for more in ([], ["--min-score", "none"])] == [2, 3]


def test_migrate_changes_identity_and_encoders(run, file, tmp_path):
    run("add", tmp_path / "old", file(CARS))
    schema = 'identity = ["dealer"]\n[search]\nfields = ["make"]\nbm25 = "english"\n'
    assert "cbr migrate" in run(
        "query", tmp_path / "old", "--schema", file(schema, "s.toml"), fails=True
    )
    for _ in range(2):
        run(
            "migrate",
            tmp_path / "old",
            tmp_path / "new",
            "--schema",
            tmp_path / "s.toml",
            "--set",
            "dealer=north",
        )
    assert (
        len(found(run("query", tmp_path / "new", "dealer=north", "--text", "kia audi", "--json")))
        == 2
    )
    assert "is the source" in run("migrate", tmp_path / "old", tmp_path / "old", fails=True)


def test_recommend_compare_and_audit(run, base):
    assert "Recommended: turtle" in run("recommend", base, *ASK, "opponent_race=zerg")
    assert "Recommended: rush" in run(
        "recommend", base, *ASK, "opponent_race=zerg", "--among", "rush"
    )
    compared = json.loads(run("compare", base, "1", "2", *ASK, "terrain=hills", "--json"))
    assert compared["difference"] == 0.5
    assert "Stale cases: 3" in run("audit", base, "tenant=acme", "--max-age", "155")


def test_tune_reports_on_unseen_cases_and_its_schema_can_be_used(run, file, tmp_path):
    path = file(
        "a,b,y\n"
        + "".join(f"{at},{at * 37 % 61},{'low' if at < 30 else 'high'}\n" for at in range(60))
    )
    run("tune", path, "--solution", "y", "-o", tmp_path / "tuned.toml")
    assert "On 60 cases that the tuning did not see" in run.err
    assert (
        json.loads(run("eval", path, "--schema", tmp_path / "tuned.toml", "--json"))["accuracy"]
        > 0.95
    )


def test_eval_with_judged_queries_sweeps_and_compares(run, file):
    schema = file(
        '[features]\nx = { type = "categorical" }\n[search]\n'
        'fields = ["notes"]\nbm25 = "english"\n',
        "s.toml",
    )
    cases = file("id,x,notes\na,1,disk full\nb,2,disk is full\nc,1,slow login\nd,2,login is slow\n")
    words = [
        "eval",
        cases,
        "--schema",
        schema,
        "--judgments",
        file("query,case\na,b\nc,d\n", "j.csv"),
    ]
    report = json.loads(
        run(*words, "--vector-weight", "0.9", "--sweep", "vector_weight=0.1", "--json")
    )
    assert (report["mrr"], report["others"]["vector_weight=0.1"]["mrr"]) == (1, 0.5)
    queries = file('{"id": "a", "text": "login"}\n{"id": "c", "text": "login"}\n', "q.jsonl")
    assert "0.2500 (p=1)" in run(*words, "--queries", queries, "--against", "depth=5")


@pytest.mark.parametrize(
    ("name", "schema", "query"),
    [
        ("cars/cars-1k.csv", "cars", "manufacturer=audi"),
        ("decisions/credit.g.arff", "credit", "duration=12"),
        ("starcraft/scmPvT_Protoss_Mid.arff", "starcraft", "ProtossCarrier=0"),
    ],
)
def test_shipped_schemas_fit_their_data(run, data, name, schema, query):
    assert (
        found(
            run(
                "query",
                data / name,
                "--schema",
                ROOT / "schemas" / f"{schema}.toml",
                query,
                "--json",
            )
        )[0][1]
        == 1
    )
    assert not run.err


@pytest.mark.slow
def test_serve_creates_a_base_from_a_schema_but_not_for_a_mistyped_file(tmp_path, run, serve):
    typo = tmp_path / "batles.csv"
    assert "no file" in run("serve", typo, "--schema", SKIRMISH, "--port", 0, fails=True)
    assert not typo.exists()
    process = serve(tmp_path / "new", "--schema", SKIRMISH)
    process.terminate()
    process.wait(timeout=60)
    assert run("info", tmp_path / "new").startswith("0 cases")


def test_eval_opens_with_its_main_figure_in_words(run, file):
    path = file(
        "id,x,amount\n" + "".join(f"{at},{at},{1000.5 + at // 10 * 4000}\n" for at in range(20))
    )
    report = json.loads(run("eval", path, "--solution", "amount", "--json"))
    first = run("eval", path, "--solution", "amount")
    assert f"off by {figure(report['error'])} on average. Always guessing" in first
    assert f"the mean is off by {figure(report['baseline'])}." in first


@pytest.mark.parametrize(
    ("name", "after", "is_worse"),
    [
        ("accuracy", 0.4, True),
        ("accuracy", 0.6, False),
        ("error", 0.6, True),
        ("error", 0.4, False),
    ],
)
def test_tune_says_when_it_did_harm(name, after, is_worse):
    blank = dict.fromkeys(("reward", "cost", "accuracy", "error")) | {"cases": 9, "baseline": 0.3}
    reports = [SimpleNamespace(**blank | {name: value}) for value in (0.5, after)]
    assert ("keep the schema that you had" in _tuning_summary(*reports)) == is_worse


def test_eval_with_costs_opens_with_the_cost(run, file):
    path = file("id,x,grade\n" + "".join(f"{at},{at},{'ab'[at < 5]}\n" for at in range(20)))
    shown = run("eval", path, "--solution", "grade", "--costs", "b:a=2")
    assert shown.startswith("The advice's mistakes cost")
    assert "cheapest advice costs 0.5." in " ".join(shown.split())


def test_a_comparable_shows_a_difference_that_has_no_adjustment(run, file, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    rows = (
        f"{at},m{at % 20},{at // 20},{900.5 * (at % 20) + 50 * (at // 20)}\n" for at in range(60)
    )
    path = file("id,model,age,price\n" + "".join(rows))
    asked = ["recommend", path, "--solution", "price", "model=m3", "age=1", "-k", 5]
    lines = {line.split()[0]: line for line in run(*asked).splitlines() if line.strip()}
    for row in json.loads(run(*asked, "--json"))["comparables"]:
        model = row["case"]["model"]
        assert (model in lines[row["id"]]) == (model != "m3")
    assert "also differs in" in lines["case"]
