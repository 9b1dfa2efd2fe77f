"""Where cases are kept: in memory, in an embedded Qdrant, or on a Qdrant server."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cbr_backends.edge import EdgeBackend
    from cbr_backends.memory import MemoryBackend
    from cbr_backends.server import QdrantBackend

__all__ = ["EdgeBackend", "MemoryBackend", "QdrantBackend"]

# Importing the Qdrant client takes most of a second, so each backend loads when it is named.
_MODULES = {"EdgeBackend": "edge", "MemoryBackend": "memory", "QdrantBackend": "server"}


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
