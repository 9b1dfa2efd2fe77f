"""Which encoding a person's file is in."""

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def best_match(data: bytes) -> charset_normalizer.CharsetMatch | None:
    """The likeliest reading, with its `encoding`; `str` gives its text."""
    return charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
