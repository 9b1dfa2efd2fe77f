import io
import json
import re
import sys

import onnx
import pytest

import cbr
from cbr.core import limits
from cbr.core.budget import TooCostly, allowing
from tests.export.host import Host, check_advice, check_matches, session
from tests.export.worlds import KINDS, World
from tests.reuse.bellman.worlds import LINE, line, random_steps
from tests.samples import ACME, BATTLES, SKIRMISH, TENANTS, WORD, X, memory
from tests.service.clients import CASES, SCHEMA, SECRET, bearer, client

pytestmark = pytest.mark.filterwarnings("ignore:float32 is too coarse for day")

MOVES = {"features": {"x": X}, "solution": "move", "outcome": "won"}
PLAYED = [{"id": 1, "x": 1, "move": "a", "won": 1}, {"id": 2, "x": 4, "move": "b", "won": 0}]


# Each is listed in the manual of Unity's Inference Engine 2.4, for its CPU backend.
OPERATORS = """Abs Add And ArgMax ArgMin Cast Ceil Clip Concat CumSum Div Equal Erf Exp Expand Floor
Gather GatherElements Greater GreaterOrEqual IsNaN Less LessOrEqual Log MatMul Max Min Mul Neg
NonZero Not Or Pad Pow Range ReduceL2 ReduceMax ReduceMin ReduceProd ReduceSum Reshape Round Shape
Slice Softmax Sqrt Squeeze Sub TopK Transpose Unsqueeze Where"""


def portable(host):
    model = onnx.load_from_string(host.model)
    onnx.checker.check_model(model, full_check=True)
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 13)]
    assert not {node.domain for node in model.graph.node} - {""}
    assert {node.op_type for node in model.graph.node} <= set(OPERATORS.split())
    kinds = onnx.TensorProto
    assert {x.data_type for x in model.graph.initializer} <= {kinds.FLOAT, kinds.INT64, kinds.UINT8}
    return model


def test_a_model_that_plans_under_rules_keeps_to_what_browsers_and_engines_run():
    schema = LINE | {"rules": [{"when": {"x": {"lt": 2}}, "forbid": "a"}]}
    assert portable(Host(line(random_steps(0), 0.9, schema))).graph.output[-1].name == "rule"


@pytest.mark.parametrize("advises", ["reward", "estimate"])
@pytest.mark.parametrize("method", ["auto", "vote"])
@pytest.mark.parametrize("learning", [False, True])
def test_the_model_keeps_to_what_browsers_and_engines_run(advises, method, learning):
    model = portable(Host(World(0, advises, list(KINDS), 70, method).base, learning=learning))
    inputs = ["query"] + ["legal"] * (advises == "reward") + ["cases", "experience"] * learning
    assert [each.name for each in model.graph.input] == inputs
    outputs = ["rows", "scores", "contributions", "advice", "choice", "confidence", "novelty"]
    assert [x.name for x in model.graph.output] == outputs + ["propensity"] * (advises == "reward")


def test_the_metadata_stands_in_the_model_and_beside_it_and_is_the_same_on_every_backend(
    make, tmp_path
):
    cases = [{"id": id, "tenant": "a", "colour": x} for id, x in ((2, "Red"), (10, "red"), (3, 7))]
    base = make(TENANTS, [*cases, {"id": 1, "tenant": "b", "colour": "secret"}])
    about = base.to_onnx(path := tmp_path / "a.onnx", {"tenant": "a"})
    inside = session(path.read_bytes()).get_modelmeta().custom_metadata_map["cbr"]
    assert about == json.loads(inside) == json.loads((tmp_path / "a.onnx.json").read_text())
    assert (about["ids"], about["solutions"], about["k"]) == (["10", "2", "3"], [], 3)
    assert [(x["name"], x.get("categories")) for x in about["features"]] == [
        ("x", None),
        ("colour", [7, "red"]),
    ]
    assert path.read_bytes() == Host(memory(TENANTS, cases[::-1])).model


