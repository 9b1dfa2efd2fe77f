"""From a location and a schema to a handle."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any

from cbr.casebase import CaseBase
from cbr.core import limits, validation
from cbr.core.backend import BM25, Backend
from cbr.index.cache import Cache
from cbr.retrieval.retrieve import Engine, need_functions
from cbr.schema.schema import Schema, SchemaSource
from cbr.similarity.measure import Function
from cbr.storage import keys, locations
from cbr.storage.encoders import Encoders
from cbr.storage.header import Header
from cbr.storage.store import Store, allowed

MEMORY_BUDGET = 2 << 30


def open(
    location: str | os.PathLike[str] | Sequence[str] | Backend,
    schema: SchemaSource | None = None,
    *,
    collection: str | None = None,
    api_key: str | None = None,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    adapters: Mapping[str, Function] | None = None,
    check_measures: bool = True,
    max_staleness: float = 1.0,
    memory_budget: int = MEMORY_BUDGET,
) -> CaseBase:
    """Open a case base, or with a schema, create it if there is none.

    Args:
        location: ":memory:", a folder, the http(s):// address of a Qdrant server, or a backend
            from `cbr_backends`. For a cluster, list its addresses, or put commas between them.
        schema: A `Schema`, a path or a mapping. One that differs from the stored schema applies
            to this handle alone, until `set_schema` stores it.
        collection: The collection on a server; "cbr" by default.
        api_key: A server's key; by default the variable QDRANT_API_KEY.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        adapters: Your own functions of a query and its advice, which return the final solution,
            by the name that `adapt` under `[reuse]` gives.
        check_measures: Whether a schema that names a function absent from `measures` or
            `adapters` is refused at once. If not, only a call that uses it fails.
        max_staleness: On a server, the seconds within which other handles' writes are seen.
        memory_budget: The bytes of cases that the handle may keep in memory; 2 GiB by default.

    Returns:
        The handle. Close it, or use it in a `with`.

    Raises:
        InputError: The schema is wrong, or files the cases differently from the stored one; or
            the location holds something that is not a case base.
        NotFound: There is no base there and no schema was given, or there is no schema file.
        Unavailable: Another process holds the folder, the base is damaged or of a newer format,
            or the server cannot be reached.

    Example:
        >>> with open(":memory:", {"features": {"map": {"type": "categorical"}}}) as base:
        ...     base.add({"id": "first", "map": "dunes"})
        ['first']
    """
    if max_staleness != float("inf"):
        max_staleness = validation.check(max_staleness, validation.Weight, "max_staleness")
    budget = int(validation.check(memory_budget, validation.Weight, "memory_budget"))
    own = keys.mapping(encoders or {}, "encoders")
    functions = dict(keys.mapping(measures or {}, "measures"))
    adapting = dict(keys.mapping(adapters or {}, "adapters"))
    loaded = None if schema is None else Schema.load(schema)
    if loaded:  # What can be checked before anything is created.
        if check_measures:
            need_functions(loaded, functions, adapting)
        checked = Encoders(loaded.search, own, functools.partial(Header, loaded))
        if BM25 in checked.legs:
            checked.load(BM25)
    backend = locations.open_backend(location, collection, api_key)
    try:
        store = Store(backend, loaded)
        cache = Cache(store, budget, max_staleness)
        handle = Encoders(store.schema.search, own, lambda: store.header)
        return CaseBase(Engine(store, cache, handle, functions, check_measures, adapting))
    except BaseException:
        backend.close()
        raise


def load(
    path: str | os.PathLike[str] | IO[bytes],
    *,
    encoders: Mapping[str, Any] | None = None,
    measures: Mapping[str, Function] | None = None,
    adapters: Mapping[str, Function] | None = None,
    check_measures: bool = True,
    max_bytes: int = limits.SAVED_BYTES,
) -> CaseBase:
    """Read a file that `CaseBase.save` wrote, into a base in memory. The file is not changed.

    Args:
        path: A path, or a file open for bytes.
        encoders: Your own text encoders, by the names that the schema gives them.
        measures: Your own similarity functions, by the names that the schema gives them.
        adapters: As for `open`.
        check_measures: As for `open`.
        max_bytes: The most that the file may expand to; 1 GiB by default.

    Returns:
        A handle that answers as the saved one did.

    Raises:
        InputError: The file is cut off, damaged, of another kind, of a newer format or too large.
        NotFound: There is no such file.

    Example:
        >>> import io
        >>> base = open(":memory:", {"features": {"map": {"type": "categorical"}}})
        >>> _ = base.add({"id": "first", "map": "dunes"})
        >>> base.save(slot := io.BytesIO())
        >>> load(io.BytesIO(slot.getvalue())).cases()
        [{'id': 'first', 'map': 'dunes'}]
    """
    from cbr.storage import loading

    backend = locations.open_backend(":memory:", None, None)
    with loading.opened(
        path, validation.check(max_bytes, validation.integer(1), "max_bytes")
    ) as saved:
        backend.write_header(saved.header.dumps())
        base = open(
            backend,
            encoders=encoders,
            measures=measures,
            adapters=adapters,
            check_measures=check_measures,
            memory_budget=1 << 60,
        )
        if check_measures:
            need_functions(base.schema, base.measures, base._engine.adapters)
        for batch in saved.batches():
            base._store.restore(list(allowed(batch)))
    return base
