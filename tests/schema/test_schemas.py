import json
import tomllib

import jsonschema
import pytest

import cbr
from cbr.schema.model import json_schema
from tests.samples import PLAIN, ROOT, SKIRMISH, X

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
