"""BM25 term weights, with Qdrant's stems and term ids. The backend adds the partition's IDF."""

import collections
import functools
from collections.abc import Sequence

import qdrant_edge as edge

from cbr.core.backend import Sparse
from cbr_models import languages, words

# BM25's parameters, as Qdrant's own encoder has them.
_K = 1.2
_B = 0.75
_USUAL_LENGTH = 256

_CACHED_WORDS = 50_000
_LONGEST_CACHED = 40


class Bm25Encoder:
    fingerprint = ""

    def __init__(self, language: str = "english") -> None:
        keys = languages.settings(language)
        # On ASCII, Qdrant's word tokenizer splits as `words` does, and three times as fast.
        self._plain = edge.Bm25(edge.Bm25Config(**keys))
        keys["tokenizer"] = edge.TokenizerType.Whitespace
        self._as_written = edge.Bm25(edge.Bm25Config(**keys))
        self._in_ascii = edge.Bm25(edge.Bm25Config(**keys, ascii_folding=True))
        self._stems_accents = keys.get("language", "english") != "english"
        self._cached = functools.lru_cache(_CACHED_WORDS)(self._terms)

    def _terms(self, word: str) -> tuple[int, ...]:
        written = self._as_written.embed_query(words.regular(word)).indices
        if word.isascii() or not written:
            return tuple(written)
        # A stemmer needs the accents, and whoever types without them must find the word too.
        typed = self._in_ascii.embed_query(words.unaccented(word)).indices
        if self._stems_accents:
            return tuple(dict.fromkeys(typed + written))
        return tuple(typed or written)

    def terms(self, word: str) -> tuple[int, ...]:
        """The ids that one word is filed under; none for a stop word."""
        return self._cached(word) if len(word) <= _LONGEST_CACHED else self._terms(word)

    def counts(self, text: str, *, query: bool = False) -> dict[int, int]:
        counts: dict[int, int] = {}
        for word, count in collections.Counter(words.words(text, query=query)).items():
            for term in self.terms(word):
                counts[term] = counts.get(term, 0) + count
        return counts

    def _document(self, text: str) -> Sparse:
        if text.isascii():
            vector = self._plain.embed_document(text)
            return Sparse(vector.indices, vector.values)
        counts = self.counts(text)
        damping = _K * (1 - _B + _B * sum(counts.values()) / _USUAL_LENGTH)
        terms = sorted(counts)
        return Sparse(terms, [counts[x] * (_K + 1) / (counts[x] + damping) for x in terms])

    def encode_documents(self, texts: Sequence[str]) -> list[Sparse]:
        return list(map(self._document, texts))

    def encode_query(self, text: str) -> Sparse:
        terms = sorted(self.counts(text, query=True))
        return Sparse(terms, [1.0] * len(terms))


@functools.cache
def keyword_encoder(language: str) -> Bm25Encoder:
    """One encoder for each language, so that all its users share its cache of words."""
    return Bm25Encoder(language)
