"""Changes to histories, as the fewest pages to write."""

import itertools
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from cbr.core import records
from cbr.core.backend import Address, Key, Point, tombstone
from cbr.index.histories import OLD, Histories
from cbr.storage import events
from cbr.storage.events import ANY_PAGE, PAGE, Event, Marks


class HistoryEdits:
    """Each method sees what the earlier ones did. The histories themselves stay as they are."""

    def __init__(self, histories: Histories, stamp: Callable[[], int]) -> None:
        self.histories = histories
        self._stamp = stamp
        self._changed: dict[Key, dict[str, str]] = {}
        """By case and name, the new bodies of pages. That of a removed page is empty."""
        self._open: dict[Key, tuple[str, int]] = {}
        """By case, a page that this change appends to, and how many events it has."""

    def _changes(self, key: Key) -> dict[str, str]:
        """A history of an older format is put into pages as it is first changed."""
        if key not in self._changed:
            self._changed[key] = {}
            history = self.histories.get(key)
            if history and history.old:
                self._changed[key] = dict.fromkeys([*history.old, OLD], "")
                if OLD in history.pages:
                    self.append(key, events.decode(history.pages[OLD].point.body))
        return self._changed[key]

    def _bodies(self, key: Key, of: str | None = None) -> dict[str, str]:
        """By name. With `of`, only the pages that may have that experience's events."""
        history = self.histories.get(key)
        points: Iterable[Point] = (page.point for page in history.pages.values()) if history else ()
        if history and of is not None:
            points = self.histories.pages_of(key, of)
        stored = {point.event: point.body for point in points}
        return {name: x for name, x in (stored | self._changed.get(key, {})).items() if x}

    def _body(self, key: Key, name: str) -> str:
        if name in self._changed[key]:
            return self._changed[key][name]
        history = self.histories.get(key)
        return history.pages[name].point.body if history and name in history.pages else ""

    def touches(self, key: Key) -> bool:
        return bool(self._changed.get(key))

    def events(self, key: Key, marks: Marks = ANY_PAGE, of: str | None = None) -> list[Event]:
        """A case's history, or just the pages with one of some marks, or `of` an experience."""
        marks = marks if of is None else events.marks_of(of)
        marked = (x for x in self._bodies(key, of).items() if events.is_marked(x[1], marks))
        return events.in_order(Point("outcome", *key, name, body=body) for name, body in marked)

    def _page_with_room(self, key: Key) -> tuple[str, int]:
        history, changed = self.histories.get(key), self._changed[key]
        if key in self._open and self._open[key][1] < PAGE:
            return self._open[key]
        if history and history.open and history.open not in changed:
            return history.open, history.pages[history.open].size
        if history and history.open and changed[history.open]:
            size = len(events.decode(changed[history.open]))
            if size < PAGE:
                return history.open, size
        first = max(len(history.pages) if history else 0, len(changed))
        names = map(events.page_name, itertools.count(first))
        return next(name for name in names if not self._body(key, name)), 0

    def append(self, key: Key, more: Iterable[Event]) -> None:
        changed = self._changes(key)
        stamped = [x if x.stamp else replace(x, stamp=self._stamp()) for x in more]
        done = 0
        while done < len(stamped):
            name, size = self._page_with_room(key)
            part = stamped[done : done + PAGE - size]
            body, text = self._body(key, name), records.encode(part)
            changed[name] = f"{body[:-1]},{text[1:]}" if body else text
            self._open[key] = name, size + len(part)
            done += len(part)

    def edit(
        self,
        key: Key,
        change: Callable[[Event], Event | None],
        marks: Marks = ANY_PAGE,
        pages: Sequence[str] = (),
        of: str | None = None,
    ) -> None:
        """Replace events, or for None remove them: in some `pages`, or as `events` finds them."""
        marks = marks if of is None else events.marks_of(of)
        is_paged = key not in self._changed and OLD not in pages
        changed = self._changes(key)
        bodies = (
            {x: self._body(key, x) for x in pages} if pages and is_paged else self._bodies(key, of)
        )
        for name, body in bodies.items():
            if events.is_marked(body, marks):
                kept = [x for x in map(change, events.decode(body)) if x is not None]
                if (text := records.encode(kept) if kept else "") != body:
                    changed[name] = text
                    self._open.pop(key, None)

    def set(self, key: Key, history: Sequence[Event]) -> None:
        """Replace a case's whole history."""
        self._changes(key).update(dict.fromkeys(self._bodies(key), ""))
        self._open.pop(key, None)
        stamped = [x if x.stamp else replace(x, stamp=self._stamp()) for x in history]
        self._changed[key].update({page.event: page.body for page in events.pages(key, stamped)})

    def points(self) -> list[Point]:
        """Each has the stamp of the page that it replaces, as `Store.change` asks."""
        found = []
        for key, changed in self._changed.items():
            history = self.histories.get(key)
            for name, body in changed.items():
                address = Address("outcome", *key, name)
                stamp = self.histories.stamp(address)
                page = history.pages.get(name) if history else None
                if body and not (page and page.point.body == body):
                    found.append(Point(*address, stamp or 0, body))
                elif not body and stamp is not None:
                    found.append(tombstone(address, stamp))
        return found
