"""What a caller allows advice to choose from, and how freely."""

import functools
import random
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from cbr.core import limits, records, validation, values
from cbr.core.repeat_counter import RepeatCounter
from cbr.errors import InputError, ValidationError, show
from cbr.query.query import Query
from cbr.reuse.beliefs import Belief
from cbr.reuse.costs import Costs
from cbr.schema import solution_labels
from cbr.schema.reuse import ReuseSettings
from cbr.schema.rules import Legal
from cbr.schema.schema import Schema


def _listed(given: Iterable[Any], most: int) -> Any:
    """A set has no order of its own, and `plain` gives it one."""
    return records.plain(
        given if isinstance(given, set | frozenset) else values.drained(given, most)
    )


def _legal(schema: Schema, among: Any) -> dict[str, Any]:
    if isinstance(among, str | bytes | Mapping) or not isinstance(among, Iterable):
        raise ValidationError("not a list of options")
    parse = solution_labels.option_reader(schema.reuse_settings, schema.solution)
    exact = solution_labels.reader(ReuseSettings(case_sensitive=True), schema.solution)
    legal: dict[str, Any] = {}
    for each in _listed(among, limits.LIST_ITEMS):
        each = solution_labels.by_field(schema.solution, each)
        label = parse(each)
        if label in legal and exact(legal[label]) != exact(each):
            raise InputError(
                f"among has {show(legal[label])} and {show(each)}, which this schema takes for one "
                "solution. To tell them apart, set case_sensitive = true under [reuse]."
            )
        legal[label] = each
    if not legal:
        raise ValidationError("which leaves nothing to choose. List the legal options")
    return legal


def _done(schema: Schema, done: Any) -> tuple[str, ...]:
    if not schema.has_plans:
        raise ValidationError('and the solution is no plan. Set type = "plan" under [reuse]')
    if isinstance(done, str | bytes | Mapping) or not isinstance(done, Iterable):
        raise ValidationError("not a list of steps")
    steps = solution_labels.steps_of(_listed(done, limits.SEQUENCE_ITEMS))
    return tuple(map(solution_labels.label_of(schema.reuse_settings), steps))


def _canonical(value: Any) -> Any:
    """The same for 1 and 1.0, as Godot's JSON sends it."""
    if isinstance(value, dict):
        return {name: _canonical(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_canonical, value))
    return int(value) if type(value) is float and value.is_integer() else value


def _share(value: Any, name: str, default: float) -> float:
    return default if value is None else float(validation.check(value, validation.Share, name))


@attrs.frozen
class Policy:
    among: Mapping[str, Any] | None = None
    """The legal options, by label."""
    explore: float = 0.0
    sample: bool = False
    seed: str | None = None
    costs: Costs | None = None
    min_confidence: float = 0.0
    max_novelty: float = 1.0
    done: tuple[str, ...] = ()
    """The labels of a plan's steps that have been taken, in order."""
    next_step: Legal | None = None
    """Of a plan, what the schema's rules allow to come first."""
    is_forced: bool = False
    """Whether a rule has decided already, so that the cases only give evidence."""
    repeats: RepeatCounter = attrs.field(factory=RepeatCounter, eq=False)
    """With a seed, `Task.of` puts the handle's own counter here."""

    @classmethod
    def of(
        cls,
        schema: Schema,
        *,
        among: Any = None,
        explore: Any = 0,
        sample: Any = False,
        seed: Any = None,
        costs: Any = None,
        min_confidence: Any = None,
        max_novelty: Any = None,
        done: Any = None,
    ) -> "Policy":
        if not schema.solution:
            raise InputError(
                'The schema has no solution to recommend. Add solution = "your_field" to it '
                "(--solution on the command line)."
            )
        # The commonest call gives none of these, and needs no checking.
        any_option = among is None and done is None and costs is None
        no_chance = seed is None and sample is False and type(explore) is int and explore == 0
        no_limits = min_confidence is None and max_novelty is None
        if any_option and no_chance and no_limits and not schema.reuse_settings.costs:
            return _DEFAULT
        if among is not None:
            among = validation.read(functools.partial(_legal, schema), among, "among")
        policy = cls(
            among=among,
            explore=0.0
            if explore is False
            else validation.check(explore, validation.Share, "explore"),
            sample=sample is not False and validation.check(sample, validation.Flag, "sample"),
            seed=None if seed is None else validation.read(values.spelling, seed, "seed"),
            costs=Costs.of(schema, costs),
            min_confidence=_share(min_confidence, "min_confidence", 0.0),
            max_novelty=_share(max_novelty, "max_novelty", 1.0),
            done=() if done is None else validation.read(lambda x: _done(schema, x), done, "done"),
        )
        if policy.costs and schema.has_plans:
            raise InputError(
                "costs apply to categories, and the solution is a plan. Leave them out."
            )
        if policy.costs and (policy.explore or policy.sample):
            if policy.costs.given:
                raise InputError("costs leave nothing to chance. Leave out explore and sample.")
            return attrs.evolve(policy, costs=None)
        return policy

    def rng(self, query: Query, beliefs: Mapping[str, Belief]) -> random.Random:
        """With a seed, the draws follow from the question, and from how often it was asked."""
        if self.seed is None:
            return random.Random()
        known = [round(each.wins + each.losses, 6) for each in beliefs.values()]
        question = f"{self.seed} {_canonical(query.given)} {query.text} {known}"
        before = self.repeats.count(f"{query.scope} {question}")
        return random.Random(f"{question} {before}" if before else question)


_DEFAULT = Policy()
