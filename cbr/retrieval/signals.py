"""The rerank signals, each over a whole table."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs
import numpy as np

from cbr import values
from cbr.arrays import Floats, Rows
from cbr.errors import InputError, show, unknown
from cbr.index.table import CONFIRMED, OUTCOMES, REWARDS, SEEN, Table
from cbr.paths import value_at
from cbr.protocols import BM25, DENSE, SPLADE, Key
from cbr.schema.ranking import Ranking

RELEVANCE = "relevance"


def sightings(table: Table) -> Floats:
    """When each case last happened: its own time, or that of a record that it took in."""
    times = table.role("time")
    merged = table.histories and table.schema.time
    return np.fmax(times, table.facts[SEEN, : table.size]) if merged else times


def latest_time(table: Table) -> float:
    return float(np.fmax.reduce(table.derived(sightings), initial=-np.inf))


def confirmations(table: Table) -> Floats:
    """When each case last happened or had an outcome."""
    return np.fmax(table.role("time"), table.facts[CONFIRMED, : table.size])


def latest_confirmation(table: Table) -> float:
    return float(np.fmax.reduce(confirmations(table), initial=-np.inf))


def _sample_time(table: Table) -> object:
    rows = np.flatnonzero(~np.isnan(table.role("time")))
    return value_at(table.case(rows[0]), table.schema.time) if len(rows) else None


def need_same_clock(name: str, given: object, stored: object) -> None:
    if stored is not None and values.is_date(given) != values.is_date(stored):
        raise InputError(
            f"{name} is {show(given)}, and the cases have times such as {show(stored)}. "
            "Use dates throughout, or ticks throughout."
        )


def check_now(now: object, table: Table) -> None:
    need_same_clock("now", now, table.derived(_sample_time))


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


@attrs.frozen
class Setting:
    table: Table
    ranking: Ranking
    now: float
    listed: Mapping[str, Iterable[Key]]

    def faded(self, rate: float) -> Floats:
        """NaN for a case without a time."""
        return np.exp(-rate * np.maximum(self.now - self.table.derived(sightings), 0))

    def listed_by(self, *legs: str) -> Floats:
        found = np.zeros(self.table.size)
        rows = [self.table.row(key) for leg in legs for key in self.listed.get(leg, ())]
        found[[row for row in rows if row is not None]] = 1
        return found


def _salience(setting: Setting) -> Floats:
    decay = setting.ranking.salience_decay
    return np.fmax(setting.table.role("salience") * (setting.faded(decay) if decay else 1), 0)


SIGNALS: dict[str, Callable[[Setting], Floats]] = {
    "temporal": lambda s: np.fmax(s.faded(np.log(2) / (s.ranking.half_life or 1)), 0),
    "salience": _salience,
    "text_match": lambda setting: setting.listed_by(BM25, SPLADE),
    "vector_match": lambda setting: setting.listed_by(DENSE),
    "outcome": lambda setting: setting.table.derived(mean_rewards),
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
