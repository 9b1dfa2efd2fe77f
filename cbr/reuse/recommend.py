"""From a parsed query to its advice. `recommend` lists the stages in order."""

import functools
from collections.abc import Sequence

from cbr.engine import Engine
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.retrieve import build_scorer, load
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import (
    adaptation,
    intervals,
    option_scores,
    regression,
    rewards,
    selection,
    solutions,
    warnings,
)
from cbr.reuse.advice import Advice, Verdict
from cbr.reuse.intervals import Estimate
from cbr.reuse.novelty import assessment
from cbr.reuse.novelty.features import FeatureSimilarity
from cbr.reuse.option_scores import OptionScores
from cbr.reuse.plans import planning
from cbr.reuse.policy import Policy
from cbr.reuse.task import Task


def recommend(engine: Engine, query: Query, policy: Policy, trace: Trace) -> Advice:
    # Retrieve the cases, and choose the method by the kind of solutions that they have.
    view = load(engine, query, trace)
    task = Task.of(engine, query, policy, view, trace)
    scorer = build_scorer(engine, query, view, trace, task.rows_to_keep)
    task = task.with_nearby_outcomes(scorer)
    trace.warnings = [*warnings.of_task(task), *trace.warnings]

    # Reuse them.
    found = _reuse(task, scorer)

    # Say how far the result can be trusted.
    novelty = assessment.assess(engine, task, scorer)
    if isinstance(found, Estimate):
        verdict = intervals.verdict(found, query.schema, task.summary, novelty.remoteness())
    else:
        verdict = found
    verdict = _withhold_if_unsure(verdict, policy, novelty.value)
    if verdict.solution is not None:
        trace.warnings += warnings.of_novelty(task, novelty)
    trace.lap("score")

    advice = Advice.of(verdict, query, trace, novelty.value)
    adapter = query.schema.reuse_settings.adapt
    return adaptation.adapted(engine, query, advice, adapter) if adapter else advice


def _reuse(task: Task, scorer: Scorer) -> Verdict | Estimate:
    """A number is estimated, plans are merged, and any other solution is chosen among options."""
    if task.numeric:
        estimate = _estimate(task, scorer)
        return estimate or selection.no_precedent(task.query, [], tried=task.summary.count > 0)
    if task.query.schema.has_plans:
        return planning.advise(scorer, task.policy, task.now, task.summary)
    scores = _score_options(task, scorer)
    return selection.select(scorer, task.policy, scores, task.summary, by_reward=task.by_reward)


def _estimate(task: Task, scorer: Scorer) -> Estimate | None:
    if not task.kriged:
        return regression.by_vote(scorer, task.summary, task.now)
    # Kriging starts from the mean of the cases that pass `where`.
    mean = solutions.mean(task.passing_where(scorer)) if task.query.where else task.summary.mean
    return regression.by_kriging(scorer, task.summary, mean)


def _score_options(task: Task, scorer: Scorer) -> OptionScores:
    legal, summary = task.legal, task.summary
    filtered = bool(task.query.where)
    if task.by_reward and task.kriged:
        cases = task.passing_where(scorer) if filtered else ((x, None) for x in tables(task.view))
        estimate = functools.partial(rewards.by_kriging, scorer, rewards.overall(cases), task.now)
        return option_scores.by_reward(scorer, legal, summary, estimate)
    if task.by_reward:
        estimate = functools.partial(rewards.by_vote, scorer, task.now)
        return option_scores.by_reward(scorer, legal, summary, estimate)
    if task.kriged:
        frequencies = (
            solutions.frequencies(task.passing_where(scorer)) if filtered else summary.seen
        )
        return option_scores.by_kriging(scorer, legal, summary, frequencies)
    return option_scores.by_vote(scorer, legal, summary)


def _withhold_if_unsure(verdict: Verdict, policy: Policy, novelty: float | None) -> Verdict:
    """The verdict, without its solution if it is outside `max_novelty` or `min_confidence`."""
    faults = {}
    if novelty is not None and novelty > policy.max_novelty:
        faults[Code.TOO_NOVEL] = (
            f"the novelty, {novelty:.3g}, is above the max_novelty of {policy.max_novelty:g}"
        )
    if verdict.confidence < policy.min_confidence:
        faults[Code.LOW_CONFIDENCE] = (
            f"the confidence, {verdict.confidence:.3g}, is below the min_confidence of "
            f"{policy.min_confidence:g}"
        )
    if not faults or verdict.solution is None:
        return verdict
    reason = f"No advice: {', and '.join(faults.values())}."
    reasons = [Reason(code, 0.0) for code in faults]
    return Verdict(None, verdict.confidence, verdict.options, reason, reasons)


def recommend_many(engine: Engine, queries: Sequence[Query], policy: Policy) -> list[Advice]:
    return [recommend(engine, query, policy, Trace()) for query in queries]


def warm_up(engine: Engine, table: Table) -> None:
    """Work out ahead of time what the first advice on a whole case would wait for."""
    solutions.summarise([table])
    feature_set = engine.parser.whole_feature_set
    if table.size and feature_set.features:
        FeatureSimilarity(engine, table, feature_set).reference()
