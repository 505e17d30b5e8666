"""Commands that belong to the project, not to the kernel or the tab.

    import jupyter_sessions as js

    js.run("build")
    web = js.start("web")

Only the names in `__all__` are public. Each is imported when it is first used, because holders and
`%load_ext` import this file too.
"""

from __future__ import annotations

import importlib
import sys

from . import hooks
from .wire.version import RELEASE

TYPE_CHECKING = False  # Importing `typing` for this would slow every holder's start.
if TYPE_CHECKING:
    from typing import Any

    from .client.client import Client
    from .client.errors import HostUnreachable, SessionNotFound
    from .client.executor import Executor
    from .client.jobs import Queue
    from .client.results import Action, ReadResult, TurnResult
    from .client.runs import Runs
    from .client.session import Session, SessionFailed, SessionTimeout
    from .client.sweep import Sweep
    from .host.http.panels import DurableTerminalManager
    from .wire.errors import ApiError, SessionError

    _client = Client()
    run = _client.run
    start = _client.start
    shell = _client.shell
    get = _client.get
    list_sessions = _client.list_sessions
    runs = _client.runs
    list_actions = _client.list_actions
    wait_all = _client.wait_all
    submit = _client.submit
    sweep = _client.sweep
    get_sweep = _client.get_sweep
    queue = _client.queue
    retry = _client.retry

__version__ = RELEASE

__all__ = [
    "Action",
    "ApiError",
    "Client",
    "DurableTerminalManager",
    "Executor",
    "HostUnreachable",
    "Queue",
    "ReadResult",
    "Runs",
    "Session",
    "SessionError",
    "SessionFailed",
    "SessionNotFound",
    "SessionTimeout",
    "Sweep",
    "TurnResult",
    "get",
    "get_sweep",
    "list_actions",
    "list_sessions",
    "queue",
    "retry",
    "run",
    "runs",
    "shell",
    "start",
    "submit",
    "sweep",
    "wait_all",
]

_HOMES = {
    "client.jobs": "Queue",
    "client.executor": "Executor",
    "client.runs": "Runs",
    "client.sweep": "Sweep",
    "client.client": "Client",
    "client.errors": "HostUnreachable SessionNotFound",
    "client.results": "Action ReadResult TurnResult",
    "client.session": "Session SessionFailed SessionTimeout",
    "wire.errors": "ApiError SessionError",
    "host.http.panels": "DurableTerminalManager",
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(importlib.import_module(f".{module}", __name__), name)
    if name in __all__:  # Each function is a method of a default Client.
        from .client.client import Client

        return globals().setdefault(name, getattr(Client(), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def _front_end() -> Any:
    shell = (ipython := sys.modules.get("IPython")) and ipython.get_ipython()
    if hasattr(shell, "kernel"):
        from .ui.notebook.kernel import KernelFrontEnd

        return KernelFrontEnd(shell)
    from .ui.terminal.console import TerminalFrontEnd

    return TerminalFrontEnd("%session" if shell else "jupyter sessions")


def _widget(run: Any) -> Any:
    from .ui.notebook.widget import widget_for

    return widget_for(run)


hooks.front_end, hooks.widget = _front_end, _widget


def load_ipython_extension(ipython: Any) -> None:
    from .ui.notebook.extension import load

    load(ipython)


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    from .host.http.app import SessionsApp

    return [{"module": __name__, "app": SessionsApp}]
