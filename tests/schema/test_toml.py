import tomllib

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbr
from tests.samples import WORD, X

WRITTEN = """\
#:schema ./schema.json
# Who wins a duel.
solution = "y"  # what we want to know

[features]
# Health comes first.
x = { type = "numeric", range = [0, 100] }  # in hit points
side = { type = "categorical", levels = [
  "left",  # facing the sun
  "right",
] }

[features.noise]  # from the dice
type = "numeric"  # never whole
range = [0, 1]

[ranking]  # ours
k = 3  # few, to be checked by eye
"""
COMMENTS = [line[line.index("#") :] for line in WRITTEN.splitlines() if "#" in line]
ROWS = "".join(
    f"{x},{('left', 'right')[x % 2]},{x * 37 % 61 / 61},{x < 30 or x % 2 == 0}\n" for x in range(90)
)


def comments(text):
    return [line[line.index("#") :] for line in text.splitlines() if "#" in line]


def test_an_unchanged_schema_is_saved_as_it_was_written(file):
    assert cbr.Schema.load(file(WRITTEN, "s.toml")).to_toml() == WRITTEN


def test_a_tuned_schema_keeps_its_comments(file):
    before = cbr.Schema.load(file(WRITTEN, "s.toml"))
    after = cbr.tune(cbr.read(file("x,side,noise,y\n" + ROWS)), before)
    assert tomllib.loads(after.to_toml()) == after.to_dict() != before.to_dict()
    assert comments(after.to_toml()) == COMMENTS


def test_tuning_twice_on_the_command_line_leaves_one_heading(run, file):
    cases, path = file("x,side,noise,y\n" + ROWS), file(WRITTEN, "s.toml")
    for _ in range(2):
        run("tune", cases, "--schema", path, "--ignore", "unused", "-o", path)
    first, heading, _, *rest = comments(path.read_text())
    assert (heading, [first, *rest]) == ("# Tuned on 90 cases.", COMMENTS)


@pytest.mark.parametrize(
    "text",
    [
        'features.x.type = "boolean"\nfeatures.y = { type = "boolean" }',
        'features = { x = { type = "boolean" }, y.type = "boolean" }',
        'features = { x = { type = "boolean" }, z.type = "numeric", z.range = [0, 10] }',
        'features = { x = { type = "boolean" }, w.type = "categorical" }',
        '[features.x]\ntype = "boolean"\n[reuse]\nsharpness = 2\n[features.y]\ntype = "boolean"',
    ],
)
def test_a_change_is_saved_however_the_file_lays_out_its_tables(file, text):
    schema = cbr.Schema.load(file(text, "s.toml"))
    features = {"x": WORD | {"table": {"a": {"b": 0.5}}}, "z": X, "w": WORD}
    changed = attrs.evolve(schema, solution="y", features=features, ranking={"k": 2}, reuse={})
    assert tomllib.loads(changed.to_toml()) == changed.to_dict()


@settings(max_examples=100)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("\x1b\x7f\"'\\.#\n"), min_size=1))
def test_any_name_is_saved_as_toml_that_reads_back(name):
    features = {f"f{name}": WORD | {"taxonomy": {f"g{name}": [name + "!", {"a": ["b"]}]}}}
    schema = cbr.Schema.load({"name": name, "features": features})
    assert tomllib.loads(schema.to_toml()) == schema.to_dict()


def test_a_comment_stays_with_its_section_when_the_one_above_grows_or_goes(file):
    sections = [
        'ignore = [\n  "a",  # gone\n  "b",  # kept\n]\n',
        '\n[features]\nx = { type = "boolean" }\n',
        "\n# About weights.\n[ranking.weights]\nx = 2\n",
        "\n# About reuse.\n[reuse]\nsharpness = 2\n",
        "\n# The end.\n",
    ]
    schema = cbr.Schema.load(file("".join(sections), "s.toml"))
    changes = {"features": {**schema.features, "y": WORD}, "ranking": None, "ignore": ["b", "c"]}
    text = attrs.evolve(schema, **changes, reuse={"sharpness": 2, "smoothing": 1}).to_toml()
    assert text.endswith(
        sections[1]
        + 'y = { type = "categorical" }\n'
        + sections[3]
        + "smoothing = 1\n"
        + sections[4]
    )
    assert (tomllib.loads(text)["ignore"], comments(text)[0]) == (["b", "c"], "# kept")
