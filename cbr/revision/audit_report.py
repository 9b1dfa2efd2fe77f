"""What an audit gives back."""

from typing import Any

import attrs

from cbr.core import display


@attrs.frozen
class Pair:
    """Two cases that pose nearly the same problem.

    Attributes:
        a: One case's key.
        b: The other's.
        similarity: How alike they are, from 0 to 1.
        solutions: The solution of each.
    """

    a: dict[str, str]
    b: dict[str, str]
    similarity: float
    solutions: list[Any]


@attrs.frozen
class Standing:
    """How far one case can be trusted.

    Attributes:
        key: The case's key.
        confidence: The share of its neighbours' votes and its own outcomes that speak for it.
        age: The days or ticks since it happened, had an outcome or was confirmed, if known.
    """

    key: dict[str, str]
    confidence: float
    age: float | None


@attrs.frozen
class Audit:
    """What `audit` gives back.

    Attributes:
        contradictions: Near-duplicates whose solutions differ, or whose texts say different things.
        duplicates: The other near-duplicates.
        stale: The cases that are older than `max_age`, but for those whose half-life is "never".
        cases: Every case that was examined.
    """

    contradictions: list[Pair] = attrs.field(factory=list)
    duplicates: list[Pair] = attrs.field(factory=list)
    stale: list[Standing] = attrs.field(factory=list)
    cases: list[Standing] = attrs.field(factory=list, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr audit --json` and of the service.
        """
        return attrs.asdict(self)

    def _rows(self) -> list[dict[str, Any]]:
        pairs = {"contradiction": self.contradictions, "duplicate": self.duplicates}
        rows = [{"finding": kind} | attrs.asdict(x) for kind in pairs for x in pairs[kind]]
        return rows + [{"finding": "stale", "a": x.key, "age": x.age} for x in self.stale]

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each `finding`: a contradiction or a duplicate, as a `Pair` has it, or a
            stale case `a` with its `age`.
        """
        return display.frame(self._rows(), ["finding", *attrs.fields_dict(Pair), "age"])

    def _repr_html_(self) -> str:
        rows = self._rows()
        return display.page(f"Cases: {len(self.cases):,}. Findings: {len(rows):,}.", rows)
