"""Retrieval measured on queries whose right answers are known."""

import collections
import contextlib
import os
import random
import statistics
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

import attrs

from cbr.casebase import CaseBase
from cbr.core import display, records, validation, values
from cbr.core.paths import value_at
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.errors import InputError, Unavailable, ValidationError, listing, show
from cbr.io.column_types import ColumnType
from cbr.io.expectations import ExpectedColumns
from cbr.learning import ranking_metrics, separation
from cbr.learning.separation import Separation
from cbr.retrieval.result import Result
from cbr.retrieval.text.legs import LEG_FAILED
from cbr.schema.ranking import MINIMUMS, RANKING, RankingKeywords
from cbr.schema.schema import Schema
from cbr.storage import keys
from cbr.storage.ingest.data_file import DataFile, good_rows

_File = DataFile | str | os.PathLike[str]
_Grades = dict[str, dict[str, float]]
"""By query id and case id."""
_FEWEST_UNJUDGED = 100  # How many unjudged cases are asked, unless the judged queries are more.
_UNJUDGED_K = 10
_CHANCE = 0.5  # The AUC of a sign that tells nothing.
_NO_MINIMUMS: dict[str, Any] = dict.fromkeys(MINIMUMS)
"""A threshold is sought among all the matches, not those that an earlier one lets through."""
_GRADES = validation.named(validation.named(validation.Number))


