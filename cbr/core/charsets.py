"""Which encoding a person's file is in."""

import re
from collections.abc import Callable
from typing import IO

from cbr.errors import show

_EXAMINED = 32 << 20
# A table has too little prose to tell one code page from the next: given more, "£5" reads as "Ł5".
_CANDIDATES = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")


def encoding_of(file: IO[bytes], name: str, fix: str, warn: Callable[[str], None]) -> str:
    """A codec's name. Windows-1252 can only be a guess, so it gets a warning that ends in `fix`."""
    import chardet

    data = file.read(_EXAMINED)
    encoding = chardet.detect(
        data, max_bytes=_EXAMINED, include_encodings=_CANDIDATES, compat_names=False
    )["encoding"]
    accent = re.search(rb"[\x80-\xff]", data) if encoding == "cp1252" else None
    if accent:
        around = data[max(0, accent.start() - 12) : accent.end() + 12].decode("cp1252", "replace")
        warn(
            f"{name} is not UTF-8, or not all of it is. Its encoding was guessed to be "
            f"Windows-1252 (cp1252), which gives {show(around)}. If that is wrong, {fix}."
        )
    return "utf-8" if encoding in (None, "ascii") else str(encoding)
