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
from cbr.export.tensors import Dimensions, Tensor, joined, marked, packed, where, whole
from cbr.export.top_k import BARRED, Leaders, picked
from cbr.reuse.regression import NEIGHBOURHOOD
from cbr.schema.schema import Schema

Advises = Literal["support", "reward", "estimate"]
Ends = dict[str, tuple[Tensor, Dimensions]]


@attrs.frozen
class Contents:
    """What a model is made from. Each array has a column for each case, in the order of the ids."""

    schema: Schema
    slots: Sequence[Slot]
    columns: Floats
    roundings: dict[Slot, float]
    experience: Floats
    solutions: int
    advises: Advises | None
    k: int
    least: float
    learning: bool


def _from_host(inputs: Ends, name: str, width: int, spare: int) -> Tensor:
    """Blank cases follow the host's, so that there are always enough to pick from."""
    inputs[name] = (given := marked(Tensor(), "cases")), ["cases", width]
    return joined([given, np.full((spare, width), np.nan)], 0).turned(1, 0)


def build(contents: Contents) -> tuple[Ends, Ends]:
    schema, slots, k, advises = contents.schema, contents.slots, contents.k, contents.advises
    width, size = contents.columns.shape
    depth = max(k, NEIGHBOURHOOD) if advises == "estimate" else k
    inputs: Ends = {"query": (query := marked(Tensor(), "query"), ["batch", width])}
    solutions = "solutions" if contents.learning else contents.solutions
    if advises in ("support", "reward"):
        inputs["legal"] = marked(Tensor(), "query"), ["batch", solutions]

    if contents.learning:
        cases = Cases(_from_host(inputs, "cases", width, depth), contents.roundings)
        rows = _from_host(inputs, "experience", len(Experience._fields), depth)
        solution, *rest = (rows.slice(at, at + 1, 0) for at in range(len(Experience._fields)))
        known = Experience(solution, *(where(each.is_nan(), 0, each) for each in rest))
        absent = rest[0].is_nan().floats()
    else:
        cases, absent, depth = Cases(contents.columns, contents.roundings), None, min(depth, size)
        known = Experience(*(packed(row[None]) for row in contents.experience))

    scan, ballot = Scan(slots, query, cases), None
    barred: Sequence[Tensor] = []
    if advises == "estimate":
        barred = [known.solution.is_nan().floats() * BARRED]
    elif advises:
        fixed = None if contents.learning else contents.solutions
        solved, *_, outcomes = contents.experience
        partly = contents.learning or np.count_nonzero(~np.isnan(solved) & (outcomes == 0)) >= k
        ballot = Ballot(schema, known, inputs["legal"][0], fixed, advises == "reward", bool(partly))
        barred = ballot.barred
    leaders = Leaders(scan, depth, absent, barred, contents.least)

    outputs = _matches(leaders, slots, k)
    if ballot:
        outputs["advice"] = ballot.advice(leaders, k), ["batch", solutions]
    elif advises:
        around = min(depth, NEIGHBOURHOOD)
        outputs["advice"] = regression.estimate(schema, leaders, known, k, around), ["batch", 1]
    return inputs, outputs


def _matches(leaders: Leaders, slots: Sequence[Slot], k: int) -> Ends:
    scan, (places, real) = leaders.scan, leaders.first(0, k)
    rows, contributions = leaders.rows.take(places, 0), picked(leaders.contributions, places)
    scores = contributions.sum(2, keep=False)
    if real:
        rows, scores = (rows + whole(1)) * real.integers() - whole(1), scores * real
        contributions *= real.widened(2)
    if scan.slots != slots:
        contributions = contributions.take([scan.slots.index(slot) for slot in slots], 2)
    return {
        "rows": (rows, ["batch", k]),
        "scores": (scores, ["batch", k]),
        "contributions": (contributions, ["batch", k, len(slots)]),
    }
