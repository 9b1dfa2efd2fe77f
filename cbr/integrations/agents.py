"""A base as a server of the Model Context Protocol."""

import collections
import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import anyio
import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

import cbr
from cbr import CaseBase, Error, InputError
from cbr.frontend import allowing, json_schema, stamped, unknown, value_at
from cbr.integrations import replies, tools
from cbr.integrations.quoted import unquoted
from cbr.service.access import Grant, pins_of
from cbr.service.limits import DEFAULT

_SAMPLED_CASES = 1000
_MOST_EXAMPLES = 12
_LONGEST_EXAMPLE = 60


class _Tools:
    def __init__(self, base: CaseBase, pins: Mapping[str, tuple[str, ...]], writes: bool) -> None:
        self._base = base
        self._pins = pins
        self._writes = writes

    @property
    def grant(self) -> Grant:
        return Grant(self._base.schema, self._pins, self._writes, "this server")

    def _examples(self) -> dict[str, list[Any]]:
        """The commonest values of each category, among some of the cases that the pins allow."""
        schema = self._base.schema
        identity = {name: self._pins.get(name, cbr.ANY) for name in schema.identity}
        cases = self._base.cases(identity, limit=_SAMPLED_CASES)
        categories = [name for name, each in schema.features.items() if each.type == "categorical"]
        examples = {}
        for name in (*schema.identity, *categories, *schema.solution_fields):
            values = (value_at(case, name) for case in cases)
            short = (
                x for x in values if isinstance(x, str | int) and len(str(x)) <= _LONGEST_EXAMPLE
            )
            examples[name] = [x for x, _ in collections.Counter(short).most_common(_MOST_EXAMPLES)]
        return examples

    def listed(self) -> list[types.Tool]:
        grant = self.grant
        examples = self._examples()
        return [
            types.Tool(
                name=name,
                description=operation.call.__doc__,
                input_schema=tools.arguments(operation, grant, examples),
                annotations=types.ToolAnnotations(
                    read_only_hint=not (
                        operation.writes or (grant.writes and "log" in operation.keys)
                    ),
                    destructive_hint=operation.name in tools.DESTRUCTIVE,
                    open_world_hint=False,
                ),
            )
            for name, operation in tools.offered(grant).items()
        ]

    @contextlib.contextmanager
    def _timed(self, name: str, body: dict[str, Any]) -> Iterator[None]:
        """Put the time into what is to be retained, since an agent has no clock of its own."""
        if name == "retain":
            record = self.grant.confine(body["record"], "The record")
            with stamped(self._base, [record]) as (body["record"],):
                yield
        elif name == "retain_episode":
            steps = [self.grant.confine(x, f"Step {at}") for at, x in enumerate(body["steps"], 1)]
            with stamped(self._base, steps) as body["steps"]:
                yield
        else:
            yield

    def call(self, name: str, arguments: dict[str, Any]) -> replies.Reply:
        grant = self.grant
        if (operation := tools.offered(grant).get(name)) is None:
            if name in tools.offered(Grant(grant.schema, grant.pins)):
                raise InputError(f"{name} writes, and this server was started without --write.")
            raise unknown("tool", name, tools.offered(grant))
        body = operation.read(unquoted(arguments, json_schema(operation.shape)))
        for key in tools.FILE_KEYS:
            if key in body:
                raise InputError(f"{key} asks for a file, which a tool cannot give. Leave it out.")
        brief = body.get("brief")
        with self._timed(name, body), allowing(DEFAULT.work, DEFAULT.memory):
            reply: replies.Reply = operation.perform(self._base, grant, body)
        return reply if brief else replies.compact(operation.name, reply)


def create(base: CaseBase, identity: Mapping[str, Any], *, writes: bool) -> Server[Any]:
    offered = _Tools(base, pins_of(base.schema, identity, ""), writes)

    async def list_tools(context: Any, _: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await anyio.to_thread.run_sync(offered.listed))

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            reply = await anyio.to_thread.run_sync(offered.call, call.name, call.arguments or {})
        except Error as error:  # The agent reads it, and can mend its call.
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        text = msgspec.json.encode(reply).decode()
        return types.CallToolResult(content=[types.TextContent(text=text)])

    return Server(
        "cbr",
        version=cbr.__version__,
        instructions=tools.instructions(offered.grant),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def run(server: Server[Any], close: Callable[[], None]) -> None:
    """Serve until the client closes standard input. A signal calls `close` and ends the process."""

    async def end_at_a_signal() -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            await anext(signals)
            close()
            os._exit(0)  # The thread that waits for standard input cannot be woken.

    async def serve() -> None:
        async with stdio_server() as (reading, writing), anyio.create_task_group() as tasks:
            if sys.platform != "win32":
                tasks.start_soon(end_at_a_signal)
            # What a plugin prints would wait in the buffer, and reach the client at the end.
            with contextlib.redirect_stdout(sys.stderr):
                await server.run(reading, writing, server.create_initialization_options())
            tasks.cancel_scope.cancel()

    anyio.run(serve)
