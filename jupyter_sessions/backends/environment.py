"""The environment that a process starts with."""

from __future__ import annotations

import os

from ..holder.tree import RUN_VARIABLE
from ..model.create import CreateRequest
from ..model.store_paths import SOCKET_VARIABLE
from .base import Launch

# Each would mislead a program about its terminal or its name, or make a shell or Node run something.
REMOVED = ("COLUMNS", "LINES", "ARGV0", "BASH_ENV", "ENV", "NODE_CHANNEL_FD")


def of_request(request: CreateRequest) -> dict[str, str]:
    base = request.base_env
    env: dict[str, str | None] = dict(base if base is not None else os.environ if request.inherit_env else {})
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
    env.update(TERM="xterm-256color", COLORTERM="truecolor", PWD=request.cwd)
    env.update({RUN_VARIABLE: launch.run_id, SOCKET_VARIABLE: launch.host_socket})
    if request.theme_mode:
        env["COLORFGBG"] = "0;15" if request.theme_mode == "light" else "15;0"
    if launch.port is not None:
        env["PORT"] = str(launch.port)
    return env
