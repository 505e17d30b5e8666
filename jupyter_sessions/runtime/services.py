"""Looking after runs: marking services ready, starting a failed one again, and running one again."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import replace

from ..model.create import CreateRequest
from ..model.errors import ApiError, env_unknown
from ..model.service import Readiness, Ready
from ..model.states import EndReason, Exit, Mode
from . import readiness
from .core import Runtime
from .creation import Extras
from .launch import step_again
from .session import Session

FIRST_BACK_OFF, LAST_BACK_OFF = 1, 30
MAX_FAILURES = 5
STEADY_MS = 60_000  # A run that lasted this long was no failure to start, so the count begins again.


class Services:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._backing_off: dict[str, asyncio.Task[None]] = {}

    @property
    def is_backing_off(self) -> bool:
        return bool(self._backing_off)

    def start(self) -> None:
        """Call it before the runtime starts, so that an exit while no host ran is seen."""
        self._runtime.sessions.observers.append(self._observe)
        for session in self._runtime.sessions:
            if self._runtime.settings.on_shutdown == "stop":
                self._call_off(session)
            self._observe(session, "listed")

    def _observe(self, session: Session, what: str) -> None:
        record, exit, tasks = session.record, session.exit, self._runtime.tasks
        if what == "listed" and record.request.ready and not exit and record.readiness is not Readiness.READY:
            tasks.start(self._watch(session, record.request.ready))
        elif what in ("stop", "unlisted"):
            self._call_off(session)
        elif exit and (what == "exit" or (what == "listed" and record.awaits_rerun)):
            self._after_exit(session, exit)

    def _after_exit(self, session: Session, exit: Exit) -> None:
        record, request = session.record, session.record.request
        has_failed = exit.reason is EndReason.EXITED and not exit.succeeded
        if not (has_failed and request.restart == "on-failure" and request.mode is Mode.COMMAND):
            return
        failures = 1 + (0 if exit.at - record.started_at >= STEADY_MS else record.failures)
        if failures >= MAX_FAILURES:
            self._runtime.history.add("gave-up", record, f"it failed {failures} times in a row")
        else:
            self._backing_off[record.run_id] = self._runtime.tasks.start(self._run_later(session, failures))
            record.awaits_rerun = True
            session.changed("record")

    def _call_off(self, session: Session) -> None:
        if task := self._backing_off.pop(session.record.run_id, None):
            task.cancel()
        if session.record.awaits_rerun:
            session.record.awaits_rerun = False
            session.changed("record")

    async def _watch(self, session: Session, ready: Ready) -> None:
        def set_to(state: Readiness, reason: str) -> None:
            session.record.readiness = state
            self._runtime.history.add(state, session.record, reason)
            session.changed("record")

        def is_queued() -> bool:
            return session.remote is not None and session.remote["state"] == "queued"

        async def time_it() -> None:
            while await session.changes.until(is_queued, ready.timeout):  # Its time starts when it does.
                await session.changes.until(lambda: not is_queued())
            set_to(Readiness.LATE, f"it was not ready in {ready.timeout:g} s")

        timer = self._runtime.tasks.start(time_it())
        try:
            if await readiness.passes(session, ready, self._runtime.searches):
                set_to(Readiness.READY, "it passed its readiness check")
        except ApiError as error:
            set_to(Readiness.LATE, error.message)
        finally:
            timer.cancel()

    async def _run_later(self, session: Session, failures: int) -> None:
        try:
            await asyncio.sleep(min(FIRST_BACK_OFF * 2 ** (failures - 1), LAST_BACK_OFF))
        finally:
            self._backing_off.pop(session.record.run_id, None)
        stops = session.stops
        try:
            request, extras = await self._next_run(session)
            await self._succeed(session, stops, request, replace(extras, failures=failures))
        except ApiError as error:
            if not self._runtime.is_shutting_down:  # Or it is left for the next host.
                self._call_off(session)
                self._runtime.history.add("gave-up", session.record, error.error)

    async def run_again(self, session: Session, *, reread: bool) -> tuple[Session, bool]:
        """Stop it if it is running, and start it anew."""
        if session.record.request.mode is not Mode.COMMAND:
            raise ApiError(400, "Session is a shell", "NOT_A_COMMAND", f'Restart "{session.name}" instead.')
        stops = session.stops
        request, extras = await self._next_run(session, reread=reread)
        self._runtime.creation.normalise(request)  # If its folder has been renamed, it is left running.
        self._call_off(session)
        await self._runtime.end_tree(session)
        return await self._succeed(session, stops, request, extras)

    async def _succeed(
        self, session: Session, stops: int, request: CreateRequest, extras: Extras
    ) -> tuple[Session, bool]:
        """Start its next run, unless it has been told to stop more than `stops` times."""
        if session.stops != stops:
            message = f'"{session.name}" was stopped before it had started again.'
            raise ApiError(409, "Session was stopped", "STOPPED", message)
        successor, adopted = await self._runtime.create(request, extras)
        if session.stops != stops and not adopted:
            await self._runtime.stop(successor)
        return successor, adopted

    async def _next_run(self, session: Session, *, reread: bool = False) -> tuple[CreateRequest, Extras]:
        record, request = session.record, session.record.request
        extras = Extras(record.target, record.origin)
        # Values are never stored. After a host's restart, only those that an action defines can be had.
        lacks_env = session.lacks_env
        if lacks_env and (record.origin is None or record.origin["envNames"]):
            raise env_unknown(session.name, record.origin["envNames"] if record.origin else record.env_names)
        if record.origin is not None and (reread or lacks_env):
            step = await asyncio.to_thread(step_again, record, self._runtime.root)
            if reread:
                request, extras = replace(step.request, session_id=record.session_id), step.extras
            else:
                request = replace(request, env=step.request.env)
        purpose = request.purpose
        if purpose.action_id:
            purpose = replace(purpose, execution_id=secrets.token_hex(8))
        # Echo was off for data that was piped to the last run alone.
        return replace(request, purpose=purpose, if_exists="adopt", echo=True), extras
