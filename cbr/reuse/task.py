"""One request for advice: what is asked, what the cases hold, and so which method answers it."""

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Rows
from cbr.engine import Engine
from cbr.index import case_times
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.scoring import absolute
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import near_ties, regression, rewards, solutions
from cbr.reuse.kriging import fading, fitting, late_dates
from cbr.reuse.kriging.model import Model
from cbr.reuse.kriging.statistics import Target
from cbr.reuse.nearby_outcomes import NearbyOutcomes
from cbr.reuse.plans import precedents
from cbr.reuse.policy import Policy
from cbr.reuse.solutions import SolutionSummary

UNFIT_COSTS = "The schema's costs do not fit these cases."
_MANY_OPTIONS = 256


class Task(msgspec.Struct, frozen=True, eq=False, kw_only=True):
    query: Query
    policy: Policy
    view: View
    summary: SolutionSummary
    numeric: bool
    """Whether a number is estimated, as opposed to an option chosen."""
    by_reward: bool
    """Whether advice follows the outcomes."""
    may_krige: bool
    """Whether no vote is asked for, and the query and the solutions allow kriging."""
    now: float
    """The time that outcomes fade from."""
    nearby: NearbyOutcomes | None
    """Set if only some cases have outcomes."""
    models: dict[Target, Model] = msgspec.field(default_factory=dict)
    """Those that have been needed. Of a stream, each takes a pass over the cases."""

    @classmethod
    def of(cls, engine: Engine, query: Query, policy: Policy, view: View, trace: Trace) -> "Task":
        if policy.seed is not None:
            policy = attrs.evolve(policy, repeats=engine.repeats)
        summary = solutions.summarise(tables(view))
        chooses = policy.among is not None or policy.sample
        numeric = not chooses and _is_numeric(engine, view, summary)
        if policy.costs and summary.count:
            fault = policy.costs.fault({*summary.labels, *(policy.among or ())}, numeric, view)
            if fault and policy.costs.given:
                raise fault
            if fault:  # A schema serves every partition, and one of them may lack a solution.
                trace.warnings.append(f"{UNFIT_COSTS} {fault}")
        by_reward = summary.rated and (numeric or not policy.costs)
        may_krige = fitting.applies(query) and _suits_kriging(query, summary, numeric)
        voters = query.schema.reuse_settings.voters
        if may_krige and query.feature_set.dated:
            query = late_dates.held(query, view, trace.warnings)
        elif voters and fitting.obstacle(query) == "text" and not query.ranking.is_k_given:
            query = attrs.evolve(query, ranking=attrs.evolve(query.ranking, k=voters))
        now = 0.0
        if query.fades:
            now = case_times.now(query.now, view, case_times.latest_confirmation)
        return cls(
            query=query,
            policy=policy,
            view=view,
            summary=summary,
            numeric=numeric,
            by_reward=by_reward,
            may_krige=may_krige,
            now=now,
            nearby=NearbyOutcomes.of(query, summary) if by_reward else None,
        )

    def with_nearby_outcomes(self, scorer: Scorer) -> "Task":
        """Where only some cases have outcomes, those decide only if they are near the query."""
        if self.nearby is None:
            return self
        if isinstance(self.view, Table):  # Of a stream, `rows_to_keep` has shown it every page.
            self.nearby.see(scorer, self.legal, more=False)
        return msgspec.structs.replace(self, by_reward=self.nearby.are_near)

    @property
    def kriged(self) -> bool:
        return self.may_krige and not (self.numeric and self.by_reward)

    @property
    def legal(self) -> list[str] | None:
        """The labels of the solutions whose cases count, or None for all.

        Costs weigh every truth, even an illegal one. For plans, `among` lists steps.
        """
        if self.policy.among is None or self.policy.costs or self.query.schema.has_plans:
            return None
        return list(self.policy.among)

    @property
    def target(self) -> Target:
        return "numbers" if self.numeric else "rewards" if self.by_reward else "classes"

    def model(self, scorer: Scorer, target: Target) -> Model:
        if target not in self.models:
            self.models[target] = fitting.model(self.query, self.view, target, scorer.allowed)
        return self.models[target]

    def _rows_to_krige(self, page: Scorer, target: Target) -> list[Rows]:
        scorer = fitting.weighed(page, self.model(page, target))
        count = fading.candidates(self.query, target)
        rows = [near_ties.best(scorer, count, solutions.among(page.table, self.legal)).rows]
        if target == "rewards":
            rows += [rewards.own_cases(scorer, x, count).rows for x in solutions.labels(page.table)]
        return rows

    def rows_to_keep(self, page: Scorer) -> Rows:
        """Of a page of a streamed scope, all the cases that the advice could need."""
        table, query = page.table, self.query
        count = query.ranking.k
        if self.numeric:
            count = max(count, regression.NEIGHBOURHOOD)
        rows = [near_ties.best(page, count, solutions.among(table, self.legal)).rows]
        if self.may_krige:
            rows += self._rows_to_krige(page, self.target)
            if self.nearby and not self.numeric:  # The outcomes may yet prove to be too far off.
                rows += self._rows_to_krige(page, "classes")
        if query.schema.has_plans:
            constraints = precedents.constraints_of(table, self.policy)
            rows.append(precedents.nearest_cases(page, constraints).rows)
        elif not self.numeric:
            rows.append(np.array(list(solutions.first_rows(table).values()), np.intp))
            if self.by_reward and not self.may_krige:
                rows += [rewards.own_cases(page, x, count).rows for x in solutions.labels(table)]
        if self.nearby:
            self.nearby.see(page, self.legal, more=True)
        if not query.empty:
            rows.append(absolute.of(page).top(1).rows)  # For novelty.
        return np.unique(np.concatenate(rows))


def _suits_kriging(query: Query, summary: SolutionSummary, numeric: bool) -> bool:
    """Where most cases have a solution of their own, as at a help desk, only nearness can tell."""
    if numeric:
        return 0 < summary.variance < np.inf
    is_auto, kinds = query.schema.reuse_settings.method == "auto", len(summary.labels)
    are_unique = 2 * kinds > summary.count and (not summary.rated or kinds > _MANY_OPTIONS)
    return not (is_auto and are_unique)


def _is_numeric(engine: Engine, view: View, summary: SolutionSummary) -> bool:
    """Another handle may have settled the solutions as classes since this one was opened."""
    schema = view.schema
    numeric = summary.is_numeric(schema)
    if numeric and not schema.reuse_settings.type and summary.count > len(summary.labels):
        stored = next(iter(tables(view))).derived(engine.stored_schema)
        return summary.is_numeric(schema._typed_like(stored))
    return numeric
