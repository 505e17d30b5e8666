"""Giving a run its record, and then its process. The record is on the disk first."""

from __future__ import annotations

import asyncio
import secrets
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ...store.disk import says_disk_is_full
from ...store.record import Job, Record, Schedule, SweepState
from ...wire.create import CreateRequest
from ...wire.errors import OUTAGES, ApiError, spawn_failed
from ...wire.service import Readiness
from ...wire.states import EndReason, Exit, Phase, now_ms
from .. import rules
from ..backends import environment
from ..backends.base import Handle, Process
from ..backends.ssh.backend import UNSENT
from ..code import folders
from ..code.targets import CODE_DIFFERS
from ..core import Runtime
from ..lifecycle import Event
from ..session import Session
from . import joining, reuse, stopping, watched_files
from .ports import port_for

FIRST_PAUSE_SECONDS, LAST_PAUSE_SECONDS = 0.5, 30
UP_TO_DATE = "An earlier run is up to date."


@dataclass(frozen=True)
class Step:
    """One run to create: a request, and what the host itself adds to it."""

    request: CreateRequest
    target: Mapping[str, Any] | None = None
    origin: Mapping[str, Any] | None = None
    needs: tuple[str, ...] = ()  # The names of earlier steps of its plan.
    rerun_of: str | None = None
    failures: int = 0
    terminal_name: str | None = None
    request_id: str | None = None
    run_id: str | None = None  # None picks a random one.
    job: Job | None = None
    sweep: SweepState | None = None
    may_reuse: bool = False
    notices: tuple[str, ...] = ()
    dir: str | None = None  # That of the run which it retries.
    snapshot_of: Record | None = None


def new_record(runtime: Runtime, step: Step) -> Record:
    request, run_id, now = step.request, step.run_id or secrets.token_hex(12), now_ms()
    session_id = request.session_id or f"s-{secrets.token_hex(4)}"
    name = request.name or request.purpose.action_id or session_id
    record = Record(
        run_id=run_id,
        session_id=session_id,
        request=replace(request, session_id=session_id, name=name),
        fingerprint=joining.fingerprint(request, run_id),
        created_at=now,
        started_at=now,
        handle=runtime.new_handle(None if step.sweep else step.target),
        terminal_name=step.terminal_name or rules.terminal_name(name, run_id),
        marks=[],
        request_id=step.request_id,
        env_names=sorted(request.env or {}),
        notices=tuple(dict.fromkeys([*environment.notices(request), *step.notices])),
        inherited=None if step.job and step.job.sweep else joining.digests(request, run_id),
        target=dict(step.target) if step.target else None,
        origin=dict(step.origin) if step.origin else None,
        readiness=Readiness.WAITING if request.ready else None,
        rerun_of=step.rerun_of,
        failures=step.failures,
        job=step.job,
        sweep=step.sweep,
        may_reuse=step.may_reuse,
    )
    if own := folders.dir_for(record):
        record.dir = step.dir or own
    if step.snapshot_of and step.snapshot_of.snapshot:
        record.take_snapshot_of(step.snapshot_of)
    return record


def refuse_past_capacity(runtime: Runtime) -> None:
    if runtime.is_full:
        limit = runtime.settings.max_sessions
        message = f"{limit} sessions are running. Stop one, or raise c.SessionsApp.max_sessions."
        raise ApiError(429, "Maximum terminal sessions reached", "TOO_MANY_SESSIONS", message)


def begin(runtime: Runtime, session: Session) -> None:
    """Start a pending run. From here on it has its id, its action and its port."""
    record = session.record
    if record.request.env_is_gone and not runtime.batches.of(record):
        stopping.lose(runtime, session)
        return
    try:
        if record.has_command:
            refuse_past_capacity(runtime)
            record.handle = _new_handle(runtime, record)
        earlier = (each.record.port for each in runtime.sessions.rivals(record.request)[::-1] if each.exit)
        others = (each.record for each in runtime.sessions.active)
        record.port = port_for(record.request, others, next(filter(None, earlier), None))
    except ApiError as error:
        stopping.cancel(runtime, session, error.message, error)
        return
    record.created_at = record.started_at = session.last_input = session.last_activity = now_ms()
    start = _start_sweep if record.sweep else _start
    session.starting = runtime.tasks.start(start(runtime, session))
    session.advance(Event.START)


