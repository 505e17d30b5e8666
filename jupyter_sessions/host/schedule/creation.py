"""The create rules. An id, and an action in a folder, have at most one process.

That holds because there is no await between the look-up and the new record.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...store.record import Record, Schedule
from ...tasks import Changes
from ...wire.create import CreateRequest
from ...wire.errors import being_closed
from ...wire.fields import invalid
from ...wire.states import Phase
from ..core import Runtime
from ..folders import real_folder, real_path
from ..runs import starting
from ..runs.admission import admit, id_conflict
from ..runs.starting import Step
from ..session import Session
from .launch import target_of
from .pending import Pending


class Creation:
    """Does what `admit` decides for a `create`, and adds new runs."""

    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        self._runtime, self._pending = runtime, pending
        self._preparing: list[CreateRequest] = []
        self._prepared = Changes()

    async def until_prepared(self, key: str | None, folder: str | None = None) -> None:
        """Wait until every create of that id or in that folder has a record, so that it can be stopped."""
        await self._prepared.until(
            lambda: (
                not any((key and each.session_id == key) or each.cwd == folder for each in self._preparing)
            )
        )

    async def _target_of(self, request: CreateRequest) -> dict[str, Any] | None:
        if request.on is None or request.slurm is not None:  # No file is read.
            return target_of(request)
        self._preparing.append(request)
        try:
            return await asyncio.to_thread(target_of, request)
        finally:
            self._preparing.remove(request)
            self._prepared.notify()

    async def create(self, request: CreateRequest, terminal_name: str | None = None) -> tuple[Session, bool]:
        """Start or adopt a session. Returns it once it has started, and whether it was adopted."""
        cwd = real_folder(root := self._runtime.root, request.cwd)
        request = replace(request, cwd=cwd, project=real_path(root, request.project or cwd))
        target = await self._target_of(request)
        named = self._runtime.sessions.runs.get(request.session_id or "")
        if named and named.exit and not named.closing:
            raise invalid("Invalid terminal session id", "That is the id of an ended run. Use another.")
        request = replace(request, session_id=named.record.session_id) if named else request
        while True:
            self._runtime.refuse_if_shutting_down()
            self._refuse_id(request)
            # The caller waits for the start, so it cannot join a run that waits for needs or a slot.
            rivals = [each for each in self.rivals(request) if not _may_wait_long(each)]
            admission = admit(request, rivals)
            held = self._runtime.sessions.runs[admission.run.run_id] if admission.run else None
            if held is None or held.starting is None or not held.is_restarting:
                break
            await asyncio.wait([held.starting])  # The restart may yet fail.
        if admission.error:
            raise admission.error
        run = held or self.add([Step(request, target, terminal_name=terminal_name)])
        session = await starting.until_started(self._runtime, run)
        if held is not None:
            self._runtime.history.add("adopted", session.record, "a create found it running")
        return session, held is not None or session is not run

    def rivals(self, request: CreateRequest) -> list[Record]:
        return [each.record for each in self._runtime.sessions.rivals(request)]

    def add(self, steps: Sequence[Step], after: tuple[str, ...] = ()) -> Session:
        """Add a run of the last step, with the others as its needs. It starts now unless it has to wait."""
        runtime = self._runtime
        rivals = runtime.sessions.rivals(steps[-1].request)
        in_the_way = [each for each in rivals if each in runtime.sessions.active]
        if len(steps) > 1 or in_the_way or steps[-1].job or steps[-1].sweep:
            ids = tuple(each.record.run_id for each in in_the_way)
            return self._pending.submit(steps, Schedule(needs=after, waits_for_exit_of=ids))
        starting.refuse_past_capacity(runtime)
        session = runtime.sessions.add(starting.new_record(runtime, steps[0]))
        starting.begin(runtime, session)
        return session

    def _refuse_id(self, request: CreateRequest) -> None:
        sessions = self._runtime.sessions
        for session in sessions.with_id(request.session_id or ""):
            if session.closing:
                raise being_closed(session.name)
            if session in sessions.active and (error := id_conflict(session.record, request)):
                raise error


def _may_wait_long(run: Record) -> bool:
    return run.phase is Phase.PENDING and bool(run.job or (run.schedule and run.schedule.needs))
