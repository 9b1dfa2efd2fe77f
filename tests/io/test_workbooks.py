"""Which sheet is read, and what the formats of .xls and .ods files show."""

import zipfile

import openpyxl
import pytest
import xlwt

from tests.io.listening import read

TABLE = [["unit", "hp"], ["imp", 5], ["crow", 9]]
OTHER = [["side", "gold"], *[["red", 1]] * 9]


@pytest.mark.parametrize(
    "sheets",
    [
        {"Read me": [["Exported on Monday."], ["Ask Al."]], "Data": TABLE},
        {"Sheet1": [["A line of notes."]] * 12, "Sheet2": TABLE},
        {"Data dictionary": [["unit", "What it is called"]] * 9, "Data": TABLE},
        {"Hidden": OTHER, "Data": TABLE},
        {"Data": TABLE, "More": OTHER},
        {"Unit info": TABLE, "More": OTHER},
        {"Notes": TABLE, "Sides": OTHER[:2]},
    ],
)
def test_the_table_is_read_and_not_a_note_before_it(tmp_path, sheets):
    rows, said = read(workbook(tmp_path, sheets))
    assert rows == [{"unit": "imp", "hp": 5}, {"unit": "crow", "hp": 9}]
    assert "see --sheet" in said


@pytest.mark.parametrize(("name", "row"), [("Help desk", ["jam", "open"]), ("Tickets", ["jam"])])
def test_a_first_sheet_of_text_is_no_note(tmp_path, name, row):
    sheet = [["fault", "state"][: len(row)], *[row] * 40]
    rows, _ = read(workbook(tmp_path, {name: sheet, "Lists": TABLE}))
    assert [row["fault"] for row in rows] == ["jam"] * 40


def workbook(tmp_path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for at, (name, number) in enumerate([("zip", "rate"), (2131, None), (98038, 2)], 1):
        sheet.write(at, 1, name, xlwt.easyxf(num_format_str="00000"))
        if number is None:
            sheet.row(at).set_cell_error(2, "#DIV/0!")
        else:
            sheet.write(at, 2, number)
    book.save(path)


def write_ods(path):
    def cell(shown, value=None, more=""):
        kind = '"string"' if value is None else f'"float" office:value="{value}"'
        return f"<table:table-cell office:value-type={kind}{more}><text:p>{shown}</text:p></table:table-cell>"  # noqa: E501

    error = cell("#DIV/0!", more=' office:string-value="" calcext:value-type="error"')
    rows = [
        cell("zip") + cell("rate"),
        cell("02131", 2131) + error,
        cell(98038, 98038) + cell(2, 2),
    ]
    rows = ["", *rows]
    table = "".join(f"<table:table-row><table:table-cell/>{x}</table:table-row>" for x in rows)
    spaces = " ".join(
        f'xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"'
        for x in ("office", "table", "text", "calcext")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Data">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


@pytest.mark.parametrize(("name", "write"), [("a.xls", write_xls), ("a.ods", write_ods)])
def test_padding_is_kept_and_an_error_is_told_of(tmp_path, name, write):
    write(tmp_path / name)
    rows, said = read(tmp_path / name)
    assert rows == [{"zip": "02131", "rate": None}, {"zip": "98038", "rate": 2}]
    assert said == f"{name}: formulas' errors are read as missing: C3 is #DIV/0!."


def test_formats_that_cannot_be_read_get_a_warning(tmp_path, monkeypatch):
    write_xls(tmp_path / "a.xls")
    monkeypatch.setattr("xlrd.open_workbook", lambda **_: 1 / 0)
    rows, said = read(tmp_path / "a.xls")
    assert (rows[0]["zip"], "has lost its zeros" in said) == (2131, True)
