"""The command that offers a base to an agent."""

import contextlib
import sys

from cbr import InputError
from cbr.cli import command, parsing, sources, terminal
from cbr.cli.command import Arguments, Command, flag
from cbr.frontend import need_extra


def mcp(arguments: Arguments) -> None:
    """Offer the calls to an agent as tools, by the Model Context Protocol over standard streams.

    cbr mcp cars.csv --solution price
    cbr mcp saves/tactics tenant=acme --write
    cbr mcp saves/new --schema skirmish.toml --write
    """
    need_extra("mcp", "mcp.server.lowlevel")
    from cbr.integrations import agents

    if arguments.source == "-":
        raise InputError("Standard input carries the protocol. Name a file or a base.")
    with contextlib.redirect_stdout(sys.stderr):  # A plugin may print as it is imported.
        if arguments.write:
            sources.create_if_absent(arguments)
        base = sources.open_source(arguments, scores=True)
    with base:
        pins = parsing.fields(arguments.fields, base.schema)
        server = agents.create(base, pins, writes=arguments.write)
        is_new = arguments.write and not len(base)
        if pins and not is_new and not base.count(parsing.identity(arguments.fields, base.schema)):
            terminal.warn("No case has those identity values. Check their spelling.")
        if arguments.write and not sources.is_base(arguments.source):
            terminal.warn("A file is served from memory: what the agent writes is lost at exit.")
        agents.run(server, base.close)


_WRITE = flag("--write", action="store_true", help="offer the calls that change the base too")
COMMANDS = (Command("mcp", mcp, (command.SOURCE, command.IDENTITY, _WRITE, *command.OPENING)),)
