"""What a query gives back."""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import attrs
import msgspec

from cbr.core import display, records
from cbr.core.backend import Key, Partition
from cbr.core.paths import value_at
from cbr.query.query import Query
from cbr.retrieval.explain import rows
from cbr.retrieval.explain.breakdown import Explanation
from cbr.retrieval.explain.contributions import Contribution
from cbr.retrieval.explain.excerpts import Excerpt, excerpt
from cbr.retrieval.explain.reasons import Code, Reason
from cbr.retrieval.text.route import Route
from cbr.schema.ranking import KEYS, Ranking
from cbr.storage import keys

_FIGURES = ("id", "score", "similarity", "count")
_RANKING_KEYS = tuple(name for name in attrs.fields_dict(Ranking) if name in KEYS)
_ranking_values = operator.attrgetter(*_RANKING_KEYS)


class Match(msgspec.Struct, eq=False, dict=True, weakref=True):  # The quickest class to make.
    """A case and its score. All but these attributes is worked out when it is first read.

    Attributes:
        id: The case's id, as text.
        score: What it is ranked by, from 0 to 1 unless a rerank weight is negative. A text's part
            in it is relative to the other hits.
        count: How many experiences it stands for: its own, and any repeats or merged ones.
    """

    id: str
    score: float
    _partition: Partition
    _body: str
    _why: Explanation
    _at: int
    count: int = 1
    _tags: tuple[Code, ...] = ()
    _case_id: str | None = None
    """If the match shows one of a case's repeats, the id of that case."""

    @property
    def _key(self) -> Key:
        return self._partition, self._case_id or self.id

    def __reduce__(self) -> tuple[Any, ...]:
        """A struct would leave out what was set on it, or read from it and then changed."""
        return Match, msgspec.structs.astuple(self), self.__dict__

    def __copy__(self) -> "Match":
        copied = msgspec.structs.replace(self)
        copied.__dict__.update(self.__dict__)
        return copied

    @functools.cached_property
    def case(self) -> records.Record:
        """A copy of the stored record. It is also the case's key."""
        case: records.Record = records.decode(self._body)
        return case

    @property
    def _rows(self) -> list[rows.Row]:
        return self._why.rows(self._at, self._key)

    @property
    def similarity(self) -> float:
        """How like the query it is on an absolute scale, from 0 to 1.

        It is the score without signals, and with a cosine for the text. So it stays low for the
        best of a bad lot, whose `score` is near 1.
        """
        return self._why.similarity(self._at, self.score)

    @property
    def breakdown(self) -> list[Contribution]:
        """A row for each feature, leg and signal that took part. The values sum to the score."""
        paired = self._why.pairings(self._at)
        return [
            Contribution(
                row.source,
                row.name,
                row.similarity,
                row.weight,
                row.value,
                paired.get(row.name) if row.source == "feature" else None,
            )
            for row in self._rows
        ]

    @property
    def reasons(self) -> list[Reason]:
        """The main causes of the score, the largest first."""
        main = rows.main_reasons(self._rows)
        found = [Reason(Code(each["code"]), each["weight"], each["context"]) for each in main]
        return found + [Reason(code, 0.0) for code in self._tags]

    @property
    def coverage(self) -> float:
        """The share of the queried weight that the case has values for."""
        return self._why.coverage(self._at)

    @functools.cached_property
    def excerpt(self) -> Excerpt | None:
        """The part of the case's text that matched, if the query had text."""
        query = self._why.query
        if not query.text:
            return None
        return excerpt(query.schema.search, records.decode(self._body), query.text)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `id`, `score`, `similarity`, `count`, `coverage`, `case`, `breakdown`, `reasons`
            and `excerpt`.
        """
        why, at, own = self._why, self._at, self._rows
        if why.query.feature_set.composite:
            breakdown = [row.to_dict() for row in self.breakdown]
        else:
            breakdown = rows.plain(own)
        reasons = [x.to_dict() for x in self.reasons] if self._tags else rows.main_reasons(own)
        return {
            "id": self.id,
            "score": self.score,
            "similarity": why.similarity(at, self.score),
            "count": self.count,
            "coverage": why.coverage(at),
            "case": records.decode(self._body),
            "breakdown": breakdown,
            "reasons": reasons,
            "excerpt": self.excerpt.to_dict() if why.query.text and self.excerpt else None,
        }

    def __repr__(self) -> str:
        return f"Match(id={self.id!r}, score={self.score:.4f})"


def briefly(found: Iterable[Match], warnings: list[str]) -> dict[str, Any]:
    listed = {"matches": [{"id": match.id, "score": match.score} for match in found]}
    return listed | ({"warnings": list(warnings)} if warnings else {})


class Plan:
    """What was asked and how it was answered: enough to ask it again.

    Attributes:
        strategy: "features", or with text, the strategy that ran, such as "hybrid".
        kind: The kind of text, such as "troubleshooting"; None without text.
        confidence: How clearly the text is of that kind: a rule of thumb, not a probability.
        reason: Why that strategy, in words; None without text.
        ignored: The query's fields that have another role, and were passed over.
    """

    strategy: str
    kind: str | None
    confidence: float | None
    reason: str | None
    ignored: list[str]

    def __init__(self, query: Query, route: Route | None) -> None:
        self._query = query
        self.strategy = route.strategy if route else "features"
        self.kind = route.kind if route else None
        self.confidence = route.confidence if route else None
        self.reason = route.reason if route else None
        self.ignored = query.ignored
        self._route = route

    @property
    def entities(self) -> list[str]:
        """The codes, quoted phrases and tags that were found in the text."""
        return list(self._route.entities if self._route else ())

    @property
    def times(self) -> list[str]:
        """The years and dates that were found in the text, and words such as "yesterday"."""
        return list(self._route.times if self._route else ())

    @property
    def schema(self) -> str:
        """The schema's digest."""
        return self._query.schema.digest

    @property
    def query(self) -> records.Record:
        """The identity values and features that were asked for."""
        return keys.scope_to_json(self._query.schema, self._query.scope) | self._query.given

    @property
    def ranking(self) -> dict[str, Any]:
        """Every ranking key, as it applied."""
        fields = zip(_RANKING_KEYS, _ranking_values(self._query.ranking), strict=True)
        return {name: dict(x) if type(x) is dict else x for name, x in fields}

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The attributes, and any `text`, `vector`, `where`, `now` and `as_of` of the query.
        """
        asked = self._query
        optional = {
            "kind": self.kind,
            "confidence": self.confidence,
            "reason": self.reason,
            "entities": self.entities if self._route else None,
            "times": self.times if self._route else None,
            "text": asked.text,
            "vector": None if asked.vector is None else asked.vector.tolist(),
            "where": {each.field: each.given for each in asked.where if not each.is_as_of} or None,
            "now": asked.now,
            "as_of": asked.as_of,
        }
        return {
            "strategy": self.strategy,
            "schema": self.schema,
            "query": self.query,
            "ranking": self.ranking,
            "ignored": list(self.ignored),
        } | {name: value for name, value in optional.items() if value is not None}

    def __repr__(self) -> str:
        return f"Plan({self.to_dict()})"


@attrs.frozen(eq=False)
class Result(Sequence[Match]):
    """What `retrieve` gives back: a sequence of matches, best first.

    Attributes:
        matches: The same, as a list.
        exact: Whether they are the true top k. False after a failed text leg, `cascading`,
            `diversity`, or a cross-encoder that did not read every case.
        plan: What was asked, and how it was answered.
        timings: Milliseconds, by stage.
        warnings: What was left out or is doubtful, in sentences.
        tied: If the last match ties with cases that were left out, how many have that score in
            all; else 0. Their ids decided which of them are listed.
    """

    matches: list[Match]
    exact: bool
    plan: Plan = attrs.field(repr=False)
    timings: dict[str, float] = attrs.field(repr=False)
    warnings: list[str]
    tied: int = 0

    @overload
    def __getitem__(self, index: int) -> Match: ...
    @overload
    def __getitem__(self, index: slice) -> list[Match]: ...
    def __getitem__(self, index: int | slice) -> Match | list[Match]:
        return self.matches[index]

    def __len__(self) -> int:
        return len(self.matches)

    def __iter__(self) -> Iterator[Match]:
        return iter(self.matches)

    def to_dict(self, *, brief: bool = False) -> dict[str, Any]:
        """Give the same as plain values.

        Args:
            brief: Give only each match's `id` and `score`, and the `warnings` if there are any.

        Returns:
            The JSON of `cbr query --json` and of the service.
        """
        if brief:
            return briefly(self.matches, self.warnings)
        return {
            "matches": [match.to_dict() for match in self.matches],
            "exact": self.exact,
            "tied": self.tied,
            "plan": self.plan.to_dict(),
            "timings": dict(self.timings),
            "warnings": list(self.warnings),
        }

    def _rows(self) -> Iterator[dict[str, Any]]:
        """What was done and why the case matches come first, for a wide table is cut short."""
        schema = self.plan._query.schema
        roles = [*schema.solution_fields, *filter(None, [schema.outcome])]
        parts = [{(x.source, x.name): x.value for x in match.breakdown} for match in self.matches]
        names = list({name: None for each in parts for name in each})
        for match, values in zip(self.matches, parts, strict=True):
            row = {name: getattr(match, name) for name in _FIGURES}
            row = display.beside(row, {name: value_at(match.case, name) for name in roles}, "case")
            for source, name in names:
                row = display.beside(row, {f"why.{name}": values.get((source, name), 0.0)}, source)
            listed = (schema.id, *roles)
            rest = {name: value for name, value in match.case.items() if name not in listed}
            yield display.beside(row, rest, "case")

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each match: its `id`, `score`, `similarity` and `count`; its solution and
            outcome; as `why.NAME`, what each row of its breakdown adds to the score; and the
            case's other fields.
        """
        return display.frame(list(self._rows()), _FIGURES)

    def _repr_html_(self) -> str:
        heading = f"Matches: {len(self):,}."
        if not self.exact:
            heading += " They may not be the true best."
        if self.tied:
            heading += f" {self.tied:,} cases tie for the last place."
        return display.page(heading, list(self._rows()), warnings=self.warnings)
