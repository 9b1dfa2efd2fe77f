"""Bringing a base of an older format up to this release's, as it is opened.

Each format so far only added kinds of point, so the records stay as they are. The header is written
last, so an upgrade that is cut short starts again at the next opening.
"""

import msgspec

from cbr.core import records
from cbr.core.backend import BM25, Point
from cbr.core.warnings import warn
from cbr.errors import Unavailable
from cbr.storage.encoders import Encoders
from cbr.storage.header import FORMAT, TOKENISATION
from cbr.storage.store import Store


def upgrade(store: Store, encoders: Encoders) -> None:
    header = store.header
    if header.format == FORMAT and header.tokenisation == TOKENISATION:
        return
    old_keywords = BM25 in encoders.legs and header.tokenisation != TOKENISATION
    try:
        if old_keywords:
            _encode_keywords_anew(store, encoders)
            store.backend.flush()  # After a power cut, the header must not be ahead of them.
        store.mark_upgraded()
    except Unavailable as error:
        # With a key that may only read, or a full disk, every case can still be read.
        if old_keywords:
            warn(f"The base could not be upgraded. {error}")


def keyword_warnings(store: Store, text: str) -> list[str]:
    """For a query on a base that could not be upgraded. ASCII words are filed as they were."""
    if store.header.tokenisation == TOKENISATION or text.isascii():
        return []
    return [
        "This base's keywords are not upgraded yet, so words with accents or without spaces may be "
        "missed. Open it once with a key that may write, and with room on the disk."
    ]


def _encode_keywords_anew(store: Store, encoders: Encoders) -> None:
    """Tokenisation 1 kept accents, and did not split scripts that have no spaces."""
    search = store.schema.search
    for page in store.pages((), bodies=False):
        cases = store.backend.fetch([case.address for case in page], vectors=True)
        cases = [case for case in cases if case.kind == "case"]  # One may be superseded by now.
        texts = [search.text(records.decode(case.body)) for case in cases]
        renewed: list[Point] = []
        for case, keywords in zip(cases, encoders.documents(BM25, texts), strict=True):
            vectors = {leg: vector for leg, vector in (case.vectors or {}).items() if leg != BM25}
            if keywords is not None:
                vectors[BM25] = keywords
            renewed.append(msgspec.structs.replace(case, vectors=vectors or None))
        if renewed:
            # They keep their stamps, and give way to whatever was written or removed since.
            stamps = range(max(case.stamp for case in renewed) + 1)
            store.backend.replace(renewed, stamps, insert=False)
