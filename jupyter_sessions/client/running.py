"""Starting a run and following it, through its needs, to its end or its readiness.

An interrupt stops what this call started, and only lets go of what it found running.
"""

from __future__ import annotations

import shlex
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from ..display import status
from ..display.job_tables import of_metrics
from ..display.options import DisplayOptions
from ..wire.errors import ApiError, SessionError
from ..wire.replies import Wire
from . import data, interrupts, leases
from .front_end import FrontEnd
from .info import info_of
from .interrupts import explain
from .lookup import Scope
from .options import RunOptions, Word, Work, display_options, refuse_unknown, run_body
from .output import last_lines
from .patience import patience
from .run import Run, fail_if_held
from .session import Session, SessionFailed, SessionTimeout, check_exit
from .transport import Endpoint

if TYPE_CHECKING:
    from .python.calls import Call

POLL_SECONDS = 1  # After this long with no change and no need running, say what the plan waits for.


class RunCall:
    """One `run` or `start`: build the request, send it, show its needs, and then show the run."""

    route, known_options = "actions/run", cast(type, RunOptions)

    def __init__(
        self, scope: Scope, front: FrontEnd, action: Work, args: Sequence[Word], options: RunOptions
    ) -> None:
        refuse_unknown(options, self.known_options)
        self._scope, self._front, self._options = scope, front, options
        self._call = python_call(action, args, options)
        if self._call or callable(action):
            action, args, options = None, (), {**options, "command": ""}
        self._body = run_body(scope, front, action, args, options)
        self._display = display_options(options)
        self._endpoint = scope.home
        self._plan: Wire = {}
        self._is_ours = False
        self._needs: dict[str, Run] = {}
        self._polled_at = 0.0
        self._said: set[str] = set()  # The actions whose joins have been announced.

    def go(self, *, to_the_end: bool) -> Session:
        self._body.setdefault("sameEnv", to_the_end and not self._front.is_attended)
        self._body["lines"] = self._front.first_lines(self._display) if to_the_end else None
        check = self._options.get("check", True)
        self._prepare()
        try:
            with interrupts.deferred():  # An interrupt here would leave us unsure whether a run started.
                self._ask()
            with patience(None):
                self._follow_needs(is_start=not to_the_end)
                if self._needs and self._plan["goal"]["watched"]:
                    self._front.leave_first_round(Run(self._endpoint, self._plan["goal"]), self._display)
                if failed_need := self._failed_need():
                    return Session(failed_need)
                run = self._handle_for(self._plan, adopted=not self._is_ours)
                note = "from an earlier run" if self._plan["reused"] else ""
                display = replace(self._display, from_start=self._is_ours, note=note)
                if to_the_end:
                    self._front.follow(run, display, self._unless_held if run.state["sweep"] else None)
                else:
                    follow_until_ready(self._front, run, display, check=check)
        except KeyboardInterrupt as interrupt:
            self._on_interrupt(interrupt)
            raise
        if to_the_end and self._body.get("metrics") and not (self._display.quiet or run.state["sweep"]):
            info = info_of(run)
            said = filter(None, [of_metrics(info["metrics"]), *info["notes"]])
            self._front.say(status.printable(" · ".join(said)))
        if to_the_end and check:
            check_exit(run, Session(run), lines_to_quote(self._front, display))
        return Session(run)

    def ask(self, **fields: object) -> Run:
        """Start or join the run with extra request fields, and return it at once, perhaps still pending."""
        self._body.update(fields)
        self._prepare()
        self._ask()
        return self._handle_for(self._plan["goal"], adopted=not self._is_ours)

    def _unless_held(self, state: Wire) -> bool:
        fail_if_held(self._endpoint, state)
        return False

    def _prepare(self) -> None:
        if (source := self._options.get("input")) is not None:
            self._body.update(data.upload(self._scope.home, source))
        if self._call and (sizes := self._call.send(self._scope.home, self._body)) and self._call.names:
            sent = (f"{name} ({status.size(sizes[name])})" for name in sorted(sizes, key=lambda x: -sizes[x]))
            self._front.say(f"Sent {', '.join(sent)}.")

    def _ask(self) -> None:
        """Join the run if another of the user's servers has it. Otherwise start or join it here."""
        others = [] if self._body["capture"] and not self._body["anyStreams"] else self._scope.others()
        for endpoint in others:
            try:
                self._post(endpoint, {**self._body, "adoptOnly": True})
                return
            except SessionError as error:
                if isinstance(error, ApiError) and error.code == "RUN_DIFFERS":
                    raise
        self._post(self._scope.home, self._body)

    def _post(self, endpoint: Endpoint, body: Wire) -> None:
        try:
            self._plan = endpoint.post(self.route, body)
        except ApiError as error:
            if error.code != "RUN_DIFFERS":
                raise
            offer = (
                "Use --replace (in Python, replace=True) to stop it and start this, or --name to run both."
            )
            raise error.reworded(f"{error.extra.get('conflict', error.message)} {offer}") from None
        self._endpoint, self._is_ours = endpoint, self._is_ours or not self._plan["adopted"]
        if not self._is_ours:
            self._say_joined(self._plan["goal"], self._plan["differs"])

    def _say_joined(self, state: Wire, differs: list[str]) -> None:
        if state["name"] in self._said:
            return
        self._said.add(state["name"])
        if not self._plan["reused"]:
            self._front.say(status.joined(state, differs, plain=self._display.plain))
        elif differs:
            self._front.say(f'"{state["name"]}" is from an earlier run. {status.difference(differs)}')

    def _handle_for(self, state: Wire, *, adopted: bool) -> Run:
        if self._body["lifetime"] == "leased" and not state["watched"]:
            leases.hold(self._endpoint, state)
        return Run(self._endpoint, state, adopted=adopted)

    def _follow_needs(self, *, is_start: bool) -> None:
        shown: set[str] = set()
        awaited = None
        while True:
            self._note_needs()
            needs = self._plan["steps"][:-1]
            if step := next((step for step in needs if step["runId"] and step["runId"] not in shown), None):
                shown.add(step["runId"])
                display = replace(self._display, expected_exit=0, from_start=not step["adopted"])
                if step["reused"]:
                    self._front.say(status.printable(f'"{step["actionId"]}" is up to date.'))
                    continue
                need, is_group = self._needs[step["runId"]], self._plan["goal"]["members"] == []
                if is_start and is_group and not (need.exit or need.state["readiness"] or len(shown) > 1):
                    hint = f'"{self._plan["name"]}" waits for "{need.name}" to end. A server needs `ready`.'
                    self._front.say(status.printable(hint))
                self._front.show_need(need, display, self._is_decided)
            elif self._plan["state"] != "waiting":
                return
            elif not self._poll_plan(POLL_SECONDS) and all(step["state"] != "running" for step in needs):
                fail_if_held(self._endpoint, self._plan["goal"])
                words = self._plan["goal"]["waitingFor"]
                if words not in (None, awaited):
                    awaited = words
                    self._front.say(status.printable(f'"{self._plan["name"]}" is waiting for {words}.'))

    def _failed_need(self) -> Run | None:
        """Raise if the action did not start. With `check=False`, return the need that failed instead."""
        if self._plan["state"] == "cancelled":
            raise SessionError(why_not_started(self._plan))
        if not (failure := self._plan["failure"]):
            return None
        if not (need := self._needs.get(failure.get("runId", ""))):
            raise ApiError.from_wire(failure)
        if not self._options.get("check", True):
            print(status.printable(failure["message"]), file=sys.stderr)
            return need
        quoted = last_lines(need, lines_to_quote(self._front, self._display))
        raise SessionFailed(failure["message"], Session(need), quoted)

    def _note_needs(self) -> None:
        *needs, goal = self._plan["steps"]
        for step in needs:
            if (key := step["runId"]) and key not in self._needs:
                state = self._endpoint.session(key)
                self._needs[key] = self._handle_for(state, adopted=step["adopted"])
                if step["adopted"] and not step["reused"]:
                    self._say_joined(state, step["differs"])
        if goal["adopted"]:  # Somebody else started it while it waited.
            self._is_ours = False
            self._say_joined(self._plan["goal"], goal["differs"])

    def _is_decided(self, need: Wire) -> bool:
        if time.monotonic() - self._polled_at > 0.1:
            self._poll_plan(wait=0)
            self._note_needs()
        steps = (step for step in self._plan["steps"] if step["runId"] == need["runId"])
        return self._plan["state"] != "waiting" or all(step["state"] != "running" for step in steps)

    def _poll_plan(self, wait: float) -> bool:
        """Fetch the plan, waiting up to `wait` for a change. True if it has changed."""
        self._polled_at, version = time.monotonic(), self._plan["version"]
        self._plan = self._endpoint.get(f"plans/{self._plan['planId']}", after=version, wait=wait)
        return bool(self._plan["version"] != version)

    def _on_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        if not self._plan:
            return
        name = self._plan["name"]
        if not self._is_ours or self._front.is_going_away():
            explain(interrupt, f'"{name}" goes on running.')
            return
        explain(interrupt, f'"{name}" was stopped.')
        try:
            plan = self._plan
            if plan["state"] == "waiting":
                plan = self._endpoint.call("DELETE", f"plans/{plan['planId']}")
            if "runId" in plan:
                self._front.stop(Run(self._endpoint, plan))
        except SessionError as error:
            explain(interrupt, f'"{name}" may still be running. {error}')
        except KeyboardInterrupt:
            pass  # The host finishes the stop by itself.


