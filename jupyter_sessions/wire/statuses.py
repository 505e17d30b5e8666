"""The exit statuses that puzzle people, explained."""

from __future__ import annotations

import re

SIGKILL, SIGPIPE = 9, 13  # The same on every system that we run on.
BROKEN_PIPE = (
    "141 is SIGPIPE: a program wrote to a pipe whose reader, such as `head`, had ended. "
    "If that is intended, write `{ producer || [ $? = 141 ]; } | head`."
)
KILLED = "137 is SIGKILL, which comes from `kill -9` or from a lack of memory."
_FROM_RC_FILES = r"(conda|mamba|micromamba|module|ml|spack|nvm|pyenv|workon)"
_NOT_SET_UP = re.compile(
    rf"\b{_FROM_RC_FILES}: (?:command )?not found|(?:command not found|Unknown command): {_FROM_RC_FILES}\b"
    r"|'(conda) init'|(mamba|micromamba) shell (?:init|hook)"
)


def explain(status: int) -> str | None:
    """Explain a shell's exit status (128 + N for signal N), if it is a puzzling one."""
    return {128 + SIGPIPE: BROKEN_PIPE, 128 + SIGKILL: KILLED}.get(status)


def explain_missing_tool(last_output: str) -> str | None:
    """Suggest --rc if a failed command's output shows that it lacked a tool from an rc file."""
    if found := _NOT_SET_UP.search(last_output):
        tool = found[found.lastindex or 0]
        return f"`{tool}` is usually set up by an rc file, and a command reads none. Add --rc to read yours."
    return None
