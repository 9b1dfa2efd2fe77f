"""One vector for a text's meaning."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.arrays import Singles
from cbr_models.batching import Batcher
from cbr_models.files import ModelFiles
from cbr_models.session import HIDDEN_STATES, Session

_BATCH_TOKENS = 1024  # On a CPU, small batches stay in cache and run faster than large ones.


def pool(states: NDArray[Any], mask: NDArray[Any], pooling: str) -> Singles:
    """Vectors of length 1. A model that pools for itself is left to it.

    >>> pool(np.array([[[1.0, 0], [0, 1], [9, 9]]]), np.array([[1, 1, 0]]), "mean").round(4)
    array([[0.7071, 0.7071]], dtype=float32)
    """
    if states.ndim == 3:
        weights = mask.astype(np.float32)[:, None, :]
        states = states[:, 0] if pooling == "cls" else (weights @ states)[:, 0]
    lengths = np.linalg.norm(states, axis=1, keepdims=True)
    return np.asarray(states / np.where(lengths, lengths, 1), np.float32)


@attrs.frozen
class DenseEncoder:
    session: Session
    batcher: Batcher
    pooling: str = "mean"
    query_prefix: str = ""
    document_prefix: str = ""
    fingerprint: str = ""

    @classmethod
    def load(
        cls,
        model: str,
        *,
        file: str | None = None,
        max_length: int | None = None,
        inputs: Mapping[str, str] | None = None,
        pooling: str | None = None,
        query_prefix: str = "",
        document_prefix: str = "",
    ) -> "DenseEncoder":
        files = ModelFiles.find(model, file)
        length = max_length or files.max_length()
        return cls(
            Session(files.graph, inputs),
            Batcher(files.folder / "tokenizer.json", length, _BATCH_TOKENS),
            pooling or files.pooling(),
            query_prefix,
            document_prefix,
            files.fingerprint(),
        )

    def _encode(self, texts: Sequence[str]) -> list[Singles]:
        vectors: dict[int, Singles] = {}
        for positions, tokens in self.batcher.batches(texts):
            states = self.session.run(tokens, self.session.output(*HIDDEN_STATES))
            pooled = pool(states, tokens["attention_mask"], self.pooling)
            vectors.update(zip(positions, pooled, strict=True))
        return [vectors[at] for at in range(len(texts))]

    def encode_documents(self, texts: Sequence[str]) -> list[Singles]:
        return self._encode([self.document_prefix + text for text in texts])

    def encode_query(self, text: str) -> Singles:
        return self._encode([self.query_prefix + text])[0]
