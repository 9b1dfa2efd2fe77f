"""Output. Results go to standard output, all else to standard error, and users' text stays text."""

import contextlib
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from cbr.cli.command import Arguments
from cbr.frontend import figure, printable
from cbr.types import Progress

_LONGEST = 60
_PIPED_WIDTH = 160
_QUICK_RECORDS = 5000


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def warn(*messages: str) -> None:
    for message in messages:
        tell(f"warning: {message}")


def print_json(value: object) -> None:
    def escaped(match: re.Match[str]) -> str:
        return match[0] if match[0].isprintable() else json.dumps(match[0])[1:-1]

    text = json.dumps(value, ensure_ascii=False, indent=2)
    # JSON leaves some characters raw that would steer a terminal.
    print(re.sub(r"[^\n -~]", escaped, text))


def counted(count: int, noun: str = "case") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def signed(number: float, digits: int = 4) -> str:
    """
    >>> signed(41306.2), signed(-0.123456)
    ('+41,306', '-0.1235')
    """
    return f"{'+' * (number > 0)}{figure(number, digits)}"


def brief(value: Any, longest: int = _LONGEST) -> str:
    if value is None:
        return "missing"
    if isinstance(value, float):
        return figure(value, 10, grouped=False)
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    text = " ".join(text.split())
    return text if len(text) <= longest else text[: longest - 1] + "…"


def _markdown(text: str) -> str:
    """
    >>> print(_markdown("a|b <i> [x](y) army_size"))
    a\\|b &lt;i&gt; \\[x\\](y) army_size
    """
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*~|\[\]$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@", r"\\\g<0>", text)


class Page:
    """Prints lines and tables, for a terminal or as Markdown. A cell is a line or several."""

    def __init__(self, arguments: Arguments) -> None:
        self._as_markdown = getattr(arguments, "markdown", False)

    def line(self, text: str) -> None:
        text = printable(text)
        print(_markdown(text) + "\n" if self._as_markdown else text)

    def records(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """A column for each key."""

        def cell(value: Any) -> str:
            if value is None:
                return ""
            return figure(value) if type(value) is float else brief(value, 200)

        names = list({name: None for row in rows for name in row})
        if rows:
            self.table(
                [x.replace("_", " ") for x in names],
                [[cell(row.get(x)) for x in names] for row in rows],
            )

    def table(self, names: Sequence[str], rows: Iterable[Sequence[str | list[str]]]) -> None:
        grid = [
            [list(map(printable, [cell] if isinstance(cell, str) else cell)) for cell in row]
            for row in (names, *rows)
        ]
        if self._as_markdown:
            lines = [["; ".join(map(_markdown, cell)) for cell in row] for row in grid]
            for cells in (lines[0], ["---"] * len(names), *lines[1:]):
                print(f"| {' | '.join(cells)} |")
            print()
            return
        from rich.console import Console

        from cbr.cli import tables

        console = Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH)
        print("\n".join(tables.lines(console, grid[0], grid[1:])))


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """A bar for each stage, on a terminal. A log gets a line for each stage of a long job."""
    from rich import console, progress

    out = console.Console(stderr=True)
    tasks: dict[str, progress.TaskID] = {}
    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    bars = progress.Progress(*columns, console=out, transient=True, redirect_stdout=False)

    def report(stage: str, done: int, total: int | None) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total)
            if not out.is_terminal and (total or 0) > _QUICK_RECORDS:
                tell(f"{stage} {total:,} records...")
        bars.update(tasks[stage], completed=done)

    with bars if out.is_terminal else contextlib.nullcontext():
        yield report
