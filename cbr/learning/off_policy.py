"""Off-policy evaluation: what advice would have earned, from the cases that happened to follow it.

Each such case stands for the others like it, in which something else was done: it weighs one over
the share of its neighbours with its solution (Swaminathan and Joachims, 2015). This holds if the
features explain why a solution was chosen, and if each had some chance of being chosen.
"""

from typing import Any

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.engine import Engine
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.learning.examples import Examples
from cbr.query.query import Query
from cbr.retrieval.retrieve import build_scorer, load
from cbr.retrieval.trace import Trace
from cbr.reuse import solutions
from cbr.reuse.advice import Advice

_NEIGHBOURS = 50


def _propensity(engine: Engine, query: Query, label: str, own_outcomes: float) -> float:
    """Of the outcomes near a case, its own included, the share that belong to its solution."""
    ranking = attrs.evolve(query.ranking, min_score=None, min_similarity=None)
    query = attrs.evolve(query, ranking=ranking)
    trace = Trace()
    table = load(engine, query, trace)
    assert isinstance(table, Table)
    counts = table.derived(case_outcomes.reward_totals)[1]
    scorer = build_scorer(engine, query, table, trace, lambda _: np.arange(0))
    rows = scorer.top(_NEIGHBOURS, counts > 0, ties=True).rows
    same = table.role("solution")[rows] == solutions.labels(table).index(label)
    return float((counts[rows] @ same + own_outcomes) / (counts[rows].sum() + own_outcomes))


def weight(examples: Examples, row: int, advice: Advice, engine: Engine) -> float:
    """How many outcomes a case stands for: none unless it has some, and the advice was followed."""
    table = examples.table
    count = float(table.derived(case_outcomes.reward_totals)[1][row])
    label = solutions.labels(table)[int(examples.targets[row])]
    parse = table.schema.role_readers["solution"].parse
    if not count or advice.solution is None or parse(advice.solution) != label:
        return 0.0
    return count / _propensity(engine, advice.plan._query, label, count)


def rated_rows(examples: Examples, rows: Rows) -> Rows:
    """Those of the rows that have outcomes."""
    return rows[examples.table.derived(case_outcomes.reward_totals)[1][rows] > 0]


def figures(examples: Examples, rated: Rows, weights: Floats) -> dict[str, Any]:
    """The fields of an `Evaluation` that concern rewards, from each case's `weight`."""
    table = examples.table
    if not len(rated):
        return {"followed": 0}
    wins, counts = table.derived(case_outcomes.reward_totals)
    units = table.schema.rewards
    followed = np.flatnonzero(weights)
    fields = {"baseline_reward": units.in_units(float(wins[rated].sum() / counts[rated].sum()))}
    if len(followed):
        shares = weights[followed] / weights.sum()
        means = case_outcomes.mean_rewards(table, followed)
        mean = float(shares @ means)
        # Half a win and half a loss keep a few equal outcomes from looking certain.
        variance = shares**2 @ ((means - mean) ** 2 + 0.25 / (len(followed) + 1))
        fields["reward"] = units.in_units(mean)
        fields["reward_error"] = float(np.sqrt(variance)) * (units.best - units.worst)
    return fields | {"followed": len(followed)}
