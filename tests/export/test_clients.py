"""The clients in JavaScript, Java and C# pass the same vectors, whose answers are the engine's."""

import base64
import collections
import functools

import numpy as np
import onnx
import pytest

from tests.export import runtimes, vectors
from tests.export.host import close, session
from tests.export.worlds import KINDS
from tests.samples import WORD, X, memory, slow

FIGURES = ("confidence", "novelty", "propensity")
TOLERANCE = 1e-3
CHANCE_TOLERANCE = 0.02


@pytest.fixture(scope="module")
def suites():
    return vectors.generate()


def agrees(name, found, expected):
    if name == "error":
        return expected in (found or "")
    if name == "row":
        rows = np.array(found, np.float32), np.array(expected, np.float32)
        return found is not None and np.allclose(*rows, rtol=2e-7, atol=0, equal_nan=True)
    if name == "matches":
        return [(x["id"], x["score"], x["contributions"]) for x in found] == [
            (x["id"], close(x["score"]), close(x["contributions"])) for x in expected
        ]
    if type(expected) is float:
        return found == pytest.approx(expected, abs=TOLERANCE)
    return found == expected


def faults_of_step(expected, result):
    if "error" in result and "error" not in expected:
        return [result["error"]]
    if "chances" in expected:
        chance = expected["chances"].get(result["solution"], 0)
        is_close = result["propensity"] == pytest.approx(chance, abs=CHANCE_TOLERANCE)
        return [] if is_close else [f"{result['solution']}: {result['propensity']}, not {chance}"]
    return [
        f"{name} is {result.get(name)}, not {value}"
        for name, value in expected.items()
        if not agrees(name, result.get(name), value)
    ]


def faults_of_draws(steps, results):
    """Evenly spread random numbers must choose each option as often as its chance says."""
    chosen = collections.defaultdict(list)
    for step, result in zip(steps, results, strict=True):
        for option, chance in step["expected"].get("chances", {}).items():
            chosen[option, chance].append(result.get("solution") == option)
    return [
        f"{option} is drawn {np.mean(draws):.2f} of the time, not {chance:.2f}"
        for (option, chance), draws in chosen.items()
        if abs(np.mean(draws) - chance) > CHANCE_TOLERANCE + 2 / len(draws)
    ]


def faults(suites, results):
    found = []
    for suite, said in zip(suites, results, strict=True):
        for step, result in zip(suite["steps"], said, strict=True):
            given = {name: value for name, value in step.items() if name != "expected"}
            wrong = faults_of_step(step["expected"], result)
            found += [f"{suite['name']}: {given}: {fault}" for fault in wrong]
        found += [f"{suite['name']}: {x}" for x in faults_of_draws(suite["steps"], said)]
    return found


@pytest.mark.parametrize("client", [slow(runtimes.javascript), slow(runtimes.java)])
def test_the_client_passes_the_vectors(client, suites, tmp_path):
    assert faults(suites, client(suites, tmp_path)) == []


@functools.cache
def opened(model):
    return session(base64.b64decode(model))


def answered(suite, step, encoded):
    """Runs the model on the inputs that C# made, and reads the outputs as C# would."""
    if "query" not in encoded:
        return encoded
    model, inputs = opened(suite["model"]), encoded.keys() & {"query", "legal"}
    names = [each.name for each in model.get_outputs()]
    found = model.run(names, {name: np.array([encoded[name]], np.float32) for name in inputs})
    outputs = {name: each[0].tolist() for name, each in zip(names, found, strict=True)}
    answer = {x: outputs[x] for x in FIGURES if x in outputs and not np.isnan(outputs[x])}
    answer["matches"] = step["expected"].get("matches")  # The encoder does not decode these.
    if "legal" in encoded:
        answer["solution"] = encoded["solutions"][str(outputs["choice"])]
        if answer["solution"] is None:
            del answer["propensity"]
        answer["rule"] = encoded["rules"][str(outputs.get("rule", -1))]
    elif "advice" in outputs and not np.isnan(outputs["advice"][0]):
        answer["solution"] = outputs["advice"][0]
    return answer


@pytest.mark.slow
def test_the_csharp_encoder_passes_the_vectors_of_models_that_do_not_learn(suites, tmp_path):
    fixed = [suite for suite in suites if "cases" not in suite["about"]]
    results = [
        [answered(suite, *each) for each in zip(suite["steps"], encoded, strict=True)]
        for suite, encoded in zip(fixed, runtimes.csharp(fixed, tmp_path), strict=True)
    ]
    assert faults(fixed, results) == []


@pytest.mark.parametrize(
    "client", [slow(runtimes.javascript), slow(runtimes.java), slow(runtimes.csharp)]
)
def test_the_languages_own_types_are_read_as_their_json_is(client, tmp_path):
    """Each runner has this record in its own dates, long numbers, enums, arrays and sets."""
    record = {"day": "2025-03-31T12:00", "player": "76561198000000002", "share": 0.1}
    record |= {"weekday": "monday", "place": [1, 2], "tags": ["fog"], "bag": {"fog": 2}}
    features = dict.fromkeys(["player", "share", "weekday"], WORD) | {"x": X}
    features |= {name: KINDS[name][0] for name in ("day", "tags", "bag")}
    base = memory({"features": features | {"place": KINDS["near"][0]}}, [record])
    suite = vectors.Suite("own types", base)
    suite.encode(record)
    suite.steps[-1]["action"] = "encodeOwnTypes"
    suites = [suite.to_dict()]
    assert faults(suites, client(suites, tmp_path)) == []


def test_the_vectors_tell_apart_what_is_easily_confused():
    (suite,) = vectors.encodings()
    rows = {str(step.get("record")): step["expected"].get("row") for step in suite.steps}
    for name, one, same, other in [
        ("word", 1e-7, "1e-07", "1e-7"),
        ("word", "ᾳ", "ΑΙ", "ᾷ"),  # noqa: RUF001
        ("day", "2025-03-31", "20250331", "2025-03-31T14"),
    ]:
        assert rows[str({name: one})] == rows[str({name: same})] != rows[str({name: other})]


@pytest.mark.parametrize("client", [slow(runtimes.javascript), slow(runtimes.java)])
def test_a_model_without_a_choice_must_be_exported_again(client, tmp_path):
    suite = vectors.Suite("old", memory(vectors.MOVES, [{"x": 1, "move": "rush"}])).to_dict()
    model = onnx.load_from_string(base64.b64decode(suite["model"]))
    model.graph.output.remove(next(x for x in model.graph.output if x.name == "choice"))
    suite["model"] = base64.b64encode(model.SerializeToString()).decode()
    [[result]] = client([suite], tmp_path)
    assert "Export it again" in result["error"]
