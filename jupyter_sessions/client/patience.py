"""How long a request waits for a host that is silent, as one that has been suspended is.

By default, not long. A call that is itself a wait lasts as long as its own timeout.
"""

from __future__ import annotations

import contextlib
import math
import select
import socket
import time
from collections.abc import Iterator
from contextvars import ContextVar

from ..model.store_paths import StorePaths
from . import hosts
from .errors import HostSilent

LOOK_SECONDS = 1  # Between looks at whether the host is suspended.
SLACK_SECONDS = 5  # For a busy host to say that a wait has run out.
READ_SECONDS = 120  # Twice the longest wait that a GET can ask for. A stop or a turn may take any time.

# From when a suspended host is given up on, and from when any silent one is.
_deadlines: ContextVar[tuple[float, float]] = ContextVar("deadlines", default=(0, math.inf))


@contextlib.contextmanager
def patience(timeout: float | None, slack: float = SLACK_SECONDS) -> Iterator[None]:
    """None is no limit. Of nested blocks, the outermost decides."""
    outer, end = _deadlines.get(), math.inf if timeout is None else time.monotonic() + timeout
    token = _deadlines.set(outer if outer[0] else (end, end + slack))
    try:
        yield
    finally:
        _deadlines.reset(token)


def is_spent() -> bool:
    return time.monotonic() > _deadlines.get()[1]


def until_readable(connection: socket.socket, paths: StorePaths | None, *, only_reads: bool) -> None:
    """Raises HostSilent."""
    began, poller = time.monotonic(), select.poll()
    poller.register(connection, select.POLLIN)
    while not poller.poll(LOOK_SECONDS * 1000):
        now = time.monotonic()
        if now < _deadlines.get()[0]:
            continue
        if paths and (pid := hosts.suspended_owner(paths)):
            message = f"The host is suspended, as by Ctrl-Z. Resume it with `fg` or `kill -CONT {pid}`."
            raise HostSilent(message if only_reads else f"{message} It may then carry out this request.")
        if is_spent() or (only_reads and now - began > READ_SECONDS):
            raise HostSilent(f"The host has not answered for {now - began:.0f} s. Its disk may be stalled.")
