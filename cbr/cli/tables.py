"""Laying out a table in a terminal's width. Rich's own takes a millisecond for each row."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len
from rich.console import COLOR_SYSTEMS, Console
from rich.style import Style
from rich.text import Text

Row = Sequence[Sequence[str]]
"""For each cell, its lines."""
_GAP = "   "


def _widths(rows: Sequence[Row], room: int) -> list[int]:
    """Each column is as wide as its longest line. The widest give way until all fit."""
    columns = zip(*rows, strict=True)
    widths = [max((cell_len(x) for cell in column for x in cell), default=0) for column in columns]
    widths = [max(1, min(width, room)) for width in widths]
    while sum(widths) + len(_GAP) * (len(widths) - 1) > room and max(widths) > 2:
        widths[widths.index(max(widths))] -= 1
    return widths


def _folded(console: Console, cell: Sequence[str], width: int) -> list[str]:
    """The cell's lines, each exactly so wide."""
    lines = []
    for line in cell:
        if (spare := width - cell_len(line)) >= 0:
            lines.append(line + " " * spare)
        else:
            parts = Text(line).wrap(console, width, justify="left", overflow="fold")
            lines += [part.plain for part in parts]
    return lines or [" " * width]


def _joined(cells: Row, widths: Sequence[int]) -> Iterator[str]:
    for parts in zip_longest(*cells):
        yield _GAP.join([x or " " * width for x, width in zip(parts, widths, strict=True)]).rstrip()


def lines(console: Console, head: Row, body: Sequence[Row]) -> Iterator[str]:
    """The headings, a rule and the rows. If any cell has several lines, the rows stand apart."""
    widths = _widths([head, *body], console.width)

    def folded(row: Row) -> list[list[str]]:
        return [_folded(console, cell, width) for cell, width in zip(row, widths, strict=True)]

    colours = COLOR_SYSTEMS.get(console.color_system or "")
    upside_down = list(_joined([cell[::-1] for cell in folded(head)], widths))
    for line in reversed(upside_down):  # So that each heading ends at the rule.
        yield Style(bold=True).render(
            line, color_system=None if console.legacy_windows else colours
        )
    rule = "-" if console.options.ascii_only else "─"
    yield rule * (sum(widths) + len(_GAP) * (len(widths) - 1))
    apart = any(len(cell) > 1 for row in (head, *body) for cell in row)
    for at, row in enumerate(body):
        if apart and at:
            yield ""
        yield from _joined(folded(row), widths)
