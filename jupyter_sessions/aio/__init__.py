"""The calls of `jupyter_sessions`, to await.

    from jupyter_sessions import aio

    async with await aio.start("web") as web:
        await aio.run("test", env={"URL": web.url})

Each is the blocking call itself, with its rules and its exceptions. Cancelling one stops no run.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from ..client import client as _client
from ..client import session as _session
from ..client import sweep as _sweep
from ..wire.times import Time
from . import bridge
from .handles import Handle, method
from .seen import Seen, SeenSession

if TYPE_CHECKING:
    from ipywidgets import Widget

__all__ = [
    "Client",
    "Session",
    "Sweep",
    "get",
    "get_sweep",
    "list_actions",
    "list_sessions",
    "queue",
    "retry",
    "run",
    "runs",
    "shell",
    "start",
    "submit",
    "sweep",
    "wait_all",
]


class Session(Handle[_session.Session], of=_session.Session):
    """An awaitable `jupyter_sessions.Session`. Its properties date from the last call or `refresh`."""

    _seen: SeenSession | None = None

    id = Seen[str]()
    run_id = Seen[str]()
    name = Seen[str]()
    status = Seen[str]()
    succeeded = Seen[bool]()
    exit_code = Seen[int | None]()
    signal = Seen[int | None]()
    end_reason = Seen[str | None]()
    pid = Seen[int | None]()
    url = Seen[str | None]()
    remote = Seen[dict[str, Any] | None]()
    duration = Seen[float]()
    phase = Seen[str]()
    waiting_for = Seen[str | None]()
    adopted = Seen[bool]()
    missing_bytes = Seen[int]()
    metrics = Seen[dict[str, Any]]()
    stdout = Seen[bytes]()
    stderr = Seen[bytes]()

    wait = method(_session.Session.wait)
    result = method(_session.Session.result)
    wait_for = method(_session.Session.wait_for)
    send = method(_session.Session.send)
    press = method(_session.Session.press)
    screen = method(_session.Session.screen)
    exec = method(_session.Session.exec)
    output = method(_session.Session.output)
    read = method(_session.Session.read)
    stop = method(_session.Session.stop)
    restart = method(_session.Session.restart)
    close = method(_session.Session.close)
    info = method(_session.Session.info)

    def __repr__(self) -> str:
        return repr(self._seen)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and other._inner == self._inner

    def __hash__(self) -> int:
        return hash(self._inner)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._call(self._inner.__exit__)

    async def refresh(self) -> Self:
        """Renew its properties."""
        await self._call(self._inner._run.refresh)
        return self

    async def follow(self) -> AsyncIterator[str]:
        """Yield each line from the start as it is printed, without its ending, until the session ends."""
        lines: Any = self._inner.follow()
        with contextlib.closing(lines):
            while (line := await bridge.call(functools.partial(next, lines, None))) is not None:
                yield line
        await self.refresh()

    def widget(self) -> Widget:
        """An ipywidget with its terminal, Stop and Run again. Close it when done."""
        return self._inner.widget()

    @classmethod
    def _as_last_known(cls, inner: _session.Session) -> Session:
        """Make a handle without asking the host, since a sweep may have many jobs."""
        handle = object.__new__(cls)
        handle._inner, handle._seen = inner, SeenSession.as_last_known(inner._run)
        return handle

    def _renew(self, *, is_listed: bool = False) -> None:
        self._seen = SeenSession.of(self._inner._run, self._seen, with_streams=not is_listed)


class Sweep(Handle[_sweep.Sweep], of=_sweep.Sweep):
    """An awaitable `jupyter_sessions.Sweep`. Its properties date from the last call or `refresh`."""

    name: str = ""
    run_id: str = ""
    sessions: Sequence[Session] = ()

    wait = method(_sweep.Sweep.wait)
    stop = method(_sweep.Sweep.stop)
    pause = method(_sweep.Sweep.pause)
    resume = method(_sweep.Sweep.resume)
    retry = method(_sweep.Sweep.retry)
    rows = method(_sweep.Sweep.rows)
    best = method(_sweep.Sweep.best)
    to_pandas = method(_sweep.Sweep.to_pandas)
    curves = method(_sweep.Sweep.curves)

    def __repr__(self) -> str:
        return f"<Sweep {self.name!r}>"

    async def refresh(self) -> Self:
        """Renew its properties."""
        await self._call(lambda: None)
        return self

    def _renew(self, *, is_listed: bool = False) -> None:
        self.name, jobs = self._inner.name, self._inner.sessions
        self.run_id = self._inner.run_id if jobs else ""  # A dry run has none.
        self.sessions = [Session._as_last_known(job) for job in jobs]


class Client(Handle[_client.Client], of=_client.Client):
    """An awaitable `jupyter_sessions.Client`."""

    def __init__(self, url: str | None = None, token: str | None = None, *, folder: str = ".") -> None:
        self._inner = _client.Client(url, token, folder=folder)

    run = method(_client.Client.run)
    start = method(_client.Client.start)
    submit = method(_client.Client.submit)
    sweep = method(_client.Client.sweep)
    get_sweep = method(_client.Client.get_sweep)
    queue = method(_client.Client.queue)
    retry = method(_client.Client.retry)
    shell = method(_client.Client.shell)
    get = method(_client.Client.get)
    list_sessions = method(_client.Client.list_sessions)
    runs = method(_client.Client.runs)
    list_actions = method(_client.Client.list_actions)

    async def wait_all(
        self, sessions: Iterable[Session], timeout: Time | None = None, *, check: bool = False
    ) -> list[Session]:
        """Wait for all to end, within one `timeout`. With `check`, then raise for the first failure."""
        sessions = list(sessions)
        inner = [each._inner for each in sessions]
        await self._call(lambda: self._inner.wait_all(inner, timeout, check=check), *sessions)
        return sessions


_here = Client()

run = _here.run
start = _here.start
shell = _here.shell
get = _here.get
list_sessions = _here.list_sessions
runs = _here.runs
list_actions = _here.list_actions
wait_all = _here.wait_all
submit = _here.submit
sweep = _here.sweep
get_sweep = _here.get_sweep
queue = _here.queue
retry = _here.retry
