"""The user's own measures, adapters and encoders, from the modules that `--plugin` names."""

import importlib
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from cbr import InputError
from cbr.frontend import show


def _import(name: str) -> ModuleType:
    """A module's name is looked for in the current folder too, as `python -m` does."""
    is_path = name.endswith(".py")
    folder, module = (Path(name).parent, Path(name).stem) if is_path else (Path(), name)
    if is_path and not Path(name).is_file():
        raise InputError(f"There is no file at {show(name)} for --plugin. Check the path.")
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    try:
        importlib.invalidate_caches()
        loaded = importlib.import_module(module)
    except Exception as error:  # A plugin is other people's code, and may raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"--plugin {show(name)} cannot be imported. {cause}.") from None
    finally:
        sys.path.remove(entry)
    if is_path and Path(getattr(loaded, "__file__", "")) != Path(entry, f"{module}.py"):
        raise InputError(f"--plugin {show(name)} is named like another module. Rename it.")
    return loaded


def load(names: Iterable[str]) -> dict[str, Any]:
    """The keywords `measures`, `adapters` and `encoders` of `cbr.open`.

    A function that a module only imports is not offered, so a schema cannot call for it.
    """
    keywords: dict[str, dict[str, Any]] = {"measures": {}, "encoders": {}, "adapters": {}}
    for module in map(_import, names):
        for name, value in vars(module).items():
            if callable(value) and getattr(value, "__module__", None) == module.__name__:
                keywords["measures"].setdefault(name, value)
                keywords["adapters"].setdefault(name, value)
            elif name.lower() in keywords and isinstance(value, Mapping):
                keywords[name.lower()].update(value)
    return keywords
