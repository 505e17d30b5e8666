"""A host's start: reading the records, and carrying on whatever the last host had under way."""

from __future__ import annotations

import asyncio

from ...store import migration
from ...store.record import Record
from ...wire.states import Exit, Phase
from .. import damage
from ..core import Runtime
from ..lifecycle import Event
from ..session import Session
from . import joining, stopping

# The wait for adoptions. A suspended holder is adopted later, once it answers, and delays no other.
ADOPTION_SECONDS = 5


def load(runtime: Runtime) -> None:
    """Read the records, so that the sessions are known at once. `adopt_all` finds their processes."""
    for record in runtime.store.load():
        if record.handle["backend"] not in runtime.backends:
            runtime.store.report(f"Run {record.run_id} needs a later release of jupyter-sessions.")
            continue
        if record.exit and not record.has_started and record.schedule is None:
            runtime.store.erase(record.run_id)  # The last host died while erasing a failed start.
            continue
        take(runtime, record)


def take(runtime: Runtime, record: Record) -> Session:
    """Register a stored run."""
    damage.note_damage(str(runtime.store.folder(record.run_id)), record)
    session = runtime.sessions.add(record)
    session.log.end = record.marks[-1].offset if record.marks else 0  # Retention may have dropped it.
    session.log.refresh()
    runtime.inputs.note(record)
    if record.listed and record.has_started:
        runtime.sessions.add_to_list(session)
    return session


async def adopt_all(runtime: Runtime) -> None:
    runtime.far.resume_releases()
    runs = [each for each in runtime.sessions.active if not each.record.sweep]
    if adoptions := [runtime.tasks.start(_adopt(runtime, each)) for each in runs]:
        await asyncio.wait(adoptions, timeout=ADOPTION_SECONDS)
    for session in list(runtime.sessions.pending)[::-1]:
        # Goals first, since cancelling one cancels its needs.
        _check_pending(runtime, session)


def _check_pending(runtime: Runtime, session: Session) -> None:
    schedule = session.record.schedule
    if session.phase is not Phase.PENDING or schedule is None:
        return
    goal = runtime.sessions.runs.get(schedule.goal) if schedule.goal else session
    if goal is None or goal.exit:  # The last host died while storing or cancelling the plan.
        stopping.cancel(runtime, session, "What needed it was called off.")
    elif runtime.batches.of(session.record):  # Slurm has its environment.
        return
    elif goal.record.request.env_is_gone or session.record.request.env_is_gone:
        stopping.lose(runtime, goal)


async def _adopt(runtime: Runtime, session: Session) -> None:
    record = session.record
    try:
        found = await runtime.backends[record.handle["backend"]].adopt(record.handle, runtime.launch(record))
    except (KeyError, TypeError, ValueError) as error:  # Otherwise it would stay "running" for ever.
        runtime.store.report(f"The record of run {record.run_id} does not say where it runs ({error!r}).")
        found = Exit.lost("Its record does not say where it runs. Run it again.")
    if found is None:
        _forget_start(runtime, session)
        return
    if not record.has_started:
        record.has_started = True
        runtime.history.add("created", record, "it was asked for")
        runtime.sessions.add_to_list(session)
    if isinstance(found, Exit):
        if record.inherited is None and record.request.restart != "never" and not record.env_names:
            record.request = record.request.with_env(None, None)  # In format 1, it restarts with the host's.
        found = damage.with_damage(str(runtime.store.folder(record.run_id)), record, found)
        session.log.end = record.marks[-1].offset if record.marks else 0  # It may have been cut short.
        session.mark(found)
        return
    if found.memo is not None and record.request.env_is_gone:
        record.request = record.request.with_env(*migration.holders_env(found.memo, record.env_names))
        if record.inherited is None and not record.job_of:
            record.inherited = joining.digests(record.request, record.run_id)
        runtime.store.save(record)
    session.process = found
    session.log.refresh()
    session.scanner.pass_over_old_queries()
    if session.phase is Phase.STARTING:
        session.advance(Event.STARTED)
    elif session.phase is Phase.STOPPING and record.stop_grace is not None:
        stopping.begin(runtime, session, record.stop_grace)
    runtime.history.add("recovered", record, "a new host found it running")
    found.listen(session)


def _forget_start(runtime: Runtime, session: Session) -> None:
    """Requeue or cancel a run whose last host died before it had a process."""
    if session.record.schedule and session.phase is Phase.STARTING:
        session.advance(Event.NOT_STARTED)
        _check_pending(runtime, session)
    else:
        runtime.inputs.release(session.record)  # Its client had no reply, and will ask again.
        stopping.cancel(runtime, session, stopping.STOPPED_EARLY)
