"""The options for a categorical solution, from best to worst: by vote or by reward."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import best_option, rewards, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import UNKNOWN, Belief
from cbr.reuse.rewards import RewardEstimate
from cbr.reuse.solutions import SolutionSummary


class OptionScores(msgspec.Struct, frozen=True, eq=False):
    """Each mapping is by label."""

    options: dict[str, Option] = msgspec.field(default_factory=dict)
    """Those that have cases here, the best first."""
    beliefs: dict[str, Belief] = msgspec.field(default_factory=dict)
    chances: dict[str, float] = msgspec.field(default_factory=dict)
    """Of every solution that might be the right one, or with rewards, the best."""
    attribution: Callable[[str], Attribution | None] = lambda _: None
    what: str = "votes"
    """What an option's support is a share of, for the reason's sentence."""
    supports: dict[str, float] = msgspec.field(default_factory=dict)
    """Set if a solution may have support without a case nearby."""
    remote: Sequence[str] = ()
    """The options that were compared by kriged rewards, and have no outcomes near the query."""


def by_vote(
    scorer: Scorer, legal: Collection[str] | None, summary: SolutionSummary
) -> OptionScores:
    table, schema = scorer.table, scorer.table.schema
    top = voting.nearest(scorer, scorer.query.ranking.k, solutions.among(table, legal))
    if not len(top.rows):
        return OptionScores()
    vote = voting.Vote(scorer, top)
    voters, total = vote.voters, vote.total
    choices, smoothing = legal or summary.seen, schema.reuse_settings.smoothing
    chances = dict.fromkeys(choices, voting.confidence(0.0, voters, len(choices), smoothing))
    beliefs = {}
    for label, (share, _) in vote.shares.items():
        chances[label] = voting.confidence(share, voters, len(choices), smoothing)
        beliefs[label] = Belief(share * total, (1 - share) * total)
    return OptionScores(vote.options(), beliefs, chances, vote.attribution)


def by_reward(
    scorer: Scorer,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    estimate_of: Callable[[str, float], RewardEstimate],
    *,
    kriged: bool = False,
) -> OptionScores:
    """`estimate_of` takes a label, and the best score of any legal case."""
    table = scorer.table
    top = voting.nearest(scorer, scorer.query.ranking.k, solutions.among(table, legal))
    vote = voting.Vote(scorer, top)
    shares = {label: share for label, (share, _) in vote.shares.items()}
    options, estimates = {}, {}
    for label in sorted(summary.labels if legal is None else summary.labels & legal):
        estimate = estimate_of(label, vote.best_score)
        if len(estimate.top.rows):
            estimates[label] = estimate
            expected = table.rewards.in_units(estimate.mean)
            options[label] = voting.option(scorer, estimate.top, shares.get(label, 0.0), expected)
    beliefs = {label: each.belief for label, each in estimates.items()}
    ranked = sorted(
        options, key=lambda x: (-round(estimates[x].mean, 12), -round(options[x].support, 12))
    )
    rivals = dict.fromkeys(legal or (sorted(summary.labels) if kriged else ()), UNKNOWN) | beliefs
    if len(rivals) < 2:
        chances = {label: belief.chance_above(UNKNOWN) for label, belief in rivals.items()}
    else:
        records = [(x.wins, x.wins + max(x.losses, 0)) for x in rivals.values()]
        found = best_option.chances(records, rewards.variance(estimates.values()))
        chances = dict(zip(rivals, found, strict=True))
    remote = [x for x in rivals if kriged and (x not in estimates or estimates[x].is_remote)]
    return OptionScores(
        {label: options[label] for label in ranked},
        beliefs,
        chances,
        lambda label: (estimates.get(label) or RewardEstimate.blank(top)).attribution(table),
        remote=remote,
    )
