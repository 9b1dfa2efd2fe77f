"""The public classes and functions, and the sections of their docstrings."""

import inspect
import re
import textwrap

import cbr
import cbr.frontend
import cbr.sklearn
import cbr_backends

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


def _items():
    found = {}
    for module in (cbr, cbr.types, cbr.sklearn, cbr_backends, cbr.frontend):
        for name in module.__all__:
            item = getattr(module, name)
            is_alias = type(item) is type(cbr.types.Record)
            is_documented = inspect.isclass(item) or inspect.isfunction(item)
            if is_documented and not is_alias and item not in found.values():
                found[f"{module.__name__}.{name}"] = item
    return found


ITEMS = _items()
