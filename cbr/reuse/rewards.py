"""What each option has earned in the cases most like the query."""

import math

import attrs
import numpy as np

from cbr.arrays import Floats, Mask, Rows
from cbr.index.table import OUTCOMES, Table
from cbr.retrieval import order, signals
from cbr.retrieval.scorer import Scorer, Top
from cbr.reuse import solutions, voting

_PRIOR = 0.5  # Half a win and half a loss: Jeffreys' prior.
_FAINT = 0.25


@attrs.frozen
class Belief:
    """A beta distribution over an option's reward."""

    wins: float = 0.0
    losses: float = 0.0

    @property
    def shape(self) -> tuple[float, float]:
        return self.wins + _PRIOR, max(self.losses, 0) + _PRIOR

    @property
    def mean(self) -> float:
        return self.shape[0] / sum(self.shape)

    def chance_above(self, other: "Belief") -> float:
        """By the normal approximation."""
        spread = sum(x.mean * (1 - x.mean) / (sum(x.shape) + 1) for x in (self, other))
        return voting.normal_below((self.mean - other.mean) / math.sqrt(spread))


def faded(table: Table, rows: Rows, now: float, half_life: float | None) -> tuple[Floats, Floats]:
    """As `signals.tallies`, with old outcomes faded. One without a time does not fade."""
    if half_life is None:
        rewards, counts = table.derived(signals.tallies)
        return rewards[rows], counts[rows]

    def strength(times: Floats) -> Floats:
        return np.exp2(-np.fmax(now - times, 0) / half_life)

    own = table.role("outcome")[rows]
    counts = strength(table.role("time")[rows]) * (own == own)
    rewards = counts * np.nan_to_num(own)
    lines = {
        at: table.histories[table.key(row)].timeline(has_own)
        for at, (row, has_own) in enumerate(zip(rows.tolist(), (own == own).tolist(), strict=True))
        if table.facts[OUTCOMES, row]
    }
    if lines:
        times, outcomes, totals = np.frombuffer(b"".join(lines.values())).reshape(-1, 3).T
        owners = np.repeat(list(lines), [len(line) // 3 for line in lines.values()])
        weights = strength(times)
        rewards += np.bincount(owners, weights * totals, len(rows))
        counts += np.bincount(owners, weights * outcomes, len(rows))
    return table.schema.rewards.wins(rewards, counts), counts


def _cases_of(table: Table) -> dict[str, tuple[Mask, Mask]]:
    """Filled on demand: for each label, its cases and those of them that have outcomes."""
    return {}


def own_cases(scorer: Scorer, label: str) -> Top:
    """An option's nearest cases that have outcomes; if none has, its nearest cases."""
    table, ranking = scorer.table, scorer.query.ranking
    if label not in (known := table.derived(_cases_of)):
        vocabulary = table.column(table.schema.role_readers["solution"])[1].vocabulary
        cases = table.role("solution") == vocabulary.codes.get(label, -1)
        masks = cases, cases & (table.derived(signals.tallies)[1] > 0)
        if len(solutions.labels(table)) <= 64:
            known[label] = masks
    else:
        masks = known[label]
    top = voting.nearest(scorer, ranking.pool if ranking.half_life else ranking.k, masks[1])
    return top if len(top.rows) else voting.nearest(scorer, ranking.k, masks[0])


def judge(scorer: Scorer, label: str, now: float, nearest: float) -> tuple[Belief, Top]:
    """`nearest` is the best score of any legal case."""
    table, ranking = scorer.table, scorer.query.ranking
    top = own_cases(scorer, label)
    recorded = table.derived(signals.tallies)[1][top.rows]
    if top.scores @ recorded < _FAINT * nearest:
        # A stray outcome far from the query must not overrule close cases that have none.
        return Belief(), top
    rewards, counts = faded(table, top.rows, now, ranking.half_life)
    weights = top.scores ** table.schema.reuse.get("sharpness", 1)
    if ranking.half_life and counts.any():
        # Otherwise old cases that are a little nearer would hide everything recent.
        freshness = counts / np.maximum(recorded, 1)
        kept = order.leaders(weights * freshness, ranking.k)
        top, weights, rewards, counts = (
            voting.part(top, kept),
            weights[kept],
            rewards[kept],
            counts[kept],
        )
    if table.schema.reuse.get("sharpness", 1) > 1 and len(weights):
        # Sharpness shares the say among cases. It must not make all of them count for nothing.
        weights = voting.votes(table.schema, top.scores) * top.scores.max()
    wins, losses = voting.total(weights * rewards), voting.total(weights * (counts - rewards))
    return Belief(wins, losses), top
