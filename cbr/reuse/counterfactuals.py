"""The smallest changes to a query that change its advice, with values from one real case.

Single changes are tried first. Failing those, the query takes on the values of a near case with the
wanted solution, and gives back every one that it can do without (Keane and Smyth, 2020). Each
candidate is judged by asking for advice, so an edit that is listed works.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core import paths, validation
from cbr.core.arrays import Floats, Rows
from cbr.core.paths import value_at
from cbr.engine import Engine
from cbr.errors import InputError, figure, listing, show
from cbr.query.query import Query
from cbr.retrieval.retrieve import load_whole
from cbr.retrieval.scoring import top_k
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import goals, recommend, solutions
from cbr.reuse.conversation import Edit, Edits
from cbr.reuse.goals import Goal
from cbr.reuse.novelty.assessment import UNPRECEDENTED
from cbr.reuse.policy import Policy
from cbr.reuse.ruling import Ruling
from cbr.similarity import abilities
from cbr.similarity.asked import Span

_EDITS, _DONORS, _TRIED_DONORS = 5, 5, 100
_VALUES, _LIKELY = 20, 4
_MOST_TRIALS = 3000


class _Answer(NamedTuple):
    solution: Any
    confidence: float
    novelty: float | None
    has_precedent: bool


def _mutable(query: Query, given: Any) -> list[str]:
    features = query.schema.features
    names: Iterable[str] = query.given
    if given is not None:
        names = validation.feature_names(given, "mutable", features, features)
    weighted = (name for name, each in features.items() if query.ranking.weight_of(each))
    matter = {*weighted, *query.schema.rule_fields}
    return [name for name in features if name in names and name in matter]


def _spread(items: Rows, count: int) -> list[int]:
    """So many, evenly from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(len(items), count)).round().astype(np.intp)
    return list(items[places].tolist())


