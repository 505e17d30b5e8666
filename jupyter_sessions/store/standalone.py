"""How the standalone host is started, by a client or by a holder whose host has gone."""

from __future__ import annotations

import os
import sys

from ..wire.variables import RUN_VARIABLE, SOCKET_VARIABLE
from .paths import StorePaths


def argv(paths: StorePaths) -> list[str]:
    module = "jupyter_sessions.host.http.standalone"
    return [sys.executable, "-P", "-m", module, str(paths.data), str(paths.local)]


def env() -> dict[str, str]:
    """Our environment without the variables of a run, or the host would count as part of that run."""
    return {name: value for name, value in os.environ.items() if name not in (RUN_VARIABLE, SOCKET_VARIABLE)}
