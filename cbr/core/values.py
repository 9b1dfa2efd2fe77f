"""How one value is read as a number, a date, a key or a category."""

import contextlib
import datetime as dt
import enum
import itertools
import math
import numbers
import unicodedata
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from decimal import Decimal
from typing import Any

import msgspec
import numpy as np

from cbr.core import limits
from cbr.core.arrays import Singles
from cbr.errors import ValidationError

EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
DAY = dt.timedelta(days=1)
LONGEST_INTEGER = 4096
"""In bits. Python refuses to write a far longer one as text."""
TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
SPREADSHEET_ERRORS = frozenset(
    {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"}
)
BLANKS = SPREADSHEET_ERRORS | {
    *("?", "n/a", "n.a.", "na", "<na>", "#n/a", "nan", "null", "\\n"),
    *("-", "--", "---", "\u2013", "\u2014", ".", "..", "..."),
}
"""Missing values, but only among numbers, dates and truths: "NA" is also a continent."""


class _Any(enum.Enum):
    ANY = "any"

    def __repr__(self) -> str:
        return "cbr.ANY"


ANY = _Any.ANY
"""In a query, every value of an identity field."""


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)


def is_missing(value: object) -> bool:
    """None, NaN, and the markers of NumPy and pandas."""
    if isinstance(value, (float, np.floating)):
        return math.isnan(value)
    if isinstance(value, np.datetime64):
        return bool(np.isnat(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def number(value: Any) -> float:
    kind = type(value)
    if not (kind is float or kind is int or kind is str or is_number(value)):
        raise ValidationError("not a number")
    try:
        result = float(value)
    except ValueError:
        raise ValidationError("not a number") from None
    except OverflowError:
        result = math.inf
    if not math.isfinite(result):
        raise ValidationError("not a finite number. Give a real value, or leave it out")
    return result


def truth(value: object) -> bool | None:
    """True or False, if the value is one of their spellings. Otherwise None."""
    if type(value) is float or type(value) is int:
        return None
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return TRUTHS.get(value.strip().lower()) if isinstance(value, str) else None


def fraction(value: object) -> float:
    """An importance. True and false count as 1 and 0."""
    flag = truth(value)
    result = number(value) if flag is None else float(flag)
    if not 0 <= result <= 1:
        raise ValidationError("not a number from 0 to 1")
    return result


def propensity(value: object) -> float:
    """The chance with which a solution was chosen. It was chosen, so that cannot be 0."""
    result = number(value)
    if not 0 < result <= 1:
        raise ValidationError(
            "not a probability above 0 and at most 1. Give the chance with which the solution was "
            "chosen, or leave it empty"
        )
    return result


def days(value: object) -> float:
    """A date as days since 1970, in UTC unless it is zoned.

    >>> days("1970-01-02T12:00")
    1.5
    """
    try:
        if isinstance(value, dt.date | np.datetime64):
            value = iso(value)
        if not isinstance(value, str):
            raise ValueError
        moment = dt.datetime.fromisoformat(value.strip())
    except ValueError:
        raise ValidationError("not a date. Write it like 2025-03-31 or 2025-03-31T14:30") from None
    return (moment.replace(tzinfo=moment.tzinfo or dt.UTC) - EPOCH) / DAY


def date_text(day: float) -> str:
    """The reverse of `days`.

    >>> date_text(1), date_text(1.5)
    ('1970-01-02', '1970-01-02T12:00:00')
    """
    return (EPOCH + day * DAY).isoformat().removesuffix("+00:00").removesuffix("T00:00:00")


def iso(value: dt.date | dt.time | np.datetime64) -> str:
    if isinstance(value, np.datetime64):
        unit = "D" if np.datetime_data(value.dtype)[0] in ("Y", "M", "W", "D") else "us"
        return str(value.astype(f"datetime64[{unit}]")).removesuffix(".000000")
    return value.isoformat()


def is_date(value: object) -> bool:
    """Whether a time is written as a date, as opposed to a number such as a game tick."""
    if isinstance(value, str):
        return "-" in value[4:5]
    return isinstance(value, dt.date | np.datetime64)


def is_iso(text: str) -> bool:
    """Whether the text is a date as a base stores one."""
    if not text[4:5] == text[7:8] == "-":
        return False
    try:
        dt.datetime.fromisoformat(text.strip())
    except ValueError:
        return False
    return True


def instant(value: object) -> float:
    """A time: days for a date, and any other number as it is."""
    if is_date(value):
        return days(value)
    try:
        return number(value)
    except ValidationError:
        raise ValidationError(
            "not a date such as 2025-03-31, nor a number such as a game tick"
        ) from None


def spelling(value: Any) -> str:
    """A scalar as exact text, the same for 7, 7.0 and "7"."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        if int(value).bit_length() > LONGEST_INTEGER:
            raise ValidationError("too large a number")
        return str(int(value))
    if is_number(value):
        real = number(value)
        return str(int(real)) if real.is_integer() else repr(real)
    if isinstance(value, dt.date | np.datetime64):
        return iso(value)
    raise ValidationError("not a single value. Give a word or a number")


def is_rounded(value: object) -> bool:
    """Whether it is a float so large that it stands for several whole numbers."""
    return isinstance(value, float) and abs(value) >= 2**53


def key(value: object) -> str:
    """An id or an identity value."""
    if is_rounded(value):
        raise ValidationError("a float too large to be exact. Give it as text, or as an integer")
    text = value if type(value) is str else spelling(value)
    if not text.strip():
        raise ValidationError("which is blank. Give a word or a number")
    if len(text) > limits.KEY_CHARACTERS:
        raise ValidationError(f"past the limit of {limits.KEY_CHARACTERS:,} characters for a key")
    return text if text.isascii() else valid_text(text)


def valid_text(text: str) -> str:
    if len(text) > limits.TEXT_CHARACTERS:
        raise ValidationError(f"past the limit of {limits.TEXT_CHARACTERS:,} characters for a text")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValidationError("not valid Unicode. Decode it with the right encoding") from None
    return text


def normalised(value: object) -> str:
    """A scalar without its letter case, outer spaces and Unicode form."""
    text = value if type(value) is str else spelling(value)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return text.strip().lower()


def category(value: object) -> str:
    """A normalised scalar. Files spell truth in several ways, so "yes" is true and "no" is false.

    >>> category(" Café ") == category("CAFE\u0301"), category("Yes") == category(True)
    (True, True)
    """
    text = normalised(value)
    if text == "yes":
        return "true"
    return "false" if text == "no" else text


def boolean(value: object) -> str:
    text = category(value)
    text = {"1": "true", "0": "false"}.get(text, text)
    if text not in ("true", "false"):
        raise ValidationError("not true or false")
    return text


def structure(value: Any) -> Any:
    """A list or a mapping that stands as JSON in a cell or a command. Any other value as it is."""
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        with contextlib.suppress(ValueError, RecursionError):
            return msgspec.json.decode(value)
    return value


def items(value: Any, most: int = limits.SEQUENCE_ITEMS) -> list[Any]:
    """A list. Text is split at its commas or semicolons, as people type a list into a cell."""
    if isinstance(value, str):
        parts = valid_text(value).strip().strip("[]()").replace(";", ",").split(",")
        value = [part.strip().strip("\"'") for part in parts if part.strip()]
    elif isinstance(value, np.ndarray) and value.ndim == 1:
        value = value[: most + 1].tolist()
    elif not isinstance(value, list | tuple | AbstractSet):
        raise ValidationError("not a list")
    if len(value) > most:
        raise ValidationError(f"past the limit of {most:,} items")
    return list(value)


def drained(given: Iterable[Any], most: int = limits.LIST_ITEMS) -> list[Any]:
    """An iterable's items as a list. An endless one is refused once it passes `most`."""
    return items(list(itertools.islice(given, most + 1)), most)


def are_finite_floats(entries: list[Any]) -> bool:
    """A quick look at a long list, such as a vector, to spare a call for each entry."""
    return len(entries) > 8 and set(map(type, entries)) == {float} and math.isfinite(sum(entries))


def series(value: object, most: int = limits.SEQUENCE_ITEMS) -> tuple[float, ...]:
    entries = items(value, most)
    try:
        result = tuple(entries if are_finite_floats(entries) else map(number, entries))
    except ValidationError:
        result = ()
    if not result:
        raise ValidationError("not a list of finite numbers")
    return result


def position(value: object) -> tuple[float, ...]:
    value = structure(value)
    if isinstance(value, Mapping):
        axes = {normalised(name): x for name, x in value.items() if x is not None}
        if "x" not in axes or not axes.keys() & {"y", "z"}:
            raise ValidationError("not a position. Give x and y, and perhaps z")
        value = [axes.get(name, 0) for name in "xyz"]
    point = series(value)
    if len(point) not in (2, 3):
        raise ValidationError(
            "not a position. Give [x, y] or [x, y, z], or a mapping with those keys"
        )
    return (*point, 0.0)[:3]


def vector(value: object) -> Singles:
    """A direction, at length 1."""
    entries = np.array(series(value, limits.VECTOR_DIMENSIONS))
    if not entries.any():
        raise ValidationError("all zeros, which has no direction. Leave it out instead")
    entries /= np.abs(entries).max()
    return np.asarray(entries / np.linalg.norm(entries), np.float32)
