"""BM25 term weights from Qdrant's own encoder. The backend adds the partition's IDF."""

from collections.abc import Sequence

import qdrant_edge as edge

from cbr.errors import InputError, show
from cbr.protocols import Sparse


class Bm25Encoder:
    fingerprint = ""

    def __init__(self, language: str = "english") -> None:
        try:
            self._model = edge.Bm25(edge.Bm25Config(language=language))
        except ValueError:
            raise InputError(
                f"search.bm25 is {show(language)}, not a language that Qdrant knows. "
                'Give one in lower case, such as "english" or "german".'
            ) from None

    def encode_documents(self, texts: Sequence[str]) -> list[Sparse]:
        vectors = map(self._model.embed_document, texts)
        return [Sparse(vector.indices, vector.values) for vector in vectors]

    def encode_query(self, text: str) -> Sparse:
        vector = self._model.embed_query(text)
        return Sparse(vector.indices, vector.values)
