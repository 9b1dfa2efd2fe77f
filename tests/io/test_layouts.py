"""Encodings, delimiters and where in a file the records are."""

import csv
import io
import json
import urllib.request

import pytest
from fastapi.testclient import TestClient

import cbr
from cbr.service import access, app
from tests.io.listening import read
from tests.samples import TENANTS, memory
from tests.service.clients import SECRET, bearer


@pytest.mark.parametrize("word", ["Δt", "Łódź", "é", "Привет", "名前", "£5", "\x01\x02é", "~{x~}"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_as_it_is_and_without_a_word(file, word, encoding):
    path = file(f"unit,{word}\nmarine,2\nzealot,3\n".encode(encoding))
    assert read(path) == ([{"unit": "marine", word: 2}, {"unit": "zealot", word: 3}], "")


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("city\nZoë\n".encode("cp1252"), "Zoë"),
        ("city\nŁódź\n".encode("cp1250"), "£ódŸ"),
        ("city\nZoë\n".encode() + "café\n".encode("cp1252"), "ZoÃ«"),
    ],
)
def test_a_guessed_encoding_is_named_with_what_it_gives(file, content, shown):
    said = read(file(content))[1]
    assert all(part in said for part in ("Windows-1252", shown, "--encoding"))
    assert read(file(content), encoding="latin-1")[1] == ""


def test_the_guess_reaches_schemas_the_command_line_and_the_service(file, run, serve):
    with pytest.warns(UserWarning, match="Windows-1252"):
        cbr.Schema.load(file('features.x.type = "text" # café\n'.encode("cp1252"), "s.toml"))
    path = file("city,n\nZoë,1\n".encode("cp1252"))
    run("init", path)
    assert "Windows-1252" in run.err
    with urllib.request.urlopen(f"{serve(path).url}/v1/info", b"{}") as reply:
        assert "Windows-1252" in json.load(reply)["warnings"][0]


def test_a_confined_caller_is_not_shown_what_a_warning_quotes_of_the_file():
    service = app.create(memory(TENANTS), access.Verifier.of(SECRET), read_warnings=["b's secret"])
    post = TestClient(service, "http://127.0.0.1").post
    replies = [post("/v1/info", headers=bearer(pins)).json() for pins in ({}, {"tenant": "a"})]
    assert [(x["cases"], x.get("warnings")) for x in replies] == [(0, ["b's secret"]), (0, None)]


@pytest.mark.parametrize("lines", [3, 150])
@pytest.mark.parametrize(("delimiter", "inner"), [",;", ",\t", ",|", ";,", "\t,"])
def test_a_delimiter_inside_quotes_does_not_count(file, delimiter, inner, lines):
    record = {"Key": "G-1", "Description": "\n".join([f'say("hi"){inner} go'] * lines)}
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([record, record.values()])
    assert read(file(text.getvalue())) == ([record], "")


def test_neighbouring_columns_of_one_name_are_a_list(file):
    rows, said = read(file("Key,Labels,Labels,Labels,n\nA,ui,db,,1\nB,,,,2\nC,7,,,3\n"))
    assert [(row["Labels"], row["n"]) for row in rows] == [(["ui", "db"], 1), ([], 2), (["7"], 3)]
    assert "read as one list" in said
    with pytest.raises(cbr.InputError, match="repeated, in columns 1 and 3"):
        cbr.read(file("a,b,a\nx,y,z\n"))


@pytest.mark.parametrize(
    "document",
    [
        {"result": {"matches": [{"a": 1}, {"a": 2}]}},
        {"took": 3, "hits": {"total": {"value": 2}, "hits": [{"a": 1}, {"a": 2}]}},
        {"shop": {"orders": {"edges": [{"a": 1}, {"a": 2}]}}},
    ],
)
def test_records_are_found_inside_a_replys_envelope(file, document):
    assert read(file(json.dumps(document), "a.json"))[0] == [{"a": 1}, {"a": 2}]


def test_a_single_nested_record_is_no_envelope_and_two_lists_are_refused(file):
    record = {"id": 1, "army": {"units": [{"hp": 3}]}}
    assert cbr.read(file(json.dumps(record), "a.json")) == [record]
    with pytest.raises(cbr.InputError, match="Write a list of records"):
        cbr.read(file(json.dumps({"data": {"a": [record], "b": [record]}}), "a.json"))