def test_a_partition_that_is_too_large_to_cache_gives_the_same_model():
    world = World(1, "reward", size=90)
    world.base.export(lines := io.BytesIO())
    cases = map(json.loads, lines.getvalue().splitlines())
    assert Host(memory(world.schema, cases, memory_budget=0)).model == Host(world.base).model


@pytest.mark.parametrize(
    ("keys", "named", "left_out"),
    [
        ({"features": {"x": X, "log": {"type": "sequence"}}}, '"log" (sequence)', "features.log"),
        ({"features": {"x": X, "y": X | {"measure": "own"}}}, 'measure "own"', "features.y"),
        ({"features": {"x": X, "y": X | {"reach": 1e200}}}, "float32's range", "features.y"),
        ({"search": {"fields": ["notes"], "bm25": "english"}}, 'search of "notes"', "search"),
        ({"ranking": {"rerank": {"outcome": 1}}}, "ranking.rerank", "ranking.rerank"),
        ({"ranking": {"diversity": 0.5}}, "ranking.diversity", "ranking.diversity"),
        ({"reuse": {"adapt": "own"}}, 'adapter "own"', "reuse.adapt"),
        ({"reuse": {"type": "plan"}}, "a plan", "solution"),
    ],
)
def test_what_it_cannot_hold_is_refused_by_name_or_left_out_on_request(
    keys, named, left_out, tmp_path
):
    base = memory(MOVES | keys, PLAYED, check_measures=False)
    with pytest.raises(cbr.InputError, match=re.escape(named)):
        base.to_onnx(tmp_path / "a.onnx")
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match=re.escape(named)):
        host = Host(base, leave_out=True)
    assert host.about["left_out"] == [left_out]
    (answer,), without = host.run([{"x": 2}]), memory(MOVES, PLAYED)
    check_matches(without, host.about, {"x": 2}, answer)
    if left_out != "solution":
        check_advice(without, host.about, {"x": 2}, ["a", "b"], answer, k=None, tolerance=1e-3)


def test_a_feature_without_weight_is_no_obstacle():
    features = {"x": X, "log": {"type": "sequence"}}
    base = memory({"features": features, "ranking": {"weights": {"log": 0}}}, [{"x": 1}])
    assert [each["name"] for each in Host(base).about["features"]] == ["x"]


@pytest.mark.parametrize(
    ("keys", "stored", "off"),
    [
        ({"type": "numeric", "reach": 100}, [1_700_000_001], "0.02"),
        ({"type": "date", "reach": 8}, ["2025-01-01"], "0.00012"),  # Half of 2**-9 days, over 8.
        ({"type": "numeric", "range": [-90, 90]}, [47.6, 47.6001], ""),
    ],
    ids=["in a case", "in a query", "in an estimate's slope"],
)
def test_numbers_that_float32_blurs_are_named(keys, stored, off):
    schema = {"features": {"x": X, "at": keys}, "solution": "price"}
    base = memory(schema, [{"x": 0.1, "at": at, "price": 1.5} for at in stored])
    with pytest.warns(UserWarning, match=f"too coarse for at: .* up to {off}"):
        Host(base)


