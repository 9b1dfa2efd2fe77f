"""How unusual a query is: the share of cases that lie nearer to another than it does to any.

Some cases, the probes, stand for them all. Which they are depends on the cases alone, so two
copies of a base agree. A table remembers each probe's nearest case, and mends that after a write.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

import numpy as np

from cbr import compiled
from cbr.arrays import Floats, Rows
from cbr.index.cache import Stream, View
from cbr.index.table import DRAW, SERIAL, Table
from cbr.retrieval import direct, pairs
from cbr.retrieval.parser import Parser
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.query import Query, Shape
from cbr.retrieval.scorer import SCAN_FROM_CELLS, Scorer
from cbr.schema.ranking import Ranking
from cbr.similarity.measure import Function

PROBES = 256
_SHAPES = 16
_FEW_FRESH, _FEW_COSTLY = 32, 200


def _draw(table: Table, row: int) -> int:
    text = table.bodies[row].replace(table.ids[row], "")
    return zlib.crc32(text.encode()) * 0x9E3779B1 % 2**32


def draws(table: Table) -> Floats:
    """A number for each case that looks random, and rests on its fields but for the id."""
    found = table.facts[DRAW, : table.size]
    if len(fresh := (found != found).nonzero()[0].tolist()):
        found[fresh] = [_draw(table, row) for row in fresh]
    return found


def probes(table: Table) -> Rows:
    if table.size <= PROBES:
        return np.arange(table.size)
    found = draws(table)
    # The draws are even, so those sought are almost surely among the lowest so many.
    if len(rows := (found < 1.5 * PROBES / table.size * 2**32).nonzero()[0]) < PROBES:
        rows = np.arange(table.size)
    return np.sort(rows[found[rows].argpartition(PROBES - 1)[:PROBES]])


def _as_queries(parser: Parser, shape: Shape, table: Table, rows: Rows) -> Iterator[Query]:
    """Each case as a query of those of the shape's features that it has."""
    names = [each.name for each in shape.features]
    ranking = Ranking(weights=dict(zip(names, shape.weights[:, 0].tolist(), strict=True)))
    columns = [table.columns[at] for at in shape.columns.tolist()]
    labels = [each.vocabulary.values if each.reader.coded else None for each in columns]
    for entries in pairs.entries(table, shape, rows).T.tolist():
        given = {
            name: entry if known is None else known[int(entry)]
            for name, known, entry in zip(names, labels, entries, strict=True)
            if entry == entry
        }
        own = shape if len(given) == len(names) else parser.shape(tuple(given), ranking)
        asked = [given[each.name] for each in own.features]
        yield Query(table.schema, ranking, (), own, asked, False, given, [])


def _nearest(
    query: Query, table: Table, own: int | None, functions: Mapping[str, Function]
) -> tuple[float, int]:
    """The best score and its row, among the cases but for `own`."""
    top = Scorer(query, table, functions).top(2)
    others = (x for x in zip(top.scores.tolist(), top.rows.tolist(), strict=True) if x[1] != own)
    return next(others, (0.0, 0))