class _Search:
    def __init__(
        self, engine: Engine, scorer: Scorer, policy: Policy, goal: Goal, names: list[str]
    ) -> None:
        self.engine, self.policy = engine, policy
        self.query, self.table = scorer.query, scorer.table
        self.reached, self.wanted = goal.is_reached, goal.cases
        self.names = names
        self.trials: dict[tuple[tuple[str, float], ...], _Answer] = {}
        allowed = np.flatnonzero(
            np.ones(self.table.size) if scorer.allowed is None else scorer.allowed
        )
        scores = scorer.score(allowed).scores
        rows = allowed[top_k.ordered(self.table, allowed, scores, len(allowed))]
        self.rows: Rows = np.concatenate([rows[goal.cases[rows]], rows[~goal.cases[rows]]])
        """The cases that may lend values: those with the wanted solution first, nearest first."""
        features = self.query.schema.features
        self.columns = {name: self.table.column(features[name].reader)[0] for name in names}
        self.costs = {name: self._costs(scorer, name) for name in names}

    def _costs(self, scorer: Scorer, name: str) -> Floats:
        """The similarity that each case's value gives up. NaN if it is missing, or the query's."""
        feature_set, column = self.query.feature_set, self.columns[name]
        asked = [each.name for each in feature_set.features]
        if name not in asked:
            return np.where(np.isnan(column), np.nan, 1 / len(self.query.schema.features))
        at = asked.index(name)
        measure, own = feature_set.features[at].measure, self.query.asked[at]
        vocabulary = self.table.columns[feature_set.columns[at]].vocabulary
        kernel = abilities.with_functions(measure, scorer.functions).kernel(vocabulary)
        costs = 1 - kernel.similarities(own, column)
        if measure.coded:
            own = vocabulary.codes.get(own, -1)
        if not isinstance(own, Span):
            costs[column == own] = np.nan
        return np.asarray(costs * feature_set.shares[at])

    def advice(self, row: int, names: Iterable[str]) -> _Answer | None:
        """The advice for the query with some of a case's values, if it is the wanted one."""
        key = tuple((name, float(self.columns[name][row])) for name in sorted(names))
        if key not in self.trials:
            if len(self.trials) >= _MOST_TRIALS:
                return None
            query, case = self.query, self.table.case(row)
            fields = query.given | {name: value_at(case, name) for name, _ in key}
            fresh = self.engine.parser.features(fields, query.ranking, query.scope)
            context = {name: getattr(query, name) for name in ("where", "text", "vector", "now")}
            changed = attrs.evolve(fresh, **context)
            if query.source is not None:
                changed.source = paths.replaced(
                    query.source, {name: fields[name] for name, _ in key}
                )
            given = recommend.recommend(self.engine, changed, self.policy, Trace())
            is_forced = any("force" in reason.context for reason in given.reasons)
            is_backed = is_forced or (given.novelty or 0) < UNPRECEDENTED
            self.trials[key] = _Answer(given.solution, given.confidence, given.novelty, is_backed)
        found = self.trials[key]
        return found if found.solution is not None and self.reached(found.solution) else None

    def edit(self, row: int, names: list[str]) -> Edit:
        advice, case = self.advice(row, names), self.table.case(row)
        assert advice
        changes = {name: value_at(case, name) for name in self.names if name in names}
        distance = min(1.0, math.fsum(self.costs[name][row] for name in names))
        return Edit(changes, case, distance, **advice._asdict())

    def single(self, name: str) -> Iterator[Edit]:
        """The nearest value that will do alone. Of very many, some are tried, and then bisected."""
        costs = self.costs[name]
        rows = self.rows[costs[self.rows] >= 0]
        rows = rows[np.sort(np.unique(self.columns[name][rows], return_index=True)[1])]
        sides = [rows]
        if isinstance(self.query.schema.features[name].measure, abilities.SinglePeak) and len(rows):
            rows = rows[np.argsort(self.columns[name][rows])]
            nearest = self._split(name, rows)
            sides = [rows[:nearest][::-1], rows[nearest:]]
        found = []
        for side in sides:
            side, failed = side[np.argsort(costs[side], kind="stable")].tolist(), -1
            # The values of cases with the wanted solution are the likeliest, however few they are.
            likely = np.flatnonzero(self.wanted[side])
            steps = _spread(np.arange(len(side)), _VALUES // len(sides)) + _spread(likely, _LIKELY)
            for at in sorted(set(steps)):
                if self.advice(side[at], [name]):
                    found.append(self.edit(self._bisect(name, side, failed, at), [name]))
                    break
                failed = at
        yield from sorted(found, key=lambda edit: edit.distance)[:1]

    def _bisect(self, name: str, rows: list[int], fails: int, works: int) -> int:
        """The first row whose value will do, between a place that `fails` and one that `works`."""
        while works - fails > 1:
            middle = (fails + works) // 2
            if self.advice(rows[middle], [name]):
                works = middle
            else:
                fails = middle
        return rows[works]

    def _split(self, name: str, rising: Rows) -> int:
        """How many of these cases have a value below the query's."""
        asked = dict(
            zip((x.name for x in self.query.feature_set.features), self.query.asked, strict=True)
        )
        value = asked.get(name, -math.inf)
        low = value.low if isinstance(value, Span) else value
        return int(np.searchsorted(self.columns[name][rising], low))

    def _pared(self, row: int, names: list[str]) -> list[str]:
        """Without any change that is not needed, the dearest going first."""
        for name in sorted(names, key=lambda name: -self.costs[name][row]):
            rest = [other for other in names if other != name]
            if rest and self.advice(row, rest):
                return self._pared(row, rest)
        return names

    def several(self) -> Iterator[Edit]:
        donors: list[tuple[int, list[str]]] = []
        nearest = self.rows[: _TRIED_DONORS // 2]
        spread = _spread(self.rows[self.wanted[self.rows]], _TRIED_DONORS // 2)
        for row in dict.fromkeys([*nearest.tolist(), *spread]):
            differing = [name for name in self.names if self.costs[name][row] >= 0]
            differing.sort(key=lambda name: -self.costs[name][row])
            # The largest differences mostly decide, so the fewest of them that will do come first.
            if differing and self.advice(row, differing):
                counts = range(2, len(differing) + 1)
                count = next((n for n in counts if self.advice(row, differing[:n])), len(differing))
                donors.append((row, differing))
                yield self.edit(row, self._pared(row, differing[:count]))
            if len(donors) == _DONORS:
                break
        for row, differing in donors:
            for pair in itertools.combinations(differing[:12], 2):
                if self.advice(row, pair):
                    yield self.edit(row, self._pared(row, list(pair)))


def _smallest(edits: Iterable[Edit]) -> list[Edit]:
    """Those with a precedent first, then the fewest changes, and one for each set of features."""

    def rank(edit: Edit) -> tuple[bool, int, float]:
        return not edit.has_precedent, len(edit.changes), round(edit.distance, 12)

    found: dict[frozenset[str], Edit] = {}
    for edit in sorted(edits, key=rank):
        if not any(names <= edit.changes.keys() for names in found):
            found[frozenset(edit.changes)] = edit
    return list(found.values())[:_EDITS]


def _display_value(solution: Any) -> str:
    return figure(solution, 6) if type(solution) is float else show(solution)


def search(engine: Engine, query: Query, policy: Policy, wanted: Any, mutable: Any) -> Edits:
    names = _mutable(query, mutable)
    if wanted is None:
        raise InputError("solution is null. Name the advice that you want.")
    with engine.cache.pinned(query.scope, whole=True):
        current = recommend.recommend(engine, query, policy, Trace())
        scorer = load_whole(engine, query, Trace())
        table, summary = scorer.table, solutions.summarise([scorer.table])
        if not summary.count:
            return Edits([], current.reason, current.warnings)
        if query.schema.has_plans:
            goal = goals.of_plan(table, wanted)
        elif policy.among is None and summary.is_numeric(query.schema):
            goal = goals.of_number(table, wanted, current.solution if current.interval else None)
        else:
            goal = goals.of_label(table, wanted, policy.among)
        if current.solution is not None and goal.is_reached(current.solution):
            return Edits(
                [], f"The advice is {_display_value(current.solution)} already.", current.warnings
            )
        if not names:
            why = "Nothing can change: no mutable feature has a weight. Name some in mutable."
            return Edits([], why, current.warnings)
        with np.errstate(all="ignore"):
            trying = _Search(engine, scorer, policy, goal, names)
            found = [edit for name in names for edit in trying.single(name)]
            edits = _smallest(found or (trying.several() if len(trying.rows) else ()))
    if edits:
        best = edits[0]
        reason = (
            f"Changing {listing(best.changes)} makes the advice {_display_value(best.solution)}."
        )
        if not best.has_precedent:
            reason += " But no case is close to the changed query, so do not rely on that."
    else:
        reason = (
            f"No change to {listing(names, 6)} was found that makes the advice {show(wanted)}, "
            f"among {len(trying.trials):,} with values from real cases."
        )
        if query.schema.rules and (account := Ruling.of(query, policy, table).account()):
            reason += f" {account}"
    return Edits(edits, reason, current.warnings)
