"""The search for leaks that `evaluate` and `tune` both start with."""

import math
from collections.abc import Collection

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.core.warnings import warn
from cbr.errors import show
from cbr.learning import training_set
from cbr.learning.examples import Examples
from cbr.learning.leaks import association, entities, giveaways, late_fields
from cbr.learning.leaks.entities import Entity

_MOST_CELLS = 40_000_000  # Cases times classes times fields.
_FIX = "list it under ignore in the schema (--ignore on the command line)"


def _answers(examples: Examples) -> tuple[Rows, Floats]:
    """The cases that have an answer, and a row for each. Numbers go by rank, against outliers."""
    rows = training_set.usable_rows(examples)
    answers = training_set.truths(examples, rows)
    return rows, association.ranks(answers[:, 0])[:, None] if examples.numeric else answers


def _warn_of_fields(
    examples: Examples, asked: Collection[str], rows: Rows, answers: Floats
) -> None:
    for name, why in late_fields.find(examples.table, asked).items():
        warn(f"{show(name)} seems to be filled in later: {why}. If a query will lack it, {_FIX}.")
    step = answers.size * len(asked) // _MOST_CELLS + 1
    what = "reward" if examples.rewarded else "solution"
    asked = [name for name in asked if name != examples.table.schema.time]
    for name, share in giveaways.find(examples.table, asked, rows[::step], answers[::step]).items():
        warn(
            f"{show(name)} may give the answer away: by itself it explains {share:.0%} of the "
            f"{what}. If it is only known afterwards, the figures are too good. Then {_FIX}."
        )


def _grouped(examples: Examples, entity: Entity, what: str, *, as_given: bool) -> Examples:
    sign = f"Cases with the same {show(entity.field)} have like {what}, as rows about one thing do."
    if as_given or not entity.is_sure:
        warn(f"{sign} If queries will be about new ones, give it as group (--group).")
        return examples
    warn(
        f"{sign} So it was taken as the group, and they did not answer for each other. If queries "
        "will be about those that are stored, give as_given (--as-given)."
    )
    labels = [x if math.isfinite(x) else None for x in entity.entries.tolist()]
    return examples.grouped_by(entity.field, labels)


def check_for_leaks(
    examples: Examples, by: object, asked: Collection[str], *, as_given: bool
) -> Examples:
    """Warn of each leak. Gives the examples, grouped by any entity that was found.

    `asked` are the fields that advice can go by.
    """
    judged, table, group = examples.judged_by(by), examples.table, examples.group
    if examples.timeline.merged.any():
        warn(
            "Some experiences were merged into like cases, by a capacity or a threshold. The cases "
            "that are left are no fair sample, and the figures may be far off either way. Use the "
            "records as they came."
        )
    rows, answers = _answers(judged)
    distinct = np.unique(examples.problems[rows], return_index=True)[1]
    if not group and (entity := entities.find(table, asked, rows[distinct], answers[distinct])):
        what = "rewards" if judged.rewarded else "solutions"
        examples, group = _grouped(examples, entity, what, as_given=as_given), entity.field
    _warn_of_fields(judged, [name for name in asked if name != group], rows, answers)
    return examples
