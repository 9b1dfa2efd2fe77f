"""The options for a categorical solution, from best to worst: by vote, by kriging or by reward."""

import itertools
from collections.abc import Callable, Collection, Mapping

import msgspec
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.paths import value_at
from cbr.retrieval.matching import matches
from cbr.retrieval.result import Match
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.scoring.top_k import TIE_SCALE, TopK
from cbr.reuse import best_option, calibration, kriging, rewards, solutions, voting
from cbr.reuse.advice import Option
from cbr.reuse.attributions import Attribution
from cbr.reuse.beliefs import UNKNOWN, Belief
from cbr.reuse.rewards import RewardEstimate
from cbr.reuse.solutions import SolutionSummary

_WHOLE_QUERY = 0.8  # The share of the weight from which a query is like a whole case.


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


def by_kriging(
    scorer: Scorer,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    frequencies: Mapping[str, float],
) -> OptionScores:
    """`frequencies` are those of the cases that pass `where`."""
    table, query = scorer.table, scorer.query
    labels = sorted(legal or summary.labels)
    seen = [frequencies.get(label, 0) for label in labels]
    if len(seen) - seen.count(0) < 2:
        return by_vote(scorer, legal, summary)
    top = voting.nearest(scorer, kriging.neighbours(query), solutions.among(table, legal))
    if not len(top.rows):
        return OptionScores()
    fit = kriging.Kriging(scorer, top, table.counts[top.rows])
    experiences = sum(seen)
    prior = np.array([count / experiences for count in seen])
    places = {label: at for at, label in enumerate(labels)}
    names = solutions.labels(table)
    by_code = np.array([places.get(name, -1) for name in names])
    classes = by_code[table.role("solution")[fit.top.rows].astype(np.intp)]  # As places in labels.

    scores = prior * (1 - voting.total(fit.influences)) + np.bincount(
        classes, fit.influences, len(labels)
    )
    support = calibration.supports(scores)
    temperature = table.schema.reuse_settings.temperature
    if temperature is None or fit.asked < _WHOLE_QUERY:  # A tuned one holds for whole cases only.
        temperature = _fitted_temperature(fit, classes, prior, experiences)
    chances = calibration.probabilities(support, temperature, experiences).tolist()

    options: dict[str, Option] = {}
    cases = np.bincount(classes, minlength=len(labels))
    evidence = _evidence_by_class(scorer, fit.top, classes, cases)
    listed, nearby = support.tolist(), cases.tolist()
    for at in sorted(
        range(len(labels)), key=lambda at: (-round(listed[at] * TIE_SCALE), -nearby[at])
    ):
        # A class with no case nearby is listed only if it leads.
        if nearby[at] or (listed[at] and seen[at] and not options):
            found = evidence(at)
            if found:
                solution = value_at(found[0].case, table.schema.solution)
            else:
                solution = solutions.display_value(table, labels[at])
            options[labels[at]] = Option(solution, listed[at], None, nearby[at], found)
    voters = 1 / (fit.variance + fit.noise / voting.total(fit.counts))
    shares = dict(zip(labels, listed, strict=True))
    beliefs = {x: Belief(shares[x] * voters, (1 - shares[x]) * voters) for x in options}

    def attribution(label: str) -> Attribution | None:
        if (at := places.get(label)) is None:
            return None
        terms = fit.influences * ((classes == at) - prior[at])
        unbounded = Attribution.of(table, fit.top.rows, terms, prior[at])
        return unbounded.bounded(scores[at], support[at])

    return OptionScores(
        options=options,
        beliefs=beliefs,
        chances=dict(zip(labels, chances, strict=True)),
        attribution=attribution,
        what="kriged influence",
        supports=shares,
    )


def _fitted_temperature(fit: kriging.Kriging, classes: Rows, prior: Floats, count: float) -> float:
    """The temperature that best predicts each neighbour's class from the others."""
    held_out = fit.held_out((classes[:, None] == np.arange(len(prior))) - prior)
    support = calibration.supports(held_out.guesses + prior)
    return calibration.temperature(support, held_out.truths + prior, count)


def _evidence_by_class(
    scorer: Scorer, top: TopK, classes: Rows, cases: Rows
) -> Callable[[int], list[Match]]:
    """From a class's place to its best matches. All are made in one call, which is quickest."""
    most = voting.most_evidence(scorer.query)
    by_class = classes.argsort(kind="stable")
    if len(classes) > most:
        ranks = np.arange(len(classes)) - (cases.cumsum() - cases)[classes[by_class]]
        by_class = by_class[ranks < most]
    found = matches(scorer, top.part(by_class))
    ends = [0, *itertools.accumulate([min(count, most) for count in cases.tolist()])]
    return lambda at: found[ends[at] : ends[at + 1]]


def by_reward(
    scorer: Scorer,
    legal: Collection[str] | None,
    summary: SolutionSummary,
    estimate_of: Callable[[str, float], RewardEstimate],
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
        found = best_option.chances(records, rewards.variance(estimates.values()))
        chances = dict(zip(rivals, found, strict=True))
    return OptionScores(
        {label: options[label] for label in ranked},
        beliefs,
        chances,
        lambda label: (estimates.get(label) or RewardEstimate.blank(top)).attribution(table),
    )
