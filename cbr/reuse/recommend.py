"""The stages of advice, in order."""

import contextlib
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import msgspec
import numpy as np

from cbr.core.arrays import Rows
from cbr.errors import misspelt, show
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.query import where
from cbr.query.query import Query
from cbr.retrieval.explain.breakdown import Code, Reason
from cbr.retrieval.result import Plan
from cbr.retrieval.retrieve import Engine, Trace
from cbr.retrieval.scoring import absolute, custom_measures, signals
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import (
    adaptation,
    intervals,
    kriging,
    linear_algebra,
    novelty,
    option_scores,
    regression,
    rewards,
    selection,
    solutions,
)
from cbr.reuse.advice import Advice, Verdict
from cbr.reuse.nearby_outcomes import Nearness
from cbr.reuse.plans import planning, precedents, typos
from cbr.reuse.policy import Choice
from cbr.reuse.solutions import SolutionSummary
from cbr.schema.schema import Schema

UNUSUAL = "The query is unlike the cases"
_WARN_FROM_NOVELTY = 0.99
_WARN_FROM_CASES = 10
_MOST_SPELLINGS = 200
_verdict_fields = operator.attrgetter(*attrs.fields_dict(Verdict))
_ANY_THREADS = contextlib.nullcontext()


class _Task(msgspec.Struct, frozen=True, eq=False):
    """What is asked, and which method answers it."""

    query: Query
    choice: Choice
    view: View
    summary: SolutionSummary
    numeric: bool
    rated: bool
    """Whether advice follows outcomes."""
    krigeable: bool
    now: float
    nearness: Nearness | None
    """If only some cases have outcomes."""

    @property
    def kriged(self) -> bool:
        return self.krigeable and not (self.numeric and self.rated)

    @property
    def legal(self) -> list[str] | None:
        """The solutions whose cases have a say. Costs weigh every truth, even an illegal one."""
        among = self.choice.among
        return (
            None
            if among is None or self.choice.costs or self.query.schema.has_plans
            else list(among)
        )

    def keep(self, page: Scorer) -> Rows:
        """Of a page of a streamed scope, all the cases that the advice could need."""
        table, query = page.table, self.query
        count = max(query.ranking.k, regression.NEIGHBOURHOOD * self.numeric)
        count = max(count, kriging.neighbours(query) * self.krigeable)
        rows = [page.top(count, solutions.among(table, self.legal), ties=True).rows]
        labelled = not self.numeric and not query.schema.has_plans
        if labelled:
            rows.append(np.array(list(solutions.first_rows(table).values()), np.intp))
        if self.rated and labelled:
            rows += [rewards.own_cases(page, x, self.kriged).rows for x in solutions.labels(table)]
        if self.nearness:
            self.nearness.see(page, self.legal, more=True)
        if query.schema.has_plans:
            rows.append(
                precedents.nearest_cases(page, precedents.rules_of(table, self.choice)).rows
            )
        if not query.empty:
            rows.append(absolute.of(page).top(1).rows)
        return np.unique(np.concatenate(rows))


def _are_amounts(engine: Engine, schema: Schema, view: View, summary: SolutionSummary) -> bool:
    """Another handle may have settled them as classes since this one was opened."""
    numeric = summary.is_numeric(schema)
    if numeric and "type" not in schema.reuse and summary.count > len(summary.labels):
        stored = next(iter(tables(view))).derived(engine.stored_schema)
        return summary.is_numeric(schema._typed_like(stored))
    return numeric


def _task(engine: Engine, query: Query, choice: Choice, trace: Trace) -> _Task:
    view = engine.view(query, trace)
    summary = solutions.summarise(tables(view))
    estimates = choice.among is None and not choice.sample
    numeric = estimates and _are_amounts(engine, query.schema, view, summary)
    if (costs := choice.costs) and summary.count:
        fault = costs.fault({*summary.labels, *(choice.among or ())}, numeric, view)
        if fault and costs.given:
            raise fault
        if fault:  # A schema serves every partition, and one of them may lack a solution.
            trace.warnings.append(f"The schema's costs do not fit these cases. {fault}")
    rated = summary.rated and (numeric or not choice.costs)
    krigeable = kriging.applies(query) and not query.schema.has_plans
    now = engine.now(query, view, signals.latest_confirmation) if query.fades else 0.0
    nearness = Nearness.of(query, summary) if rated else None
    return _Task(query, choice, view, summary, numeric, rated, krigeable, now, nearness)


