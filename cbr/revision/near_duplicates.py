"""Near-duplicates: whether two cases pose nearly the same problem, and may become one."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.backend import Point
from cbr.core.lazy import lazy
from cbr.core.paths import value_at
from cbr.core.records import Record
from cbr.engine import Engine
from cbr.index import games
from cbr.index.columns import Column
from cbr.index.table import Table
from cbr.query.query import FeatureSet
from cbr.retrieval.retrieve import retrieve
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TopK
from cbr.retrieval.trace import Trace
from cbr.revision import text_duplicates
from cbr.schema.features import Reader
from cbr.schema.ranking import Ranking
from cbr.similarity.aggregation import weighted_means
from cbr.storage import steps

CANDIDATES = 64
"""Where the features alone do not settle which case is nearest, so many are examined."""
SLACK = 1e-12
"""A similarity that rounding has left this far below a threshold still reaches it."""


def mutual(scorer: Scorer, top: TopK, whole: FeatureSet) -> Floats:
    """Feature scores in which a feature that just one of the two cases has counts as unlike.

    `whole` has every feature that has a weight.
    """
    table, feature_set = scorer.table, scorer.query.feature_set
    if not table.has_missing and 0 < len(feature_set.features) == len(whole.features):
        return top.scores
    asked = whole.columns.searchsorted(feature_set.columns)
    local = np.where(np.isnan(table.values.take(top.rows, 1).take(whole.columns, 0)), np.nan, 0)
    local[asked] = scorer.similarities(top.rows) if top.local is None else top.local
    missing = np.full(len(local), np.nan)  # What both lack is left out.
    missing[asked] = np.fmax(feature_set.missing, 0)
    means = weighted_means(local, whole.weights, missing)
    return means if len(asked) else np.where(np.isnan(local).all(0), 1.0, means)


def agreeing(
    table: Table, case: Record, readers: Iterable[Reader], rows: Rows | None = None
) -> Mask:
    """Which of the table's cases have this one's value in each of these fields, or lack it too."""
    mask = np.ones(table.size if rows is None else len(rows), bool)
    for reader in readers:
        stored, column = table.column(reader)
        stored = stored if rows is None else stored.take(rows)
        own = Column(reader)  # A column apart, so that the table's vocabulary gains no value.
        entry = own.one(value_at(case, reader.field))
        if np.isnan(entry):
            mask &= np.isnan(stored)
        elif reader.coded:
            mask &= stored == column.vocabulary.codes.get(own.vocabulary.values[0], -1)
        else:
            mask &= stored == entry
    return mask


def merge_readers(table: Table) -> list[Reader]:
    solution = table.schema.role_readers.get("solution")
    kind = [steps.kind_reader(table.schema)] if games.keeps_links(table) else []
    return [*table.schema.separators, *([solution] if solution else []), *kind]


def mergeable(table: Table, case: Record) -> Mask:
    """The cases with this one's solution and `distinct` fields; in a game, steps of its kind."""
    reader = table.schema.role_readers.get("solution")
    own = None if reader is None else value_at(case, reader.field)
    readers = merge_readers(table)
    if len(readers) > 1 or type(own) is not str or own not in table.labels().codes:
        return agreeing(table, case, readers)
    return table.by_solution().cases(table.labels().codes[own])[: table.size].copy()


class Neighbour(NamedTuple):
    row: int
    alike: float


