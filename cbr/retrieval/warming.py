"""Doing ahead of time what a first query would otherwise wait for."""

import importlib

from cbr.core.backend import DENSE, Scope
from cbr.engine import Engine
from cbr.index.table import Table
from cbr.retrieval.scoring.scorer import Scorer


def warm(engine: Engine, scope: Scope) -> Table | None:
    """Returns the scope's table, unless it is past the memory budget."""
    if engine.store.schema.search.names:
        importlib.import_module("cbr.retrieval.text.legs")
    importlib.import_module("rapidfuzz.process")  # For the first label that no case has.
    for leg in engine.encoders.legs:
        engine.encoders.query(leg, "warm")
    engine.store.count(scope, "journal")  # A folder's record opens on first use.
    table = engine.cache.view(scope)
    if not isinstance(table, Table):
        return None
    by_keywords = DENSE not in engine.encoders.legs or table.schema.ranking_settings.keyword_weight
    if table.schema.search.fields and by_keywords:
        from cbr.retrieval.text.keywords import Keywords

        Keywords.of(table).cases(table, None)
    table.prepare_for_writes()
    if table.size:
        table.quantised()
        query = engine.parser.stored_case(table.case(0), engine.parser.pair_ranking)
        Scorer(query, table, engine.functions).top(1)
    return table
