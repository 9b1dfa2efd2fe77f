"""Storing records as they are given, with no merging: all of them, or if one is bad, none."""

import contextlib
from typing import Any

from cbr.core.backend import scope_of
from cbr.core.progress import Progress
from cbr.engine import Engine
from cbr.storage.ingest import writing


def add(engine: Engine, records: Any, progress: Progress | None) -> list[str]:
    spool = writing.spooled(engine.store, engine.checker, records, progress)
    with contextlib.closing(spool):
        engine.admit(spool.entries, set(map(scope_of, spool.partitions)))
        return writing.store_spool(engine.store, engine.encoders, spool, progress)
