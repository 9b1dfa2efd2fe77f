"""From held-out advice to figures: accuracy, error and calibration, beside a plain guess."""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.records import Record
from cbr.learning.examples import Examples
from cbr.reuse import solutions
from cbr.reuse.advice import Advice
from cbr.reuse.costs import Costs

_BINS = 10
_WORST = 10  # How many of the worst errors are reported.
_PRECEDENTS = 3  # How many precedents are reported with each.


class Prediction(NamedTuple):
    """What is kept of the advice for one held-out case."""

    row: int
    value: float
    """The estimate, or the code of the advised label. NaN if there was no advice."""
    confidence: float
    probabilities: dict[int, float]
    """By the label's code."""
    record: Record
    """Its entry in `Evaluation.predictions`."""
    precedents: list[tuple[int, float]]
    """The rows and scores of the nearest cases behind the advice."""


def prediction(examples: Examples, row: int, advice: Advice) -> Prediction:
    table = examples.table
    record = examples.key(row) | {"truth": table.solution(row), "advice": advice.solution}
    record |= {"confidence": advice.confidence, "novelty": advice.novelty}
    options = advice.options if examples.numeric else advice.options[:1]
    evidence = [match for option in options for match in option.evidence[:_PRECEDENTS]]
    nearest = sorted((-match.score, int(match.id)) for match in evidence)
    precedents = [(at, -score) for score, at in nearest[:_PRECEDENTS]]
    value = advice.solution
    probabilities = {}
    if examples.numeric:
        record["low"], record["high"] = advice.interval or (None, None)
    else:
        column = table.column(table.schema.role_readers["solution"])[1]
        probabilities = {int(column.one(x.solution)): x.probability for x in advice.options}
        value = column.one(value)
    value = np.nan if value is None else value
    return Prediction(row, value, advice.confidence, probabilities, record, precedents)


def _tenths(confidence: Floats) -> Rows:
    return np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)


def calibration_error(confidence: Floats, right: Mask, counts: Floats | None = None) -> float:
    """The gap between confidence and accuracy, averaged over ten bins of equal width.

    >>> calibration_error(np.array([0.75, 0.75, 1.0, 1.0]), np.array([True, False, True, True]))
    0.125
    """
    counts = np.ones(len(right)) if counts is None else counts
    differences = np.bincount(_tenths(confidence), counts * (confidence - right))
    return float(np.abs(differences).sum() / counts.sum())


def auc(probabilities: Floats, positive: Mask, counts: Floats) -> float:
    """The chance that a positive case has a higher probability than another. A tie counts half.

    >>> auc(np.array([0.9, 0.5, 0.5]), np.array([True, True, False]), np.ones(3))
    0.75
    """
    levels = np.unique(probabilities, return_inverse=True)[1]
    positives = np.bincount(levels, counts * positive)
    negatives = np.bincount(levels, counts * ~positive)
    beaten = negatives.cumsum() - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))


def baseline_guesses(examples: Examples, folds: Rows) -> Iterator[float]:
    """For each case, the mean of its partition's other folds, or its partition's commonest label.

    Leaving the case out of the count would make that label always wrong on balanced classes.
    """
    columns = (each.tolist() for each in (folds, examples.targets, examples.table.counts))
    rows = list(zip(examples.table.partitions, *columns, strict=True))
    seen: dict[object, collections.Counter[Any]] = collections.defaultdict(collections.Counter)
    for partition, fold, target, n in rows:
        for counts in (seen[partition], seen[partition, fold]):
            counts.update({"sum": n * target, "count": n} if examples.numeric else {target: n})
    for partition, fold, _, _ in rows:
        overall, in_fold = seen[partition], seen[partition, fold]
        if not examples.numeric:
            yield max(overall, key=overall.__getitem__)
        elif count := overall["count"] - in_fold["count"]:
            yield (overall["sum"] - in_fold["sum"]) / count
        else:
            yield float(examples.targets.mean())


