"""Why one case and not the other."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from cbr.core import display
from cbr.core.arrays import Rows
from cbr.core.backend import Key, covers
from cbr.core.paths import value_at
from cbr.engine import Engine
from cbr.errors import NotFound, figure, show
from cbr.index.cache import View, tables
from cbr.index.table import Table
from cbr.index.window import Window
from cbr.query import where
from cbr.query.query import Query
from cbr.retrieval.matching import matches
from cbr.retrieval.result import Match
from cbr.retrieval.retrieve import build_scorer, load
from cbr.retrieval.scoring.scorer import Scorer
from cbr.retrieval.trace import Trace
from cbr.storage import keys
from cbr.storage.events import Repeat


@attrs.frozen
class Difference:
    """One row of a comparison.

    Attributes:
        source: "feature", "leg" or "signal".
        name: The name of that feature, text leg or rerank signal.
        query: For a feature, the query's value.
        a: For a feature, the first case's value.
        b: For a feature, the second case's value.
        similarity_a: The first case's similarity, or None if the row does not count for it.
        similarity_b: The same for the second case.
        difference: What the row adds to the score of a, less what it adds to that of b.
    """

    source: str
    name: str
    query: Any
    a: Any
    b: Any
    similarity_a: float | None
    similarity_b: float | None
    difference: float


@attrs.frozen(eq=False)
class Comparison:
    """What `compare` gives back.

    Attributes:
        a: The first case, scored.
        b: The second case, scored.
        rows: The largest differences first. They sum to `difference`.
        warnings: What was left out or is doubtful, in sentences.
    """

    a: Match
    b: Match
    rows: list[Difference]
    warnings: list[str]

    @property
    def difference(self) -> float:
        """The score of `a` less that of `b`."""
        return self.a.score - self.b.score

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr compare --json` and of the service.
        """
        return {
            "a": self.a.to_dict(),
            "b": self.b.to_dict(),
            "difference": self.difference,
            "rows": [attrs.asdict(row) for row in self.rows],
            "warnings": list(self.warnings),
        }

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            The `rows`.
        """
        return display.frame(
            list(map(attrs.asdict, self.rows)), list(attrs.fields_dict(Difference))
        )

    def _repr_html_(self) -> str:
        a, b = (f"{show(match.id)} scores {match.score:.4f}" for match in (self.a, self.b))
        rows = list(map(attrs.asdict, self.rows))
        return display.page(f"a: {a}. b: {b}.", rows, warnings=self.warnings)


def _differences(query: Query, a: Match, b: Match) -> list[Difference]:
    rows_a = {(row.source, row.name): row for row in a.breakdown}
    rows_b = {(row.source, row.name): row for row in b.breakdown}
    rows = []
    for source, name in rows_a | rows_b:
        row_a = rows_a.get((source, name))
        row_b = rows_b.get((source, name))
        is_feature = source == "feature"
        rows.append(
            Difference(
                source=source,
                name=name,
                query=value_at(query.given, name) if is_feature else None,
                a=value_at(a.case, name) if is_feature else None,
                b=value_at(b.case, name) if is_feature else None,
                similarity_a=row_a.similarity if row_a else None,
                similarity_b=row_b.similarity if row_b else None,
                difference=(row_a.value if row_a else 0.0) - (row_b.value if row_b else 0.0),
            )
        )
    return sorted(rows, key=lambda row: -abs(row.difference))


def _case_of(view: View, key: Key) -> Key:
    """A repeat's key stands for its case."""
    for table in tables(view):
        if table.row(key) is None and (listed := table.histories.experience(key)):
            return listed.case if isinstance(listed.event, Repeat) else key
    return key


def _need_allowed(query: Query, table: Table, rows: Rows) -> None:
    """A case that takes no part in the query has no score to compare."""
    allowed = where.allowed(query.where, table) if query.where else None
    if allowed is None or allowed[rows].all():
        return
    row = int(rows[allowed[rows].argmin()])
    name = show(keys.to_mapping(query.schema, table.key(row)))
    if isinstance(table, Window) and query.as_of is not None and not table.known[row]:
        raise NotFound(f"The case {name} had not happened as of {query.as_of}. Give a later time.")
    raise NotFound(f"The case {name} does not pass where. Compare two cases that do.")


def _below_minimums(query: Query, *pair: Match) -> Iterator[str]:
    for name, least in query.ranking.minimums.items():
        for match in pair:
            if round(getattr(match, name.removeprefix("min_")), 12) < round(least, 12):
                setting = f"{name} is {figure(least, 15)}"
                yield f"{setting}, and would leave out the case {show(match.id)}."


def compare(engine: Engine, query: Query, pair: tuple[Key, Key], trace: Trace) -> Comparison:
    view = load(engine, query, trace)
    pair = _case_of(view, pair[0]), _case_of(view, pair[1])

    def rows_of(scorer: Scorer) -> Rows:
        return np.array([row for row in map(scorer.table.row, pair) if row is not None], np.intp)

    if query.ranking.diversity not in (0, query.schema.ranking_settings.diversity):
        trace.warnings.append("diversity was left out: it chooses cases, and these are named.")
    scorer = build_scorer(engine, query, view, trace, rows_of)
    for key in pair:
        if scorer.table.row(key) is None:
            name = show(keys.to_mapping(query.schema, key))
            if engine.store.get(key) is not None and covers(query.scope, key[0]):
                raise NotFound(f"The case {name} is superseded. Reinstate it to compare it.")
            raise NotFound(f"There is no case {name} in the query's partition. Check the key.")
    rows = rows_of(scorer)
    _need_allowed(query, scorer.table, rows)
    scorer.settle(rows)
    with np.errstate(all="ignore"):
        a, b = matches(scorer, scorer.score(rows))
    trace.warnings += _below_minimums(query, a, b)
    return Comparison(a, b, _differences(query, a, b), trace.warnings)
