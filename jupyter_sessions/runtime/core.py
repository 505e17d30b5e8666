"""The runtime: one store's sessions, from the host's start to its shutdown."""

from __future__ import annotations

import asyncio
import logging
import signal
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..backends.base import Backend, Launch
from ..backends.local import HolderBackend
from ..backends.slurm.backend import SlurmBackend
from ..backends.ssh.backend import SshBackend
from ..backends.ssh.protocol import is_far_id
from ..backends.terminado import TerminadoBackend
from ..model.create import CreateRequest
from ..model.errors import ApiError, holder_silent
from ..model.record import Record
from ..model.states import Exit, Mode
from ..tasks import Tasks
from .creation import Creation, Extras
from .history import History
from .registry import Registry
from .session import Session
from .settings import Settings
from .store import Store
from .waits import Searches

# A holder that has been stopped answers nothing. It is adopted when it does, and holds no other up.
ADOPTION_SECONDS = 5
HANG_UPS, HANG_UP_SECONDS = 3, 1  # bash can miss one that comes as it draws its prompt.
LOOKS_AT_A_SHELL = (0, 0.01, 0.02, 0.05, 0.1)  # Pauses. A single look may fall between two jobs of a loop.


class Runtime:
    def __init__(self, store: Store, settings: Settings, root: Path, log: logging.Logger) -> None:
        self.store, self.settings, self.root, self.log = store, settings, root, log
        self.history = History(store)
        self.sessions = Registry(store, self.history)
        self.creation = Creation(self)
        self.searches = Searches()
        self.tasks = Tasks(log)
        holders = HolderBackend(store.paths.local)
        backends: list[Backend] = [holders, TerminadoBackend(store.paths.local)]
        backends += [SshBackend(), SlurmBackend(holders)]
        self.backends = {backend.name: backend for backend in backends}
        self.is_shutting_down = False

    def load(self) -> None:
        """Read the records, so that the sessions are known at once. `start` finds their processes."""
        for record in self.store.load():
            if record.handle["backend"] not in self.backends:
                self.store.report(f"Run {record.run_id} needs a later release of jupyter-sessions.")
                continue
            session = self.sessions.add(record)
            session.log.refresh()
            if record.listed and "pid" in record.handle:
                self._enlist_found(session)

    async def start(self) -> None:
        unended = [session for session in self.sessions.runs.values() if session.exit is None]
        if unended:
            await asyncio.wait([self.tasks.start(self._adopt(s)) for s in unended], timeout=ADOPTION_SECONDS)

    def _enlist_found(self, session: Session) -> None:
        self.creation.supersede_for(session)  # The last host may have died before it had saved that.
        self.sessions.enlist(session)

    async def _adopt(self, session: Session) -> None:
        record = session.record
        was_saved = "pid" in record.handle  # Not if the last host died during the start.
        try:
            found = await self.backends[record.handle["backend"]].adopt(record.handle, self.launch(record))
        except (KeyError, TypeError, ValueError) as error:  # Or it would be running, and never close.
            self.store.report(f"The record of run {record.run_id} does not say where it runs ({error!r}).")
            found = Exit.lost()
        if found is None:
            self.sessions.erase(session)
            return
        if record.listed and self.sessions.listed.get(record.session_id) is not session:
            self._enlist_found(session)
        if isinstance(found, Exit):
            session.mark(found)
            return
        if found.memo is not None:
            record.request = replace(record.request, env=found.memo["env"], base_env=found.memo["baseEnv"])
            session.knows_env = True
        if not was_saved:
            self.store.save(record)
        session.process = found
        session.log.refresh()
        session.scanner.pass_over_old_queries()
        self.history.add("recovered", record, "a new host found it running")
        found.listen(session)

    def backend_for(self, target: Mapping[str, Any] | None) -> Backend:
        if target is None:
            return self.backends[self.settings.backend]
        return self.backends["ssh" if target.get("ssh") else "slurm"]  # With both, Slurm is the far host's.

    def launch(self, record: Record) -> Launch:
        return Launch(
            record.run_id,
            self.store.folder(record.run_id),
            record.request,
            record.port,
            record.target,
            self.settings.max_log_bytes,
            str(self.store.paths.socket),
        )

    def refuse_if_shutting_down(self) -> None:
        if self.is_shutting_down:
            raise ApiError(
                503, "Host is shutting down", "HOST_CLOSING", "The host is shutting down. Try again."
            )

    async def create(self, request: CreateRequest, extras: Extras | None = None) -> tuple[Session, bool]:
        """The session, and whether it was adopted."""
        return await self.creation.create(request, extras or Extras())

    async def stop(self, session: Session, grace: float | None = None) -> None:
        """End its process tree, and keep the session."""
        session.stops += 1
        self.sessions.tell(session, "stop")
        await self.end_tree(session, grace)

    async def end_tree(self, session: Session, grace: float | None = None) -> None:
        """As `stop`, for one who will start the next run."""
        async with session.transition:
            process = session.process
        if process is not None:
            await process.stop(session.record.request.grace_seconds if grace is None else grace)
        elif session.exit is None:
            raise holder_silent(session.name)

    async def close(self, session: Session, reason: str, code: str = "CLOSED") -> None:
        """Stop it and take it off the list. The code KILLED means SIGKILL at once."""
        if session.closing is None:
            session.closing = self.tasks.start(self._close(session, reason, code))
        closing = session.closing
        for process in (session.retiring, session.process) if code == "KILLED" else ():
            if process is not None:
                self.tasks.start(process.stop(None))
        await asyncio.shield(closing)

    async def _close(self, session: Session, reason: str, code: str) -> None:
        try:
            if session.turn is not None:
                await session.turn.cancel()
            if code == "KILLED":
                async with session.transition:
                    if session.process is not None:
                        await session.process.stop(None)
            await self.stop(session)
            self.sessions.unlist(session, code, reason)
        finally:
            session.closing = None

    def is_durable(self, session: Session) -> bool:
        return self.backends[session.record.handle["backend"]].durable

    async def _idle_shells(self) -> set[Session]:
        """A shell on a target is never one, nor is its far end: we cannot always see whether it is busy."""
        idle = {
            session
            for session in self.sessions.live
            if session.record.request.mode is Mode.INTERACTIVE
            and not (session.record.target or is_far_id(session.record.session_id))
        }
        for pause in LOOKS_AT_A_SHELL:
            if idle:
                await asyncio.sleep(pause)
                idle = {session for session in idle if not session.is_busy}
        return idle

    async def _close_at_shutdown(self, session: Session, *, gently: bool) -> None:
        """A hang-up alone ends a shell as a closed window does, and spares its `nohup` and its tmux."""
        for _ in range(HANG_UPS if gently else 0):
            if session.process is not None:
                session.process.signal(signal.SIGHUP)
                await session.changes.until(lambda: session.exit, HANG_UP_SECONDS)
        await self.close(session, "the host shut down")

    async def shut_down(self, *, handing_over: bool = False) -> None:
        """When another host is taking the store, everything is left for it, whatever `on_shutdown` says."""
        self.is_shutting_down = True
        if starting := [each.task for each in self.creation.starting.values()]:
            await asyncio.wait(starting)
        idle = set() if handing_over else await self._idle_shells()
        stops_all = self.settings.on_shutdown == "stop" and not handing_over
        endings, kept = [], []
        for session in self.sessions:
            if not session.is_live:
                continue
            must_end = stops_all or not self.is_durable(session)
            if session.closing or session in idle:
                endings.append(self._close_at_shutdown(session, gently=not (must_end or session.closing)))
            elif must_end:
                endings.append(self.stop(session))
            else:
                kept.append(session)
        await asyncio.gather(*endings, return_exceptions=True)
        for session in kept:
            async with session.transition:
                self.log.info('Leaving "%s" running in %s', session.name, session.record.request.cwd)
        await self.tasks.close()
        for session in self.sessions.runs.values():
            for view in list(session.views):
                view.close()
            if session.process is not None:
                await session.process.detach()
        for backend in self.backends.values():
            await backend.close()
        await self.store.close()
