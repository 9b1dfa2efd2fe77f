"""The spellings of dates, and the century of a two-digit year."""

import datetime as dt
import json

import pytest

import cbr
from tests.io.listening import read


def column(file, name, cells, **keywords):
    rows, said = read(file(f"{name}\tn\n" + "".join(f"{x}\t1\n" for x in cells)), **keywords)
    return [row[name] for row in rows], said


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("20141013T000000", "2014-10-13T00:00:00"),
        ("20141013T143000Z", "2014-10-13T14:30:00+00:00"),
        ("Mon Mar 15 00:00:00 EDT 2021", "2021-03-15T00:00:00-04:00"),
        ("Mon Mar  1 09:05:00 2021", "2021-03-01T09:05:00"),
        ("Mon Mar 15 10:00:00 2021 +0100", "2021-03-15T10:00:00+01:00"),
        ("Mon Mar 15 10:00:00 +0000 2021", "2021-03-15T10:00:00+00:00"),
        ("Mon 15 Mar 2021 10:00:00 PM CET", "2021-03-15T22:00:00+01:00"),
        ("Mon, 15 Mar 2021 10:00:00 -0400 (EDT)", "2021-03-15T10:00:00-04:00"),
        ("Mon, 15 Mar 2021 10:00:00 GMT", "2021-03-15T10:00:00+00:00"),
        ("Mon Mar 15 2021 10:00:00 GMT+0100 (Central European Time)", "2021-03-15T10:00:00+01:00"),
        ("15/Mar/2021:10:00:00 +0000", "2021-03-15T10:00:00+00:00"),
        ("2021-03-15 10:00:00 +0000 UTC", "2021-03-15T10:00:00+00:00"),
        ("2021/03/15 10:00:00 GMT+1", "2021-03-15T10:00:00+01:00"),
        ("March 15th, 2021 at 3:30 p.m.", "2021-03-15T15:30:00"),
        ("Monday, 15/03/2021", "2021-03-15"),
        *((x, "2021-09-03") for x in ("3SEP2021", "Sept. 3, 2021", "3rd of September 2021")),
        *((x, "2021-09-03") for x in ("2021-Sep-03", "3. 9. 2021", "03-Sep-21", "2021/9/3")),
    ],
)
def test_a_date_is_read_as_programs_and_people_spell_it(file, text, iso):
    assert column(file, "x", [text]) == ([iso], "")
    assert read(file(json.dumps([{"x": text}]), "a.json")) == ([{"x": iso}], "")


@pytest.mark.parametrize(
    "text",
    [
        *("March 2021", "May 15", "Mark 12 2021", "45-Mar-12", "31/02/2021", "13/13/2021"),
        *("62/03/25", "2021-13-03", "10 a 2021", "Mar 2021 10h", "1 2 2021", "3.1.10", "Mar 5 6"),
    ],
)
def test_no_part_of_a_date_is_made_up_or_moved(file, text):
    assert column(file, "x", [text])[0] == [text]


def test_a_weekday_does_not_settle_the_order_of_day_and_month(file):
    with pytest.raises(cbr.InputError, match="could be 2024-02-01 or 2024-01-02"):
        column(file, "x", ["Thu 01/02/2024"])


def test_a_zone_of_several_meanings_gets_a_warning(file):
    found, said = column(file, "x", ["Mon Mar 15 10:00:00 IST 2021"])
    assert (found, "read as UTC" in said) == (["2021-03-15T10:00:00"], True)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("sale_date", [20141013, "", 20150101], ["2014-10-13", None, "2015-01-01"]),
        ("sale_date", [20141013, 20141399], [20141013, 20141399]),
        ("price", [20141013, 20150101], [20141013, 20150101]),
    ],
)
def test_eight_digits_are_a_date_under_a_dates_name(file, name, cells, expected):
    assert column(file, name, cells)[0] == expected


@pytest.mark.parametrize("keywords", [{}, {"date_format": "%d/%m/%y"}])
@pytest.mark.parametrize(
    ("name", "ahead", "moved", "warned"),
    [
        ("Born", [3], True, True),
        ("hired", [30, 25], True, True),
        ("payoff", [25, 3], False, True),
        ("expected_birth_date", [1], False, False),
        ("Expiry date", [25], False, True),
        ("review", [5], False, True),
        ("review", [1], False, False),
    ],
)
def test_a_two_digit_year_gets_the_likelier_century(file, name, ahead, moved, warned, keywords):
    years = [dt.date.today().year + each for each in ahead]
    cells = [f"25/03/{year % 100}" for year in years] + ["25/03/05", "25/03/2060"]
    found, said = column(file, name, cells, **keywords)
    expected = [year - 100 * moved for year in years] + [2005, 2060]
    assert found == [f"{year}-03-25" for year in expected]
    assert f"read as {expected[0]}" in said if warned else not said


def test_a_date_of_next_year_stays_when_far_ones_move_back(file):
    year = dt.date.today().year
    found, _ = column(file, "start", [f"25/03/{(year + x) % 100}" for x in (25, 1)])
    assert found == [f"{year - 75}-03-25", f"{year + 1}-03-25"]
