import datetime as dt
import json
import uuid

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cbr

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLEAN = (
    "id,name,price,sold,day\n007,Zoë,1234.5,true,2025-03-31\n"
    "008,None,,false,2025-04-01\n009,Al,7,true,2025-04-02\n"
)
RECORDS = [
    {"id": "007", "name": "Zoë", "price": 1234.5, "sold": True, "day": "2025-03-31"},
    {"id": "008", "name": "None", "price": None, "sold": False, "day": "2025-04-01"},
    {"id": "009", "name": "Al", "price": 7, "sold": True, "day": "2025-04-02"},
]


def dated(pattern):
    text = CLEAN
    for record in RECORDS:
        text = text.replace(record["day"], f'"{dt.date.fromisoformat(record["day"]):{pattern}}"')
    return text


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
    "spaced thousands": CLEAN.replace(",", ";").replace("1234.5", "1\xa0234,5"),
    "thousands": CLEAN.replace("1234.5", '"1,234.50"'),
    "titles": "Sales, spring\n\nBy Al\n" + CLEAN,
    "a label above": "Author:,Al,Date:,March,\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "notes": CLEAN + "\nSource: the shop\n",
    "empty rows and columns": "".join(f",{line},,\n,,,,,,,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "question mark": CLEAN.replace(",,", ",?,"),
    "n/a": CLEAN.replace(",,", ",N/A,"),
    "yes and no": CLEAN.replace("true", "YES").replace("false", "no"),
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r", "\r\n")},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{
        x: dated(x)
        for x in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y")
    },
    "json": json.dumps(RECORDS, indent=1),
    "wrapped json": json.dumps({"cases": RECORDS}),
    "json with a count": json.dumps({"count": 3, "data": RECORDS}),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)).replace("null", '"N/A"'),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(file, name):
    assert cbr.read(file(VARIANTS[name], "cases.txt")) == RECORDS


def test_excel_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["nothing here"])
    sheet = book.create_sheet("Sales")
    rows = [[*list(each.values())[:-1], dt.date.fromisoformat(each["day"])] for each in RECORDS]
    for row in [["A title"], [], list(RECORDS[0]), *rows, ["a note"]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    pd.DataFrame(rows, columns=list(RECORDS[0])).to_parquet(tmp_path / "a.parquet")
    assert (
        cbr.read(tmp_path / "a.xlsx", sheet="sales") == cbr.read(tmp_path / "a.parquet") == RECORDS
    )
    with pytest.raises(cbr.InputError, match='Did you mean "Sales"'):
        cbr.read(tmp_path / "a.xlsx", sheet="sale")


def test_parquets_own_types_and_its_damage(tmp_path, file):
    noon, path = dt.datetime(2025, 3, 31, 12), tmp_path / "a.parquet"
    columns = {
        "at": (pa.array([noon], pa.timestamp("ns")), "2025-03-31T12:00:00"),
        "utc": (pa.array([noon], pa.timestamp("ms", "UTC")), "2025-03-31T12:00:00+00:00"),
        "id": (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
        "kind": (pa.array(["a"]).dictionary_encode(), "a"),
        "army": (pa.array([{"hp": [1, None]}]), {"hp": [1, None]}),
    }
    pq.write_table(pa.table({name: column for name, (column, _) in columns.items()}), path)
    assert cbr.read(path) == [{name: value for name, (_, value) in columns.items()}]
    whole = path.read_bytes()
    for damaged in (whole[:-9], whole[:4] + b"x" * 99 + whole[103:], whole[:-99] + b"PAR1"):
        with pytest.raises(cbr.InputError, match="cannot be read as Parquet"):
            cbr.read(file(damaged, "b.parquet"))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"headr": True}, 'Unknown keyword "headr". Did you mean "header"'),
        ({"header": "no"}, 'header is "no", not true or false'),
        ({"encoding": 1252}, "encoding is 1252, not text"),
    ],
)
@pytest.mark.parametrize("call", [cbr.read, cbr.DataFile])
def test_a_wrong_keyword_is_named(file, call, keywords, message):
    with pytest.raises(cbr.InputError, match=message):
        call(file(CLEAN), **keywords)


def test_excels_text_cells_keep_what_a_number_would_lose(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["version", "part", "count", "mixed"],
        ["1.10", "1E5", "3", "1.50"],
        ["2", "7", "4", 2],
    ]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(cbr.read(tmp_path / "a.xlsx")[0].values()) == ["1.10", "1E5", 3, 1.5]


@pytest.mark.parametrize(
    ("pattern", "message"), [("%m/%d/%Y", "line 3.*does not fit"), ("dd/mm/yyyy", "not a pattern")]
)
def test_a_date_format_binds(file, pattern, message):
    with pytest.raises(cbr.InputError, match=message):
        cbr.read(file("day\n03/04/2025\n13/04/2025 10:30\n"), date_format=pattern)


def test_a_frames_columns_take_the_schemas_spelling_and_its_labels_are_kept():
    base = cbr.open(":memory:", {"features": {"army_size": {"type": "numeric", "reach": 1}}})
    base.add(pd.DataFrame({"ID": [7], "Army Size": [40]}, index=["north"]))
    assert base.cases() == [{"index": "north", "id": 7, "army_size": 40}]


