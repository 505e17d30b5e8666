"""Sessions in JupyterLab's stock terminal panel.

Every assumption about the insides of terminado and jupyter_server_terminals is in this file. A `Terminal`
stands in the stock manager's `terminals`, where the stock routes list it, attach to it and delete it.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import re
import shlex
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from jupyter_server_terminals.terminalmanager import TerminalManager
from tornado import web
from tornado.iostream import StreamClosedError
from tornado.websocket import WebSocketClosedError

from ..backends import shells
from ..backends.base import Ack
from ..model.create import CreateRequest
from ..model.errors import ApiError
from ..model.frames import Frame
from ..model.limits import MAX_COLS, MAX_INPUT_BYTES, MAX_ROWS
from ..model.states import Exit
from ..output.narrow import Narrowing
from ..runtime import stopping
from ..runtime.session import Session
from ..runtime.starting import Step
from ..runtime.views import View, ViewOptions, warm_up
from .host import Host

RESET = "\x1bc"  # Lab reconnects without clearing its screen.
SIZE_SECONDS = 0.25  # For a new panel to say its size, to which its history is fitted.
HISTORY_LINES = 900  # A panel keeps 1,000 rows by default, and some lines wrap.


class Panels:
    def __init__(self, host: Host, manager: Any, stock_app: Any) -> None:
        self._host, self._manager = host, manager
        host.runtime.sessions.observers.append(self._observe)
        for session in host.runtime.sessions:
            self._observe(session, "listed")
        if isinstance(manager, DurableTerminalManager):
            manager.start_terminal = self._start_terminal

        # The stock extension is written to close every terminal at shutdown, and to count each as activity.
        # Its 0.5 releases do neither, by accident. Whatever it does, it does to its own alone.
        terminate_all, current_activity = manager.terminate_all, stock_app.current_activity

        async def terminate_its_own() -> None:
            self.withdraw()
            await terminate_all()

        manager.terminate_all = terminate_its_own
        manager.create = functools.partial(self._create, manager.create)
        stock_app.current_activity = lambda: current_activity() and self._named(ours=False)

    def withdraw(self) -> None:
        """Leave the stock manager without a word to the panels, so that they reconnect to the next server."""
        with contextlib.suppress(ValueError):
            self._host.runtime.sessions.observers.remove(self._observe)
        if isinstance(self._manager, DurableTerminalManager):
            self._manager.start_terminal = None
        for name in self._named(ours=True):
            del self._manager.terminals[name]

    def _named(self, *, ours: bool) -> dict[str, Any]:
        return {name: t for name, t in self._manager.terminals.items() if isinstance(t, Terminal) == ours}

    def _create(self, stock_create: Callable[..., Any], **kwargs: Any) -> Any:
        """Lab restores a panel by creating its name. A run's name must not turn into a plain shell."""
        name = kwargs.get("name")
        if isinstance(name, str):
            if isinstance(self._manager.terminals.get(name), Terminal):
                return self._manager.get(name)
            for run in self._host.runtime.sessions.runs.values():
                if run.record.terminal_name == name and run.name != _shell_name(name):
                    raise web.HTTPError(404, "The session of terminal %s has been closed.", name)
        return stock_create(**kwargs)

    def _observe(self, session: Session, what: str) -> None:
        terminals, record = self._manager.terminals, session.record
        held = terminals.get(record.terminal_name)
        if what == "unlisted" and isinstance(held, Terminal) and held.session is session:
            if next_run := self._next_run(session):  # It is listed next, and takes the open panels over.
                next_run.record.terminal_name, held.session = record.terminal_name, None
            else:
                del terminals[record.terminal_name]
        elif what == "listed":
            if not (isinstance(held, Terminal) and held.session is None):
                while record.terminal_name in terminals:  # A plain shell has that name.
                    record.terminal_name += "_"
                terminals[record.terminal_name] = Terminal(self._host)
            terminals[record.terminal_name].bind(session)

    def _next_run(self, session: Session) -> Session | None:
        """The run that Run again or an automatic restart is putting in this one's place."""
        if (newest := session.successor) is None:
            return None
        old, new = (
            (run.record.session_id, run.record.request.purpose.action_id or run.record.request.command)
            for run in (session, newest)
        )
        return newest if old == new and old[1] else None

    def _start_terminal(self, name: str, request: CreateRequest) -> Terminal:
        """The stock route cannot wait, so the terminal is there at once and its session follows."""
        runtime, terminal = self._host.runtime, Terminal(self._host)

        async def start() -> None:
            try:
                await self._host.admit()
                await self._host.creation.create(Step(request, terminal_name=name))
            except ApiError as error:
                runtime.log.warning("Terminal %s did not start: %s", name, error.message)
                terminal.fail(error.message, lambda: self._manager.terminals.pop(name, None))

        terminal.starting = runtime.tasks.start(start())
        return terminal


