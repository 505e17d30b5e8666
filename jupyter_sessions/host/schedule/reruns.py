"""Running a command again, after a failure or on request. Either way the next run begins as pending."""

from __future__ import annotations

import asyncio
import secrets
from dataclasses import replace

from ...store.record import Record, Schedule
from ...tasks import outcome_of
from ...wire.errors import ApiError, env_unknown
from ...wire.requests import RerunRequest
from ...wire.states import Lifetime, Mode, Phase, Result, now_ms
from ..core import Runtime
from ..folders import real_folder
from ..runs import joining, starting, stopping
from ..runs.starting import Step
from ..session import Session
from . import groups
from .launch import steps_again
from .pending import Pending

FIRST_BACK_OFF = 1  # Seconds. It doubles with each failure in a row.
MAX_FAILURES = 5
STEADY_MS = 60_000  # A run that lasted this long resets the count of failures.


class Reruns:
    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        self._runtime, self._pending = runtime, pending

    def start(self) -> None:
        """Start observing exits. Call it before adoption, to see those that happened while no host ran."""
        self._runtime.sessions.observers.append(self._observe)
        for session in self._runtime.sessions:
            if session.record.awaits_rerun:
                session.record.awaits_rerun = False
                if self._runtime.settings.on_shutdown != "stop":
                    self._back_off(session)
                session.changed("record")

    def _observe(self, session: Session, what: str) -> None:
        if what == "exit":
            self._back_off(session)
        elif what == "unlisted" and not session.record.hidden:
            for rerun in stopping.pending_reruns(self._runtime, session):
                if rerun.record.failures or (rerun.record.awaits_change and not session.successor):
                    stopping.begin(self._runtime, rerun)

    def _back_off(self, session: Session) -> None:
        runtime, record, exit = self._runtime, session.record, session.exit
        if exit is None or exit.result is not Result.FAILED:
            return
        if record.request.restart != "on-failure" or record.request.mode is not Mode.COMMAND:
            return
        if record.request.has_unkept_input:
            return
        if record.stop_grace is not None or session.closing or stopping.pending_reruns(runtime, session):
            return
        failures = 1 + (0 if exit.at - record.started_at >= STEADY_MS else record.failures)
        seconds = FIRST_BACK_OFF * 2 ** (failures - 1)
        schedule = Schedule(follows=record.run_id, not_before=now_ms() + int(seconds * 1000))
        if failures >= MAX_FAILURES:
            runtime.history.add("gave-up", record, f"it failed {failures} times in a row")
        elif session.knows_env:
            self._pending.submit([replace(next_step(record), failures=failures)], schedule)
        else:
            runtime.tasks.start(self._back_off_without_env(session, failures, schedule))

    async def _back_off_without_env(self, session: Session, failures: int, schedule: Schedule) -> None:
        try:
            if session.record.has_base_env:
                raise env_unknown(session.name, [])
            steps = await self.steps(session, RerunRequest())
            self._pending.submit([replace(steps[-1], failures=failures)], schedule)
        except ApiError as error:
            self._runtime.history.add("gave-up", session.record, error.error)

    async def rerun(self, session: Session, asked: RerunRequest) -> tuple[Session, bool]:
        """Stop the run if need be, and start a new one. Returns that, and whether it already existed."""
        runtime, record = self._runtime, session.record
        if record.request.mode is not Mode.COMMAND:
            raise ApiError(400, "Session is a shell", "NOT_A_COMMAND", f'Restart "{session.name}" instead.')
        if record.round or record.job_of:
            message = f'"{session.name}" belongs to a sweep. Use `retry`, or run the sweep again.'
            raise ApiError(400, "Session is a sweep", "IS_A_SWEEP", message)
        refuse_lost_input(record)
        earlier = runtime.sessions.named_like(record.request) if asked.request_id else []
        run = next((each for each in earlier if each.record.request_id == asked.request_id), None)
        is_ours = True
        if run is None:
            is_group = groups.is_group(record)  # Rerunning a group means rerunning its members.
            steps = await self.steps(session, replace(asked, again=True) if is_group else asked)
            await groups.stop_members(runtime, session)
            real_folder(runtime.root, steps[-1].request.cwd)  # Fail before the stop if the folder is gone.
            runtime.refuse_if_shutting_down()
            run, is_ours = self.follow(session, steps)
        try:
            await outcome_of(stopping.begin(runtime, session))
        except ApiError as error:
            if error.code != "HOST_CLOSING":  # On HOST_CLOSING, the next host finishes the rerun.
                stopping.cancel_reruns(runtime, session)
            raise
        if run.record.job or (run.record.schedule and run.record.schedule.steps):  # It may wait for hours.
            await runtime.store.flush()
            return run, not is_ours
        started = await starting.until_started(runtime, run)
        return started, not is_ours or started is not run

    def follow(self, session: Session, steps: list[Step]) -> tuple[Session, bool]:
        planned = stopping.pending_reruns(self._runtime, session)
        if asked := next((each for each in planned if not each.record.is_automatic), None):
            return asked, False
        key = session.record.run_id
        if not session.record.has_started:  # Stop it first, since a later stop would cancel its rerun.
            stopping.begin(self._runtime, session)
        steps[-1] = replace(steps[-1], job=self._pending.queues.place_again(session.record.job))
        after = unmet_after(self._runtime, session.record)
        run = self._pending.submit(steps, Schedule(after=after, follows=key, behind=(key,)))
        for rerun in planned:  # After the new run is stored, or a crash between the two would leave neither.
            if rerun.phase is Phase.PENDING:
                stopping.begin(self._runtime, rerun)
        run.record.notices += tuple(each for each in session.record.notices if each.startswith(groups.SPARED))
        return run, True

    async def steps(self, session: Session, asked: RerunRequest, *, is_automatic: bool = False) -> list[Step]:
        record = replace(session.record)
        given = record.origin["envNames"] if record.origin else record.env_names
        if (asked.again or asked.reread) and not is_automatic:  # The new run belongs to whoever asks.
            record.request = replace(record.request, started_by=None)
        if asked.again:
            if not session.knows_env:
                record.request = replace(record.request, base_env=asked.base_env)
                if not asked.any_env:
                    _refuse_other_env(record, given)
            if record.request.lifetime is Lifetime.LEASED:  # The old lease's holder is not this caller.
                record.request = replace(record.request, lifetime=Lifetime.PERSISTENT)
        elif session.lacks_env and (record.origin is None or given):
            raise env_unknown(session.name, given)
        step = replace(next_step(record), request_id=asked.request_id)
        if asked.again:  # Do not join a different run of it that has begun since.
            step = replace(step, request=replace(step.request, if_exists="same", same_env=True))
        if record.origin is None or not (asked.again or asked.reread or session.lacks_env):
            return [step]
        *needs, fresh = await asyncio.to_thread(
            steps_again, replace(record, request=step.request), self._runtime.root
        )
        if not (asked.again or asked.reread):  # Reread only the action's own variables.
            return [replace(step, request=replace(step.request, env=fresh.request.env))]
        request = replace(fresh.request, session_id=record.session_id)
        return [*(needs if asked.again else []), replace(fresh, request=request, request_id=asked.request_id)]


