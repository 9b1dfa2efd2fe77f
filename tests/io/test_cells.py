"""What single cells and columns are read as, and what is said of them."""

import datetime as dt
import json
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cbr
from tests.io.listening import read

WIDE, SHARE = {"type": "numeric", "range": [0, 100]}, {"type": "numeric", "range": [0, 1]}


def column(file, name, cells, feature=None, delimiter="\t"):
    text = "".join(f'w{delimiter}"{cell}"\n' for cell in cells)
    schema = feature and {"features": {name: feature}}
    rows, said = read(file(f"word{delimiter}{name}\n{text}"), schema=schema)
    return [row[name] for row in rows], said


@pytest.mark.parametrize(
    ("name", "cells", "feature", "expected", "remark"),
    [
        ("x", ["1", "--", "..", "n.a.", "2"], None, [1, None, None, None, 2], ""),
        ("x", ["1", "#DIV/0!", "2"], None, [1, None, 2], 'line 3: x is "#DIV/0!"'),
        ("x", ["51%", "7,5 %", "3"], WIDE, [51, 7.5, 3], ""),
        ("x", ["51%", "0.2"], SHARE, [0.51, 0.2], ""),
        ("x", ["$5", "-$1,200.50", "($3)", "$-4"], WIDE, [5, -1200.5, -3, -4], ""),
        ("x", ["1.200,50 €", "1.300 €"], WIDE, [1200.5, 1300], ""),
        ("x", ["\uff11\uff12", "\uff10\uff0e\uff14", "٣"], None, [12, 0.4, 3], ""),
        ("x", ["\uff12\uff10\uff12\uff15/\uff13/\uff11"], None, ["2025-03-01"], ""),
        ("x", ["1.200", "3.400"], None, [1.2, 3.4], "could be 1.2 or 1200"),
        ("x", ["1.200", "3.45"], None, [1.2, 3.45], ""),
        ("x", ["1", "it fails at start", "7"], None, ["1", "it fails at start", "7"], "as text"),
        ("x", ["3-1-10", "13-2-11"], None, ["3-1-10", "13-2-11"], "like a code"),
        (
            "x",
            ["3-1-10", "13-2-11"],
            {"type": "date", "reach": 9},
            ["2010-01-03", "2011-02-13"],
            "",
        ),
        ("x", ["03-01-10", "13-02-11"], None, ["2010-01-03", "2011-02-13"], ""),
        ("x", ["555 123 456", "601 222 333"], None, ["555 123 456", "601 222 333"], "like a code"),
        ("x", ["555 123 456", "1 222 333"], None, [555_123_456, 1_222_333], ""),
        ("x", ["1 200 000", "3 500 000"], None, [1_200_000, 3_500_000], ""),
        ("x", ["45:99:00", "55:10:10"], None, ["45:99:00", "55:10:10"], ""),
        ("os_version", ["24.04.01", "23.10.02"], None, ["24.04.01", "23.10.02"], "like a code"),
        ("x", ["'-y", "'tis"], None, ["'-y", "'tis"], "apostrophe"),
        ("startHour", ["08", "09", "23"], None, [8, 9, 23], ""),
        ("region", ["08", "09", "23"], None, ["08", "09", "23"], "like a code"),
        ("x", ["26:15:00", "0:01:30"], None, [26 * 3600 + 900, 90], "as seconds"),
        ("x", ["14:15:00", "09:01:30"], None, ["14:15:00", "09:01:30"], ""),
        ("created", ["45671", "45690"], None, [45_671, 45_690], "count of days"),
        ("price", ["45671", "45690"], None, [45_671, 45_690], ""),
        ("case_id", ["155.0", "156.00", "7"], None, [155, 156, 7], ""),
        ("case_id", ["1.0", "1.1"], None, ["1.0", "1.1"], ""),
    ],
)
def test_a_column_is_read_as_meant_or_gets_a_warning(file, name, cells, feature, expected, remark):
    found, said = column(file, name, cells, feature)
    assert (found, list(map(type, found))) == (expected, list(map(type, expected)))
    assert remark in said if remark else not said


@pytest.mark.parametrize(
    ("cells", "message"), [(["$5", "€6"], "in one unit"), (["$1,200"], "ambiguous.*--decimal")]
)
def test_quantities_that_cannot_be_compared_are_refused(file, cells, message):
    with pytest.raises(cbr.InputError, match=message):
        column(file, "x", cells, WIDE, ";")


@pytest.mark.parametrize(
    ("cells", "expected", "remark"),
    [
        (["31/03/2025", "1/4/2025 14:30"], ["2025-03-31", "2025-04-01T14:30:00"], ""),
        (["2025-03-31 2:30 PM", "Apr 1, 2025"], ["2025-03-31T14:30:00", "2025-04-01"], ""),
        (["2025-03-31", "N/A"], ["2025-03-31", None], '"N/A" among dates'),
        (["03/04/2025", "05/06/2025"], ["03/04/2025", "05/06/2025"], "ambiguous"),
        (["31/03/2025", "soon"], ["31/03/2025", "soon"], ""),
        (["3-1-10", "13-1-10"], ["3-1-10", "13-1-10"], ""),
        (["24.04.01", "2024.1.2"], ["24.04.01", "2024.1.2"], ""),
        ([1, "NA"], [1, None], '"NA" among numbers'),
    ],
)
def test_json_has_dates_and_blanks_as_a_table_does(file, cells, expected, remark):
    records = [{"x": cell} for cell in cells]
    for text in (json.dumps(records), "\n".join(map(json.dumps, records))):
        rows, said = read(file(text, "cases.txt"))
        assert [row["x"] for row in rows] == expected
        assert remark in said if remark else not said


