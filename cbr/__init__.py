"""Case-based reasoning: which past cases are most like this one, why, and what worked.

Start with `cbr.open`. `cbr.types` has the parts of what the calls return, for annotations.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cbr import types as types
    from cbr.casebase import CaseBase, load, open
    from cbr.core.values import ANY
    from cbr.errors import Conflict, Error, InputError, NotFound, Unavailable
    from cbr.io.reading import read
    from cbr.learning.evaluation import evaluate
    from cbr.learning.report import Evaluation
    from cbr.learning.retrieval_evaluation import RetrievalEvaluation, evaluate_retrieval
    from cbr.learning.tuning import tune
    from cbr.retention.rescue import rescue
    from cbr.retrieval.comparison import Comparison
    from cbr.retrieval.result import Match, Result
    from cbr.reuse.advice import Advice
    from cbr.revision.audit_report import Audit
    from cbr.schema.ranking import RankingKeywords
    from cbr.schema.schema import Schema
    from cbr.storage.info import Info
    from cbr.storage.ingest.data_file import DataFile

__version__ = "0.1.0"

__all__ = [
    "ANY",
    "Advice",
    "Audit",
    "CaseBase",
    "Comparison",
    "Conflict",
    "DataFile",
    "Error",
    "Evaluation",
    "Info",
    "InputError",
    "Match",
    "NotFound",
    "RankingKeywords",
    "Result",
    "RetrievalEvaluation",
    "Schema",
    "Unavailable",
    "evaluate",
    "evaluate_retrieval",
    "load",
    "open",
    "read",
    "rescue",
    "tune",
]

_MODULES = {
    "casebase": ["CaseBase", "load", "open"],
    "errors": ["Conflict", "Error", "InputError", "NotFound", "Unavailable"],
    "io.reading": ["read"],
    "learning.evaluation": ["evaluate"],
    "learning.report": ["Evaluation"],
    "learning.retrieval_evaluation": ["RetrievalEvaluation", "evaluate_retrieval"],
    "learning.tuning": ["tune"],
    "retention.rescue": ["rescue"],
    "retrieval.comparison": ["Comparison"],
    "retrieval.result": ["Match", "Result"],
    "reuse.advice": ["Advice"],
    "revision.audit_report": ["Audit"],
    "schema.ranking": ["RankingKeywords"],
    "schema.schema": ["Schema"],
    "storage.info": ["Info"],
    "storage.ingest.data_file": ["DataFile"],
    "core.values": ["ANY"],
}

if not TYPE_CHECKING:
    # Each name loads on first use, so a program pays only for the parts that it calls.
    def __getattr__(name: str) -> object:
        if name in ("types", "sklearn"):
            return importlib.import_module(f"cbr.{name}")
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"cbr.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'cbr' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "types"]
