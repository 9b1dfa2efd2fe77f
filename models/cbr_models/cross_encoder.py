"""A model that reads a query and a text together, and says how well one answers the other."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from cbr.errors import InputError, show
from cbr_models.batching import Batcher
from cbr_models.files import ModelFiles
from cbr_models.session import Session

_BATCH_TOKENS = 1024


@attrs.frozen
class CrossEncoder:
    name: str
    session: Session
    batcher: Batcher

    @classmethod
    def load(
        cls,
        model: str,
        *,
        revision: str | None = None,
        file: str | None = None,
        max_length: int | None = None,
        inputs: Mapping[str, str] | None = None,
    ) -> "CrossEncoder":
        files = ModelFiles.find(model, file, revision)
        batcher = Batcher.of(files, max_length, _BATCH_TOKENS)
        return cls(model, Session(files.graph, inputs), batcher)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """From 0 to 1: the logistic of the one logit, or with two, the second class's chance."""
        scores = np.zeros(len(pairs))
        output = self.session.output("logits")
        for positions, tokens in self.batcher.batches(pairs):
            logits = self.session.run(tokens, output).astype(np.float64)
            if logits.shape[1:] not in ((), (1,), (2,)):
                raise InputError(
                    f"search.cross_encoder is {show(self.name)}, which is no cross-encoder: its "
                    f"output {show(output)} has {logits[0].size:,} numbers for a pair of texts, "
                    "not one score. If it is a dense model, name it under search.dense."
                )
            log_odds = np.diff(logits) if logits.shape[1:] == (2,) else logits
            scores[positions] = np.exp(-np.logaddexp(0, -log_odds.ravel()))
        return scores.tolist()
