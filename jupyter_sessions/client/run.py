"""The client's internal handle on a run: its host, its last known state, and the calls on it."""

from __future__ import annotations

import contextlib
import glob
import os
import secrets
import threading
import time
from collections.abc import Iterator, Sequence, Sized
from concurrent.futures import Future

from .. import hooks
from ..display import status
from ..wire.errors import ApiError, SessionError
from ..wire.limits import parts_of
from ..wire.replies import Wire
from ..wire.states import Exit
from . import leases, patience
from .environment import for_commands
from .errors import NoAnswer, NotRead
from .transport import Endpoint

ERASED = "It was erased before its result had been read."
HELD_SECONDS = 1  # How often a wait asks whether its sweep is held.
MATCH_OVERLAP = 65536  # How much output the next slice of a wait searches again.

# The `q` of each run's last input. Global, since `%session send` and `wait` each make their own Run.
_sent_at: dict[str, int] = {}


def fail_if_held(endpoint: Endpoint, state: Wire) -> None:
    """Raise if this is held or waits for a held sweep, after one more look, and nobody can see that."""
    if state["label"]["word"] == "held" and not (state["sweep"] or hooks.front_end().is_attended):
        raise SessionError(status.printable(f'"{state["name"]}" is held: {state["label"]["detail"]}.'))
    may_be_held = state["phase"] == "pending" or (state["sweep"] and state["sweep"]["held"])
    if (
        may_be_held
        and not hooks.front_end().is_attended
        and (key := endpoint.session(state["runId"])["heldBy"])
    ):
        sweep = endpoint.get(f"host/sweeps/{key}")
        if sweep["sweep"]["held"]:
            raise SessionError(status.printable(f'"{sweep["name"]}" cannot go on. {status.why_held(sweep)}'))


