"""Whatever schema is drafted from a file, the same file can be added with it, whole."""

import csv
import io
import json
import random

import pytest

import cbr
from cbr.frontend import warnings_to

IDS = [
    lambda rng, at: at,
    lambda rng, at: at // 2,
    lambda rng, at: 0 if at == 11 else at,
    lambda rng, at: rng.choice(["", 12 - at]),
    lambda rng, at: rng.choice([" ", "N/A", f"{at:03}"]),
    lambda rng, at: f"{at % 11}.0" if at > 5 else at,
    lambda rng, at: "x" * 1001 if at == 3 else at,
    lambda rng, at: 1e17 + 64 * at,
]
CELLS = [
    *IDS,
    lambda rng, at: 7,
    lambda rng, at: "",
    lambda rng, at: rng.choice([0, 1, 1, 0.5]),
    lambda rng, at: rng.choice(["0.2", "1", "?", "-"]),
    lambda rng, at: rng.choice([0, -1, 9999, rng.lognormvariate(5, 3)]),
    lambda rng, at: rng.choice(["yes", "no", "", "NA"]),
    lambda rng, at: rng.choice(["red", "Red ", "None", "7", "#DIV/0!"]),
    lambda rng, at: rng.choice(["$5", "7%", "€1,20", "12 km"]),
    lambda rng, at: rng.choice(["02131", 98038, "98039.0", ""]),
    lambda rng, at: f"{13 + at}/03/{rng.choice([62, 99, 21])}",
    lambda rng, at: rng.choice([f"201410{13 + at}T000000", "2015-01-01", ""]),
    lambda rng, at: rng.choice([20141013 + at, ""]),
    lambda rng, at: rng.choice([f"Mon Mar {at + 1} 00:00:00 EDT 2021", "2021-03-01T10:00"]),
    lambda rng, at: rng.choice(["26:15:00", "1:02:03"]),
    lambda rng, at: f"user{at}@example.com",
    lambda rng, at: rng.choice(["", f"the printer on floor {at} has stopped again"]),
    lambda rng, at: rng.choice([["a", "b"], [], ""]),
    lambda rng, at: rng.choice([[1, 2], [3, 4.5]]),
    lambda rng, at: rng.choice([{"hp": at}, {"hp": "?"}, {}]),
]
NAMES = ["date", "born", "zip", "Phone", "name", "price", "won", "time", "store_id", "case_id"]
NAMES += ["Case ID", "a.b", "a", "version", "hour", "Over>2.5", "key"]


def untidy_file(rng, file):
    columns = {name: rng.choice(CELLS) for name in rng.sample(NAMES, 5)}
    columns[rng.choice(["id", "id", "ID", "Id", "GameID"])] = rng.choice(IDS)
    columns["x"] = lambda rng, at: at
    rows = [{name: cell(rng, at) for name, cell in columns.items()} for at in range(12)]
    if rng.random() < 0.4:
        return file("\n".join(map(json.dumps, rows)), "cases.jsonl"), list(columns)[:-1]
    lines = [[json.dumps(x) if type(x) in (list, dict) else x for x in r.values()] for r in rows]
    csv.writer(text := io.StringIO()).writerows([columns, *lines])
    return file(text.getvalue()), list(columns)[:-1]


def is_drafted_and_added(seed, file):
    rng = random.Random(seed)
    path, names = untidy_file(rng, file)
    chosen = zip(("solution", "identity", "id", "ignore"), rng.sample(names, 4), strict=True)
    roles = {role: name for role, name in chosen if rng.random() < 0.3}
    with warnings_to([].append), cbr.DataFile(path, short_ids=rng.random() < 0.5) as rows:
        try:
            draft = cbr.Schema.infer(rows, **roles)
        except cbr.InputError:
            return False
        with cbr.open(":memory:", cbr.Schema.load(file(draft.to_toml(), "s.toml"))) as base:
            base.add(rows)
            assert len(base) == 12, seed
    return True


@pytest.mark.parametrize("seeds", [range(20), pytest.param(range(20, 600), marks=pytest.mark.slow)])
def test_every_draft_of_an_untidy_file_can_be_added(file, seeds):
    drafted = [is_drafted_and_added(seed, file) for seed in seeds]
    assert sum(drafted) > len(seeds) / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["id", "ID", "house_id"])
def test_a_house_that_is_sold_twice_keeps_both_sales(run, file, tmp_path, name):
    path = file(f"{name},rooms\n" + "".join(f"{at % 39},{at % 5}\n" for at in range(40)))
    draft = file(run("init", path), "draft.toml")
    assert list(cbr.Schema.load(draft).features) == ["rooms"]
    assert "The base holds 40" in run("add", tmp_path / "drafted", path, "--schema", draft)
    assert "The base holds 40" in run("add", tmp_path / "inferred", path)


@pytest.mark.slow
def test_an_id_that_first_repeats_past_the_sample_is_not_the_id(file):
    path = file("sale_id,x\n" + "".join(f"{at % 30_000},{at % 7}\n" for at in range(30_001)))
    with cbr.DataFile(path) as rows:
        assert rows.check(cbr.Schema.infer(rows)) == 30_001


@pytest.mark.parametrize(
    ("flag", "fault"),
    [("--id", "line 4: lot is 1 again"), ("--identity", "line 3: lot is missing")],
)
def test_init_refuses_a_chosen_key_that_add_would_refuse(run, file, flag, fault):
    path = file("lot,x\n1,5\n,6\n1,7\n")
    assert fault in run("init", path, flag, "lot", fails=True)
    assert '"lot"' in run("init", path, flag, "lot", "--skip-invalid")
