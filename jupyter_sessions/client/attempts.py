"""A job that has retries is one thing to its user, and several runs to the host."""

from __future__ import annotations

import time

from .run import Run
from .transport import Endpoint, Wire


def run_of(endpoint: Endpoint, state: Wire, *, adopted: bool = False) -> Run:
    return (Attempts if state["queue"] or state["jobOf"] else Run)(endpoint, state, adopted=adopted)


class Attempts(Run):
    """It stands for the latest attempt, so that a failure that is being retried is not the result."""

    def __reduce__(self) -> tuple[object, ...]:
        return Attempts, (self.endpoint, self.state), {"adopted": self.adopted}

    @property
    def is_final(self) -> bool:
        return super().is_final and not self.state["continuedBy"]

    def refresh(self) -> Run:
        super().refresh()
        while following := self.state["continuedBy"]:
            self.state, self._seen_exit = self.endpoint.get(f"sessions/{following}", usage=0), None
        return self

    def wait(self, timeout: float | None, pattern: Wire | None = None) -> Wire:
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            key = self.id
            reply = super().wait(None if deadline is None else max(0, deadline - time.monotonic()), pattern)
            if reply["matched"] or not reply["exited"] or self.refresh().id == key:
                return reply

    def stop(self, grace: float | None = None, *, daemons: bool = False) -> None:
        self.refresh()
        super().stop(grace, daemons=daemons)
        self.refresh()
