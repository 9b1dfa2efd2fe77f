"""The values of one table's steps, kept up to date as the table changes."""

import collections
import math
from collections.abc import Hashable, Sequence

import numpy as np

from cbr.core import budget
from cbr.core.arrays import Floats, Rows
from cbr.index import case_times, games
from cbr.index.histories import History
from cbr.index.pages import SORTS, sort_of
from cbr.index.table import OUTCOMES, REWARDS, SERIAL, Table
from cbr.query import where, windows
from cbr.query.query import FeatureSet, Query
from cbr.reuse import rewards, solutions
from cbr.reuse.bellman import hidden_state
from cbr.reuse.bellman.coordinates import Coordinates
from cbr.reuse.bellman.graph import Graph
from cbr.reuse.bellman.states import Transition
from cbr.reuse.bellman.survey import Survey
from cbr.reuse.bellman.value_iteration import Values
from cbr.reuse.kriging import fading
from cbr.schema.conditions import Condition
from cbr.schema.rules import Findings, Legal
from cbr.schema.schema import Schema
from cbr.storage import experiences, steps

_WORK = 60_000
"""The cells of equations that value iteration may read for each changed case, and each query."""
_SETTLING_WORK = 4e9  # A few seconds.
_MOST_KEPT = 4
_RETAINED = SORTS.index("retained")
_FADED = 30  # Half-lives.
_TICKS = 8  # Fading moves on so many times in a half-life.
_WELL_SAMPLED, _MOSTLY_NEW = 0.05, 0.5  # Chances that a step's result is unseen.
_STEP_BYTES, _AXIS_BYTES = 2500, 80  # A rough estimate, with Python's overheads.


