"""From a partition to a model's file and its metadata."""

import json
import os
import stat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cbr.core import budget, limits, validation
from cbr.core.arrays import Floats, Rows, firsts
from cbr.core.backend import Scope
from cbr.core.extras import need_extra
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError, listing, show
from cbr.export import float32, graph, layout, regression, tensors, unsupported
from cbr.export.graph import Advises, Contents
from cbr.export.layout import Slot
from cbr.export.unsupported import Obstacle
from cbr.index import case_outcomes, games
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.io import writing
from cbr.reuse import solutions
from cbr.schema.ranking import Ranking
from cbr.similarity import abilities

FORMAT = 1
"""Of the metadata, and of the encoding that it describes."""
_K = validation.integer(1, limits.MODEL_K)
_CELL_BYTES = 40  # While the model is being made.


def _partition(engine: Engine, scope: Scope) -> Table:
    """The scope's cases in one table, even if they are too many for the cache."""
    view = engine.cache.view(scope)
    schema = engine.store.schema
    table = view if isinstance(view, Table) else Table(schema)
    for page in tables(view):
        if page is not table:
            table.put(list(page.points(range(page.size))))
        partitions = set(table.partitions)
        if len(partitions) > 1:
            first = show(dict(zip(schema.identity, min(partitions), strict=True)))
            raise InputError(
                f"A model holds one partition, and there are several here. Give a value for each "
                f"of {listing(schema.identity)}, such as {first}."
            )
    return table


def _need_room(cells: int, what: str, earlier: int = 0) -> None:
    """Reserve memory for `cells` more. With the `earlier` ones, they must be within the limit."""
    total = earlier + cells
    if total > limits.MODEL_CELLS:
        raise InputError(
            f"The model would have {total:,} {what}, past the limit of {limits.MODEL_CELLS:,}. "
            "Export fewer cases, or give the widest features a weight of 0."
        )
    budget.hold(_CELL_BYTES * cells)


def _slots(
    table: Table, rows: Rows, ranking: Ranking, learning: bool
) -> tuple[list[Slot], list[Obstacle]]:
    """A slot for each feature that a model can hold, and an obstacle for each other with weight."""
    slots: list[Slot] = []
    obstacles: list[Obstacle] = []
    at = 0
    for feature in table.schema.features.values():
        weight = ranking.weight_of(feature)
        formula = abilities.formula(feature.measure)
        if formula is None:
            if weight:
                obstacles.append(unsupported.of_feature(feature))
            continue
        slot = layout.slot(table, rows, feature, weight, at, learning=learning)
        name = show(feature.name)
        cells = slot.encoding.width * len(rows)
        _need_room(cells, f"numbers by the feature {name}", earlier=at * len(rows))
        _need_room(len(formula.labels) ** 2, f"pairs in the table of {name}")
        why_not = _why_not_held(slot, learning)
        if why_not is None:
            slots.append(slot)
            at = slot.columns.stop
        elif weight:
            obstacles.append(unsupported.of_feature(feature, why_not))
    return slots, obstacles


def _why_not_held(slot: Slot, learning: bool) -> str | None:
    if slot.feature.type == "grid" and learning and not slot.encoding.facts["shapes"]:
        return "a grid with no shape yet"
    return None if float32.fits(slot) else "its numbers are past float32's range"


def _advises(table: Table, learning: bool) -> Advises | None:
    schema = table.schema
    if not schema.solution or schema.has_plans:
        return None
    summary = solutions.summarise([table])
    if summary.is_numeric(schema):
        return "estimate"
    if not (summary.count or learning):
        return None
    return "reward" if summary.rated or learning else "support"


def _experience(table: Table, rows: Rows, advises: Advises | None) -> tuple[Floats, list[Any]]:
    """A row for each field of `Experience`, and the solutions that its first row indexes.

    The solutions are in the order that settles the engine's ties.
    """
    solution = np.full(len(rows), np.nan)
    display_values = []
    if advises == "estimate":
        solution = solutions.as_numbers(table)[rows]
    elif advises:
        codes = table.role("solution")[rows]
        labels = table.labels()
        first_cases = sorted(firsts(codes, labels.values).items())
        index = {labels.codes[label]: at for at, (label, _) in enumerate(first_cases)}
        solution[:] = [index.get(code, np.nan) for code in codes.tolist()]
        display_values = [table.solution(rows[first]) for _, first in first_cases]
    wins, outcomes = case_outcomes.reward_totals(table, rows)
    return np.array([solution, table.counts[rows], wins, outcomes]), display_values


