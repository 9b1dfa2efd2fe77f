"""What tuning learns from: each distinct problem once, with what is to be predicted of it."""

import functools

import attrs
import numpy as np

from cbr.core.arrays import Floats, Mask, Rows, numbered, sums_by
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.learning.examples import Examples
from cbr.reuse import solutions
from cbr.reuse.costs import Costs
from cbr.reuse.kriging import log_scale
from cbr.reuse.plans import precedents

_MOST_CLASSES = 100
_PRIOR_CASES = 5  # A small partition's mean is drawn to the overall mean, as by so many cases.


@attrs.frozen(eq=False)
class TrainingSet:
    table: Table
    truths: Floats
    """A row for each problem: its standardised number or reward, or its share of each class."""
    means: Floats
    """The same for the problem's whole stratum."""
    counts: Floats
    """How many observations each problem is."""
    weights: Floats
    """How much each problem's error matters, 1 on average."""
    strata: Rows
    """Only problems of one stratum inform each other: a partition, or one option within it."""
    groups: Rows
    """Problems of one group are held out together."""

    @property
    def size(self) -> int:
        return self.table.size

    @functools.cached_property
    def centred(self) -> Floats:
        return self.truths - self.means

    def same_stratum(self, rows: Rows) -> Mask | None:
        """For each two of the rows, whether they share a stratum. None if all do."""
        strata = self.strata[rows]
        return None if (strata == strata[0]).all() else strata[:, None] == strata

    def same_group(self, rows: Rows) -> Mask | None:
        """For each two of the rows, whether they share a group. None if no two do."""
        groups = self.groups[rows]
        return None if len(np.unique(groups)) == len(rows) else groups[:, None] == groups


def usable_rows(examples: Examples) -> Rows:
    """The cases that have what is to be predicted."""
    if examples.rewarded:
        return np.flatnonzero(examples.table.derived(case_outcomes.reward_totals)[1])
    return np.arange(examples.table.size)


def truths(examples: Examples, rows: Rows) -> Floats:
    """A row for each case: its reward, its number, its plan's profile, or a 1 for its class.

    The classes are in order of frequency, and the last column may stand for all the rarest.
    """
    if examples.rewarded:
        return case_outcomes.mean_rewards(examples.table, rows)[:, None]
    if examples.numeric:
        return examples.targets[rows, None]
    if examples.table.schema.has_plans:
        return precedents.profiles(examples.table, rows)
    codes = examples.targets[rows].astype(np.intp)
    ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    ranks = np.minimum(ranks, _MOST_CLASSES - 1)[codes]
    return np.eye(ranks.max() + 1)[ranks]


def _stakes(examples: Examples, rows: Rows, costs: Costs | None) -> Floats:
    """What an error would cost in each case, where the most is 1."""
    if not costs:
        return np.ones(len(rows))
    labels = solutions.labels(examples.table)
    stakes = np.array(
        [max(costs(truth, x) for x in labels) - costs(truth, truth) for truth in labels]
    )
    shares: Floats = np.maximum(stakes / (stakes.max() or 1), 1e-3)
    return shares[examples.targets[rows].astype(np.intp)]


def _standardised(column: Floats) -> Floats:
    column = column / (np.abs(column).max() or 1)  # Or squares could overflow.
    scaled: Floats = (column - column.mean()) / (column.std() or 1)
    return scaled


def draw(
    examples: Examples, costs: Costs | None, most: int, seed: int, log_offset: float | None = None
) -> TrainingSet:
    """A training set of at most `most` problems, in a random order."""
    table = examples.table
    problems = examples.problems
    strata = numbered(table.partitions)
    counts = table.counts
    usable = usable_rows(examples)
    if examples.rewarded:  # Each option's rewards are learned apart from the others'.
        counts = table.derived(case_outcomes.reward_totals)[1]
        options = examples.targets.tolist()
        strata = numbered(zip(strata.tolist(), options, strict=True))
        problems = numbered(zip(problems.tolist(), options, strict=True))

    # Shuffle the problems, and keep the first `most`. Each is represented by its first case.
    ranks = np.random.default_rng(seed).permutation(problems.max() + 1)[problems[usable]]
    _, first, problem_of = np.unique(ranks, return_index=True, return_inverse=True)
    representatives = usable[first[:most]]
    kept = problem_of < most
    rows = usable[kept]

    # Sum the cases of each problem.
    found = truths(examples, rows)
    if examples.numeric or examples.rewarded:
        found = _standardised(log_scale.logs(found, log_offset) if log_offset else found)
    columns = np.column_stack([np.ones(len(rows)), _stakes(examples, rows, costs), found])
    sums = sums_by(problem_of[kept], counts[rows, None] * columns)
    totals = sums[:, :1]
    stake_sums = sums[:, 1]
    truth_sums = sums[:, 2:]

    strata = numbered(strata[representatives].tolist())
    overall = truth_sums.sum(0) / totals.sum()
    means = (sums_by(strata, truth_sums) + _PRIOR_CASES * overall) / (
        sums_by(strata, totals) + _PRIOR_CASES
    )
    # Repeats of one problem are worth more than one case, and less than two different ones.
    weights = stake_sums / (totals[:, 0] + 1)
    return TrainingSet(
        table=Table.of(table.schema, table.points(representatives.tolist())),
        truths=truth_sums / totals,
        means=means[strata],
        counts=totals[:, 0],
        weights=weights / weights.mean(),
        strata=strata,
        groups=examples.groups[representatives],
    )
