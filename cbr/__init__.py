"""Case-based reasoning: which past cases are most like this one, why, and what worked."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cbr.base import CaseBase
    from cbr.errors import Error, InputError, NotFound, Unavailable
    from cbr.files.reading import read
    from cbr.learning.evaluation import evaluate
    from cbr.learning.tuning import tune
    from cbr.opening import open
    from cbr.retrieval.result import Match, Result
    from cbr.reuse.advice import Advice
    from cbr.schema.model import Schema
    from cbr.storage.keys import ANY

__all__ = [
    "ANY",
    "Advice",
    "CaseBase",
    "Error",
    "InputError",
    "Match",
    "NotFound",
    "Result",
    "Schema",
    "Unavailable",
    "evaluate",
    "open",
    "read",
    "tune",
]

_HOMES = {
    "ANY": "storage.keys",
    "Advice": "reuse.advice",
    "CaseBase": "base",
    "Match": "retrieval.result",
    "Result": "retrieval.result",
    "Schema": "schema.model",
    "evaluate": "learning.evaluation",
    "open": "opening",
    "read": "files.reading",
    "tune": "learning.tuning",
} | dict.fromkeys(("Error", "InputError", "NotFound", "Unavailable"), "errors")

if not TYPE_CHECKING:
    # Each name loads on first use, so a program pays only for the parts that it calls.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cbr' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"cbr.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
