"""Learning a schema's weights, measures and method from cases."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import attrs
import numpy as np

from cbr.core import validation
from cbr.core.progress import Progress, checked_progress
from cbr.core.warnings import warn, warnings_to
from cbr.errors import InputError, Unavailable
from cbr.learning import drift, feature_tuning, likelihood, splits, text_choice, training_set
from cbr.learning.cross_validation import Trial
from cbr.learning.examples import FEWEST_CASES, Examples, gather
from cbr.learning.leaks import detection, provenance
from cbr.learning.splits import Split
from cbr.reuse import costs as costing
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function

SEED = validation.integer(0)
_STEPS = likelihood.STEPS + likelihood.LAST_STEPS
_TEXT_FOLDS, _TEXT_NEWEST = 10, 2 / 3


def _with(schema: Schema, table: str, **keys: Any) -> Schema:
    """The schema with these keys under one of its tables. None takes a key out."""
    merged = {**getattr(schema, table), **keys}
    kept: Any = {name: value for name, value in merged.items() if value is not None}
    return attrs.evolve(schema, **{table: kept})


def _fault(examples: Examples) -> str | None:
    """Why nothing can be learned from them."""
    if examples.usable < FEWEST_CASES:
        having = "an outcome" if examples.rewarded else "a solution"
        return (
            f"Tuning needs at least {FEWEST_CASES} cases with {having}, and has {examples.usable}."
        )
    rows = training_set.usable_rows(examples)
    if np.ptp(training_set.truths(examples, rows), axis=0).max() == 0:
        return _never_vary(examples)
    return None


def _never_vary(examples: Examples) -> str:
    target = "rewards" if examples.rewarded else "solution"
    return f"There is nothing to tune: the features or the {target} never vary."


@contextlib.contextmanager
def _asking(what: str) -> Iterator[None]:
    """For a stage that asks the engine. It needs the text's encoders, and the others do not."""
    try:
        with warnings_to(lambda _: None):
            yield
    except Unavailable as error:
        warn(f"{what} not tuned. {error}")


@attrs.define
class Tuner:
    given: Schema
    plugins: Mapping[str, Any]
    """The user's encoders and measures."""
    seed: int
    is_by_time: bool
    chooses_half_life: bool = True
    """If not, the schema's own is kept."""
    progress: Progress | None = None
    _steps: int = attrs.field(default=0, init=False)

    def _report(self, *_: object) -> None:
        """It stops short of the total, which marks the end."""
        if self.progress:
            self.progress("tuning", min(self._steps, _STEPS - 1), _STEPS)

    def _step(self) -> None:
        self._steps += 1
        self._report()

    def _trial(self, schema: Schema, split: Split) -> Trial:
        return Trial(
            schema=schema,
            split=split,
            plugins=self.plugins,
            progress=self._report,
            obeys_rules=False,
        )

    def _start(self, examples: Examples) -> Schema:
        """The given schema without what is about to be learned."""
        keys: dict[str, Any] = dict.fromkeys(provenance.LEARNED)
        schema = provenance.untuned(self.given)
        if not schema.has_plans:
            keys["type"] = "numeric" if examples.numeric else "categorical"
        if examples.numeric and examples.targets.min() >= 0 and "bounds" not in schema.reuse:
            keys["bounds"] = [0, "inf"]
        return _with(schema, "reuse", **keys)

    def _with_half_life(self, examples: Examples, schema: Schema, split: Split) -> Schema:
        """It is chosen under the default advice, which needs no tuning to be fair to each."""
        # Only outcomes fade in a vote, and rerank has a use of its own for the half-life.
        votes = schema.search.names or schema.has_plans or (examples.numeric and examples.rated)
        if schema.ranking_settings.rerank or (votes and not examples.rewarded):
            return schema
        features: Any = {x: y.to_dict() | {"weight": None} for x, y in schema.features.items()}
        unweighted = attrs.evolve(_with(schema, "ranking", weights=None), features=features)
        with _asking("The half_life was"):
            found = drift.half_life(examples, self._trial(unweighted, split), self.seed)
            return _with(schema, "ranking", half_life=found)
        return schema

    def _with_text(self, examples: Examples, schema: Schema, *, is_by_time: bool) -> Schema:
        if (share := text_choice.MOST_CASES / len(examples.timeline)) < 1:
            drawn = np.random.default_rng(self.seed).random(examples.table.size) < share
            examples = examples.only(drawn[examples.timeline.rows])
        usable = examples.usable_entries
        if is_by_time and (split := splits.by_time(examples)):
            usable &= splits.newest(examples, _TEXT_NEWEST)
        else:
            groups = len(np.unique(examples.groups))
            split = splits.at_random(examples, min(groups, _TEXT_FOLDS), self.seed)
        split = split.sampled(usable, text_choice.MOST_TESTED, self.seed)
        with _asking("The text's settings were"):
            if split.tested.any():
                return text_choice.tuned(examples, self._trial(schema, split))
        return schema

    def tuned(self, examples: Examples) -> Schema:
        if fault := _fault(examples):
            raise InputError(fault)
        schema = self._start(examples)
        by_time = splits.by_time(examples) if self.is_by_time else None

        # Settle how fast cases fade, and then learn from those that have not.
        if by_time and self.chooses_half_life:
            schema = self._with_half_life(examples, schema, by_time)
        recent, half_life = examples, schema.ranking_settings.half_life
        if by_time and half_life and not schema.ranking_settings.rerank:
            recent = examples.only(drift.still_true(examples, half_life))
            recent = examples if _fault(recent) else recent
        functions = self.plugins["measures"] or {}
        fitted = feature_tuning.tuned(recent.under(schema), functions, self.seed, self._step)
        if not (fitted or schema.search.names) or len(np.unique(examples.problems)) < 2:
            raise InputError(_never_vary(examples))
        schema = fitted or schema

        # Ask the engine about held-out cases, for what the features' kernel cannot show.
        if schema.search.names:
            schema = self._with_text(recent, schema, is_by_time=bool(by_time))
        is_kriged = schema.reuse_settings.method == "kriging" and not schema.reuse_settings.voters
        if by_time and examples.numeric and is_kriged:
            with _asking("The intervals were"):
                spread = drift.spread(examples, self._trial(schema, by_time), self.seed)
                schema = _with(schema, "reuse", spread=spread)
        return schema

    def within_fold(self, examples: Examples) -> Schema:
        """By time, the first cases are too few to tune on, as they were in life."""
        try:
            return self.tuned(examples)
        except InputError:
            if not self.is_by_time:
                raise
            return provenance.untuned(self.given)