def python_call(action: object, args: Sequence[object], options: RunOptions) -> Call | None:
    if not callable(given := options.get("command") if action is None else action):
        return None
    from .python.calls import Call  # Only Python jobs pay for importing cloudpickle.

    return given if isinstance(given, Call) else Call(given, tuple(args))


def why_not_started(plan: Wire) -> str:
    if plan["failure"]:
        return str(plan["failure"]["message"])
    if plan["goal"]["endReason"] == "lost":
        return status.not_started(plan["goal"])
    moment = "while it waited for its needs" if plan["steps"][:-1] else "before it had started"
    return f'"{plan["name"]}" was stopped {moment}.'


def follow_until_ready(front: FrontEnd, run: Run, display: DisplayOptions, *, check: bool = True) -> None:
    """Show a service until it is ready, or any other run until it has started."""
    with patience(None):
        front.follow(run, display, lambda state: state["readiness"] != "waiting")
    if not check or run.state["readiness"] in (None, "ready"):
        return
    quoted = last_lines(run, lines_to_quote(front, display))
    if exit := run.exit:
        raise SessionFailed(exit.sentence(run.name, " before it was ready"), Session(run), quoted)
    stop = f"{front.prefix} stop {shlex.quote(run.name)}"
    message = f'"{run.name}" was not ready in time. It is still running: `{stop}`.'
    raise SessionTimeout(message, Session(run), quoted)


def lines_to_quote(front: FrontEnd, display: DisplayOptions) -> int:
    """How many last lines an error quotes: few if they are shown just above it, as is usual."""
    return 20 if display.quiet or front.is_unattended_kernel else 5
