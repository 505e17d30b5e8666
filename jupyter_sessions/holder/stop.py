"""Ending a process tree: ask, then SIGTERM, then SIGKILL until nothing is left."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable

from . import tree

TERM_SECONDS = 2  # From SIGTERM to SIGKILL.
KILL_SECONDS = 5  # What outlasts this much SIGKILL is stuck in the kernel, or is another user's.
FIRST_POLL, LAST_POLL = 0.005, 0.1  # Most trees are gone at once; a scan of every process is not free.


class Stop:
    """One stop in progress. Call `advance` at the time `due`, and whenever a child has ended."""

    def __init__(
        self, members: Callable[[], list[tree.Entry]], grace: float, term_seconds: float = TERM_SECONDS
    ) -> None:
        self._members, self._term_seconds = members, term_seconds
        self._term_at = time.monotonic() + grace
        self._kill_at = math.inf
        self._termed = False
        self._poll = FIRST_POLL
        self.due = 0.0
        self.is_over = False

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() > self._kill_at + KILL_SECONDS

    def hurry(self, grace: float) -> None:
        self._term_at = min(self._term_at, time.monotonic() + grace)
        self.due = 0

    def kill(self) -> None:
        self._kill_at = min(self._kill_at, time.monotonic())
        self.due, self._poll = 0, FIRST_POLL

    def advance(self, *, command_ended: bool) -> None:
        now = time.monotonic()
        if not command_ended and now < min(self._term_at, self._kill_at):
            self.due = self._term_at
            return
        # A process that forks and exits during a scan hides its child from that scan, but not from the next.
        left = self._members() or self._members()
        self.is_over = not left
        if now >= self._kill_at:
            for entry in left:
                tree.send(entry, signal.SIGKILL)
        elif not self._termed:
            self._termed, self._kill_at = True, now + self._term_seconds
            for entry in left:
                tree.send(entry, signal.SIGTERM, signal.SIGCONT)  # A suspended process needs SIGCONT to act.
        self.due = now + self._poll
        self._poll = min(self._poll * 2, LAST_POLL)

    def finish(self, has_ended: Callable[[], bool] = lambda: True) -> bool:
        """Block until the stop is over or stuck, and return whether it is over."""
        while not (self.is_over or self.is_stuck):
            time.sleep(max(0, min(self.due - time.monotonic(), LAST_POLL)))
            self.advance(command_ended=has_ended())
        return self.is_over


def describe_survivors(pids: list[int]) -> str:
    return f"Process {', '.join(map(str, pids))} outlasted SIGKILL, and may be another user's, as under sudo"


def end_now(root: int | None, run_id: str | None = None) -> None:
    """Kill a process tree that no holder can keep. Blocks until it is gone."""
    ending = Stop(lambda: tree.members(root, run_id), 0)
    ending.kill()
    ending.finish()
