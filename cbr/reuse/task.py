"""One request for advice: what is asked, what the cases hold, and so which method answers it."""

from collections.abc import Iterator

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Rows
from cbr.engine import Engine
from cbr.index import case_times
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import Query
from cbr.retrieval.scoring import absolute
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import kriging, regression, rewards, solutions
from cbr.reuse.nearby_outcomes import NearbyOutcomes
from cbr.reuse.plans import precedents
from cbr.reuse.policy import Policy
from cbr.reuse.solutions import SolutionSummary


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
    """Whether the schema asks for kriging, and the query allows it."""
    now: float
    """The time that outcomes fade from."""
    nearby: NearbyOutcomes | None
    """Set if only some cases have outcomes."""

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
                trace.warnings.append(f"The schema's costs do not fit these cases. {fault}")
        by_reward = summary.rated and (numeric or not policy.costs)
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
            may_krige=kriging.applies(query) and not query.schema.has_plans,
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

    def passing_where(self, scorer: Scorer) -> Iterator[solutions.Part]:
        """The cases that pass `where`."""
        for table in tables(self.view):
            if table is scorer.table:
                passing = scorer.allowed
            else:
                passing = where.allowed(self.query.where, table)
            yield table, np.ones(table.size, bool) if passing is None else passing

    def rows_to_keep(self, page: Scorer) -> Rows:
        """Of a page of a streamed scope, all the cases that the advice could need."""
        table, query = page.table, self.query
        count = query.ranking.k
        if self.numeric:
            count = max(count, regression.NEIGHBOURHOOD)
        if self.may_krige:
            count = max(count, kriging.neighbours(query))
        rows = [page.top(count, solutions.among(table, self.legal), ties=True).rows]
        if query.schema.has_plans:
            rules = precedents.rules_of(table, self.policy)
            rows.append(precedents.nearest_cases(page, rules).rows)
        elif not self.numeric:
            rows.append(np.array(list(solutions.first_rows(table).values()), np.intp))
            if self.by_reward:
                for label in solutions.labels(table):
                    rows.append(rewards.own_cases(page, label, kriged=self.kriged).rows)
        if self.nearby:
            self.nearby.see(page, self.legal, more=True)
        if not query.empty:
            rows.append(absolute.of(page).top(1).rows)  # For novelty.
        return np.unique(np.concatenate(rows))


def _is_numeric(engine: Engine, view: View, summary: SolutionSummary) -> bool:
    """Another handle may have settled the solutions as classes since this one was opened."""
    schema = view.schema
    numeric = summary.is_numeric(schema)
    if numeric and not schema.reuse_settings.type and summary.count > len(summary.labels):
        stored = next(iter(tables(view))).derived(engine.stored_schema)
        return summary.is_numeric(schema._typed_like(stored))
    return numeric
