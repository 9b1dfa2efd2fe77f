"""What scoring a table could cost, held against the caller's budget before it starts.

Measures of lists also spend as they go, which bounds all that is not foreseen here.
"""

from cbr.core import budget
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.similarity import abilities

PLAIN_VALUES = 64  # The scan reads about so many in the time of one step.


def for_lists(query: Query, table: Table) -> float:
    """The steps that the measures of lists take, if no case can be passed over."""
    parts = zip(
        query.feature_set.features, query.feature_set.columns.tolist(), query.asked, strict=True
    )
    return sum(
        abilities.pair_work(feature.measure) * len(asked) * table.columns[at].vocabulary.items
        for feature, at, asked in parts
        if abilities.pair_work(feature.measure)
    )


def for_a_stored_case(table: Table) -> float:
    """As `for_lists`, with a case of the mean length as the query."""
    pairs = zip(table.schema.features.values(), table.columns, strict=False)
    all_pairs = sum(
        abilities.pair_work(feature.measure) * column.vocabulary.items**2
        for feature, column in pairs
    )
    return all_pairs / (table.size or 1)


def need(query: Query, table: Table) -> None:
    if limit := budget.current():
        plain = table.size * len(query.asked) // PLAIN_VALUES
        limit.need(plain * limit.calls + for_lists(query, table))
