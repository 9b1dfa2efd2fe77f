"""scikit-learn's X as cases and queries. A frame stays a frame, for the sake of its dtypes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data


def _is_frame(given: Any) -> bool:
    return hasattr(given, "iter_rows") or hasattr(given, "itertuples")


class Table:
    """The columns of X. Unnamed ones are x0, x1 and so on; after `fit`, they take its names."""

    def __init__(self, estimator: Any, given: Any, *, fitting: bool) -> None:
        if not _is_frame(given):
            if isinstance(given, list | tuple):  # NumPy would make text of numbers beside words.
                given = np.array(given, object)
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
        columns = dict(zip(self.names, given.T.tolist(), strict=True))
        columns = {name: columns[name] for name in kept} | dict(more)
        return [{name: column[at] for name, column in columns.items()} for at in range(len(self))]

    def unused(self, name: str) -> str:
        """The name, with underscores added until no column has it."""
        while name in self.names:
            name += "_"
        return name
