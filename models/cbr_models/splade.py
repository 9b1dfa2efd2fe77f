"""SPLADE (Formal, Lassance, Piwowarski and Clinchant, 2021): learned weights for a vocabulary."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core.backend import Sparse
from cbr.errors import InputError, show
from cbr_models.batching import Batcher
from cbr_models.files import ModelFiles
from cbr_models.session import HIDDEN_STATES, Session

_BATCH_TOKENS = 1024  # Each token has a logit for every word: 125 MB a batch for BERT's 30,522.


def pool(output: NDArray[Any], mask: NDArray[Any]) -> list[Sparse]:
    """Logits for each token become `log(1 + relu(max))`. A rank-2 output is already weights.

    >>> pool(np.array([[[np.e - 1, -3], [0, -1], [9, 9]]]), np.array([[1, 1, 0]]))
    [Sparse(indices=[0], values=[1.0])]
    """
    if output.ndim == 3:
        output = np.log1p(output.max(axis=1, where=mask[:, :, None] > 0, initial=0))
    terms = [np.flatnonzero(weights > 0) for weights in output]
    return [Sparse(at.tolist(), row[at].tolist()) for at, row in zip(terms, output, strict=True)]


@attrs.frozen
class SpladeEncoder:
    session: Session
    batcher: Batcher
    fingerprint: str = ""

    @classmethod
    def load(
        cls,
        model: str,
        *,
        revision: str | None = None,
        file: str | None = None,
        max_length: int | None = None,
        inputs: Mapping[str, str] | None = None,
        known: str | None = None,
    ) -> "SpladeEncoder":
        files = ModelFiles.find(model, file, revision)
        batcher = Batcher.of(files, max_length, _BATCH_TOKENS)
        session = Session(files.graph, inputs)
        output = session.output("logits")
        _, tokens = next(batcher.batches(["a"]))
        width = session.run(tokens, output).shape[-1]
        words = batcher.vocabulary_size
        # A SPLADE model may leave out some words, so only a far narrower output gives it away.
        dense_name = output in (*HIDDEN_STATES, "sentence_embedding")
        if width < (words if dense_name else words / 2):
            raise InputError(
                f"search.splade is {show(model)}, which is no SPLADE model: its output "
                f"{show(output)} has {width:,} numbers, not a weight for each of {words:,} words. "
                "If it is a dense model, name it under search.dense."
            )
        return cls(session, batcher, files.fingerprint(known))

    def encode_documents(self, texts: Sequence[str]) -> list[Sparse]:
        vectors: dict[int, Sparse] = {}
        for positions, tokens in self.batcher.batches(texts):
            output = self.session.run(tokens, self.session.output("logits"))
            pooled = pool(output, tokens["attention_mask"])
            vectors.update(zip(positions, pooled, strict=True))
        return [vectors[at] for at in range(len(texts))]

    def encode_query(self, text: str) -> Sparse:
        return self.encode_documents([text])[0]
