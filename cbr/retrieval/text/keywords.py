"""The TF-IDF cosine: how alike two texts are in their keywords, on an absolute scale.

A term weighs its count times `1 + ln((1 + n) / (1 + cases that have it))`, over n sampled cases.
A sample tells the common words from the rest, and spares a query the reading of every case.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cbr.core import records
from cbr.core.arrays import Floats, Rows
from cbr.index import sampling
from cbr.index.cache import View
from cbr.index.table import Table
from cbr.index.terms import Terms
from cbr.retrieval.text.scores import Computed
from cbr.storage.encoders import keywords_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SPARE = 1024


class Keywords:
    def __init__(self, view: View) -> None:
        self._search = view.schema.search
        self._encoder = keywords_of(view.schema.search)
        self._table = view if isinstance(view, Table) else None
        if self._table is not None and len(self._table.terms) > 2 * self._table.size + _SPARE:
            self._table.terms = Terms()  # Most of what it holds is of bygone cases.
        self._terms = Terms() if self._table is None else self._table.terms
        sample, rows = sampling.sample(view)
        frequencies = np.bincount(_pairs(self._read(sample, rows.tolist()))[:, 0])
        # The last entry serves every term that no sampled case has.
        self._idf = 1 + np.log((1 + len(rows)) / (1 + np.append(frequencies, 0)))
        self._all: csr_array[Any, Any] | None = None

    @classmethod
    def of(cls, view: View) -> "Keywords":
        return view.derived(cls) if isinstance(view, Table) else cls(view)

    def _count(self, body: str) -> dict[int, int]:
        return self._encoder.counts(self._search.text(records.decode(body)))

    def _read(self, table: Table, rows: Iterable[int]) -> list[bytes]:
        if table is self._table:
            return [self._terms.of(table.bodies[row], self._count) for row in rows]
        return [self._terms.packed(self._count(table.bodies[row])) for row in rows]

    def _weighed(self, texts: Sequence[bytes]) -> "csr_array[Any, Any]":
        """A row of length 1 for each text."""
        from scipy.sparse import csr_array

        columns, counts = _pairs(texts).T
        sizes = np.fromiter(map(len, texts), np.intp, len(texts)) // 8
        weights = counts * self._idf.take(columns, mode="clip")
        owners = np.repeat(np.arange(len(texts)), sizes)
        weights /= np.sqrt(np.bincount(owners, weights**2))[owners]
        shape = len(texts), len(self._terms.columns) + 1
        return csr_array((weights, columns.copy(), np.append(0, sizes.cumsum())), shape)

    def cases(self, table: Table, rows: Rows | None) -> "csr_array[Any, Any]":
        """The weights of some rows, or of all for None."""
        if rows is not None or table is not self._table:
            chosen = range(table.size) if rows is None else rows.tolist()
            return self._weighed(self._read(table, chosen))
        if self._all is None:
            self._all = self._weighed(self._read(table, range(table.size)))
        return self._all

    @staticmethod
    def cosines(asking: Any, stored: Any) -> Floats:
        """A row for each text that asks."""
        width = max(asking.shape[1], stored.shape[1])  # Terms may have come in between.
        for each in (asking, stored):
            each.resize((each.shape[0], width))
        return np.asarray(np.minimum((stored @ asking.T).toarray().T, 1).round(12))

    def to(self, counts: Mapping[int, int], table: Table, rows: Rows | None) -> Floats:
        """The cosines of a query. Its terms are not kept, or they would pile up without limit."""
        stored = self.cases(table, rows)
        columns = self._terms.columns
        places = np.array([columns.get(term, len(columns)) for term in counts], np.intp)
        weights = self._idf.take(places, mode="clip") * list(counts.values())
        asking = np.zeros(len(columns) + 1)
        asking[places] = weights / (np.linalg.norm(weights) or 1)
        asking[-1] = 0  # The place of the terms that no case has.
        return np.asarray(np.minimum(stored @ asking[: stored.shape[1]], 1).round(12))


def _pairs(texts: Sequence[bytes]) -> Any:
    """Packed texts as one array, with a row of (column, count) for each term of each text."""
    return np.frombuffer(b"".join(texts), np.intc).reshape(-1, 2)


def cosines(view: View, text: str) -> Computed:
    counts = keywords_of(view.schema.search).counts(text)
    return Computed(functools.partial(Keywords.of(view).to, counts))
