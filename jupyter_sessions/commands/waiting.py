"""The `wait` verb: several sessions within one time limit."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable

from ..client.errors import PlanTimeout, SessionFailed, SessionTimeout
from ..client.front_end import FrontEnd
from ..client.prompts import Unattended
from ..client.session import Session
from ..client.transport import Endpoint, Wire
from ..model.errors import SessionError

LOOK_SECONDS = 1  # Between looks at whether it is waiting for input.


class Waiter:
    def __init__(self, front: FrontEnd, pattern: str | re.Pattern[str] | None, timeout: float | None) -> None:
        self._front, self._pattern, self._timeout = front, pattern, timeout
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout

    @property
    def _left(self) -> float:
        return max(0, self._deadline - time.monotonic())

    def wait_for_plan(self, endpoint: Endpoint, plan: Wire) -> None:
        while plan["state"] == "waiting":
            if not self._left:
                raise PlanTimeout(
                    f'"{plan["name"]}" is still waiting for its needs after {self._timeout:g} s.'
                )
            plan = endpoint.get(f"plans/{plan['planId']}", after=plan["version"], wait=min(30, self._left))
        if plan["state"] != "started":
            raise SessionError((plan["failure"] or {}).get("message") or f'"{plan["name"]}" was stopped.')

    def wait(self, sessions: list[Session], report: Callable[[Session], None]) -> None:
        for session in sessions:
            if self._pattern is None:
                self._wait_for_end(session)
            else:
                session.wait_for(self._pattern, None if self._timeout is None else round(self._left, 1))
            report(session)
        failed = [session for session in sessions if self._pattern is None and not session.succeeded]
        if len(failed) > 1:
            names = ", ".join(session.name for session in failed)
            raise SessionFailed(f"{len(failed)} of {len(sessions)} did not succeed: {names}.", failed[0])
        for session in failed:
            session._check()

    def _wait_for_end(self, session: Session) -> None:
        # With no time limit and nobody to type, a run that asks would otherwise be waited for without end.
        is_hopeless = self._front.is_unattended_kernel and self._timeout is None
        nobody = Unattended(session, ends_open_input=is_hopeless and session._state["mode"] == "command")
        while not session._wait({}, min(LOOK_SECONDS, self._left))["exited"]:
            if not self._left:
                message = f'"{session.name}" is still running after {self._timeout:g} s.'
                raise SessionTimeout(message, session, session._last_lines())
            nobody.check()
