"""The environment that a process starts with."""

from __future__ import annotations

import os

from ...output.log import first_segment
from ...wire import metrics
from ...wire.create import CreateRequest
from ...wire.data import VALUE
from ...wire.variables import CALL_VARIABLE, RUN_VARIABLE, SOCKET_VARIABLE, VALUE_VARIABLE
from .base import Launch

# Inherited, each would mislead a program about its terminal, or have a shell run a file. With
# TERM_SESSION_ID, a shell on macOS restores another window's history.
ONLY_IF_GIVEN = ("COLUMNS", "LINES", "ENV", "TERM_SESSION_ID")
# Each would give a program another name, or make a shell or Node run something.
REMOVED = ("ARGV0", "BASH_ENV", "NODE_CHANNEL_FD")
_OURS = ("COLORTERM", "PWD", RUN_VARIABLE, SOCKET_VARIABLE)


def of_request(request: CreateRequest) -> dict[str, str]:
    base = request.base_env
    inherited = base if base is not None else os.environ if request.inherit_env else {}
    env = {name: value for name, value in inherited.items() if name not in ONLY_IF_GIVEN}
    if request.python_folder:
        rest = (env.get("PATH") or os.defpath).split(os.pathsep)
        env["PATH"] = os.pathsep.join(dict.fromkeys([request.python_folder, *rest]))
    env.update(request.env or {})
    return {name: value for name, value in env.items() if value is not None and name not in REMOVED}


def of_launch(launch: Launch) -> dict[str, str]:
    request = launch.request
    env = of_request(request)
    if request.command is None and request.rc_files is False:
        env.setdefault("HISTFILE", "")  # With no rc file, bash would cut the user's history to 500 lines.
    env["TERM"] = (request.env or {}).get("TERM") or "xterm-256color"
    env.update(COLORTERM="truecolor", PWD=request.cwd)
    env.update({RUN_VARIABLE: launch.run_id, SOCKET_VARIABLE: launch.host_socket})
    if launch.call_file:
        env |= {CALL_VARIABLE: str(launch.call_file), VALUE_VARIABLE: first_segment(launch.folder, VALUE)}
    if request.theme_mode:
        env["COLORFGBG"] = "0;15" if request.theme_mode == "light" else "15;0"
    if request.metrics:
        env = {**metrics.DEFAULT_ENV, **env}
    if launch.port is not None:
        env["PORT"] = str(launch.port)
    return env


def notices(request: CreateRequest) -> tuple[str, ...]:
    """A notice for each variable that the user gave and the command will not get."""
    ours = [*_OURS, *["COLORFGBG"] * bool(request.theme_mode)]
    given = {name: value for name, value in (request.env or {}).items() if value is not None}
    if "PORT" in given and str(request.port or given["PORT"]) != given["PORT"]:
        ours.append("PORT")
    return tuple(
        f"{name} was not passed on as given. Set it in the command, as in `{name}=... command`."
        for name in given
        if name in (*REMOVED, *ours)
    )
