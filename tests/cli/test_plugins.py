import json
import sys

import pytest

SCHEMA = 'solution = "move"\n[features]\ngold = { type = "numeric", measure = "ratio" }\n'
RATIO = "lambda query, column: np.minimum(query, column) / np.maximum(query, column)"
PLUGINS = {
    "a function": f"import numpy as np\ndef ratio(*given):\n    return ({RATIO})(*given)",
    "a mapping": f"import numpy as np\nmeasures = {{'ratio': {RATIO}}}",
}


@pytest.fixture
def base(run, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{at},{at * 100},{'save' if at < 7 else 'buy'}\n" for at in range(1, 21))
    run("add", "base", file("id,gold,move\n" + rows), "--schema", file(SCHEMA, "s.toml"))
    yield "base"
    sys.modules.pop("mine", None)


def test_commands_that_do_not_score_need_no_measure(run, base):
    assert len(run("export", base).splitlines()) == 20
    assert "20 cases" in run("info", base)
    assert "Copied 20" in run("migrate", base, "copy")
    assert "Stored the schema" in run("migrate", "copy", "--schema", "s.toml")
    assert "Deleted 1" in run("delete", "copy", "1")


@pytest.mark.parametrize("name", ["mine", "mine.py"])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_gives_the_measure(run, file, base, plugin, name):
    file(PLUGINS[plugin], "mine.py")
    said = run("query", base, "gold=25", "-k", "1", "--plugin", name, "--json")
    assert json.loads(said)["matches"][0]["score"] == 0.25


@pytest.mark.parametrize(
    "words",
    [
        ["query", "gold=1"],
        ["recommend", "gold=1"],
        ["compare", "1", "2", "gold=1"],
        ["retain", "gold=1"],
        ["audit"],
        ["eval"],
        ["tune"],
    ],
)
def test_a_command_that_scores_asks_for_the_plugin_and_works_with_it(run, file, base, words):
    file(PLUGINS["a function"], "mine.py")
    assert "--plugin" in run(words[0], base, *words[1:], fails=True)
    assert run(words[0], base, *words[1:], "--plugin", "mine")


def test_a_plugin_gives_encoders_too(run, file, base):
    file("encoders = {'length': lambda texts: [[len(text), 4] for text in texts]}", "mine.py")
    schema = file('[search]\nfields = ["move"]\ndense = "length"', "t.toml")
    run("migrate", base, "copy", "--schema", schema, "--plugin", "mine")
    said = run("query", "copy", "--text", "run", "-k", "1", "--plugin", "mine", "--json")
    assert json.loads(said)["matches"][0]["case"]["move"] == "buy"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("mine", "1 / 0", "ZeroDivisionError"),
        ("absent", "", "No module named"),
        ("absent.py", "", "no file at"),
        ("json.py", "", "named like another module"),
        ("mine", "from numpy import minimum as ratio", "not built in"),
    ],
)
def test_a_plugin_that_cannot_serve_is_told_by_its_cause(run, file, base, name, text, message):
    file(text, name if name == "json.py" else "mine.py")
    assert message in run("serve", base, "--plugin", name, fails=True)
