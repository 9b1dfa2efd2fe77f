"""A field that names who or what a case is about, such as a customer with several rows.

The rows of one entity agree for reasons that a new entity does not share. So a row that is answered
from the others of its entity is only being recognised.
"""

from collections.abc import Collection, Iterator

import numpy as np

from cbr.core import paths
from cbr.core.arrays import Floats, Rows, sums_by
from cbr.index.table import Table
from cbr.learning.leaks import association
from cbr.schema.features import Reader
from cbr.schema.reuse import any_label

_FEWEST = 15  # Entities with several rows.
_LEAST_REPEATED = 0.3  # The share of the rows that those have.
_FEW_ROWS = 12  # A value with more rows, on average, is a kind and not one thing.
_SAME, _ALIKE = 0.9, 0.3  # Of the answers within an entity.
_COPIED, _RELATED = 0.8, 0.5  # Of a feature within an entity.
_PER_CLASS = 3  # With fewer values for each class, the field only stands for the class.
_MOST_LOOKED_AT = 40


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


def _evidence(
    table: Table, name: str, asked: Collection[str], entries: Floats, rows: Rows, answers: Floats
) -> float:
    """How far the answers of one value agree, or 0 if the field does not look like an entity."""
    known = np.isfinite(entries)
    _, levels, sizes = np.unique(entries[known], return_inverse=True, return_counts=True)
    repeated = sizes[sizes > 1]
    if len(repeated) < _FEWEST or repeated.sum() < _LEAST_REPEATED * len(entries):
        return 0
    agreement = association.agreement(levels, answers[known])
    by_chance = 3 * np.sqrt(2 / (repeated.sum() - len(repeated)))
    if agreement < max(_ALIKE, min(by_chance, _SAME)) or len(sizes) < _PER_CLASS * answers.shape[1]:
        return 0
    feature, are_few = table.schema.features.get(name), repeated.mean() <= _FEW_ROWS
    if name in asked and feature and not feature.reader.coded:
        are_few = are_few and not _is_a_quantity(levels, answers[known])
    if name in asked and agreement >= _SAME:
        return agreement if are_few else 0

    # Otherwise the rows of one entity must find each other through the other features.
    others = [x for x in table.schema.features if x in asked and x != name]
    alike = _feature_agreement(table, others, rows[known], levels)
    if not len(alike):
        return agreement if are_few and name not in asked else 0
    if agreement >= _SAME:
        return agreement if alike.max() >= _RELATED else 0
    return agreement if are_few and np.mean(alike >= _COPIED) >= 0.5 else 0


def find(
    table: Table, asked: Collection[str], rows: Rows, answers: Floats
) -> tuple[str, Floats] | None:
    """The likeliest field, and every case's entry in it. `rows` has no exact duplicates."""
    best, found = 0.0, None
    for name, entries in _candidates(table):
        if (evidence := _evidence(table, name, asked, entries[rows], rows, answers)) > best + 0.05:
            best, found = evidence, (name, entries.copy())
    return found
