"""Where a schema does not say whether its numbers are classes or amounts, the first cases do, once.

Otherwise one more case, or one outcome, could turn a choice among actions into their average.
"""

import collections
import itertools
from collections.abc import Iterable

from cbr.claims import Use
from cbr.index.cache import Stream
from cbr.ingest.checking import Entry
from cbr.protocols import Partition
from cbr.schema.solution_type import Tally
from cbr.storage.store import Store


class Settler:
    def __init__(self, store: Store) -> None:
        self._store, schema = store, store.schema
        self.is_due = isinstance(schema.solution, str) and "type" not in schema.reuse
        self._tally: Tally | None = None

    def _stored(self) -> Tally:
        """Partitions that have had different kinds all along go on each by its own."""
        store, whole = self._store, Tally()
        parts: dict[Partition, Tally] = collections.defaultdict(Tally)
        for table in Stream(store.backend, store.schema, ()):
            index = table.by_solution()
            for row in index.solved[: table.size].nonzero()[0].tolist():
                solution = table.solution(row)
                for tally in (whole, parts[table.partitions[row]]):
                    tally.see(solution, table.counts[row])
                    tally.rated |= bool(index.rated[row])
            if whole.has_words:
                break
        kinds = {x.type for x in parts.values() if x.is_sure(may_be_rated=True)}
        self.is_due = kinds <= {whole.type}
        return whole

    def kind(self, entries: Iterable[Entry]) -> str | None:
        """The type to store before these entries are, if there is now enough to go by."""
        solved = (entry for entry in entries if entry.solution is not None)
        if not self.is_due or (first := next(solved, None)) is None:
            return None
        if type(first.solution) not in (int, float):
            self.is_due = False
            return None
        if self._tally is None:
            with self._store.lock(Use.READ, [()]):
                self._tally = self._stored()
        tally, may_be_rated = self._tally, bool(self._store.schema.outcome)
        if not tally.is_sure(may_be_rated=may_be_rated):
            for entry in itertools.chain([first], solved):
                past = entry.experience
                tally.see(entry.solution, past.experiences if past else 1)
                tally.rated |= entry.rated or bool(past and past.events)
        self.is_due = self.is_due and not tally.has_words
        return tally.type if self.is_due and tally.is_sure(may_be_rated=may_be_rated) else None
