"""Which calls of one handle may run at the same time: all those on different partitions.

A call holds a `ScopeLock`, which counts only while its `alive` lock is held. Its `__exit__` is that
lock's own, which is C code. So no Python code has to run on the way out of a `with`, and Ctrl-C
cannot leave a lock behind for other threads to hang on. Do not write `__exit__` as a method.
"""

import enum
import threading
import time
from collections.abc import Callable, Collection
from typing import Any, Self

from cbr.core.backend import Scope, sole_partition

_COURTESY = 10
"""A call yields to an earlier one that is blocked, for at most a tenth of that one's wait so far.

So a call on many partitions gets its turn, and does not pass one tenant's delay on to all.
"""
_PAUSE = 0.0005


class Use(enum.IntEnum):
    """What a call does with its scopes, from the weakest use to the strongest."""

    READ = 0
    """It reads only the backend."""
    QUERY = 1
    """It also uses the scope's cached table, in which a query stores intermediate results."""
    WRITE = 2
    ALONE = 3
    """It needs the whole handle, as to change its schema or close it."""


Need = tuple[Use, Collection[Scope]]


def _overlap(one: Scope, other: Scope) -> bool:
    pairs = zip(one, other, strict=False)
    return all(a is None or b is None or not set(a).isdisjoint(b) for a, b in pairs)


def _spans(scopes: Collection[Scope], others: Collection[Scope]) -> bool:
    """Whether one of `scopes` covers several partitions, and overlaps one of `others`."""
    wide = (scope for scope in scopes if not scope or sole_partition(scope) is None)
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
    use, scopes = one
    other_use, other_scopes = other
    weaker, stronger = sorted((use, other_use))
    few, many = sorted((scopes, other_scopes), key=len)
    if stronger is Use.ALONE:
        return True
    same = any(scope in many for scope in few)
    if stronger is Use.WRITE:
        return same or _spans(few, many) or _spans(many, few)
    return same and weaker is Use.QUERY


class LockTable:
    """The scope locks that one handle's calls hold or wait for."""

    def __init__(self) -> None:
        self.mutex = threading.Lock()
        self.live: list[ScopeLock] = []

    @property
    def idle(self) -> bool:
        return not any(lock.alive.locked() for lock in self.live)

    def lock(self, use: Use, scopes: Collection[Scope]) -> "ScopeLock":
        return ScopeLock(self, (use, scopes))


class OnePartition:
    """A plain lock, for a base without identity fields. Scope locks would slow queries by 10%."""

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
        """Nothing to do: the lock already covers the only partition."""


class ScopeLock:
    """A lock for one `with`. Inside it, `take` may ask for more, once the call knows its needs."""

    __slots__ = ("__exit__", "_awaits", "_holds", "_since", "_table", "_thread", "_wants", "alive")
    __exit__: Callable[..., Any]

    def __init__(self, locks: LockTable, need: Need) -> None:
        self._table = locks
        self._thread = threading.get_ident()
        self.alive = threading.Lock()
        self.__exit__ = self.alive.__exit__  # C code, which Ctrl-C cannot interrupt.
        self._holds: Need | None = None
        self._wants: Need | None = need
        self._awaits: ScopeLock | None = None
        self._since = time.monotonic()

    def __enter__(self) -> Self:
        locks = self._table
        try:
            self.alive.acquire()
            with locks.mutex:
                live = locks.live
                if not live or (len(live) == 1 and not live[0].alive.locked()):
                    locks.live = [self]  # No other call is running.
                    self._holds, self._wants = self._wants, None
                    return self
                locks.live = [*(lock for lock in live if lock.alive.locked()), self]
            self._wait()
            return self
        except BaseException:
            if self.alive.locked():
                self.alive.release()
            raise

    def take(self, use: Use, scopes: Collection[Scope]) -> None:
        with self._table.mutex:
            if len(self._table.live) == 1:
                self._holds = use, scopes
                return
            self._wants = use, scopes
            self._since = time.monotonic()
        self._wait()

    def _wait(self) -> None:
        while True:
            with self._table.mutex:
                self._table.live = live = [lock for lock in self._table.live if lock.alive.locked()]
                stalled = self._stalled(live)
                others = [lock for lock in live if lock._thread not in stalled]
                earlier = [
                    lock
                    for lock in others
                    if lock._since < self._since and conflict(lock._wants, self._wants)
                ]
                # Queue behind the latest call that wants the same, or else behind a holder.
                alike = (lock for lock in reversed(earlier) if lock._wants == self._wants)
                self._awaits = ahead = next(alike, None) or self._rival(others)
                if ahead is None and not any(self._yields_to(lock, live) for lock in earlier):
                    self._holds, self._wants = self._wants, None
                    return
            if ahead is None:
                time.sleep(_PAUSE)
            else:
                with ahead.alive:  # Blocks until that call is over.
                    pass

    def _rival(self, locks: list["ScopeLock"]) -> "ScopeLock | None":
        """The first of these locks that holds something in conflict with what this one wants."""
        rivals = (lock for lock in locks if lock is not self and conflict(lock._holds, self._wants))
        return next(rivals, None)

    def _stalled(self, live: list["ScopeLock"]) -> set[int]:
        """This thread, and those that wait for it: a user's function may call the handle again."""
        threads = {self._thread}
        waits = [
            (lock._thread, lock._awaits._thread)
            for lock in live
            if lock._awaits in live and lock._awaits
        ]
        while more := {waiter for waiter, holder in waits if holder in threads} - threads:
            threads |= more
        return threads

    def _yields_to(self, earlier: "ScopeLock", live: list["ScopeLock"]) -> bool:
        now = time.monotonic()
        return not earlier._rival(live) or (now - self._since) * _COURTESY < now - earlier._since
