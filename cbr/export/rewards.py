"""Options by their rewards as a graph: the counterpart of `rewards` and `option_scores.by_reward`.

Each known option has a lane of its own. Rewards are from 0 to 1.
"""

from typing import NamedTuple

from cbr.export import chances, top_k, voting
from cbr.export.contents import Contents
from cbr.export.float32 import STEP
from cbr.export.options import Options, Scores, best_by, leading
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, constant, int64, maximum, minimum, op, ratio, where
from cbr.export.top_k import BARRED
from cbr.reuse.beliefs import PRIOR
from cbr.reuse.rewards import FAINT

_TIE = 5e-13  # The engine rounds to 12 decimals.


class Estimates(NamedTuple):
    """Each has the axes of the batch and the lanes, and a last one of length 1."""

    leads: Tensor
    """The mean less a half, which keeps its digits where next to nothing is known."""
    wins: Tensor
    losses: Tensor
    counts: Tensor
    """1 if the option's outcomes are near enough to count."""
    scatter: Tensor
    cases: Tensor
    """With these two, the outcomes can show that they vary less than a coin's."""


def count(weight: Tensor, nearest: Tensor) -> Tensor:
    """The opposite of `is_faint`. `nearest` is the best score of any legal case."""
    return ((weight >= nearest * (FAINT - 8 * STEP)) & (weight > 0)).floats()


def scatter(wins: Tensor, outcomes: Tensor) -> Tensor:
    """The cases' squared distances from their mean reward, each times its count of outcomes."""
    mean = ratio(wins.sum(-1), outcomes.sum(-1))
    return ratio((wins - mean * outcomes) ** 2, outcomes).sum(-1)


def by_vote(
    contents: Contents, scan: Scan, losses: Tensor, options: Options, nearest: Tensor
) -> Estimates:
    reuse, experience = contents.schema.reuse_settings, options.experience
    k = contents.at_most(contents.ranking.k)
    depth = contents.pool if experience.faded else k
    top = top_k.nearest(scan, losses + options.rated_lanes, depth)
    scores, tallies = top.scores, experience.faded or experience.recorded
    wins, outcomes = top.of(tallies.wins), top.of(tallies.outcomes)
    if experience.faded:
        freshness = outcomes / maximum(top.of(experience.recorded.outcomes), 1)
        worths = voting.vote_weights(reuse, scores) * freshness
        last = top_k.kth_largest(worths, k) * (1 - voting.tolerance(reuse)) - _TIE
        scores *= (worths >= last).floats()
    weights = voting.vote_weights(reuse, scores) * scores.max(-1) ** min(reuse.sharpness, 1)
    won, tried = (weights * wins).sum(-1), (weights * outcomes).sum(-1)
    present = (scores > 0).floats()
    return Estimates(
        leads=(won - tried * 0.5) / (tried + 2 * PRIOR),
        wins=won,
        losses=maximum(tried - won, 0),
        counts=count((top.scores * top.of(experience.recorded.outcomes)).sum(-1), nearest),
        scatter=scatter(wins * present, outcomes * present),
        cases=present.sum(-1),
    )


def scores(
    contents: Contents, found: Estimates, options: Options, near: Tensor, support: Tensor
) -> Scores:
    """`near` is 1 for each legal option with any case like the query."""

    def by_option(tensor: Tensor) -> Tensor:
        return options.widened((tensor * found.counts).squeeze(-1)) * options.legal

    wins, losses, leads = map(by_option, (found.wins, found.losses, found.leads))
    tried = (wins + losses > 0).floats()
    sizes = (wins + losses + 2 * PRIOR) * tried
    believed = (wins + PRIOR) / (wins + losses + 2 * PRIOR)
    variance = ratio((sizes * believed * (1 - believed)).sum(1), sizes.sum(1))
    squares, freedom = by_option(found.scatter).sum(1), by_option(found.cases - 1).sum(1)
    variance = minimum(variance, (squares + 2 * variance) / (freedom + 2))
    variance = where(variance > 0, variance, 0.25)
    units = contents.rewards
    tolerance = voting.tolerance(contents.schema.reuse_settings)
    evidence = minimum((wins + losses).max(1), 1)
    return Scores(
        figures=(leads + 0.5) * options.legal * near.max(1) * (units.best - units.worst)
        + units.worst,
        best=best_by(leading(leads, near, tolerance * evidence + _TIE), tolerance, support),
        near=near,
        chances=chances.of_being_best(wins, losses, variance, options.legal, contents.known),
        wins=wins,
        losses=losses,
        by_reward=constant([[1]]),
    )


def are_near(
    contents: Contents, scan: Scan, losses: Tensor, outcomes: Tensor, tried: Tensor
) -> Tensor:
    """For each query, what `NearbyOutcomes.are_near` gives. `losses` is the lane of legal cases.

    `tried` says for each solution how many cases have outcomes.
    """
    rated = (outcomes > 0).floats()
    worth = maximum(top_k.kth_largest(op("Pad", tried, int64([0, 2])), 2), contents.ranking.k)
    near = top_k.within(scan, losses, (losses + (BARRED - rated * BARRED)).min(2)).squeeze(1)
    rivals = near @ (1 - rated).unsqueeze(1)
    return (rivals < maximum(near @ outcomes.unsqueeze(1), 1) * worth) & (rated.max(0) > 0)