@functools.lru_cache(1024)
def _meant(label: str, known: frozenset[str]) -> str | None:
    return misspelt(label, sorted(known))


def _misspelt_options(
    among: Mapping[str, Any], view: View, summary: SolutionSummary
) -> Iterator[str]:
    """An option that no case has, and that is spelled nearly like one which `among` leaves out."""
    untried = [label for label in among if label not in summary.seen and len(label) > 3]
    left_out = frozenset(summary.labels - among.keys()) if untried else frozenset()
    for label in untried[:_MOST_SPELLINGS] if left_out else ():
        if meant := _meant(label, left_out):
            table = next(x for x in tables(view) if meant in solutions.summarise([x]).seen)
            yield (
                f"No case here has the solution {show(among[label])}, which among lists. Did you "
                f"mean {show(solutions.spelled(table, meant))}?"
            )


def _has_times(table: Table) -> bool:
    """Without a time in their records, only outcomes that were recorded later have any."""
    if not np.isnan(table.role("time")).all():
        return True
    later_only = np.isnan(table.role("outcome")).all()
    return bool(later_only and table.derived(signals.latest_confirmation) > -np.inf)


def _left_out(task: _Task) -> Iterator[str]:
    query, choice, summary = task.query, task.choice, task.summary
    if query.ranking.diversity:
        yield "diversity was left out: advice weighs the nearest cases as they are."
    if task.numeric and choice.explore:
        yield "explore was left out: a number is estimated. List options in among."
    if summary.rated and choice.costs and not task.numeric:
        yield "The outcomes were left out: with costs, each stored solution counts as a truth."
    if query.schema.reuse.get("method") == "kriging" and not task.kriged and not query.empty:
        cause = kriging.obstacle(query) or "the outcomes of amounts"
        cause = "plans" if query.schema.has_plans else cause
        yield f"The cases voted: kriging cannot take {cause} into account."
    if choice.max_novelty < 1 and query.empty and query.given:
        yield "max_novelty was left out: the query has no feature with a weight to measure it on."
    if query.schema.has_plans:
        yield from typos.warnings(task.view, choice)
    elif choice.among:
        yield from _misspelt_options(choice.among, task.view, summary)
    if query.fades and summary.count and not any(x.derived(_has_times) for x in tables(task.view)):
        field = query.schema.time
        fix = f"Give them a {show(field)}" if field else 'Add time = "your_field" to the schema'
        yield f"half_life cannot fade these cases' own outcomes, which have no times. {fix}."
    if task.numeric:
        low, high = intervals.bounds(query.schema, summary)
        if summary.lowest < low or summary.highest > high:
            yield "Some stored solutions lie outside the schema's bounds, where no estimate can go."


def _allowed(task: _Task, scorer: Scorer) -> Iterator[solutions.Part]:
    """The cases that pass `where`. Kriging starts from their mean, and not from the partition's."""
    for table in tables(task.view):
        own = table is scorer.table
        allowed = scorer.allowed if own else where.allowed(task.query.where, table)
        yield table, np.ones(table.size, bool) if allowed is None else allowed


def _decide(task: _Task, scorer: Scorer) -> Verdict:
    summary, legal, narrowed = task.summary, task.legal, bool(task.query.where)
    if task.query.schema.has_plans:
        return planning.advise(scorer, task.choice, task.now, summary)
    if task.rated and task.kriged:
        parts = _allowed(task, scorer) if narrowed else ((x, None) for x in tables(task.view))
        judge = functools.partial(rewards.krige, scorer, rewards.earnings(parts), task.now)
        found = option_scores.by_reward(scorer, legal, summary, judge)
    elif task.rated:
        judge = functools.partial(rewards.judge, scorer, task.now)
        found = option_scores.by_reward(scorer, legal, summary, judge)
    elif task.kriged:
        seen = solutions.frequencies(_allowed(task, scorer)) if narrowed else summary.seen
        found = option_scores.by_kriging(scorer, legal, summary, seen)
    else:
        found = option_scores.by_vote(scorer, legal, summary)
    return selection.decide(scorer, task.choice, found, summary, task.rated)


def _estimate(task: _Task, scorer: Scorer) -> intervals.Estimate | None:
    if not task.kriged:
        return regression.vote(scorer, task.summary, task.now)
    mean = solutions.mean(_allowed(task, scorer)) if task.query.where else task.summary.mean
    return regression.krige(scorer, task.summary, mean)


