"""Texts as batches of tokens, sorted by length so that little is padding."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from cbr.errors import Unavailable
from cbr_models.files import ModelFiles
from cbr_models.session import Tokens


class Batcher:
    def __init__(self, path: Path, max_length: int, budget: int) -> None:
        """`budget` is the most tokens in a batch, padding included."""
        library: Any = tokenizers
        try:
            tokenizer = library.Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises plain `Exception`.
            raise Unavailable(f"Cannot load {path}: {error}") from error
        if hasattr(tokenizer, "compile"):  # From tokenizers 1.0.
            tokenizer.truncation = library.Truncation(max_length)
            tokenizer.padding = None
            tokenizer = tokenizer.compile()
        else:
            tokenizer.enable_truncation(max_length)
            tokenizer.no_padding()
        self._tokenizer, self._budget = tokenizer, budget

    @classmethod
    def of(cls, files: ModelFiles, max_length: int | None, budget: int) -> "Batcher":
        """With a model's tokenizer. By default it reads as much as the model was made for."""
        return cls(files.folder / "tokenizer.json", max_length or files.max_length(), budget)

    @property
    def vocabulary_size(self) -> int:
        return int(self._tokenizer.get_vocab_size())

    def batches(self, texts: Sequence[str | tuple[str, str]]) -> Iterator[tuple[list[int], Tokens]]:
        """Each batch, with the positions of its texts, or pairs of texts."""
        encodings = self._tokenizer.encode_batch(list(texts))
        ids = [encoding.ids for encoding in encodings]
        order = sorted(range(len(ids)), key=lambda at: -len(ids[at]))
        while order:
            width = max(1, len(ids[order[0]]))
            count = max(1, self._budget // width)
            positions, order = order[:count], order[count:]
            tokens, mask, types = np.zeros((3, len(positions), width), np.int64)
            for row, at in enumerate(positions):
                length = len(ids[at])
                tokens[row, :length] = ids[at]
                mask[row, :length] = 1
                if isinstance(texts[at], tuple):
                    types[row, :length] = encodings[at].type_ids
            feeds = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": types}
            yield positions, feeds | {"position_ids": np.arange(width) * mask}
