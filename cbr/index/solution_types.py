"""Whether numeric solutions are classes or numbers, where the schema does not say.

The first cases decide it, once. Otherwise one more case, or one outcome, could turn a choice among
actions into their average.
"""

import collections
import functools
from collections.abc import Callable, Iterable
from typing import Any

from cbr.core import records
from cbr.core.backend import Partition
from cbr.core.locks import Use
from cbr.index.cache import Stream
from cbr.schema.schema import Schema
from cbr.schema.solution_type import Tally
from cbr.storage import events
from cbr.storage.ingest.checking import Entry
from cbr.storage.store import Store


class _Census:
    """The solutions of a whole base, and of each partition."""

    def __init__(self, schema: Schema) -> None:
        new = functools.partial(
            Tally, has_outcome_field=bool(schema.outcome), features=schema.features
        )
        self.whole = new()
        self._parts: dict[Partition, Tally] = collections.defaultdict(new)

    def see(
        self, partition: Partition, solution: Any, count: float, rated: bool, body: str
    ) -> None:
        case = functools.partial(records.decode, body)
        self.whole.see(solution, count, rated=rated, case=case)
        if partition:
            self._parts[partition].see(solution, count, rated=rated, case=case)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if entry.solution is not None:
                history = entry.history or ()
                rated = entry.rated or any(getattr(x, "reward", None) is not None for x in history)
                self.see(entry.key[0], entry.solution, events.count(history), rated, entry.body)

    @property
    def agreed_type(self) -> str | None:
        """None if partitions disagree. Each is then judged by its own cases."""
        kinds = {part.type for part in self._parts.values() if part.is_sure}
        return self.whole.type if kinds <= {self.whole.type} else None


class SolutionTypeDetector:
    def __init__(self, store: Store) -> None:
        self._store = store
        schema = store.schema
        self.is_due = isinstance(schema.solution, str) and not schema.reuse_settings.type
        self._running: _Census | None = None

    def _stored(self) -> _Census:
        store = self._store
        census = _Census(store.schema)
        with store.lock(Use.READ, [()]):
            for table in Stream(store.backend, store.schema, ()):
                index = table.by_solution()
                for row in index.solved[: table.size].nonzero()[0].tolist():
                    rated, count = bool(index.rated[row]), table.counts[row]
                    census.see(
                        table.partitions[row], table.solution(row), count, rated, table.bodies[row]
                    )
                if census.whole.stays_open:
                    break
        return census

    def kind(self, entries: Callable[[], Iterable[Entry]]) -> str | None:
        """The type to store before these entries are, if there is now enough to go by."""
        first = next((x.solution for x in entries() if x.solution is not None), None)
        if type(first) not in (int, float):
            self.is_due = first is None
            return None
        if census := self._running:
            census.add(entries())
        if not census or census.whole.is_sure:  # The running one misses outcomes and deletions.
            census = self._running = self._stored()
            if not census.whole.is_sure:
                census.add(entries())
        self.is_due = not (census.whole.is_sure or census.whole.stays_open)
        return census.agreed_type if census.whole.is_sure else None
