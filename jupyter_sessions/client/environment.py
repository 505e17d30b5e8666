"""The caller's environment, as a command should get it."""

from __future__ import annotations

import sys
from collections.abc import Mapping

# A kernel sets these for itself. They break, or force colour on, the tools that a command runs.
_KERNEL_ONLY = ("FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "PYDEVD_USE_FRAME_EVAL")
_NOTEBOOK_BACKENDS = ("inline", "ipympl", "widget", "nbagg")


def for_commands(environ: Mapping[str, str], *, has_keyboard: bool) -> dict[str, str]:
    env = {name: value for name, value in environ.items() if name and not name.startswith("JPY_")}
    if "ipykernel" in sys.modules:
        env = {name: value for name, value in env.items() if name not in _KERNEL_ONLY}
    if any(backend in env.get("MPLBACKEND", "").lower() for backend in _NOTEBOOK_BACKENDS):
        del env["MPLBACKEND"]
    if not has_keyboard:  # Each of these would wait on the terminal for ever.
        env.update(PAGER="cat", GIT_PAGER="cat", GIT_EDITOR="true", GIT_TERMINAL_PROMPT="0")
    return env