class _Tested:
    """The tested cases, as arrays in the order of their predictions."""

    def __init__(self, examples: Examples, predictions: list[Prediction], folds: Rows) -> None:
        self.examples = examples
        self.predictions = predictions
        rows = [each.row for each in predictions]
        self.truth = examples.targets[rows]
        self.counts = examples.table.counts[rows]
        self.baseline = np.fromiter(baseline_guesses(examples, folds), float)[rows]
        self.value, self.confidence = np.array([(x.value, x.confidence) for x in predictions]).T
        self.answered: Mask = ~np.isnan(self.value)

    def mean(self, figures: Any, among: Mask | slice = slice(None)) -> float:
        return float(np.average(figures[among], weights=self.counts[among]))

    def by_confidence(self, name: str, figures: Any) -> list[Record]:
        """The mean figure for falling `min_confidence`. Each step adds about a tenth of cases."""
        if not self.answered.any():
            return []
        levels = np.quantile(self.confidence[self.answered], np.arange(10) / 10, method="lower")
        levels = np.floor(levels * 1000) / 1000
        steps = [(x, self.answered & (self.confidence >= x)) for x in np.unique(levels).tolist()]
        return [
            {"min_confidence": level, "share": self.mean(kept), name: self.mean(figures, kept)}
            for level, kept in reversed(steps)
        ]

    def calibration(self, confidence: Floats, right: Mask) -> list[Record]:
        tenths = _tenths(confidence)
        return [
            {
                "confidence": self.mean(confidence, among),
                "accuracy": self.mean(right, among),
                "cases": int(self.counts[among].sum()),
            }
            for among in (tenths == each for each in np.unique(tenths))
        ]

    def worst(self, badness: Floats) -> list[Record]:
        ranked = np.argsort(-np.where(self.answered, badness, 0), kind="stable")[:_WORST]
        return [
            self._with_precedents(self.predictions[at])
            for at in ranked.tolist()
            if self.answered[at] and badness[at] > 0
        ]

    def _with_precedents(self, prediction: Prediction) -> Record:
        examples = self.examples
        precedents = [
            examples.key(row) | {"score": score, "solution": examples.table.solution(row)}
            for row, score in prediction.precedents
        ]
        return prediction.record | {"case": examples.case(prediction.row), "precedents": precedents}


def _regression_figures(tested: _Tested) -> dict[str, Any]:
    truth = tested.truth
    errors = np.abs(np.where(tested.answered, tested.value, tested.baseline) - truth)
    ends = [(each.record["low"], each.record["high"]) for each in tested.predictions]
    low, high = np.array(ends, float).T
    unit = np.ptp(truth) or 1
    variance = tested.mean(((truth - tested.mean(truth)) / unit) ** 2)
    return {
        "baseline": tested.mean(np.abs(tested.baseline - truth)),
        "error": tested.mean(errors),
        "r2": 1 - tested.mean((errors / unit) ** 2) / variance if np.ptp(truth) else None,
        "interval_coverage": tested.mean((low <= truth) & (truth <= high)),
        "answered": tested.by_confidence("error", errors),
        "worst": tested.worst(errors),
    }


def _by_class(tested: _Tested) -> dict[str, Any]:
    table, counts = tested.examples.table, tested.counts
    display_values = (solutions.display_value(table, label) for label in solutions.labels(table))
    names = [solutions.name(value) for value in display_values]
    confusion: dict[str, dict[str, int]] = {}
    recall = {}
    precision = {}
    areas = []
    for code in sorted(np.unique(tested.truth).astype(int).tolist(), key=names.__getitem__):
        in_class = tested.truth == code
        advised = tested.value == code
        answered = in_class & tested.answered
        totals = np.bincount(tested.value[answered].astype(np.intp), counts[answered]).tolist()
        confusion[names[code]] = {names[at]: int(n) for at, n in enumerate(totals) if n}
        recall[names[code]] = tested.mean(advised, in_class)
        precision[names[code]] = tested.mean(in_class, advised) if advised.any() else None
        if not in_class.all():
            probabilities = np.array([x.probabilities.get(code, 0.0) for x in tested.predictions])
            areas.append(auc(probabilities, in_class, counts))
    area = float(np.mean(areas)) if areas else None
    return {"confusion": confusion, "recall": recall, "precision": precision, "auc": area}


def _classification_figures(tested: _Tested, costs: Costs | None) -> dict[str, Any]:
    right = tested.value == tested.truth
    figures = _by_class(tested)
    badness = ~right * (1 + tested.confidence)
    if costs:
        labels = solutions.labels(tested.examples.table)
        matrix = np.array([[costs(truth, advice) for advice in labels] for truth in labels])
        possible = matrix[tested.truth.astype(np.intp)]
        advised = possible[np.arange(len(right)), np.nan_to_num(tested.value).astype(np.intp)]
        figures["cost"] = tested.mean(np.where(tested.answered, advised, possible.max(1)))
        figures["baseline_cost"] = min(map(tested.mean, possible.T))
        badness = (advised - possible.min(1)) * (1 + tested.confidence)
    confidence = np.where(tested.answered, tested.confidence, 0)
    return figures | {
        "baseline": tested.mean(tested.baseline == tested.truth),
        "accuracy": tested.mean(right),
        "calibration_error": calibration_error(confidence, right, tested.counts),
        "calibration": tested.calibration(confidence, right),
        "answered": tested.by_confidence("accuracy", right),
        "worst": tested.worst(badness),
    }


def figures(examples: Examples, predictions: list[Prediction], folds: Rows) -> dict[str, Any]:
    """The fields of an `Evaluation`, except for its method and the rewards."""
    tested = _Tested(examples, sorted(predictions, key=lambda each: each.row), folds)
    costs = Costs.of(examples.table.schema, None)
    common = {
        "cases": len(predictions),
        "unanswered": int(np.count_nonzero(~tested.answered)),
        "predictions": [each.record for each in tested.predictions],
    }
    if examples.numeric:
        return common | _regression_figures(tested)
    return common | _classification_figures(tested, costs)
