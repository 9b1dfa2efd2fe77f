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

_BINS, _WORST, _PRECEDENTS = 10, 10, 3


class Guess(NamedTuple):
    """What is kept of one advice. An amount or a label's code is NaN where there is none."""

    row: int
    value: float
    confidence: float
    chances: dict[int, float]
    prediction: Record
    precedents: list[tuple[int, float]]


def guess(examples: Examples, row: int, advice: Advice) -> Guess:
    table = examples.table
    prediction = examples.key(row) | {"truth": table.solution(row), "advice": advice.solution}
    prediction |= {"confidence": advice.confidence, "novelty": advice.novelty}
    behind = advice.options if examples.numeric else advice.options[:1]
    nearest = sorted((-x.score, int(x.id)) for each in behind for x in each.evidence[:_PRECEDENTS])
    precedents = [(at, -score) for score, at in nearest[:_PRECEDENTS]]
    value, chances = advice.solution, {}
    if examples.numeric:
        prediction["low"], prediction["high"] = advice.interval or (None, None)
    else:
        column = table.column(table.schema.role_readers["solution"])[1]
        chances = {int(column.one(x.solution)): x.probability for x in advice.options}
        value = column.one(value)
    value = np.nan if value is None else value
    return Guess(row, value, advice.confidence, chances, prediction, precedents)


def _tenths(confidence: Floats) -> Rows:
    return np.minimum(confidence * _BINS, _BINS - 1).astype(np.intp)


def calibration_error(confidence: Floats, right: Mask, counts: Floats | None = None) -> float:
    """The gap between confidence and accuracy, averaged over ten bins of equal width.

    >>> calibration_error(np.array([0.75, 0.75, 1.0, 1.0]), np.array([True, False, True, True]))
    0.125
    """
    counts = np.ones(len(right)) if counts is None else counts
    gaps = np.bincount(_tenths(confidence), counts * (confidence - right))
    return float(np.abs(gaps).sum() / counts.sum())


def auc(chances: Floats, own: Mask, counts: Floats) -> float:
    """The chance that one of its own cases is above another case. A tie counts half.

    >>> auc(np.array([0.9, 0.5, 0.5]), np.array([True, True, False]), np.ones(3))
    0.75
    """
    levels = np.unique(chances, return_inverse=True)[1]
    inside, outside = np.bincount(levels, counts * own), np.bincount(levels, counts * ~own)
    return float(inside @ (outside.cumsum() - outside / 2) / (inside.sum() * outside.sum()))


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
        overall, own = seen[partition], seen[partition, fold]
        if not examples.numeric:
            yield max(overall, key=overall.__getitem__)
        elif count := overall["count"] - own["count"]:
            yield (overall["sum"] - own["sum"]) / count
        else:
            yield float(examples.targets.mean())


class _Tested:
    def __init__(self, examples: Examples, guesses: list[Guess], folds: Rows) -> None:
        self.examples, self.guesses = examples, guesses
        rows = [each.row for each in guesses]
        self.truth, self.counts = examples.targets[rows], examples.table.counts[rows]
        self.baseline = np.fromiter(baseline_guesses(examples, folds), float)[rows]
        self.value, self.confidence = np.array([(x.value, x.confidence) for x in guesses]).T
        self.answered: Mask = self.value == self.value

    def mean(self, figures: Any, among: Mask | slice = slice(None)) -> float:
        return float(np.average(figures[among], weights=self.counts[among]))

    def by_confidence(self, name: str, figures: Any) -> list[Record]:
        """About a tenth more of the cases at each step."""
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
        examples = self.examples
        ranked = np.argsort(-np.where(self.answered, badness, 0), kind="stable")[:_WORST]
        return [
            (found := self.guesses[at]).prediction
            | {
                "case": examples.case(found.row),
                "precedents": [
                    examples.key(row) | {"score": score, "solution": examples.table.solution(row)}
                    for row, score in found.precedents
                ],
            }
            for at in ranked.tolist()
            if self.answered[at] and badness[at] > 0
        ]


def _of_amounts(tested: _Tested) -> dict[str, Any]:
    truth = tested.truth
    errors = np.abs(np.where(tested.answered, tested.value, tested.baseline) - truth)
    ends = [(each.prediction["low"], each.prediction["high"]) for each in tested.guesses]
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
    spelled = (solutions.display_value(table, label) for label in solutions.labels(table))
    names = [solutions.name(each) for each in spelled]
    confusion: dict[str, dict[str, int]] = {}
    recall, precision, areas = {}, {}, []
    for code in sorted(np.unique(tested.truth).astype(int).tolist(), key=names.__getitem__):
        own, advised = tested.truth == code, tested.value == code
        given = own & tested.answered
        totals = np.bincount(tested.value[given].astype(np.intp), counts[given]).tolist()
        confusion[names[code]] = {names[at]: int(n) for at, n in enumerate(totals) if n}
        recall[names[code]] = tested.mean(advised, own)
        precision[names[code]] = tested.mean(own, advised) if advised.any() else None
        if not own.all():
            chances = np.array([each.chances.get(code, 0.0) for each in tested.guesses])
            areas.append(auc(chances, own, counts))
    area = float(np.mean(areas)) if areas else None
    return {"confusion": confusion, "recall": recall, "precision": precision, "auc": area}


def _of_classes(tested: _Tested, costs: Costs | None) -> dict[str, Any]:
    right, figures = tested.value == tested.truth, _by_class(tested)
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


def figures(examples: Examples, guesses: list[Guess], folds: Rows) -> dict[str, Any]:
    """The fields of an evaluation, but for its method and the rewards."""
    tested = _Tested(examples, sorted(guesses, key=lambda each: each.row), folds)
    costs = Costs.of(examples.table.schema, None)
    return {
        "cases": len(guesses),
        "unanswered": int(np.count_nonzero(~tested.answered)),
        "predictions": [each.prediction for each in tested.guesses],
    } | (_of_amounts(tested) if examples.numeric else _of_classes(tested, costs))
