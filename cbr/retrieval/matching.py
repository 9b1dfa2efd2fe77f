"""From a table's scored rows to matches."""

import cython

from cbr.core import budget
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.index.window import Window
from cbr.retrieval.explain.breakdown import Explanation
from cbr.retrieval.result import Match
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK

_MATCH_BYTES, _ROW_BYTES = 1500, 400  # As plain values, and as JSON beside them.


def matches(scorer: Scorer, top: TopK) -> list[Match]:
    table = scorer.table
    ids, partitions, bodies = table.ids, table.partitions, table.bodies
    rows, scores = Buffer(top.rows, INT), Buffer(top.scores, FLOAT)
    limit = budget.current()
    if limit is not None:
        each = _MATCH_BYTES + _ROW_BYTES * len(scorer.query.asked)
        limit.hold(sum([each + budget.weight(bodies[row]) for row in top.rows.tolist()]))
    why, found = Explanation(scorer, top), []
    for at in range(rows.size):
        row: cython.Py_ssize_t = rows.ints[at]
        found.append(Match(ids[row], scores.floats[at], partitions[row], bodies[row], why, at))
    if table.histories:
        counts = Buffer(table.counts_of(top.rows), FLOAT)
        for at in range(rows.size):
            found[at].count = int(counts.floats[at])
        if isinstance(table, Window):
            for at in range(rows.size):
                if shown := table.shown(rows.ints[at]):
                    match = found[at]
                    match._case_id = match.id
                    match.id, match._body = shown
    return found
