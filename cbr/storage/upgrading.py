"""Bringing a base of an older format up to this release's, as it is opened.

The records stay as they are, and a case's outcomes are put into pages when they are next changed.
The header is written last, so an upgrade that is cut short starts again at the next opening.
"""

import collections
import functools

import msgspec

from cbr.core import records
from cbr.core.backend import BM25, Partition, Point, scope_of, tombstone
from cbr.core.warnings import warn
from cbr.errors import Unavailable
from cbr.storage import events
from cbr.storage.encoders import Encoders
from cbr.storage.events import Receipt
from cbr.storage.header import FORMAT, TOKENISATION
from cbr.storage.store import EVERY_CASE, Change, Store


def upgrade(store: Store, encoders: Encoders) -> None:
    header = store.header
    if header.format == FORMAT and header.tokenisation == TOKENISATION:
        return
    old_keywords = BM25 in encoders.legs and header.tokenisation != TOKENISATION
    try:
        if old_keywords:
            _encode_keywords_anew(store, encoders)
            store.backend.flush()  # After a power cut, the header must not be ahead of them.
        pages = store.pages((), bodies=False, kinds=("receipt",))
        for partition in sorted({x.partition for page in pages for x in page if _is_old(x)}):
            store.change(partition, functools.partial(_file_receipts, store, partition))
        store.mark_upgraded()
    except Unavailable as error:
        # With a key that may only read, or a full disk, every case can still be read.
        if old_keywords:
            warn(f"The base could not be upgraded. {error}")


def _is_old(receipt: Point) -> bool:
    return ":" in receipt.id


def _file_receipts(store: Store, partition: Partition) -> Change[None]:
    """Up to format 5 a receipt was a point of its own, with the id of its case."""
    scope = scope_of(partition)
    receipts = [
        point for page in store.pages(scope, kinds=("receipt",)) for point in page if _is_old(point)
    ]
    listed = store.pages(scope, bodies=False, kinds=(*EVERY_CASE, "outcome"))
    holders = {(x.kind == "outcome", x.event or x.id): x.id for page in listed for x in page}
    by_case, left = collections.defaultdict(list), []
    for point in receipts:
        digest, id = records.decode(point.body)
        if (False, id) in holders:
            by_case[id].append(Receipt(point.id, digest, stamp=point.stamp))
        elif absorber := holders.get((True, f"folded:{id}")):
            by_case[absorber].append(Receipt(point.id, digest, id, stamp=point.stamp))
        else:
            left.append(Receipt(point.id, digest).left_behind(partition))
    pages = [page for id, own in by_case.items() for page in events.pages((partition, id), own)]
    return [*pages, *left, *(tombstone(x.address, x.stamp) for x in receipts)], None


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
