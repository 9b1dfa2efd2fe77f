"""The columns of a pandas or Polars frame, without importing either."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cbr.core import values

Typed = Mapping[str, bool] | None
"""The fields that may hold numbers, dates or truths, and whether each is sure to. None for any."""
_NUMBER = re.compile(r"-?((0|[1-9][0-9]{0,300})(\.[0-9]*)?|\.[0-9]+)([eE][-+][0-9]{1,2})?")


def is_frame(given: object) -> bool:
    return hasattr(given, "iter_rows") or hasattr(given, "itertuples")


def with_labels(frame: Any) -> Any:
    """The frame with its pandas index as columns, unless that only counts the rows."""
    if hasattr(frame, "iter_rows"):
        return frame
    named = any(name is not None for name in frame.index.names)
    return frame.reset_index() if named or frame.index.dtype.kind not in "iu" else frame


def categories(frame: Any) -> dict[str, list[Any] | None]:
    """By categorical column, its levels if they have an order."""
    levels: dict[str, list[Any] | None] = {}
    for name, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if (kind := type(dtype).__name__) in ("CategoricalDtype", "Categorical", "Enum"):
            ordered = kind == "Enum" or getattr(dtype, "ordered", False)
            levels[str(name)] = list(dtype.categories) if ordered else None
    return levels


def _value(text: str) -> Any:
    """The number or the truth that a text spells, or else the text. "007" stays text."""
    text = text.strip()
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    return values.TRUTHS.get(text.lower(), text)


def _kind(value: Any) -> str:
    if type(value) is str:
        return "date" if values.is_iso(value) else "word"
    return "truth" if type(value) is bool else "number"


def _readings(column: Sequence[Any], sure: bool) -> dict[str, Any]:
    """By text in a column, the value that it stands for. Empty if the column is to stay text.

    A single "?" makes a frame hold a whole column as text. Unless the column is `sure` to be typed,
    it is converted only if all its other cells are of one type.
    """
    texts = {cell for cell in column if type(cell) is str}
    blanks = {text for text in texts if not text.strip() or text.strip().lower() in values.BLANKS}
    if not blanks:
        return {}
    parsed = {text: _value(text) for text in texts - blanks}
    others = {_kind(x) for x in column if type(x) is not str and not values.is_missing(x)}
    kinds = {*map(_kind, parsed.values()), *others}
    countries = not others and {text.lower() for text in parsed} == {"no"}  # Norway, and Namibia.
    if sure or (len(kinds) == 1 and kinds != {"word"} and not countries):
        return parsed | dict.fromkeys(blanks)
    return {}


def rows(frame: Any, names: Sequence[str], typed: Typed) -> Iterable[Sequence[Any]]:
    """The frame's rows. In the `typed` columns, marks such as "?" become missing values."""
    polars = hasattr(frame, "iter_rows")
    readings = {}
    for at, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        textual = str(dtype) == "String" if polars else dtype.kind in "OU"
        if textual and (typed is None or name in typed):
            column = frame.to_series(at) if polars else frame.iloc[:, at]
            if by_text := _readings(column.to_list(), sure=bool(typed and typed[name])):
                readings[at] = by_text
    for row in frame.iter_rows() if polars else frame.itertuples(index=False, name=None):
        cells = list(row)
        for at, by_text in readings.items():
            if type(cells[at]) is str:
                cells[at] = by_text[cells[at]]
        yield cells
