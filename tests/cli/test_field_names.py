"""A column may be called anything, and a command can still name it."""

import json

import pytest

NAMES = ["Over>2.5", "Over<2.5", "a=b", "pH >= 7", "x!=y", ">50K", "B365.1", "net pay", "Over>"]


def ids(text):
    return [match["id"] for match in json.loads(text)["matches"]]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_may_hold_signs_spaces_and_dots(run, file, name):
    cases = file(f"id,Over,{name}\na,1,1.25\nb,2,1.75\nc,3,2.25\n")
    where = ["--where", f"{name}<=2", "--where", f"{name} > 1.5"]
    assert ids(run("query", cases, "Over=1", *where, "--json")) == ["b"]
    found = run("query", cases, f"{name}=2.25", "--weights", f"{name}=2", "--json")
    assert ids(found) == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [("pay=<=50K", ["a"]), ("pay!=<=50K", ["b"]), ("Over>2.5<=1.5", ["a"])],
)
def test_signs_in_a_value_or_in_a_field_that_the_schema_lacks(run, file, condition, expected):
    cases = file("id,x,pay,Over>2.5\na,1,<=50K,1.25\nb,2,>50K,1.75\n")
    schema = file('[features]\nx = { type = "numeric", range = [0, 9] }', "schema.toml")
    found = run("query", cases, "--schema", schema, "x=1", "--where", condition, "--json")
    assert ids(found) == expected


def test_bare_words_are_pointed_to_text(run, file):
    schema = file('[search]\nfields = ["title"]\nbm25 = "english"', "schema.toml")
    cases = file("id,title\n1,disk full\n")
    assert '--text "disk full"' in run("query", cases, "--schema", schema, "disk", "full", fails=1)