def _new_handle(runtime: Runtime, record: Record) -> Handle:
    return runtime.new_handle(record.target) | ({UNSENT: True} if record.is_far else {})


async def _start_sweep(runtime: Runtime, session: Session) -> None:
    session.starting = None
    _note_start(runtime, session)


def found_running(runtime: Runtime, session: Session, process: Process) -> None:
    """Start a pending run that Slurm has begun."""
    session.process = process
    session.advance(Event.START)
    _note_start(runtime, session)


async def _start(runtime: Runtime, session: Session) -> None:
    record = session.record
    try:
        if await prepare(runtime, session) and session.phase is Phase.STARTING and record.has_command:
            if record.dir and not record.has_files_elsewhere:
                await asyncio.to_thread(folders.make, record.request.root, record.dir)
            process = await _start_process(runtime, session)
            await runtime.versions.note_far(record)
            if process and session.closing and record.schedule is None:
                await process.stop(None)
            else:
                session.process = process
    except Exception as error:
        record.failure = error if isinstance(error, ApiError) else spawn_failed(str(error))
    finally:
        session.starting = None
    if record.is_reused:
        stopping.cancel(runtime, session, UP_TO_DATE)
        return
    if record.is_group and record.failure is None and session.phase is Phase.STARTING:
        _note_start(runtime, session)
        session.mark(Exit(0, None, EndReason.EXITED, now_ms(), stream_bytes={"stdout": 0, "stderr": 0}))
        return
    if record.schedule and record.failure and says_disk_is_full(record.failure.message):
        runtime.store.is_full, record.failure = True, None
    if session.process is None and record.failure is None and session.phase is Phase.STARTING:
        # It waits for room or its sweep, or under the next host, its target.
        session.advance(Event.NOT_STARTED)
        return
    if session.process is None:
        failure = _closed_meanwhile() if session.closing and record.schedule is None else record.failure
        stopping.cancel(runtime, session, failure.message if failure else stopping.STOPPED_EARLY, failure)
        return
    _note_start(runtime, session)
    session.process.listen(session)


async def prepare(runtime: Runtime, session: Session) -> bool:
    """Note a run's code, and store it. False if it is held, or if an earlier run will do."""
    record = session.record
    if (ready := record.request.ready) and ready.regex:
        await runtime.searches.check(ready.regex)
    is_due = await _note_code(runtime, record)
    await runtime.store.add([record])
    goal = runtime.sessions.runs.get((record.schedule and record.schedule.goal) or "", session).record
    for each in filter(lambda each: each.request.watch, [goal, record]):
        await asyncio.to_thread(watched_files.snapshot_of, each.request, runtime.store.folder(each.run_id))
    if record.may_reuse and (earlier := await reuse.find(runtime, record)):
        differs = tuple(joining.differing(record.request, earlier))
        record.schedule = replace(
            record.schedule or Schedule(), joined=earlier.run_id, reused=True, differs=differs
        )
        if record.snapshot:  # Nothing has run in it.
            await asyncio.to_thread(shutil.rmtree, folders.own_folder(record), ignore_errors=True)
            record.snapshot = None
    return is_due and not record.is_reused


async def _note_code(runtime: Runtime, record: Record) -> bool:
    """False if it is a job of a sweep that is held."""
    if record.job_of and runtime.give_job_its_code:
        return await runtime.give_job_its_code(record)
    if record.request.snapshot:
        await runtime.snapshots.complete(record)
        await runtime.versions.mark_again(record)
    else:
        await runtime.versions.note(record)
    return True


