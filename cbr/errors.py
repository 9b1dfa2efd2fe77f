"""What can go wrong, and the wording that the messages share."""

import difflib
import itertools
import json
import re
from collections.abc import Iterable
from collections.abc import Set as AbstractSet
from decimal import Decimal

_SHOWN = 80


def _simpler(value: object) -> object:
    return list(itertools.islice(value, _SHOWN)) if isinstance(value, AbstractSet) else str(value)


_JSON = json.JSONEncoder(ensure_ascii=False, default=_simpler)


def _json_pieces(value: object) -> Iterable[str]:
    """Advice quotes a value each time, and `iterencode` leaves cycles for the garbage collector."""
    if isinstance(value, str | int | float | None):
        return [_JSON.encode(value)]
    return _JSON.iterencode(value)


class Error(Exception):
    """The root of every error that cbr raises on purpose."""


class InputError(Error, ValueError):
    """A schema, record, query or file is wrong. The message gives the place, value and fix."""


class Conflict(InputError):
    """A stored value is not the one that a correction expected, so someone else has changed it."""


class NotFound(Error, LookupError):
    """A file, case base or case does not exist."""


class Unavailable(Error):
    """A backend or model cannot be used at the moment."""


class ValidationError(Exception):
    """A value is wrong. The caller knows where it came from, and adds that with `at`."""

    def at(self, place: str, value: object) -> InputError:
        return InputError(f"{place} is {show(value)}, {self}.")


def printable(text: str) -> str:
    r"""Spell out the characters that would steer a terminal.

    Args:
        text: Text from a user or a file.

    Returns:
        The text, safe to print.

    Examples:
        >>> print(printable("a\x1b[2J\n"))
        a\x1b[2J\n
    """
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in "\xa0\u202f\u200d" else ascii(char)[1:-1]
        for char in text
    )


def show(value: object) -> str:
    """Quote a user's value for a message: short, and on one line.

    Args:
        value: Any value.

    Returns:
        Its JSON, cut to 80 characters.

    Examples:
        >>> print(show("many"), show(None), show([1, True]))
        "many" null [1, true]
    """
    text = ""
    try:
        for piece in _json_pieces(value):  # The whole of it may be far too large to write out.
            text += piece[: _SHOWN + 1]
            if len(text) > _SHOWN:
                break
    except (TypeError, ValueError, RecursionError):
        text = f"a {type(value).__name__}"
    return printable(text if len(text) <= _SHOWN else text[: _SHOWN - 3] + "...")


def figure(number: float, digits: int = 4, *, grouped: bool = True) -> str:
    """Write a number for people to read, with no exponent from a billionth up to 10^18.

    Args:
        number: The number.
        digits: How many significant digits to keep. The whole part is always kept.
        grouped: Separate the thousands from 10,000 up, which leaves a year as it is. Turn it off
            for a stored value, which may be a code.

    Returns:
        Its text.

    Examples:
        >>> figure(544200.4), figure(2014.0), figure(0.000012345678), figure(98038, grouped=False)
        ('544,200', '2014', '0.00001235', '98038')
    """
    if number and not 1e-9 <= abs(number) < 1e18:
        return f"{number:.{digits}g}"
    is_long = abs(number) >= 10 ** (digits - 1)
    rounded = Decimal(f"{number:.0f}" if is_long else f"{number or 0:.{digits}g}")
    return format(rounded, ",f" if grouped and abs(rounded) >= 10_000 else "f")


def listing(names: Iterable[object], most: int = 12) -> str:
    """Join names for a message.

    Args:
        names: The names.
        most: How many to spell out. The rest are counted.

    Returns:
        Such as "a, b and 3 more".
    """
    shown = [printable(str(name)) for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def nearest(name: object, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(str(name)[:200].casefold(), by_lower_case, 1, cutoff)
    return by_lower_case[close[0]] if close else None


def misspelt(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one misses by about a letter. Other digits make another name.

    >>> misspelt("wom", ["won"]), misspelt("slot2", ["slot1"]), misspelt("mp", ["hp"])
    ('won', None, None)
    """
    if not 3 <= len(name) <= 200:
        return None
    digits = re.findall(r"\d+", name)
    alike = (x for x in known if abs(len(x) - len(name)) <= 2 and re.findall(r"\d+", x) == digits)
    return nearest(name, alike, cutoff=min(0.99 - 1 / len(name), 0.85))


def unknown(what: str, name: object, known: Iterable[str], place: str = "") -> InputError:
    """Refuse a name, and offer the alternatives.

    Args:
        what: The kind of name, such as "feature".
        name: The name that was given.
        known: The names that would do.
        place: Where it stands.

    Returns:
        The error, for the caller to raise.

    Examples:
        >>> print(unknown("feature", "army_sise", ["army_size", "map"]))
        Unknown feature "army_sise". Did you mean "army_size"?
    """
    options = list(known)
    if close := nearest(name, options):
        fix = f"Did you mean {show(close)}?"
    else:
        fix = f"Choose from: {listing(options)}." if options else "There are none to choose from."
    where = f" in {place}" if place else ""
    return InputError(f"Unknown {what} {show(name)}{where}. {fix}")
