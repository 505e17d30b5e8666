"""Stopping and closing. A stop changes the phase at once, so that nothing joins a run on its way out."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from dataclasses import replace

from ...tasks import outcome_of
from ...wire.errors import ApiError, holder_silent, stop_failed
from ...wire.states import EndReason, Exit, Leftover, Phase, now_ms
from .. import lifecycle
from ..batches import owner_of
from ..core import Runtime
from ..lifecycle import Event
from ..session import Session

STOPPED_EARLY = "It was stopped before it had started."
ENV_GONE = (
    "The environment that it was to start with is gone, as after a restart of the machine. Run it again."
)


async def stop(runtime: Runtime, session: Session, grace: float | None = None) -> None:
    """End a run's process tree, and cancel any pending rerun. The session stays listed."""
    cancel_reruns(runtime, session)
    await outcome_of(begin(runtime, session, grace))


async def stop_daemons(runtime: Runtime, session: Session, grace: float | None) -> None:
    """End the daemons left by this run, and by earlier runs of its name in its folder."""
    request = session.record.request
    if (session.record.target or {}).get("slurm") is not None:
        raise stop_failed(f'"{session.name}" has ended, but its daemons cannot be seen on a Slurm node.')
    for run in [session] if session.record.job_of else runtime.sessions.named_like(request):
        record, exit = run.record, run.exit
        is_earlier = record.request.cwd == request.cwd and record.created_at <= session.record.created_at
        if not (is_earlier and exit and any(each["fate"] == "left-running" for each in exit.background)):
            continue
        seconds = request.grace_seconds if grace is None else grace
        backend = runtime.backends[record.handle["backend"]]
        await backend.stop_daemons(record.handle, runtime.launch(record), exit, seconds)
        stopped = replace(exit, background=tuple(map(_as_stopped, exit.background)))
        record.marks[-1] = replace(record.marks[-1], exit=stopped)
        run.changed("record")


def _as_stopped(process: Leftover) -> Leftover:
    return {**process, "fate": "stopped"} if process["fate"] == "left-running" else process


def cancel_reruns(runtime: Runtime, session: Session) -> None:
    for rerun in pending_reruns(runtime, session):
        begin(runtime, rerun)


def pending_reruns(runtime: Runtime, session: Session) -> list[Session]:
    """The session's reruns that have yet to start."""
    waiting = runtime.sessions.waiting_on(session)
    return [s for s in waiting if s.record.rerun_of == session.record.run_id]


def begin(
    runtime: Runtime, session: Session, grace: float | None = None, *, kill: bool = False
) -> asyncio.Task[None]:
    """Begin a stop without cancelling a pending rerun. The task is done once the processes are gone."""
    is_with_slurm = bool(runtime.batches.of(session.record))
    if session.phase is Phase.PENDING and not is_with_slurm:
        needs = _own_needs(runtime, session)
        cancel(runtime, session, STOPPED_EARLY)
        unwanted = [need for need in needs if not runtime.sessions.waiting_on(need)]
        return runtime.tasks.start(_all_of([begin(runtime, need) for need in unwanted]))
    grace = session.record.request.grace_seconds if grace is None else grace
    is_adopted = session.process or session.starting or session.record.sweep
    if lifecycle.allows(session.phase, Event.STOP) and is_adopted:
        session.record.stop_grace = 0 if kill else grace
        session.advance(Event.STOP)
    elif is_with_slurm:  # It may have begun there, so it stays pending until that is known.
        session.record.stop_grace = 0 if kill else grace
        session.changed("record")
    end = _end_batch if is_with_slurm else _end_jobs if session.record.sweep else _end_process
    return runtime.tasks.start(end(runtime, session, None if kill else grace))


async def _all_of(tasks: list[asyncio.Task[None]]) -> None:
    await asyncio.gather(*tasks)


async def _end_jobs(runtime: Runtime, session: Session, grace: float | None) -> None:
    """Stop a sweep's running jobs. It starts no more while it is stopping, and ends after the last."""
    if (sweep := session.record.sweep) and session.exit is None:
        jobs = [each for each in runtime.sessions.active if each.record.job_of == sweep.id]
        await asyncio.gather(*[outcome_of(begin(runtime, each, grace, kill=grace is None)) for each in jobs])
        await session.changes.until(lambda: session.exit)


async def _end_batch(runtime: Runtime, session: Session, grace: float | None) -> None:
    """Wait for the stop that its record asks for. A force-kill gives up on what cannot be reached."""
    batches = runtime.batches.of(session.record)
    for batch in batches:
        batch.problem = None
        if grace is None:
            batch.killed.add(session.record.run_id)
    runtime.batches.urgent += 1
    runtime.sessions.changes.notify()
    await runtime.sessions.changes.until(lambda: session.exit or any(each.problem for each in batches))
    if session.exit:
        following = runtime.sessions.runs.get(session.record.next_run or "")
        if following and following.record.stop_grace is not None:  # Its task had begun another attempt.
            await _end_batch(runtime, following, grace)
        return
    problem = next(filter(None, (each.problem for each in batches)))
    if grace is not None:
        raise stop_failed(
            f"{problem} It will be stopped once that is over. A force-kill gives it up.", owed=True
        )
    jobs = [each for each in runtime.sessions.active if each.record.job_of == owner_of(session.record)]
    for run in jobs if session.record.sweep else [session]:
        if run.process:
            run.on_exit(run.process, Exit.lost(f"{problem} It was given up, and may still be running there."))
    if session.phase is Phase.PENDING:
        cancel(runtime, session, f"{problem} It was given up, and may still run there.")
    elif session.record.sweep:
        for batch in batches:
            batch.run_id = ""
        session.changed("record")
        await session.changes.until(lambda: session.exit)


