"""A session as the stock terminal manager holds it, and one panel's view of it. See panels.py."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import math
import re
import shlex
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from tornado import web
from tornado.iostream import StreamClosedError
from tornado.websocket import WebSocketClosedError

from ...output.narrow import Narrowing
from ...wire.errors import ApiError
from ...wire.frames import Frame
from ...wire.limits import MAX_COLS, MAX_ROWS, parts_of
from ...wire.states import Exit
from ..backends.base import Ack
from ..runs import stopping
from ..session import Session
from ..terminal.views import View, ViewOptions, warm_up
from .host import Host

RESET = "\x1bc"  # Lab reconnects without clearing its screen.
CONNECT_SECONDS = 10  # How long a panel has to connect, once Lab has asked for its terminal.
_TITLE = re.compile(r"\x1b\][02];")
SIZE_SECONDS = 0.25  # How long to wait for a panel's size. One that reconnects does not send it.
UNFITTED_SIZE = [24, 80]  # What Lab may send first: xterm.js's own size, before it is fitted to the panel.
HISTORY_LINES = 900  # A panel keeps 1,000 rows by default, and some lines wrap.


class Terminal:
    """A session in the shape of terminado's PtyWithClients, for the stock manager."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.session: Session | None = None
        self.starting: asyncio.Task[None] | None = None
        self.failure: str | None = None  # Why its session did not start.
        self.clients = Clients(self)
        self.asked_for_at = -math.inf
        self._forget: Callable[[], object] = lambda: None

    @property
    def is_over(self) -> bool:
        is_awaited = time.monotonic() - self.asked_for_at < CONNECT_SECONDS
        return bool(self.session and self.session.exit) and not (self.clients.panels or is_awaited)

    @property
    def last_activity(self) -> datetime:
        """Always now, so that the stock culler never ends a session. `idle_timeout` is for that."""
        return datetime.now(UTC)

    @last_activity.setter
    def last_activity(self, value: datetime) -> None:
        pass

    def bind(self, session: Session) -> None:
        self.session = session
        for panel in self.clients.panels.values():
            panel.open_view()

    def fail(self, message: str, forget: Callable[[], object]) -> None:
        """Show why the session did not start. It stays listed, since its panel may not have connected yet."""
        self.failure, self._forget = message, forget
        for panel in list(self.clients.panels.values()):
            panel.open_view()

    async def terminate(self, force: bool = False) -> bool:
        if self.starting is not None:
            await asyncio.wait([self.starting])
        if self.session is not None:
            try:
                await stopping.close(self.host.runtime, self.session, "its terminal was shut down")
            except ApiError as error:
                raise web.HTTPError(error.status, "%s", error.message) from None
        elif self.failure is not None:
            self._forget()
            for panel in list(self.clients.panels.values()):
                panel.disconnect()
        return True


