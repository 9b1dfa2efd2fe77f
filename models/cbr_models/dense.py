"""One vector for a text's meaning."""

from collections.abc import Mapping, Sequence

import attrs

from cbr.core.arrays import Singles
from cbr_models import layers
from cbr_models.batching import Batcher
from cbr_models.files import ModelFiles
from cbr_models.pooling import declared, pool
from cbr_models.session import HIDDEN_STATES, Session

_BATCH_TOKENS = 1024  # On a CPU, small batches stay in cache and run faster than large ones.
_WHOLE_MODEL = "sentence_embedding"  # The output that has been through pooling and every layer.


@attrs.frozen
class DenseEncoder:
    session: Session
    batcher: Batcher
    output: str
    pooling: str = "mean"
    after_pooling: Sequence[layers.Layer] = ()
    query_prefix: str = ""
    document_prefix: str = ""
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
        pooling: str | None = None,
        query_prefix: str = "",
        document_prefix: str = "",
        known: str | None = None,
    ) -> "DenseEncoder":
        """`known` is the fingerprint that a base remembers, if any."""
        files = ModelFiles.find(model, file, revision)
        config = files.pooling()
        fingerprint = files.fingerprint(known)
        # A fingerprint without a suffix stands for the pooling that this one flag gives.
        by_flag = "cls" if config.get("pooling_mode_cls_token") else "mean"
        is_own_pooling = pooling is None
        if pooling is None:
            pooling = by_flag if fingerprint == known else declared(config)
            if pooling != by_flag:
                fingerprint += f"/{pooling}"
        session = Session(files.graph, inputs)
        output, after_pooling = session.output(*HIDDEN_STATES), []
        # A base whose fingerprint ends here was encoded without layers, and must stay so.
        if fingerprint != known and output != _WHOLE_MODEL:
            if is_own_pooling and _WHOLE_MODEL in session.outputs:
                output = _WHOLE_MODEL
                fingerprint += f"+{_WHOLE_MODEL}"
            else:
                after_pooling = layers.declared(files)
                fingerprint += layers.fingerprint(after_pooling)
        return cls(
            session=session,
            output=output,
            after_pooling=after_pooling,
            batcher=Batcher.of(files, max_length, _BATCH_TOKENS),
            pooling=pooling,
            query_prefix=query_prefix,
            document_prefix=document_prefix,
            fingerprint=fingerprint,
        )

    def _encode(self, texts: Sequence[str]) -> list[Singles]:
        vectors: dict[int, Singles] = {}
        for positions, tokens in self.batcher.batches(texts):
            states = self.session.run(tokens, self.output)
            pooled = pool(states, tokens["attention_mask"], self.pooling, self.after_pooling)
            vectors.update(zip(positions, pooled, strict=True))
        return [vectors[at] for at in range(len(texts))]

    def encode_documents(self, texts: Sequence[str]) -> list[Singles]:
        return self._encode([self.document_prefix + text for text in texts])

    def encode_query(self, text: str) -> Singles:
        return self._encode([self.query_prefix + text])[0]
