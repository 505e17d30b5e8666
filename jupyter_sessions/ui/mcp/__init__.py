"""`jupyter sessions mcp`: a project's runs, for a coding agent."""

from __future__ import annotations

import importlib.util
import signal
from dataclasses import replace

from ...client.lookup import Scope
from ...wire.errors import SessionError
from .access import project_folder


def serve(scope: Scope, project: str | None = None, *, actions_only: bool, read_only: bool) -> None:
    """Serve until standard input ends. The runs carry on afterwards."""
    scope = replace(scope, folder=project_folder(project, scope.folder))
    if importlib.util.find_spec("mcp") is None or importlib.util.find_spec("mcp.server.mcpserver") is None:
        raise SessionError("This needs the MCP SDK: pip install 'jupyter-sessions[mcp]'")
    from .server import Server

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # An exception would wait for the thread that reads the input.
    Server(scope, actions_only=actions_only, read_only=read_only).run("stdio")