def with_costs(schema: Schema, costs: Any) -> Schema:
    """A caller's costs take the place of the schema's."""
    if costs is None or not schema.solution:
        return schema
    reuse = {name: value for name, value in schema.reuse.items() if name != "costs"}
    if costing.Costs.of(schema, costs):
        reuse["costs"] = costing.with_text_keys(costs)
    return attrs.evolve(schema, reuse=reuse)


def tune(
    records: Any,
    schema: SchemaSource,
    *,
    split: Literal["time", "random"] | None = None,
    group: str | None = None,
    as_given: bool = False,
    by: Literal["solution", "reward"] | None = None,
    costs: Mapping[Any, Mapping[Any, float]] | None = None,
    seed: int = 0,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    progress: Progress | None = None,
) -> Schema:
    """Learn the weights, measures and method under which the nearest cases give the best advice.

    It warns of the leaks that `evaluate` does.

    Args:
        records: Cases with their solutions: mappings, a pandas or Polars frame, or a `DataFile`.
            Those of an export bring their counts and later outcomes.
        schema: The schema to start from. It needs a `solution`.
        split: With "time", the newest cases also decide the `half_life` and widen the intervals.
            That is the default where the schema has a `time`. With "random", order plays no part.
        group: A field whose cases must not count as each other's neighbours, such as a match's id.
            By default one is looked for.
        as_given: Only warn of a likely `group`, and do not use it.
        by: Predict the "solution" that was chosen, or the "reward" that each solution earns. By
            default the reward, given categories, no costs, and ten outcomes that are not all equal.
        costs: As for `recommend`. Errors weigh by them, and the tuned schema advises by them.
        seed: Makes the sampling of a large set repeatable.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        progress: Called now and then with the stage, the steps done, and their total.

    Returns:
        An ordinary schema, in which useless features have weight 0. It keeps the file's comments.

    Raises:
        InputError: A record or a keyword is wrong, the cases are fewer than 10, or nothing varies.
    """
    loaded = with_costs(Schema.load(schema), costs)
    seed = validation.check(seed, SEED, "seed")
    as_given = validation.check(as_given, validation.Flag, "as_given")
    plugins, progress = {"encoders": encoders, "measures": measures}, checked_progress(progress)
    examples = gather(records, loaded, group)
    examples = detection.check_for_leaks(examples, by, loaded.scored, as_given=as_given)
    is_by_time = splits.is_by_time(examples, split)
    tuned = Tuner(loaded, plugins, seed, is_by_time, progress=progress).tuned(
        examples.judged_by(by)
    )
    if progress:
        progress("tuning", _STEPS, _STEPS)
    return provenance.marked(tuned, provenance.untuned(loaded), examples)
