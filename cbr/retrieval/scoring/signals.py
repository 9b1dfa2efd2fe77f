"""The rerank signals, each over a whole table."""

from collections.abc import Callable, Iterator, Mapping

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.core.backend import BM25, CROSS_ENCODER, DENSE, SPLADE, Key
from cbr.errors import InputError, show, unknown
from cbr.index.case_outcomes import confidences, mean_rewards_or_half
from cbr.index.case_times import half_lives, latest_time, sightings
from cbr.index.table import Table
from cbr.retrieval.text.scores import TextScores
from cbr.schema.ranking import Ranking

RELEVANCE = "relevance"


@attrs.frozen
class Inputs:
    """What the signals are worked out from."""

    table: Table
    ranking: Ranking
    now: float
    text: TextScores | None

    def faded(self, rate: float | Floats) -> Floats:
        """Each case's exponential decay with its age. NaN for a case without a time."""
        return np.exp(-rate * np.maximum(self.now - self.table.derived(sightings), 0))

    def spread(self, levels: Mapping[Key, float]) -> Floats:
        by_row = np.zeros(self.table.size)
        for key, level in levels.items():
            if (row := self.table.row(key)) is not None:
                by_row[row] = level
        return by_row

    def listed_by(self, *legs: str) -> Floats:
        listed = self.text.listed if self.text else {}
        return self.spread({key: 1 for leg in legs for key in listed.get(leg, ())})


def _temporal(inputs: Inputs) -> Floats:
    if not inputs.table.schema.half_life:
        return np.fmax(inputs.faded(np.log(2) / (inputs.ranking.half_life or 1)), 0)
    faded = inputs.faded(np.log(2) / half_lives(inputs.table, inputs.ranking))
    return np.where(inputs.table.role("half_life") == np.inf, 1.0, np.fmax(faded, 0))


def _salience(inputs: Inputs) -> Floats:
    decay = inputs.ranking.salience_decay
    return np.fmax(inputs.table.role("salience") * (inputs.faded(decay) if decay else 1), 0)


SIGNALS: dict[str, Callable[[Inputs], Floats]] = {
    "temporal": _temporal,
    "salience": _salience,
    "text_match": lambda inputs: inputs.listed_by(BM25, SPLADE),
    "vector_match": lambda inputs: inputs.listed_by(DENSE),
    "outcome": lambda inputs: inputs.table.derived(mean_rewards_or_half),
    "confidence": lambda inputs: inputs.table.derived(confidences),
    CROSS_ENCODER: lambda inputs: inputs.spread(inputs.text.judged if inputs.text else {}),
}


def shares(rerank: Mapping[str, float]) -> dict[str, float]:
    """Each signal's weight over the sum of the positive ones."""
    known = {name: rerank[name] for name in (RELEVANCE, *SIGNALS) if rerank.get(name)}
    if (largest := max(known.values(), default=0)) <= 0:
        return {RELEVANCE: 1.0}
    total = sum(weight / largest for weight in known.values() if weight > 0)
    if min(known.values()) / largest < -1e6:
        raise InputError("A negative rerank weight is over a million times the positive ones.")
    return {name: weight / largest / total for name, weight in known.items()}


def warnings(table: Table, rerank: Mapping[str, float]) -> Iterator[str]:
    for name, weight in rerank.items():
        role = {"temporal": "time", "salience": "salience"}.get(name)
        if name != RELEVANCE and name not in SIGNALS:
            yield f"{unknown('signal', name, (RELEVANCE, *SIGNALS), 'rerank')} It was left out."
        elif weight and role and role not in table.schema.role_readers:
            yield f"The signal {name} is 0 for every case: the schema has no {role} field."
        elif weight and name == "temporal" and table.size and table.derived(latest_time) == -np.inf:
            yield f"The signal temporal is 0 for every case: none has a {show(table.schema.time)}."
        elif weight and name == "confidence" and not (table.derived(confidences) != 0.5).any():
            yield (
                "The signal confidence is 0.5 for every case. It is fed by the schema's "
                "confidence field, by outcomes, or by record_audit."
            )