async def take_snapshot(runtime: Runtime, run: Session) -> None:
    """Copy the project for a run that has just been asked for. Raises ApiError, with the run called off."""
    if run.record.request.snapshot and run.exit is None:
        try:
            await runtime.snapshots.take(run.record)
        except ApiError as error:
            if run.phase is Phase.PENDING:
                stopping.cancel(runtime, run, error.message, error)
            raise
        run.changed("record")


def _note_start(runtime: Runtime, session: Session) -> None:
    record = session.record
    grace = record.stop_grace if session.phase is Phase.STARTING else None  # Stopped in Slurm's queue.
    record.has_started = True
    runtime.sessions.add_to_list(session)
    runtime.history.add("created", record, "the last run failed" if record.failures else "it was asked for")
    session.advance(Event.STARTED)
    if grace is not None:
        stopping.begin(runtime, session, grace)


def has_worked(runtime: Runtime, record: Record) -> bool:
    """Whether a run has ever started on this one's target."""
    others = (each.record for each in runtime.sessions.runs.values() if each.record.has_command)
    return any(each.has_started and each.target == record.target for each in others)


async def _prepare(runtime: Runtime, record: Record) -> None:
    await runtime.targets.prepare(record)
    if record.is_far and record.request.upload_id:
        await runtime.far.send_upload(record.handle, runtime.launch(record), is_shared=bool(record.job_of))
        await runtime.targets.prepare(record)  # That may have taken long.
    if record.request.sources:
        await reuse.in_thread(reuse.Check(runtime, record).note_sources, record)
    if record.handle.pop(UNSENT, None):
        await runtime.store.add([record])


async def _start_process(runtime: Runtime, session: Session) -> Process | None:
    """A queued job keeps its slot through an outage of a target that has worked. None if it is called off."""
    record, pause = session.record, FIRST_PAUSE_SECONDS
    while session.phase is Phase.STARTING:
        try:
            await _prepare(runtime, record)
            return await runtime.backends[record.handle["backend"]].start(
                record.handle, runtime.launch(record)
            )
        except ApiError as error:
            if error.code == CODE_DIFFERS and record.job_of and runtime.hold_for_target:
                await runtime.hold_for_target(record, error.extra["files"])
                break
            if error.code == CODE_DIFFERS and (compared := record.code):
                await _note_code(runtime, record)
                if record.code and record.code.id != compared.id:  # It was edited while we connected.
                    continue
            if not (record.job and error.code in OUTAGES and has_worked(runtime, record)):
                raise
            session.on_remote({"state": "disconnected", "detail": error.message})
        await session.changes.until(
            lambda: session.phase is not Phase.STARTING or runtime.is_shutting_down, pause
        )
        session.remote, pause = None, min(2 * pause, LAST_PAUSE_SECONDS)
        if runtime.is_shutting_down or not await _note_code(runtime, record):  # It may have been edited.
            break
        record.handle, record.started_at = _new_handle(runtime, record), now_ms()
        await runtime.store.add([record])
    return None


async def until_started(runtime: Runtime, session: Session) -> Session:
    """Wait for the run to start, and return it or the run that it joined. Raises if it never starts."""
    record = session.record

    def is_left_to_next_host() -> bool:
        return runtime.is_shutting_down and record.phase is Phase.PENDING

    await session.changes.until(lambda: record.has_started or record.exit or is_left_to_next_host())
    if record.has_started:
        return session
    if record.schedule and record.schedule.joined:
        return await until_started(runtime, runtime.sessions.get(record.schedule.joined, unlisted=True))
    if record.failure is None:
        runtime.refuse_if_shutting_down()
    message = f'"{session.name}" was stopped before it had started.'
    raise record.failure or ApiError(409, "Session was stopped", "STOPPED", message)


def _closed_meanwhile() -> ApiError:
    message = "The session was closed before it had started. Create it again."
    return ApiError(400, "Terminal session was closed during creation", "CLOSED", message)
