"""Doing ahead of time what a first query would otherwise wait for."""

from cbr.protocols import Scope
from cbr.retrieval import likeness, scan
from cbr.retrieval.pipeline import Engine
from cbr.retrieval.scorer import SCAN_FROM_CELLS, Scorer
from cbr.reuse import census
from cbr.schema.ranking import Ranking
from cbr.storage.table import Table


def warm(engine: Engine, scope: Scope) -> None:
    for leg in engine.encoders.legs:
        engine.encoders.query(leg, "warm")
    table = engine.store.cache.view(scope)
    if not isinstance(table, Table):
        return
    schema = table.schema
    if 2 * table.size * len(schema.features) > SCAN_FROM_CELLS:  # It may yet grow.
        scan.chooser.settle()
        table.sketch()
        table.sort_places()
    if table.size:
        query = likeness.as_query(engine.parser, table.case(0), Ranking())
        Scorer(query, table, engine.functions).top(1)
    if schema.solution:
        census.take([table])
