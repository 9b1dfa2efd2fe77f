"""Changes to several points of a partition that happen whole or not at all.

Qdrant has no transactions, but it writes one point whole, and can make a write depend on the stamp
of the point that it replaces. So a change is first written into the partition's journal, a single
point, and from then on it counts as made: whoever finds it there unfinished carries it out.

Where handles share a base, a change enters the journal only if the journal is still as its writer
read it; otherwise the writer starts over. Each of its points replaces only an older one, and a
removal leaves a tombstone in the point's place. So carrying out a change twice, or late, changes
nothing, and no handle holds a lock that it could die with.

Each replica of a cluster tries the condition for itself, so after a fault two may hold rival
changes. The backend reads the one that most of them hold. Finishing that change leaves a copy in a
second point, which shows that the rival change lost, should it ever be read.
"""

import random
import secrets
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import msgspec

from cbr.core import records
from cbr.core.backend import Address, Backend, Partition, Point, Scope, Selection
from cbr.errors import Unavailable
from cbr.storage import packing

_RECALLED = 128  # How many changes later a writer can still tell whether its own got in.
_WAITING = "waiting"  # The id of the point in which a handle asks the others to pause.
_LAST = "last"  # With replicas, the id of the copy of the last finished journal.
_LONGEST_YIELD = 0.5
_MOST_REMEMBERED = 256  # In partitions.
_READ_BACK_WAITS = (0.05, 0.2, 1, 2, 0)


class Turn(NamedTuple):
    """How far a partition's journal has come. One that is dropped and begun anew has a new era."""

    era: str = ""
    stamp: int = 0


class _Page(msgspec.Struct, omit_defaults=True):
    """The body of a journal. It has points only while its change is unfinished."""

    era: str = ""
    number: int = 0
    """How many changes the era has had."""
    writers: list[str] = []
    """A random mark for each of the latest changes, by which its writer recognises it."""
    points: list[packing.Packed] = []
    after: int | None = None
    """The stamp of the change before these points."""


_read_page = msgspec.json.Decoder(_Page).decode


class Head(NamedTuple):
    """A partition's journal, with no change left unfinished."""

    partition: Partition
    page: _Page
    stamp: int

    @property
    def turn(self) -> Turn:
        return Turn(self.page.era, self.stamp)


def _point(partition: Partition, page: _Page, stamp: int) -> Point:
    """A finished journal has a negative stamp, so that a filter finds the unfinished ones."""
    signed = stamp if page.points else -stamp
    return Point("journal", partition, "", stamp=signed, body=records.encode(page))


def write_alone(backend: Backend, points: Sequence[Point]) -> None:
    """Make a change where no other handle writes. There, one write is applied whole."""
    if not any(point.was for point in points):
        backend.write(points)
        return
    page = _Page(points=[packing.pack(point) for point in points])
    journal = _point(points[0].partition, page, points[-1].stamp)
    backend.write([journal, *(point for point in points if not point.was)])
    backend.remove([*(point.address for point in points if point.was), journal.address])


def addresses(partition: Partition) -> list[Address]:
    """Those of the journal, and of a request to pause."""
    return [Address("journal", partition, id) for id in ("", _WAITING)]


def unfinished(backend: Backend, scope: Scope) -> list[Point]:
    pages = backend.scroll(Selection(("journal",), scope, since=1))
    return [point for page in pages for point in page]


def points_in(journal: Point) -> list[Point]:
    """What an unfinished change writes, with a tombstone for each removal."""
    return [packing.unpack(each) for each in _read_page(journal.body).points]


def _propose(backend: Backend, journal: Point, after: int) -> Point | None:
    """Write a journal if the stored one is finished and has the stamp `after`.

    Gives the journal that is then stored, for Qdrant does not say whether the condition held.
    """
    backend.replace([journal], range(-after, 1 - after))
    return next(iter(backend.fetch([journal.address])), None)


def _unconfirmed() -> Unavailable:
    return Unavailable(
        "The server was so slow to confirm a write that it is unknown whether it was stored. With "
        "an id or an event_id, it is safe to repeat."
    )


