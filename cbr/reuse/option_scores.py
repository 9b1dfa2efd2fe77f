"""The options for a categorical solution, from best to worst: by vote, by kriging or by reward."""

from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np

from cbr.core.paths import value_at
from cbr.retrieval.result import matches
from cbr.retrieval.scoring.scorer import Scorer
from cbr.reuse import calibration, kriging, rewards, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.reuse.rewards import UNKNOWN, Belief, RewardEstimate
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
    supports: dict[str, float] = msgspec.field(default_factory=dict)
    """Where a solution may have some without a case nearby."""


def by_vote(
    scorer: Scorer, legal: Collection[str] | None, summary: SolutionSummary
) -> OptionScores:
    table, schema = scorer.table, scorer.table.schema
    top = voting.nearest(scorer, scorer.query.ranking.k, solutions.among(table, legal))
    if not len(top.rows):
        return OptionScores()
    vote, choices = voting.Vote(scorer, top), legal or summary.seen
    voters, total, smoothing = (
        vote.voters,
        vote.total,
        schema.reuse_settings.smoothing,
    )
    chances = dict.fromkeys(choices, voting.confidence(0.0, voters, len(choices), smoothing))
    beliefs = {}
    for label, (share, _) in vote.shares.items():
        chances[label] = voting.confidence(share, voters, len(choices), smoothing)
        beliefs[label] = Belief(share * total, (1 - share) * total)
    return OptionScores(vote.options(), beliefs, chances, vote.attribution)


def by_kriging(
    scorer: Scorer,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    frequencies: Mapping[str, float],
) -> OptionScores:
    """`frequencies` are those of the cases that have a say."""
    table, query = scorer.table, scorer.query
    labels = sorted(legal or summary.labels)
    seen = np.array([frequencies.get(label, 0) for label in labels])
    if np.count_nonzero(seen) < 2:
        return by_vote(scorer, legal, summary)
    top = voting.nearest(scorer, kriging.neighbours(query), solutions.among(table, legal))
    if not len(top.rows):
        return OptionScores()
    fit = kriging.Kriging(scorer, top, table.counts[top.rows])
    top, prior = fit.top, seen / seen.sum()
    places, names = {label: at for at, label in enumerate(labels)}, solutions.labels(table)
    own = np.array([places[names[int(code)]] for code in table.role("solution")[top.rows].tolist()])
    scores = prior * (1 - fit.influences.sum()) + np.bincount(own, fit.influences, len(labels))
    support = calibration.supports(scores)
    temperature = table.schema.reuse_settings.temperature
    if temperature is None or fit.asked < 0.8:  # A tuned one holds for queries like whole cases.
        truths, guesses, _ = fit.held_out((own[:, None] == np.arange(len(labels))) - prior)
        temperature = calibration.temperature(
            calibration.supports(guesses + prior), truths + prior, seen.sum()
        )
    chances = calibration.probabilities(support, temperature, seen.sum()).tolist()
    most, cases = max(query.ranking.k, voting.EVIDENCE), np.bincount(own, minlength=len(labels))
    listed = np.argsort(own, kind="stable")
    listed = listed[np.arange(len(own)) - (cases.cumsum() - cases)[own[listed]] < most]
    evidence = matches(scorer, top.part(listed))
    ends = [0, *np.minimum(cases, most).cumsum().tolist()]
    options: dict[str, Option] = {}
    for at in np.lexsort((-cases, -support.round(12))).tolist():
        if cases[at] or (support[at] and seen[at] and not options):
            found = evidence[ends[at] : ends[at + 1]]
            spelled = value_at(found[0].case, table.schema.solution) if found else None
            solution = solutions.display_value(table, labels[at]) if spelled is None else spelled
            options[labels[at]] = Option(solution, float(support[at]), None, int(cases[at]), found)
    voters = 1 / (fit.variance + fit.noise / fit.counts.sum())
    shares = dict(zip(labels, support.tolist(), strict=True))
    beliefs = {x: Belief(shares[x] * voters, (1 - shares[x]) * voters) for x in options}

    def attribution(label: str) -> Attribution | None:
        if (at := places.get(label)) is None:
            return None
        terms = fit.influences * ((own == at) - prior[at])
        return Attribution.of(table, top.rows, terms, prior[at]).bounded(scores[at], support[at])

    found_chances = dict(zip(labels, chances, strict=True))
    return OptionScores(options, beliefs, found_chances, attribution, "kriged influence", shares)


def by_reward(
    scorer: Scorer,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    judge: Callable[[str, float], RewardEstimate],
) -> OptionScores:
    """`judge` takes a label, and the best score of any legal case."""
    table = scorer.table
    top = voting.nearest(scorer, scorer.query.ranking.k, solutions.among(table, legal))
    vote = voting.Vote(scorer, top)
    shares, nearest = {label: share for label, (share, _) in vote.shares.items()}, vote.best
    options, estimates = {}, {}
    for label in sorted(summary.labels if legal is None else summary.labels & legal):
        if len((estimate := judge(label, nearest)).top.rows):
            estimates[label] = estimate
            expected = table.schema.rewards.in_units(estimate.belief.mean)
            options[label] = voting.option(scorer, estimate.top, shares.get(label, 0.0), expected)
    beliefs = {label: each.belief for label, each in estimates.items()}
    ranked = sorted(
        options, key=lambda x: (-round(beliefs[x].mean, 12), -round(options[x].support, 12))
    )
    rivals = dict.fromkeys(legal or (), UNKNOWN) | beliefs
    if len(rivals) < 2:
        chances = {label: belief.chance_above(UNKNOWN) for label, belief in rivals.items()}
    else:
        records = [(x.wins, x.wins + max(x.losses, 0)) for x in rivals.values()]
        found = calibration.chances_of_best(records, rewards.variance(estimates.values()))
        chances = dict(zip(rivals, found, strict=True))
    return OptionScores(
        {label: options[label] for label in ranked},
        beliefs,
        chances,
        lambda label: (estimates.get(label) or RewardEstimate.blank(top)).attribution(table),
    )
