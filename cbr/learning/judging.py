"""Retrieval measured on queries whose right answers are known."""

import collections
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from cbr import values
from cbr.base import CaseBase
from cbr.errors import InputError, Misfit, Unavailable, show
from cbr.learning import metrics
from cbr.records import Record
from cbr.text.legs import FAILED

Grades = Mapping[str, Mapping[str, float]]
"""By query id and case id."""


def grades_of(placed: Iterable[tuple[str, Record]]) -> Grades:
    """From rows of a query's id, the ids of cases, and optionally their grade."""
    grades: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for place, record in placed:
        row = list(record.values())
        try:
            if len(row) not in (2, 3):
                raise Misfit("not a query id, a case id and perhaps a grade")
            listed = values.items(row[1]) if isinstance(row[1], str | list) else row[1:2]
            grade = values.number(row[2]) if row[2:] else 1.0
            grades[values.key(row[0])] |= dict.fromkeys(map(values.key, listed), grade)
        except Misfit as misfit:
            raise misfit.at(place, row) from None
    if not grades:
        raise InputError("There are no judgments. Give rows of a query id and a case id.")
    return dict(grades)


@attrs.frozen
class Run:
    by_metric: dict[str, list[float]]
    """Each query's figure, in the order of the judgments."""

    @property
    def means(self) -> dict[str, float]:
        return {name: statistics.fmean(each) for name, each in self.by_metric.items()}

    def p_values(self, other: "Run") -> dict[str, float]:
        return {
            name: metrics.p_value(each, other.by_metric[name])
            for name, each in self.by_metric.items()
        }


def run(
    base: CaseBase,
    queries: Mapping[str, Record],
    grades: Grades,
    ranking: Mapping[str, Any],
    *,
    stored: bool = False,
) -> Run:
    """With `stored`, the queries are cases of the base, and each is kept from finding itself."""
    figures = collections.defaultdict(list)
    for id, judged in grades.items():
        if id not in queries:
            raise InputError(
                f"The judgments name the query {show(id)}, and there is no such query."
            )
        keywords: dict[str, Any] = {**ranking, "k": metrics.RECALL_DEPTH}
        if stored:
            keywords["where"] = {base.schema.id: {"ne": id}}
        try:
            result = base.retrieve(queries[id], **keywords)
        except InputError as error:
            raise InputError(f"Query {show(id)}: {error}") from None
        for warning in result.warnings:
            if FAILED in warning:
                raise Unavailable(f"{warning} The figures would mislead.")
        for name, figure in metrics.measure([match.id for match in result], judged).items():
            figures[name].append(figure)
    return Run(dict(figures))
