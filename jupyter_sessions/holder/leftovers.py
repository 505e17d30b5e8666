"""The processes that outlive a command: those that its hang-up ends, and the daemons that stay."""

from __future__ import annotations

from . import tree
from .channel import Message

MAX_NAMED = 8  # The most that are named for each fate, so that the exit fits in its file.


def heads(members: list[tree.Entry]) -> dict[tree.Entry, str]:
    """The top process of each subtree, with its name, so that a server's workers are not listed."""
    pids = {entry.pid for entry in members}
    return {entry: tree.program_of(entry.pid)[:32] for entry in members if entry.parent not in pids}


def fates(before: dict[tree.Entry, str], members: list[tree.Entry]) -> list[Message]:
    """Say which leftovers were hung up and which still run. `before` is `heads` before the hang-up."""
    left = {entry.pid for entry in members}
    hung_up = {entry: name for entry, name in before.items() if entry.pid not in left}
    return [
        {"pid": entry.pid, "started": entry.started, "name": name, "fate": fate}
        for fate, found in [("hung-up", hung_up), ("left-running", heads(members))]
        for entry, name in list(found.items())[:MAX_NAMED]
        if name
    ]
