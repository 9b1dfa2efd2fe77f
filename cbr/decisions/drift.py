"""Which features' recent queries have drifted from the cases.

Each feature is judged by the Kolmogorov-Smirnov distance between two samples: of its values if they
are numbers, and otherwise of their similarities to a few of the values, which serves every type.
"""

import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats
from cbr.core.backend import Key, Point, Scope
from cbr.engine import Engine
from cbr.index import sampling
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.retrieval.scoring.scorer import Scorer
from cbr.storage.decisions import Decision

_RECENT, _MOST_CASES, _FEWEST, _ANCHORS = 500, 2000, 10, 6
_FALSE_ALARMS = 0.01
_LEAST_DISTANCE = 0.1


@attrs.frozen
class Drift:
    """How far one feature's recent queries lie from the cases.

    Attributes:
        feature: Its name.
        distance: From 0 to 1: the largest gap between the share of queries and the share of
            experiences that fall on one side of some value.
        drifted: Whether the distance is at least 0.1, and more than chance would give.
    """

    feature: str
    distance: float
    drifted: bool


def _cases(engine: Engine, scope: Scope, left_out: Sequence[Key]) -> list[tuple[str, float]]:
    """A sample of the cases' bodies, each with its count but for the experiences `left_out`."""
    drawn: list[tuple[float, str, float]] = []
    for table in tables(engine.cache.view(scope)):
        counts = table.counts.copy()
        for key in left_out:
            listed = table.histories.experience(key)
            if (row := table.row(listed.case if listed else key)) is not None:
                counts[row] -= 1
        draws = np.where(counts > 0, sampling.draws(table), np.inf)
        rows = [row for row in draws.argsort()[:_MOST_CASES].tolist() if counts[row] > 0]
        drawn += [(draws.item(row), table.bodies[row], counts.item(row)) for row in rows]
        drawn = sorted(drawn)[:_MOST_CASES]
    return [(body, count) for _, body, count in drawn]


def _samples(engine: Engine, table: Table, queries: int) -> Iterator[tuple[str, Floats]]:
    """Numbers for each row, under their feature's name. The first rows are the queries."""
    schema = table.schema
    coded = {name for name, feature in schema.features.items() if feature.reader.coded}
    for name in schema.features.keys() - coded:
        yield name, table.column(schema.features[name].reader)[0]
    if not coded:
        return
    ends = (0, queries - 1), (queries, table.size - 1)
    for row in np.concatenate([np.linspace(*each, _ANCHORS, dtype=np.intp) for each in ends]):
        anchor = engine.parser.stored_case(table.case(row), engine.parser.pair_ranking)
        local = Scorer(anchor, table, engine.functions).similarities(np.arange(table.size))
        names = (feature.name for feature in anchor.feature_set.features)
        yield from (each for each in zip(names, local, strict=True) if each[0] in coded)


def _distance(numbers: Floats, weights: Floats, queries: int) -> tuple[float, float]:
    """The distance between the queries' numbers and the rest, and the size of the two samples."""
    weights = np.where(np.isnan(numbers), 0, weights)
    asked, stored = weights[:queries], weights[queries:]
    if min(asked.sum(), stored.sum()) < _FEWEST:
        return 0.0, 0.0
    _, places = np.unique(np.nan_to_num(numbers), return_inverse=True)
    gaps = np.bincount(places, np.r_[asked / asked.sum(), -stored / stored.sum()]).cumsum()
    return float(np.abs(gaps).max()), 1 / (1 / asked.sum() + 1 / stored.sum())


def of(engine: Engine, scope: Scope, logged: Sequence[tuple[Key, Decision]]) -> list[Drift]:
    """The largest first. What was learned from the recent queries is left out of the cases."""
    kept = [each for each in logged if not each[1].erased]
    recent = kept[-_RECENT:]
    cases = _cases(engine, scope, [key for key, _ in recent])
    if sum(count for _, count in cases) < len(recent) / 4:  # Nearly all came from those queries.
        recent = recent[len(recent) // 2 :]
        cases = _cases(engine, scope, [key for key, _ in recent])
    if len(recent) < _FEWEST or not cases:
        return []
    bodies = [*(records.encode(x.query) for _, x in recent), *(body for body, _ in cases)]
    points = (Point("case", (), str(at), body=body) for at, body in enumerate(bodies))
    table = Table.of(engine.store.schema, points)
    weights = np.array([1.0] * len(recent) + [count for _, count in cases])
    tests = [
        (name, *_distance(x, weights, len(recent)))
        for name, x in _samples(engine, table, len(recent))
    ]
    found: dict[str, Drift] = {}
    for name, distance, size in sorted(tests, key=lambda test: (-test[1], test[0])):
        if size:
            by_chance = math.sqrt(math.log(2 * len(tests) / _FALSE_ALARMS) / (2 * size))
            found.setdefault(
                name, Drift(name, distance, distance >= max(by_chance, _LEAST_DISTANCE))
            )
    return list(found.values())
