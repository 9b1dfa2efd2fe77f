"""The apostrophe that keeps a spreadsheet from running a CSV file's text as a formula."""

import re

# Text that has such an apostrophe of its own gets one more, so that taking one off is always right.
_FORMULA = re.compile("'*[ \n]*[-=+@\t\r\uff1d\uff0b\uff0d\uff20]")


def guarded(text: str) -> str:
    """
    >>> guarded("=1+1"), guarded("'=1+1"), guarded("'tis")
    ("'=1+1", "''=1+1", "'tis")
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