class Contender:
    """One handle's part in the journals of a base. `landed` is told of points that it wrote."""

    def __init__(self, landed: Callable[[Backend, Sequence[Point]], None]) -> None:
        self._name = secrets.token_hex(4)
        self._landed = landed
        self._last_request = ""
        """The latest request to pause that this handle has seen. Each is followed only once."""
        self._left: dict[Partition, tuple[Head, bool]] = {}
        """Each journal as this handle left it, and whether it had found it so too."""

    def _carry_out(self, backend: Backend, journal: Point, page: _Page) -> Head:
        points = [packing.unpack(each) for each in page.points]
        done = msgspec.structs.replace(page, points=[], after=None)
        if backend.shared:
            backend.replace(points, range(points[0].stamp))
            self._landed(backend, points)
            finished = _point(journal.partition, done, journal.stamp)
            copies = [msgspec.structs.replace(finished, id=_LAST)] if backend.replicated else []
            backend.replace([finished, *copies], range(-journal.stamp, journal.stamp + 1))
        else:
            write_alone(backend, points)
            backend.remove([journal.address])
        return Head(journal.partition, done, journal.stamp)

    def finish(self, backend: Backend, journal: Point) -> Head:
        """Carry out the journal's change if it is unfinished, unless a rival change has won."""
        while True:
            page = _read_page(journal.body)
            if not page.points:
                return Head(journal.partition, page, -journal.stamp)
            if not backend.replicated or page.after is None:
                return self._carry_out(backend, journal, page)
            for last in backend.fetch([Address("journal", journal.partition, _LAST)]):
                if -last.stamp > page.after:
                    winner = msgspec.structs.replace(last, id="")
                    backend.replace([winner], range(journal.stamp, journal.stamp + 1))
                    return self.finish(backend, winner)
            # Its writer may have reached just one replica, and a rival may yet take the others.
            stored = _propose(backend, journal, page.after)
            if stored is None:
                return Head(journal.partition, _Page(), 0)
            if stored.stamp == journal.stamp:
                return self._carry_out(backend, journal, page)
            journal = stored

    def head(self, backend: Backend, partition: Partition) -> Head:
        """Read the journal. If another handle keeps losing its turn, let that one go first."""
        wanted = addresses(partition)
        by_id = {point.id: point for point in backend.fetch(wanted)}
        request = by_id.get(_WAITING)
        if request and request.body != self._last_request:
            name, when, seconds = records.decode(request.body)
            self._last_request = request.body
            if name != self._name and abs(time.time() - when) < 1 + seconds:
                time.sleep(min(2 * seconds, _LONGEST_YIELD))
                by_id = {point.id: point for point in backend.fetch(wanted[:1])}
        return self.finish(backend, by_id[""]) if "" in by_id else Head(partition, _Page(), 0)

    def likely_head(self, partition: Partition) -> Head | None:
        """The journal as this handle left it, if no other handle seems to write there."""
        head, undisturbed = self._left.get(partition, (None, False))
        if head:
            self._left[partition] = head, False  # Until a change has gone in on top of it.
        return head if undisturbed else None

    def bears_out(self, head: Head, stored: Sequence[Point]) -> bool:
        """Whether points that were read at the journal's `addresses` show nothing new."""
        by_id = {point.id: point for point in stored if point.kind == "journal"}
        if _WAITING in by_id and by_id[_WAITING].body != self._last_request:
            return False
        return "" in by_id and by_id[""].stamp == -head.stamp

    def _remember(self, found: Head, left: Head) -> None:
        earlier, _ = self._left.get(found.partition, (None, False))
        if len(self._left) > _MOST_REMEMBERED:
            self._left.clear()
        self._left[found.partition] = left, earlier is not None and earlier.turn == found.turn

    def request_pause(self, backend: Backend, partition: Partition, seconds: float) -> None:
        """Ask the other handles to pause. One that has to catch up first would always lose."""
        body = records.encode([self._name, time.time(), seconds])
        backend.write([Point("journal", partition, _WAITING, body=body)])
        time.sleep(random.SystemRandom().uniform(0, min(seconds, _LONGEST_YIELD)))

    def commit(self, backend: Backend, head: Head, points: Sequence[Point]) -> Turn | None:
        """Make a change, unless another came first. Its stamps must be later than the head's."""
        mark = secrets.token_hex(4)
        before = head.page
        stamp = points[-1].stamp
        page = _Page(
            era=before.era or mark,
            number=before.number + 1,
            writers=[*before.writers[1 - _RECALLED :], mark],
            points=[packing.pack(point) for point in points],
            after=head.stamp,
        )
        journal = _point(head.partition, page, stamp)
        for wait in _READ_BACK_WAITS:
            read_back = _propose(backend, journal, head.stamp)
            stored = _read_page(read_back.body) if read_back else _Page()
            # A journal that has not moved on came from a replica that is behind, and tells nothing.
            if stored.era != before.era or stored.number > before.number:
                break
            time.sleep(wait)
        else:
            raise _unconfirmed()
        if mark not in stored.writers:
            if stored.number - before.number > _RECALLED:
                raise _unconfirmed()
            return None
        if stored.number == page.number and stored.points:
            self._remember(head, self._carry_out(backend, journal, page))
        return Turn(page.era, stamp)