@attrs.frozen(repr=False)
class RetrievalEvaluation:
    """What `evaluate_retrieval` gives back.

    Attributes:
        by_metric: For "ndcg@10", "mrr", "precision@5" and "recall@100", each query's figure in
            the order of the judgments.
        separation: How well `similarity` tells the known answers from the best matches of
            queries that have none; None if there are not two of each.
    """

    by_metric: dict[str, list[float]]
    separation: Separation | None = None

    def __repr__(self) -> str:
        return f"RetrievalEvaluation({self.to_dict()})"

    @property
    def means(self) -> dict[str, float]:
        """Each metric's mean over the queries."""
        return {name: statistics.fmean(each) for name, each in self.by_metric.items()}

    @property
    def threshold(self) -> float | None:
        """The `min_similarity` that the judgments suggest; None if it is no better than chance."""
        if self.separation is None or self.separation.auc <= _CHANCE:
            return None
        return self.separation.threshold

    def p_values(self, other: "RetrievalEvaluation") -> dict[str, float]:
        """Compare two rankings by a paired t-test.

        Args:
            other: An evaluation on the same judgments.

        Returns:
            For each metric, the chance of so large a difference if there is none.

        Raises:
            InputError: The two have different numbers of queries.
        """
        if not isinstance(other, RetrievalEvaluation):
            raise validation.refuse("other", other, "what evaluate_retrieval returns")
        if len(self.by_metric["mrr"]) != len(other.by_metric["mrr"]):
            raise InputError("The evaluations are of different queries. Use the same judgments.")
        return {
            name: ranking_metrics.p_value(each, other.by_metric[name])
            for name, each in self.by_metric.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Give the means as plain values.

        Returns:
            The count of `queries`, each metric's mean, the `threshold` and the `separation`.
        """
        separated = self.separation and attrs.asdict(self.separation)
        figures = {"queries": len(self.by_metric["mrr"]), **self.means}
        return figures | {"threshold": self.threshold, "separation": separated}

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each query, in the order of the judgments, and a column for each metric.
        """
        by_query = zip(*self.by_metric.values(), strict=True)
        rows = [dict(zip(self.by_metric, each, strict=True)) for each in by_query]
        return display.frame(rows, list(self.by_metric))

    def _repr_html_(self) -> str:
        figures = {name: value for name, value in self.to_dict().items() if name != "separation"}
        return display.page("Evaluation of retrieval.", [figures])


def _opened(given: Any) -> contextlib.AbstractContextManager[Any]:
    if isinstance(given, str | os.PathLike):
        return DataFile(given)
    return contextlib.nullcontext(given)


def _read_grades(file: DataFile) -> _Grades:
    """From rows of a query's id, the ids of cases, and optionally their grade."""
    grades: _Grades = collections.defaultdict(dict)
    for place, record in good_rows(file, ExpectedColumns({}, ColumnType.KEY)):
        row = list(record.values())
        try:
            if len(row) not in (2, 3):
                raise ValidationError("not a query id, a case id and perhaps a grade")
            listed = values.items(row[1]) if isinstance(row[1], str | list) else row[1:2]
            grade = values.number(row[2]) if len(row) == 3 else 1.0
            grades[values.key(row[0])] |= dict.fromkeys(map(values.key, listed), grade)
        except ValidationError as invalid:
            raise invalid.at(place, row) from None
    return grades


def _read_queries(rows: Iterable[tuple[str, Record]], schema: Schema) -> dict[str, Record]:
    """`rows` has each query's place, for messages, and its record."""
    queries = {}
    for place, record in rows:
        ids = (value_at(record, name) for name in (schema.id, "id", "_id"))
        id = next((each for each in ids if each is not None), None)
        if id is None:
            raise InputError(f"{place} has no id. Give each query one, as the judgments name it.")
        # A query that carries the id field may have columns that the schema does not know.
        queries[validation.read(values.spelling, id, place)] = record | {schema.id: id}
    return queries


def _by_id(given: Any, place: str) -> Record:
    """A mapping with its keys as text, for 7 and "7" are one id."""
    by_id = {
        validation.read(values.key, id, place): value
        for id, value in keys.mapping(given, place).items()
    }
    return records.plain_record(by_id, place)


def _stored(base: CaseBase, constants: Mapping[str, Any]) -> dict[str, Record]:
    schema = base.schema
    cases = base.cases({name: constants.get(name, values.ANY) for name in schema.identity})
    return {values.key(value_at(case, schema.id)): {**case, **constants} for case in cases}


def _among_stored(grades: _Grades, stored: Mapping[str, Record]) -> _Grades:
    """A tracker's links may reach beyond the part of it that was added. Those prove nothing."""
    kept = {
        id: {case: grade for case, grade in judged.items() if case in stored}
        for id, judged in grades.items()
        if id in stored
    }
    kept = {id: judged for id, judged in kept.items() if judged or not grades[id]}
    named = (id for query, judged in grades.items() for id in (query, *judged))
    absent = list(dict.fromkeys(id for id in named if id not in stored))
    if not absent:
        return grades
    why = f"The judgments name ids that no stored case has: {listing(map(show, absent), 3)}."
    if not kept:
        example = f" Ids here look like {show(next(iter(stored)))}." if stored else ""
        raise InputError(f"{why} That leaves none to test.{example}")
    warn(f"{why} They were left out, which leaves {len(kept):,} of {len(grades):,} queries.")
    return kept


def _queries(base: CaseBase, given: Any, constants: Mapping[str, Any]) -> dict[str, Record]:
    schema = base.schema
    if isinstance(given, DataFile):
        queries = _read_queries(good_rows(given, ExpectedColumns.of(schema)), schema)
    elif isinstance(given, list):
        places = (f"queries[{at}]" for at in range(len(given)))
        rows = ((x, records.plain_record(row, x)) for x, row in zip(places, given, strict=True))
        queries = _read_queries(rows, schema)
    else:
        queries = _by_id(given, "queries")
    for id, given_query in queries.items():
        query = {**keys.mapping(given_query, f"Query {show(id)}"), **constants}
        queries[id] = query
        if "text" not in schema.fields and query.get("text") and schema.search.fields:
            query[schema.search.fields[0]] = query.pop("text")
    return queries


def _best_of_unjudged(
    base: CaseBase, cases: Mapping[str, Record], grades: Mapping[str, Any], ranking: Any
) -> list[float]:
    """The best match's similarity for a sample of cases that no judgment names, if two or more."""
    named = {*grades, *(id for judged in grades.values() for id in judged)}
    unjudged = [id for id in cases if id not in named]
    if len(unjudged) < 2:
        return []
    keywords: dict[str, Any] = {**ranking, **_NO_MINIMUMS, "k": _UNJUDGED_K, "rerank": None}
    count = min(len(unjudged), max(len(grades), _FEWEST_UNJUDGED))
    similarities = []
    for id in random.Random(0).sample(unjudged, count):
        with contextlib.suppress(InputError):  # It has nothing to score.
            result = base.retrieve(cases[id], where={base.schema.id: {"ne": id}}, **keywords)
            similarities.append(max((match.similarity for match in result), default=0.0))
    return similarities


def _grades(judgments: Any) -> _Grades:
    with _opened(judgments) as given:
        if isinstance(given, DataFile):
            grades = _read_grades(given)
        else:
            grades = validation.check(_by_id(given, "judgments"), _GRADES, "judgments")
    if not grades:
        raise InputError("There are no judgments. Give rows of a query id and a case id.")
    return grades


def _retrieve(base: CaseBase, id: str, query: Record, keywords: Mapping[str, Any]) -> Result:
    """An error names the query, and a text leg that failed is an error here."""
    try:
        result = base.retrieve(query, **keywords)
    except InputError as error:
        raise InputError(f"Query {show(id)}: {error}") from None
    for warning in result.warnings:
        if LEG_FAILED in warning:
            raise Unavailable(f"{warning} The figures would mislead.")
    return result


def evaluate_retrieval(
    base: CaseBase,
    judgments: Mapping[Any, Mapping[Any, float]] | _File,
    queries: Mapping[Any, Mapping[str, Any]] | list[Record] | _File | None = None,
    *,
    constants: Mapping[str, Any] | None = None,
    **ranking: Unpack[RankingKeywords],
) -> RetrievalEvaluation:
    """Measure how well a base answers queries whose right answers are known, as trec_eval does.

    Args:
        base: The base to ask.
        judgments: By query id and case id, a grade that is above 0 for a relevant case. Or a path
            or `DataFile` with rows of a query id, a case id and perhaps a grade.
        queries: By id, a query of features or `text`; or a list, path or `DataFile` of such
            records with their ids. By default the judgments name stored cases, each kept from
            finding itself, and those that name a case that is not stored are left out.
        constants: Values to give every query, such as its identity fields.
        **ranking: The `RankingKeywords`. `k` is always 100, as deep as recall looks.

    Returns:
        nDCG@10, MRR, precision@5 and recall@100, and a threshold for `min_similarity`.

    Raises:
        InputError: There are no judgments, they name an absent query, or a query is wrong.
        Unavailable: A text leg failed, so that the figures would mislead.
    """
    if not isinstance(base, CaseBase):
        raise validation.refuse("base", base, "a handle from cbr.open")
    grades, constants = _grades(judgments), keys.mapping(constants or {}, "constants")
    asked = stored = _stored(base, constants)
    if queries is None:
        grades = _among_stored(grades, stored)
    else:
        with _opened(queries) as given:
            asked = _queries(base, given, constants)
    validation.check(ranking, RANKING, "")

    figures = collections.defaultdict(list)
    warnings: dict[str, None] = {}
    # For each query, the similarity of its best known answer, and that of its best other match.
    real: list[float] = []
    others: list[float] = []
    for id, judged in grades.items():
        if id not in asked:
            raise InputError(f"The judgments name the query {show(id)}, and no query has that id.")
        keywords: dict[str, Any] = {**ranking, "k": ranking_metrics.RECALL_DEPTH}
        if queries is None:
            keywords["where"] = {base.schema.id: {"ne": id}}
        result = _retrieve(base, id, asked[id], keywords)
        warnings |= dict.fromkeys(result.warnings)
        for name, figure in ranking_metrics.measure([match.id for match in result], judged).items():
            figures[name].append(figure)
        if any(result.plan.ranking[name] is not None for name in _NO_MINIMUMS):
            result = base.retrieve(asked[id], **keywords | _NO_MINIMUMS)
        answers = {case for case, grade in judged.items() if grade > 0 and case in stored}
        if answers:  # One that was not found is missed at any threshold.
            real.append(max((x.similarity for x in result if x.id in answers), default=0.0))
        others.append(max((x.similarity for x in result if x.id not in answers), default=0.0))

    if queries is None:
        others = _best_of_unjudged(base, asked, grades, ranking) or others
    if result and not any(figures["mrr"]):
        example = show(result[0].id)
        warn(f"No query found a case that is judged relevant. Ids here look like {example}.")
    for warning in warnings:
        warn(warning)
    return RetrievalEvaluation(dict(figures), separation.of(real, others))