def test_a_full_disk_leaves_the_earlier_model_with_its_own_metadata(tmp_path):
    resource = pytest.importorskip("resource")
    memory(MOVES, PLAYED).to_onnx(path := tmp_path / "a.onnx")
    before, other = {x: x.read_bytes() for x in tmp_path.iterdir()}, memory(TENANTS, CASES[:1])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        with pytest.raises(cbr.InputError, match="File too large"):
            other.to_onnx(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert {x: x.read_bytes() for x in tmp_path.iterdir()} == before


def test_a_model_that_learns_from_nothing_beside_other_partitions_may_be_a_mistake():
    with pytest.warns(UserWarning, match="no cases, though others have"):
        Host(memory(SCHEMA, CASES), identity={"tenant": "A"}, learning=True)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "one partition.* tenant"),
        ({"identity": {"tenant": "nobody"}}, "no cases to export"),
        ({"identity": {"tenant": "a", "id": 1}}, "Unknown identity field"),
        ({"identity": {"tenant": "a"}, "where": {"x": 99}}, "identity and where"),
        ({"identity": {"tenant": "a"}, "capacity": 9}, "capacity is for a model that learns"),
        ({"identity": {"tenant": "a"}, "learning": True, "capacity": 0}, "capacity is 0"),
        ({"identity": {"tenant": "a"}, "k": 0}, "k is 0"),
        ({"identity": {"tenant": "a"}, "k": limits.MODEL_K + 1}, "k is 1001"),
        ({"identity": {"tenant": "a"}, "learning": "no"}, "learning is"),
    ],
)
def test_a_wrong_call_says_why_and_leaves_the_earlier_file(keywords, message, file):
    path = file("earlier", "a.onnx")
    with pytest.raises(cbr.InputError, match=message):
        memory(SCHEMA, CASES).to_onnx(path, **keywords)
    assert path.read_text() == "earlier"


def test_a_model_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MODEL_CELLS", 7)
    features = {"x": X, "tags": {"type": "tags"}}
    base = memory({"features": features}, [{"tags": ["a"]}, {"tags": ["b"]}])
    with pytest.raises(cbr.InputError, match='8 numbers by the feature "tags", past the limit'):
        Host(base)


def test_a_wide_model_counts_against_a_callers_memory_by_its_size():
    names = [f"x{at}" for at in range(56)]
    cases = [dict.fromkeys(names, at) for at in range(100)]
    base = memory({"features": dict.fromkeys(names, X)}, cases)
    with allowing(memory=300_000):  # 5,600 numbers.
        assert len(base.to_onnx(io.BytesIO())["features"]) == 56
    with allowing(memory=200_000), pytest.raises(TooCostly):
        base.to_onnx(io.BytesIO())


def test_the_command_exports_a_base_or_a_file(run, tmp_path):
    words = [*(f"{x}={y}" for x, y in ACME.items()), "-o", path := tmp_path / "tactics.ONNX"]
    source = [BATTLES, "--schema", SKIRMISH]
    assert "--leave-out" in run("export", *source, *words, fails=True)
    run("export", *source, *words, "--leave-out", "-k", 3)
    assert 'leaves out the text search of "notes"' in run.err
    run("add", tmp_path / "base", *source)
    with cbr.open(tmp_path / "base") as base, pytest.warns(UserWarning, match="notes"):
        assert path.read_bytes() == Host(base, identity=ACME, k=3, leave_out=True).model
    assert "-o FILE.onnx" in run("export", tmp_path / "base", "--learning", fails=True)
    (own := tmp_path / "own.onnx.json").write_text('[{"x": 1}, {"x": 2}]')
    for words in (
        [own, "-o", own],
        [own, "-o", own.with_suffix("")],
        [BATTLES, "--schema", own, "-o", own],
    ):
        assert "is also read" in run("export", *words, fails=True)


def test_the_route_keeps_to_the_tokens_partition_and_sends_any_warning():
    features = {"x": X, "名前": {"type": "text", "measure": "fuzzy"}, "colour": WORD}
    base = memory(SCHEMA | {"features": features}, CASES)

    def post(**body):
        return client(base, SECRET).post("/v1/to_onnx", json=body, headers=bearer(allows="read"))

    assert post().status_code == 400
    reply = post(leave_out=True)
    assert r"\u540d\u524d" in reply.headers["cbr-warning"]
    inside = json.loads(session(reply.content).get_modelmeta().custom_metadata_map["cbr"])
    assert inside["solutions"] == ["move-a"]
    assert post(leave_out=True, metadata=True).json().items() >= inside.items()
    assert post(identity={"tenant": "b"}).status_code == 403


