"""Fields that predict the answer too well, as those do that were written once it was known."""

import collections
import re
from collections.abc import Collection

import numpy as np

from cbr.core.arrays import Floats, Rows
from cbr.index.table import Table
from cbr.learning.leaks import association

_FEWEST_CASES = 30
_NEARLY_ALL = 0.95  # Of the answer's variance.
# Labels and words are suspect from a lesser share, if it is so many times an innocent field's.
_MOST, _FAR_AHEAD = 0.75, 3
_BINS, _MOST_CODES = 32, 8
_MOST_TEXTS, _MOST_LETTERS, _FEWEST_WITH_WORD = 2000, 2000, 4
_WORD = re.compile(r"\w+")


def _of_feature(table: Table, name: str, rows: Rows, answers: Floats) -> float:
    """A missing value is a level of its own, for that alone may tell."""
    reader = table.schema.features[name].reader
    entries = table.column(reader)[0][rows]
    if not reader.coded:
        entries = np.floor(association.ranks(entries) * min(_BINS, len(rows) // 5))
    return association.by_level(np.unique(entries, return_inverse=True)[1], answers)


def _is_amount(table: Table, name: str) -> bool:
    """Whether it is a number with more values than a flag or a code has."""
    feature = table.schema.features.get(name)
    if feature is None or feature.reader.coded:
        return False
    return len(np.unique(table.column(feature.reader)[0])) > _MOST_CODES


def _of_text(table: Table, name: str, rows: Rows, answers: Floats) -> float:
    """Each text is judged by its one most telling word, as the other texts show it."""
    step = len(rows) // _MOST_TEXTS + 1
    rows, answers = rows[::step], answers[::step]
    texts = (table.schema.search.texts(table.case(row)).get(name, "") for row in rows.tolist())
    having = collections.defaultdict(list)
    for at, text in enumerate(texts):
        for word in set(_WORD.findall(text[:_MOST_LETTERS].casefold())) or {""}:
            having[word].append(at)
    centred = answers - answers.mean(0)
    guesses, strengths = np.zeros_like(answers), np.zeros(len(rows))
    for word in sorted(having):
        own = having[word]
        if len(own) >= _FEWEST_WITH_WORD:
            guess = (centred[own].sum(0) - centred[own]) / (len(own) - 1)
            strength = np.square(guess).sum(1) * len(own)
            better = strength > strengths[own]
            places = np.array(own)[better]
            guesses[places], strengths[places] = guess[better], strength[better]
    return association.explained(guesses, centred)


def find(table: Table, asked: Collection[str], rows: Rows, answers: Floats) -> dict[str, float]:
    """By field, the share of the variance that it explains. A sole field is meant to do so."""
    schema = table.schema
    if len(rows) < _FEWEST_CASES:
        return {}
    shares = {x: _of_feature(table, x, rows, answers) for x in schema.features if x in asked}
    shares |= {x: _of_text(table, x, rows, answers) for x in schema.search.fields if x in asked}
    if len(shares) < 2:
        return {}
    best_of_rest = max((share for share in shares.values() if share < _MOST), default=1)
    least = min(_NEARLY_ALL, max(_MOST, _FAR_AHEAD * best_of_rest))
    high = {name: share for name, share in shares.items() if share >= least}
    return {x: y for x, y in high.items() if y >= _NEARLY_ALL or not _is_amount(table, x)}
