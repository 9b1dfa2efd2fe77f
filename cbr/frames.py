"""The columns of a pandas or Polars frame, without importing either."""

import contextlib
from collections.abc import Container, Iterable, Sequence
from typing import Any

from cbr import values
from cbr.errors import Misfit


def is_frame(given: object) -> bool:
    return hasattr(given, "iter_rows") or hasattr(given, "itertuples")


def with_labels(frame: Any) -> Any:
    """Unless it only counts the rows, a pandas index is data."""
    if hasattr(frame, "iter_rows"):
        return frame
    named = any(name is not None for name in frame.index.names)
    return frame.reset_index() if named or frame.index.dtype.kind not in "iu" else frame


def categories(frame: Any) -> dict[str, list[Any] | None]:
    """By categorical column, its levels if they have an order."""
    found: dict[str, list[Any] | None] = {}
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if (kind := type(dtype).__name__) in ("CategoricalDtype", "Categorical", "Enum"):
            ordered = kind == "Enum" or getattr(dtype, "ordered", False)
            found[str(name)] = list(dtype.categories) if ordered else None
    return found


def _value(text: str) -> Any:
    """The number or the truth that a text spells, or else the text."""
    with contextlib.suppress(Misfit):
        number = values.number(text)
        return int(text) if text.strip().lstrip("+-").isdecimal() else number
    return text if (truth := values.truth(text)) is None else truth


def _readings(column: Sequence[Any], sure: bool) -> dict[str, Any]:
    """One "?" makes text of a frame's whole column. Gives what each such text stands for.

    Unless the column is `sure` to be typed, a single word or code in it leaves it as it is.
    """
    texts = {cell for cell in column if type(cell) is str}
    blanks = {text for text in texts if not text.strip() or text.strip().lower() in values.BLANKS}
    if not blanks:
        return {}
    found = {text: _value(text) for text in texts - blanks}
    words = sum(type(x) is str and not values.is_iso(x) for x in found.values())
    others = any(type(cell) is not str and not values.is_missing(cell) for cell in column)
    codes = {text: text for text in found if text[0] == "0" and text[1:2].isdigit()}
    if sure:
        typed = words <= len(found) - words + others
    else:
        typed = bool(found or others) and not words and not codes
    return found | codes | dict.fromkeys(blanks) if typed else {}


def rows(frame: Any, names: Sequence[str], typed: Container[str] | None) -> Iterable[Sequence[Any]]:
    """Marks such as "?" are missing in the `typed` columns, or if None, in any that looks typed."""
    polars, readings = hasattr(frame, "iter_rows"), {}
    for at, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        textual = str(dtype) == "String" if polars else dtype.kind in "OU"
        if textual and (typed is None or name in typed):
            column = frame.to_series(at) if polars else frame.iloc[:, at]
            if found := _readings(column.to_list(), sure=typed is not None):
                readings[at] = found
    for row in frame.iter_rows() if polars else frame.itertuples(index=False, name=None):
        cells = list(row)
        for at, found in readings.items():
            if type(cells[at]) is str:
                cells[at] = found[cells[at]]
        yield cells
