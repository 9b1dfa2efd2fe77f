"""scikit-learn's X as cases and queries. A frame stays a frame, for the sake of its dtypes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import (
    assert_all_finite,
    check_array,
    check_consistent_length,
    check_non_negative,
    column_or_1d,
    validate_data,
)

_FINEST = 4  # A row of the median weight counts at most so often.
_MOST_COUNT = 10**9
_HISTORY = '{"count": %d, "outcomes": []}'  # As an export has it.


def _is_frame(given: Any) -> bool:
    return hasattr(given, "iter_rows") or hasattr(given, "itertuples")


def _cells(line: Any) -> Any:
    """A row or a column as a list. `tolist` would make bare integers of times in nanoseconds."""
    if not isinstance(line, np.ndarray):
        return line
    return list(line) if line.dtype.kind in "mM" else line.tolist()


class Table:
    """The columns of X. Unnamed ones are x0, x1 and so on; after `fit`, they take its names."""

    def __init__(self, estimator: Any, given: Any, *, fitting: bool) -> None:
        if not _is_frame(given):
            if isinstance(given, list | tuple):  # NumPy would make text of numbers beside words.
                given = np.array([_cells(row) for row in given], object)
            given = check_array(given, dtype=None, ensure_all_finite=False, estimator=estimator)
        elif 0 in given.shape:
            raise ValueError(f"X has the shape {given.shape}. Give it rows and columns.")
        validate_data(estimator, given, reset=fitting, skip_check_array=True)
        numbered = [f"x{at}" for at in range(given.shape[1])]
        self.names: list[str] = list(getattr(estimator, "feature_names_in_", numbered))
        self._given = given

    def __len__(self) -> int:
        return len(self._given)

    def records(self, names: Sequence[str], more: Mapping[str, list[Any]]) -> Any:
        """The named columns with `more` beside them, as a frame or a list of records."""
        given = self._given
        kept = [name for name in names if name not in more]
        if hasattr(given, "iter_rows"):  # Polars.
            renamed = given.rename(dict(zip(given.columns, self.names, strict=True)))
            return type(given)({name: renamed[name] for name in kept} | dict(more))
        if _is_frame(given):
            return given.set_axis(self.names, axis=1).reset_index(drop=True)[kept].assign(**more)
        columns = dict(zip(self.names, map(_cells, given.T), strict=True))
        columns = {name: columns[name] for name in kept} | dict(more)
        return [{name: column[at] for name, column in columns.items()} for at in range(len(self))]

    def unused(self, name: str) -> str:
        """The name, with underscores added until no column has it."""
        while name in self.names:
            name += "_"
        return name


def _counts(weights: Any) -> NDArray[np.int64]:
    """Weights as whole numbers of experiences."""
    given = check_array(weights, dtype=np.float64, ensure_2d=False, input_name="sample_weight")
    if given.ndim != 1:
        raise ValueError("sample_weight must have one number for each row.")
    check_non_negative(given, "sample_weight")
    positive = given[given > 0]
    if not len(positive):
        raise ValueError("Every sample_weight is zero. Give some row a weight above zero.")
    if (given != given.round()).any() or np.median(positive) > _FINEST:
        unit = max(positive.min(), np.median(positive) / _FINEST)
        order = np.argsort(given, kind="stable")
        scaled = np.maximum(given[order] / unit, 1) * (given[order] > 0)
        # Each row passes on what rounding leaves over, so that like weights are right on average.
        given = np.diff(np.floor(scaled.cumsum() + 0.5), prepend=0)[order.argsort()]
    counts: NDArray[np.int64] = np.minimum(given, _MOST_COUNT).astype(np.int64)
    return counts


class Training(NamedTuple):
    """What `fit` was given. Each array has an item for each row of X."""

    table: Table
    targets: NDArray[Any]
    counts: NDArray[np.int64]
    groups: NDArray[Any] | None

    @classmethod
    def of(cls, table: Table, y: Any, sample_weight: Any, groups: Any) -> "Training":
        targets = column_or_1d(y, warn=True)
        assert_all_finite(targets, input_name="y")
        counts = np.ones(len(table), np.int64) if sample_weight is None else _counts(sample_weight)
        groups = None if groups is None else column_or_1d(groups)
        check_consistent_length(range(len(table)), targets, counts, groups)
        return cls(table, targets, counts, groups)

    @property
    def group(self) -> str | None:
        """The field that holds the groups."""
        return None if self.groups is None else self.table.unused("group")

    def records(self, more: Mapping[str, list[Any]]) -> Any:
        """The rows that count, with `more` beside them."""
        columns = dict(more)
        if self.group and self.groups is not None:
            columns[self.group] = list(map(str, self.groups.tolist()))
        if self.counts.max() > 1:
            columns["_cbr"] = [_HISTORY % max(count, 1) for count in self.counts.tolist()]
        cases = self.table.records(self.table.names, columns)
        return cases if self.counts.all() else _safe_indexing(cases, self.counts.nonzero()[0])
