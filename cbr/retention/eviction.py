"""Making room in a full partition."""

import attrs
import numpy as np

from cbr.index.cache import tables
from cbr.index.table import STAMP, Table
from cbr.protocols import Key, scope_of
from cbr.retention import twins
from cbr.retrieval import order, signals
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.scorer import Scorer
from cbr.schema.ranking import Ranking

_WEAKEST = 16  # How many cases are examined for each eviction.


@attrs.frozen(order=True)
class _Worth:
    usefulness: float
    confirmed: float
    stamp: float
    key: Key


def _weakest(engine: Engine, table: Table, spared: Key) -> list[_Worth]:
    """Usefulness is merit times novelty, and novelty is measured only where merit is lowest."""
    rewards, counts = table.derived(signals.tallies)
    merit = (rewards + 0.5) / (counts + 1) * (1 + np.log1p(counts))
    confirmed = np.nan_to_num(signals.confirmations(table), nan=-np.inf)
    stamps = table.facts[STAMP, : table.size]
    worths = []
    for row in np.lexsort((stamps, confirmed, order.rounded(merit)))[: _WEAKEST + 1].tolist():
        if table.key(row) != spared:
            case = table.case(row)
            others = twins.same_solution(table, case)
            others[row] = False
            query = engine.parser.stored_case(case, Ranking())
            nearest = Scorer(query, table, engine.functions).top(1, others).scores
            novelty = 1 - nearest[0] if len(nearest) else 2  # A solution's last case goes last.
            usefulness = round(float(merit[row] * (0.1 + novelty)), 12)
            worths.append(_Worth(usefulness, confirmed[row], stamps[row], table.key(row)))
    return worths


def make_room(engine: Engine, spared: Key, capacity: int) -> None:
    while True:
        view = engine.cache.view(scope_of(spared[0]))
        if sum(table.size for table in tables(view)) <= capacity:
            return
        engine.store.delete(
            min(w for table in tables(view) for w in _weakest(engine, table, spared)).key
        )
