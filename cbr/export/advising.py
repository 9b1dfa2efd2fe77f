"""The method that answers a query, as a graph: the counterpart of `recommend` and `Task`."""

from typing import NamedTuple

from cbr.export import estimates, regression, rewards, voting
from cbr.export.cases import Experience
from cbr.export.contents import Contents
from cbr.export.estimates import Spread
from cbr.export.kriging import classes, fitting, numbers
from cbr.export.kriging import options as kriged_options
from cbr.export.novelty import Novelty
from cbr.export.options import Options, Scores
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor
from cbr.export.top_k import BARRED


class Question(NamedTuple):
    query: Tensor
    scan: Scan
    barred: Tensor
    """For the cases that are under the schema's least score."""


def estimate(
    contents: Contents, question: Question, experience: Experience, novelty: Novelty
) -> dict[str, Tensor]:
    query, scan, barred = question
    spread = Spread.of_solutions(experience)
    if contents.kriges:
        found = numbers.estimate(contents, scan, query, barred, experience)
    else:
        losses = scan.losses + barred + experience.solution.is_nan().floats() * BARRED
        found = regression.estimate(contents, scan, query, losses, experience, spread.deviation)
    return {
        "advice": estimates.advice(contents.schema.reuse_settings, found, spread),
        "confidence": estimates.confidence(found, spread, novelty.remoteness()),
    }


def _vote(contents: Contents, scan: Scan, losses: Tensor, options: Options) -> voting.Vote:
    k = contents.at_most(contents.ranking.k)
    return voting.Vote(contents.schema.reuse_settings, scan, losses, options, k)


def _by_class(contents: Contents, question: Question, options: Options, allowed: Tensor) -> Scores:
    query, scan, barred = question
    legal = options.barred_unless(allowed)
    if "classes" not in contents.kriges:
        return _vote(contents, scan, scan.losses + barred + legal, options).scores(allowed)
    totals = options.has_solution * options.experience.recorded.seen
    fitted = fitting.fit(contents, "classes", scan, query, barred, totals.sum(0), totals)
    losses = fitted.losses + legal
    kriged = classes.scores(contents, fitted, losses, options, allowed)
    has_no_rival = (options.known(allowed) * (options.seen > 0).floats()).sum(1) < 2
    voted = _vote(contents, fitted.scan, losses, options).scores(allowed)
    return kriged.unless(has_no_rival | (scan.empty.squeeze(2) > 0), voted)


def _by_reward(contents: Contents, question: Question, options: Options) -> Scores:
    query, scan, barred = question
    fitted, losses = None, scan.losses + barred
    if "rewards" in contents.kriges:
        _, wins, outcomes = (options.has_solution * x for x in options.experience.recorded)
        fitted = fitting.fit(contents, "rewards", scan, query, barred, outcomes, wins)
        scan, losses = fitted.scan, fitted.losses
    vote = _vote(contents, scan, losses + options.barred_unless(options.legal), options)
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
        question = question._replace(scan=scan.under(scan.shares * has_precedent.floats()))
    if not contents.by_reward:
        return _by_class(contents, question, options, allowed)
    found = _by_reward(contents, question, options)
    if not contents.partly_rated:
        return found
    losses = question.scan.losses + question.barred + legal
    are_near = rewards.are_near(question.scan, losses, options, contents.ranking.k)
    return _by_class(contents, question, options, allowed).unless(are_near, found)
