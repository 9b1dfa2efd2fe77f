"""What an evaluation gives back."""

import os
from typing import IO, Any, Literal

import attrs

from cbr.core import display
from cbr.core.records import Record
from cbr.io import writing


@attrs.frozen(kw_only=True)
class Evaluation:
    """What `evaluate` gives back. A figure that does not apply is None.

    In the figures, a case weighs as many experiences as it stands for.

    Attributes:
        warnings: Why the figures may mislead, and what was done about it, in sentences.
        method: "by time", "leave-one-out", a count such as "5-fold", or at random with a `limit`,
            "held-out".
        cases: How many cases were tested.
        unanswered: Cases with no precedent, or outside `min_confidence` or `max_novelty`. They
            count as wrong, or as the baseline's guess.
        baseline: The accuracy of the commonest solution, or the error of the answering cases' mean.
        accuracy: For a categorical solution, the share of cases that were advised their own.
        calibration_error: For a categorical one, the mean gap between confidence and accuracy.
        auc: The chance that a case of a class gets a higher probability of it than another case
            does, averaged over the classes.
        cost: With costs, the mean cost of the advice. No advice costs what the worst would.
        baseline_cost: That of always giving the one advice that costs least.
        error: For a numeric solution, the mean absolute error.
        r2: For a numeric one, the share of its variance that the estimates explain.
        interval_coverage: For a numeric one, the share of truths inside their 90% interval.
        reward: With outcomes, the mean reward that following the advice is estimated to earn.
            None if the cases cannot show it, and a warning then says why.
        reward_error: The standard error of that. A 95% interval is twice as much to either side.
        baseline_reward: The mean reward that the cases did earn.
        followed: The cases in which the advice from outcomes was what was done.
        unsupported: The share of cases whose advice was almost never tried near them.
        periods: By time, for each fifth of the cases: `from`, `to`, how many `cases`, their
            `accuracy` or `error`, and any `reward`.
        confusion: By truth and then advice, how many experiences there were.
        recall: By class, the share of its cases that were advised it.
        precision: By class, the share of such advice that was right; None if there was none.
        calibration: For a categorical solution and each tenth of the confidences that has cases:
            their mean `confidence`, their `accuracy`, and how many `cases` they are.
        answered: For falling values of `min_confidence`, the `share` of cases that are answered,
            and the `accuracy` or `error` among them.
        worst: The ten worst errors, as in `predictions`, each with its `case` and `precedents`.
        predictions: For each tested case in order: its `id` and `identity`, or without an id its
            `row` from 1; `truth`, `advice`, `confidence` and `novelty`; and for a number, the `low`
            and `high` of its interval. A repeat that is tested at its own time has that as `at`.
    """

    warnings: list[str] = attrs.field(factory=list, hash=False)
    method: str
    cases: int
    unanswered: int
    baseline: float
    accuracy: float | None = None
    calibration_error: float | None = None
    auc: float | None = None
    cost: float | None = None
    baseline_cost: float | None = None
    error: float | None = None
    r2: float | None = None
    interval_coverage: float | None = None
    reward: float | None = None
    reward_error: float | None = None
    baseline_reward: float | None = None
    followed: int | None = None
    unsupported: float | None = None
    periods: list[Record] | None = attrs.field(default=None, repr=False, hash=False)
    confusion: dict[str, dict[str, int]] | None = attrs.field(default=None, repr=False, hash=False)
    recall: dict[str, float] | None = attrs.field(default=None, repr=False, hash=False)
    precision: dict[str, float | None] | None = attrs.field(default=None, repr=False, hash=False)
    calibration: list[Record] | None = attrs.field(default=None, repr=False, hash=False)
    answered: list[Record] = attrs.field(factory=list, repr=False, hash=False)
    worst: list[Record] = attrs.field(factory=list, repr=False, hash=False)
    predictions: list[Record] = attrs.field(factory=list, repr=False, hash=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes that are not None, but for `predictions`.
        """
        return attrs.asdict(
            self, filter=lambda x, value: value is not None and x.name != "predictions"
        )

    def export(
        self,
        output: str | os.PathLike[str] | IO[bytes],
        *,
        format: Literal["jsonl", "csv", "tsv", "xlsx"] | None = None,
    ) -> None:
        """Write the predictions to a file, a row for each tested case.

        Args:
            output: A path, or a file open for bytes.
            format: "jsonl", "csv", "tsv" or "xlsx"; by default the path's ending, or "jsonl".

        Raises:
            InputError: The format is unknown, or the file cannot be written.
        """
        writing.write_records(self.predictions, output, format)

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            The `predictions`: a row for each tested case.
        """
        return display.frame(self.predictions)

    def _repr_html_(self) -> str:
        figures = {name: x for name, x in self.to_dict().items() if isinstance(x, int | float)}
        confusion = [
            display.beside({"truth": truth}, counts, "advice")
            for truth, counts in (self.confusion or {}).items()
        ]
        tables = [figures], self.periods or [], confusion
        return display.page(f"Evaluation, {self.method}.", *tables, warnings=self.warnings)