class Clients:
    """A terminal's panels. TermSocket appends itself as it opens, and removes itself as it closes."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self.panels: dict[Any, Panel] = {}

    def append(self, socket: Any) -> None:
        # TermSocket uses only its `terminal` from now on. Giving each its own tells us who is typing.
        socket.terminal = self.panels[socket] = panel = Panel(self._terminal, socket)
        self._terminal.host.runtime.tasks.start(panel.open())  # After TermSocket's "setup" message.

    def remove(self, socket: Any) -> None:
        self.panels.pop(socket).close()


class Panel:
    """One TermSocket's view. It is both its `terminal` and that terminal's `ptyproc`."""

    def __init__(self, terminal: Terminal, socket: Any) -> None:
        self.clients, self.ptyproc = terminal.clients, self
        self.read_buffer: deque[str] = deque()
        self._terminal, self._socket = terminal, socket
        self._loop = asyncio.get_running_loop()
        self._view: View | None = None
        self._typed_early: list[str] = []
        self._is_open = True
        self._narrowing, self._drawn_cols, self._lines_shown = Narrowing(), 0, 0
        self._is_sized = asyncio.Event()
        self._has_sent_size = False

    async def open(self) -> None:
        if self._terminal.session is not None:
            self._drawn_cols = self._terminal.session.drawn_cols
            await warm_up(self._terminal.session, None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(SIZE_SECONDS if self._terminal.session.q else 0):
                    await self._is_sized.wait()
        self.open_view()

    def open_view(self) -> None:
        if not self._is_open or self._view is not None:
            return
        if (session := self._terminal.session) is not None:
            self._view = View(
                session, functools.partial(self._on_frame, session), ViewOptions(history_lines=HISTORY_LINES)
            )
            self._resize()
            while self._typed_early:
                self._type(self._typed_early.pop(0))
            if not session.record.listed:  # It left while this panel was catching up with the run before.
                self._view.evict("CLOSED", "")
        elif self._terminal.failure is not None:
            self.show(f"{RESET}{_printable(self._terminal.failure)}\r\n")

    def close(self) -> None:
        self._is_open = False
        if self._view is not None:
            self._view.close()

    def write(self, text: str) -> None:
        """Pass input to the loop. Called on terminado's shared writer thread, so it must not block."""
        self._loop.call_soon_threadsafe(self._type, str(text))

    def resize_to_smallest(self) -> None:
        """Take the panel's size. History sent before it had one was cut or wrapped, so is sent again."""
        is_first, self._has_sent_size = not self._has_sent_size, True
        if is_first and self._socket.size == UNFITTED_SIZE:
            return
        was_sized = self._is_sized.is_set()
        self._is_sized.set()
        if was_sized or self._view is None or not self._view.is_open:
            self._resize()
        else:
            self._view.close()
            self._view = None
            self.open_view()

    def _resize(self) -> None:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            rows, cols = map(int, self._socket.size)
            if self._view is not None and self._view.is_open and self._is_sized.is_set():
                self._view.resize(max(1, min(cols, MAX_COLS)), max(1, min(rows, MAX_ROWS)))

    def _type(self, text: str) -> None:
        self._narrowing.note_typing()
        if self._view is None:
            self._typed_early += [text] if self._terminal.failure is None else []
        elif self._view.session.process is not None:
            if not self._view.session.record.request.tty:
                text = text.replace("\r", "\n")
            for part in parts_of(text):
                self._view.write(part).add_done_callback(self._on_written)

    def _on_written(self, written: asyncio.Future[Ack]) -> None:
        if error := written.result().error:
            self.show("\r\n" + _remark(f"The input was not delivered: {error}"))

    def _on_removed(self, session: Session) -> None:
        if self._terminal.session is not session:
            self._view = None
            self.open_view()
        else:
            self.disconnect()

    def disconnect(self) -> None:
        """Close the panel's tab, output and all. A mere exit must never do this."""
        with contextlib.suppress(WebSocketClosedError):
            self._socket.on_pty_died()
        self.clients.panels.pop(self._socket, None)

    def _on_frame(self, session: Session, frame: Frame) -> asyncio.Future[None] | None:
        if (kind := frame["t"]) == "error":
            self._loop.call_soon(self._on_removed, session)  # By then a next run has been bound.
            return None
        text = frame.get("d") or frame.get("modes", "") + frame.get("history", "")
        if not session.record.request.tty:
            text = text.replace("\n", "\r\n")
        if isinstance(cols := self._socket.size[1], int) and 0 < cols < self._drawn_cols:
            text = self._narrowing.fit(text, cols)
        name = _printable(session.name)
        text = _TITLE.sub(lambda start: f"{start[0]}{name}: ", text)  # Most shells' rc files set one.
        rest = f"`jupyter sessions logs {shlex.quote(name)}` has"
        if kind in ("snapshot", "restarted"):
            notice = _remark(f"Earlier output is left out. {rest} it.") if frame.get("truncated") else ""
            text, self._lines_shown = f"{RESET}\x1b]0;{name}\x07{notice}{text}", 0
        else:
            self._lines_shown += text.count("\n")
        if frame.get("endReason"):
            more = f". This panel keeps only the last lines, and {rest} all" * (
                self._lines_shown > HISTORY_LINES
            )
            text += "\x1b[0m\r\n" + _remark(f"{name} {Exit.from_wire(frame).summary}{more}")
        return self.show(text)

    def show(self, text: str) -> asyncio.Future[None] | None:
        """Send text, and return a future for when it has left: TermSocket would buffer without limit."""
        try:
            self._socket.on_pty_read(text)
            sent: asyncio.Future[None] = self._socket.ws_connection.stream.write(b"")
        except (WebSocketClosedError, StreamClosedError):
            self.close()
            return None
        return sent


def _remark(text: str) -> str:
    return f"\x1b[2m[{text}]\x1b[0m\r\n"


def _printable(text: str) -> str:
    return "".join(character for character in text if character.isprintable())
