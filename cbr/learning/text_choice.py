"""Tuning for text: the legs' weights, the text's share of the score, and the vote that follows.

Each held-out case is searched for once. Its hits' scores are kept leg by leg, so that every mix of
them can be tried without another search.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.backend import DENSE
from cbr.engine import Engine
from cbr.learning import balance_choice, cross_validation, predictions, training_set, vote_choice
from cbr.learning.cross_validation import Trial
from cbr.learning.examples import Examples
from cbr.query.query import Query
from cbr.retrieval.retrieve import load_whole
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.reuse import calibration
from cbr.reuse.policy import Policy
from cbr.schema.schema import Schema

MOST_CASES, MOST_TESTED = 5000, 600
_DEPTH = 200
_KS = np.array([1, 3, 5, 8, 12, 20, 30, 50, 100, _DEPTH])
_SHARPNESS = (1, 2, 4, 8, 16, 32)
_SHARES = (1, 0.95, 0.85, 0.7, 0.5, 0.3, 0.1)
_LEG_STEPS = 4
_DOUBT = 0.02  # The part of its share that a class keeps without any vote.
_SEARCH = {"fusion": "convex", "depth": _DEPTH, "leg_weights": None, "rerank": None}


class _Hits(NamedTuple):
    """A row for each held-out case, and a column for each case that might vote on it."""

    asked: Rows
    voters: Rows
    """Their rows among the examples. A place that is not taken has -1."""
    features: Floats
    """The score of the features. NaN for a query without any."""
    legs: Floats
    """First by leg. NaN where the query's route left the leg out."""


class _Vote(NamedTuple):
    loss: float
    """What it was chosen by. For classes it is the log loss, which heeds the rare ones."""
    error: float
    """The mean squared error."""
    sharpness: float
    k: int
    guesses: Floats
    voters: Floats


def _leg_names(schema: Schema) -> list[str]:
    return sorted({*schema.search.encoders, *([DENSE] if schema.search.vector else [])})


def _search(engine: Engine, query: Query, legs: list[str]) -> tuple[list[int], Floats]:
    """The cases that lead by text or by features; and their scores by features, then by leg."""
    scorer = load_whole(engine, query, Trace())
    table, text = scorer.table, scorer.text
    hits = {key for listed in text.listed.values() for key in listed} if text else set()
    rows = {row for key in hits if (row := table.row(key)) is not None}
    by_features = Scorer(query, table, engine.functions)
    if query.asked:
        rows.update(by_features.top(_DEPTH).rows.tolist())
    listed = np.array(sorted(rows), np.intp)
    scores = np.full((1 + len(legs), len(listed)), np.nan)
    if query.asked:
        scores[0] = by_features.score(listed).scores
    for at, row in enumerate(listed.tolist()):
        for leg, similarity, _ in text.parts(table.key(row)) if text else ():
            if leg in legs:
                scores[1 + legs.index(leg), at] = similarity
    return [cross_validation.row_of(table.ids[row]) for row in listed.tolist()], scores


def _gather(examples: Examples, trial: Trial, legs: list[str]) -> tuple[_Hits, float]:
    """Also gives the mean squared error of the schema's own advice, by its features alone."""
    found, asked, errors = [], [], []
    trial = attrs.evolve(trial, ranking=_SEARCH | {"vector_weight": 0.5})
    for question, engine, query in cross_validation.questions(examples, trial):
        asked.append(question.row)
        found.append(_search(engine, query, legs))
        if query.asked:
            plain = attrs.evolve(query, text=None, vector=None)
            prediction = predictions.predict(examples, question, engine, plain, Policy())
            errors.append(predictions.squared_error(examples, prediction))
    width = max(1, *(len(rows) for rows, _ in found))
    voters, scores = np.full((len(found), width), -1), np.zeros((1 + len(legs), len(found), width))
    for at, (rows, own) in enumerate(found):
        voters[at, : len(rows)], scores[:, at, : len(rows)] = rows, own
    is_comparable = 2 * len(errors) > len(asked) and not trial.schema.has_plans
    error = float(np.mean(errors)) if is_comparable else np.inf
    return _Hits(np.array(asked), voters, scores[0], scores[1:]), error


