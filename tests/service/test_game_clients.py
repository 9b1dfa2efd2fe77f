import json
import re
import shutil
import subprocess

import pytest

import cbr
from tests.samples import ACME, BATTLES, ROOT, SKIRMISH, memory
from tests.service.clients import client

QUERY = ACME | {"opponent_race": "zerg", "army_size": 41}


@pytest.fixture(scope="module")
def base():
    return memory(SKIRMISH, cbr.read(BATTLES))


def test_a_brief_reply_has_only_ids_scores_and_the_advice(base, run):
    nearest = [{"id": x.id, "score": x.score} for x in base.retrieve(QUERY, k=2)]
    whole = base.recommend(QUERY, k=2).to_dict()
    advice = {x: whole[x] for x in ("solution", "confidence", "novelty", "interval", "reason")}
    behind = whole["options"][0]["evidence"]
    advice["matches"] = [{"id": x["id"], "score": x["score"]} for x in behind]
    assert advice["matches"] != nearest
    words = BATTLES, "--schema", SKIRMISH, *(f"{x}={QUERY[x]}" for x in QUERY), "-k", 2, "--brief"
    for route, command, verdict in (("retrieve", "query", {}), ("recommend", "recommend", advice)):
        expected, keys = {"matches": nearest} | verdict, {"k": 2, "brief": True}
        assert getattr(base, route)(QUERY, k=2).to_dict(brief=True) == expected
        assert json.loads(run(command, *words)) == expected
        assert client(base).post(f"/v1/{route}", json={"query": QUERY} | keys).json() == expected
        many = client(base).post(f"/v1/{route}_many", json={"queries": [QUERY]} | keys)
        assert many.json() == {"results": [expected]}


def test_a_brief_reply_keeps_its_warnings(base):
    body = {"query": QUERY | {"opponent_race": "teran"}, "brief": True}
    assert "terran" in client(base).post("/v1/recommend", json=body).json()["warnings"][0]


@pytest.mark.skipif(not shutil.which("godot3-server"), reason="godot3-server is not on the PATH")
def test_the_manuals_godot_client_gets_advice_and_reports_an_error(base, serve, tmp_path):
    (code,) = re.findall(
        r"```gdscript godot3\n(.*?)```", (ROOT / "docs/service.md").read_text(), re.S
    )
    url = serve(BATTLES, "--schema", SKIRMISH).url.rstrip("/")
    (tmp_path / "project.godot").write_text('[application]\nrun/main_scene="res://main.tscn"\n')
    (tmp_path / "main.tscn").write_text(
        '[gd_scene load_steps=2 format=2]\n[ext_resource path="res://main.gd" type="Script" id=1]\n'
        '[node name="Main" type="Node"]\nscript = ExtResource( 1 )\n'
    )
    (tmp_path / "main.gd").write_text(f"""extends Node
{code.replace("http://127.0.0.1:8000", url)}
func _ready():
    for query in {json.dumps([QUERY, {"army_size": 1}])}:
        print("advice: ", yield(recommend(query), "completed"))
    get_tree().quit()
""")
    done = subprocess.run(
        [shutil.which("godot3-server"), "--path", tmp_path],
        env={"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert re.findall("advice: (.*)", done.stdout) == [base.recommend(QUERY).solution, "Null"]
    assert "lacks the identity field" in done.stderr
