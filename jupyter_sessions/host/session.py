"""A run as its host has it: its record, its log, its process and its views.

Its phase is in its record, and changes only through `advance`. `q` is the log's end plus the number of marks.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol

from ..output.echoes import Sent
from ..output.log import LogReader
from ..output.queries import is_focus_report
from ..output.reading import Extent
from ..output.screen import NO_WRAP
from ..store.record import Mark, Record
from ..tasks import Changes
from ..wire import statuses
from ..wire.errors import ApiError, not_running
from ..wire.limits import MAX_INPUT_BYTES
from ..wire.service import Readiness
from ..wire.states import Exit, Mode, Phase, Result, now_ms
from . import lifecycle, rules
from .backends.base import Ack, Health, Process
from .lifecycle import Event
from .scanner import Scanner
from .screens import Screens

# Ctrl-C and Ctrl-D still reach the terminal of a command whose standard input is at end of file.
_ALWAYS_TYPED = ("\x03", "\x04")
HOT_BYTES, HOT_MS = 8 * 1024 * 1024, 60_000
FAILURE_TAIL_BYTES = 2048  # How much of a failed run's last output is searched for a cause.
MAX_SIZES = 200  # A dragged edge makes dozens. Older output is rendered at the oldest size that is kept.


class Viewer(Protocol):
    """A view, as its session knows it."""

    has_keyboard: bool
    holds_lease: bool
    is_drawn: bool  # It is a terminal in a page.

    def wake(self) -> None: ...

    def evict(self, code: str, message: str) -> None: ...

    def close(self) -> None: ...


class CurrentTurn(Protocol):
    id: str | None
    start: int | None
    end: int | None
    task: asyncio.Task[Any]

    async def cancel(self) -> None: ...

    async def interrupt(self) -> None: ...


class Session:
    def __init__(self, record: Record, folder: str, on_change: Callable[[Session, str], None]) -> None:
        """`on_change` is told what changed: "exit", "record" (which must be saved), "state" or "views"."""
        self.record = record
        self.log = LogReader(folder)
        self.process: Process | None = None
        self.retiring: Process | None = None  # During a restart, the shell before `process`.
        self.starting: asyncio.Task[None] | None = None  # A start or a restart that is under way.
        self.closing: asyncio.Task[None] | None = None
        self.successor: Session | None = None  # The run that took its place on the list.
        self.ledger: Mapping[str, int] = {}  # The last process's input ledger, for the next one.
        self.remote: Mapping[str, Any] | None = None
        self.health = Health()
        self.views: list[Viewer] = []
        self.typist: Viewer | None = None
        self.turn: CurrentTurn | None = None  # The one under way, or else the last.
        self.changes = Changes()
        self.version = 0  # Counts the changes of anything but output.
        self.last_input = record.started_at
        self.sent: list[Sent] = []  # The latest input that the terminal may show. It is never stored.
        self.inputs = 0  # Counts inputs, to tell one prompt from the next.
        self.entered_at: int | None = None  # The log's end when a line was last entered.
        self.last_activity = now_ms()
        self._last_output = 0
        self._on_change = on_change

    @functools.cached_property
    def scanner(self) -> Scanner:
        return Scanner(self)

    @functools.cached_property
    def screens(self) -> Screens:
        return Screens(self)

    @property
    def name(self) -> str:
        return self.record.request.name or self.record.session_id

    @property
    def phase(self) -> Phase:
        return self.record.phase

    @property
    def exit(self) -> Exit | None:
        return self.record.exit

    @property
    def is_restarting(self) -> bool:
        return self.starting is not None and self.record.has_started

    @property
    def is_unreachable(self) -> bool:
        """Whether its holder lives, and cannot be reached or does not answer."""
        is_not_adopted = self.phase in lifecycle.ACTIVE and not (self.process or self.starting)
        return (is_not_adopted and self.record.has_command) or self.health.is_unreachable

    @property
    def unwritten_bytes(self) -> int:
        ended = sum(mark.exit.unwritten_bytes for mark in self.record.marks if mark.exit)
        return ended + self.health.unwritten_bytes

    @property
    def has_turn(self) -> bool:
        return self.turn is not None and not self.turn.task.done()

    @property
    def has_keyboard(self) -> bool:
        return any(view.has_keyboard for view in self.views)

    def advance(self, event: Event) -> None:
        self.record.phase = lifecycle.after(self.phase, event)
        if self.phase is Phase.RUNNING:
            self.record.stop_grace = None
        self.changed("record")

    @property
    def q(self) -> int:
        return self.log.end + len(self.record.marks)

    @property
    def screen_start(self) -> int:
        """Where the output of the last start begins."""
        return next((mark.offset for mark in reversed(self.record.marks) if mark.exit is None), 0)

    @property
    def drawn_cols(self) -> int:
        """The width to draw at: a command's widest yet, since progress bars often keep their first."""
        request = self.record.request
        earlier = self.record.earlier_sizes if request.mode is Mode.COMMAND else []
        return max([request.cols, *(cols for _, cols, _ in earlier)])

    async def until_past(self, q: int, timeout: float | None) -> None:
        await self.changes.until(lambda: self.q != q, timeout)

    def is_hot(self, offset: int) -> bool:
        """Whether the log from `offset` on is recent enough to be cached, and so safe to read on the loop."""
        behind = self.log.end - offset
        return behind <= 0 or (behind <= HOT_BYTES and now_ms() - self._last_output < HOT_MS)

    def offset_of(self, q: int) -> int:
        return rules.position(self.record.marks, min(q, self.q))[0]

    def q_of(self, offset: int) -> int:
        return offset + sum(mark.offset < offset for mark in self.record.marks)

    def extent(self, start: int, end: int | None = None) -> Extent:
        request, earlier = self.record.request, tuple(self.record.earlier_sizes)
        cols = request.cols if request.tty else NO_WRAP
        if request.mode is Mode.COMMAND:
            cols = max(cols, self.drawn_cols)
            earlier = tuple((until, cols, rows) for until, _, rows in earlier)
        end = self.log.end if end is None else end
        return Extent(self.log, start, end, cols, request.rows, earlier, is_final=self.exit is not None)

    @property
    def is_busy(self) -> bool:
        """Whether a job is working in the session. An idle shell and a ready service are not busy."""
        if self.exit is not None or self.process is None:
            return False
        if self.record.request.mode is Mode.COMMAND:
            return self.record.readiness is not Readiness.READY and not self.record.request.background
        return self.has_turn or self.process.foreground_job() is not None

    def write(self, data: str, client: str | None = None, seq: int | None = None) -> asyncio.Future[Ack]:
        if len(data) > MAX_INPUT_BYTES // 4 and len(data.encode(errors="replace")) > MAX_INPUT_BYTES:
            message = "One input may be 1 MiB. Send a longer one in parts."
            raise ApiError(400, "Invalid terminal input", "BAD_INPUT", message)
        if client is None and seq is not None:
            raise ApiError(400, "Invalid terminal input", "BAD_INPUT", 'Give "clientId" with "seq".')
        if not self.record.has_command:
            raise not_running(f'"{self.name}" has no terminal of its own. Name one of its jobs.')
        if self.process is None:
            state = "has ended. Run it again first" if self.exit else "has not started. Wait for it"
            raise not_running(f'"{self.name}" {state}.')
        if not self.record.request.stdin and data not in _ALWAYS_TYPED:
            refused: asyncio.Future[Ack] = asyncio.get_running_loop().create_future()
            refused.set_result(Ack(error="it was started with its standard input at end of file"))
            return refused
        self.last_input = self.last_activity = now_ms()
        self.inputs += bool(data) and not is_focus_report(data)
        if data.endswith(("\r", "\n")):
            self.entered_at = self.log.end
        return self.process.write(data, client, seq)

    def resize(self, cols: int, rows: int) -> None:
        if self.record.request.metrics:  # In a narrower terminal, it would cut their values.
            cols = self.record.request.cols
        if self.process is not None and (cols, rows) != (self.record.request.cols, self.record.request.rows):
            self.process.resize(cols, rows)
            self.update(cols=cols, rows=rows)

    def update(self, **settings: Any) -> None:
        self.apply(settings)
        self.changed("record")

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Change the request's settings without reporting that. The caller must have the record saved."""
        earlier, old = self.record.earlier_sizes, self.record.request
        self.record.request = new = replace(old, **settings)
        if (new.cols, new.rows) != (old.cols, old.rows) and not (earlier and earlier[-1][0] == self.log.end):
            earlier[:] = [*earlier[1 - MAX_SIZES :], (self.log.end, old.cols, old.rows)]

    def changed(self, what: str) -> None:
        self.version += what != "views"
        self._on_change(self, what)
        self._wake()

    def mark(self, exit: Exit | None) -> None:
        """Record an exit, or with None a restart. An exit ends the run unless a restart is under way."""
        self.log.refresh()
        self.scanner.scan()
        self.record.marks.append(Mark(self.log.end, exit and self._explained(self._judged(exit))))
        self.record.input_q, self.health = self.record.input_q if exit else None, Health()
        if exit and self.starting is None:
            self.record.phase = lifecycle.after(self.phase, Event.END)
        self.changed("record" if exit is None else "exit")

    def _judged(self, exit: Exit) -> Exit:
        """Decide the run's result. Nothing else does: all else reads what is stored here."""
        result = Result.of(exit.reason, exit.code, self.record.request.expected_exit)
        return replace(exit, verdict=Result.SUCCEEDED if self.record.is_reused else result)

    def _explained(self, exit: Exit) -> Exit:
        request, log = self.record.request, self.log
        status = 128 + exit.signal if exit.signal else exit.code or 0
        if exit.cause or exit.result is not Result.FAILED or not status or request.mode is not Mode.COMMAND:
            return exit
        cause = statuses.explain(status)
        if cause is None and not request.rc:
            last = log.read_back(max(0, log.end - FAILURE_TAIL_BYTES), log.end)
            cause = statuses.explain_missing_tool(last.decode(errors="replace"))
        return replace(exit, cause=cause)

    def _wake(self) -> None:
        for view in list(self.views):
            view.wake()
        self.changes.notify()

    # Listener

    @property
    def urls(self) -> list[str]:
        return self.record.urls

    def on_output(self, end: int, last: bytes = b"") -> None:
        if end > self.log.end:
            self.log.remember(end, last)
            self.log.end = end
            self._last_output = self.last_activity = now_ms()
            self._wake()
            self.scanner.scan()
            self.screens.note_output()

    def on_exit(self, process: Process, exit: Exit) -> None:
        self.ledger = process.ledger
        if process is self.process:
            self.process = None
            self.mark(exit)

    def on_health(self, health: Health) -> None:
        before, self.health = self.health, health
        event = Event.STOP if health.is_timing_out else Event.STOP_FAILED
        is_news = health.is_timing_out != before.is_timing_out and self.starting is None
        if is_news and lifecycle.allows(self.phase, event):
            self.advance(event)
        elif health != before:
            self.changed("state")

    def on_remote(self, remote: Mapping[str, Any]) -> None:
        if remote != self.remote:
            self.remote = remote
            self.changed("state")
