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
from cbr.reuse.plans import precedents

_MOST_CLASSES = 100
_PRIOR_CASES = 5  # A small partition's mean is drawn to that of all by so many.


@attrs.frozen(eq=False)
class Sample:
    table: Table
    truths: Floats
    """A row for each problem: its standardised amount or reward, or its share of each class."""
    means: Floats
    """The same for the problem's whole stratum."""
    counts: Floats
    """How many observations each problem is."""
    weights: Floats
    """How much each problem's error matters, 1 on average."""
    strata: Rows
    """Only problems of one stratum inform each other: a partition, or one option within it."""
    groups: Rows

    @property
    def size(self) -> int:
        return self.table.size

    @functools.cached_property
    def centred(self) -> Floats:
        return self.truths - self.means

    def related(self, rows: Rows) -> tuple[Mask | None, Mask | None]:
        """Which two share a stratum, or None if all do; and a group, or None if none do."""
        strata, groups = self.strata[rows], self.groups[rows]
        return (
            None if (strata == strata[0]).all() else strata[:, None] == strata,
            None if len(np.unique(groups)) == len(rows) else groups[:, None] == groups,
        )


def _classes(examples: Examples, rows: Rows, costs: Costs | None) -> tuple[Floats, Floats]:
    """One-hot columns, the last of which may stand for all the rarest; and each case's stakes."""
    codes, labels = examples.targets[rows].astype(np.intp), solutions.labels(examples.table)
    counts = np.bincount(codes, minlength=len(labels))
    ranks = np.minimum(np.argsort(np.argsort(-counts, kind="stable")), _MOST_CLASSES - 1)[codes]
    stakes = np.ones(len(labels))
    if costs:
        stakes[:] = [max(costs(truth, x) for x in labels) - costs(truth, truth) for truth in labels]
    return np.eye(ranks.max() + 1)[ranks], np.maximum(stakes / (stakes.max() or 1), 1e-3)[codes]


def draw(examples: Examples, costs: Costs | None, most: int, seed: int) -> Sample:
    """Of at most so many problems, in a random order."""
    table, problems = examples.table, examples.twins
    strata, counts, usable = numbered(table.partitions), table.counts, np.arange(table.size)
    if examples.rewarded:
        wins, counts = table.derived(case_outcomes.reward_totals)
        options, usable = examples.targets.tolist(), np.flatnonzero(counts)
        strata, problems = (
            numbered(zip(each.tolist(), options, strict=True)) for each in (strata, problems)
        )
    ranks = np.random.default_rng(seed).permutation(problems.max() + 1)[problems[usable]]
    _, first, owners = np.unique(ranks, return_index=True, return_inverse=True)
    leaders, rows, owners = usable[first[:most]], usable[owners < most], owners[owners < most]
    if examples.rewarded or examples.numeric:
        amounts = wins[rows] / counts[rows] if examples.rewarded else examples.targets[rows]
        amounts = amounts / (np.abs(amounts).max() or 1)  # Or squares could overflow.
        truths = (amounts - amounts.mean())[:, None] / (amounts.std() or 1)
        stakes = np.ones(len(rows))
    elif table.schema.has_plans:
        truths, stakes = precedents.profiles(table, rows), np.ones(len(rows))
    else:
        truths, stakes = _classes(examples, rows, costs)
    seen = counts[rows, None]
    sums = sums_by(owners, seen * np.column_stack([np.ones(len(rows)), stakes, truths]))
    totals, strata = sums[:, :1], numbered(strata[leaders].tolist())
    overall = sums[:, 2:].sum(0) / totals.sum()
    means = (sums_by(strata, sums[:, 2:]) + _PRIOR_CASES * overall) / (
        sums_by(strata, totals) + _PRIOR_CASES
    )
    # Repeats of one problem are worth more than one case, and less than two different ones.
    weights = sums[:, 1] / (totals[:, 0] + 1)
    return Sample(
        Table.of(table.schema, table.points(leaders.tolist())),
        sums[:, 2:] / totals,
        means[strata],
        totals[:, 0],
        weights / weights.mean(),
        strata,
        examples.groups[leaders],
    )
