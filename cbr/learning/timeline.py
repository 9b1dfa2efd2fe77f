"""The experiences and outcomes behind some cases, one by one, with when each became known."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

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
    """How many experiences it adds."""
    outcomes: Floats
    """How many outcomes it adds."""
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
        propensities = table.role("propensity").copy()
        later: list[_Entry] = []
        for key in table.histories:
            if (row := table.row(key)) is not None:
                history = table.history(key)
                logged = {x.of: x.value for x in history if isinstance(x, Propensity)}
                propensities[row] = logged.setdefault(None, propensities[row])
                later += _later_entries(table, row, history, logged, table.size + len(later))

        def joined(of_records: NDArray[Any], of_later: list[Any]) -> NDArray[Any]:
            return np.concatenate([of_records, np.fromiter(of_later, of_records.dtype)])

        rows, times, rewards = np.arange(table.size), table.role("time"), table.role("outcome")
        outcomes = joined(1.0 - np.isnan(rewards), [x.event.outcomes for x in later])
        totals = joined(np.nan_to_num(rewards), [x.event.total for x in later])
        return cls(
            rows=joined(rows, [x.row for x in later]),
            experiences=joined(rows, [x.experience.number for x in later]),
            times=joined(times, [x.experience.time for x in later]),
            recorded=joined(times, [x.recorded for x in later]),
            counts=joined(np.ones(table.size), [x.event.experiences for x in later]),
            outcomes=outcomes,
            wins=case_outcomes.in_wins(table.rewards, totals, outcomes),
            propensities=joined(propensities, [x.propensity for x in later]),
            merged=joined(np.zeros(table.size, bool), [x.experience.is_merged for x in later]),
            sums=joined(np.full(table.size, None), [x.event for x in later]),
        )


class _Experience(NamedTuple):
    number: int
    time: float
    is_merged: bool


class _Entry(NamedTuple):
    """One that comes from a case's history."""

    row: int
    experience: _Experience
    recorded: float
    propensity: float
    event: Sum


def _later_entries(
    table: Table,
    row: int,
    history: list[events.Event],
    logged: dict[str | None, float],
    first_number: int,
) -> Iterator[_Entry]:
    """An entry for each event that counts. An event from before its case gets the case's time.

    `logged` has the propensities by their experiences' ids. The case's own record has the id None.
    """
    own_time, by_field = table.role("time").item(row), table.role("propensity").item(row)
    counting = filter(experiences.counts, history)
    if table.has_own_outcome(row):
        counting = filter(lambda event: not experiences.is_inherited(event), counting)
    by_id: dict[str | None, _Experience] = {None: _Experience(row, own_time, is_merged=False)}
    for number, event in enumerate(counting, first_number):
        summed, owner = experiences.as_sum(table.schema, event), events.owner(event)
        at = events.instant(summed.at)
        at = own_time if math.isnan(at) else max(at, own_time)
        if isinstance(event, Outcome):
            experience = by_id.get(owner, by_id[None])
        elif isinstance(event, Sum):  # One without a time is a mere count of repeats.
            experience = _Experience(number, at, is_merged=event.at is not None)
        else:
            experience = by_id[owner] = _Experience(number, at, isinstance(event, Merged))
        propensity = by_field if isinstance(event, Sum) else logged.get(owner, by_field)
        yield _Entry(row, experience, max(at, experience.time), propensity, summed)
