"""Warnings about the parts of a query that cannot do what the asker likely meant."""

from collections.abc import Iterator, Mapping
from typing import Any

from cbr import values
from cbr.errors import printable, show
from cbr.index.table import Table
from cbr.retrieval.query import Query
from cbr.schema.model import Schema

_CLOSE = 70  # Out of 100.


class Unseen:
    """The queried categories that no case has, and the stored one that each is most like."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._closest: dict[int, tuple[float, str]] | None = None

    def see(self, table: Table) -> None:
        query = self._query
        if not table.size:
            return
        sought = query.shape.labelled if self._closest is None else list(self._closest)
        before, self._closest = self._closest or {}, {}
        for at in sought:
            vocabulary, label = table.columns[query.shape.columns[at]].vocabulary, query.asked[at]
            if label in vocabulary.codes or query.shape.features[at].measure.knows(label):
                continue
            from rapidfuzz import fuzz, process

            found = process.extract(
                label, vocabulary.values, scorer=fuzz.ratio, score_cutoff=_CLOSE
            )
            ranked = [(-score, other) for other, score, _ in found]
            self._closest[at] = min([*ranked, before.get(at, (0.0, ""))])

    def warnings(self) -> Iterator[str]:
        for at, (_, close) in (self._closest or {}).items():
            name = self._query.shape.features[at].name
            hint = f" Did you mean {show(close)}?" if close else ""
            yield f"No case here has {printable(name)} {show(self._query.given[name])}.{hint}"


def passed_over(schema: Schema, query: Mapping[str, Any], ignored: list[str]) -> Iterator[str]:
    """Fields that read like a constraint. Beside a whole case, its solution is no such thing."""
    whole = query.get(schema.id) is not None or schema.features.keys() <= query.keys()
    for name in ignored:
        value = query.get(name)
        if isinstance(value, Mapping):
            span = bool(value) and value.keys() <= {"min", "max"}
        else:
            span = isinstance(value, str) and ".." in value and query.get(schema.id) is None
        role = {schema.outcome: "the outcome", schema.solution: "the solution"}.get(name)
        if span or (role and not whole and not values.is_missing(value)):
            yield (
                f"{printable(name)} was left out of the query: it is {role or 'not a feature'}. "
                "To keep to cases by it, use where."
            )
