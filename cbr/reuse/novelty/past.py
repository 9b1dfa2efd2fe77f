"""Novelty under `as_of`: among the cases that had happened by then.

As time goes back, a case's nearest neighbour changes only when that neighbour is yet to happen. So
a few searches give its nearest at every time, and later queries look that up.
"""

import attrs
import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.engine import Engine
from cbr.index import sampling
from cbr.index.cache import Stream, View
from cbr.index.table import Table
from cbr.index.window import Window, births
from cbr.query.query import FeatureSet
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse.novelty.features import FeatureSimilarity
from cbr.reuse.novelty.reference import FEW, as_queries

_DEPTH = 24  # A case has about as many such neighbours as the log of the number of cases.
_CANDIDATES = 16


def _by_draw(table: Table) -> Rows:
    return sampling.draws(table).argsort()


def _sample(table: Table, known: Mask) -> Rows:
    """As `sampling.sample_rows` would choose among the known cases, the lowest draw first."""
    order, count = table.derived(_by_draw), 4 * sampling.SAMPLE_SIZE
    while True:
        rows = order[:count][known.take(order[:count])]
        if len(rows) >= sampling.SAMPLE_SIZE or count >= len(order):
            return rows[: sampling.SAMPLE_SIZE]
        count *= 4


class _Neighbours:
    """For each case sampled so far, ever older neighbours, each the nearest from its birth."""

    def __init__(self, table: Table) -> None:
        self.places = np.full(table.size, -1)
        self.births = np.empty((0, _DEPTH))
        self.scores = np.empty((0, _DEPTH))
        self._born, self._version = table.derived(births), table.version
        self._valid_before = np.inf

    def holds(self, table: Table, until: float) -> bool:
        """Whether the table has only gained cases since, and all of them happened after `until`."""
        born, (writes, size) = table.derived(births), self._version
        if born is not self._born:
            only_grew = table.version[0] - writes == table.size - size >= 0
            if not only_grew or not np.array_equal(born[:size], self._born):
                return False
            self._valid_before = born[size:].min(initial=self._valid_before)
            self.places = np.pad(self.places, (0, table.size - size), constant_values=-1)
            self._born, self._version = born, table.version
        return until < self._valid_before

    def places_of(self, rows: Rows) -> Rows:
        if len(fresh := rows[self.places.take(rows) < 0]):
            self.places[fresh] = np.arange(len(fresh)) + len(self.births)
            blank = np.full((len(fresh), _DEPTH), np.inf)
            self.births = np.concatenate([self.births, blank])
            self.scores = np.concatenate([self.scores, blank])
        return self.places.take(rows)


def _remembered(table: Table, feature_set: FeatureSet, until: float) -> _Neighbours:
    """For the last feature set alone."""
    named, known = table.novelty_references.get(_Neighbours, (None, None))
    if named is not feature_set or not known.holds(table, until):
        known = _Neighbours(table)
        table.novelty_references[_Neighbours] = feature_set, known
    held: _Neighbours = known
    return held


class _PastSimilarity(FeatureSimilarity):
    def __init__(self, engine: Engine, window: Window, feature_set: FeatureSet) -> None:
        super().__init__(engine, window.whole, feature_set)
        self._table, self._until = window.whole, window.period.until
        self._rows = _sample(window.whole, window.known)

    def _go_back(self, row: int, known_births: Floats, known_scores: Floats) -> None:
        """List a case's neighbours until one had happened. The last place is reused if need be."""
        table, born = self._table, self._table.derived(births)
        (query,) = as_queries(self._engine.parser, self._feature_set, table, np.array([row]))
        scorer = Scorer(query, table, self._engine.functions)
        at = min(int(np.count_nonzero(known_births < np.inf)), _DEPTH - 1)
        before = known_births.item(at - 1) if at else np.inf
        while before > self._until:
            within = born < before if at < _DEPTH - 1 else born <= self._until
            within[row] = False
            top = scorer.top(_CANDIDATES, within)
            found = sorted(zip(top.scores.tolist(), born.take(top.rows).tolist(), strict=True))
            for score, birth in reversed(found or [(0.0, -np.inf)]):
                if birth < before and before > self._until:
                    known_births[at], known_scores[at] = birth, score
                    before, at = birth, min(at + 1, _DEPTH - 1)

    def reference(self) -> Floats:
        known = _remembered(self._table, self._feature_set, self._until)
        places = known.places_of(self._rows)
        known.births[places, -1] = np.inf  # It holds for one time alone.
        happened = known.births.take(places, 0) <= self._until
        for at in np.flatnonzero(~happened.any(1)).tolist():
            place = places.item(at)
            self._go_back(self._rows.item(at), known.births[place], known.scores[place])
            happened[at] = known.births[place] <= self._until
        scores: Floats = known.scores[places, happened.argmax(1)]
        return scores

    def _few(self) -> tuple[Table, Rows]:
        return self._table, self._rows[:FEW]


def similarity(engine: Engine, view: View, feature_set: FeatureSet) -> FeatureSimilarity:
    """`view` is a window, or a stream of them."""
    if not isinstance(view, Stream):
        assert isinstance(view, Window)
        if view.known.all():
            return FeatureSimilarity(engine, view.whole, feature_set)
        return _PastSimilarity(engine, view, feature_set)
    opened = view.window

    def known(page: Table) -> Table:
        window = opened(page) if opened else page
        assert isinstance(window, Window)
        return Table.of(page.schema, page.points(window.known.nonzero()[0].tolist()))

    return FeatureSimilarity(engine, attrs.evolve(view, window=known), feature_set)
