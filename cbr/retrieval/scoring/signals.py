"""The rerank signals, each over a whole table."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import attrs
import numpy as np

from cbr.core import values
from cbr.core.arrays import Floats, Rows
from cbr.core.backend import BM25, CROSS_ENCODER, DENSE, SPLADE, Key
from cbr.core.paths import value_at
from cbr.errors import InputError, show, unknown
from cbr.index import times
from cbr.index.table import AGREEING, CONFIRMED, OUTCOMES, REWARDS, SEEN, VOTES, Table
from cbr.retrieval.text.scores import TextScores
from cbr.schema.ranking import Ranking

RELEVANCE = "relevance"
_ALL = slice(None)
_N = TypeVar("_N", float, Floats)


def sightings(table: Table) -> Floats:
    """When each case last happened: its own time, a merged record's, or its confirmation's."""
    own = table.role("time")
    merged = table.histories and table.schema.time
    return np.fmax(own, table.facts[SEEN, : table.size]) if merged else own


def _counts_dates(table: Table) -> bool:
    """Whether its times are dates. Without a time field, a sample of its outcomes decides."""
    if table.schema.time:
        return values.is_date(table.derived(sample_time))
    happened = (x for history in table.histories.values() for x in history.events.values())
    dated = [values.is_date(x.at) for x in itertools.islice(happened, 32) if x.at is not None]
    return 2 * sum(dated) >= len(dated)


def latest(table: Table, found: Floats) -> float:
    """Of some of a table's times. Among dates, a stray one far in the future is passed over."""
    last, dated = times.latest(found), times.latest_date(found)
    return dated if dated != last and table.derived(_counts_dates) else last


def latest_time(table: Table) -> float:
    return latest(table, table.derived(sightings))


def confirmations(table: Table) -> Floats:
    """When each case last happened or had an outcome."""
    return np.fmax(table.role("time"), table.facts[CONFIRMED, : table.size])


def latest_confirmation(table: Table) -> float:
    return latest(table, confirmations(table))


def sample_time(table: Table) -> object:
    """The time of a case, as it was given. Of three it is the middle one, for one may be a slip."""
    own = table.role("time")
    rows = sorted(np.flatnonzero(~np.isnan(own))[:3].tolist(), key=own.item)
    return value_at(table.case(rows[len(rows) // 2]), table.schema.time) if rows else None


def check_now(now: object, table: Table) -> None:
    stored = table.derived(sample_time)
    if stored is not None and values.is_date(now) != values.is_date(stored):
        raise InputError(
            f"now is {show(now)}, and the cases have times such as {show(stored)}. "
            "Use dates throughout, or ticks throughout."
        )


def tallies(table: Table, rows: Rows | None = None) -> tuple[Floats, Floats]:
    """Each case's sum of rewards, each on the scale of 0 to 1, and its count of them."""
    own = table.role("outcome") if rows is None else table.role("outcome").take(rows)
    counts = np.equal(own, own, np.empty(len(own)))
    if not table.histories:
        return table.schema.rewards.wins(own, counts), counts  # It takes NaN for no wins.
    at = slice(table.size) if rows is None else rows
    totals = np.where(counts, own, 0) + table.facts[REWARDS][at]
    counts += table.facts[OUTCOMES][at]
    return table.schema.rewards.wins(totals, counts), counts


def mean_rewards(table: Table) -> Floats:
    rewards, counts = table.derived(tallies)
    return np.where(counts > 0, rewards / np.maximum(counts, 1), 0.5)


def half_lives(table: Table, ranking: Ranking, rows: Rows | slice = _ALL) -> Floats:
    """Each case's own, or else the query's. Infinite for a case that does not fade."""
    own = table.role("half_life")[rows]
    return np.where(own == own, own, ranking.half_life or np.inf)


def confidence(agreeing: _N, votes: _N, rewards: _N, outcomes: _N) -> _N:
    """The share of the votes around a case, and of its own outcomes, that speak for it."""
    return (agreeing + rewards + 0.5) / (votes + outcomes + 1)


def confidences(table: Table) -> Floats:
    """Each case's own field; or else from its outcomes, and the votes of a recorded audit."""
    agreeing, votes = table.facts[AGREEING : VOTES + 1, : table.size]
    stated, earned = table.role("confidence"), confidence(agreeing, votes, *table.derived(tallies))
    return np.where(stated == stated, stated, earned)


@attrs.frozen
class Setting:
    table: Table
    ranking: Ranking
    now: float
    text: TextScores | None

    def faded(self, rate: float | Floats) -> Floats:
        """NaN for a case without a time."""
        return np.exp(-rate * np.maximum(self.now - self.table.derived(sightings), 0))

    def spread(self, levels: Mapping[Key, float]) -> Floats:
        found = np.zeros(self.table.size)
        for key, level in levels.items():
            if (row := self.table.row(key)) is not None:
                found[row] = level
        return found

    def listed_by(self, *legs: str) -> Floats:
        listed = self.text.listed if self.text else {}
        return self.spread({key: 1 for leg in legs for key in listed.get(leg, ())})


def _temporal(setting: Setting) -> Floats:
    if not setting.table.schema.half_life:
        return np.fmax(setting.faded(np.log(2) / (setting.ranking.half_life or 1)), 0)
    faded = setting.faded(np.log(2) / half_lives(setting.table, setting.ranking))
    return np.where(setting.table.role("half_life") == np.inf, 1.0, np.fmax(faded, 0))


def _salience(setting: Setting) -> Floats:
    decay = setting.ranking.salience_decay
    return np.fmax(setting.table.role("salience") * (setting.faded(decay) if decay else 1), 0)


SIGNALS: dict[str, Callable[[Setting], Floats]] = {
    "temporal": _temporal,
    "salience": _salience,
    "text_match": lambda setting: setting.listed_by(BM25, SPLADE),
    "vector_match": lambda setting: setting.listed_by(DENSE),
    "outcome": lambda setting: setting.table.derived(mean_rewards),
    "confidence": lambda setting: setting.table.derived(confidences),
    CROSS_ENCODER: lambda setting: setting.spread(setting.text.judged if setting.text else {}),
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
