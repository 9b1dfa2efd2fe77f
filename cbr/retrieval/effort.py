"""The most work that scoring a table could take, held against the caller's allowance."""

from cbr import allowance
from cbr.index.table import Table
from cbr.retrieval.query import Query

_PLAIN_VALUES = 16  # The scan reads about so many in the time of one step.


def need_for_query(query: Query, table: Table) -> None:
    if limit := allowance.current():
        steps = table.size * len(query.asked) // _PLAIN_VALUES
        columns = query.shape.columns.tolist()
        for feature, at, asked in zip(query.shape.features, columns, query.asked, strict=True):
            if per_pair := feature.measure.pair_work:
                steps += int(per_pair * len(asked) * table.columns[at].vocabulary.items)
        limit.need_work(steps)


def need_for_pairs(table: Table) -> None:
    """Each case is to be asked of all the others."""
    if limit := allowance.current():
        features = table.schema.features.values()
        pairs = zip(features, table.columns, strict=False)
        steps = sum(x.measure.pair_work * column.vocabulary.items**2 for x, column in pairs)
        limit.need_work(int(steps) + table.size**2 * len(features) // _PLAIN_VALUES)
