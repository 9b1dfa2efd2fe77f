"""From a parsed query to its advice. `recommend` lists the stages in order."""

import functools
from collections.abc import Sequence

import attrs

from cbr.engine import Engine
from cbr.errors import figure
from cbr.index import games
from cbr.index.table import Table
from cbr.query.query import FeatureSet, Query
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
from cbr.reuse.bellman import advising
from cbr.reuse.bellman import planner as planners
from cbr.reuse.bellman.planner import Planner
from cbr.reuse.intervals import Estimate
from cbr.reuse.kriging import classes, fitting, numbers, options
from cbr.reuse.kriging.model import Model
from cbr.reuse.novelty import assessment
from cbr.reuse.novelty.features import FeatureSimilarity
from cbr.reuse.option_scores import OptionScores
from cbr.reuse.plans import planning
from cbr.reuse.policy import Policy
from cbr.reuse.ruling import Ruling
from cbr.reuse.task import Task


def recommend(engine: Engine, query: Query, policy: Policy, trace: Trace) -> Advice:
    # Retrieve the cases, apply the rules, and choose the method by the kind of the solutions.
    view = load(engine, query, trace)
    ruling = Ruling.of(query, policy, view) if query.schema.rules else None
    task = Task.of(engine, query, ruling.policy if ruling else policy, view, trace)
    if task.summary.is_of_a_game and not isinstance(view, Table):
        trace.warnings[:] = [warnings.LOADED_WHOLE]
        with engine.cache.pinned(query.scope, whole=True):
            return recommend(engine, query, policy, trace)
    scorer = build_scorer(engine, task.query, view, trace, task.rows_to_keep)
    task = task.with_nearby_outcomes(scorer)
    trace.warnings = [*warnings.of_task(task, policy), *trace.warnings]

    # Reuse them.
    planner, model = planner_for(engine, task, trace), None
    if ruling and ruling.leaves_nothing:
        found: Verdict | Estimate = selection.nothing_legal()
    elif planner:
        found = advising.advise(planner, scorer, task.policy)
    else:
        model = task.model(scorer, task.target) if task.kriged else None
        found = _reuse(engine, task, scorer, model, trace)

    # Say how far the result can be trusted.
    novelty = assessment.assess(engine, task, scorer)
    if isinstance(found, Estimate):
        verdict = intervals.verdict(found, query.schema, task.summary, novelty.remoteness())
    else:
        verdict = found
    verdict = _withhold_if_unsure(verdict, task.policy, novelty.value)
    if verdict.solution is not None and not task.policy.is_forced:
        trace.warnings += warnings.of_novelty(task, novelty)
    if ruling:
        verdict = ruling.applied(verdict)
        trace.warnings += ruling.warnings()
    trace.lap("score")

    advice = Advice.of(verdict, query, (model or query).feature_set, trace, novelty.value)
    adapter = query.schema.reuse_settings.adapt
    return adaptation.adapted(engine, query, advice, adapter, ruling) if adapter else advice


def planner_for(engine: Engine, task: Task, trace: Trace) -> Planner | None:
    """For the steps of a game, unless their outcomes are to be taken as they are."""
    query, view = task.query, task.view
    if not isinstance(view, Table) or not games.of(view) or task.policy.sample:
        return None
    if not games.allows_planning(query.schema) or task.numeric:
        return None
    if obstacle := advising.obstacle(query, task.policy):
        trace.warnings.append(warnings.of_unplanned(obstacle))
        return None
    features = engine.parser.feature_set(tuple(query.schema.features), query.ranking)
    found = planners.of(query, features, view, task.now)
    if found.suits(view):
        return found
    if found.has_rule_breaks and not task.policy.is_forced:
        trace.warnings.append(warnings.RETURNS_BREAK_RULES)
    return None


def _reuse(
    engine: Engine, task: Task, scorer: Scorer, model: Model | None, trace: Trace
) -> Verdict | Estimate:
    """A number is estimated, plans are merged, and any other solution is chosen among options."""
    query, policy, summary = task.query, task.policy, task.summary
    if task.numeric:
        if model:
            estimate = numbers.estimate(fitting.weighed(scorer, model), model, summary, task.now)
        else:
            estimate = regression.by_vote(scorer, summary, task.now)
        return estimate or selection.no_precedent(query, [], tried=summary.count > 0)
    if query.schema.has_plans:
        return planning.advise(scorer, policy, task.now, summary)
    scores = _score_options(task, scorer, model)
    lacks_precedent = policy.among and not (scores.options or query.ranking.minimums)
    if lacks_precedent and fitting.applies(query):
        tried = summary.labels & (task.legal or summary.labels)
        if tried:
            return _by_overall_record(engine, task)
    if scores.options and scores.remote and not policy.is_forced:
        trace.warnings.append(warnings.of_remote_options(task, scores.remote))
    return selection.select(scorer, policy, scores, summary, by_reward=task.by_reward)


def _score_options(task: Task, scorer: Scorer, model: Model | None) -> OptionScores:
    legal, summary = task.legal, task.summary
    if model:
        scorer = fitting.weighed(scorer, model)
    if model and task.by_reward:
        estimate = functools.partial(options.estimate, scorer, model, task.now)
        return option_scores.by_reward(scorer, legal, summary, estimate, kriged=True)
    if task.by_reward:
        estimate = functools.partial(rewards.by_vote, scorer, task.now)
        return option_scores.by_reward(scorer, legal, summary, estimate)
    if model:
        return classes.score(scorer, model, legal, summary, task.now)
    return option_scores.by_vote(scorer, legal, summary)


def _by_overall_record(engine: Engine, task: Task) -> Verdict:
    """No case is like the query, and yet one of `among` must be taken. So all count alike."""
    query = attrs.evolve(
        task.query,
        feature_set=FeatureSet.of(task.query.schema, {}),
        asked=[],
        empty=True,
    )
    trace = Trace()
    task = Task.of(engine, query, task.policy, task.view, trace)
    scorer = build_scorer(engine, task.query, task.view, trace, task.rows_to_keep)
    verdict = _reuse(engine, task.with_nearby_outcomes(scorer), scorer, None, trace)
    assert isinstance(verdict, Verdict)
    if not any(option.cases for option in verdict.options):
        return verdict
    why = "No case is like the query in any way, so the options' overall record decides."
    return attrs.evolve(verdict, reason=f"{why} {verdict.reason}")


def _withhold_if_unsure(verdict: Verdict, policy: Policy, novelty: float | None) -> Verdict:
    """The verdict, without its solution if it is outside `max_novelty` or `min_confidence`."""
    faults = {}
    if novelty is not None and novelty > policy.max_novelty:
        faults[Code.TOO_NOVEL] = (
            f"the novelty, {figure(novelty, 3)}, is above the max_novelty of "
            f"{figure(policy.max_novelty, 6)}"
        )
    if verdict.confidence < policy.min_confidence:
        faults[Code.LOW_CONFIDENCE] = (
            f"the confidence, {figure(verdict.confidence, 3)}, is below the min_confidence of "
            f"{figure(policy.min_confidence, 6)}"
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
        if table.schema.solution:
            query = engine.parser.stored_case(table.case(0), engine.parser.ranking({}))
            task = Task.of(engine, query, Policy(), table, Trace())
            if planner := planner_for(engine, task, Trace()):
                planner.plan(table)
            elif task.kriged and query.asked:
                fitting.model(query, table, task.target, None)
