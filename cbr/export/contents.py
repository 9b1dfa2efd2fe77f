"""What a model is made from, gathered from the engine as plain arrays."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import attrs

from cbr.core.arrays import Floats
from cbr.export.game import Game
from cbr.export.layout import Slot
from cbr.export.novelty import Sample
from cbr.export.rule_fields import Field
from cbr.query.query import FeatureSet, Query
from cbr.reuse.kriging import fitting, model
from cbr.reuse.kriging.statistics import Statistics, Target
from cbr.reuse.nearby_outcomes import NearbyOutcomes
from cbr.reuse.solutions import SolutionSummary
from cbr.schema.ranking import Ranking
from cbr.schema.reuse import RewardRange
from cbr.schema.schema import Schema

Advises = Literal["support", "reward", "estimate"]
_LEARNED = 100_000  # The observations that a model which learns allows for, beyond its own.


@attrs.frozen(kw_only=True)
class Contents:
    """Each array has a column for each case, in the order of the ids."""

    query: Query
    """One with every feature that the model holds."""
    slots: Sequence[Slot]
    condition_fields: Sequence[Field | None] = ()
    """For each condition of each rule. None for one on the `identity`."""
    identity: Mapping[str, Any]
    columns: Floats
    roundings: dict[Slot, float]
    learning: bool
    """Whether the cases are inputs, to which the host may add, in place of constants."""
    advises: Advises | None
    labels: Sequence[str]
    """Of the solutions, in the order that settles the engine's ties."""
    experience: Floats
    """A row for the solution, and one for each of the `Tallies`."""
    faded: Floats | None = None
    summary: SolutionSummary = attrs.field(factory=SolutionSummary)
    rewards: RewardRange
    costs: Floats | None = None
    """By truth and advice."""
    sample: Sample | None = None
    game: Game | None = None
    kriges: Collection[Target] = ()
    statistics: Mapping[Target, Statistics] = attrs.field(factory=dict)
    draws: Floats | None = None
    """From 0 to 1, the order in which tied cases are sampled."""
    last_dates: Mapping[int, float] = attrs.field(factory=dict)
    """By column, where a query's date is held."""

    @property
    def schema(self) -> Schema:
        return self.query.schema

    @property
    def ranking(self) -> Ranking:
        return self.query.ranking

    @property
    def features(self) -> FeatureSet:
        return self.query.feature_set

    @property
    def is_weighted(self) -> bool:
        return model.is_weighted(self.query)

    @property
    def known(self) -> int | None:
        """How many solutions there are, unless the host may add some."""
        return None if self.learning else len(self.labels)

    @property
    def by_reward(self) -> bool:
        return self.advises == "reward"

    @property
    def has_outcomes(self) -> bool:
        return self.summary.rated or bool(self.learning and self.schema.outcome)

    @property
    def partly_rated(self) -> bool:
        """Whether there may be queries near which too few cases have outcomes."""
        return self.learning or NearbyOutcomes.of(self.query, self.summary) is not None

    @property
    def falls_back(self) -> bool:
        """Whether the options' overall record decides where there is no precedent."""
        return fitting.applies(self.query) and not self.ranking.minimums

    @property
    def most_observations(self) -> float:
        _, seen, _, outcomes = self.experience
        return float(max(seen.sum(), outcomes.sum())) + self.learning * _LEARNED

    def at_most(self, count: int) -> int:
        """So many cases, or all. A model that learns has blank ones to spare."""
        return count if self.learning else min(count, self.columns.shape[1])

    @property
    def pool(self) -> int:
        """How many of the nearest cases the fresh ones are picked from."""
        return self.at_most(self.ranking.pool)

    def neighbours(self, target: Target) -> int:
        return self.at_most(fitting.neighbours(self.query, target))
