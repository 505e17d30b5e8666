"""Tab after `%session`: verbs, options, actions and sessions."""

from __future__ import annotations

import contextlib
import re

from ...client.lookup import Scope
from ...wire.errors import SessionError
from ..commands.verbs import VERBS


def complete(line: str, token: str) -> list[str]:
    """What may replace `token`, which is the end of the line's last word."""
    *words, typed = re.split(r"\s+", line.lstrip())
    candidates = [] if "--" in words else _candidates(words, typed)
    return [each[len(typed) - len(token) :] for each in candidates if each.startswith(typed)]


def _candidates(words: list[str], typed: str) -> list[str]:
    if not words:
        return list(VERBS)
    if words[0] not in VERBS:
        return []
    arguments = VERBS[words[0]].arguments
    if typed.startswith("-"):
        flags = [name for names, _ in arguments for name in names if name[0] == "-"]
        switches = [names[0] for names, more in arguments if isinstance(more.get("action"), type)]
        return flags + [f"--no-{name[2:]}" for name in switches]
    takes_value = any(
        words[-1] in names and more.get("action") in (None, "append") for names, more in arguments
    )
    with contextlib.suppress(SessionError):
        if words[-1] == "--on":
            return list(Scope.here().project()["targets"])
        if takes_value and words[-1].startswith("-"):
            return []
        if words[0] in ("run", "start", "submit", "sweep"):
            return [action["id"] for action in Scope.here().project()["actions"]]
        if any(names[0] in ("name", "names") for names, _ in arguments):
            return list(dict.fromkeys(run.name for run in Scope.here().runs()))
    return []
