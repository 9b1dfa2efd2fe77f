"""Lists what a program can rely on, a line each: names, parameters, flags, routes and JSON keys.

It uses only what every release has, so that it also runs on a checkout of one:

    python tests/api/surface.py > tests/fixtures/api-COMMIT.txt
"""

import contextlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

from fastapi.testclient import TestClient

import cbr
import cbr_backends
from cbr.cli import main
from cbr.service import app

ROOT = Path(cbr.__file__).parents[1]
BATTLES, SKIRMISH = ROOT / "docs/examples/skirmish.csv", ROOT / "schemas/skirmish.toml"
ACME = {"tenant": "acme", "domain": "rts", "case_type": "battle"}
QUERY, ONE, TWO = ACME | {"army_size": 40}, ACME | {"id": 1}, ACME | {"id": 2}
CONTEXT = {"text": "choke", "where": {"stakes": {"gte": 0}}, "now": "2026-01-01"}


def parameters(name, call):
    found = [x for x in inspect.signature(call).parameters.values() if x.name != "self"]
    for at, each in enumerate(found):
        if each.kind is each.VAR_KEYWORD:
            for keywords in getattr(each.annotation, "__args__", ()):
                yield from (f"{name}({key}=)" for key in keywords.__annotations__)
            continue
        yield f"{name}({each.name}=)"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}({each.name} at {at})"
        if each.default is not each.empty:
            yield f"{name}({each.name} defaults to {each.default!r})"
    needed = [x.name for x in found if x.default is x.empty and x.kind is not x.VAR_KEYWORD]
    yield f"{name} needs only ({', '.join(needed)})"


def members(value):
    kind = type(value).__name__
    special = ("__len__", "__iter__", "__getitem__", "__enter__")
    for name in (x for x in dir(value) if not x.startswith("_") or x in special):
        yield f"{kind}.{name}"
        if inspect.ismethod(member := getattr(value, name)) and name not in special:
            yield from parameters(f"{kind}.{name}", member)


def keys(name, value):
    """The paths in some JSON. What the user named is left out."""
    for item in value if isinstance(value, list) else ():
        yield from keys(f"{name}[]", item)
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{name}.{key}"
        if key not in ("case", "query", "key", "schema", "where", "identity"):
            yield from keys(f"{name}.{key}", item)


def python(base):
    for name in cbr.__all__:
        yield f"cbr.{name}"
        if inspect.isfunction(call := getattr(cbr, name)):
            yield from parameters(f"cbr.{name}", call)
        elif inspect.isclass(call) and issubclass(call, Exception):
            yield from (f"cbr.{name} is a {parent.__name__}" for parent in call.__mro__[1:])
    for name in cbr_backends.__all__:
        yield from parameters(f"cbr_backends.{name}", getattr(cbr_backends, name))
    result, advice = base.retrieve(QUERY, **CONTEXT), base.recommend(QUERY)
    comparison, audit = base.compare(QUERY, ONE, TWO), base.audit(threshold=0.5, max_age=1)
    match, evaluation = result[0], cbr.evaluate(base.cases(), base.schema, folds=2)
    numeric = cbr.evaluate(base.cases(), base.schema.to_dict() | {"solution": "stakes"}, folds=2)
    for value in (base, base.schema, result, result.plan, match, advice, comparison, audit):
        yield from members(value)
    for part in (match.breakdown, match.reasons, advice.options, comparison.rows, audit.cases):
        yield from members(part[0])
    for value in (match.excerpt, evaluation, audit.duplicates[0]):
        yield from members(value)
    for name in ("name", "type", "weight", "missing", "keys", "range"):
        yield from [f"Feature.{name}"] * hasattr(base.schema.features["army_size"], name)
    yield from (f"Code {code.value}" for code in type(match.reasons[0].code))
    for value in (result, advice, comparison, audit, evaluation, numeric):
        yield from keys(f"{type(value).__name__} JSON", value.to_dict())


def printed(*words):
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(SystemExit),
    ):
        main(list(map(str, words)))
    return output.getvalue()


def commands():
    yield from re.findall(r"--\w+", printed("--help").partition("examples:")[0])
    for name in re.findall(r"^    (\w+)", printed("--help"), re.M):
        for line in re.findall(r"^  (-.*?)(?:  |$)", printed(name, "--help"), re.M):
            yield from (f"cbr {name} {flag}" for flag in re.findall(r"(?<!\S)--?[\w-]+", line))
    with tempfile.TemporaryDirectory() as folder:
        (judged := Path(folder, "judged.csv")).write_text("query,case\n1,2\n2,3\n")
        for words in (["info"], ["tune"], ["eval", "--judgments", judged, "--against", "depth=9"]):
            text = printed(words[0], BATTLES, "--schema", SKIRMISH, *words[1:], "--json")
            yield from keys(f"cbr {words[0]} --json", json.loads(text))


def routes(base):
    service = TestClient(app.create(base), "http://127.0.0.1")
    for path, methods in service.get("/openapi.json").json()["paths"].items():
        for method, described in methods.items():
            yield f"{method} {path} as {described['operationId']}"
            if body := described.get("requestBody"):
                shape = body["content"]["application/json"]["schema"]
                yield from (f"{method} {path} takes {key}" for key in shape.get("properties", ()))
                yield f"{method} {path} needs only {sorted(shape.get('required', []))}"
    for route, body in {
        "retrieve": {"query": QUERY},
        "retrieve_many": {"queries": [QUERY]},
        "recommend": {"query": QUERY},
        "compare": {"query": QUERY, "key_a": ONE, "key_b": TWO},
        "add": {"records": [QUERY]},
        "retain": {"record": QUERY},
        "outcomes": {"key": ONE, "reward": 1},
        "get": {"key": ONE},
        "delete": {"key": TWO},
        "sample": {"limit": 1},
        "schema/preview": {},
    }.items():
        yield from keys(f"/v1/{route}", service.post(f"/v1/{route}", json=body).json())
    yield from keys("/health", service.get("/health").json())
    yield from keys("an error", service.post("/v1/get", json={}).json())
    yield from re.findall(r"^# TYPE (cbr_\w+ \w+)", service.get("/metrics").text, re.M)


def schema_keys(node, path="schema"):
    for key, item in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from schema_keys(item, f"{path}.{key}")
    for option in node.get("oneOf", []):
        yield from schema_keys(option, f"{path}.{option['properties']['type']['enum'][0]}")
    for option in (*node.get("anyOf", []), node.get("additionalProperties")):
        yield from schema_keys(option, path) if isinstance(option, dict) else ()
    yield from (f"{path} = {value}" for value in node.get("enum", node.get("examples", ())))


def lines():
    described = json.loads((ROOT / "schemas/schema.json").read_text())
    with cbr.open(":memory:", SKIRMISH) as base:
        base.add(cbr.read(BATTLES))
        return {*python(base), *commands(), *routes(base), *schema_keys(described)}


if __name__ == "__main__":
    print(*sorted(lines()), sep="\n")
