"""The commands, and how their failures reach the shell."""

import argparse
import io
import os
import sys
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

COMMANDS = [
    each
    for group in (queries, advice, decisions, transfer, cases, lifecycle, learning, serve, agents)
    for each in group.COMMANDS
]
_EXAMPLES = """examples:
  cbr query cars.csv price=5000..9000 fuel=diesel
  cbr init cars.csv > cars.toml
  cbr add saves/cars cars.csv --schema cars.toml
  cbr query --help"""


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "cbr",
        description="Which past cases are most like this one, why, and what worked?",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"cbr {__version__}")
    listed = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        listed.add_parser(command.name, help=command.summary)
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
