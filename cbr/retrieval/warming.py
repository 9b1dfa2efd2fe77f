"""Doing ahead of time what a first query would otherwise wait for."""

import importlib

from cbr.index.table import Table
from cbr.protocols import Scope
from cbr.retrieval import scan_choice
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.scorer import SCAN_FROM_CELLS, Scorer


def warm(engine: Engine, scope: Scope) -> Table | None:
    """Returns the scope's table, unless it is past the memory budget."""
    if engine.store.schema.search.names:
        importlib.import_module("cbr.retrieval.text.legs")
    for leg in engine.encoders.legs:
        engine.encoders.query(leg, "warm")
    table = engine.cache.view(scope)
    if not isinstance(table, Table):
        return None
    schema = table.schema
    costly = any(each.measure.costly for each in schema.features.values())
    if costly or 2 * table.size * len(schema.features) > SCAN_FROM_CELLS:  # It may yet grow.
        scan_choice.chooser.settle()
        table.byte_copy()
        table.sort_places()
    if table.size:
        query = engine.parser.stored_case(table.case(0), engine.parser.likeness)
        Scorer(query, table, engine.functions).top(1)
    return table
