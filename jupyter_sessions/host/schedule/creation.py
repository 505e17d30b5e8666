"""The create rules. An id, and an action in a folder, have at most one process.

That holds because there is no await between the look-up and the new record.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...store.record import Schedule
from ...tasks import Changes
from ...wire.create import CreateRequest
from ...wire.errors import being_closed
from ...wire.fields import invalid
from ...wire.states import Phase
from ..core import Runtime
from ..folders import real_folder, real_path
from ..runs import joining, starting
from ..runs.starting import Step
from ..session import Session
from .pending import Pending


class Creation:
    """Decides whether a request joins a run, waits behind one or starts a new one."""

    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        self._runtime, self._pending = runtime, pending
        self._preparing: list[CreateRequest] = []
        self._prepared = Changes()

    @contextlib.contextmanager
    def preparing(self, request: CreateRequest) -> Iterator[None]:
        """Mark a create as under way while its target is read. `create` must follow with no await between."""
        self._preparing.append(request)
        try:
            yield
        finally:
            self._preparing.remove(request)
            self._prepared.notify()

    async def until_prepared(self, key: str | None, folder: str | None = None) -> None:
        """Wait until every create of that id or in that folder has a record, so that it can be stopped."""
        await self._prepared.until(
            lambda: (
                not any((key and each.session_id == key) or each.cwd == folder for each in self._preparing)
            )
        )

    def normalise(self, request: CreateRequest) -> CreateRequest:
        root = self._runtime.root
        cwd = real_folder(root, request.cwd)
        return replace(request, cwd=cwd, project=real_path(root, request.project) if request.project else cwd)

    async def create(self, step: Step) -> tuple[Session, bool]:
        """Start or adopt a session. Returns it once it has started, and whether it was adopted."""
        request = self.normalise(step.request)
        named = self._runtime.sessions.runs.get(request.session_id or "")
        if named and named.exit and not named.closing:
            raise invalid("Invalid terminal session id", "That is the id of an ended run. Use another.")
        request = replace(request, session_id=named.record.session_id) if named else request
        while True:
            self._runtime.refuse_if_shutting_down()
            self._refuse_id(request)
            held = self.joinable(request, with_needs=False)
            if held is None or held.starting is None or not held.is_restarting:
                break
            await asyncio.wait([held.starting])  # The restart may yet fail.
        if held is not None:
            joining.refuse_adoption(held.record, request)
        run = held or self.add([replace(step, request=request)])
        session = await starting.until_started(self._runtime, run)
        if held is not None:
            self._runtime.history.add("adopted", session.record, "a create found it running")
        return session, held is not None or session is not run

    def joinable(self, request: CreateRequest, *, with_needs: bool) -> Session | None:
        """Find a run that the request could share. One that is stopping or in its back-off never counts."""

        def can_join(session: Session) -> bool:
            schedule = session.record.schedule
            if session.phase is Phase.PENDING and schedule:
                return not (schedule.goal or schedule.not_before or schedule.awaits_change) and (
                    with_needs or not (schedule.after or session.record.job)
                )
            return session.phase in (Phase.STARTING, Phase.RUNNING)

        found = sorted(filter(can_join, self._runtime.sessions.rivals(request)), key=_is_pending)
        for session in found:
            if not (
                joining.must_wait(request, session.record) and joining.is_identical(session.record, request)
            ):
                return session
        return None

    def add(self, steps: Sequence[Step], after: tuple[str, ...] = ()) -> Session:
        """Add a run of the last step, with the others as its needs. It starts now unless it has to wait."""
        runtime = self._runtime
        rivals = runtime.sessions.rivals(steps[-1].request)
        in_the_way = [each for each in rivals if each in runtime.sessions.active]
        if len(steps) > 1 or in_the_way or steps[-1].job or steps[-1].round:
            behind = tuple(each.record.run_id for each in in_the_way)
            return self._pending.submit(steps, Schedule(after=after, behind=behind))
        starting.refuse_past_capacity(runtime)
        session = starting.register(runtime, starting.new_record(runtime, steps[0]))
        starting.begin(runtime, session)
        return session

    def _refuse_id(self, request: CreateRequest) -> None:
        sessions = self._runtime.sessions
        for session in sessions.with_id(request.session_id or ""):
            if session.closing:
                raise being_closed(session.name)
            if session in sessions.active:
                joining.refuse_other_request(session.record, request)


def _is_pending(session: Session) -> bool:
    return session.phase is Phase.PENDING
