"""One call of `recommend`: the cases with their scores, and which of them are the nearest."""

import math
from dataclasses import dataclass, field, replace

from tests.contract import oracle
from tests.contract.advice_oracle.cases import read_case


@dataclass
class Question:
    """The fields after `query` are keywords of `recommend`."""

    schema: dict
    records: list[dict]
    query: dict
    k: int | None = None
    among: list | None = None
    costs: dict | None = None
    where: dict = field(default_factory=dict)
    rerank: dict | None = None
    half_life: float | None = None
    now: float | None = None

    def __post_init__(self):
        self.reuse = self.schema["reuse"]
        self.method = self.reuse.get("method", "vote" if "sharpness" in self.reuse else "auto")
        if self.rerank or (self.method == "auto" and self.k):
            self.method = "vote"
        self.k = self.k or 5
        self.fades = bool(self.half_life or self.schema.get("half_life"))
        self.partition = [read_case(self.schema, record) for record in self.records]
        self.partition = [replace(case, score=self.score(case)) for case in self.partition]
        self.partition.sort(key=lambda case: (-round(case.score, 12), case.id))
        kinds = {case.solution for case in self.partition}
        are_unique = 2 * len(kinds) > sum(case.count for case in self.partition)
        are_classes = self.reuse.get("type") != "numeric" and not any(
            x.outcomes for x in self.partition
        )
        if self.method == "auto" and are_classes and are_unique:
            self.method = "vote"
        # From here on, every list of cases has the nearest first.
        self.cases = [case for case in self.partition if self.passes_where(case)]

        # Costs weigh every solution as a possible truth, even one that may not be advised.
        self.legal = None if self.costs else self.among
        self.solutions = self.legal or sorted({case.solution for case in self.partition})
        self.legal_cases = [case for case in self.cases if case.solution in self.solutions]

    def under(self, weights):
        """The same question, with the cases scored under other weights."""
        features = {
            name: keys | {"weight": weights.get(name, 1)}
            for name, keys in self.schema["features"].items()
        }
        other = replace(self, schema=self.schema | {"features": features})
        other.method = self.method
        return other

    def passes_where(self, case):
        return all(case.record.get(name) == value for name, value in self.where.items())

    def score(self, case):
        """A case's trust and age change its vote only through the signals of `rerank`."""
        relevance = oracle.feature_score(self.schema, self.query, case.record)
        if not self.rerank:
            return relevance
        trust = case.record.get(self.schema.get("confidence"))
        if trust is None:
            trust = (case.wins + 0.5) / (len(case.outcomes) + 1)
        latest = max(each.time for each in self.partition)
        recency = self.strength(case, case.time, latest)
        signals = {"relevance": relevance, "confidence": trust, "temporal": recency}
        total = sum(weight * signals[name] for name, weight in self.rerank.items())
        return total / sum(self.rerank.values())

    def strength(self, case, time, latest):
        """What is left of something that happened to a case at `time`, from 1 down to 0."""
        half_life = case.record.get(self.schema.get("half_life")) or self.half_life
        if time is None or half_life in (None, "never"):
            return 1.0
        now = latest if self.now is None else self.now
        return 0.5 ** (max(now - time, 0) / half_life)

    def latest_time(self):
        """The time of the partition's last case or outcome, from which outcomes fade."""
        times = [case.time for case in self.partition]
        times += [outcome.time for case in self.partition for outcome in case.outcomes]
        return max((time for time in times if time is not None), default=-math.inf)


def top_k(items, k, key):
    """The k items with the highest keys, and all that tie with the last of them."""
    if len(items) <= k:
        return items
    last = sorted((round(key(item), 12) for item in items), reverse=True)[k - 1]
    return [item for item in items if round(key(item), 12) >= last]


def nearest(cases, k):
    """The k nearest cases and their ties. A case that scores 0 is no precedent."""
    return top_k([case for case in cases if case.score > 0], k, key=lambda case: case.score)


def with_solution(cases, solution):
    return [case for case in cases if case.solution == solution]
