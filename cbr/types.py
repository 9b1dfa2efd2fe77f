"""Every type that cbr's calls take or return, for annotations."""

from cbr.core.progress import Progress
from cbr.core.records import Record
from cbr.decisions.drift import Drift
from cbr.decisions.monitoring import Monitor, Period
from cbr.io.options import ReadKeywords
from cbr.learning.report import Evaluation
from cbr.learning.retrieval_evaluation import RetrievalEvaluation
from cbr.learning.separation import Separation
from cbr.retention.purging import Purged
from cbr.retention.rescue import Rescue
from cbr.retrieval.browsing import Shortlist
from cbr.retrieval.comparison import Comparison, Difference
from cbr.retrieval.explain.contributions import Contribution, Pairing
from cbr.retrieval.explain.excerpts import Excerpt
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.feature_curves import Curve
from cbr.retrieval.result import Match, Plan, Result
from cbr.reuse.advice import Advice, Move, Option, Step
from cbr.reuse.attributions import Term
from cbr.reuse.comparables import Comparable
from cbr.reuse.conversation import Edit, Edits, Question
from cbr.revision.audit_report import Audit, Pair, Standing
from cbr.schema.features import Feature
from cbr.schema.ranking import RankingKeywords
from cbr.schema.schema import SchemaSource
from cbr.schema.search import SearchSettings
from cbr.storage.info import Info, PartitionSize

__all__ = [
    "Advice",
    "Audit",
    "Code",
    "Comparable",
    "Comparison",
    "Contribution",
    "Curve",
    "Difference",
    "Drift",
    "Edit",
    "Edits",
    "Evaluation",
    "Excerpt",
    "Feature",
    "Info",
    "Match",
    "Monitor",
    "Move",
    "Option",
    "Pair",
    "Pairing",
    "PartitionSize",
    "Period",
    "Plan",
    "Progress",
    "Purged",
    "Question",
    "RankingKeywords",
    "ReadKeywords",
    "Reason",
    "Record",
    "Rescue",
    "Result",
    "RetrievalEvaluation",
    "SchemaSource",
    "SearchSettings",
    "Separation",
    "Shortlist",
    "Standing",
    "Step",
    "Term",
]
