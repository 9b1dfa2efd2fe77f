"""What is kept of the advice for each held-out case."""

import math
from typing import NamedTuple

from cbr.core import values
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.learning import cross_validation
from cbr.learning.cross_validation import Question, Trial
from cbr.learning.examples import Examples
from cbr.query.query import Query
from cbr.query.windows import APPROXIMATE
from cbr.retrieval.trace import Trace
from cbr.reuse import recommend, warnings
from cbr.reuse.advice import Advice
from cbr.reuse.policy import Policy

_PRECEDENTS = 3  # How many precedents are reported with each of the worst errors.


class Prediction(NamedTuple):
    question: Question
    value: float
    """The estimate, or the code of the advised label. NaN if there was no advice."""
    confidence: float
    probabilities: dict[float, float]
    rewards: dict[float, float]
    """Both by the label's code. A reward is on the scale of 0 to 1."""
    record: Record
    """Its entry in `Evaluation.predictions`."""
    precedents: list[tuple[int, float]]
    """The rows and scores of the nearest cases behind the advice."""


def _name(examples: Examples, question: Question) -> Record:
    """A case that came up at several times is tested at each, and is named with the time."""
    first = examples.timeline.sums[question.entries[0]]
    at = {} if first is None or first.at is None else {"at": values.spelling(first.at)}
    return examples.key(question.row) | at


def _from_advice(examples: Examples, question: Question, advice: Advice) -> Prediction:
    table, units = examples.table, examples.table.rewards
    record = _name(examples, question) | {"truth": table.solution(question.row)}
    record |= {"advice": advice.solution, "confidence": advice.confidence}
    record["novelty"] = advice.novelty
    options = advice.options if examples.numeric else advice.options[:1]
    evidence = [match for option in options for match in option.evidence[:_PRECEDENTS]]
    nearest = sorted((-match.score, match.id) for match in evidence)[:_PRECEDENTS]
    precedents = [(cross_validation.row_of(id), -score) for score, id in nearest]
    value, probabilities, rewards = advice.solution, {}, {}
    if examples.numeric:
        record["low"], record["high"] = advice.interval or (None, None)
    else:
        column = table.column(table.schema.role_readers["solution"])[1]
        for option in advice.options:
            code = column.one(option.solution)
            probabilities[code] = option.probability
            if option.expected_reward is not None:
                rewards[code] = (option.expected_reward - units.worst) / (units.best - units.worst)
        value = column.one(value)
    value = math.nan if value is None else value
    return Prediction(
        question, value, advice.confidence, probabilities, rewards, record, precedents
    )


def predict(
    examples: Examples, question: Question, engine: Engine, query: Query, policy: Policy
) -> Prediction:
    advice = recommend.recommend(engine, query, policy, Trace())
    for warning in advice.warnings:
        if not warning.startswith((*warnings.OF_ONE_QUERY, APPROXIMATE)):
            warn(warning)
    return _from_advice(examples, question, advice)


def of_trial(examples: Examples, trial: Trial, policy: Policy) -> list[Prediction]:
    asked = cross_validation.questions(examples, trial)
    return [predict(examples, question, engine, query, policy) for question, engine, query in asked]


def squared_error(examples: Examples, prediction: Prediction) -> float:
    """Of a number, of the classes' probabilities, or of the reward for what was really done."""
    truth = examples.targets.item(prediction.question.row)
    if examples.rewarded:
        timeline, entries = examples.timeline, prediction.question.entries
        earned = timeline.wins[entries].sum() / timeline.outcomes[entries].sum()
        return float(prediction.rewards.get(truth, 0.5) - earned) ** 2
    if examples.numeric:
        guess = examples.targets.mean() if math.isnan(prediction.value) else prediction.value
        return float(guess - truth) ** 2
    chances = prediction.probabilities
    return 1 - 2 * chances.get(truth, 0.0) + sum(each * each for each in chances.values())
