"""Starting a run and following it, through its needs, to its end or its readiness.

An interrupt stops what this call started, and only lets go of what it found running.
"""

from __future__ import annotations

import contextlib
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..display import status
from ..display.options import DisplayOptions
from ..model.errors import ApiError, SessionError
from . import leases
from .errors import SessionFailed, SessionTimeout
from .front_end import FrontEnd
from .lookup import Scope
from .options import RunOptions, Word, display_options, run_body
from .session import Session
from .transport import Endpoint, Wire, refusal


class RunCall:
    def __init__(
        self, scope: Scope, front: FrontEnd, action: str | None, args: Sequence[Word], options: RunOptions
    ) -> None:
        self._scope, self._front, self._options = scope, front, options
        self._body = run_body(scope, front, action, args, options)
        self._look = display_options(options)
        self._endpoint = scope.home
        self._plan: Wire = {}
        self._is_ours = False
        self._needs: dict[str, Session] = {}
        self._looked_at = 0.0

    def go(self, *, to_the_end: bool) -> Session:
        try:
            with _interrupt_deferred():  # Or we could not tell whether there is a run to stop.
                self._ask()
            if failed_need := self._follow_needs():
                return failed_need
            session = self._take(self._plan)
            note = "from an earlier run" if self._plan["reused"] else ""
            look = replace(self._look, from_start=self._is_ours, note=note)
            if to_the_end:
                self._front.follow(session, look)
            else:
                follow_until_ready(self._front, session, look, check=self._options.get("check", True))
        except KeyboardInterrupt as interrupt:
            self._on_interrupt(interrupt)
            raise
        if to_the_end and self._options.get("check", True):
            session._check(look.expected_exit, lines_to_quote(self._front, look))
        return session

    def _ask(self) -> None:
        for endpoint in self._scope.others():
            try:
                self._post(endpoint, {**self._body, "adoptOnly": True})
                return
            except SessionError as error:
                if isinstance(error, ApiError) and error.code == "RUN_DIFFERS":
                    raise
        self._post(self._scope.home, self._body)

    def _post(self, endpoint: Endpoint, body: Wire) -> None:
        try:
            self._plan = endpoint.post("actions/run", body)
        except ApiError as error:
            if error.code != "RUN_DIFFERS":
                raise
            offer = (
                "Use --replace (in Python, replace=True) to stop it and start this, or --name to run both."
            )
            message = f"{error.message.partition('. Stop it first')[0]}. {offer}"
            raise error.reworded(message) from None
        self._endpoint, self._is_ours = endpoint, self._is_ours or not self._plan["adopted"]

    def _take(self, state: Wire) -> Session:
        if self._body["lifetime"] == "leased":
            leases.hold(self._endpoint, state)
        return Session(self._endpoint, state)

    def _follow_needs(self) -> Session | None:
        """The need that failed, if failures are not to be raised."""
        shown: set[str] = set()
        while True:
            self._note_needs()
            for step in self._plan["steps"][:-1]:
                if (key := step["runId"]) and key not in shown:
                    shown.add(key)
                    look = replace(self._look, expected_exit=0, from_start=not step["adopted"])
                    self._front.accompany(self._needs[key], look, self._is_decided)
                    break
            else:
                if self._plan["state"] != "waiting":
                    break
                self._look_at_plan(wait=5)
        if self._plan["state"] == "cancelled":
            raise SessionError(f'"{self._plan["name"]}" was stopped while it waited for its needs.')
        if failure := self._plan["failure"]:
            if not (need := self._needs.get(failure.get("runId", ""))):
                raise refusal(400, failure)
            if not self._options.get("check", True):
                print(status.printable(failure["message"]), file=sys.stderr)
                return need
            last_lines = need._last_lines(lines_to_quote(self._front, self._look))
            raise SessionFailed(failure["message"], need, last_lines)
        return None

    def _note_needs(self) -> None:
        for step in self._plan["steps"][:-1]:
            if (key := step["runId"]) and key not in self._needs:
                self._needs[key] = self._take(self._endpoint.get(f"{key}/screen", lines=0)["session"])

    def _is_decided(self, need: Wire) -> bool:
        if time.monotonic() - self._looked_at > 0.1:
            self._look_at_plan(wait=0)
            self._note_needs()
        steps = (step for step in self._plan["steps"] if step["runId"] == need["runId"])
        return self._plan["state"] != "waiting" or all(step["state"] != "running" for step in steps)

    def _look_at_plan(self, wait: float) -> None:
        self._looked_at = time.monotonic()
        try:
            self._plan = self._endpoint.get(
                f"plans/{self._plan['planId']}", after=self._plan["version"], wait=wait
            )
        except ApiError as error:
            if error.code != "PLAN_NOT_FOUND":
                raise
            # The host restarted. It keeps what this call had got done.
            self._post(self._endpoint, self._body)

    def _on_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        if not self._plan or self._front.is_going_away():
            return
        name = self._plan["name"]
        if not self._is_ours:
            explain(interrupt, f'"{name}" goes on running.')
            return
        explain(interrupt, f'"{name}" was stopped.')
        try:
            plan = self._plan
            if plan["state"] == "waiting":
                plan = self._endpoint.call("DELETE", f"plans/{plan['planId']}")
            if "runId" in plan:
                self._front.stop(Session(self._endpoint, plan))
        except SessionError as error:
            explain(interrupt, f'"{name}" may still be running. {error}')
        except KeyboardInterrupt:
            pass  # The host carries a stop through.


def follow_until_ready(
    front: FrontEnd, session: Session, look: DisplayOptions, *, check: bool = True
) -> None:
    """A run that is no service is ready once it has started."""
    front.follow(session, look, lambda state: state["readiness"] != "waiting")
    state = session._state
    exit = status.exit_of(state)
    if not check or state["readiness"] in (None, "ready"):
        return
    last_lines = session._last_lines(lines_to_quote(front, look))
    if exit is not None:
        raise SessionFailed(f'"{session.name}" {exit.summary} before it was ready.', session, last_lines)
    stop = f"{front.prefix} stop {shlex.quote(session.name)}"
    raise SessionTimeout(
        f'"{session.name}" was not ready in time. It is still running: `{stop}`.', session, last_lines
    )


def lines_to_quote(front: FrontEnd, look: DisplayOptions) -> int:
    """Few if they stand just above the error. nbclient's report has the error alone."""
    return 20 if look.quiet or front.is_unattended_kernel else 5


def explain(interrupt: KeyboardInterrupt, outcome: str) -> None:
    """IPython then shows this sentence in place of a traceback."""
    interrupt.args = (outcome,)
    vars(interrupt)["_render_traceback_"] = lambda: [f"KeyboardInterrupt: {outcome}"]


@contextlib.contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """The first interrupt waits for the block's end. A second does not."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or handler is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, handler))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, handler) is handler:
            raise KeyboardInterrupt