def _roundings(slots: list[Slot], *, learning: bool, sloped: bool) -> dict[Slot, float]:
    """How far float32 moves each feature's numbers. It warns where that is too far."""
    roundings = {slot: float32.rounding(slot, learning=learning) for slot in slots}
    errors = {
        slot.feature.name: float32.error(slot, roundings[slot], sloped=sloped)
        for slot in slots
        if slot.weight
    }
    if coarse := [name for name, error in errors.items() if error > float32.PROMISED]:
        warn(
            f"float32 is too coarse for {listing(coarse)}: a similarity may be off by up to "
            f"{min(1, max(errors.values())):.2g}. Whole days are exact, and so are whole numbers "
            "up to 16 million. Others do better when counted from a nearer zero."
        )
    return roundings


def _metadata(contents: Contents, table: Table, rows: Rows) -> dict[str, Any]:
    schema = table.schema
    described = {
        "format": FORMAT,
        "features": [slot.to_dict() for slot in contents.slots],
        "columns": len(contents.columns),
        "k": contents.k,
        "advice": contents.advises,
        "reward_range": [schema.rewards.worst, schema.rewards.best],
        "case_sensitive": schema.reuse_settings.case_sensitive,
        "ids": [table.ids[row] for row in rows.tolist()],
    }
    if contents.learning:
        inputs = {"cases": contents.columns, "experience": contents.experience}
        described |= {name: x.T.tolist() for name, x in inputs.items()}  # NaN becomes null.
    return described


def _portable(digits: str) -> int | str:
    """JavaScript would round a longer number, and as a category it is the same as its text."""
    return int(digits) if abs(int(digits)) < 2**53 else digits


def _write(output: Any, model: bytes, metadata: bytes) -> None:
    if not isinstance(output, str | os.PathLike):
        writing.write(output, lambda file: file.write(model))
        return

    def both(file: Any) -> None:  # Neither file is replaced unless both could be written.
        file.write(model)
        file.flush()
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            writing.write(Path(f"{os.fspath(output)}.json"), lambda each: each.write(metadata))

    writing.write(output, both)


def to_onnx(
    engine: Engine, scope: Scope, output: Any, k: Any, *, learning: bool, leave_out: bool
) -> dict[str, Any]:
    need_extra("onnx", "onnx")
    table = _partition(engine, scope)
    ranking = engine.parser.ranking({})
    votes_unasked = k is None and table.schema.reuse_settings.method == "auto"
    k = validation.check(ranking.k if k is None else k, _K, "k")
    if not (table.size or learning):
        raise InputError(
            "There are no cases to export. Check the identity; or for a model that starts with "
            "none, set learning=True (--learning on the command line)."
        )
    if not table.size and engine.store.count((None,) * len(scope)):
        warn("This partition has no cases, though others have. The model starts with none.")
    rows = np.array(sorted(range(table.size), key=table.ids.__getitem__), np.intp)

    # Encode the cases, and settle what is left out.
    advises = _advises(table, learning)
    slots, obstacles = _slots(table, rows, ranking, learning)
    experience, display_values = _experience(table, rows, advises)
    if len(display_values) * table.size > limits.MODEL_CELLS:
        obstacles.append(Obstacle("solution", f"advice among {len(display_values):,} solutions"))
        advises = None
        display_values = []
    why_not = regression.obstacle(len(slots), experience[0]) if advises == "estimate" else None
    if why_not:
        obstacles.append(Obstacle("solution", why_not))
        advises = None
    obstacles += unsupported.of_settings(table.schema, ranking, advises)
    game = games.of(table) if advises and games.allows_planning(table.schema) else None
    if game and not game.has_returns:
        obstacles.append(Obstacle("reuse.backup", "planning over steps that have no returns"))
    if not any(slot.weight for slot in slots):
        named = unsupported.named(obstacles)
        raise InputError(f"An ONNX model cannot hold {named}, and nothing else has a weight.")
    unsupported.refuse_or_warn(obstacles, leave_out)
    if game and game.has_returns:
        warn(unsupported.RETURNS_INSTEAD)
    if advises and votes_unasked:
        warn(unsupported.VOTES_INSTEAD)

    # Write the graph and its metadata.
    contents = Contents(
        schema=table.schema,
        slots=slots,
        columns=np.concatenate([slot.stored for slot in slots]),
        roundings=_roundings(slots, learning=learning, sloped=advises == "estimate"),
        experience=experience,
        solutions=len(display_values),
        advises=advises,
        k=k if learning else min(k, table.size),
        min_score=max(ranking.minimums.values(), default=0),
        learning=learning,
    )
    extra = {"solutions": display_values, "left_out": [each.key for each in obstacles]}
    plain = msgspec.json.encode(_metadata(contents, table, rows) | extra)
    described: dict[str, Any] = json.loads(plain, parse_int=_portable)
    # In ASCII, for the Java runtime cuts metadata short where it has an emoji.
    metadata = json.dumps(described, separators=(",", ":"))
    inputs, outputs = graph.build(contents)
    _write(output, tensors.model(inputs, outputs, {"cbr": metadata}), metadata.encode())
    return described