@pytest.mark.parametrize(
    ("extra", "module", "call"),
    [
        ("onnx", "onnx", lambda run: run("export", BATTLES, "--format", "onnx", fails=True)),
        ("mcp", "mcp.server.lowlevel", lambda run: run("mcp", BATTLES, fails=True)),
        ("serve", "cbr.service.app", lambda run: run("serve", BATTLES, fails=True)),
        ("pandas", "pandas", lambda _: memory(MOVES).info().to_frame()),
        ("sklearn", "sklearn", lambda _: __import__("cbr.sklearn")),
    ],
)
def test_a_missing_extra_takes_one_line_to_say_how_it_is_installed(
    extra, module, call, run, monkeypatch
):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "cbr.sklearn", raising=False)
    try:
        said = call(run)
    except cbr.Unavailable as error:
        said = str(error)
    (message,) = said.splitlines()
    assert message.endswith(f'pip install ".[{extra}]"')


PATCHES = MOVES | {"time": "t", "reuse": {"distinct": ["patch"]}}
PATCHED = [
    {"x": 1, "patch": patch, "t": 10 * patch + at, "move": move, "won": move == best}
    for patch, best in ((1, "a"), (2, "b"))
    for at, move in enumerate("abab")
]


@pytest.mark.parametrize(("where", "best"), [({"patch": 1}, "a"), ({"t": {"gte": 20}}, "b")])
def test_where_exports_some_of_the_experiences(where, best):
    base = memory(PATCHES)
    for record in PATCHED:
        base.retain(record)
    (answer,) = (host := Host(base, where=where)).run([{"x": 1}])
    advice = base.recommend({"x": 1}, where=where)
    assert (answer["solution"], len(host.about["ids"])) == (best, 2)
    assert answer["advice"].max() == pytest.approx(advice.options[0].expected_reward, abs=1e-4)


def test_patches_are_not_mixed_silently():
    with pytest.warns(UserWarning, match='differ in "patch".* give where'):
        Host(memory(PATCHES, PATCHED))


def test_where_and_capacity_reach_the_model_from_the_command_line_and_over_http(run, tmp_path):
    with cbr.open(folder := tmp_path / "base", PATCHES) as base:
        base.add(PATCHED)
    run(
        "export",
        folder,
        "--where",
        "patch=2",
        "--learning",
        "--capacity",
        9,
        "-o",
        tmp_path / "a.onnx",
    )
    body = {"where": {"patch": 2}, "learning": True, "capacity": 9, "metadata": True}
    served = client(memory(PATCHES, PATCHED)).post("/v1/to_onnx", json=body).json()
    for about in (json.loads((tmp_path / "a.onnx.json").read_text()), served):
        assert (sorted(about["times"]), about["capacity"]) == ([20, 21, 22, 23], 9)


@pytest.mark.parametrize(
    ("keys", "fields", "named"),
    [
        (
            {"time": "t", "rules": [{"when": {"t": {"gte": 1_700_000_050}}, "force": "a"}]},
            {},
            "rule 1",
        ),
        ({"reuse": {"reward_range": [-1e6, 1e6]}}, {}, "the differences among the rewards"),
        ({"solution": "price"}, {"price": 1e7 + 0.5}, "the differences among the solutions"),
    ],
)
def test_what_else_float32_blurs_is_named(keys, fields, named):
    cases = [case | {x: y + case["x"] for x, y in fields.items()} for case in PLAYED]
    with pytest.warns(UserWarning, match=f"too coarse for {named}"):
        Host(memory(MOVES | keys, cases))


def test_a_new_experience_is_to_come_home_to_its_patch_and_its_game():
    patched = Host(memory(PATCHES, PATCHED), where={"patch": 2}, learning=True).about
    assert patched["record"]["constants"] == {"patch": 2}
    base = memory(LINE)
    base.retain_episode([{"x": x, "move": "a", "r": -5} for x in range(3)])
    with pytest.warns(UserWarning, match="does not plan"):
        constants = Host(base, learning=True).about["record"]["constants"]
    base.add(constants | {"id": "new", "x": 1, "move": "a", "r": -7.5})
    assert base.get({"id": "new"})["r"] == -7.5
