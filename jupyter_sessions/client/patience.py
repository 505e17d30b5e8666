"""How long a request waits for a silent host, such as a suspended one.

By default it gives up soon. A call that is itself a wait lasts as long as its own timeout.
"""

from __future__ import annotations

import contextlib
import math
import socket
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any

from ..store.paths import StorePaths
from . import blocking, hosts
from .errors import HostSilent, NoAnswer

POLL_SECONDS = 1  # How often to check whether the host is suspended.
MIN_SECONDS = 0.25  # The least wait for an answer, however little time is left.
SLACK_SECONDS = 5  # Extra time for a busy host to report that a wait has timed out.
READ_SECONDS = 120  # Twice the longest wait that a GET can ask for. A stop or a turn may take any time.

# When to give up on a suspended host, and when on any silent one.
_deadlines: ContextVar[tuple[float, float]] = ContextVar("deadlines", default=(0, math.inf))


@contextlib.contextmanager
def patience(timeout: float | None, slack: float = SLACK_SECONDS) -> Iterator[None]:
    """Let requests in the block wait `timeout` seconds, or for ever with None. The outermost block wins."""
    outer, end = _deadlines.get(), math.inf if timeout is None else time.monotonic() + timeout
    token = _deadlines.set(outer if outer[0] else (end, end + slack))
    try:
        yield
    finally:
        _deadlines.reset(token)


def has_timed_out() -> bool:
    return time.monotonic() > _deadlines.get()[1]


def until_ready(
    connection: socket.socket, paths: StorePaths | None, *, only_reads: bool, to_write: bool
) -> None:
    """Wait until the socket is ready. Raises HostSilent."""
    began = time.monotonic()
    while not blocking.is_ready(connection, _pause(), to_write=to_write):
        now = time.monotonic()
        if now < _deadlines.get()[0]:
            continue
        if paths and (pid := hosts.suspended_owner(paths)):
            message = f"The host is suspended, as by Ctrl-Z. Resume it with `fg` or `kill -CONT {pid}`."
            raise HostSilent(message if only_reads else f"{message} It may then carry out this request.")
        if has_timed_out() or (only_reads and now - began > READ_SECONDS):
            raise NoAnswer(f"The host has not answered for {now - began:.0f} s. Its disk may be stalled.")


def until_done(future: Future[Any]) -> None:
    """Wait for an earlier request from this process to finish. Raises NoAnswer."""
    while not blocking.is_done(future, _pause()):
        if has_timed_out():
            raise NoAnswer("The host has not answered an earlier request.")


def _pause() -> float:
    left = _deadlines.get()[1] - time.monotonic()
    return max(MIN_SECONDS, left) if 0 < left < POLL_SECONDS else POLL_SECONDS
