"""Which calls of one handle may run at the same time: all those on different partitions.

A call holds a claim, which is alive while its lock is held. Python code never has to release that
lock on the way out, so Ctrl-C cannot leave a claim behind for other threads to hang on.
"""

import enum
import threading
import time
from collections.abc import Callable, Collection
from typing import Any, Self

from cbr.core.backend import Scope, sole_partition

_COURTESY = 10
"""A call waits for an earlier one that cannot start yet, for at most a tenth as long as that has.

So a call on many partitions gets its turn, and does not pass one tenant's delay on to all.
"""
_PAUSE = 0.0005


class Use(enum.IntEnum):
    READ = 0
    """Of the backend alone."""
    QUERY = 1
    """Of the scope's cached table too, in which a query leaves notes."""
    WRITE = 2
    ALONE = 3
    """Of the whole handle, as to change its schema or close it."""


Need = tuple[Use, Collection[Scope]]


def _overlap(one: Scope, other: Scope) -> bool:
    pairs = zip(one, other, strict=False)
    return all(a is None or b is None or not set(a).isdisjoint(b) for a, b in pairs)


def _spans(some: Collection[Scope], others: Collection[Scope]) -> bool:
    wide = (scope for scope in some if not scope or sole_partition(scope) is None)
    return any(_overlap(scope, other) for scope in wide for other in others)


def conflict(one: Need | None, other: Need | None) -> bool:
    """Whether two calls must take turns.

    >>> a, b, every = [(("a",),)], [(("b",),)], [(None,)]
    >>> [conflict((Use.WRITE, a), (Use.QUERY, scopes)) for scopes in (a, b, every)]
    [True, False, True]
    >>> [conflict((Use.QUERY, a), (Use.QUERY, scopes)) for scopes in (a, b, every)]
    [True, False, False]
    """
    if one is None or other is None:
        return False
    (weaker, stronger), (few, many) = (
        sorted((one[0], other[0])),
        sorted((one[1], other[1]), key=len),
    )
    if stronger is Use.ALONE:
        return True
    same = any(scope in many for scope in few)
    if stronger is Use.WRITE:
        return same or _spans(few, many) or _spans(many, few)
    return same and weaker is Use.QUERY


class LockTable:
    """Those of one handle."""

    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.live: list[ScopeLock] = []

    @property
    def idle(self) -> bool:
        return not any(lock.alive.locked() for lock in self.live)

    def lock(self, use: Use, scopes: Collection[Scope]) -> "ScopeLock":
        return ScopeLock(self, (use, scopes))


class OnePartition:
    """A plain lock, for a base without identity fields. Claims would add a tenth to its queries."""

    __slots__ = ("__enter__", "__exit__", "_lock")
    __enter__: Callable[..., Any]
    __exit__: Callable[..., Any]

    def __init__(self) -> None:
        self._lock = lock = threading.RLock()
        self.__enter__, self.__exit__ = lock.__enter__, lock.__exit__

    @property
    def idle(self) -> bool:
        if free := self._lock.acquire(blocking=False):
            self._lock.release()
        return free

    def lock(self, use: Use, scopes: Collection[Scope]) -> Self:
        return self

    def take(self, use: Use, scopes: Collection[Scope]) -> None:
        """It has all there is."""


class ScopeLock:
    """For one `with`. Inside it, `take` may ask for more, once the call knows what it needs."""

    __slots__ = ("__exit__", "_all", "_awaits", "_holds", "_since", "_thread", "_wants", "alive")
    __exit__: Callable[..., Any]

    def __init__(self, locks: LockTable, need: Need) -> None:
        self._all, self._thread = locks, threading.get_ident()
        self.alive = threading.Lock()
        self.__exit__ = self.alive.__exit__
        self._holds: Need | None = None
        self._wants: Need | None = need
        self._awaits: ScopeLock | None = None
        self._since = time.monotonic()

    def __enter__(self) -> Self:
        locks = self._all
        try:
            self.alive.acquire()
            with locks.mutex:
                live = locks.live
                if not live or (len(live) == 1 and not live[0].alive.locked()):
                    locks.live, self._holds, self._wants = [self], self._wants, None
                    return self
                locks.live = [*(lock for lock in live if lock.alive.locked()), self]
            self._wait()
            return self
        except BaseException:
            if self.alive.locked():
                self.alive.release()
            raise

    def take(self, use: Use, scopes: Collection[Scope]) -> None:
        with self._all.mutex:
            if len(self._all.live) == 1:
                self._holds = use, scopes
                return
            self._wants, self._since = (use, scopes), time.monotonic()
        self._wait()

    def _wait(self) -> None:
        while True:
            with self._all.mutex:
                self._all.live = live = [x for x in self._all.live if x.alive.locked()]
                stalled = self._stalled(live)
                others = [lock for lock in live if lock._thread not in stalled]
                earlier = [
                    x for x in others if x._since < self._since and conflict(x._wants, self._wants)
                ]
                alike = (lock for lock in reversed(earlier) if lock._wants == self._wants)
                self._awaits = ahead = next(alike, None) or self._rival(others)
                if ahead is None and not any(self._yields_to(lock, live) for lock in earlier):
                    self._holds, self._wants = self._wants, None
                    return
            if ahead is None:
                time.sleep(_PAUSE)
            else:
                with ahead.alive:
                    pass

    def _rival(self, locks: list["ScopeLock"]) -> "ScopeLock | None":
        found = (x for x in locks if x is not self and conflict(x._holds, self._wants))
        return next(found, None)

    def _stalled(self, live: list["ScopeLock"]) -> set[int]:
        """This thread, and those that wait for it: a user's function may call the handle again."""
        threads = {self._thread}
        waits = [(x._thread, x._awaits._thread) for x in live if x._awaits in live and x._awaits]
        while more := {waiter for waiter, holder in waits if holder in threads} - threads:
            threads |= more
        return threads

    def _yields_to(self, earlier: "ScopeLock", live: list["ScopeLock"]) -> bool:
        now = time.monotonic()
        return not earlier._rival(live) or (now - self._since) * _COURTESY < now - earlier._since