class Planner:
    """It stands among a table's `statistics`, so that it is told before a row changes."""

    target = "steps"

    def __init__(self, query: Query, features: FeatureSet, mark: Hashable) -> None:
        self.mark, self._query = mark, query
        self.is_consistent = True
        """False while it changes, and so for good if that was interrupted."""
        self.coordinates = Coordinates(features.features, features.shares.tolist())
        self._survey = Survey(self.coordinates.axes)
        self.graph = Graph(self._survey.layout())
        self.values = Values(self.graph)
        self.tries: collections.Counter[Hashable] = collections.Counter()
        """How often exploration has advised each option in each state, since the last write."""
        self._by_row: dict[int, tuple[float, Transition]] = {}
        """Each with the serial number of its case."""
        self._released: dict[float, Transition] = {}
        """By that number, those whose rows have changed."""
        self._seen = np.zeros(0, bool)
        """The rows that are up to date, be they steps or not."""
        self._partial: Rows = np.zeros(0, np.intp)
        self._changes: dict[Transition, int] = {}
        """What the graph has yet to take in."""
        self._rulings: dict[Legal, Legal | None] = {Legal(): None}
        """One object for each thing that the rules have allowed, for the steps to share."""
        self._options: set[str] = set()
        """Under rules, the options that the graph had when it was last planned on."""
        self._unexamined, self._is_hidden = 0, False
        self._now, self._half_life = 0.0, query.ranking.half_life or math.inf

    @property
    def nbytes(self) -> int:
        return len(self._by_row) * (_STEP_BYTES + _AXIS_BYTES * len(self.coordinates.axes))

    def release(self, table: Table, row: int) -> None:
        if row < len(self._seen):
            self._seen[row] = False
        if row in self._by_row:
            serial, transition = self._by_row.pop(row)
            self._released[serial] = transition
            self._survey.count(transition, -1)

    def follow(self, table: Table, conditions: Sequence[Condition], now: float) -> None:
        """Come to hold the cases of a table that pass the conditions."""
        allowed = where.allowed(conditions, table) if conditions else None
        self.is_consistent = False
        if len(self._seen) < table.size:
            self._seen = np.pad(self._seen, (0, table.size))
        seen, partial = self._seen[: table.size], table.partial_rows()
        left = [] if allowed is None else (seen > allowed).nonzero()[0].tolist()
        for row in (*left, *partial.tolist(), *self._partial.tolist()):
            self.release(table, row)
        self._partial, self._now = partial, now
        rows = (~seen if allowed is None else allowed > seen).nonzero()[0]
        if len(rows) or self._released:
            seen[rows] = True
            self._enter(table, rows[~np.isnan(table.role("solution").take(rows))])
            for transition in self._released.values():
                if self._changes.pop(transition, 0) <= 0:
                    self._changes[transition] = -1
            self._released.clear()
            self.tries.clear()
        self.is_consistent = True

    def _enter(self, table: Table, rows: Rows) -> None:
        """A case without an outcome has earned nothing."""
        own, counts = table.role("outcome").take(rows), table.counts_of(rows)
        totals = np.nan_to_num(own) + table.facts[REWARDS].take(rows)
        means = totals / np.maximum(counts, ~np.isnan(own) + table.facts[OUTCOMES].take(rows))
        strengths, lives = counts, np.full(len(rows), math.inf)
        if self._query.fades and len(rows):
            lives = case_times.half_lives(table, self._query.ranking, rows)
            wins, rated = rewards.faded(table, rows, self._now, self._query)
            strengths = fading.experiences(table, self._query, rows, self._now)
            strengths = np.where(rated > 0, rated, strengths)
            units = table.rewards
            recent = units.worst + (units.best - units.worst) * wins / np.maximum(rated, 1e-300)
            means = np.where((rated > 1e-300) & (counts > 1), recent, means)
            self._half_life = min(self._half_life, lives.min())
        columns = rows, table.facts[SERIAL].take(rows), own, means, counts, strengths, lives
        for at, (row, serial, first, mean, count, strength, life) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        ):
            if at % 1024 == 1023:
                budget.pause()
            step = self._released.pop(serial, None)
            if step is None:
                step = self._transition(table, row)
                self._changes[step] = 1
            self._changes.setdefault(step, 0)
            step.count, step.strength, step.as_of, step.half_life = count, strength, self._now, life
            step.visits = count
            step.earn(mean, first)
            if count > 1 and table.histories[step.key].is_condensed:
                _leave_out_condensed(step, table.history_at(row), first, table.schema)
            self._by_row[row] = serial, step
            self._survey.count(step, 1)

    def _transition(self, table: Table, row: int) -> Transition:
        case = table.case(row)
        link = steps.link_in(case)
        label = solutions.labels(table)[int(table.role("solution")[row])]
        start, end = self.coordinates.of(case), self.coordinates.of(link.next) if link else None
        step = Transition(table.key(row), table.bodies[row], label, start, end, link)
        if rules := self._query.schema.rule_settings:
            legal = Findings.of(rules, case).legal()
            step.legal = self._rulings.setdefault(legal, legal)
        return step

    def suits(self, table: Table) -> bool:
        """Whether planning is likely to do better than the observed returns.

        Those share what they learn among states that are merely alike, and planning does less so.
        They win where planning has too few steps to go by, unless the goal is far away.
        """
        game, survey = games.of(table), self._survey
        if game is None or not game.has_returns or table.schema.reuse_settings.backup:
            return game is not None
        if not self.coordinates.are_plain and survey.unseen > _MOSTLY_NEW:
            return False
        if survey.is_endurance and not survey.states_recur and self._hides_state(table):
            return False
        is_sparse = survey.chance and survey.unseen > _WELL_SAMPLED
        return not (game.may_skip_planning and (is_sparse or table.histories.condensed))

    def _hides_state(self, table: Table) -> bool:
        """It is looked into anew whenever a quarter of the steps have changed."""
        if self._changes:
            self.plan(table)
        if 4 * self._unexamined > len(self._by_row):
            verdict, self._unexamined = hidden_state.is_likely(self.graph), 0
            self._is_hidden = self._is_hidden if verdict is None else verdict
        return self._is_hidden

    def plan(self, table: Table) -> None:
        """Mend the graph, and go on with value iteration for as long as the changes allow."""
        changes, self._changes, self.is_consistent = self._changes, {}, False
        self._unexamined += len(changes)
        graph, survey, schema = self.graph, self._survey, table.schema
        changed = graph.update(changes, survey.layout())
        tick = self._half_life / _TICKS
        now = math.ceil(self._now / tick) * tick if math.isfinite(tick + self._now) else 0.0
        span = table.rewards.best - table.rewards.worst
        if survey.rule_breaks:  # A return may then rest on a move that is no longer allowed.
            span = math.inf
        if schema.rules and self._options != graph.by_option.keys():
            self._options = set(graph.by_option)  # Which they are decides what is left to try.
            self.values.rewrite()
        constants = survey.constants(graph.layout.axes, span, len(graph.by_option), now)
        best = schema.rewards.best if "reward_range" in schema.reuse else None
        self.values.update(changed, constants, survey.priors(best))
        self.is_consistent = True
        self.values.sweep(_WORK * max(len(changes), 1))

    def settle(self, table: Table) -> None:
        """Plan to the end, where a query would leave the rest for later ones."""
        self.plan(table)
        while self.graph.is_outdated or self.graph.layout != self._survey.layout():
            self.plan(table)
        self.values.sweep(_SETTLING_WORK)

    @property
    def has_rule_breaks(self) -> bool:
        """Whether the schema's rules would not allow some of the steps."""
        return self._survey.rule_breaks > 0

    @property
    def states_recur(self) -> bool:
        return self._survey.states_recur

    def worths(self, table: Table) -> Floats:
        """For each case, how far its state's value lies above that of idling; 0 unless it is the
        best option there."""
        best, worths = self.values.of_best_steps(), np.zeros(table.size)
        least, (lowest, highest, _) = self._survey.idle, self.values.priors
        worths[list(self._by_row)] = [
            best.get(step, least) - least for _, step in self._by_row.values()
        ]
        return (worths / (highest - lowest)).round(4).clip(0)

    def rows_of_same_move(self, table: Table, row: int) -> list[int]:
        """The rows of all the steps that took the same option in the same state as this one."""
        if row not in self._by_row:
            return [row]
        _, step = self._by_row[row]
        rows = (
            table.row(x.key) for x in self.graph.by_point[step.origin].own if x.label == step.label
        )
        return [each for each in rows if each is not None]

    def catch_up(self, table: Table) -> None:
        query = self._query
        if any(condition.is_own(table.schema) for condition in query.where):
            return
        now = max(self._now, latest(query, table))
        self.follow(table, query.where, now)
        if self.suits(table):
            self.plan(table)


