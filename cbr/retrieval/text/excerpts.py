"""The part of a case's text that shows why it matched."""

import functools
import re
from typing import Any

import attrs

from cbr.ingest.encoders import keyword_encoder
from cbr.protocols import BM25, Sparse
from cbr.records import Record
from cbr.schema.search import SearchSettings

WIDTH = 200
_WORD = re.compile(r"[^\W_]+")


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


@functools.lru_cache(20_000)
def _stem(language: str, word: str) -> frozenset[int]:
    """The word as BM25 sees it, so that highlights agree with keyword hits. Empty if too common."""
    vector = keyword_encoder(language).encode_query(word)
    return frozenset(vector.indices if isinstance(vector, Sparse) else ())


def _window(text: str, centre: int) -> tuple[int, int]:
    start = max(0, min(centre - WIDTH // 2, len(text) - WIDTH))
    end = min(len(text), start + WIDTH)
    if start and (space := text.find(" ", start - 1, min(start + 20, centre))) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", max(end - 20, centre), end + 1)) >= 0:
        end = space
    return start, end


def excerpt(settings: SearchSettings, case: Record, query: str) -> Excerpt | None:
    """From the field with the most of the query's terms, around the first of them."""
    language = settings.encoders.get(BM25, {}).get("model", "english")
    terms = frozenset().union(*(_stem(language, word[:64]) for word in set(_WORD.findall(query))))
    best: tuple[int, str, str, list[tuple[int, int]]] | None = None
    for field, raw in settings.texts(case).items():
        text = " ".join(raw.split())
        stems = {word: _stem(language, word[:64]) & terms for word in set(_WORD.findall(text))}
        count = len(frozenset().union(*stems.values()))
        if best is None or count > best[0]:
            best = count, field, text, [w.span() for w in _WORD.finditer(text) if stems[w[0]]]
    if best is None:
        return None
    _, field, text, spans = best
    start, end = _window(text, sum(spans[0]) // 2 if spans else 0)
    before, after = "…" * (start > 0), "…" * (end < len(text))
    shift = len(before) - start
    inside = [(low + shift, high + shift) for low, high in spans if start <= low and high <= end]
    return Excerpt(field, before + text[start:end] + after, inside)
