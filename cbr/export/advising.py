"""The method that answers a query, as a graph: the counterpart of `recommend` and `Task`."""

from cbr.export import estimates, regression, rewards
from cbr.export.cases import Experience
from cbr.export.contents import Contents
from cbr.export.estimates import Estimate, Spread
from cbr.export.kriging import classes, fitting, numbers
from cbr.export.kriging import options as kriged_options
from cbr.export.novelty import Novelty
from cbr.export.options import Options, Scores
from cbr.export.scoring import Question, Scan
from cbr.export.tensors import Tensor, constant, where
from cbr.export.top_k import BARRED
from cbr.export.voting import Vote


def estimate(
    contents: Contents, question: Question, experience: Experience, novelty: Novelty
) -> dict[str, Tensor]:
    query, scan, barred, _ = question
    spread = Spread.of_solutions(experience)
    losses = scan.losses + barred + experience.solution.is_nan().floats() * BARRED
    found = regression.estimate(contents, scan, query, losses, experience, spread.deviation)
    if contents.kriges:
        kriged = numbers.estimate(contents, question, experience)
        if contents.has_outcomes:  # Kriging cannot take them into account, and a vote can.
            tried = constant(sorted(contents.summary.tried.values())[-2:] or [0])
            are_near = rewards.are_near(contents, scan, losses, experience.recorded.outcomes, tried)
            kriged = Estimate(
                where(are_near, found.value, kriged.value),
                where(are_near, found.unexplained, kriged.unexplained),
                kriged.has_precedent,
            )
        found = kriged
    return {
        "advice": estimates.advice(contents.schema.reuse_settings, found, spread),
        "confidence": estimates.confidence(found, spread, novelty.remoteness()),
    }


def _by_class(contents: Contents, question: Question, options: Options, allowed: Tensor) -> Scores:
    legal = options.barred_unless(allowed)
    if "classes" not in contents.kriges:
        scan = _weighed(contents, question)
        return Vote(contents, scan, scan.losses + question.barred + legal, options).scores(allowed)
    totals = options.has_solution * options.experience.recorded.seen
    fitted = fitting.fit(contents, "classes", question, totals.sum(0), totals)
    return classes.scores(contents, fitted, fitted.losses + legal, options, allowed)


def _weighed(contents: Contents, question: Question) -> Scan:
    """For a vote."""
    scan = question.scan
    return scan.under(scan.shares * question.asked) if contents.falls_back else scan


def _by_reward(contents: Contents, question: Question, options: Options) -> Scores:
    fitted = None
    if "rewards" in contents.kriges:
        _, wins, outcomes = (options.has_solution * x for x in options.experience.recorded)
        fitted = fitting.fit(contents, "rewards", question, outcomes, wins)
    scan = fitted.scan if fitted else _weighed(contents, question)
    losses = scan.losses + question.barred
    vote = Vote(contents, scan, losses + options.barred_unless(options.legal), options)
    if fitted:
        found = kriged_options.estimates(contents, fitted, options, vote.best_score)
    else:
        found = rewards.by_vote(contents, scan, losses, options, vote.best_score)
    alike = (losses <= scan.alike_up_to).floats().squeeze(1) @ options.has_solution.transpose(1, 0)
    near = options.widened((alike > 0).floats()) * options.legal
    return rewards.scores(contents, found, options, near, vote.support)


def scores(contents: Contents, question: Question, options: Options) -> Scores:
    scan, allowed = question.scan, options.legal
    if contents.costs is not None:  # Costs weigh every truth, even an illegal one.
        allowed = options.widened((options.seen > 0).floats() + 0 * options.known(allowed))
    legal = options.barred_unless(allowed)
    if contents.falls_back:
        # Where no legal case is like the query in any way, all count alike.
        has_precedent = (scan.losses + legal).min(2) <= scan.alike_up_to
        question = question._replace(asked=question.asked * has_precedent.floats())
    if not contents.by_reward:
        return _by_class(contents, question, options, allowed)
    found = _by_reward(contents, question, options)
    if not contents.partly_rated:
        return found
    losses = question.scan.losses + question.barred + legal
    outcomes = options.experience.recorded.outcomes
    tried = options.has_solution @ (outcomes > 0).floats()
    are_near = rewards.are_near(contents, question.scan, losses, outcomes, tried)
    return _by_class(contents, question, options, allowed).unless(are_near, found)