class _Reference:
    """For one shape of query, each probe's best score, and the row that has it."""

    def __init__(self) -> None:
        self.version = (-1, -1)
        self.scores = np.zeros(0)
        self.rows = np.zeros((2, 0), np.intp)
        """The probes in order, and the nearest case of each."""
        self.serials = np.zeros((2, 0))
        self._against: Callable[[Floats], Floats] | Literal[False] | None = None
        self._last_draw = np.inf

    def extend(self, engine: Engine, table: Table, shape: Shape) -> bool:
        """Mend it, if all that has happened is one more case, and that is no probe."""
        (writes, row), facts = self.version, table.facts
        if table.version != (writes + 1, row + 1) or len(self.scores) < PROBES:
            return False
        if not (draw := _draw(table, row)) > self._last_draw:
            return False
        facts[DRAW, row] = draw
        if self._against is None and not table.gaps:
            self._against = direct.against(table, shape, self.rows[0]) or False
        if self._against and not table.gaps:
            found = self._against(table.values[:, row])
        else:
            found = pairs.scores(table, shape, self.rows[0], np.array([row]), engine.functions)[
                :, 0
            ]
        if len(better := (found > self.scores).nonzero()[0]):
            self.scores[better], self.rows[1, better] = found[better], row
            self.serials[1, better] = facts[SERIAL, row]
        self.version = table.version
        return True

    def renew(self, engine: Engine, table: Table, shape: Shape) -> None:
        serials, asking = table.facts[SERIAL], table.derived(probes)
        fresh = (serials[: table.size] >= self.version[0]).nonzero()[0]
        best, nearest = np.full(len(asking), -1.0), asking.copy()
        stale = np.arange(len(asking))
        if len(fresh) <= _FEW_FRESH and len(self.scores):
            # What is known of a probe holds if it and its nearest case are still in their rows.
            before = np.minimum(self.rows[0].searchsorted(asking), len(self.scores) - 1)
            rows = self.rows.take(before, 1)
            holds = (rows < table.size) & (serials[rows] == self.serials.take(before, 1))
            known = holds[0] & holds[1] & (rows[0] == asking)
            best, nearest = np.where(known, self.scores[before], -1.0), rows[1]
            stale = (~known).nonzero()[0]
            self._improve(engine, table, shape, asking, fresh, best, nearest)
        few = table.size <= _FEW_COSTLY or not shape.costly
        searched = compiled.in_use and direct.of(table, shape)  # One search is then very quick.
        if few and table.size * len(shape.features) <= SCAN_FROM_CELLS * (0.3 if searched else 2):
            found, rows = np.full(len(stale), -1.0), asking[stale]
            self._improve(engine, table, shape, asking[stale], np.arange(table.size), found, rows)
            best[stale], nearest[stale] = found, rows
        else:
            queries = _as_queries(engine.parser, shape, table, asking[stale])
            for at, row, query in zip(stale.tolist(), asking[stale].tolist(), queries, strict=True):
                best[at], nearest[at] = _nearest(query, table, row, engine.functions)
        self.scores, self.rows = best, np.array([asking, nearest])
        self.serials, self.version = serials[self.rows], table.version
        self._against = None
        self._last_draw = table.facts[DRAW].take(asking).max(initial=0)

    @staticmethod
    def _improve(
        engine: Engine,
        table: Table,
        shape: Shape,
        asking: Rows,
        stored: Rows,
        best: Floats,
        nearest: Rows,
    ) -> None:
        if len(asking) and len(stored):
            scores = pairs.scores(table, shape, asking, stored, engine.functions)
            scores[asking[:, None] == stored] = -1
            better = (top := scores.max(1)) > best
            best[better], nearest[better] = top[better], stored[scores.argmax(1)[better]]


def sample(view: View) -> tuple[Table, Rows]:
    """A table, and the probes in it."""
    if isinstance(view, Table):
        return view, view.derived(probes)
    held = Table(view.schema)
    for page in view:
        points = [*held.points(range(held.size)), *page.points(probes(page).tolist())]
        joined = Table.of(view.schema, points)
        held = Table.of(view.schema, joined.points(probes(joined).tolist()))
    return held, np.arange(held.size)


def _streamed(engine: Engine, view: Stream, shape: Shape) -> Floats:
    held, rows = sample(view)
    queries = list(_as_queries(engine.parser, shape, held, rows))
    best = np.zeros(len(rows))
    for page in view:
        for row, query in enumerate(queries):
            score, _ = _nearest(query, page, page.row(held.key(row)), engine.functions)
            best[row] = max(best[row], score)
    return best


def reference(engine: Engine, view: View, shape: Shape) -> Floats:
    """Each probe's score with the nearest other case."""
    if not isinstance(view, Table):
        return _streamed(engine, view, shape)
    held: _Reference = view.references.pop(shape, None) or _Reference()
    if len(view.references) >= _SHAPES:
        del view.references[next(iter(view.references))]
    view.references[shape] = held
    if held.version != view.version and not held.extend(engine, view, shape):
        held.renew(engine, view, shape)
    return held.scores


def of(engine: Engine, view: View, shape: Shape, best: float) -> float:
    """`best` is the query's best score on features."""
    if best > 1 - 1e-12:
        return 0.0
    scores = reference(engine, view, shape)
    if best <= 0 or len(scores) < 2:  # With nothing to compare, only a twin is familiar.
        return 1.0
    return int(np.count_nonzero(scores > best + 1.5e-12)) / len(scores)


def typical_distance(engine: Engine, view: View, shape: Shape) -> float:
    """The mean of 1 less the similarity, between any two cases."""
    table, rows = sample(view)
    rows = rows[np.argsort(draws(table)[rows])[:48]]
    total = pairs.distances(table, shape, rows, engine.functions).sum()
    return float(total) / max(1, len(rows) * (len(rows) - 1))
