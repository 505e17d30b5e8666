"""The handle on a session."""

from __future__ import annotations

import contextlib
import re
import secrets
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..display import status
from ..model.errors import ApiError, SessionError
from ..model.limits import parts_of
from ..output.plain import PlainText, whole_lines
from . import front_end
from .errors import SessionFailed, SessionTimeout
from .results import TurnResult
from .transport import Endpoint, Wire

if TYPE_CHECKING:
    from ipywidgets import Widget

MAX_QUOTED_CHARS = 2000

# By run, not by handle: `%session send` and `%session wait` each make their own.
_sent_at: dict[str, int] = {}


class Session:
    """A run of a command, or a shell. Its properties are current each time they are read.

    Get one from `run`, `start`, `shell` or `get`. It may be used from any thread.
    """

    def __init__(self, endpoint: Endpoint, state: Wire) -> None:
        self._endpoint, self._state = endpoint, state
        self._typing = threading.Lock()
        self._client_id, self._seq = secrets.token_hex(8), 0

    def __repr__(self) -> str:
        with contextlib.suppress(SessionError):
            self._refresh()
        state = status.status_of(self._state)
        return f"<Session {self.name!r}: {', '.join(filter(None, [state.word, state.detail]))}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and other.id == self.id and other._endpoint == self._endpoint

    def __hash__(self) -> int:
        return hash(self.id)

    def __reduce__(self) -> tuple[type[Session], tuple[Endpoint, Wire]]:
        return Session, (self._endpoint, self._state)

    @property
    def id(self) -> str:
        """It stays the same across `restart`."""
        return str(self._state["sessionId"])

    @property
    def run_id(self) -> str:
        """The id of this run, which is never used again."""
        return str(self._state["runId"])

    @property
    def name(self) -> str:
        return str(self._state["name"])

    @property
    def status(self) -> str:
        """Either "running" or "exited"."""
        return str(self._refresh()["status"])

    @property
    def succeeded(self) -> bool:
        """Whether it exited by itself with code 0. A run that was stopped or timed out did not."""
        exit = status.exit_of(self._refresh())
        return exit is not None and exit.succeeded

    @property
    def exit_code(self) -> int | None:
        """None while it runs, after a signal, and if the status is unknown."""
        exit = status.exit_of(self._refresh())
        return exit.code if exit else None

    @property
    def signal(self) -> int | None:
        """The number of the signal that ended it."""
        exit = status.exit_of(self._refresh())
        return exit.signal if exit else None

    @property
    def end_reason(self) -> str | None:
        """One of "exited", "stopped", "timeout" and "lost". None while it runs."""
        exit = status.exit_of(self._refresh())
        return str(exit.reason) if exit else None

    @property
    def pid(self) -> int | None:
        """None once it has ended."""
        pid: int | None = self._details()["pid"] if self.status == "running" else None
        return pid

    @property
    def url(self) -> str | None:
        """Where it serves: the first local URL that it printed, or else the port on which it got ready."""
        return next(iter(self._refresh()["urls"]), None)

    @property
    def remote(self) -> dict[str, Any] | None:
        """For a run on a target: its "state" (such as "queued"), a "detail", and under Slurm its "jobId"."""
        remote: Wire | None = self._refresh()["remote"]
        return remote and dict(remote)

    @property
    def duration(self) -> float:
        """Seconds from its start to its end, or to now."""
        return status.seconds_of(self._refresh())

    def wait(self, timeout: float | None = None, *, check: bool = False) -> Session:
        """Wait for its end. Raises SessionTimeout, and with `check`, SessionFailed unless it succeeded."""
        if self._wait({}, timeout)["timedOut"]:
            raise SessionTimeout(
                f'"{self.name}" is still running after {timeout:g} s.', self, self._last_lines()
            )
        if check:
            self._check()
        return self

    def wait_for(self, text: str | re.Pattern[str], timeout: float | None = None) -> str:
        """Wait until it prints the text or the compiled pattern, and return what matched.

        After a `send`, only what followed counts. Raises SessionTimeout, or SessionFailed if it ends first.
        """
        if isinstance(text, str):
            wanted, pattern = text, {"text": text}
        else:
            flags = "".join(letter for letter in "aisx" if text.flags & getattr(re, letter.upper()))
            wanted, pattern = text.pattern, {"regex": f"(?{flags}){text.pattern}" if flags else text.pattern}
        since = _sent_at.get(self.run_id)
        reply = self._wait({**pattern, "since": since}, timeout)
        wanted = f'"{wanted}"' if since is None else f'"{wanted}" after its last input'
        if reply["matched"]:
            return str(reply["match"])
        if exit := status.exit_of(reply):
            message = f'"{self.name}" {exit.summary} before it printed {wanted}.'
            raise SessionFailed(message, self, self._last_lines())
        raise SessionTimeout(
            f'"{self.name}" did not print {wanted} in {timeout:g} s.', self, self._last_lines()
        )

    def send(self, text: str, *, enter: bool = True) -> None:
        """Type the text, and Enter. It returns once the process has room for it all."""
        end = ("\r" if self._state["tty"] else "\n") if enter else ""
        if (q := self._type(text + end)) is not None:
            _sent_at[self.run_id] = q

    def exec(self, command: str, *, timeout: float | None = None, check: bool = True) -> TurnResult:
        """Run a command in this shell, where `cd` and variables carry over. Raises SessionFailed."""
        from .shells import take_turn

        return take_turn(front_end.current(), self, command, None, timeout=timeout, check=check)

    def output(self, lines: int | None = None, *, raw: bool = False) -> str:
        """The log, or its last lines, as text. With `raw`, with its escape sequences."""
        return b"".join(self._download(lines, raw=raw)).decode(errors="replace")

    def follow(self) -> Iterator[str]:
        """Yield each line from the start as it is printed, without its ending, until the session ends."""
        return (line.removesuffix("\n") for line in whole_lines(self._stream(0)))

    def stop(self, grace: float | None = None) -> Session:
        """Ctrl-C, then after `grace` seconds SIGTERM and SIGKILL. It returns once every process is gone.

        If the host has run it again after a failure, that run is stopped, and this handle stands for it.
        """
        self._state = self._endpoint.post(f"{self.run_id}/stop", {"grace": grace})
        return self.stop(grace) if self._move_to_successor() else self

    def restart(self) -> Session:
        """A new shell; or for a command, a stop and a new run, which this handle then stands for."""
        if self._state["mode"] == "command":
            self._state = self._endpoint.post(f"{self.run_id}/rerun", {"reread": True}, repeatable=False)
        else:
            self._state = self._endpoint.post(f"{self.run_id}/restart", repeatable=False)
            _sent_at.pop(self.run_id, None)
        return self

    def close(self, *, purge: bool = False) -> None:
        """Stop it and take it off the list. `purge` erases its log too. It is harmless a second time."""
        _sent_at.pop(self.run_id, None)
        with _unless_gone():
            # For the run that followed a failure, and for the last state, which a purge erases.
            if purge or self._state["mode"] == "command":
                self.stop()
            self._endpoint.call("DELETE", self.run_id, query={"purge": int(purge)})

    def widget(self) -> Widget:
        """An ipywidget with its live output, an input line, Stop and Run again. Close it when done."""
        widget: Widget = front_end.notebook_part("widget").SessionWidget(self)
        return widget

    # For this package's other parts

    def _recall_send(self) -> None:
        """For `wait_for`, when another process has done the `send`."""
        if (q := self._details().get("inputQ")) is not None:
            _sent_at[self.run_id] = q

    def _twin(self) -> Session:
        """A handle that stays on this run when ours is restarted."""
        return Session(self._endpoint, self._state)

    def _move_to_successor(self) -> bool:
        """To the run that `restart = "on-failure"` has put in this one's place, if there is one."""
        successor = None if self._state["listed"] else self._successor()
        if successor and successor.get("failures"):
            self._state = successor
            return True
        return False

    def _successor(self) -> Wire | None:
        """The later run that now has this one's id and name."""
        with _unless_gone():
            listed: Wire = self._endpoint.get(f"sessions/{self.id}")
            if listed["createdAt"] > self._state["createdAt"] and listed["name"] == self.name:
                return listed
        return None

    def _refresh(self) -> Wire:
        if self._state["status"] == "running" or self._state["mode"] != "command":
            with _unless_gone():
                self._screen(lines=0)
        return self._state

    def _screen(self, **query: object) -> Wire:
        screen: Wire = self._endpoint.get(f"{self.run_id}/screen", **query)
        known, fresh = self._state, screen["session"]
        has_ended = known["status"] == "exited" and known["mode"] == "command"
        if fresh["runId"] == known["runId"] and not has_ended:  # Another thread may know more by now.
            self._state = fresh
        return screen

    def _details(self) -> Wire:
        details: Wire = self._endpoint.get(f"sessions/{self.run_id}")
        return details

    def _download(self, lines: int | None, *, raw: bool = False) -> Iterator[bytes]:
        query = {"lines": lines, "format": "raw" if raw else "text"}
        with self._endpoint.open("GET", f"{self.run_id}/output", query=query) as response:
            yield from iter(lambda: response.read(256 * 1024), b"")

    def _stream(self, q: int) -> Iterator[str]:
        """Plain text from `q` on, until the end."""
        from .stream import Stream

        plain = PlainText()
        with Stream(self._endpoint) as stream:
            stream.attach(self.run_id, q=q, readOnly=True)
            while True:
                frame = stream.receive() or {}
                if frame.get("code") == "SESSION_NOT_FOUND":  # It has left the list, but its log is kept.
                    with self._endpoint.open("GET", f"{self.run_id}/output", query={"since": q}) as response:
                        yield response.read().decode(errors="replace")
                q = frame.get("q", q)
                yield plain.feed((frame.get("d") or frame.get("history") or "").encode())
                if frame.get("fatal") or (frame.get("endReason") and self.status == "exited"):
                    return

    def _wait(self, body: Wire, timeout: float | None) -> Wire:
        # In slices, so that a host's restart does not start the time again and no proxy sees us as dead.
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            left = 30 if deadline is None else min(30, max(0, deadline - time.monotonic()))
            reply: Wire = self._endpoint.post(f"{self.run_id}/wait", {**body, "timeout": left})
            if not reply["timedOut"] or (deadline is not None and time.monotonic() >= deadline):
                return reply
            if body:  # Only a match that was cut by the end of the last slice needs what came before.
                body = {**body, "since": max(body["since"] or 0, reply["q"] - 65536) or None}

    def _type(self, text: str) -> int | None:
        """The q from just before the input."""
        q = None
        with self._typing:
            for part in parts_of(text):
                self._seq += 1
                body = {"input": part, "clientId": self._client_id, "seq": self._seq}
                reply = self._endpoint.post(f"{self.run_id}/input", body)
                if not reply["delivered"]:
                    raise SessionError(f'The input did not reach "{self.name}": {reply["reason"]}.')
                q = reply["q"] if q is None and not reply["duplicate"] else q
        return q

    def _check(self, expected_exit: int = 0, lines: int = 10) -> None:
        exit = status.exit_of(self._refresh())
        if exit is not None and (exit.reason != "exited" or exit.code != expected_exit):
            expected = f", where {expected_exit} was expected" if expected_exit else ""
            raise SessionFailed(f'"{self.name}" {exit.summary}{expected}.', self, self._last_lines(lines))

    def _last_lines(self, count: int = 10) -> str:
        with _unless_gone():
            return self.output(count)[-MAX_QUOTED_CHARS:]
        return ""


@contextlib.contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.code != "SESSION_NOT_FOUND":
            raise
