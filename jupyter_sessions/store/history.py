"""What happened to each session, and why. It holds no command and no environment."""

from __future__ import annotations

import contextlib
import json
from collections import deque
from collections.abc import Callable, Iterator
from typing import cast

from ..wire.replies import Event
from ..wire.states import now_ms
from .disk import append, write_private
from .record import Record
from .store import Store

MAX_EVENTS = 10_000


class History:
    def __init__(self, store: Store) -> None:
        self.emit: Callable[[Event], object] = lambda event: None
        self._store = store
        self._path = store.paths.data / "history.jsonl"
        self._events: deque[Event] = deque(maxlen=MAX_EVENTS)
        try:
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
        except OSError as error:
            lines = []
            store.report(f"Could not read {self._path}: {error.strerror}. Earlier events are not shown.")
        self._lines = len(lines)
        for line in filter(None, lines[-2 * MAX_EVENTS :]):
            with contextlib.suppress(ValueError, RecursionError):  # A crash or a full disk cuts a line.
                if isinstance(event := json.loads(line), dict):
                    self._events.append(cast(Event, event))

    def add(self, kind: str, record: Record, reason: str) -> None:
        if record.job_of:  # A sweep's jobs would crowd out all else, and its rows record them.
            return
        request = record.request
        event: Event = {
            "at": now_ms(),
            "event": kind,
            "reason": reason,
            "sessionId": record.session_id,
            "runId": record.run_id,
            "name": request.name or "",
            "actionId": request.purpose.action_id,
            "cwd": request.cwd,
            "project": request.project or request.cwd,
        }
        if kind == "exited" and (exit := record.last_exit):
            event.update({"exitCode": exit.code, "signal": exit.signal, "endReason": exit.reason})
        self._events.append(event)
        self._lines += 1
        if self._lines > 2 * MAX_EVENTS:
            self._lines, kept = len(self._events), list(self._events)
            self._store.later(lambda: write_private(self._path, "".join(map(_line, kept))))
        else:
            self._store.later(lambda: append(self._path, _line(event).encode()))
        self.emit(event)

    def set_aside(self) -> list[Event]:
        """The last event of each run whose record is damaged. It is all that is known of that run."""
        keys = {path.name for path in self._store.aside("").glob("*")}
        events = (each for each in self._events if each.get("runId") in keys and each["name"]) if keys else ()
        return list({each["runId"]: each for each in events}.values())

    def newest_first(self) -> Iterator[Event]:
        return reversed(self._events)


def _line(event: Event) -> str:
    return "\n" + json.dumps(event)  # Leading, so that a cut line cannot spoil the next one.
