"""From a partition to a model's file and its metadata."""

import json
import os
import stat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cbr.core import limits, validation, values
from cbr.core.backend import Scope
from cbr.core.extras import need_extra
from cbr.core.paths import value_at
from cbr.core.records import STEP
from cbr.core.warnings import warn
from cbr.engine import Engine
from cbr.errors import InputError, listing, show
from cbr.export import gathering, graph, tensors
from cbr.export.contents import Contents
from cbr.export.gathering import Gathered, Subset
from cbr.index import case_times
from cbr.index.cache import tables
from cbr.index.table import Table
from cbr.io import writing
from cbr.query import where, windows
from cbr.query.query import Query

FORMAT = 1
"""Of the metadata, and of the encoding that it describes."""
_ROLES = "id", "solution", "outcome", "time", "propensity"
_K = validation.integer(1, limits.MODEL_K)
_CAPACITY, _USUAL_CAPACITY = validation.integer(1, limits.MODEL_CAPACITY), 2000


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


def _subset(query: Query, partition: Table) -> Subset:
    table = windows.of_table(query.where, partition)
    if query.where:
        for warnings in (where.unknown_fields, windows.approximations):
            for warning in warnings(query.where, table):
                warn(warning)
    allowed = where.allowed(query.where, table)
    rows = range(table.size) if allowed is None else allowed.nonzero()[0].tolist()
    names = table.schema.identity
    identity = {x: y for x, y in zip(names, query.scope, strict=True) if y is not None}
    if table.size:
        identity = {name: value_at(table.case(0), name) for name in names}
    in_order = np.array(sorted(rows, key=table.ids.__getitem__), np.intp)
    return Subset(table, allowed, in_order, identity)


def _warn_of_mixing(query: Query, cases: Subset) -> None:
    """A query can keep to one patch by `where`, and a model's query cannot."""
    schema = query.schema
    told_apart = {*schema.features, *schema.solution_fields, *(each.field for each in query.where)}
    for name, reader in zip(schema.reuse_settings.distinct, schema.separators, strict=True):
        if name not in told_apart and len(np.unique(cases.table.column(reader)[0][cases.rows])) > 1:
            warn(
                f"The cases differ in {show(name)}, which reuse.distinct keeps apart, and the "
                "model mixes them. To export only some, give where (--where as a flag)."
            )


def _constants(contents: Contents, cases: Subset) -> dict[str, Any]:
    """The fields that every new experience shares with the cases, and needs to be stored."""
    schema, table, rows = contents.schema, cases.table, cases.rows
    constants, conditions = dict(cases.identity), contents.query.where
    own = {*schema.features, *schema.solution_fields, schema.id, schema.time, schema.outcome}
    for name, reader in zip(schema.reuse_settings.distinct, schema.separators, strict=True):
        if name not in own and len(np.unique(table.column(reader)[0][rows])) == 1:
            constants[name] = value_at(table.case(rows[0]), name)
    for each in conditions:
        if each.field not in own and each.operator == "eq":
            constants[each.field] = each.given["eq"] if isinstance(each.given, dict) else each.given
    if contents.rewards != schema.rewards:  # Only a game's rewards may lie outside the range.
        constants[STEP] = {}
    return {name: value for name, value in constants.items() if value is not None}


def _memory(gathered: Gathered, cases: Subset, capacity: int) -> dict[str, Any]:
    """What a host that learns adds to. NaN becomes null."""
    contents, table, rows = gathered.contents, cases.table, cases.rows
    experience, times = contents.experience, case_times.confirmations(table)[rows]
    if contents.faded is not None and contents.ranking.half_life:
        # The host fades a case from its latest time on, so its tallies are those of that time.
        lives = (case_times.latest_confirmation(table) - times) / contents.ranking.half_life
        then = np.minimum(contents.faded * np.exp2(np.fmin(np.fmax(lives, 0), 500)), experience[1:])
        experience = np.array(
            [experience[0], *np.where(lives > 500, experience[1:], then).round(9)]
        )
    some_time = case_times.sample_time(table)
    return {
        "cases": contents.columns.T.tolist(),
        "experience": experience.T.tolist(),
        "times": times.tolist(),
        "dated": None if some_time is None else values.is_date(some_time),
        "capacity": capacity,
        "learned": [],
    }


def _metadata(gathered: Gathered, cases: Subset, capacity: int) -> dict[str, Any]:
    contents, schema = gathered.contents, cases.table.schema
    described = {
        "format": FORMAT,
        "features": [slot.to_dict() for slot in contents.slots],
        "fields": [field.to_dict() for field in gathered.fields],
        "columns": len(contents.columns),
        "k": contents.at_most(contents.ranking.k),
        "advice": contents.advises,
        "reward_range": [contents.rewards.worst, contents.rewards.best],
        "case_sensitive": schema.reuse_settings.case_sensitive,
        "ids": [cases.table.ids[row] for row in cases.rows.tolist()],
        "solutions": gathered.solutions,
        "only_forced": list(gathered.only_forced),
        "rules": [rule.title for rule in schema.rule_settings],
        "record": {"constants": _constants(contents, cases)}
        | {role: getattr(schema, role) for role in _ROLES},
        "left_out": gathered.left_out,
    }
    return described | (_memory(gathered, cases, capacity) if contents.learning else {})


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
    engine: Engine,
    scope: Scope,
    output: Any,
    k: Any,
    *,
    conditions: Any,
    learning: bool,
    capacity: Any,
    leave_out: bool,
) -> dict[str, Any]:
    need_extra("onnx", "onnx")
    if capacity is not None and not learning:
        raise InputError("capacity is for a model that learns. Set learning=True, or leave it out.")
    capacity = validation.check(
        _USUAL_CAPACITY if capacity is None else capacity, _CAPACITY, "capacity"
    )
    ranking = engine.parser.ranking({} if k is None else {"k": validation.check(k, _K, "k")})
    validation.check(ranking.k, _K, "k")
    query = engine.parser.features({}, ranking, scope)
    if conditions is not None:
        query.where = where.parse(query.schema, conditions)
    cases = _subset(query, _partition(engine, scope))
    if not (len(cases.rows) or learning):
        raise InputError(
            f"There are no cases to export. Check the identity{' and where' * bool(query.where)}; "
            "or for a model that starts with none, set learning=True (--learning as a flag)."
        )
    if not cases.table.size and engine.store.count((None,) * len(scope)):
        warn("This partition has no cases, though others have. The model starts with none.")
    _warn_of_mixing(query, cases)

    gathered = gathering.gather(engine, query, cases, learning=learning, leave_out=leave_out)
    plain = msgspec.json.encode(_metadata(gathered, cases, capacity))
    described: dict[str, Any] = json.loads(plain, parse_int=_portable)
    # In ASCII, for the Java runtime cuts metadata short where it has an emoji.
    metadata = json.dumps(described, separators=(",", ":"))
    inputs, outputs = graph.build(gathered.contents)
    _write(output, tensors.model(inputs, outputs, {"cbr": metadata}), metadata.encode())
    return described
