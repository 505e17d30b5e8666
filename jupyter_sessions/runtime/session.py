"""A session's state: its record, its log, its process and its views.

It is running until its last mark is an exit. `q` is the log's end plus the number of marks.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..backends.base import Ack, Process
from ..model.errors import ApiError, not_running
from ..model.limits import MAX_INPUT_BYTES
from ..model.record import Mark, Record
from ..model.service import Readiness
from ..model.states import Exit, Mode, now_ms
from ..output.log import LogReader
from ..output.reading import Extent
from ..output.screen import NO_WRAP
from ..tasks import Changes
from . import rules
from .scanner import Scanner

if TYPE_CHECKING:
    from .turns import Turn
    from .views import View

# Ctrl-C and Ctrl-D still reach the terminal of a command whose standard input is at end of file.
_ALWAYS_TYPED = ("\x03", "\x04")
MAX_SIZES = 200  # A dragged edge makes dozens. Older output is rendered at the oldest size that is kept.


class Session:
    def __init__(self, record: Record, folder: str, on_change: Callable[[Session, str], None]) -> None:
        """`on_change` is told what changed: "exit", "record" (which must be saved), "state" or "views"."""
        self.record = record
        self.log = LogReader(folder)
        self.process: Process | None = None
        self.retiring: Process | None = None  # During a restart, the shell before `process`.
        self.ledger: Mapping[str, int] = {}  # The last process's, for the next.
        self.knows_env = False  # Whether `request` has the environment that it was started with.
        self.remote: Mapping[str, Any] | None = None
        self.views: list[View] = []
        self.typist: View | None = None
        self.turn: Turn | None = None  # The one under way, or else the last.
        self.closing: asyncio.Task[None] | None = None
        self.restarts = 0  # Under way or queued.
        self.stops = 0  # How many were asked for. One calls off a next run that is on its way.
        self.transition = asyncio.Lock()  # Held by a restart, and waited for by a stop.
        self.changes = Changes()
        self.version = 0  # Counts the changes of anything but output.
        self.last_input = record.started_at
        self.input_q: int | None = None  # From just before the last `POST input` since its last start.
        self.last_activity = now_ms()
        self._on_change = on_change

    @functools.cached_property
    def scanner(self) -> Scanner:
        return Scanner(self)

    @property
    def name(self) -> str:
        return self.record.request.name or self.record.session_id

    @property
    def exit(self) -> Exit | None:
        return self.record.marks[-1].exit if self.record.marks else None

    @property
    def is_live(self) -> bool:
        """Running, or about to be again. Its id and its action are taken."""
        return self.exit is None or self.restarts > 0

    @property
    def lacks_env(self) -> bool:
        """Whether it was given an environment that went with an earlier host."""
        return not self.knows_env and bool(self.record.env_names or not self.record.request.inherit_env)

    async def end_of_restarts(self) -> None:
        await self.changes.until(lambda: not self.restarts)

    @property
    def q(self) -> int:
        return self.log.end + len(self.record.marks)

    @property
    def screen_start(self) -> int:
        """Where the output of the last start begins."""
        return next((mark.offset for mark in reversed(self.record.marks) if mark.exit is None), 0)

    def offset_of(self, q: int) -> int:
        return rules.position(self.record.marks, min(q, self.q))[0]

    def q_of(self, offset: int) -> int:
        return offset + sum(mark.offset < offset for mark in self.record.marks)

    def extent(self, start: int, end: int | None = None) -> Extent:
        request, earlier = self.record.request, tuple(self.record.earlier_sizes)
        cols = request.cols if request.tty else NO_WRAP
        if request.mode is Mode.COMMAND:
            # Many a progress bar keeps its first width, and on a narrower screen no frame covers the last.
            cols = max([cols, *(each for _, each, _ in earlier)])
            earlier = tuple((until, cols, rows) for until, _, rows in earlier)
        end = self.log.end if end is None else end
        return Extent(self.log, start, end, cols, request.rows, earlier, is_final=self.exit is not None)

    @property
    def is_busy(self) -> bool:
        """Whether a job is at work in it. An idle shell and a ready service are only waiting."""
        if self.exit is not None or self.process is None:
            return False
        if self.record.request.mode is Mode.COMMAND:
            return self.record.readiness is not Readiness.READY and not self.record.request.background
        if self.turn is not None and not self.turn.is_over:
            return True
        return self.process.foreground_job() is not None

    def write(self, data: str, client: str | None = None, seq: int | None = None) -> asyncio.Future[Ack]:
        if len(data) > MAX_INPUT_BYTES // 4 and len(data.encode(errors="replace")) > MAX_INPUT_BYTES:
            message = "One input may be 1 MiB. Send a longer one in parts."
            raise ApiError(400, "Invalid terminal input", "BAD_INPUT", message)
        if client is None and seq is not None:
            raise ApiError(400, "Invalid terminal input", "BAD_INPUT", 'Give "clientId" with "seq".')
        if self.process is None:
            raise not_running(self.name)
        if not self.record.request.stdin and data not in _ALWAYS_TYPED:
            refused: asyncio.Future[Ack] = asyncio.get_running_loop().create_future()
            refused.set_result(Ack(error="it was started with its standard input at end of file"))
            return refused
        self.last_input = self.last_activity = now_ms()
        return self.process.write(data, client, seq)

    def resize(self, cols: int, rows: int) -> None:
        if self.process is not None and (cols, rows) != (self.record.request.cols, self.record.request.rows):
            self.process.resize(cols, rows)
            self.update(cols=cols, rows=rows)

    def update(self, **settings: Any) -> None:
        self.apply(settings)
        self.changed("record")

    def apply(self, settings: Mapping[str, Any]) -> None:
        """As `update`, for one who will have the record saved."""
        earlier, old = self.record.earlier_sizes, self.record.request
        self.record.request = new = replace(old, **settings)
        if (new.cols, new.rows) != (old.cols, old.rows) and not (earlier and earlier[-1][0] == self.log.end):
            earlier[:] = [*earlier[1 - MAX_SIZES :], (self.log.end, old.cols, old.rows)]

    def changed(self, what: str) -> None:
        self.version += what != "views"
        self._on_change(self, what)
        self._wake()

    def mark(self, exit: Exit | None) -> None:
        self.log.refresh()
        self.scanner.scan()
        self.record.marks.append(Mark(self.log.end, exit))
        self.input_q = self.input_q if exit else None
        self.changed("record" if exit is None else "exit")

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
            self._wake()
            self.last_activity = now_ms()
            self.scanner.scan()

    def on_exit(self, process: Process, exit: Exit) -> None:
        self.ledger = process.ledger
        if process is self.process:
            self.process = None
            self.mark(exit)

    def on_remote(self, remote: Mapping[str, Any]) -> None:
        if remote != self.remote:
            self.remote = remote
            self.changed("state")
