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
from cbr.index import case_outcomes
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
    view, schema = engine.cache.view(scope), engine.store.schema
    table = view if isinstance(view, Table) else Table(schema)
    for page in tables(view):
        if page is not table:
            table.put(list(page.points(range(page.size))))
        if len(found := set(table.partitions)) > 1:
            first = show(dict(zip(schema.identity, min(found), strict=True)))
            raise InputError(
                f"A model holds one partition, and there are several here. Give a value for each "
                f"of {listing(schema.identity)}, such as {first}."
            )
    return table


def _need_room(cells: int, what: str, earlier: int = 0) -> None:
    """For `cells` more, beside the `earlier` ones that were given room."""
    if (total := earlier + cells) > limits.MODEL_CELLS:
        raise InputError(
            f"The model would have {total:,} {what}, past the limit of {limits.MODEL_CELLS:,}. "
            "Export fewer cases, or give the widest features a weight of 0."
        )
    budget.hold(_CELL_BYTES * cells)


def _slots(
    table: Table, rows: Rows, ranking: Ranking, learning: bool, found: list[Obstacle]
) -> list[Slot]:
    """A feature of weight 0 plays no part, whatever its measure."""
    slots, at = list[Slot](), 0
    for feature in table.schema.features.values():
        weight, formula = (
            ranking.weight_of(feature),
            abilities.formula(feature.measure),
        )
        if formula is None:
            found += [unsupported.of_feature(feature)] * bool(weight)
            continue
        slot = layout.slot(table, rows, feature, weight, at, learning=learning)
        name, cells = show(feature.name), slot.encoding.width * len(rows)
        _need_room(cells, f"numbers by the feature {name}", earlier=at * len(rows))
        _need_room(len(formula.labels) ** 2, f"pairs in the table of {name}")
        if feature.type == "grid" and learning and not slot.encoding.facts["shapes"]:
            found += [unsupported.of_feature(feature, "a grid with no shape yet")] * bool(weight)
        elif float32.fits(slot):
            slots.append(slot)
            at = slot.columns.stop
        elif weight:
            found.append(unsupported.of_feature(feature, "its numbers are past float32's range"))
    return slots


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
    """With the solutions that it has indexes into, in the order that settles the engine's ties."""
    solution, spelled = np.full(len(rows), np.nan), []
    if advises == "estimate":
        solution = solutions.as_numbers(table)[rows]
    elif advises:
        codes, labels = table.role("solution")[rows], table.labels()
        held = sorted(firsts(codes, labels.values).items())
        index = {labels.codes[label]: at for at, (label, _) in enumerate(held)}
        solution[:] = [index.get(code, np.nan) for code in codes.tolist()]
        spelled = [table.solution(rows[first]) for _, first in held]
    return np.array(
        [solution, table.counts[rows], *case_outcomes.reward_totals(table, rows)]
    ), spelled


def _roundings(slots: list[Slot], *, learning: bool, sloped: bool) -> dict[Slot, float]:
    found = {slot: float32.rounding(slot, learning=learning) for slot in slots}
    errors = {
        slot.feature.name: float32.error(slot, found[slot], sloped=sloped)
        for slot in slots
        if slot.weight
    }
    if coarse := [name for name, error in errors.items() if error > float32.PROMISED]:
        warn(
            f"float32 is too coarse for {listing(coarse)}: a similarity may be off by up to "
            f"{min(1, max(errors.values())):.2g}. Whole days are exact, and so are whole numbers "
            "up to 16 million. Others do better when counted from a nearer zero."
        )
    return found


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
        held = {"cases": contents.columns, "experience": contents.experience}
        described |= {name: each.T.tolist() for name, each in held.items()}  # NaN becomes null.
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
    table, ranking = _partition(engine, scope), engine.parser.ranking({})
    k = validation.check(ranking.k if k is None else k, _K, "k")
    if not (table.size or learning):
        raise InputError(
            "There are no cases to export. Check the identity; or for a model that starts with "
            "none, set learning=True (--learning on the command line)."
        )
    if not table.size and engine.store.count((None,) * len(scope)):
        warn("This partition has no cases, though others have. The model starts with none.")
    rows = np.array(sorted(range(table.size), key=table.ids.__getitem__), np.intp)
    found, advises = list[Obstacle](), _advises(table, learning)
    slots = _slots(table, rows, ranking, learning, found)
    experience, spelled = _experience(table, rows, advises)
    if len(spelled) * table.size > limits.MODEL_CELLS:
        found.append(Obstacle("solution", f"advice among {len(spelled):,} solutions"))
        advises, spelled = None, []
    if advises == "estimate" and (why := regression.obstacle(len(slots), experience[0])):
        found.append(Obstacle("solution", why))
        advises = None
    found += unsupported.of_settings(table.schema, ranking, advises)
    if not any(slot.weight for slot in slots):
        named = unsupported.named(found)
        raise InputError(f"An ONNX model cannot hold {named}, and nothing else has a weight.")
    unsupported.settle(found, leave_out)
    contents = Contents(
        table.schema,
        slots,
        np.concatenate([slot.stored for slot in slots]),
        _roundings(slots, learning=learning, sloped=advises == "estimate"),
        experience,
        len(spelled),
        advises,
        k if learning else min(k, table.size),
        max(ranking.minimums.values(), default=0),
        learning,
    )
    extra = {"solutions": spelled, "left_out": [each.key for each in found]}
    plain = msgspec.json.encode(_metadata(contents, table, rows) | extra)
    described: dict[str, Any] = json.loads(plain, parse_int=_portable)
    # In ASCII, for the Java runtime cuts metadata short where it has an emoji.
    metadata = json.dumps(described, separators=(",", ":"))
    _write(output, tensors.model(*graph.build(contents), {"cbr": metadata}), metadata.encode())
    return described
