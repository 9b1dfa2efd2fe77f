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
    """The number or the truth that a text spells, or else the text. A code is no number."""
    if _NUMBER.fullmatch(text := text.strip()):
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    return values.TRUTHS.get(text.lower(), text)


def _kind(value: Any) -> str:
    if type(value) is str:
        return "date" if values.is_iso(value) else "word"
    return "truth" if type(value) is bool else "number"


def _readings(column: Sequence[Any], sure: bool) -> dict[str, Any]:
    """One "?" makes text of a frame's whole column. Gives what each such text stands for.

    Unless the column is `sure` to be typed, all the rest of it must be of one type.
    """
    texts = {cell for cell in column if type(cell) is str}
    blanks = {text for text in texts if not text.strip() or text.strip().lower() in values.BLANKS}
    if not blanks:
        return {}
    found = {text: _value(text) for text in texts - blanks}
    others = {_kind(x) for x in column if type(x) is not str and not values.is_missing(x)}
    kinds = {*map(_kind, found.values()), *others}
    countries = not others and {text.lower() for text in found} == {"no"}  # Norway, and Namibia.
    if sure or (len(kinds) == 1 and kinds != {"word"} and not countries):
        return found | dict.fromkeys(blanks)
    return {}


def rows(frame: Any, names: Sequence[str], typed: Typed) -> Iterable[Sequence[Any]]:
    """Marks such as "?" are missing in the `typed` columns."""
    polars, readings = hasattr(frame, "iter_rows"), {}
    for at, (name, dtype) in enumerate(zip(names, frame.dtypes, strict=True)):
        textual = str(dtype) == "String" if polars else dtype.kind in "OU"
        if textual and (typed is None or name in typed):
            column = frame.to_series(at) if polars else frame.iloc[:, at]
            if found := _readings(column.to_list(), sure=bool(typed and typed[name])):
                readings[at] = found
    for row in frame.iter_rows() if polars else frame.itertuples(index=False, name=None):
        cells = list(row)
        for at, found in readings.items():
            if type(cells[at]) is str:
                cells[at] = found[cells[at]]
        yield cells
