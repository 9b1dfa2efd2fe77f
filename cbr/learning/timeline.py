"""The experiences and outcomes behind some cases, one by one, with when each became known."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from cbr.core.arrays import Floats, Mask, Rows
from cbr.index import case_outcomes
from cbr.index.table import Table
from cbr.storage import events, experiences
from cbr.storage.events import Merged, Outcome, Propensity, Sum


@attrs.frozen(eq=False)
class Timeline:
    """An *entry* is a case's own record, a repeat of it, a later outcome, or a sum of those.

    Each array has an item for each entry. Of a case's entries, its own record is the first.
    """

    rows: Rows
    """The entry's case."""
    experiences: Rows
    """A number that an experience shares with its later outcomes."""
    times: Floats
    """When the experience happened, or NaN."""
    recorded: Floats
    """When the entry became known. That is later for an outcome that was waited for."""
    counts: Floats
    outcomes: Floats
    """How many experiences it adds, and how many outcomes."""
    wins: Floats
    """The sum of its rewards, each on the scale of 0 to 1."""
    propensities: Floats
    """The chance with which its solution was chosen, or NaN."""
    merged: Mask
    """Whether its own features were given up, so that it has those of a case that took it in."""
    sums: NDArray[Any]
    """The entry as an event without an id. None for a case's own record."""

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, entries: Mask | Rows) -> "Timeline":
        return Timeline(*(each[entries] for each in attrs.astuple(self, recurse=False)))

    @classmethod
    def of(cls, table: Table) -> "Timeline":
        rows, times, rewards = np.arange(table.size), table.role("time"), table.role("outcome")
        own = [rows, rows, times, times, np.ones(table.size), ~np.isnan(rewards)]
        own += [np.nan_to_num(rewards), np.zeros(table.size), table.role("propensity")]
        columns, sums = np.array(own, np.float64), [None] * table.size
        later: list[tuple[Any, ...]] = []
        for key in table.histories:
            if (row := table.row(key)) is not None:
                history, first = table.history(key), table.size + len(later)
                logged = {x.of: x.value for x in history if isinstance(x, Propensity)}
                columns[-1, row] = logged.setdefault(None, columns[-1, row])
                later += _later_entries(table, row, history, logged, first)
        if later:
            columns = np.hstack([columns, np.array([each[:-1] for each in later]).T])
            sums += [each[-1] for each in later]
        rows, numbers = columns[:2].astype(np.intp)
        times, recorded, counts, outcomes, totals, merged, propensities = columns[2:]
        wins = case_outcomes.in_wins(table.schema.rewards, totals, outcomes)
        figures = counts, outcomes, wins, propensities
        return cls(rows, numbers, times, recorded, *figures, merged > 0, np.fromiter(sums, object))


def _later_entries(
    table: Table,
    row: int,
    history: list[events.Event],
    logged: dict[str | None, float],
    first_number: int,
) -> Iterator[tuple[Any, ...]]:
    """The fields of a `Timeline` for each event that counts. None is dated before its case."""
    own_time, by_field = table.role("time").item(row), table.role("propensity").item(row)
    counting = filter(experiences.counts, history)
    if table.has_own_outcome(row):
        counting = filter(lambda event: not experiences.is_inherited(event), counting)
    owners: dict[str | None, tuple[int, float, bool]] = {None: (row, own_time, False)}
    for number, event in enumerate(counting, first_number):
        summed, owner = experiences.as_sum(table.schema, event), events.owner(event)
        at = events.instant(summed.at)
        at = own_time if math.isnan(at) else max(at, own_time)
        experience, time = number, at
        merged = isinstance(event, Merged) or (isinstance(event, Sum) and event.at is not None)
        if isinstance(event, Outcome):
            experience, time, merged = owners.get(owner, owners[None])
        elif not isinstance(event, Sum):
            owners[owner] = experience, time, merged
        chance = by_field if isinstance(event, Sum) else logged.get(owner, by_field)
        figures = summed.experiences, summed.outcomes, summed.total
        yield row, experience, time, max(at, time), *figures, merged, chance, summed
