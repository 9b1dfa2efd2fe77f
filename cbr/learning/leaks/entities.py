"""A field that names who or what a case is about, such as a customer with several rows.

The rows of one entity agree for reasons that a new entity does not share. So a row that is answered
from the others of its entity is only being recognised.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from cbr.core import paths
from cbr.core.arrays import Floats, Rows, sums_by
from cbr.index.table import Table
from cbr.learning.leaks import association
from cbr.schema.features import Reader
from cbr.schema.reuse import any_label

_FEWEST = 10  # Entities with several rows.
_LEAST_REPEATED = 0.3  # The share of the rows that those have.
_FEW_ROWS = 12  # A value with more rows, on average, is more likely a kind than one thing.
# Intraclass correlations within an entity: of the answers, and of a feature.
_SAME, _ALIKE = 0.9, 0.3
_COPIED, _RELATED = 0.8, 0.5
_PER_CLASS = 1.5  # With fewer values for each class, the field only stands for the class.
_MOST_LOOKED_AT = 40


class Entity(NamedTuple):
    field: str
    entries: Floats
    """For each case."""
    agreement: float
    is_sure: bool
    """False if it might as well be a real predictor, such as a product's model."""


def _candidates(table: Table) -> Iterator[tuple[str, Floats]]:
    """The fields without a role, with their entries. Those that hold numbers come last."""
    schema = table.schema
    taken = {name for x in schema.role_readers.values() for name in paths.names(x.field)}
    taken |= {schema.id, *schema.identity, *schema.search.names, *schema.holders}
    unscored = sorted({*table.fields, *schema.ignore} - taken - schema.features.keys())
    for name in unscored[:_MOST_LOOKED_AT]:
        yield name, table.column(Reader(name, any_label, coded=True))[0]
    for feature in sorted(schema.features.values(), key=lambda each: not each.reader.coded):
        if feature.name not in taken and feature.type != "date":
            yield feature.name, table.column(feature.reader)[0]


def _feature_agreement(table: Table, names: list[str], rows: Rows, levels: Rows) -> Floats:
    """For each of these features that varies, how far the rows of one level agree in it."""
    found = []
    for name in names[:_MOST_LOOKED_AT]:
        reader = table.schema.features[name].reader
        entries = table.column(reader)[0][rows]
        codes = np.unique(entries, return_inverse=True)[1]
        if not codes.any():
            continue
        if reader.coded:  # Any numbers for the labels would do, as long as they have no order.
            column = np.random.default_rng(0).random((codes.max() + 1, 4))[codes]
        else:
            column = np.nan_to_num(association.ranks(entries), nan=-1)[:, None]
        found.append(association.agreement(levels, column))
    return np.array(found)


def _is_a_quantity(levels: Rows, answers: Floats) -> bool:
    """Whether a number's neighbours tell its answer, so that it is more than a name."""
    means = sums_by(levels, answers) / np.bincount(levels)[:, None]
    means -= means.mean(0)
    correlation = (means[1:] * means[:-1]).sum() / np.square(means).sum()
    return bool(abs(correlation) > max(_ALIKE, 3 / np.sqrt(len(means))))


def _as_entity(
    table: Table, name: str, asked: Collection[str], entries: Floats, rows: Rows, answers: Floats
) -> Entity | None:
    known = np.isfinite(entries[rows])
    _, levels, sizes = np.unique(entries[rows[known]], return_inverse=True, return_counts=True)
    repeated, answers = sizes[sizes > 1], answers[known]
    if len(repeated) < _FEWEST or repeated.sum() < _LEAST_REPEATED * len(rows):
        return None
    agreement = association.agreement(levels, answers)
    by_chance = 3 * np.sqrt(2 / (repeated.sum() - len(repeated)))
    if agreement < max(_ALIKE, min(by_chance, _SAME)) or len(sizes) < _PER_CLASS * answers.shape[1]:
        return None
    is_asked, are_few = name in asked, repeated.mean() <= _FEW_ROWS
    if (
        is_asked
        and not table.schema.features[name].reader.coded
        and _is_a_quantity(levels, answers)
    ):
        return None

    # The rows of an entity find each other by this field, or by the other features.
    others = [x for x in table.schema.features if x in asked and x != name]
    alike = _feature_agreement(table, others, rows[known], levels)
    are_copies = len(alike) and np.mean(alike >= _COPIED) >= (0.5 if are_few else 0.75)
    if is_asked:
        is_entity = agreement >= _SAME and are_few
    elif len(alike):
        is_entity = agreement >= _SAME and alike.max() >= _RELATED
    else:  # The cases have only text.
        is_entity = are_few
    is_sure = bool(are_copies or not is_asked)
    return Entity(name, entries.copy(), agreement, is_sure) if are_copies or is_entity else None


def find(table: Table, asked: Collection[str], rows: Rows, answers: Floats) -> Entity | None:
    """The likeliest. `rows` has no exact duplicates, and `answers` has a row for each."""
    best = None
    for name, entries in _candidates(table):
        found = _as_entity(table, name, asked, entries, rows, answers)
        if found and (best is None or found.agreement > best.agreement + 0.05):
            best = found
    return best
