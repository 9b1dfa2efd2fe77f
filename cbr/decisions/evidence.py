"""Advice's evidence, stored compactly and read back as it was, with no need of its cases or schema.

A breakdown is ten times the size of the similarities that it follows from, and takes longer to make
than the advice did. So where only features took part, it is made when the log is read.
"""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from cbr.core import paths, records
from cbr.core.records import Record
from cbr.query.query import FeatureSet
from cbr.retrieval.explain import rows
from cbr.retrieval.result import Match
from cbr.reuse.advice import Advice
from cbr.reuse.attributions import Attribution, Term
from cbr.reuse.comparables import Comparable
from cbr.storage.decisions import Cited, Evidence

_DETAILS = ("similarity", "coverage", "breakdown", "reasons", "excerpt")
_OPTION = ("solution", "support", "probability", "expected_reward", "expected_cost", "cases")
_NO_COLUMNS = np.zeros(0, np.intp)


def _in_full(match: Match, vector_field: str | None) -> Cited:
    whole = match.to_dict()
    case = paths.without(whole["case"], filter(None, [vector_field]))
    details = {name: whole[name] for name in _DETAILS}
    return Cited(match.id, match.score, match.count, msgspec.Raw(records.encode(case)), details)


def _cited(matches: Sequence[Match], vector_field: str | None) -> list[Cited]:
    if not matches:
        return []
    why = matches[0]._why
    if vector_field or not why.is_of_features_alone:
        return [_in_full(match, vector_field) for match in matches]
    local, raw = why.similarities.astype("<f8", "C"), msgspec.Raw
    return [Cited(x.id, x.score, x.count, raw(x._body), local[x._at].tobytes()) for x in matches]


def of(advice: Advice) -> Evidence:
    query = advice.plan._query
    feature_set = advice._feature_set
    settings = feature_set.explained, feature_set.weights.tolist(), feature_set.missing.tolist()
    plan = advice.plan.to_dict()
    plan.pop("vector", None)
    return Evidence(
        cited=[_cited(option.evidence, query.schema.search.vector) for option in advice.options],
        features=[
            (x[0], x[1], weight, missing) for x, weight, missing in zip(*settings, strict=True)
        ],
        terms=advice._attribution.rows() if advice._attribution else [],
        comparables=[(x.id, x.value, x.adjustments, x.weight) for x in advice.comparables],
        rest={
            "reasons": [reason.to_dict() for reason in advice.reasons],
            "options": [{name: getattr(x, name) for name in _OPTION} for x in advice.options],
            "steps": [step.to_dict() for step in advice.steps],
            "weights": advice.weights,
            "exact": advice.exact,
            "plan": plan,
            "timings": advice.timings,
            "warnings": advice.warnings,
        }
        | _of_planning(advice),
    )


def _of_planning(advice: Advice) -> Record:
    if not advice._attribution or not advice._attribution.parts:
        return {}
    return {
        "contributions": [term.to_dict() for term in advice.contributions],
        "outlook": [move.to_dict() for move in advice.outlook],
    }


def _feature_set(evidence: Evidence) -> FeatureSet:
    """As much of one as a breakdown needs."""
    weights = np.array([weight for _, _, weight, _ in evidence.features])
    return FeatureSet(
        features=(),
        columns=_NO_COLUMNS,
        weights=weights,
        shares=weights / (weights.sum() or 1),
        missing=np.array([math.nan if x is None else x for *_, x in evidence.features]),
        labelled=(),
        composite=(),
        symmetric=False,
        fuzzy=(),
        explained=tuple((name, related, x is None) for name, related, _, x in evidence.features),
    )


def _match(cited: Cited, feature_set: FeatureSet) -> Record:
    details = cited.details or {
        "similarity": None,
        "coverage": None,
        "breakdown": [],
        "reasons": [],
    }
    if isinstance(details, bytes):
        local = np.frombuffer(details, "<f8").astype(np.float64)[:, None]
        (own,) = rows.feature_rows(feature_set, local, 1.0)
        (coverage,) = rows.coverages(feature_set, local)
        details = {"similarity": cited.score, "coverage": coverage}
        details |= {"breakdown": rows.plain(own), "reasons": rows.main_reasons(own)}
    case = msgspec.json.decode(cited.case)
    listed = {"id": cited.id, "score": cited.score, "count": cited.count, "case": case}
    return listed | {"excerpt": None} | details


def to_dict(evidence: Evidence) -> Record:
    feature_set = _feature_set(evidence)
    options = [
        option | {"evidence": [_match(each, feature_set) for each in cited]}
        for option, cited in zip(evidence.rest["options"], evidence.cited, strict=True)
    ]
    cases = [(name, value) for source, name, value in evidence.terms if source == "case"]
    others = (Term(*term) for term in evidence.terms if term[0] != "case")
    attribution = Attribution([id for id, _ in cases], [x for _, x in cases], tuple(others))
    terms = [term.to_dict() for term in attribution.terms()]
    stored = {match["id"]: match["case"] for option in options for match in option["evidence"]}
    grid = [Comparable(x[0], stored.get(x[0], {}), *x[1:]).to_dict() for x in evidence.comparables]
    found = {"options": options, "comparables": grid}
    return {"weights": {}, "outlook": [], "contributions": terms} | evidence.rest | found