def _leave_out_condensed(step: Transition, history: History, first: float, schema: Schema) -> None:
    """What was condensed into a case happened elsewhere, and says nothing of its odds or reward."""
    own = 1 + sum(page.sizes[_RETAINED] for page in history.pages.values())
    step.strength, step.visits = step.strength * own / step.count, 1
    if not step.has_own_reward and not math.isnan(first):
        listed = (x for x in history.events() if sort_of(x) == _RETAINED) if own > 1 else ()
        earned = math.fsum(experiences.reward_of(schema, event) or 0 for event in listed)
        step.earn((first + earned) / own, first)


def latest(query: Query, table: Table) -> float:
    """The time that steps fade from, unless a query gives one."""
    return table.derived(case_times.latest_confirmation) if query.fades else 0.0


def of(query: Query, features: FeatureSet, table: Table, now: float) -> Planner:
    """The planner for the cases that pass `where`. `features` are all that have a weight."""
    fixed = [each for each in query.where if not each.is_own(table.schema)]
    weights = features.names, features.weights.tobytes()
    mark = weights, windows.mark_of(fixed), len(fixed) < len(query.where), query.ranking.half_life
    kept = [each for each in table.statistics if isinstance(each, Planner)]
    planner = next((each for each in kept if each.mark == mark), None)
    if planner or len(kept) >= _MOST_KEPT:
        table.statistics.remove(planner or kept[0])
    if planner is None or not planner.is_consistent:
        planner = Planner(query, features, mark)
    if query.fades and query.now is not None:  # Long after the last step, all have faded alike.
        now = min(now, latest(query, table.whole) + _FADED * (query.ranking.half_life or math.inf))
    planner.follow(table, query.where, now)
    table.statistics.append(planner)
    return planner


def catch_up(table: Table) -> None:
    """Plan for a write now, so that the next query does not have to."""
    for each in table.statistics:
        if isinstance(each, Planner) and each.is_consistent:
            each.catch_up(table)
