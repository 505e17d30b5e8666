"""The caller's environment and limits, as a command should get them."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


def limits() -> dict[str, Any]:
    import resource  # Windows has none.

    kinds = {name.removeprefix("RLIMIT_"): kind for name, kind in vars(resource).items() if "RLIMIT_" in name}
    resources = {
        name: [
            None if value == resource.RLIM_INFINITY or value < 0 else value
            for value in resource.getrlimit(kind)
        ]
        for name, kind in kinds.items()
    }
    return {"umask": _umask(), "nice": os.getpriority(os.PRIO_PROCESS, 0), "resources": resources}


def _umask() -> int:
    """Read the umask, from /proc if possible: the fallback sets it briefly, which other threads may see."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_bytes().partition(b"\nUmask:")[2].split()[0], 8)
    os.umask(mask := os.umask(0o077))
    return mask
