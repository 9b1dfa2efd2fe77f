"""Leaks that would flatter a figure, and data that only looks like them. All of it is simulated."""

import datetime as dt
import random

import attrs
import pytest

import cbr
from tests.samples import ROOT, WORD, X

NAMES = [f"x{at}" for at in range(4)]
KEYS = {"solution": "y", "features": dict.fromkeys(NAMES, X)}


def noise(size, seed=0):
    rng = random.Random(seed)
    return [{x: rng.uniform(0, 10) for x in NAMES} | {"y": rng.choice("ab")} for _ in range(size)]


def customers(name, count=80, rows=5):
    rng = random.Random(0)
    return [
        {x: own[x] + rng.gauss(0, 0.1) for x in NAMES} | {"y": own["y"], "customer": name(at)}
        for at, own in enumerate(noise(count))
        for _ in range(rows)
    ]


@pytest.mark.parametrize("name", [int, "c{}".format])
@pytest.mark.parametrize("inferred", [False, True])
@pytest.mark.parametrize("shape", [(80, 5), (36, 15)])
def test_rows_about_one_customer_do_not_answer_for_each_other(name, inferred, shape):
    cases = customers(name, *shape)
    schema = cbr.Schema.infer(cases, "y") if inferred else KEYS
    found, given = cbr.evaluate(cases, schema), cbr.evaluate(cases, schema, group="customer")
    assert (found.predictions, found.accuracy < 0.65) == (given.predictions, True)
    flattered = cbr.evaluate(cases, schema, as_given=True)
    assert flattered.accuracy > 0.9
    for report in (found, flattered):
        assert ['same "customer"' in each for each in report.warnings] == [True]


def test_a_real_predictor_with_repeated_values_is_no_group():
    rng = random.Random(0)
    prices = [rng.uniform(0, 100) for _ in range(20)]
    kinds = [
        x | {"kind": f"k{at % 20}", "y": prices[at % 20] + 8 * x["x0"]}
        for at, x in enumerate(noise(500))
    ]
    whole = [x | {"x0": at % 100, "y": at % 100 + 3 * x["x1"]} for at, x in enumerate(noise(400))]
    codes = [x | {"code": f"e{at % 50}", "y": f"fix{at % 50}"} for at, x in enumerate(noise(200))]
    for cases in (kinds, whole, codes):
        found = cbr.evaluate(cases, cbr.Schema.infer(cases, "y"), limit=30).warnings
        assert not [each for each in found if "group" in each]


def test_a_feature_that_may_be_a_group_or_a_predictor_is_only_named():
    prices = [100 * case["x0"] for case in noise(100, seed=1)]
    cases = [
        x | {"model": f"m{at % 100}", "y": prices[at % 100] + x["x0"]}
        for at, x in enumerate(noise(500))
    ]
    report = cbr.evaluate(cases, cbr.Schema.infer(cases, "y"), limit=100)
    assert (report.r2 > 0.9, "give it as group" in report.warnings[0]) == (True, True)


def test_leaks_do_not_hide_each_other():
    rng = random.Random(0)
    cases = [
        x | {name: int((x["y"] == "a") != (rng.random() < 0.03)) for name in ("p", "q")}
        for x in noise(300)
    ]
    found = cbr.evaluate(cases, cbr.Schema.infer(cases, "y"), limit=30).warnings
    assert [each[:3] for each in found] == ['"p"', '"q"']


def test_the_notes_of_the_shipped_example_are_named(run):
    path = ROOT / "docs" / "examples" / "skirmish.csv"
    first, *rest = run("eval", path, "--solution", "won").splitlines()
    assert first.startswith('Warning: "notes" may give the answer away')
    assert "accuracy" in " ".join(rest)
    assert "Warning" not in run("eval", path, "--solution", "won", "--ignore", "notes")
    assert "Warning" not in run("eval", path, "--solution", "won", "--only", "tactic,army_size")


