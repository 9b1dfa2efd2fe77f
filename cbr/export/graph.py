"""A model's inputs and outputs, and the stages between them."""

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.export import regression
from cbr.export.classification import Ballot, Experience
from cbr.export.layout import Slot
from cbr.export.scoring import Cases, Scan
from cbr.export.tensors import Dimensions, Source, Tensor, concat, int64, marked, packed, where
from cbr.export.top_k import BARRED, TopK, picked
from cbr.reuse.regression import NEIGHBOURHOOD
from cbr.schema.schema import Schema

Advises = Literal["support", "reward", "estimate"]
Ends = dict[str, tuple[Tensor, Dimensions]]
"""A graph's inputs or outputs, by name."""


@attrs.frozen(kw_only=True)
class Contents:
    """What a model is made from. Each array has a column for each case, in the order of the ids."""

    schema: Schema
    slots: Sequence[Slot]
    columns: Floats
    roundings: dict[Slot, float]
    experience: Floats
    solutions: int
    """How many different ones there are."""
    advises: Advises | None
    k: int
    min_score: float
    learning: bool
    """Whether the cases are inputs, to which the host may add, in place of constants."""


def _input(inputs: Ends, name: str, source: Source, dimensions: Dimensions) -> Tensor:
    """Add an input to `inputs`."""
    tensor = marked(Tensor(), source)
    inputs[name] = tensor, dimensions
    return tensor


def _from_host(inputs: Ends, name: str, width: int, spare: int) -> Tensor:
    """Blank cases follow the host's, so that there are always enough to pick from."""
    given = _input(inputs, name, "cases", ["cases", width])
    return concat([given, np.full((spare, width), np.nan)], 0).transpose(1, 0)


def _experience_from_host(inputs: Ends, spare: int) -> tuple[Experience, Tensor]:
    """The experience, and a tensor that is 1 for each blank case."""
    width = len(Experience._fields)
    rows = _from_host(inputs, "experience", width, spare)
    solution, seen, wins, outcomes = (rows.slice(at, at + 1, 0) for at in range(width))
    counts = (where(each.is_nan(), 0, each) for each in (seen, wins, outcomes))
    return Experience(solution, *counts), seen.is_nan().floats()


def _ballot(contents: Contents, known: Experience, legal: Tensor) -> Ballot:
    solution, _, _, outcomes = contents.experience
    unrated = np.count_nonzero(~np.isnan(solution) & (outcomes == 0))
    return Ballot(
        contents.schema,
        known,
        legal,
        solutions=None if contents.learning else contents.solutions,
        rated=contents.advises == "reward",
        partly_rated=bool(contents.learning or unrated >= contents.k),
    )


def build(contents: Contents) -> tuple[Ends, Ends]:
    """The graph's inputs and its outputs."""
    schema, slots, k, advises = contents.schema, contents.slots, contents.k, contents.advises
    width, size = contents.columns.shape
    depth = max(k, NEIGHBOURHOOD) if advises == "estimate" else k
    solutions = "solutions" if contents.learning else contents.solutions

    inputs: Ends = {}
    query = _input(inputs, "query", "query", ["batch", width])
    legal = None
    if advises in ("support", "reward"):
        legal = _input(inputs, "legal", "query", ["batch", solutions])

    absent = None
    if contents.learning:
        cases = Cases(_from_host(inputs, "cases", width, depth), contents.roundings)
        known, absent = _experience_from_host(inputs, depth)
    else:
        cases = Cases(contents.columns, contents.roundings)
        known = Experience(*(packed(row[None]) for row in contents.experience))
        depth = min(depth, size)

    scan = Scan(slots, query, cases)
    ballot = _ballot(contents, known, legal) if legal else None
    barred: Sequence[Tensor] = []
    if ballot:
        barred = ballot.barred
    elif advises == "estimate":
        barred = [known.solution.is_nan().floats() * BARRED]
    top = TopK(scan, depth, absent, barred, contents.min_score)

    outputs = _matches(top, slots, k)
    if ballot:
        outputs["advice"] = ballot.advice(top, k), ["batch", solutions]
    elif advises:
        around = min(depth, NEIGHBOURHOOD)
        outputs["advice"] = regression.estimate(schema, top, known, k, around), ["batch", 1]
    return inputs, outputs


def _matches(top: TopK, slots: Sequence[Slot], k: int) -> Ends:
    """The outputs that describe the best k. Where a place has no match, its row is -1."""
    scan = top.scan
    places, real = top.first(0, k)
    rows = top.rows.take(places, 0)
    contributions = picked(top.contributions, places)
    scores = contributions.sum(2, keep=False)
    if real:
        rows = (rows + int64(1)) * real.integers() - int64(1)
        scores *= real
        contributions *= real.unsqueeze(2)
    if scan.slots != slots:
        contributions = contributions.take([scan.slots.index(slot) for slot in slots], 2)
    return {
        "rows": (rows, ["batch", k]),
        "scores": (scores, ["batch", k]),
        "contributions": (contributions, ["batch", k, len(slots)]),
    }
