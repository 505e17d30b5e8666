"""The `wait` verb: several sessions within one time limit."""

from __future__ import annotations

import contextlib
import math
import re
import time
from collections.abc import Callable, Iterator

from ...client.errors import HostSilent, WaitTimeout
from ...client.front_end import FrontEnd
from ...client.patience import patience
from ...client.prompts import Unattended
from ...client.run import Run, fail_if_held, is_automatic
from ...client.running import why_not_started
from ...client.session import Session, SessionFailed, check_exit, still_running
from ...display import status
from ...wire.errors import SessionError, some_of

POLL_SECONDS = 1  # How often to check whether the run is waiting for input.


class Waiter:
    def __init__(
        self,
        front: FrontEnd,
        pattern: str | re.Pattern[str] | None,
        timeout: float | None,
        *,
        on_screen: bool,
    ) -> None:
        self._on_screen = on_screen
        self._front, self._pattern, self._timeout = front, pattern, timeout
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout

    @property
    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    @contextlib.contextmanager
    def in_time(self) -> Iterator[None]:
        """Enforce the time limit on the block even if the host does not answer."""
        if self._timeout is None:
            yield
            return
        try:
            with patience(self._left):
                yield
        except HostSilent as error:
            raise WaitTimeout(f"The wait ran out after {self._timeout:g} s. {error}") from None

    def wait_for_start(self, run: Run) -> None:
        if is_automatic(run.state):  # The name still means the previous run.
            return
        with patience(None):
            while (plan := run.plan(min(POLL_SECONDS, self._left)))["state"] == "waiting":
                fail_if_held(run.endpoint, plan["goal"])
                if not self._left:
                    words = "its needs" if plan["steps"][:-1] else plan["goal"]["waitingFor"] or "its start"
                    raise WaitTimeout(f'"{run.name}" is still waiting for {words} after {self._timeout:g} s.')
        if plan["state"] != "started":
            raise SessionError(why_not_started(plan))

    def wait(self, runs: list[Run], report: Callable[[Run], None]) -> None:
        for run in runs:
            if self._pattern is None:
                self._wait_for_end(run)
            else:
                left = None if self._timeout is None else round(self._left, 1)
                Session(run).wait_for(self._pattern, left, screen=self._on_screen)
            report(run)
        failed = [run for run in runs if self._pattern is None and not Session(run).succeeded]
        if len(failed) > 1:
            names = some_of([run.name for run in failed], 20)
            raise SessionFailed(f"{len(failed)} of {len(runs)} did not succeed: {names}.", Session(failed[0]))
        for run in failed:
            check_exit(run, Session(run))
        for run in runs if self._pattern is None else ():
            if run.state["members"] and (stands := status.overall_status(run.state)).tone == "bad":
                raise SessionFailed(f'"{run.name}" came up, but now has {stands.detail}.', Session(run))

    def _wait_for_end(self, run: Run) -> None:
        # With no time limit and nobody to type, a run that asks would otherwise be waited for without end.
        nobody_can_type = self._front.is_unattended_kernel and self._timeout is None
        unattended = Unattended(run, ends_open_input=nobody_can_type and run.state["mode"] == "command")
        with patience(None):
            while not (run.is_final or run.wait(min(POLL_SECONDS, self._left))["exited"]):
                if not self._left:
                    raise still_running(run, self._timeout, Session(run))
                unattended.check()
