import collections
import json
import math
import tomllib
import types
from decimal import Decimal
from fractions import Fraction

import attrs
import jsonschema
import numpy as np
import pytest

import cbr
from cbr.schema.schema import json_schema
from tests.samples import PLAIN, ROOT, SKIRMISH, WORD, X, memory

SHIPPED = sorted((ROOT / "schemas").glob("*.toml"))


def test_the_json_schema_is_current_and_refuses_a_typo():
    assert json.loads((ROOT / "schemas" / "schema.json").read_text()) == json_schema()
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"features": {"x": X | {"wieght": 1}}}, json_schema())


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_schemas_validate_and_survive_saving(path, tmp_path):
    jsonschema.validate(tomllib.loads(path.read_text()), json_schema())
    cbr.Schema.load(path).save(tmp_path / "copy.toml")
    assert cbr.Schema.load(tmp_path / "copy.toml").digest == cbr.Schema.load(path).digest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_may_be_saved_on_windows(file, encoding):
    text = SKIRMISH.read_text().replace("opponent_race", '"armée"').replace("\n", "\r\n")
    assert "armée" in cbr.Schema.load(file(text.encode(encoding), "s.toml")).features


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"featurs": {}}, 'Did you mean "features"'),
        ({"features": {"x": X | {"wieght": 1}}}, r'"wieght" in features\.x'),
        ({"features": {"x": {"type": "number"}}}, 'Did you mean "numeric"'),
        ({"features": {"x": {"type": "numeric"}}}, r'features\.x lacks the key "range"'),
        ({"features": {"x": X | {"range": [9, 1]}}}, "lower end first"),
        ({"features": {"x": X | {"weight": 0}}}, "Every weight"),
        ({"features": {"x": X | {"measure": "gausian"}}}, 'Did you mean "gaussian"'),
        ({"features": {f"f{at}": X for at in range(2001)}}, "limit of 2,000"),
        (PLAIN | {"ignore": ["x"]}, "both ignore and features"),
        (PLAIN | {"ranking": {"fusion": "max"}}, r"ranking\.fusion"),
        ({}, "nothing to score"),
        ({"features": {"x": WORD | {"taxonomy": "makes.yaml"}}}, "reads no other file"),
        ({"features": {"x": WORD | {"taxonomy": 7}}}, "not nested groups"),
        ({"features": {"x": X | {"weight": math.inf}}}, "weight is Infinity, not a finite number"),
        ({"features": {"x": X | {"weight": math.nan}}}, "weight is NaN"),
        ({"features": {"x": X | {"reach": {"below": -1}}}}, r"reach\.below is -1"),
        ({"features": {"x": {"type": "date", "range": ["May", "June"]}}}, r'range\[0\] is "May"'),
        ({"search": {"fields": ["a"], "dense": {"file": "x"}}}, 'dense lacks the key "model"'),
    ],
)
def test_an_error_names_the_key(keys, message):
    with pytest.raises(cbr.InputError, match=message):
        cbr.Schema.load(keys)


def test_inference_gives_each_field_a_role():
    records = [
        {
            "GameID": at,
            "team": "a",
            "size": at,
            "day": f"2025-01-{at:02}",
            "ranked": at > 2,
            "race": "zerg",
            "move": "go",
            "blob": {},
            "story": f"a long story of what happened in game {at} " * 3,
        }
        for at in range(1, 6)
    ]
    assert cbr.Schema.infer(records, "move", ["team"]).to_dict() == {
        "identity": ["team"],
        "id": "GameID",
        "solution": "move",
        "ignore": ["blob"],
        "features": {
            "size": {"type": "numeric", "range": [1, 5]},
            "day": {"type": "date", "range": ["2025-01-01", "2025-01-05"]},
            "ranked": {"type": "boolean"},
            "race": {"type": "categorical"},
        },
        "search": {"fields": ["story"], "bm25": "english"},
        "ranking": {"vector_weight": 0.9},
    }


def test_numpys_numbers_and_nones_may_stand_in_a_mapping():
    entry = X | {"weight": np.float32(2), "range": np.array([0, 10]), "missing": None}
    schema = cbr.Schema.load({"solution": None, "features": {"x": entry}})
    assert json.dumps(schema.to_dict()) == json.dumps({"features": {"x": X | {"weight": 2.0}}})


def test_an_evolved_schema_is_the_changed_one_wherever_it_goes(tmp_path):
    old = cbr.Schema.load(SKIRMISH)
    new = attrs.evolve(
        old,
        solution="m",
        outcome=None,
        features={"map": attrs.evolve(old.features["map"], weight=3), "x": X},
        search=attrs.evolve(old.search, fields=("story",)),
        ranking={"k": 2},
    )
    assert new.to_dict() == {name: x for name, x in old.to_dict().items() if name != "outcome"} | {
        "solution": "m",
        "features": {"map": {"type": "text", "weight": 3}, "x": X},
        "search": {"fields": ["story"], "bm25": "english"},
        "ranking": {"k": 2},
    }
    cbr.open(tmp_path, new).close()
    with cbr.open(tmp_path) as base:
        assert base.schema == new
    assert attrs.evolve(old).digest == old.digest == "a5e1f4c456b5bb66" != new.digest
    with pytest.raises(cbr.InputError, match="both solution and features"):
        attrs.evolve(old, solution="map")


@pytest.mark.parametrize("number", [np.float64(2), np.int64(2), Fraction(2), Decimal(2)])
def test_any_kind_of_number_is_a_number(number):
    entry = {"type": "numeric", "reach": number, "weight": number}
    features = {"x": entry, "y": entry | {"reach": {"below": number, "above": math.inf}}}
    base = memory({"features": features}, {"x": 1, "y": 1})
    assert base.retrieve({"x": 2, "y": 2}, min_score=number / 4)[0].score == 0.5


@pytest.mark.parametrize("kind", [collections.ChainMap, types.MappingProxyType])
def test_a_typo_is_found_in_any_kind_of_mapping_before_a_base_is_made(kind, tmp_path):
    for schema in (PLAIN | {"ranking": kind({"kk": 1})}, kind(PLAIN | {"kk": 1})):
        with pytest.raises(cbr.InputError, match='Unknown key "kk"'):
            cbr.open(tmp_path / "base", schema)
    assert not list(tmp_path.iterdir())
    assert cbr.Schema.load(kind({"features": kind({"x": kind(X)})})).features["x"].range == (0, 10)


@pytest.mark.parametrize("wrong", [np.float64(1), np.zeros(2), range(2)])
def test_what_has_items_is_not_yet_a_table(wrong):
    with pytest.raises(cbr.InputError, match="ranking is"):
        cbr.Schema.load(PLAIN | {"ranking": wrong})
