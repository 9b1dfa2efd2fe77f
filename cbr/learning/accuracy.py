"""From held-out advice to figures: accuracy, error and calibration, beside a plain guess."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.records import Record
from cbr.learning.cross_validation import Question
from cbr.learning.examples import Examples
from cbr.learning.predictions import Prediction
from cbr.learning.splits import Split
from cbr.reuse import solutions
from cbr.reuse.costs import Costs

_BINS = 10
_WORST = 10  # How many of the worst errors are reported.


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


class _Guess:
    """The mean of the numbers seen so far, or the commonest of the labels."""

    def __init__(self) -> None:
        self.total = self.count = 0.0
        self.seen: collections.Counter[float] = collections.Counter()
        self.commonest = np.nan

    def see(self, target: float, count: int) -> None:
        self.total, self.count = self.total + count * target, self.count + count
        self.seen[target] += count
        if self.seen[target] > self.seen[self.commonest]:
            self.commonest = target


def baseline_guesses(
    examples: Examples, split: Split, questions: list[Question]
) -> Iterator[float]:
    """The mean or the commonest label of what may answer each question, within its partition.

    At random, a label is counted with the tested fold. Leaving that out would make the commonest
    label always wrong on balanced classes.
    """
    timeline, partitions, targets = examples.timeline, examples.table.partitions, examples.targets
    known_from = np.zeros(len(timeline)) if split.known_from is None else split.known_from
    waiting = np.argsort(known_from, kind="stable").tolist()[::-1]
    guesses: dict[object, _Guess] = collections.defaultdict(_Guess)
    for fold, row, _ in questions:
        while waiting and known_from[waiting[-1]] <= fold:
            entry = waiting.pop()
            own, count = timeline.rows.item(entry), int(timeline.counts[entry])
            guesses[partitions[own]].see(targets.item(own), count)
            if split.known_from is None and examples.numeric:
                guesses[partitions[own], split.folds.item(entry)].see(targets.item(own), count)
        overall, in_fold = guesses[partitions[row]], guesses.get((partitions[row], fold), _Guess())
        if not examples.numeric:
            yield overall.commonest
        elif count_left := overall.count - in_fold.count:
            yield (overall.total - in_fold.total) / count_left
        else:
            yield float(targets.mean())


class Tested:
    """The tested cases, as arrays in the order of their predictions."""

    def __init__(self, examples: Examples, predictions: list[Prediction], split: Split) -> None:
        self.examples = examples
        self.predictions = predictions
        questions = [each.question for each in predictions]
        self.truth = examples.targets[[each.row for each in questions]]
        self.counts = np.array([examples.timeline.counts[x.entries].sum() for x in questions])
        self.counts = np.maximum(self.counts, 1)  # A sum may hold outcomes alone.
        self.baseline = np.fromiter(baseline_guesses(examples, split, questions), float)
        self.value, self.confidence = np.array([(x.value, x.confidence) for x in predictions]).T
        self.answered: Mask = ~np.isnan(self.value)

    @property
    def scores(self) -> Floats:
        """For a number each absolute error, and otherwise 1 for right advice and 0 for wrong."""
        if self.examples.numeric:
            return np.abs(np.where(self.answered, self.value, self.baseline) - self.truth)
        return np.where(self.value == self.truth, 1.0, 0.0)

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
        rows = np.array([each.question.row for each in self.predictions])
        ranked = np.lexsort((rows, -np.where(self.answered, badness, 0)))[:_WORST]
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
        case = examples.case(prediction.question.row)
        return prediction.record | {"case": case, "precedents": precedents}


def _regression_figures(tested: Tested) -> dict[str, Any]:
    truth, errors = tested.truth, tested.scores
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


def _by_class(tested: Tested) -> dict[str, Any]:
    table, counts = tested.examples.table, tested.counts
    spelled = table.schema.rule_options | solutions.spellings(table)
    names = [solutions.name(spelled[label]) for label in solutions.labels(table)]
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


def _classification_figures(tested: Tested, costs: Costs | None) -> dict[str, Any]:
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


def figures(tested: Tested) -> dict[str, Any]:
    """The fields of an `Evaluation` that concern the solutions."""
    examples = tested.examples
    costs = Costs.of(examples.table.schema, None)
    in_order = sorted(tested.predictions, key=lambda each: each.question.row)
    common = {
        "cases": len(in_order),
        "unanswered": int(np.count_nonzero(~tested.answered)),
        "predictions": [each.record for each in in_order],
    }
    if examples.numeric:
        return common | _regression_figures(tested)
    return common | _classification_figures(tested, costs)