def _gauge(engine: Engine, task: _Task, scorer: Scorer) -> novelty.Gauge | None:
    """What novelty is measured by, if the query has anything that counts."""
    query = task.query
    if isinstance(task.view, Table):
        custom_measures.notice_changes(task.view, engine.functions)
    if scorer.text and scorer.blend:
        from cbr.reuse.text_novelty import TextGauge

        return TextGauge(engine, task.view, query, scorer.text, scorer.blend)
    return novelty.FeatureGauge(engine, task.view, query.shape) if query.asked else None


def _assess(task: _Task, scorer: Scorer, gauge: novelty.Gauge | None) -> tuple[float | None, float]:
    """The query's novelty, and its best similarity."""
    query = task.query
    if gauge is None:
        return (float(not task.summary.count) if query.empty and not query.given else None), 1.0
    best = absolute.best(scorer) if kriging.obstacle(query) else scorer.best()
    return novelty.of(gauge, best), best


def _withheld(verdict: Verdict, choice: Choice, unusual: float | None) -> Verdict:
    """The verdict, without its solution if it is outside the caller's limits."""
    faults = {}
    if unusual is not None and unusual > choice.max_novelty:
        faults[Code.TOO_NOVEL] = (
            f"the novelty, {unusual:.3g}, is above the max_novelty of {choice.max_novelty:g}"
        )
    if verdict.confidence < choice.min_confidence:
        faults[Code.LOW_CONFIDENCE] = (
            f"the confidence, {verdict.confidence:.3g}, is below the min_confidence of "
            f"{choice.min_confidence:g}"
        )
    if not faults or verdict.solution is None:
        return verdict
    reason = f"No advice: {', and '.join(faults.values())}."
    reasons = [Reason(code, 0.0) for code in faults]
    return Verdict(None, verdict.confidence, verdict.options, reason, reasons)


def prepare(engine: Engine, table: Table) -> None:
    """Work out ahead of time what the first advice on a whole case would wait for."""
    schema, summary = table.schema, solutions.summarise([table])
    shape = engine.parser.shape(tuple(schema.features), engine.parser.likeness)
    if table.size and shape.features:
        novelty.FeatureGauge(engine, table, shape).reference()
    if schema.reuse.get("method") == "kriging" or summary.is_numeric(schema):
        linear_algebra.libraries()


def recommend(engine: Engine, query: Query, choice: Choice, trace: Trace) -> Advice:
    if choice.seed is not None:
        choice = attrs.evolve(choice, repeats=engine.repeats)
    task = _task(engine, query, choice, trace)
    scorer, summary = engine.scorer(query, task.view, trace, task.keep), task.summary
    if task.nearness:
        if isinstance(task.view, Table):
            task.nearness.see(scorer, task.legal, more=False)
        task = msgspec.structs.replace(task, rated=task.nearness.holds)
    trace.warnings[:0] = _left_out(task)
    estimate = None
    with linear_algebra.one_thread() if task.kriged else _ANY_THREADS:
        if task.numeric:
            estimate = _estimate(task, scorer)
        else:
            verdict = _decide(task, scorer)
    gauge = _gauge(engine, task, scorer)
    unusual, best = _assess(task, scorer, gauge)
    if estimate:
        far = (unusual or 0) > 0.9
        remote = intervals.remoteness(gauge, best) if gauge and far else 0.0
        verdict = intervals.verdict(estimate, query.schema, summary, remote)
    elif task.numeric:
        verdict = selection.no_precedent(query, [], summary.count > 0)
    verdict = _withheld(verdict, choice, unusual)
    unlike = (unusual or 0) >= _WARN_FROM_NOVELTY
    if unlike and verdict.solution is not None and summary.count >= _WARN_FROM_CASES:
        trace.warnings.append(
            f"{UNUSUAL}: its novelty is {unusual:.2f}, and the best of them scores {best:.3g}. "
            "Treat the advice with care, or set max_novelty."
        )
    trace.lap("score")
    advice = Advice(
        *_verdict_fields(verdict),
        exact=trace.exact,
        plan=Plan(query, trace.route),
        timings=trace.timings,
        warnings=trace.warnings,
        novelty=unusual,
    )
    return adaptation.adapted(engine, query, advice) if "adapt" in query.schema.reuse else advice
