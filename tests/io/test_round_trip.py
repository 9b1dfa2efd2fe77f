import csv
import io
import json
import random

import openpyxl
import pytest

import cbr
from tests.samples import PLAIN, memory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FORMATS = ["jsonl", "csv", "tsv", "xlsx"]
FAMILIES = [
    ["zerg", "Zoë", "東京", "two words", "a,b;c|d\te", 'say "hi"', "'tis", "one\ntwo", "😀"],
    ["=1+1", "+49 170", "-x", "@me", "'=1+1", "''@", "'", " =1", "\t=", "\uff1d1", "-5", "'-5"],
    ["NA", "?", "", "null", "--", "#DIV/0!", "nan", None, 3],
    ["007", "155.0", "1.10", "1E5", "1,234", "1.200", "12", "555 123 456", "51%", "26:15:00"],
    ["2025-03-31", "2025-03-31T14:30:00", "2025-03-31T00:00:00", "2025-03-31 14:30", None],
    ["31/03/2025", "03/04/2025", "March 31, 2025"],
    ["true", "no", "TRUE", True, False],
    [True, False, None],
    [0, -7, 45_671, 2**53 + 1, -(10**30), None],
    [1.5, 1.234, 0.1 + 0.2, 1e-7, 1e22, 155.0, 2],
    [[], [1, "2", None], {"a": {"b": [1.5, "=x"]}}, {}, "[1, 2]", '{"a": 1}', '"quoted"', "[a"],
    [" edge ", "\n", "a\r\nb", "a\rb", "end\n", "\0", "\x1b[2J", "_x000D_", "<r>x</r>", "\ufeffa"],
    ["zerg", "Zoë", "0042", "+15551234567", "08", "911", "?", "no", "1/2/2025", "2025-03-31", "-5"],
    ["Total", "a", "id", "\uffff", "\x85\u2028"],
]
NAMES = ["a", "b", "order_id", "hour", "=sum", "'=a", " A  b ", "2025", "A", "note:", "x.y"]
SCHEMA = PLAIN | {"identity": ["tenant"], "features": PLAIN["features"] | {"t": {"type": "tags"}}}


def awkward_cases(rng):
    """Mostly few columns of one family each, since a single odd one makes a whole table exact."""
    names = rng.sample(NAMES[: rng.choice([4, len(NAMES)])], rng.choice([1, 1, 3]))
    pools = {name: rng.choice([*FAMILIES, sum(FAMILIES, [])]) for name in names}  # noqa: RUF017
    pools = {name: rng.choices(pool, k=rng.choice([1, 2, 9])) for name, pool in pools.items()}
    if rng.random() < 0.3:
        pools["colour"] = rng.choice([["red", "NA"], [1, 2], [1.5], [True], ["1", "02"], ["=x"]])
    if rng.random() < 0.1:
        pools["x"] = ["5", 6]
    if rng.random() < 0.1:
        pools["t"] = [["a", "b,c"], []]
    ids = rng.choice([[1, 2, 3, 4]] * 4 + [["007", "7", "155.0", "155"], ["=1", "'=1", "a", "NA"]])
    tenant, missing_rate = rng.choice(["acme"] * 4 + ["1.0", 7]), rng.choice([0, 0, 0, 0.3])
    return [
        {"tenant": tenant, "id": id, "x": rng.choice([1, 2.5, 1.234])}
        | {name: rng.choice(pool) for name, pool in pools.items() if rng.random() >= missing_rate}
        for id in ids
    ]


def typed(value):
    """In Python, True equals 1."""
    if isinstance(value, dict):
        return {name: typed(inner) for name, inner in value.items()}
    return list(map(typed, value)) if isinstance(value, list) else (value, type(value) is bool)


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_imports_as_the_same_cases(format, tmp_path):
    path, schema = tmp_path / f"all.{format}", cbr.Schema.load(SCHEMA)
    for seed in range(70):
        base = memory(schema, awkward_cases(random.Random(f"{format} {seed}")))
        base.export(path)
        with cbr.DataFile(path) as rows:
            assert typed(memory(schema, rows).cases()) == typed(base.cases()), seed
        assert typed(memory(schema, cbr.read(path)).cases()) == typed(base.cases()), seed


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_with_mixed_values_imports_without_its_schema(format, run, tmp_path):
    cases = [{"id": at, "x": 1, "size": size} for at, size in enumerate([1, 2, 3, "NA"])]
    memory(PLAIN, cases).export(path := tmp_path / f"all.{format}")
    run("add", tmp_path / "copy", path)
    assert json.loads(run("cases", tmp_path / "copy", "--json"))["cases"] == cases


def test_only_a_table_that_needs_it_gets_a_column_of_types():
    def exported(**more):
        memory(PLAIN, [{"id": 1, "x": 1.5} | more]).export(file := io.BytesIO(), format="csv")
        return list(csv.DictReader(io.StringIO(file.getvalue().decode("utf-8-sig"))))

    plain = {"id": "1", "x": "1.5"}
    assert exported(a="=1", b="2025-03-31", c=None) == [
        plain | {"a": "'=1", "b": "2025-03-31", "c": ""}
    ]
    assert exported(a="007") == [plain | {"a": "007"}]
    assert exported(a="12") == [plain | {"a": "12", "_cbr_types": '{"a":"text"}'}]


def test_a_table_that_an_earlier_release_exported_still_imports(file):
    text = '\ufeff"id","x","a","\'@b"\r\n"155.0",1.234,"\'=1+1",true\r\n"155",2,"\'tis",""\r\n'
    for table in (text, text.replace(",", "\t")):
        assert cbr.read(file(table), schema=PLAIN) == [
            {"id": "155.0", "x": 1.234, "a": "=1+1", "@b": True},
            {"id": "155", "x": 2, "a": "'tis", "@b": None},
        ]


def test_another_programs_apostrophe_is_kept(file):
    assert cbr.read(file("a\n'@home' she said\n")) == [{"a": "'@home' she said"}]


def test_an_export_may_be_edited_and_saved_again(file, tmp_path):
    cases = [{"id": "7", "x": 0.1 + 0.2, "a": "=1"}, {"id": "8", "x": 0.1 + 0.7, "a": None}]
    memory(PLAIN, cases).export(path := tmp_path / "all.xlsx")
    book = openpyxl.load_workbook(path)
    book.active["B3"], book.active["C3"] = 5, "new"
    book.save(path)
    assert cbr.read(path) == [cases[0], {"id": "8", "x": 5, "a": "new"}]
    saved = 'id;x;a;_cbr_types\n7;0,5;\'=1;"{""id"":""text""}"\n'
    assert cbr.read(file(saved)) == [{"id": 7, "x": 0.5, "a": "=1"}]


@pytest.mark.parametrize(
    ("row", "message"), [('1,"7"', "has 7 under _cbr_types"), ("1", "has 1 cells")]
)
def test_a_damaged_row_of_an_export_is_named(file, row, message):
    with pytest.raises(cbr.InputError, match=f"line 2 {message}"):
        cbr.read(file(f'\ufeff"id","_cbr_types"\r\n{row}\r\n'))


@pytest.mark.parametrize("format", ["jsonl", "csv", "tsv", "xlsx"])
def test_an_empty_base_comes_back_empty(tmp_path, format):
    memory(PLAIN).export(path := tmp_path / f"none.{format}")
    assert cbr.read(path) == []
