"""Tables say which case is which, and numbers are written as people write them."""

import re

import pytest

import cbr
from cbr.cli import program
from cbr.cli.names import name_field
from cbr.errors import figure

ARMS = """Weapon,damage,kind,price
Iron Sword,8,blade,544200
Oak Bow,6,bow,320000
War Axe,10,blade,710000
Dagger,3,blade,120000
Long Bow,7,bow,450000
Mace,8,blunt,600000
"""
KIND = ["--solution", "kind", "--ignore", "Weapon", "--ignore", "price"]
PRICE = ["--solution", "price", "--ignore", "Weapon"]
EXPONENT = re.compile(r"\de[+-]\d")


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        (["query", "damage=10"], r"1 +3 +War Axe +1\.0000"),
        (["query", "damage=10", *KIND], r"War Axe +1\.0000 +blade"),
        (["recommend", "damage=10", *KIND], r'blade .* 3 "War Axe" \(1\.00\)'),
        (["recommend", "damage=10", *KIND], r'case +3 "War Axe" +\+'),
        (["recommend", "damage=9", *PRICE], r"3 +War Axe +710,000"),
        (["compare", "3", "4", "damage=10"], r'3 "War Axe" scores .* 4 "Dagger" scores'),
        (["what-if", "damage=10", "--want", "bow", *KIND], r'"(Oak|Long) Bow"'),
        (["audit", *KIND], r'1 "Iron Sword" +6 "Mace" .* blade / blunt'),
        (["audit", *KIND], r"6 +Mace +blunt +0\."),
        (["eval", *KIND], r'3 "War Axe" +blade +blunt .*6 "Mace" \(blunt\)'),
        (["cases", *KIND], r"4 +Dagger +blade"),
    ],
)
def test_a_listed_case_has_its_name(run, file, words, pattern):
    assert re.search(pattern, run(words[0], file(ARMS), *words[1:]))


def test_stored_cases_are_named_in_each_partition(run, file, tmp_path):
    base = tmp_path / "base"
    run("add", base, file(ARMS), *KIND, "--set", "shop=north", "--identity", "shop")
    assert re.search(r'case +\S+ "War Axe"', run("recommend", base, "--any", "shop", "damage=10"))
    listed = run("purge", base, "shop=north", "--where", "damage>9", "--dry-run")
    assert re.search("War Axe +blade", listed)
    logged = run("recommend", base, "shop=north", "damage=10", "--log")
    id = re.search(r"decision (\S+)\.", logged)[1]
    assert '"War Axe" (1.00)' in run("decisions", base, "--id", id)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"colour": ["red", "red", "blue", "blue"]}, None),
        ({"sold": [f"2025-03-0{day}T10:00:00" for day in range(1, 5)]}, None),
        ({"link": [f"https://example.org/{at}" for at in range(4)]}, None),
        ({"body": [f"{at} {'word ' * 20}" for at in "abcd"], "who": list("wxyz")}, "who"),
        ({"body": [f"{at} {'word ' * 20}" for at in "abcd"]}, "body"),
        ({"code": list("wxyz"), "Title": ["disk full", "no route", "slow", "slow"]}, "Title"),
    ],
)
def test_the_name_is_a_text_that_differs_from_case_to_case(columns, expected):
    schema = cbr.Schema.load({"solution": "fix", "features": {"x": {"type": "boolean"}}})
    cases = [
        {"id": f"case {at}", "fix": f"fix {at}"} | {name: x[at] for name, x in columns.items()}
        for at in range(4)
    ]
    assert name_field(cases, schema) == expected


@pytest.mark.parametrize(
    ("number", "digits", "text"),
    [
        (544200.0, 4, "544,200"),
        (-12345678901.2, 3, "-12,345,678,901"),
        (999.96, 4, "1000"),
        (99999.7, 5, "100,000"),
        (2014.0, 3, "2014"),
        (0.000012345, 3, "0.0000123"),
        (-0.0, 4, "0"),
        (1e300, 4, "1e+300"),
        (float("inf"), 4, "inf"),
        (float("nan"), 4, "nan"),
    ],
)
def test_a_figure_is_written_out(number, digits, text):
    assert figure(number, digits) == text


def test_large_amounts_have_no_exponent(run, file):
    advice = run("recommend", file(ARMS), "damage=9", *PRICE)
    assert re.match(r"Recommended: \d{3},\d{3} \(90% interval \d{3},\d{3} to \d{3},\d{3}\)", advice)
    costly = run("recommend", file(ARMS), "damage=7", *KIND, "--costs", "blade:bow=2500000")
    edits = run("what-if", file(ARMS), "damage=3", "--want", "1000000..", *PRICE)
    assert not EXPONENT.search(advice + costly + edits)


def test_a_stored_number_is_shown_as_it_was_given(run, file):
    rows = "id,x,serial\na,1,98038.5\nb,2,123456789012.0\n"
    listed = run("cases", file(rows))
    assert {"98038.5", "123456789012"} <= set(listed.split())


def test_a_row_of_a_file_can_be_read_by_the_id_that_a_query_shows(run, file):
    assert re.search("Weapon +War Axe", run("get", file(ARMS), "3"))


def test_the_help_lists_every_command(capsys):
    with pytest.raises(SystemExit):
        program.main(["--help"])
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", capsys.readouterr().out, re.M)
    assert listed == [command.name for command in program.COMMANDS]