async def _end_process(runtime: Runtime, session: Session, grace: float | None) -> None:
    if session.starting is not None:
        await asyncio.wait([session.starting])
    if session.process is None:
        if session.exit is None and session.starting is None:  # Its adoption is still waiting.
            raise holder_silent(session.name)
        return
    try:
        await session.process.stop(grace)
    except ApiError as error:
        is_under_way = error.extra.get("owed") or error.code == "HOST_CLOSING"
        if not is_under_way and lifecycle.allows(session.phase, Event.STOP_FAILED):
            session.advance(Event.STOP_FAILED)
            for waiting in runtime.sessions.waiting_on(session)[::-1]:
                schedule = waiting.record.schedule
                if (
                    waiting.phase is Phase.PENDING
                    and schedule
                    and session.record.run_id in schedule.waits_for_exit_of
                ):
                    cancel(runtime, waiting, f"The last run did not stop. {error.message}", error)
        raise


def _own_needs(runtime: Runtime, goal: Session) -> list[Session]:
    """The goal's unmet needs that were created for it, not merely shared."""
    schedule = goal.record.schedule
    unmet = (runtime.sessions.runs.get(key) for key in schedule.needs) if schedule else ()
    return [s for s in unmet if s and s.record.schedule and s.record.schedule.goal == goal.record.run_id]


def cancel(
    runtime: Runtime,
    session: Session,
    cause: str,
    failure: ApiError | None = None,
    reason: EndReason = EndReason.STOPPED,
) -> None:
    """End a run that never had a process, along with its own needs that are still pending."""
    record, schedule, sessions = session.record, session.record.schedule, runtime.sessions
    record.failure = failure
    session.mark(Exit(None, None, reason, now_ms(), cause=cause))
    for need in _own_needs(runtime, session):
        if need.phase is Phase.PENDING:
            cancel(runtime, need, f'"{session.name}", which needed it, was called off.')
    if failure:
        runtime.history.add("gave-up" if record.failures else "failed", record, failure.error)
    is_shared = schedule and schedule.joined and not record.job  # A job stays, so that its name works.
    is_rerun = schedule and record.rerun_of in schedule.waits_for_exit_of
    if schedule is None:  # Only its caller knows of it, and gets the error.
        sessions.erase(session, "it did not start")
    elif schedule.goal or is_shared or (is_rerun and not (schedule.steps or failure or record.sweep)):
        sessions.unlist(session, "CLOSED", "it did not start")  # Another run shows the outcome.
    else:
        sessions.supersede_for(session)


def lose(runtime: Runtime, session: Session) -> None:
    """End a pending run whose environment is gone, since it must not start with another."""
    message = f'"{session.name}" was lost. {ENV_GONE}'
    failure = ApiError(409, "Environment is not known", "ENV_UNKNOWN", message)
    cancel(runtime, session, ENV_GONE, failure, EndReason.LOST)


async def close_all(runtime: Runtime, sessions: list[Session], reason: str, code: str = "CLOSED") -> None:
    """Close the sessions, newest first, so that none starts because one it waited for has gone."""
    await asyncio.gather(*[_begin_closing(runtime, each, reason, code) for each in reversed(sessions)])


async def close(runtime: Runtime, session: Session, reason: str, code: str = "CLOSED") -> None:
    """Stop a session and take it off the list. The code KILLED means SIGKILL at once."""
    await _begin_closing(runtime, session, reason, code)


def _begin_closing(runtime: Runtime, session: Session, reason: str, code: str) -> Awaitable[None]:
    is_being_created = session.record.schedule is None and not session.record.has_started
    closing = session.closing
    if closing is None:
        cancel_reruns(runtime, session)
        ending = begin(runtime, session, kill=code == "KILLED")
        closing = session.closing = runtime.tasks.start(_close(runtime, session, ending, reason, code))
    elif code == "KILLED" and runtime.batches.of(session.record):
        begin(runtime, session, kill=True)
    elif code == "KILLED":
        runtime.tasks.start(_end_jobs(runtime, session, None))
    for process in (session.retiring, session.process) if code == "KILLED" else ():
        if process is not None:
            runtime.tasks.start(process.stop(None))
    # Do not wait for a start under way, which may be stalled. It kills its own process, and fails.
    return asyncio.sleep(0) if is_being_created else outcome_of(closing)


async def _close(runtime: Runtime, session: Session, ending: Awaitable[None], reason: str, code: str) -> None:
    try:
        if session.turn is not None:
            await session.turn.cancel()
        await ending
        runtime.sessions.unlist(session, code, reason)
    finally:
        session.closing = None
