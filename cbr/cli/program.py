"""The commands, and how their failures reach the shell."""

import argparse
import io
import os
import sys
import textwrap
from collections.abc import Sequence

from cbr import Error, __version__
from cbr.cli import terminal
from cbr.cli.commands import (
    advice,
    agents,
    cases,
    decisions,
    learning,
    lifecycle,
    queries,
    serve,
    transfer,
)
from cbr.frontend import unknown, warnings_to

_GROUPS = {
    "ask a data file or a base": (*queries.COMMANDS, *advice.COMMANDS),
    "make, copy and export a base": transfer.COMMANDS,
    "read cases, and learn from experience": cases.COMMANDS,
    "follow logged decisions": decisions.COMMANDS,
    "measure and improve": learning.COMMANDS,
    "keep a base current": lifecycle.COMMANDS,
    "serve other programs": (*serve.COMMANDS, *agents.COMMANDS),
}
COMMANDS = [each for group in _GROUPS.values() for each in group]
_HELP_WIDTH = 80
_EXAMPLES = """examples:
  cbr query cars.csv price=5000..9000 fuel=diesel
  cbr recommend cars.csv --solution price year=2015 miles=90000
  cbr init cars.csv --solution price > cars.toml
  cbr add saves/cars cars.csv --schema cars.toml
  cbr query --help"""


def _listed() -> str:
    """The commands under their headings. argparse can only list them all in one."""
    width = max(len(command.name) for command in COMMANDS)
    lines = []
    for heading, commands in _GROUPS.items():
        lines.append(f"{heading}:")
        for command in commands:
            start = f"  {command.name:{width}}  "
            wrapper = textwrap.TextWrapper(_HELP_WIDTH, start, " " * len(start))
            lines += wrapper.wrap(command.summary)
        lines.append("")
    return "\n".join(lines)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "cbr",
        description="Which past cases are most like this one, why, and what worked?",
        epilog=f"{_listed()}\n{_EXAMPLES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"cbr {__version__}")
    parser.add_argument("command", metavar="COMMAND", help="one of those below")
    return parser


def _run(words: Sequence[str]) -> None:
    commands = {command.name: command for command in COMMANDS}
    if not words or words[0].startswith("-"):
        _overview().parse_args(words or ["--help"])
    if words[0] not in commands:
        raise unknown("command", words[0], commands)
    command = commands[words[0]]
    # Intermixed, so that field=value may come after a flag.
    arguments = command.parser().parse_intermixed_args(words[1:])
    with warnings_to(terminal.warn):
        command.run(arguments)
    sys.stdout.flush()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="replace")
    try:
        _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (Error, OSError) as error:
        terminal.tell(f"error: {error}")
        return 2
    except KeyboardInterrupt:
        terminal.tell("Interrupted.")
        return 130
    return 0