def test_arff_keeps_nominals_and_fractions(file):
    text = (
        "% hi\n@RELATION r\n@attribute\tn integer\n@attribute 'a b' {1,no}\n"
        "@attribute d date\n@data\n1.5,1,2025-01-02\n?,no,?\n"
    )
    assert cbr.read(file(text, "a.arff")) == [
        {"n": 1.5, "a b": "1", "d": "2025-01-02"},
        {"n": None, "a b": "no", "d": None},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("day\n03/04/2025\n05/06/2025\n", r"line 2.*ambiguous.*--date-format"),
        ("day\n13/04/2025\n04/13/2025\n01/02/2025\n", "one way"),
        ("a;b\nx;1,234\n", "ambiguous.*--decimal"),
        ("a,b,A\n1,2,3\n", "repeated, in columns 1 and 3"),
        ("a,b\nx,1\ny,2\nz,many\n", 'line 4: b is "many", not a number'),
        ('a,b\n"x\ny",1\ny,2\nz,3,4\n', "line 5 has 3 cells"),
        ("a,b,c\nx,1,2\ny,2\nz,3,4\n", "line 3 has 2 cells"),
        ('a,b\nx,"one\ny,two\n', "line 2: a quote is not closed"),
        ("a,b\nx,1\na,b\ny,2\n", "line 3 repeats the header"),
        ('{"a": 1}\n{"a": 1, "a": 2}\n', 'line 2: the key "a" is repeated'),
        ('[{"a": 1},\n{"a": }]', "not valid JSON.*line 2"),
        ('{"a": 1}\n# checked\n{"a": 2}\n', 'line 2 is not valid JSON.*it has "# checked"'),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param("a\n" + "x" * 4_000_001, "line 2 is past the limit", id="long"),
        (" \n", "is empty"),
        ("name,city\nAl,Rome,it\nBo,Oslo,no\nCy,Bern,ch\n", "line 2 has 3 cells"),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', "orient="),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"PK\x03\x04 broken", "spreadsheet"),
        (b"PAR1 broken", "Parquet"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\r", "--encoding"),
    ],
)
def test_what_is_ambiguous_or_broken_is_told_by_its_cause(file, text, message):
    with pytest.raises(cbr.InputError, match=message):
        cbr.read(file(text, "cases.txt"))


@pytest.mark.parametrize(
    ("text", "keywords", "first"),
    [
        ("day\n03/04/2025\n", {"date_format": "%d/%m/%Y"}, {"day": "2025-04-03"}),
        ("a;b\nx;1,234\n", {"decimal": ","}, {"a": "x", "b": 1.234}),
        ("a;b;c\nx;1.234;0,5\n", {}, {"a": "x", "b": 1234, "c": 0.5}),
        ("a b\n1 2\n", {"delimiter": " "}, {"a": 1, "b": 2}),
        ("a,b\nc,d\n", {"header": False}, {"column_1": "a", "column_2": "b"}),
        ("x,3.5\nx,4\n", {}, {"column_1": "x", "column_2": 3.5}),
        ("land,1999,2000\nx,1,2\n", {}, {"land": "x", "1999": 1, "2000": 2}),
        (",a\n0,x\n1,y\n", {}, {"column_1": 0, "a": "x"}),
        ("a,b,\nx,y,z\nu,v,w\n", {}, {"a": "x", "b": "y", "column_3": "z"}),
        ("a,b,\nx,?!,late\ny,1,\nz,u,\n", {}, {"a": "x", "b": "?!", "column_3": "late"}),
        ("Author:,Bob\nname,age\nAl,3\nBo,4\n", {}, {"name": "Al", "age": 3}),
        ("Towns,by size,\n\na,b,c\nx,y,z\nu,v,w\n", {}, {"a": "x", "b": "y", "c": "z"}),
        ("a,b\n\nx,y\nu,v\nw,z\n", {}, {"a": "x", "b": "y"}),
        (
            "x,version,part,land,price\n1,1.10,1E5,NO,1.50\n2,1.9,2E3,NA,2.25\n",
            {"schema": {"features": {"x": {"type": "numeric", "reach": 1}}}},
            {"x": 1, "version": "1.10", "part": "1E5", "land": "NO", "price": 1.5},
        ),
        ("a\nŁ\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": "Ł"}),
        (
            "id,region,version\n1.10,NA,3.1.10\n1.1,EU,3.2.10\n",
            {},
            {"id": "1.10", "region": "NA", "version": "3.1.10"},
        ),
        (
            "Army Size\n007\n",
            {"schema": {"features": {"army_size": {"type": "numeric", "reach": 1}}}},
            {"army_size": 7},
        ),
    ],
)
def test_overrides_and_near_misses(file, text, keywords, first):
    assert cbr.read(file(text), **keywords)[0] == first


def test_an_accent_late_in_a_long_file_decides_its_encoding(file):
    for encoding in ("cp1252", "utf-8"):
        text = "name\n" + ("x" * 999 + "\n") * 1100 + "Zoë\n"
        assert cbr.read(file(text.encode(encoding)))[-1] == {"name": "Zoë"}


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (VARIANTS["notes"], "notes from line 6"),
        (VARIANTS["titles"], "starts at line 4"),
        ("a,b\nx,$5\ny,$6\n", "with a unit"),
        ("a,b\nx,5\ny,06\nz,7\n", 'line 3: b is "06", like a code'),
        ("Towns,by size,\na,b,c\nx,y,z\n", "column 3 has values and no name"),
        ("a,b\nx,5\nTotal,3\n", "looks like totals in line 3"),
    ],
)
def test_what_is_left_out_or_doubtful_is_said(file, text, remark):
    with pytest.warns(UserWarning, match=remark):
        cbr.read(file(text, "cases.txt"))


@pytest.mark.parametrize(
    ("pattern", "rows"),
    [
        ("bikes", 310),
        ("API_SP", 264),
        ("cabinet", 379),
        ("food", 1373),
        ("deaths", 10),
        ("adult", 32_561),
        ("corpus", 5183),
        ("scmPvT_P", 1139),
    ],
)
def test_real_files_have_their_rows(data, pattern, rows):
    assert {len(cbr.read(path)) for path in data.glob(f"*/{pattern}*")} == {rows}