@pytest.mark.parametrize(
    ("text", "name", "format"),
    [
        ("- unit: marine\n  hp: 4\n- unit: zealot\n  hp: 4\n", "a.txt", "YAML"),
        ("cases:\n  - unit: marine\n", "a.txt", "YAML"),
        ("# cases\n\n-\n  unit: marine\n", "a.YML", "YAML"),
        ('<?xml version="1.0"?>\n<cases/>\n', "a.xls", "XML"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_its_name(file, text, name, format):
    with pytest.raises(cbr.InputError, match=f"is {format}.*JSON or CSV"):
        cbr.read(file(text, name))


def test_a_row_of_dashes_under_the_header_is_pointed_out(file):
    assert "line 2 has no values" in read(file("a,b\n,--\nx,1\ny,2\n"))[1]


def test_every_slice_of_a_real_tracker_export_has_its_rows(data, file):
    csv.field_size_limit(1 << 22)
    with (data / "bugs" / "hadoop_bugs.csv").open(encoding="utf-8", newline="") as source:
        head, *rows = csv.reader(source)
    for start in range(0, len(rows), 250):
        csv.writer(text := io.StringIO()).writerows([head, *(part := rows[start : start + 100])])
        found = [str(row["Issue id"]) for row in read(file(text.getvalue()))[0]]
        assert found == [row[head.index("Issue id")] for row in part]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```toml\n", "Markdown fence"),
        ('\nname =\xa0"a"\n', "line 2.*no-break space"),
        ("name = “a”\n", "left double quotation mark"),
    ],
)
def test_what_pasting_did_to_a_schema_is_named(file, text, cause):
    with pytest.raises(cbr.InputError, match=cause):
        cbr.Schema.load(file(text, "s.toml"))


MONSTERS = {"Mud Imp": {"hp": 5}, "Ash Crow": {"hp": 9, "attacks": [{"name": "peck"}]}}


@pytest.mark.parametrize("document", [MONSTERS, {"monsters": MONSTERS}, {"v": 2, "data": MONSTERS}])
def test_an_object_keyed_by_name_gives_records_with_those_ids(file, document):
    rows, said = read(file(json.dumps(document), "a.json"))
    assert rows == [{"id": name} | monster for name, monster in MONSTERS.items()]
    assert 'such as "Mud Imp", under "id"' in said


def test_a_keyed_record_keeps_its_own_id(file):
    rows, _ = read(file('{"imp": {"id": 7}, "crow": {"id": 8}}', "a.json"))
    assert rows == [{"key": "imp", "id": 7}, {"key": "crow", "id": 8}]


@pytest.mark.parametrize(
    "frame",
    [
        {"hp": {"imp": 5, "elk": 9}, "side": {"imp": "a", "elk": "b"}},
        {"hp": {"2024-01-01T00:00:00.000": 5}, "mp": {"2024-01-01T00:00:00.000": 1}},
    ],
)
def test_a_frame_that_was_written_by_column_is_not_taken_for_keyed_records(file, frame):
    with pytest.raises(cbr.InputError, match="orient="):
        read(file(json.dumps(frame), "a.json"))


@pytest.mark.parametrize(
    "document",
    [
        {"meta": {"count": 2}, "data": {"count": 2, "items": [{"a": 1}, {"a": 2}]}},
        {"results": [{"a": 1}, {"a": 2}], "data": {"x": {"n": 1}, "y": {"n": 2}}},
    ],
)
def test_an_envelope_around_a_list_is_not_taken_for_keyed_records(file, document):
    assert read(file(json.dumps(document), "a.json"))[0] == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("sku", ["1E5", "2E3"]), ("zip", ["98038", "98039"]), ("tweet", ["1234567890123456789", "2"])],
)
def test_a_quoted_code_in_json_stays_text(file, name, cells):
    records = [{name: cell} for cell in cells]
    assert read(file(json.dumps(records), "a.json")) == (records, "")


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("hp", ["5", "-1.5", "N/A", ""], [5, -1.5, None, None]),
        ("hp", ["5", 7, "1e3"], [5, 7, 1000]),
        ("price", ["1,200.50", "3.10"], [1200.5, 3.1]),
        ("zip", ["02131", "98038"], ["02131", "98038"]),
        ("version", ["1.10", "1.9"], ["1.10", "1.9"]),
        ("size", ["5", "S", "M"], ["5", "S", "M"]),
    ],
)
def test_quoted_numbers_in_json_are_read_as_in_a_table(file, name, cells, expected):
    records = [{name: cell, "n": 1} for cell in cells]
    table = f"{name}\tn\n" + "".join(f"{cell}\t1\n" for cell in cells)
    for text in (json.dumps(records), "\n".join(map(json.dumps, records)), table):
        assert [row[name] for row in read(file(text, "a.txt"))[0]] == expected


@pytest.mark.parametrize(("text", "name"), [("[imp]\nhp = 5\n", "a.toml"), ("[[unit]]\n", "a.txt")])
def test_toml_is_refused_by_its_name(file, text, name):
    with pytest.raises(cbr.InputError, match="is TOML"):
        cbr.read(file(text, name))
