"""Warnings about the parts of a query that cannot do what the asker likely meant."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

from cbr.core import values
from cbr.core.paths import is_given, value_at
from cbr.errors import nearest, printable, show
from cbr.index.table import Table
from cbr.query.query import Query
from cbr.schema.schema import Schema
from cbr.similarity import abilities
from cbr.similarity.asked import choices

UNSEEN = "No case here has"
_CLOSE = 70  # Out of 100.


def has_unseen(query: Query, table: Table) -> bool:
    """A quick test of whether `Unseen` could give any warning."""
    asked, columns = query.asked, table.columns
    for at, column in query.feature_set.labelled:
        if asked[at] not in columns[column].vocabulary.codes:
            return True
    return False


class Unseen:
    """The queried categories that no case has, and the stored one that each is most like."""

    def __init__(self, query: Query) -> None:
        self._query = query
        self._closest: dict[tuple[int, str], tuple[float, str]] | None = None
        """By feature position and unseen label: a negated score, and the closest stored label."""

    def see(self, table: Table) -> Self:
        query = self._query
        if not table.size:
            return self
        if (sought := self._closest) is None:
            asked = ((at, query.asked[at]) for at, _ in query.feature_set.labelled)
            sought = {(at, label): (0.0, "") for at, value in asked for label in choices(value)}
        self._closest = {}
        for (at, label), before in sought.items():
            vocabulary = table.columns[query.feature_set.columns[at]].vocabulary
            measure = query.feature_set.features[at].measure
            if label in vocabulary.codes or abilities.knows(measure, label):
                continue
            from rapidfuzz import fuzz, process

            similar = process.extract(
                label, vocabulary.values, scorer=fuzz.ratio, score_cutoff=_CLOSE
            )
            ranked = [(-score, other) for other, score, _ in similar]
            self._closest[at, label] = min([*ranked, before])
        return self

    def warnings(self) -> Iterator[str]:
        for (at, label), (_, close) in (self._closest or {}).items():
            name = self._query.feature_set.features[at].name
            hint = f" Did you mean {show(close)}?" if close else ""
            given = self._query.given[name]
            yield (
                f"{UNSEEN} {printable(name)} "
                f"{show(label if isinstance(given, list) else given)}.{hint}"
            )


def _sibling(path: str, absent: list[str]) -> str | None:
    """The feature that a path may be a typo for.

    Only features with the same parent count, for a game's state holds much that is no feature.
    """
    holder, _, leaf = path.rpartition(".")
    beside = [x.rpartition(".")[2] for x in absent if x.startswith(f"{holder}.")]
    close = nearest(leaf, beside, cutoff=0.75)
    return close and f"{holder}.{close}"


def within_values(query: Query) -> Iterator[str]:
    """Warn of likely typos inside the query's lists of objects."""
    for feature in query.feature_set.features:
        if isinstance(feature.measure, abilities.Composite):
            for warning in dict.fromkeys(feature.measure.query_warnings(query.given[feature.name])):
                yield f"In {printable(feature.name)}, {warning}"


def passed_over(schema: Schema, query: Mapping[str, Any], ignored: list[str]) -> Iterator[str]:
    """Warn of ignored fields that look like a typo or a constraint.

    If the query is a whole case, its solution and outcome are not taken for constraints.
    """
    absent = [name for name in schema.features if name not in query and not is_given(query, name)]
    has_id = value_at(query, schema.id) is not None
    is_whole_case = has_id or not absent
    roles = {schema.outcome: "the outcome"} | dict.fromkeys(schema.solution_fields, "the solution")
    for name in ignored:
        value = value_at(query, name)
        is_unknown_path = "." in name and name not in schema.fields
        meant = _sibling(name, absent) if is_unknown_path else None
        if meant:
            yield f"{printable(name)} is not a feature. Did you mean {show(meant)}?"
        if isinstance(value, Mapping):
            span = bool(value) and value.keys() <= {"min", "max"}
        else:
            span = isinstance(value, str) and ".." in value and not has_id
        role = roles.get(name)
        if span or (role and not is_whole_case and not values.is_missing(value)):
            yield (
                f"{printable(name)} was left out of the query: it is {role or 'not a feature'}. "
                "To keep to cases by it, use where."
            )


def blank_text(schema: Schema, query: Mapping[str, Any]) -> Iterator[str]:
    """A threshold that was chosen for texts means little for the features alone."""
    if any(name in query for name in schema.search.fields):
        yield "The query's text is blank, so min_similarity was applied to its features alone."


def unused_rates(query: Query) -> Iterator[str]:
    """A schema's own rates may be meant for other calls, so only a query's are named."""
    ranking, defaults = query.ranking, query.schema.ranking_settings
    for key, signal in (("half_life", "temporal"), ("salience_decay", "salience")):
        rate = getattr(ranking, key)
        if rate and rate != getattr(defaults, key) and signal not in ranking.rerank:
            yield f"{key} was left out: here it applies only if rerank has a {signal} weight."


def unused_leg_weights(query: Query) -> Iterator[str]:
    if query.ranking.leg_weights and query.ranking.fusion != "convex":
        yield (
            f'leg_weights was left out: it applies to fusion "convex", not to '
            f"{show(query.ranking.fusion)}."
        )


def invalid_stored_values(query: Query, table: Table) -> Iterator[str]:
    feature_set = query.feature_set
    for feature, at in zip(feature_set.features, feature_set.columns.tolist(), strict=True):
        if example := table.columns[at].invalid_value:
            yield (
                f"Some stored values of {show(feature.name)}, such as {example}, are not "
                f"{feature.type}. They count as missing."
            )
