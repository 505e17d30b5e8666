"""Waiting for an agent: for a limited time, and no longer once the run wants an answer."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from typing import Any

from ...client.patience import patience
from ...client.run import MATCH_OVERLAP, Run
from ...client.transport import RECONNECT_SECONDS
from ...display import status
from ...wire.replies import Wire

POLL_SECONDS = 0.2  # The first interval between checks for a prompt.
MAX_POLL_SECONDS = 1
SETTLE_SECONDS = 1  # Time for a run with no readiness test to fail, or to ask its first question.


@dataclass(frozen=True)
class Outcome:
    run: Run
    shown: Run  # The run whose output matters: itself, or a need that is running or has failed.
    match: str | None = None
    asks: Wire | None = None  # The screen of `shown`, if that is waiting for input.
    is_late: bool = False


@dataclass
class Waiter:
    """Waits for a run to end, or sooner for a pattern, readiness or a prompt."""

    pattern: dict[str, Any] = field(default_factory=dict)
    until_ready: bool = False
    heeds_prompts: bool = True

    def until(self, run: Run, timeout: float) -> Outcome:
        began = time.monotonic()
        with patience(timeout, slack=RECONNECT_SECONDS):
            while True:
                waited = time.monotonic() - began
                pause = min(max(POLL_SECONDS, waited / 10), MAX_POLL_SECONDS, max(0, timeout - waited))
                run, needs = _progress(run, pause)
                if run.state["hasStarted"]:
                    if outcome := self._wait(run, pause):
                        return outcome
                elif run.exit:
                    return Outcome(run, next(iter(needs), run))
                for each in needs or [run] if self.heeds_prompts else ():
                    if screen := asking(each):
                        return Outcome(run, each, asks=screen)
                if time.monotonic() - began >= timeout:
                    return Outcome(run, next(iter(needs), run), is_late=True)

    def _wait(self, run: Run, pause: float) -> Outcome | None:
        reply = run.wait(pause, self.pattern)
        if reply["matched"] or reply["exited"]:
            return Outcome(run, run, match=reply["match"])
        if self.pattern:
            self.pattern["since"] = max(self.pattern["since"] or 0, reply["q"] - MATCH_OVERLAP) or None
        if self.until_ready:
            readiness = run.refresh().state["readiness"]
            is_settled = pause < POLL_SECONDS or status.seconds_of(run.state) >= SETTLE_SECONDS
            if readiness != "waiting" and (readiness or is_settled):
                return Outcome(run, run, asks=None if readiness else asking(run))
        return None


def _progress(run: Run, pause: float) -> tuple[Run, list[Run]]:
    """Return the plan's current run, and until that starts, its needs that are running or have failed."""
    if run.state["hasStarted"]:
        return run, []
    endpoint, plan = run.endpoint, run.plan(pause)
    if plan["state"] == "started":
        return Run(endpoint, plan["goal"]), []
    wanted = "running" if plan["state"] == "waiting" else "failed"
    keys = [step["runId"] for step in plan["steps"][:-1] if step["runId"] and step["state"] == wanted]
    needs = [Run(endpoint, endpoint.session(key)) for key in keys]
    return Run(endpoint, plan["goal"]), needs


def asking(run: Run) -> Wire | None:
    """The run's screen, if it is waiting for a line or for keys."""
    screen = run.screen(lines=1)
    if screen["readsKeys"]:
        screen = run.screen(lines=1, keys=1)
    return screen if screen["prompt"] or screen["waitsForKeys"] else None
