"""The MCP server: our tools on the official SDK, with a time limit and a size limit on each call."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations

from ...aio import bridge
from ...client.lookup import Scope
from ...display.status import printable
from ...wire.errors import SessionError, did_you_mean
from ...wire.limits import MAX_NAME_CHARS
from ...wire.version import RELEASE
from .access import Access
from .calls import Call, current_call
from .replies import clipped
from .tools import Tools

SLACK_SECONDS = 20  # Added to a call's own timeout, for a host to start or come back.
PROGRESS_SECONDS = 1  # A client may restart its own time limit at each report.

READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
# A command, or a line typed into one, can do whatever its user can.
RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)
STOPS = ToolAnnotations(
    read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False
)
TOOLS = {
    "list_actions": READS,
    "list_sessions": READS,
    "list_results": READS,
    "run": RUNS,
    "start": RUNS,
    "read": READS,
    "screen": READS,
    "send": RUNS,
    "wait": READS,
    "stop": STOPS,
}
INSTRUCTIONS = (
    "Terminals for the project in {}. A run outlives the call and this connection, and the user can watch "
    "it and type into it. A reply about a run begins with its state, and may end with a cursor for read or "
    "wait."
)


class Server(MCPServer):
    def __init__(self, scope: Scope, *, actions_only: bool, read_only: bool) -> None:
        only = " Only the project's actions can be run, with no args, env or cwd." * actions_only
        folder = _as_utf8(scope.folder)
        instructions = INSTRUCTIONS.format(folder) + only
        super().__init__("jupyter-sessions", instructions=instructions, version=RELEASE, log_level="WARNING")
        self._cancellations: set[asyncio.Task[None]] = set()
        self._tools = Tools(Access(scope, actions_only=actions_only))
        self._offered = [name for name, hints in TOOLS.items() if hints.read_only_hint or not read_only]
        for name in self._offered:
            tool = getattr(self._tools, name)
            description = " ".join(tool.__doc__.split())
            if "cwd" in inspect.signature(tool).parameters:  # Not every client shows the instructions.
                description += f" A command runs in {folder} unless it has a cwd."
            self.add_tool(
                _bounded(tool), description=description, annotations=TOOLS[name], structured_output=False
            )

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        if name in self._offered:  # The SDK would pass over a misspelt `cwd`, and run the command elsewhere.
            known = inspect.signature(getattr(self._tools, name)).parameters
            for wrong in arguments.keys() - known.keys():
                raise ToolError(f'{name} takes no "{wrong[:MAX_NAME_CHARS]}".{did_you_mean(wrong, known)}')
        client = context.session.client_params if context else None
        said = printable(client.client_info.name)[:MAX_NAME_CHARS].strip() if client else ""
        current_call.set(call := Call(said or "an MCP client"))
        work = asyncio.create_task(self._carry_out(name, arguments, context))
        try:
            for seconds in itertools.count(PROGRESS_SECONDS, PROGRESS_SECONDS):
                if (await asyncio.wait([work], timeout=PROGRESS_SECONDS))[0]:
                    break
                if context:
                    await context.report_progress(seconds, message=f"{name} has waited {seconds} s")
            return work.result()
        except asyncio.CancelledError:
            # The SDK also cancels a call when the connection ends. Only this tells the two apart.
            if context and context.session._request_outbound.cancel_requested.is_set():
                self._cancellations.add(cancellation := asyncio.create_task(call.cancel(work)))
                cancellation.add_done_callback(self._cancellations.discard)
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([cancellation])
            raise
        finally:
            work.cancel()

    async def _carry_out(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None
    ) -> CallToolResult | InputRequiredResult:
        if name in ("run", "start") and self._cancellations:  # A retry must not meet the first attempt.
            await asyncio.wait(self._cancellations)
        try:
            return await super().call_tool(name, arguments, context)
        except UnexpectedToolError:
            raise
        except ToolError as error:
            return _result(str(error), is_error=True)


def _bounded(tool: Callable[..., str]) -> Callable[..., Awaitable[CallToolResult]]:
    @functools.wraps(tool)
    async def call(**arguments: Any) -> CallToolResult:
        limit = arguments.get("timeout", 0) + SLACK_SECONDS
        try:
            async with asyncio.timeout(limit):
                return _result(await bridge.call(functools.partial(tool, **arguments)))
        except SessionError as error:
            return _result(str(error), is_error=True)
        except TimeoutError:
            message = f"The host did not answer in {limit:g} s. It may yet carry this out: see list_sessions."
            return _result(message, is_error=True)

    return call


def _result(text: str, *, is_error: bool = False) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=_as_utf8(clipped(text)))], is_error=is_error)


def _as_utf8(text: str) -> str:
    return text.encode(errors="replace").decode()  # A file's name need not be UTF-8.
