"""Totals and further header rows are left out, and cases that resemble them are not."""

import pytest

import cbr
from tests.io.listening import read
from tests.samples import PLAIN, memory

SALES = "item,colour,price\nlamp,red,600\ndesk,red,700\nsofa,blue,800\n"


@pytest.mark.parametrize(
    "text",
    [
        SALES + "Total,,2100\n",
        SALES + "TOTAL:,,9999\n",
        SALES + "Total,,9999\n\nSource: the shop\n",
        SALES + "Median,,700\n",
        SALES + ",Sum,2100\nAverage,,700\n\nSource: the shop\n",
        SALES + "Total sales,,2100\n",
        SALES + "Gesamt,-,2100\n",
        SALES.replace("sofa", "Subtotal,red,1300\nsofa") + "Subtotal,blue,800\nGrand Total,,2100\n",
        SALES.replace("sofa", "Red total,,1300\nsofa"),
        SALES.replace("lamp", "Total,,2100\nlamp"),
        "item,price\nlamp,600\ndesk,700\nsofa,800\nTotal,2100\nMean,700\n",
    ],
)
def test_totals_and_averages_are_left_out_with_a_warning(file, text):
    rows, said = read(file(text))
    assert [row["price"] for row in rows] == [600, 700, 800]
    assert "totals or averages in line" in said


def test_a_row_that_only_looks_like_totals_is_kept_with_a_warning(file):
    rows, said = read(file(SALES.replace("sofa", "Total,,260\nsofa")))
    assert (len(rows), "looks like totals in line 4" in said) == (4, True)


def test_among_many_labelled_cases_only_the_foot_is_examined(file):
    cases = "Hip repair,red,2\n" + "Total knee,,3\nBiopsy,red,1\n" * 60
    rows, _ = read(file(f"surgery,ward,days\n{cases}Total knee,,242\n{cases}Total,,726\n"))
    assert [row["days"] for row in rows if row["days"] > 3] == [242]


def test_the_total_of_a_long_table_is_left_out(file):
    rows, _ = read(file("item,n\n" + "lamp,2\n" * 500 + "Total,1000\n"))
    assert len(rows) == 500


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales\nShell,380\nBP,240\nTotal,260\n",
        "film,genre,year\nAlien,horror,1979\nHeat,crime,1995\nTotal Recall,,1990\n",
        "rating,n,price\nGood,1,5\nAverage,1,5\nPoor,2,5\nAverage,,5\n",
        "rating,n,price\nGood,1,5\nPoor,2,9\nAverage,,6\nGood,3,4\n",
        "sex,land,n\nTotal,Peru,5\nMale,Peru,2\nFemale,Peru,3\nTotal,Chad,5\n",
        "firm,land,sales\nShell,UK,380\nBP,UK,240\nTotal,,260\n",
        "firm,land,sales\nTotal,,260\nShell,UK,380\nBP,UK,240\n",
        "film,year\nAlien,1979\nHeat,1995\nMean Girls,2004\n",
        "id,film\n1,Alien\n2,Heat\n3,Total Recall\n",
        "film,gross\n" + "Up,2\n" * 250 + "Total Recall,2000\n",
        "surgery,days\nHip repair,3\nBiopsy,4\nTotal hip replacement,7\nSuture,1\n",
        "rating,stars\nGood,4\nPoor,2\nAverage,3\nExcellent,5\n",
        "rating,colour,n\n" + "Good,red,9\n" * 120 + "Average,red,9\nAverage,,9\n",
        "year,sex,n\n" + "2020,Male,2\n2020,Female,3\n2020,Total,5\n" * 2,
        "bill,line,amount\n1,Subtotal,10\n1,Tax,2\n2,Subtotal,20\n2,Tax,4\n",
        "name,lap,race\nAl,DNF,DNF\nBo,9,1\nCy,3,2\n",
        "plan,price,seats\nTrial,free,unlimited\nPro,9,1\nTeam,30,5\n",
        "size\nS\nM\nL\n38\n40\n42\n",
        "part,bin\nAB1,X1\nAB2,X2\n100,4\n101,5\n",
        "name,hp,mp\nImp,unknown,unknown\nCrow,9,1\nElk,3,2\nOwl,4,4\n",
        "name,hp,mp\nImp,<1,<1\nCrow,9,1\nElk,3,2\nOwl,4,4\n",
        "name,hp\nImp,many\nCrow,9\nElk,3\nOwl,4\n",
    ],
)
def test_a_case_that_looks_like_totals_or_a_header_is_a_row(file, text):
    with cbr.frontend.warnings_to([].append), cbr.DataFile(file(text)) as rows:
        assert len(rows) == text.count("\n") - 1


@pytest.mark.parametrize(
    ("extra", "lines"),
    [
        (",kg,,\n", "line 2"),
        ("text,kg,date,count\n", "line 2"),
        ("Where?,How heavy was it?,When?,How many?\n{Q:1},{Q:2},{Q:3},{Q:4}\n", "lines 2 to 3"),
        ("Site,Body mass,Day seen,Number\n-,-,-,-\n,kg,UTC,\n", "lines 2 to 4"),
    ],
)
def test_units_and_descriptions_under_the_names_are_left_out(file, extra, lines):
    body = "".join(f"site {at},{at}.5,2025-03-1{at},7\n" for at in range(3))
    rows, said = read(file(f"site,mass,day,n\n{extra}{body}"))
    assert rows == cbr.read(file(f"site,mass,day,n\n{body}"))
    assert f"the header goes on in {lines}," in said


def test_a_row_that_could_be_a_case_or_a_header_is_an_error_that_names_both(file):
    with pytest.raises(cbr.InputError, match=r"line 2: mass.*Correct it.*part of the header"):
        cbr.read(file("site,mass\ntext,kg\na,1\nb,2\nc,3\n"))


def test_the_header_flag_keeps_every_row_under_the_names(file):
    with pytest.raises(cbr.InputError, match='line 2: mass is "kg"'):
        cbr.read(file("site,mass\n,kg\na,1\nb,2\nc,3\n"), header=True)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize(
    "columns",
    [
        {"id": ["a", "b", "total"], "x": [1, 2, 3]},
        {
            "id": ["a", "b", "c"],
            "x": [None] * 3,
            "y": ["kg", "01", "002"],
            "z": ["m", "003", "004"],
        },
        {"id": ["a", "b", "c"], "date": [20141013] * 3, "x": [1, 2, 3]},
        {"id": ["a", "b", "c"], "date": [20141013.0] * 3, "x": [1, 2, 3]},
        {"id": ["a", "b", "c"], "code name": ["1", "2", "3"], "x": [1, 2, 3]},
    ],
)
def test_an_export_comes_back_whatever_its_rows_look_like(tmp_path, ending, columns):
    cases = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    with cbr.frontend.warnings_to([].append):
        memory(PLAIN, cases).export(path := tmp_path / f"a.{ending}")
    assert cbr.read(path) == cases
