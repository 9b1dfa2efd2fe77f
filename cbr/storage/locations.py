"""From a location to its backend, which loads when it is asked for."""

import contextlib
import os
from typing import Any

from cbr.core.backend import Backend
from cbr.errors import InputError, show
from cbr.schema.schema import Schema
from cbr.storage.header import Header


def is_address(location: object) -> bool:
    """Tell a server's address from a folder.

    Args:
        location: As `cbr.open` takes it.

    Returns:
        Whether it starts with http:// or https://.
    """
    return isinstance(location, str) and location.lower().startswith(("http://", "https://"))


def open_backend(location: Any, collection: str | None, api_key: str | None) -> Backend:
    import cbr_backends

    if is_address(location) or isinstance(location, list | tuple):
        return cbr_backends.QdrantBackend(location, collection or "cbr", api_key=api_key)
    if api_key is not None:
        raise InputError("api_key applies to a Qdrant server's address. Leave it out here.")
    if collection is not None:
        if not hasattr(location, "with_collection"):
            raise InputError("collection applies to a Qdrant server. A folder holds one base.")
        location = location.with_collection(collection)
    if location == ":memory:":
        return cbr_backends.MemoryBackend(shared=False)
    if isinstance(location, str) and "://" in location:
        raise InputError("A Qdrant server's address starts with http:// or https://.")
    if isinstance(location, str | os.PathLike) and location != "":
        return cbr_backends.EdgeBackend(location)
    if not hasattr(location, "read_header"):
        raise InputError(
            f'The location is {show(location)}. Give ":memory:", a folder, an http(s):// address '
            "or a backend such as cbr_backends.QdrantBackend(client)."
        )
    given: Backend = location
    return given


def stored_schema(location: Any, collection: str | None = None) -> Schema | None:
    """Read a base's schema alone, which is quicker than opening the base.

    Args:
        location: As `cbr.open` takes it.
        collection: On a server, the collection.

    Returns:
        The schema, or None where there is no base.

    Raises:
        InputError: The location is malformed, or holds something else.
        Unavailable: The base cannot be reached or read.
    """
    with contextlib.closing(open_backend(location, collection, None)) as backend:
        text = backend.read_header()
    return None if text is None else Header.loads(text, backend.name).schema
