"""The part of a case's text that shows why it matched."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import attrs

from cbr.core.records import Record
from cbr.schema.search import SearchSettings
from cbr.storage.encoders import keywords_of

WIDTH = 200


@attrs.frozen
class Excerpt:
    """The part of a case's text that shows why it matched.

    Attributes:
        field: The field that it is from.
        text: About 200 characters around the first matched word.
        highlights: The start and end of each matched word in `text`, in characters.
    """

    field: str
    text: str
    highlights: list[tuple[int, int]]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The `field`, `text` and `highlights`.
        """
        spans = [list(span) for span in self.highlights]
        return {"field": self.field, "text": self.text, "highlights": spans}


def _window(text: str, centre: int) -> tuple[int, int]:
    """About `WIDTH` characters around the centre, cut at spaces if there are any nearby."""
    start = max(0, min(centre - WIDTH // 2, len(text) - WIDTH))
    end = min(len(text), start + WIDTH)
    if start:
        space = text.find(" ", start - 1, min(start + 20, centre))
        if space >= 0:
            start = space + 1
    if end < len(text):
        space = text.rfind(" ", max(end - 20, centre), end + 1)
        if space >= 0:
            end = space
    return start, end


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """
    >>> _merged([(1, 3), (0, 2), (5, 6)])
    [(0, 3), (5, 6)]
    """
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return joined


class _Candidate(NamedTuple):
    """One field's text, and where it has the query's terms."""

    field: str
    text: str
    spans: list[tuple[int, int]]
    distinct_terms: int


def excerpt(settings: SearchSettings, case: Record, query: str) -> Excerpt | None:
    """From the field with the most of the query's terms, around the first of them."""
    from cbr_models import words

    keywords = keywords_of(settings)
    sought = set(keywords.counts(query, query=True))
    best: _Candidate | None = None
    for field, raw in settings.texts(case).items():
        text = " ".join(raw.split())
        spans = []
        matched: set[int] = set()
        for start, end in words.spans(text):
            if shared := sought.intersection(keywords.terms(text[start:end])):
                spans.append((start, end))
                matched |= shared
        if best is None or len(matched) > best.distinct_terms:
            best = _Candidate(field, text, _merged(spans), len(matched))
    if best is None:
        return None
    text, spans = best.text, best.spans
    start, end = _window(text, sum(spans[0]) // 2 if spans else 0)
    before = "…" if start > 0 else ""
    after = "…" if end < len(text) else ""
    shift = len(before) - start
    inside = [(low + shift, high + shift) for low, high in spans if start <= low and high <= end]
    return Excerpt(best.field, before + text[start:end] + after, inside)
