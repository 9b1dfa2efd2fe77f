"""Whether a table's cases are steps of a game, and what kind of game that is."""

from typing import NamedTuple

import numpy as np

from cbr.core.records import STEP
from cbr.index.table import Table
from cbr.schema.schema import Schema
from cbr.storage import steps

_SHORT = 10


class Game(NamedTuple):
    has_returns: bool
    """Whether each step's outcome is its return, for none came alone."""
    may_skip_planning: bool
    """Whether it has returns, the schema leaves the choice open, and episodes are so short that
    a return says much of each step."""


def allows_planning(schema: Schema) -> bool:
    reuse = schema.reuse_settings
    has_options = schema.solution and reuse.type not in ("numeric", "plan")
    return (
        bool(has_options and schema.outcome and schema.features) and reuse.backup != "monte_carlo"
    )


def of(table: Table) -> Game | None:
    """None if no case says what followed it."""
    return table.whole.derived(_game) if STEP in table.fields else None


def _game(table: Table) -> Game | None:
    has_return, _ = table.column(steps.HAS_RETURN)
    ended = np.isnan(has_return)
    if ended.all():
        return None
    has_returns = not (has_return == 0).any()
    is_short = bool(table.counts.sum() <= _SHORT * table.counts.dot(ended))
    return Game(has_returns, has_returns and is_short and not table.schema.reuse_settings.backup)


def keeps_links(table: Table) -> bool:
    """Whether condensing has to leave the steps fit for planning."""
    game = of(table)
    return game is not None and allows_planning(table.schema) and not game.may_skip_planning
