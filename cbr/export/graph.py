"""A model's inputs and outputs, and the stages between them."""

import math
from typing import NamedTuple

import numpy as np

from cbr.export import advising, float32, planning, rules, selection, top_k
from cbr.export.cases import Cases, Experience, Tallies
from cbr.export.contents import Contents
from cbr.export.kriging import fitting
from cbr.export.novelty import Novelty
from cbr.export.options import Options
from cbr.export.scoring import Question, Scan
from cbr.export.tensors import (
    Dimensions,
    Source,
    Tensor,
    concat,
    constant,
    int64,
    marked,
    maximum,
    minimum,
    op,
    packed,
    where,
)
from cbr.export.top_k import BARRED
from cbr.reuse.regression import NEIGHBOURHOOD

Ends = dict[str, tuple[Tensor, Dimensions]]
"""A graph's inputs or outputs, by name."""


class _Known(NamedTuple):
    cases: Cases
    experience: Experience
    absent: Tensor | None = None
    """It bars the blank cases."""


def _input(inputs: Ends, name: str, source: Source, dimensions: Dimensions) -> Tensor:
    """Add an input to `inputs`."""
    tensor = marked(Tensor(), source)
    inputs[name] = tensor, dimensions
    return tensor


def _constants(contents: Contents) -> _Known:
    lacking = [slot for slot in contents.slots if np.isnan(slot.stored[0]).any()]
    solution, *recorded = (packed(row[None]).squeeze(0) for row in contents.experience)
    faded = logs = None
    if contents.faded is not None:
        faded = Tallies(*map(constant, np.where(contents.faded > 1e-26, contents.faded, 0)))
        logs = Tallies(*map(constant, np.log(np.maximum(contents.faded, 1e-320))))
    cases = Cases(packed(contents.columns), contents.roundings, lacking)
    return _Known(cases, Experience(solution, Tallies(*recorded), faded, logs))


def _from_host(contents: Contents, inputs: Ends) -> _Known:
    """Blank cases follow the host's, so that there are always enough to pick from."""
    half_life, width = contents.ranking.half_life, len(contents.columns)
    spare = max(NEIGHBOURHOOD, contents.neighbours("classes"), contents.pool if half_life else 0)
    given = _input(inputs, "cases", "cases", ["cases", width])
    columns = concat([given, np.full((spare, width), np.nan)], 0).transpose(1, 0)
    given = _input(inputs, "experience", "cases", ["cases", "4 or 5"])
    rows = op("Pad", given, int64([0, 0, spare, 1]), math.nan).transpose(1, 0)
    solution, *counts, age = (rows.take(at, 0) for at in range(5))
    recorded, faded, logs = Tallies(*(each.filled(0) for each in counts)), None, None
    if half_life:
        left = minimum(age.filled(0) * (-math.log(2) / half_life), 0)
        faded = Tallies(*(each * maximum(left, -60).exp() for each in recorded))
        logs = Tallies(*(maximum(each, 1e-30).log() + left for each in recorded))
    cases = Cases(columns, contents.roundings, contents.slots)
    absent = counts[0].is_nan().floats() * BARRED
    return _Known(cases, Experience(solution, recorded, faded, logs), absent)


def _question(contents: Contents, query: Tensor, cases: Cases) -> Question:
    scan, barred = Scan(contents.slots, query, cases), constant(0)
    if least := max(contents.ranking.minimums.values(), default=0):
        rounding = scan.noise + float32.STEP * (4 * least + 2 * scan.worst)
        limit = rounding + (scan.worst - least)
        barred = (scan.losses > limit).floats() * BARRED
    return Question(query, scan, barred, (scan.shares > 0).floats())


def _matches(contents: Contents, question: Question, absent: Tensor | None) -> Ends:
    """The outputs that describe the best k. Where a place has no match, its row is -1."""
    query, scan, barred, _ = question
    slots, k = contents.slots, contents.at_most(contents.ranking.k)
    rows, real = top_k.first(scan, scan.losses + (barred + absent if absent else barred), k)
    found = Scan(slots, query, scan.cases.at(rows, 2))
    contributions = found.contributions.swapped(3) * real.unsqueeze(2)
    if scan.slots != slots:
        contributions = contributions.take([scan.slots.index(slot) for slot in slots], 2)
    return {
        "rows": (where(real > 0, rows, int64(-1)), ["batch", k]),
        "scores": (contributions.sum(2, keep=False), ["batch", k]),
        "contributions": (contributions, ["batch", k, len(slots)]),
    }


def _chosen(
    contents: Contents, question: Question, known: _Known, ruling: rules.Ruling, chance: Tensor
) -> dict[str, Tensor]:
    """`chance` has a column for `explore`, and one for a random number."""
    explore, random = chance.at(0, 1), chance.at(1, 1)
    options = Options(ruling.legal, known.experience, contents.known)
    if contents.game:
        pick = planning.pick(contents, contents.game, question, options, explore)
    else:
        scores = advising.scores(contents, question, options)
        pick = selection.select(contents, scores, options, explore)
    pick = ruling.enforced(pick)
    forcing = {"rule": ruling.rule.squeeze(1).integers()} if ruling.rule else {}
    return {"advice": pick.figures} | selection.drawn(pick, random) | forcing


def _features_and_chance(query: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """A query has its features, and may have `explore` and a random number after them."""
    padded = op("Pad", query, int64([0, 0, 0, 2]))
    # A query of any other width fails here, for what follows its features does not pair up.
    pairs = padded.slice(width, width + 5, 1).reshape(0, -1, 2)
    return padded.slice(0, width, 1), pairs.take(0, 1).filled(0).clip(0, 1)


def build(contents: Contents) -> tuple[Ends, Ends]:
    """The graph's inputs and its outputs."""
    width, chooses = len(contents.columns), contents.advises in ("support", "reward")
    inputs: Ends = {}
    if chooses:
        given = _input(inputs, "query", "query", ["batch", f"{width} or {width + 2}"])
        query, chance = _features_and_chance(given, width)
        legal = _input(inputs, "legal", "query", ["batch", "options"])
        if contents.learning:  # It may start with no options, and no tensor should be empty.
            legal = legal.widened(int64([1]))
    else:
        query = _input(inputs, "query", "query", ["batch", width])
    known = _from_host(contents, inputs) if contents.learning else _constants(contents)

    question = _question(contents, query, known.cases)
    outputs = _matches(contents, question, known.absent)
    if not contents.advises:
        return inputs, outputs
    if contents.last_dates:
        question = _question(contents, fitting.held(contents, query, known.cases), known.cases)
    novelty = Novelty(question.scan, known.absent, contents.sample)
    if chooses:
        found = _chosen(contents, question, known, rules.apply(contents, query, legal), chance)
    else:
        found = advising.estimate(contents, question, known.experience, novelty)
        found["choice"] = (found["confidence"] * 0 - 1).integers()
    found["novelty"] = novelty.value.squeeze(1)
    if chooses and contents.learning:
        found["advice"] = found["advice"].slice(0, -1, 1)
    outputs["advice"] = found["advice"], ["batch", "options" if chooses else 1]
    names = "choice", "confidence", "novelty", "propensity", "rule"
    return inputs, outputs | {name: (found[name], ["batch"]) for name in names if name in found}
