"""The front door."""

import os
from collections.abc import Mapping
from typing import Any

from cbr import wiring
from cbr.base import CaseBase
from cbr.protocols import BM25, Backend
from cbr.retrieval.pipeline import Engine
from cbr.schema import rules
from cbr.schema.model import Schema, SchemaSource
from cbr.similarity.custom import Function, need_functions
from cbr.storage import keys
from cbr.storage.store import Store
from cbr.text.encoders import Encoders

MEMORY_BUDGET = 2 << 30


def open(
    location: str | os.PathLike[str] | Backend,
    schema: SchemaSource | None = None,
    *,
    collection: str | None = None,
    api_key: str | None = None,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    max_staleness: float = 1.0,
    memory_budget: int = MEMORY_BUDGET,
) -> CaseBase:
    """Open a case base, or with a schema, create it if there is none.

    `location` is ":memory:", a folder, the http(s):// address of a Qdrant server, or a backend.
    `encoders` and `measures` hold your own objects, by the names that the schema gives them.
    On a server, other handles' writes are seen within `max_staleness` seconds.
    `memory_budget` is the bytes of cases that the handle may keep in memory.
    """
    if max_staleness != float("inf"):
        rules.WEIGHT.read(max_staleness, "max_staleness")
    budget = int(rules.WEIGHT.read(memory_budget, "memory_budget"))
    own = keys.mapping(encoders or {}, "encoders")
    functions = dict(keys.mapping(measures or {}, "measures"))
    loaded = None if schema is None else Schema.load(schema)
    if loaded:  # What can be checked before anything is created.
        need_functions([feature.measure for feature in loaded.features.values()], functions)
        checked = Encoders(loaded.search, own, dict)
        if BM25 in checked.legs:
            checked.load(BM25)
    backend = wiring.backend(location, collection, api_key)
    try:
        store = Store(backend, loaded, budget, max_staleness)
        handle = Encoders(store.schema.search, own, lambda: store.header.fingerprints)
        return CaseBase(Engine(store, handle, functions))
    except BaseException:
        backend.close()
        raise