class DurableTerminalManager(TerminalManager):
    """Makes every terminal that JupyterLab opens a session."""

    start_terminal: Callable[[str, CreateRequest], Terminal] | None = None

    def new_named_terminal(self, **kwargs: Any) -> tuple[str, Any]:
        if self.start_terminal is None:  # Our extension is turned off.
            return super().new_named_terminal(**kwargs)
        program, *options = list(self.shell_command)
        shell = shells.at(program)
        if shell is None or not set(options) <= {"-l", "--login", "-i"}:
            self.log.warning("This terminal is a plain one, since no session can run %s", self.shell_command)
            return super().new_named_terminal(**kwargs)
        name = kwargs.get("name") or self._next_available_name()
        if not isinstance(name, str) or not re.fullmatch(r"\w{1,100}", name):
            raise web.HTTPError(400, "A terminal's name has only letters, digits and underscores.")
        if name not in self.terminals:
            request = CreateRequest(
                cwd=kwargs.get("cwd") or ".",
                name=_shell_name(name),
                shell=shell.id,
                login_shell=bool(set(options) - {"-i"}),
                env=dict(self.extra_env or {}) or None,
            )
            terminal: Any = self.start_terminal(name, request)
            self.terminals[name] = terminal
        return name, self.terminals[name]


class Terminal:
    """What the stock manager takes for a PtyWithClients."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.session: Session | None = None
        self.starting: asyncio.Task[None] | None = None
        self.failure: str | None = None  # Why its session did not start.
        self.clients = Clients(self)
        self._forget: Callable[[], object] = lambda: None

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
        """It stays listed until it is shut down, since its panel has mostly yet to connect."""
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
    """TermSocket appends itself here as it opens, and removes itself as it closes."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self.panels: dict[Any, Panel] = {}

    def append(self, socket: Any) -> None:
        # Its `terminal` is all that TermSocket uses from now on. One for each tells us who types.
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
            self.resize_to_smallest()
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
        """Called on terminado's one writer thread, which must never be kept waiting."""
        self._loop.call_soon_threadsafe(self._type, str(text))

    def resize_to_smallest(self) -> None:
        self._is_sized.set()
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            rows, cols = map(int, self._socket.size)
            if self._view is not None and self._view.is_open:
                self._view.resize(max(1, min(cols, MAX_COLS)), max(1, min(rows, MAX_ROWS)))

    def _type(self, text: str) -> None:
        self._narrowing.note_typing()
        if self._view is None:
            self._typed_early += [text] if self._terminal.failure is None else []
        elif self._view.session.process is not None:
            if not self._view.session.record.request.tty:
                text = text.replace("\r", "\n")
            for start in range(0, len(text), step := MAX_INPUT_BYTES // 4):
                self._view.write(text[start : start + step]).add_done_callback(self._on_written)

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
        """It closes the tab, output and all, so an exit alone never leads to it."""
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
        """The future is done once the text has left. TermSocket itself would buffer without limit."""
        try:
            self._socket.on_pty_read(text)
            sent: asyncio.Future[None] = self._socket.ws_connection.stream.write(b"")
        except (WebSocketClosedError, StreamClosedError):
            self.close()
            return None
        return sent


def _remark(text: str) -> str:
    return f"\x1b[2m[{text}]\x1b[0m\r\n"


def _shell_name(terminal_name: str) -> str:
    return f"terminal-{terminal_name}"


def _printable(text: str) -> str:
    return "".join(character for character in text if character.isprintable())
