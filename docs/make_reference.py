"""Writes reference.md from the docstrings, and schemas/schema.json from the schema's shapes."""

import inspect
import json
import re
import textwrap
from pathlib import Path

import cbr
import cbr.frontend
import cbr.sklearn
import cbr_backends
from cbr.schema.schema import json_schema

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

Every public name, as `help()` shows it. `python docs/make_reference.py` writes this page from the
docstrings. For a first look, start with [the tutorial](tutorial.md).

`cbr.__version__` is the release. `cbr.ANY` stands for every value of an identity field. In
`cbr.types`, `Record` is a `dict` of fields, `SchemaSource` is a `Schema`, a path or a mapping, and
`Progress` is a function of the stage, the count done and the total."""
_FOR_THE_ENGINE = (
    "reuse_settings",
    "ranking_settings",
    "rule_settings",
    "rule_options",
    "readers",
    "role_readers",
    "rewards",
    "separators",
    "paths",
    "holders",
    "of",
    "names",
    "text",
    "texts",
)


def sections(item):
    """A docstring's prose, and its sections such as Args by their titles."""
    prose, *rest = re.split(r"^(\w+):\n", inspect.getdoc(item) or "", flags=re.M)
    return prose.strip(), dict(zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True))


def entries(section):
    found = re.findall(r"^(\S+): (.*(?:\n .*)*)", section, re.M)
    return {name: " ".join(text.split()) for name, text in found}


def members(kind):
    """A class's own public methods and properties, in the order of its source."""
    if kind.__module__.startswith("cbr_backends"):
        return {}  # Their constructors alone are public.
    shared = [x for x in kind.__bases__ if x.__module__.startswith("cbr.integrations")]
    return {
        name: getattr(kind, name)
        for owner in (kind, *shared)
        for name, member in vars(owner).items()
        if not name.startswith("_")
        and name not in _FOR_THE_ENGINE
        and not name.endswith("_request")  # scikit-learn's own.
        and (inspect.isroutine(member) or isinstance(member, property))
    }


def public():
    """By chapter and full name, the classes and functions."""
    listed = {"cbr": cbr, "cbr.types": cbr.types, "cbr.sklearn": cbr.sklearn}
    listed |= {"cbr_backends": cbr_backends}
    chapters, seen = {}, []
    for title, module in (listed | {"cbr.frontend": cbr.frontend}).items():
        found = {f"{title}.{name}": getattr(module, name) for name in module.__all__}
        own = {
            name: item
            for name, item in found.items()
            if type(item) is not type(cbr.types.Record)
            and (inspect.isclass(item) or inspect.isfunction(item))
            and item not in seen
        }
        seen += own.values()
        chapters[title] = dict(sorted(own.items(), key=lambda entry: inspect.isclass(entry[1])))
    return chapters


def signature(call):
    found = inspect.signature(call)
    bare = [x.replace(annotation=x.empty) for x in found.parameters.values() if x.name != "self"]
    return str(inspect.Signature(bare))


def described(name, item, level):
    prose, found = sections(item)
    yield f"{'#' * level} `{name}`"
    if inspect.isfunction(item) or inspect.ismethod(item) or "Args" in found:
        yield f"`{name.rpartition('.')[2]}{signature(item)}`"
    yield prose
    for title, text in found.items():
        if title == "Examples":
            yield f"```pycon\n{text.strip()}\n```"
        elif title == "Returns":
            result = inspect.signature(item).return_annotation
            kind = result if isinstance(result, str) else inspect.formatannotation(result)
            kind = re.sub(r"(ndarray|NDArray)\[.*", "ndarray", kind)  # Each NumPy has its spelling.
            yield f"Returns `{re.sub(r'[a-z_.]+[.]', '', kind)}`: {' '.join(text.split())}"
        else:
            column = {"Args": "Parameter", "Attributes": "Attribute"}.get(title, title)
            rows = [f"| `{key}` | {meaning} |" for key, meaning in entries(text).items()]
            yield "\n".join([f"| {column} | |", "|---|---|", *rows])
    own = members(item) if inspect.isclass(item) else {}
    if properties := {key: member for key, member in own.items() if not callable(member)}:
        rows = [f"| `{key}` | {sections(member)[0]} |" for key, member in properties.items()]
        yield "\n".join(["| Property | |", "|---|---|", *rows])
    for key, member in own.items():
        if callable(member):
            yield from described(f"{item.__name__}.{key}", member, level + 1)


def page():
    parts = [INTRODUCTION]
    for title, items in public().items():
        parts.append(f"## `{title}`")
        parts += [inspect.getdoc(cbr.frontend)] * (title == "cbr.frontend")
        parts += [part for name, item in items.items() for part in described(name, item, 3)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    (PAGE.parents[1] / "schemas/schema.json").write_text(json.dumps(json_schema(), indent=2) + "\n")