class CaseComparer:
    """Compares one case with those of a table. Two are as alike as their least alike side."""

    def __init__(self, engine: Engine, table: Table, case: Record) -> None:
        self._engine, self._table, self._case = engine, table, case
        self.scorer = self._scorer(case, table)
        self._whole = engine.parser.whole_feature_set
        self._symmetric = self.scorer.query.feature_set.symmetric
        self._has_text = bool(table.schema.search.names or self._whole.fuzzy)

    def _scorer(self, case: Record, table: Table) -> Scorer:
        parser = self._engine.parser
        return Scorer(parser.stored_case(case, parser.pair_ranking), table, self._engine.functions)

    @lazy
    def _alone(self) -> Table:
        return Table.of(
            self._table.schema, [Point("case", (), "", body=records.encode(self._case))]
        )

    def _texts(self, case: Record) -> text_duplicates.Texts:
        return text_duplicates.texts(self._table.schema.search, self._whole.fuzzy, case)

    @lazy
    def _own_texts(self) -> text_duplicates.Texts:
        return self._texts(self._case)

    def both_ways(self, top: TopK) -> Floats:
        return mutual(self.scorer, top, self._whole)

    def upper_bounds(self, rows: Rows) -> Floats:
        """The most alike that each can be, from its features with this case as the query."""
        return self.both_ways(self.scorer.score(rows))

    def in_features(self, row: int, upper_bound: float) -> float:
        """A short game is a prefix of a long one, and not the other way round."""
        if self._symmetric:
            return upper_bound
        back = self._scorer(self._table.case(row), self._alone)
        return min(upper_bound, float(mutual(back, back.score(np.arange(1)), self._whole)[0]))

    def in_text(self, row: int, least: float = 0) -> float:
        search = self._table.schema.search
        if not search.names:
            return 1.0
        return text_duplicates.similarity(search, self._case, self._table.case(row), least)

    def alike(self, row: int, upper_bound: float, least: float) -> float:
        """Anything below `least` may stand for less."""
        alike, least = upper_bound, least - SLACK
        if self._table.schema.search.names:
            alike = min(alike, self.in_text(row, least))
        if alike >= least and not self._symmetric:
            alike = self.in_features(row, alike)
        if alike >= least and self._has_text:
            other = self._texts(self._table.case(row))
            alike = text_duplicates.discounted(self._own_texts, other, alike, least)
        return alike

    def lowered_by_text(self, rows: Rows, upper_bounds: Floats) -> Floats:
        """Closer bounds on how alike each of those cases finds this one."""
        if not self._has_text:
            return upper_bounds
        lowered = []
        for row, bound in zip(rows.tolist(), upper_bounds.tolist(), strict=True):
            differs = text_duplicates.conflict(self._texts(self._table.case(row)), self._own_texts)
            lowered.append(min(bound, self.in_text(row)) / (2 if differs else 1))
        return np.array(lowered)

    def _by_text(self) -> list[int]:
        """Features cannot single out a near-duplicate among cases that differ only in text."""
        table, engine, case = self._table, self._engine, self._case
        search = table.schema.search
        if not search.text(case).strip() and value_at(case, search.vector) is None:
            return []
        asked = {name: value_at(case, name) for name in (*search.names, *table.schema.identity)}
        query = engine.parser.parse(asked, Ranking(k=CANDIDATES, strategy="hybrid"))
        rows = (table.row(match._key) for match in retrieve(engine, query, Trace()))
        return [row for row in rows if row is not None]

    def nearest(self, within: Mask, least: float = 0) -> Neighbour | None:
        """The most alike of some cases, if it reaches `least`. A tie goes to the first by id."""
        if not within.any():
            return None
        table, feature_set = self._table, self.scorer.query.feature_set
        score_decides = (
            self._symmetric
            and not self._has_text
            and not table.has_missing
            and len(feature_set.features)
        )
        # A case without features scores 0, and may yet be like another that has none.
        score_bounds = len(feature_set.features) > 0
        top = self.scorer.top(
            1 if score_decides else CANDIDATES,
            within,
            least=least - 2 * SLACK if score_bounds else -math.inf,
        )
        found = dict(zip(top.rows.tolist(), self.both_ways(top).tolist(), strict=True))
        if table.schema.search.names and np.count_nonzero(within) > CANDIDATES:
            more = [row for row in self._by_text() if within[row] and row not in found]
            found.update(
                zip(more, self.upper_bounds(np.array(more, np.intp)).tolist(), strict=True)
            )
        return self._most_alike(found, least)

    def _most_alike(self, upper_bounds: dict[int, float], least: float) -> Neighbour | None:
        """Work out the most hopeful rows first, until no other can win."""
        ids, best = self._table.ids, None
        bounds = [round(bound, 12) for bound in upper_bounds.values()]
        for negated, _, row in sorted(
            (-x, ids[row], row) for row, x in zip(upper_bounds, bounds, strict=True)
        ):
            if -negated < least - SLACK or (best and -negated <= best.alike):
                break
            alike = self.alike(row, upper_bounds[row], least)
            if alike >= least - SLACK:
                alike = round(alike, 12)
                if best is None or alike > best.alike:
                    best, least = Neighbour(row, alike), alike
        return best
