"""A query's nearest cases, pooled by their problems. Cases with the same problem are one *site*."""

import zlib

import cython
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.buffers import FLOAT, INT, Buffer
from cbr.index import sampling
from cbr.index.table import Table
from cbr.retrieval.scoring import pairwise, top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.storage import experiences


def draws_of(table: Table, rows: Rows) -> Floats:
    """A hash of each case that does not depend on which of its repeats came first."""
    draws, free = sampling.draws(table)[rows], experiences.free_fields(table.schema)
    for at in (table.counts_of(rows) > 1).nonzero()[0].tolist():
        draws[at] = zlib.crc32(experiences.state(table.case(rows.item(at)), free))
    return draws


def _sampled(scorer: Scorer, top: TopK, first: Rows, site: Rows, most: int) -> Rows:
    """The places in `top` of the cases of so many sites: the nearest, and of tied ones a sample."""
    draws = np.full(len(first), np.inf)
    np.minimum.at(draws, site, draws_of(scorer.table, top.rows))
    chosen = np.lexsort((draws, -top_k.rounded(top.scores[first])))[:most]
    return np.isin(site, chosen).nonzero()[0]


@cython.final
@cython.cclass
class Sites:
    top: TopK
    """The cases, nearest first."""
    site: Buffer
    """For each case, the number of its site."""
    rows: Buffer
    """For each site, one of its cases."""
    distances: Buffer
    """From each site to the query."""
    size: cython.Py_ssize_t

    def __init__(self, scorer: Scorer, top: TopK, neighbours: int) -> None:
        """When many cases tie, at most twice `neighbours` sites are sampled."""
        if not top.ordered:
            top = top.part(top_k.ordered(scorer.table, top.rows, top.scores, len(top.rows)))
        first, site = pairwise.problems(scorer.comparer, top.rows)
        if len(first) > 2 * neighbours:
            top = top.part(_sampled(scorer, top, first, site, 2 * neighbours))
            first, site = pairwise.problems(scorer.comparer, top.rows)
        self.top, self.site, self.size = top, Buffer(site, INT), len(first)
        self.rows = Buffer(top.rows.take(first), INT)
        self.distances = Buffer(top.scores.take(first), FLOAT)
        for at in range(self.size):
            self.distances.floats[at] = 1 - self.distances.floats[at]