class _Votes:
    """The best vote under any mix of the scores."""

    def __init__(self, examples: Examples, hits: _Hits) -> None:
        rows, self._hits = training_set.usable_rows(examples), hits
        known = training_set.truths(examples, rows)
        self._counts = np.zeros(examples.table.size + 1)  # The last is for a place not taken.
        self._counts[rows] = examples.table.counts[rows]
        self.means = np.average(known, 0, self._counts[rows])
        self._centred = np.zeros((len(self._counts), known.shape[1]))
        self._centred[rows] = known - self.means
        self.truths = self._centred[hits.asked] + self.means
        is_plan = examples.table.schema.has_plans
        self.are_classes = not (examples.numeric or examples.rewarded or is_plan)
        self._may_vote = self._counts[hits.voters] > 0
        if examples.rewarded:  # Only an option's own cases tell what it earns.
            self._may_vote &= examples.targets[hits.voters] == examples.targets[hits.asked, None]

    def best(self, leg_weights: tuple[float, ...], share: float) -> _Vote:
        hits = self._hits
        weights = np.reshape(leg_weights, (-1, 1, 1)) * ~np.isnan(hits.legs) + 1e-12
        text = (weights * np.nan_to_num(hits.legs)).sum(0) / weights.sum(0)
        scores = np.where(np.isnan(hits.features), text, share * text + (1 - share) * hits.features)
        scores = scores * self._may_vote
        nearest = np.argsort(-scores, 1, kind="stable")[:, :_DEPTH]
        rows = np.take_along_axis(hits.voters, nearest, 1)
        guesses, voters = vote_choice.votes(
            np.take_along_axis(scores, nearest, 1),
            self._counts[rows],
            self._centred[rows],
            _SHARPNESS,
            _KS,
        )
        errors = np.square(guesses - self._centred[hits.asked]).sum(-1).mean(-1)
        losses, guesses = errors, guesses + self.means
        if self.are_classes:
            chances = np.maximum(guesses, 0) + _DOUBT * self.means
            losses = -np.log((chances * self.truths).sum(-1)).mean(-1)
        k_at, at = divmod(int(losses.T.round(12).argmin()), len(_SHARPNESS))
        return _Vote(
            loss=losses.item(at, k_at),
            error=errors.item(at, k_at),
            sharpness=_SHARPNESS[at],
            k=int(_KS[k_at]),
            guesses=guesses[at, k_at],
            voters=voters[at, k_at, :, 0],
        )


def _mixes(legs: int) -> Iterator[tuple[float, ...]]:
    """Weights that sum to 1, the most even first."""
    steps = itertools.product(range(_LEG_STEPS + 1), repeat=legs)
    for each in sorted((x for x in steps if sum(x) == _LEG_STEPS), key=max):
        yield tuple(step / _LEG_STEPS for step in each)


def tuned(examples: Examples, trial: Trial) -> Schema:
    """The trial's schema, which has been tuned on its features, with settings for its text.

    A query without text still gets the method that was chosen for the features.
    """
    schema, legs = trial.schema, _leg_names(trial.schema)
    hits, error_without_text = _gather(examples, trial, legs)
    votes = _Votes(examples, hits)
    weights = min(_mixes(len(legs)), key=lambda each: votes.best(each, 1).loss)
    by_share = {
        share: votes.best(weights, share) for share in _SHARES[: None if schema.features else 1]
    }
    share, vote = min(by_share.items(), key=lambda each: each[1].loss)
    if error_without_text <= vote.error:
        return attrs.evolve(schema, ranking={**schema.ranking, "vector_weight": 0})

    ranking: dict[str, Any] = {"vector_weight": share} if schema.features else {}
    if len(legs) > 1:
        by_leg = dict(zip(legs, weights, strict=True))
        ranking |= {"fusion": "convex", "leg_weights": by_leg, "depth": _DEPTH}
    reuse = {**schema.reuse, "voters": vote.k, "sharpness": vote.sharpness}
    if votes.are_classes:
        support = calibration.supports(vote.guesses)
        reuse["smoothing"] = vote_choice.smoothing(support, vote.voters, votes.truths)
        reuse.pop("balance", None)
        balance = balance_choice.best(support, votes.truths, votes.means)
        if balance and not schema.reuse_settings.costs:
            reuse["balance"] = balance
    return attrs.evolve(schema, ranking={**schema.ranking, **ranking}, reuse=reuse)
