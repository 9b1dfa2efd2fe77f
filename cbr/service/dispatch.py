"""Where a call runs, and what it may cost."""

import functools
import gc
import time
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import msgspec

from cbr import CaseBase, InputError
from cbr.frontend import allowing, key_text, value_at
from cbr.service import lanes
from cbr.service.access import Grant
from cbr.service.limits import Limits
from cbr.service.operations import OPERATIONS, Download, Operation

_THREADS = 128
_QUICK_SECONDS = 0.005
_QUICK_BYTES = 4096
_MOST_QUICK_KINDS = 10_000
_QUICK_KEYS = {
    "query",
    "k",
    "weights",
    "min_score",
    "min_similarity",
    "among",
    "explore",
    "sample",
    "seed",
    "brief",
}
_UNEVEN_COST = {"series", "sequence", "objects", "text", "fuzzy"}
"""The types and measures whose time depends on the query's values."""
_TENANT_KEYS = ("query", "record", "key", "identity", "constants", "queries", "records", "steps")
"""The keys of a body that may hold identity values, in the order in which they are tried."""


class Reply(NamedTuple):
    content: Any
    json: bytes

    @classmethod
    def of(cls, content: Any) -> "Reply":
        return cls(content, msgspec.json.encode(content))


class Siblings(Protocol):
    """The other workers of a service."""

    @property
    def ahead(self) -> bool:
        """Whether one has stored a schema since this worker opened the base."""

    def reopen(self) -> CaseBase: ...

    def note_schema(self) -> None: ...


def _tenant(base: CaseBase, grant: Grant, given: Any) -> Hashable:
    """The value of the first identity field, by the token or else by the body."""
    if not base.schema.identity:
        return None
    name = base.schema.identity[0]
    if grant.pins:
        return grant.pins.get(name) or tuple(sorted(grant.pins.items()))
    body = given if isinstance(given, dict) else {}
    fields = next((body[key] for key in _TENANT_KEYS if body.get(key)), None)
    fields = fields[0] if isinstance(fields, list) else fields
    try:
        return (key_text(value_at(fields, name), name),) if isinstance(fields, dict) else None
    except InputError:
        return None


class Dispatcher:
    """Runs calls in threads, by tenant.

    A query like one that has just been quick runs on the event loop, since a thread would cost it
    more than the query does.
    """

    def __init__(self, base: CaseBase, limits: Limits, siblings: Siblings | None) -> None:
        self.base = base
        self.limits = limits
        self._siblings = siblings
        self.lanes = lanes.Lanes(_THREADS)
        self._pings = lanes.Lanes(lanes.USUAL.running)
        self._quick: set[Hashable] = set()
        self._is_predictable = functools.lru_cache(1)(self._check_predictable)
        self._maybe_slow = 0  # Calls under way that may hold a partition for a while.

    def _check_predictable(self, digest: str) -> bool:
        """Whether a query's time depends on which features it names, and little on their values."""
        schema = self.base.schema
        if self.base.measures or schema.search.names or schema.reuse_settings.adapt:
            return False
        features = schema.to_dict().get("features", {}).values()
        return all(_UNEVEN_COST.isdisjoint((x.get("type"), x.get("measure"))) for x in features)

    async def ping(self) -> None:
        await self._pings.run(None, lanes.USUAL, 0, self.base.ping)

    async def keep_up(self) -> None:
        """Reopen the base if another worker has stored a schema."""
        if self._siblings and self._siblings.ahead:
            self.base = await self.lanes.run(self, lanes.ONE, 0, self._siblings.reopen)
            await self.lanes.run(self, lanes.ONE, 0, gc.collect)  # The old handle's cache.

    def _kind(self, operation: Operation, grant: Grant, given: Any, size: int) -> Hashable:
        """A key that is equal for queries that take about as long; None if that cannot be told."""
        base = self.base
        if operation.name not in ("retrieve", "recommend") or size > _QUICK_BYTES:
            return None
        if (
            not self._is_predictable(base.schema.digest)
            or type(given) is not dict
            or not given.keys() <= _QUICK_KEYS
        ):
            return None
        query = grant.confine(given.get("query"), "The query")
        if type(query) is not dict:
            return None
        try:
            if not base.is_warm(query):
                return None
        except InputError:
            return None
        identity = [value_at(query, name) for name in base.schema.identity]
        rest = given | {
            "query": [identity, {x: type(query[x]).__name__ for x in query}],
            "seed": None,
        }
        return operation.name, size.bit_length(), msgspec.json.encode(rest)

    def _work(self, operation: Operation, grant: Grant, given: Any) -> Reply | Download:
        with allowing(self.limits.work, self.limits.memory):
            content = operation.perform(self.base, grant, operation.read(given))
        if self._siblings and operation is OPERATIONS["schema/set"]:
            self._siblings.note_schema()
        return content if isinstance(content, Download) else Reply.of(content)

    def _timed(self, kind: Hashable, work: Callable[[], Reply | Download]) -> Reply | Download:
        started = time.thread_time()
        try:
            reply = work()
        finally:
            slow = time.thread_time() - started > _QUICK_SECONDS
            if slow:
                self._quick.discard(kind)
        if not slow and len(self._quick) < _MOST_QUICK_KINDS:
            self._quick.add(kind)
        return reply

    async def perform(
        self, operation: Operation, grant: Grant, given: Any, size: int
    ) -> Reply | Download:
        work = functools.partial(self._work, operation, grant, given)
        if kind := self._kind(operation, grant, given, size):
            work = functools.partial(self._timed, kind, work)
        quick = kind in self._quick
        if quick and not self._maybe_slow:
            return work()
        width = lanes.LONG if operation.long else lanes.USUAL
        if not quick:
            self._maybe_slow += 1
        try:
            return await self.lanes.run(_tenant(self.base, grant, given), width, size, work)
        finally:
            if not quick:
                self._maybe_slow -= 1
            if operation.writes or len(self._quick) >= _MOST_QUICK_KINDS:
                self._quick.clear()
