"""What a caller may say about a file, where the file does not say it."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

import attrs

from cbr.core import validation
from cbr.errors import unknown


class ReadKeywords(TypedDict, total=False):
    """The keywords that override what a file suggests of itself.

    Attributes:
        header: Whether the first row is names. If not, columns are called "column_1" and so on.
            True also keeps rows that look like more of the header, such as units.
        sheet: A sheet's name, or its number from 1; by default the first that holds a table.
        encoding: A codec's name, such as "cp1250".
        delimiter: One character, or "tab".
        date_format: A pattern for `strptime`, such as "%d/%m/%Y".
        decimal: The decimal mark, "." or ",".
    """

    header: bool | None
    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    date_format: str | None
    decimal: Literal[".", ","] | None


_KEYWORDS = validation.table(
    {
        "header": validation.annotated(bool | int, title="true or false"),
        "sheet": validation.annotated(str | int, title="a sheet's name or number"),
        "encoding": validation.Text,
        "delimiter": validation.Text,
        "date_format": validation.Text,
        "decimal": validation.choice(".", ","),
    }
)


@attrs.frozen
class ReadOptions:
    header: bool | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        for name in keywords:
            if name not in ReadKeywords.__annotations__:
                raise unknown("keyword", name, ReadKeywords.__annotations__)
        options = cls(**validation.check(keywords, _KEYWORDS, ""))
        if options.date_format is not None and "%" not in options.date_format:
            example = "a pattern such as %d/%m/%Y"
            raise validation.refuse("The date format", options.date_format, example)
        return options