def test_excel_cells_are_read_as_they_are_shown(tmp_path):
    book = openpyxl.Workbook()
    formats = ["000", r"00000\-0000", '"INV-"0000', "0.00", "[h]:mm:ss", "General"]
    book.active.append(["", "id", "zip", "invoice", "price", "took", "rate"])
    for row in (
        [7, 21340001, 12, 5, dt.timedelta(hours=26, minutes=15), "#DIV/0!"],
        [1234, 902100002, 12345, 6, dt.timedelta(seconds=90), 2],
    ):
        book.active.append(["", *row])
        for cell, format in zip(book.active[book.active.max_row][1:], formats, strict=True):
            cell.number_format = format
    book.save(tmp_path / "a.xlsx")
    rows, said = read(tmp_path / "a.xlsx")
    assert [list(row.values()) for row in rows] == [
        ["007", "02134-0001", "INV-0012", 5, 26 * 3600 + 900, None],
        ["1234", "90210-0002", "INV-12345", 6, 90, 2],
    ]
    assert "G2 is #DIV/0!" in said


@pytest.mark.parametrize(
    ("format", "shown"),
    [
        *((x, "0007") for x in ("0000_)", "[$-409]0000", "0000;-0000;0000")),
        ('"#"0000', "#0007"),
        ('"No. "000', "No. 007"),
        (r"000\ 000", "000 007"),
        ('"kg "000', 7),
    ],
)
def test_a_cells_padding_is_kept(tmp_path, format, shown):
    book = openpyxl.Workbook()
    for row in (["id", "x"], [7, 1]):
        book.active.append(row)
    book.active["A2"].number_format = format
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx")[0][0]["id"] == shown


def test_another_programs_file_is_not_taken_for_an_export(file):
    with pytest.raises(cbr.InputError, match="ambiguous"):
        read(file('\ufeff"id"\t"preis"\n"1"\t"1,250"\n"2"\t"2,500"\n'))
    rows, _ = read(file('{"x": 1}\t\n{"x": "NA"}\n', "a.jsonl"))
    assert rows == [{"x": 1}, {"x": None}]
    with pytest.raises(cbr.InputError, match="is YAML"):
        read(file("# cases\n# of 2025\n- unit: marine\n  hp: 40\n", "a.txt"))


@pytest.mark.parametrize(("pattern", "text"), [("HH:mm", "10:30"), ("yyyy-ww", "2025-14")])
def test_an_arff_date_that_names_no_day_stays_text(file, pattern, text):
    rows, _ = read(file(f"@relation r\n@attribute t date {pattern}\n@data\n{text}\n", "a.arff"))
    assert rows == [{"t": text}]


def test_an_error_cell_is_told_of_in_a_workbook_without_formats(tmp_path):
    book = openpyxl.Workbook()
    for row in (["a", "b"], ["x", "#REF!"], ["y", 1]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert "B2 is #REF!" in read(tmp_path / "a.xlsx")[1]


def test_parquets_times_need_neither_pandas_nor_a_zone_database(tmp_path):
    noon = dt.datetime(2025, 3, 31, 12, tzinfo=dt.UTC)
    columns = {
        "at": pa.array([noon], pa.timestamp("ns", "Europe/Berlin")),
        "took": pa.array([1_500_000_000], pa.duration("ns")),
        "account": pa.array([2**63 + 1], pa.decimal128(20, 0)),
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    program = (
        "import json, sys, zoneinfo; zoneinfo.reset_tzpath([]); "
        "sys.modules.update(pandas=None, tzdata=None, pytz=None); "
        "import cbr; print(json.dumps(cbr.read(sys.argv[1])))"
    )
    said = subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.parquet"])
    assert json.loads(said) == [{"at": noon.isoformat(), "took": 1.5, "account": 2**63 + 1}]


def test_arff_ranges_and_date_patterns(file):
    head = (
        "@relation r\n@attribute n integer [0,9]\n@attribute 'a date' REAL (0.5, 2)\n"
        "@attribute d date yyMMdd\n@attribute t DATE \"dd MMM yyyy'T'HH:mm\"\n@data\n"
    )
    assert cbr.read(file(head + "3,1.5,250331,'01 Apr 2025T14:30'\n?,1,?,?\n", "a.arff")) == [
        {"n": 3, "a date": 1.5, "d": "2025-03-31", "t": "2025-04-01T14:30:00"},
        {"n": None, "a date": 1, "d": None, "t": None},
    ]
    with pytest.raises(cbr.InputError, match='line 7: d is "251399", not a date like "yyMMdd"'):
        cbr.read(file(head + "3,1,251399,?\n", "a.arff"))
