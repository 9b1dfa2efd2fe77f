"""Which experiences are tested, and which may answer for them: at random, or by time."""

import random
from typing import Self

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.arrays import Mask, Rows
from cbr.core.warnings import warn
from cbr.errors import InputError, show
from cbr.learning.examples import Examples

OFTEN = 5
"""A problem seen so often is likely to be asked again, and not to be new."""
_SPLIT = validation.choice("time", "random")
_REWARD_FOLDS = 20
_LEAST_TESTED = 0.25  # With groups, a split by time must leave this share of the cases to test.


@attrs.frozen(eq=False, kw_only=True)
class Split:
    """Each array has an item for each entry of the timeline."""

    method: str
    folds: Rows
    """By time, each distinct time is a fold."""
    stages: Rows
    """The folds of one stage share a tuning."""
    tested: Mask
    known_from: Rows | None = None
    """By time, the first fold that may use the entry. At random, every other fold may."""

    def answering(self, fold: int) -> Mask:
        """The entries from which a fold is answered."""
        found: Mask = self.folds != fold if self.known_from is None else self.known_from <= fold
        return found

    def limited(self, examples: Examples, limit: int | None) -> Self:
        """Only the folds that it takes to test so many cases: by time, the latest."""
        if limit is None:
            return self
        ranks = self.folds if self.known_from is None else -self.folds
        asked = np.unique(np.stack([ranks, examples.timeline.rows])[:, self.tested], axis=1)[0]
        if limit >= len(asked):
            return self
        return attrs.evolve(self, tested=self.tested & (ranks <= asked[limit - 1]))

    def sampled(self, among: Mask, most: int, seed: int) -> Self:
        """Only so many entries, drawn from those."""
        chosen = np.random.default_rng(seed).permutation(np.flatnonzero(self.tested & among))[:most]
        return attrs.evolve(self, tested=np.isin(np.arange(len(among)), chosen))


def is_by_time(examples: Examples, split: object) -> bool:
    """By default it is, wherever the cases have times that differ."""
    if split is not None and validation.check(split, _SPLIT, "split") == "random":
        return False
    found = _by_time(examples, 1)
    fault = found if isinstance(found, str) else None
    if fault and split:
        raise InputError(f'split is "time", but {fault}.')
    if fault and examples.table.schema.time:
        warn(f"The cases were split at random and not by time, because {fault}.")
    return not fault


def _balanced_folds(groups: Rows, count: int, seed: int) -> Rows:
    """The largest groups go first, each to the fold that is then smallest."""
    sizes = np.bincount(groups)
    order = np.flatnonzero(sizes).tolist()
    if len(order) < count:
        raise InputError(
            f"There are {len(order)} distinct cases or groups, too few for {count} folds. "
            "Give more cases, or ask for fewer folds."
        )
    random.Random(seed).shuffle(order)
    filled = np.zeros(count)
    fold_of = np.zeros(len(sizes), np.intp)
    for group in sorted(order, key=lambda group: -sizes[group]):
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[groups]


def at_random(examples: Examples, count: int | None, seed: int) -> Split:
    """Into so many folds, or with None, a fold for each group."""
    by_row = examples.groups if count is None else _balanced_folds(examples.groups, count, seed)
    folds = by_row[examples.timeline.rows]
    method = "leave-one-out" if count is None else f"{count}-fold"
    return Split(method=method, folds=folds, stages=folds, tested=np.ones(len(folds), bool))


def independent_parts(examples: Examples) -> Rows:
    """For each entry its entity if some cases share one, or else its experience."""
    timeline, entities = examples.timeline, examples.entities
    are_shared = len(np.unique(entities)) < len(entities)
    return entities[timeline.rows] if are_shared else timeline.experiences


def for_rewards(examples: Examples, count: int | None, seed: int) -> Split | None:
    """The random split on which a reward is estimated, or None if that of the accuracy will do.

    Leaving one out will not: between close options, taking out a win turns the advice against it.
    And where most problems recur, so will queries. Each try is then held out apart from the other
    tries of its problem, from which live advice would learn as well.
    """
    timeline = examples.timeline
    seen = np.bincount(examples.problems[timeline.rows], timeline.counts)
    if 2 * seen[seen >= OFTEN].sum() > seen.sum():
        parts = independent_parts(examples)
    elif count is None:
        parts = examples.groups[timeline.rows]
    else:
        return None
    count = min(count or _REWARD_FOLDS, len(np.unique(parts)))
    folds = _balanced_folds(parts, count, seed)
    return Split(method=f"{count}-fold", folds=folds, stages=folds, tested=folds >= 0)


def _by_time(examples: Examples, stages: int) -> Split | str:
    """The split, or else why there can be none."""
    field, timeline = examples.table.schema.time, examples.timeline
    if not field:
        return 'the schema has no time. Add time = "your_field" to it'
    has_time = ~np.isnan(timeline.times)
    moments = np.unique(timeline.times[has_time])
    if not len(moments):
        return f"no case has a {show(field)}"
    if len(moments) == 1:
        return f"every case has the same {show(field)}, so none is earlier than another"
    folds = np.where(has_time, moments.searchsorted(timeline.times), -1)
    recorded = timeline.times if is_backfilled(examples) else timeline.recorded
    known_from = np.where(has_time, moments.searchsorted(recorded, "right"), 0)
    # An entity's cases become known together, with the last of them.
    parts = independent_parts(examples)
    last_of_part = np.zeros(parts.max() + 1, np.intp)
    np.maximum.at(last_of_part, parts, folds + 1)
    known_from = np.maximum(known_from, last_of_part[parts])
    # A merged experience would be asked with the features of the case that took it in, and that
    # case was chosen for having the same solution.
    tested = has_time & ~timeline.merged & (folds >= known_from.min())
    if examples.group and np.count_nonzero(tested) < _LEAST_TESTED * np.count_nonzero(has_time):
        return (
            f"nearly every {show(examples.group)} goes on until the last cases, so few can answer "
            "for a later one"
        )
    if not tested.any():
        return "no case is later than another, but for those that were merged"
    earlier = np.sort(folds[has_time]).searchsorted(folds)
    return Split(
        method="by time",
        folds=folds,
        stages=earlier * stages // np.count_nonzero(has_time),
        tested=tested,
        known_from=known_from,
    )


def by_time(examples: Examples, stages: int = 1) -> Split | None:
    """Each experience is answered from what was known before it. None if that cannot be done."""
    found = _by_time(examples, stages)
    return None if isinstance(found, str) else found


def is_backfilled(examples: Examples) -> bool:
    """Whether most outcomes were recorded after the last case, which tells nothing of delays."""
    timeline = examples.timeline
    late = timeline.outcomes @ (timeline.recorded > np.fmax.reduce(timeline.times))
    return bool(2 * late > timeline.outcomes.sum())


def newest(examples: Examples, share: float) -> Mask:
    """The entries of the latest experiences, which are about this share of them."""
    times = examples.timeline.times
    found: Mask = times >= np.nanquantile(times, 1 - share, method="higher")
    return found
