"""What advice would have earned, judged by the cases in which it was what was done.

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


def _propensity(engine: Engine, query: Query, label: str, own: float) -> float:
    """The share of the outcomes near a case that its solution has, its `own` among them."""
    ranking = attrs.evolve(query.ranking, min_score=None, min_similarity=None)
    query, trace = attrs.evolve(query, ranking=ranking), Trace()
    table = load(engine, query, trace)
    assert isinstance(table, Table)
    counts = table.derived(case_outcomes.reward_totals)[1]
    scorer = build_scorer(engine, query, table, trace, lambda _: np.arange(0))
    rows = scorer.top(_NEIGHBOURS, counts > 0, ties=True).rows
    same = table.role("solution")[rows] == solutions.labels(table).index(label)
    return float((counts[rows] @ same + own) / (counts[rows].sum() + own))


def weight(examples: Examples, row: int, advice: Advice, engine: Engine) -> float:
    """How many outcomes a case stands for: none unless it has some, and the advice was followed."""
    table = examples.table
    count = float(table.derived(case_outcomes.reward_totals)[1][row])
    done = solutions.labels(table)[int(examples.targets[row])]
    parse = table.schema.role_readers["solution"].parse
    if not count or advice.solution is None or parse(advice.solution) != done:
        return 0.0
    return count / _propensity(engine, advice.plan._query, done, count)


def rated_rows(examples: Examples, rows: Rows) -> Rows:
    return rows[examples.table.derived(case_outcomes.reward_totals)[1][rows] > 0]


def figures(examples: Examples, rated: Rows, weights: Floats) -> dict[str, Any]:
    """The fields of an evaluation that speak of rewards, from each case's `weight`."""
    table = examples.table
    if not len(rated):
        return {"followed": 0}
    wins, counts = table.derived(case_outcomes.reward_totals)
    units, followed = table.schema.rewards, np.flatnonzero(weights)
    found = {"baseline_reward": units.in_units(float(wins[rated].sum() / counts[rated].sum()))}
    if len(followed):
        shares, means = weights[followed] / weights.sum(), wins[followed] / counts[followed]
        mean = float(shares @ means)
        # Half a win and half a loss keep a few equal outcomes from looking certain.
        variance = shares**2 @ ((means - mean) ** 2 + 0.25 / (len(followed) + 1))
        found["reward"] = units.in_units(mean)
        found["reward_error"] = float(np.sqrt(variance)) * (units.best - units.worst)
    return found | {"followed": len(followed)}
