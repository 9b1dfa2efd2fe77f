"""Checks a request against Qdrant's OpenAPI file."""

import functools
import json
import re

import jsonschema

from tests.samples import DATA

FILE = DATA / "qdrant-1.19-openapi.json"


def _strict(node):
    """OpenAPI 3.0 as JSON Schema, in which a key that the server does not know is an error."""
    if isinstance(node, list):
        return list(map(_strict, node))
    if not isinstance(node, dict):
        return node
    if node == {"nullable": True}:
        return {"type": "null"}
    node = {key: _strict(value) for key, value in node.items()}
    if (
        node.get("type") == "object"
        and "properties" in node
        and not node.keys() & {"oneOf", "anyOf"}
    ):
        node.setdefault("additionalProperties", False)
    return {"anyOf": [node, {"type": "null"}]} if node.get("nullable") is True else node


@functools.cache
def _document():
    return _strict(json.loads(FILE.read_text()))


def validate(request):
    path = "/collections/{collection_name}" + re.sub(
        "^/vectors/.*", "/vectors/{vector_name}", request["route"]
    )
    operation = _document()["paths"][path][request["method"].lower()]
    assert request["query"].keys() <= {each["name"] for each in operation["parameters"]}
    if request["body"] is not None:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        jsonschema.Draft7Validator(schema | {"components": _document()["components"]}).validate(
            request["body"]
        )
