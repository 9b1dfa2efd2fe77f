"""What a caller may say about a file, where the file does not say it."""

from typing import Literal, TypedDict

import attrs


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