def next_step(record: Record) -> Step:
    purpose = record.request.purpose
    if purpose.action_id:
        purpose = replace(purpose, execution_id=secrets.token_hex(8))
    # Echo was off for data that was piped to the last run alone.
    request = replace(
        record.request, purpose=purpose, if_exists="adopt", same_env=False, echo=True, reader_pid=None
    )
    job = record.job and replace(record.job, slot=None, gpu=None)
    return Step(request, record.target, record.origin, job=job)


def refuse_lost_input(record: Record) -> None:
    if record.request.has_unkept_input:
        message = (
            f'The input of "{record.request.name}" was not kept. Run the cell or command that started it.'
        )
        raise ApiError(409, "Input is not known", "INPUT_UNKNOWN", message)


def unmet_after(runtime: Runtime, record: Record) -> tuple[str, ...]:
    """For a job that never got past its `--after`, the latest run of each that it was waiting for."""
    schedule, sessions = record.schedule or Schedule(), runtime.sessions

    def latest(key: str) -> str:
        run = sessions.find(key, unlisted=True)
        return (sessions.newest_with_id(run.record.session_id) or run).record.run_id if run else key

    is_submitted = record.job or record.round
    return tuple(latest(key) for key in schedule.after if is_submitted and key not in schedule.steps.values())


def _refuse_other_env(record: Record, given: list[str]) -> None:
    """Raise unless the record's digests show that the current environment equals the original one."""
    name = record.request.name or record.session_id
    inherited = joining.differing(record.request, record) if record.has_base_env else []
    if given or inherited or record.has_base_env is None:
        raise env_unknown(name, [*given, *inherited])
