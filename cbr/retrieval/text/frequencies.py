"""BM25's IDF over a whole scope, for a backend whose shards each know only their own cases."""

import functools

from cbr.core import records
from cbr.core.backend import Encoder, Sparse, idf
from cbr.index.cache import View, tables
from cbr.schema.search import SearchSettings


def _terms(search: SearchSettings, encoder: Encoder, body: str) -> list[int]:
    (vector,) = encoder.encode_documents([search.text(records.decode(body))])
    return vector.indices if isinstance(vector, Sparse) else []


def with_idf(query: Sparse, view: View, encoder: Encoder) -> Sparse:
    documents = 0
    frequencies = [0] * len(query.indices)
    for table in tables(view):
        known = table.frequencies
        if known.version != table.version:
            known.follow(table.all_bodies(), functools.partial(_terms, view.schema.search, encoder))
            known.version = table.version
        documents += known.documents
        frequencies = [
            count + known.by_term[term]
            for count, term in zip(frequencies, query.indices, strict=True)
        ]
    weights = zip(query.values, frequencies, strict=True)
    return Sparse(query.indices, [weight * idf(documents, count) for weight, count in weights])
