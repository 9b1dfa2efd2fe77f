"""What a draft makes of codes, personal columns, sentinels and the language of its text."""

import random
import uuid

import pytest

import cbr
from tests.samples import memory


def draft(name, cells, **roles):
    return cbr.Schema.infer([{name: x, "n": at % 3} for at, x in enumerate(cells)], **roles)


@pytest.mark.parametrize(
    "name",
    [
        *("zip", "zipcode", "ZIP Code", "zipCode", "ShipZIP", "zip5", "postcode", "postal_code"),
        *("PLZ", "Código postal", "Account No.", "part #", "store_id", "product_code", "SKU"),
    ],
)
def test_neighbouring_codes_are_not_alike(name):
    schema = draft(name, [98038, 98039, 98199] * 4)
    base = memory(schema, [{name: x} for x in (98038, 98039, 98199)])
    assert [match.score for match in base.retrieve({name: 98038})] == [1, 0, 0]


@pytest.mark.parametrize(
    "name",
    [
        *("zip_speed", "sales_per_zip", "lines_of_code", "number_of_accounts", "unzip", "paid"),
        *("minutes_on_phone", "employee_num", "cell number", "num_sku", "orders_per_id"),
    ],
)
def test_a_quantity_with_such_a_word_in_its_name_stays_a_number(name):
    assert draft(name, [10, 20, 40] * 4).features[name].type == "numeric"


def test_postal_codes_are_categories_however_many_differ(file):
    schema = draft("zip_code", [f"0{2100 + at}" for at in range(80)])
    assert (schema.id, schema.features["zip_code"].type) == ("id", "categorical")
    assert draft("zip", range(98000, 98080), solution="zip").reuse == {"type": "categorical"}
    with cbr.DataFile(file("zip,n\n98038.0,1\n,2\n98039.0,3\n")) as rows:
        assert memory(cbr.Schema.infer(rows), rows).retrieve({"zip": 98038})[0].score == 1


@pytest.mark.parametrize(
    ("name", "cell", "count", "reason"),
    [
        ("Customer Email", "user{}@example.com".format, 4, "email addresses"),
        ("page", "https://example.com/{}".format, 4, "links"),
        ("session", lambda at: str(uuid.UUID(int=at)), 4, "ids"),
        ("from", "10.0.0.{}".format, 4, "network addresses"),
        ("reach", "(206) 555-010{}".format, 4, "phone numbers"),
        ("Phone", lambda at: 2065550100 + at, 4, "phone numbers"),
        ("LastName", "Ng{}".format, 4, "people's names"),
        ("Full name", "Ana de la Cruz{}".format, 4, "people's names"),
        ("Name", "Al Ng{}".format, 10, "names"),
        ("Invoice No", lambda at: 5000 + at, 10, "ids"),
        ("slug", "item-{}".format, 40, "different in each row"),
    ],
)
def test_a_personal_or_one_per_row_column_is_ignored_with_a_comment(name, cell, count, reason):
    schema = draft(name, map(cell, range(count)))
    assert (schema.ignore, schema.scored) == ((name,), ("n",))
    assert f"{reason} ({name})" in schema.to_toml()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("assignee", ["al@example.com", "bo@example.com"] * 5),
        ("years_at_address", range(12)),
        ("tenure address", [at / 2 for at in range(12)]),
        ("client_name", ["Acme", "Initech", "Globex"] * 5),
        ("colour", ["red", "green", "blue"]),
        ("map_name", ["Mesa", "Dunes"] * 20),
        ("phone", ["Pixel", "iPhone", "Galaxy"]),
        ("name", [f"oak desk with {at} drawers" for at in range(40)]),
    ],
)
def test_a_column_that_makes_cases_alike_is_scored(name, cells):
    assert name in draft(name, cells).scored


def test_the_only_column_is_scored_even_if_it_is_names():
    assert cbr.Schema.infer([{"name": f"Al{at}"} for at in range(40)]).scored == ("name",)


def amounts(mark):
    rng = random.Random(0)
    return [mark if at % 6 == 0 else round(rng.lognormvariate(8.5, 0.9)) for at in range(600)]


@pytest.mark.parametrize("mark", [0, -1, 999, 9999, 9_999_999])
@pytest.mark.parametrize("name", ["price", "mileage"])
def test_a_spike_in_an_amount_is_called_a_sentinel(name, mark):
    assert f"sentinel: if {mark} means" in draft(name, amounts(mark)).to_toml()
    with pytest.warns(UserWarning, match=f"solution {name} has a likely sentinel: if {mark} "):
        assert "likely a sentinel" in draft(name, amounts(mark), solution=name).to_toml()


@pytest.mark.parametrize("mean", [0.7, 4, 40])
def test_the_zeros_of_a_count_are_no_sentinel(mean):
    rng = random.Random(0)
    counts = [0 if at % 4 == 0 else int(rng.expovariate(1 / mean)) for at in range(600)]
    assert "sentinel" not in draft("visits", counts).to_toml()


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("La impresora de la oficina no funciona desde ayer por la tarde", 'bm25 = "spanish"'),
        ("Der Drucker im Büro geht seit gestern nicht mehr", 'bm25 = "german"'),
        ("办公室的打印机从昨天起就不能用了", "does not look English"),
        ("The printer in the office has not worked since yesterday", "the language of the text"),
    ],
)
def test_the_language_setting_has_a_comment(text, remark):
    lines = draft("summary", [f"{text} {at}" for at in range(3)]).to_toml().splitlines()
    assert remark in next(line for line in lines if line.startswith("bm25"))
