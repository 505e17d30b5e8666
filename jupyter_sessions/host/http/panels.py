"""Sessions in JupyterLab's stock terminal panel.

Every assumption about the insides of terminado and jupyter_server_terminals is here and in panel.py.
A `Terminal` stands in the stock manager's `terminals`, where the stock routes list, open and delete it.
"""

from __future__ import annotations

import contextlib
import functools
import re
import time
from collections.abc import Callable
from typing import Any

from jupyter_server_terminals.terminalmanager import TerminalManager
from tornado import web

from ...wire.create import CreateRequest
from ...wire.errors import ApiError
from ..backends import shells
from ..rules import parse_job_id, stock_shell_name
from ..session import Session
from .host import Host
from .panel import Terminal


class Panels:
    def __init__(self, host: Host, manager: Any, stock_app: Any) -> None:
        self._host, self._manager = host, manager
        host.runtime.sessions.observers.append(self._observe)
        for session in host.runtime.sessions:
            self._observe(session, "listed")
        if isinstance(manager, DurableTerminalManager):
            manager.start_terminal = self._start_terminal

        # The stock extension means to close every terminal at shutdown, and to count each as activity, though
        # its 0.5 releases do neither. Limit both to its own terminals.
        terminate_all, current_activity = manager.terminate_all, stock_app.current_activity

        async def terminate_its_own() -> None:
            self.withdraw()
            await terminate_all()

        manager.terminate_all = terminate_its_own
        manager.create = functools.partial(self._create, manager.create)
        manager.list = functools.partial(self._list, manager.list)
        stock_app.current_activity = lambda: current_activity() and self._named(ours=False)

    def withdraw(self) -> None:
        """Remove our terminals without telling the panels, so that they reconnect to the next server."""
        with contextlib.suppress(ValueError):
            self._host.runtime.sessions.observers.remove(self._observe)
        if isinstance(self._manager, DurableTerminalManager):
            self._manager.start_terminal = None
        for name in self._named(ours=True):
            del self._manager.terminals[name]

    def _named(self, *, ours: bool) -> dict[str, Any]:
        return {name: t for name, t in self._manager.terminals.items() if isinstance(t, Terminal) == ours}

    def _list(self, stock_list: Callable[[], list[dict[str, Any]]]) -> list[dict[str, Any]]:
        """List terminals, without ended runs that have no panel. Lab closes the panel of an unlisted one."""
        over = {name for name, terminal in self._named(ours=True).items() if terminal.is_over}
        return [model for model in stock_list() if model["name"] not in over]

    def _create(self, stock_create: Callable[..., Any], **kwargs: Any) -> Any:
        """Create a terminal. Lab restores a panel this way, so a run's name must not become a plain shell."""
        name = kwargs.get("name")
        if isinstance(name, str):
            is_a_job = self._recall_job(name)
            if isinstance(terminal := self._manager.terminals.get(name), Terminal):
                terminal.asked_for_at = time.monotonic()
                return self._manager.get(name)
            runtime = self._host.runtime
            records = [run.record for run in runtime.sessions.runs.values()]
            records += runtime.store.results.find("id_start", name.rstrip("_").rpartition("_")[2])
            runs = (each.request for each in records if each.terminal_name == name)
            if is_a_job or any(run.name != stock_shell_name(name) for run in runs):
                raise web.HTTPError(404, "The session of terminal %s has been closed.", name)
        return stock_create(**kwargs)

    def _recall_job(self, name: str) -> bool:
        """Whether this is the terminal of a sweep's job. If so, load the job, which may be only on disk."""
        sessions = self._host.runtime.sessions
        if parse_job_id(name):  # A reused job's terminal has its run id for a name.
            sessions.find(name)
            return True
        *words, id_start = name.rstrip("_").split("_")
        found = [sweep for sweep in self._host.sweeps.runs if words and sweep[:6] == id_start]
        for sweep in found:
            sessions.find(f"{sweep}_{words[-1]}")
        return bool(found)

    def _observe(self, session: Session, what: str) -> None:
        terminals, record = self._manager.terminals, session.record
        held = terminals.get(record.terminal_name)
        if not record.has_command:
            return
        if what in ("unlisted", "forgotten") and isinstance(held, Terminal) and held.session is session:
            if next_run := self._next_run(session):  # It is listed next, and takes the open panels over.
                next_run.record.terminal_name, held.session = record.terminal_name, None
            else:
                del terminals[record.terminal_name]
        elif what == "listed":
            if session.name == stock_shell_name(record.terminal_name) and record.request.env_is_gone:
                # Its variables came from the last server, and a restart gets this one's.
                record.request = record.request.with_env(dict(self._manager.extra_env or {}), None)
            if not (isinstance(held, Terminal) and held.session is None):
                while record.terminal_name in terminals:  # A plain shell has that name.
                    record.terminal_name += "_"
                terminals[record.terminal_name] = Terminal(self._host)
            terminals[record.terminal_name].bind(session)

    def _next_run(self, session: Session) -> Session | None:
        """The new run of the same action or command that is taking this one's place."""
        if (newest := session.successor) is None:
            return None
        old, new = (run.record.request for run in (session, newest))
        return newest if old.command and (old.purpose.action_id or old.command == new.command) else None

    def _start_terminal(self, name: str, request: CreateRequest) -> Terminal:
        """Return a terminal at once and start its session afterwards, since the stock route cannot wait."""
        runtime, terminal = self._host.runtime, Terminal(self._host)

        async def start() -> None:
            try:
                await self._host.admit()
                await self._host.creation.create(request, terminal_name=name)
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
                name=stock_shell_name(name),
                shell=shell.id,
                login_shell=bool(set(options) - {"-i"}),
                env=dict(self.extra_env or {}) or None,
            )
            terminal: Any = self.start_terminal(name, request)
            self.terminals[name] = terminal
        return name, self.terminals[name]
