"""What a caller may say about a file, where the file does not say it."""

from typing import Literal, TypedDict

import attrs

from cbr.schema import rules


class ReadKeywords(TypedDict, total=False):
    header: bool | None
    sheet: str | int | None
    encoding: str | None
    delimiter: str | None
    date_format: str | None
    decimal: Literal[".", ","] | None


@attrs.frozen
class Options:
    header: bool | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    date_format: str | None = None
    decimal: Literal[".", ","] | None = None

    def __attrs_post_init__(self) -> None:
        if self.date_format is not None and "%" not in str(self.date_format):
            raise rules.refuse("The date format", self.date_format, "a pattern such as %d/%m/%Y")
        if self.decimal is not None:
            rules.choice(".", ",").read(self.decimal, "decimal")