class Run:
    def __init__(self, endpoint: Endpoint, state: Wire, *, adopted: bool = False) -> None:
        self.endpoint, self.state, self.adopted = endpoint, state, adopted
        self.is_pinned = False  # Unless pinned, the handle follows a job to its latest attempt.
        self._seen_exit: Exit | None = None
        self._lock = threading.Lock()
        self._typists: list[Future[None]] = []
        self._client_id, self._seq = secrets.token_hex(8), 0

    def __reduce__(self) -> tuple[object, ...]:
        return Run, (self.endpoint, self.state), {"adopted": self.adopted, "is_pinned": self.is_pinned}

    @property
    def id(self) -> str:
        return str(self.state["runId"])

    @property
    def name(self) -> str:
        return str(self.state["name"])

    @property
    def exit(self) -> Exit | None:
        """The run's exit as last known, without asking the host."""
        return status.exit_of(self.state)

    @property
    def is_final(self) -> bool:
        """Whether the state can no longer change. An ended shell is not final, since it can be restarted."""
        return bool(self.state["status"] == "exited" and self.state["mode"] == "command")

    # Looking

    def refresh(self) -> Run:
        self._refresh()
        while (following := self.state["continuedBy"]) and not self.is_pinned:
            self.state, self._seen_exit = self.endpoint.session(following), None
        return self

    def _refresh(self) -> None:
        if not self.is_final:
            with unless_gone():
                self.details()
                return
            if self.exit is None:  # Only a run that has ended can be erased.
                exit = self._seen_exit or Exit.lost(ERASED)
                self.state = {**self.state, **exit.to_wire(), "status": "exited", "phase": "ended"}

    def note_exit(self, ending: Wire) -> None:
        """Remember an exit seen in a frame or a wait, in case the run is erased before the next refresh."""
        if ending.get("endReason"):
            self._seen_exit = Exit.from_wire(ending)

    def details(self, *, usage: bool = False) -> Wire:
        details: Wire = self.endpoint.get(f"sessions/{self.id}", usage=int(usage))
        self._note(details)
        return details

    def screen(self, **query: object) -> Wire:
        screen: Wire = self.endpoint.get(f"{self.id}/screen", **query)
        self._note(screen["session"])
        return screen

    def plan(self, wait: float) -> Wire:
        """The run with its needs. If it has yet to start, this first waits up to `wait` for a change."""
        plan: Wire = self.endpoint.get(f"plans/{self.id}")
        if plan["state"] == "waiting":
            plan = self.endpoint.get(f"plans/{self.id}", after=plan["version"], wait=wait)
        return plan

    def visible_text(self) -> str:
        return str(self.endpoint.get(f"{self.id}/visible")["text"])

    def _note(self, state: Wire) -> None:
        if state["runId"] == self.id and not self.is_final:  # Another thread may know more by now.
            self.state = state

    def wait(self, timeout: float | None, pattern: Wire | None = None) -> Wire:
        """Wait for the end or for a pattern, which must follow the last input unless it has a `since`."""
        body = {"since": self.last_input, **pattern} if pattern else {}
        # In slices, so that a host's restart does not start the time again and no proxy sees us as dead.
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = 30 if deadline is None else min(30, max(0, deadline - time.monotonic()))
            if may_be_held := self.state["sweep"] or self.state["jobOf"] or not self.state["hasStarted"]:
                left = min(left, HELD_SECONDS)
            reply: Wire = self.endpoint.post(f"{self.id}/wait", {**body, "timeout": left})
            self.note_exit(reply)
            if reply["exited"] and not reply["matched"] and self._has_moved_on():
                body = {**body, "since": None} if body else {}
                continue
            if reply["timedOut"] and may_be_held:
                fail_if_held(self.endpoint, self.refresh().state)
            if not reply["timedOut"] or (deadline is not None and time.monotonic() >= deadline):
                return reply
            if body:  # Only a match that was cut by the end of the last slice needs what came before.
                body = {**body, "since": max(body["since"] or 0, reply["q"] - MATCH_OVERLAP) or None}

    def _has_moved_on(self) -> bool:
        """Follow a job to its next attempt, or a watch to its next run. True if the run id changed."""
        key = self.id
        return any(self.state[name] for name in ("queue", "jobOf", "watched")) and self.refresh().id != key

    def is_replaced(self) -> bool:
        with unless_gone():
            return self.exit is not None and bool(self.details()["replacedBy"] or self.successor())
        return False

    def successor(self) -> Wire | None:
        """The later run that now has this one's session id and name."""
        with unless_gone():
            listed = self.endpoint.session(self.state["sessionId"])
            if listed["createdAt"] > self.state["createdAt"] and listed["name"] == self.name:
                return listed
        return None

    def next_in_watch(self, wait: float) -> Run | None:
        """The watch's next run, or this one if there is none after `wait`. None if the watch is over."""
        listed = self.endpoint.get("sessions", cwd=self.state["cwd"], name=glob.escape(self.name))["sessions"]
        key, since = self.state["sessionId"], self.state["createdAt"]
        others = (each for each in listed if each["sessionId"] == key and each["runId"] != self.id)
        later = [each for each in others if each["createdAt"] >= since]
        if ran := [each for each in later if each["hasStarted"] or each["phase"] == "ended"]:
            return Run(self.endpoint, ran[-1])
        for waiting in later[-1:]:
            Run(self.endpoint, waiting).plan(wait)
        return self if later else None

    # Typing

    @property
    def last_input(self) -> int | None:
        """The q from just before the last `send`."""
        return _sent_at.get(self.id)

    def recall_send(self) -> None:
        """Fetch `last_input` from the host, for when another process did the `send`."""
        if (q := self.details()["inputQ"]) is not None:
            _sent_at[self.id] = q

    def send(self, text: str, *, enter: bool = True) -> None:
        end = ("\r" if self.state["tty"] else "\n") if enter else ""
        if (q := self.type(text + end)) is not None:
            _sent_at[self.id] = q

    def press(self, keys: Sequence[str]) -> None:
        if (q := self._deliver("keys", [list(keys)])) is not None:
            _sent_at[self.id] = q

    def type(self, text: str) -> int | None:
        return self._deliver("input", parts_of(text))

    def feed(self, data: bytes) -> str | None:
        """Send bytes to a captured run; empty bytes close its input. Returns the reason if that failed."""
        with self._typing():
            self._seq += 1
            query = {"end": int(not data), "clientId": self._client_id, "seq": self._seq}
            reason: str | None = self.endpoint.put(f"{self.id}/stdin", data, **query).get("reason")
        return reason

    def _deliver(self, kind: str, parts: Sequence[Sized]) -> int | None:
        """Send the parts in order, and return the `q` from just before the first."""
        q, handed_over = None, 0
        try:
            with self._typing():
                for part in parts:
                    self._seq += 1
                    handed_over += len(part)
                    body = {kind: part, "clientId": self._client_id, "seq": self._seq}
                    reply = self.endpoint.post(f"{self.id}/{kind}", body)
                    if not reply["delivered"]:
                        raise SessionError(f'The input did not reach "{self.name}": {reply["reason"]}.')
                    q = reply["q"] if q is None and not reply["duplicate"] else q
        except NoAnswer:
            raise NotRead(self.name, handed_over, sum(map(len, parts))) from None
        return q

    @contextlib.contextmanager
    def _typing(self) -> Iterator[None]:
        """Let one caller type at a time, in order of arrival."""
        turn: Future[None] = Future()
        with self._lock:
            self._typists.append(turn)
            if len(self._typists) == 1:
                turn.set_result(None)
        try:
            patience.until_done(turn)
            yield
        finally:
            with self._lock:
                self._typists.remove(turn)
                if turn.done() and self._typists:
                    self._typists[0].set_result(None)

    # Ending it, and running it again

    def stop(self, grace: float | None = None, *, daemons: bool = False) -> None:
        """Stop the run. If the host has rerun it automatically, stop that run and switch to it."""
        self._has_moved_on()
        self.state = self.endpoint.post(f"{self.id}/stop", {"grace": grace, "daemons": daemons})
        if (
            not self.state["listed"]
            and (successor := self.successor())
            and (successor["failures"] or successor["watched"])
        ):
            self.state = successor
            self.stop(grace, daemons=daemons)

    def close(self, *, purge: bool = False) -> None:
        _sent_at.pop(self.id, None)
        with unless_gone():
            # Stop first, to reach an automatic rerun, and to learn the final state before a purge.
            if purge or self.state["mode"] == "command":
                self.stop()
            self.endpoint.call("DELETE", self.id, query={"purge": int(purge)})

    def restart(self) -> None:
        """Like `run_again`, but wait for its needs. A job is left in its queue."""
        self.run_again()
        if self.state["hasStarted"] or self.state["queue"]:
            return
        with patience.patience(None):
            while (plan := self.plan(leases.CHECK_SECONDS))["state"] == "waiting":
                for step in plan["steps"] if leases.holds(self.state) else ():
                    if step["runId"]:
                        leases.hold(self.endpoint, self.endpoint.session(step["runId"]))
        self.state = plan["goal"]
        if plan["state"] != "started":
            raise SessionError(status.not_started(self.state))

    def run_again(self, *, any_env: bool = False) -> None:
        """Replace a shell, or run a command again. Raises ENV_UNKNOWN if variables that it had are gone."""
        _sent_at.pop(self.id, None)
        if self.state["mode"] != "command":
            self._start_anew("restart", {})
            return
        ours = for_commands(os.environ, has_keyboard=True) if self.endpoint.paths else None
        self._start_anew("rerun", {"anyEnv": any_env, "baseEnv": ours, "leased": leases.holds(self.state)})

    def _start_anew(self, route: str, body: Wire) -> None:
        body = {**body, "requestId": secrets.token_hex(8)}
        self.state = self.endpoint.post(f"{self.id}/{route}", body)
        self.adopted = self.state.get("adopted", False)


def is_automatic(state: Wire) -> bool:
    """Whether it is a back-off or a waiting watch. A job's next attempt is neither."""
    return bool((state["failures"] and not (state["queue"] or state["jobOf"])) or state["awaitsChange"])


@contextlib.contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code != "SESSION_NOT_FOUND":
            raise