@pytest.mark.parametrize(
    ("leak", "keys"),
    [
        (lambda won, rng: rng.uniform(1, 9) if won else None, {"features": {"late": X}}),
        (lambda won, rng: rng.uniform(1, 9) * won, {"features": {"late": X}}),
        (lambda won, rng: "pq"[won != (rng.random() < 0.03)], {"features": {"late": WORD}}),
        (
            lambda won, rng: f"the match of day {rng.randrange(99)} was {'won' if won else 'lost'}",
            {"search": {"fields": ["late"], "bm25": "english"}},
        ),
    ],
    ids=["missing", "number", "label", "text"],
)
@pytest.mark.parametrize("by_reward", [False, True])
def test_a_field_that_gives_the_answer_away_is_named(leak, keys, by_reward):
    rng = random.Random(0)
    cases = [x | {"late": leak(x["y"] == "a", rng)} for x in noise(200)]
    schema = KEYS | keys | {"features": KEYS["features"] | keys.get("features", {})}
    if by_reward:
        cases = [x | {"r": x["y"] == "a", "y": rng.choice("uv")} for x in cases]
        schema |= {"outcome": "r"}
    assert cbr.evaluate(cases, schema, limit=40).warnings[0].startswith('"late" may give')
    hidden = cbr.evaluate(cases, schema, limit=40, query=lambda case: {"x0": case["x0"]})
    assert "late" not in " ".join(hidden.warnings)


def test_tuning_warns_of_fields_that_are_filled_in_later():
    rng, start = random.Random(0), dt.date(2024, 1, 1)
    cases = noise(400)
    for at, case in enumerate(cases):
        case["opened"] = str(start + dt.timedelta(at))
        if rng.random() < 0.7:
            case |= {"closed": str(start + dt.timedelta(at + 9)), "verdict": rng.choice("uvw")}
        case["review"] = rng.choice("uvw") if at < 380 else None
        case["team"] = rng.choice(["red", "blue", None])
    with pytest.warns(UserWarning, match="filled in later") as caught:
        cbr.tune(cases, cbr.Schema.infer(cases, "y"))
    assert sorted(str(x.message).split('"')[1] for x in caught) == ["closed", "review", "verdict"]


def labelled_noise(size, seed):
    rng = random.Random(seed)
    labels = [{f"w{at}": rng.choice("abcdefghijkl") for at in range(12)} for _ in range(size)]
    return [each | {"y": rng.choice("pq")} for each in labels]


def test_a_schema_is_tuned_again_for_the_cases_that_it_was_tuned_on(tmp_path):
    cases = labelled_noise(120, 0)
    plain = cbr.Schema.infer(cases, "y")
    cbr.tune(cases, plain).save(path := tmp_path / "tuned.toml")
    flattered, fair = (cbr.evaluate(cases, path, as_given=x) for x in (True, False))
    assert fair.accuracy < 0.6 < 0.66 < flattered.accuracy
    assert fair.predictions == cbr.evaluate(cases, plain, tune=True).predictions

    def is_noticed(given, schema=path):
        return "tuned on these" in " ".join(cbr.evaluate(given, schema, as_given=True).warnings)

    others, tuned = labelled_noise(120, 1), cbr.Schema.load(path)
    kept = {name: each for name, each in tuned.features.items() if name != "w0"}
    assert is_noticed(cases[::-3])
    assert is_noticed([case | {"id": at} for at, case in enumerate(cases + others)])
    assert is_noticed(cases, attrs.evolve(tuned, features=kept, ignore=["w0"]))
    assert is_noticed(cases, attrs.evolve(tuned, features=kept, ignore=["notes"]))
    assert not is_noticed(others)
    assert "flatter" in cbr.evaluate(cases[:12], path).warnings[0]  # Too few to tune on.
    few = {"solution": "y", "features": {"w0": WORD, "w1": WORD}}
    assert not is_noticed(labelled_noise(500, 1), cbr.tune(labelled_noise(500, 2), few))


def test_a_persons_table_is_kept_where_a_learned_one_is_learned_again():
    cases, own = labelled_noise(120, 0), {"type": "categorical", "table": {"a": {"b": 0.5}}}
    keys = cbr.Schema.infer(cases, "y").to_dict()
    keys["features"]["w0"] = own
    once = cbr.tune(cases, keys)
    assert (cbr.tune(cases, once) == once, once.features["w0"].keys["table"]) == (
        True,
        own["table"],
    )
