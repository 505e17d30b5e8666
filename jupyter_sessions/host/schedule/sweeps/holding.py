"""A sweep's jobs run one version of its code. While that differs, here or on its target, they are held."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from ....project.code import contents
from ....project.code.rule import Asked
from ....store.record import Record
from ....wire.errors import ApiError
from ... import rules
from ...batches import is_batch
from ...code.targets import CODE_DIFFERS
from ...code.versions import asked_for
from ...core import Runtime
from ...session import Session
from . import template
from .files import PENDING
from .job_set import Sweep

LOOK_SECONDS = 0.5  # Each start looks too. This is for the user, who should hear of it before leaving.


async def asked_by(sweep: Sweep, run: Record) -> Asked:
    """What decides the code of all its jobs together."""
    spec = sweep.spec
    jobs = (template.of_job(spec.template, run.request, spec.grid.texts(each)) for each in sweep.numbers)
    return await asyncio.to_thread(asked_for, jobs, run.origin)


async def give_code(runtime: Runtime, sweep: Sweep, job: Record) -> bool:
    """Give a job that is starting the sweep's code, which the first one fixes. False if it is held."""
    versions, own = runtime.versions, sweep.run.record
    if own.snapshot:
        job.take_snapshot_of(job if job.snapshot else own)  # One that is retried has its own.
        await _note_other_changes(runtime, sweep, job)
        return True
    async with sweep.code_lock:
        if own.code is None:
            await versions.note(own, await asked_by(sweep, own))
            sweep.run.changed("record")
        else:
            await _compare(runtime, sweep)
        if sweep.state.held:
            return False
        job.code = own.code
    await versions.note_commit(job)
    await _note_other_changes(runtime, sweep, job)
    return True


async def _note_other_changes(runtime: Runtime, sweep: Sweep, job: Record) -> None:
    """An edit of an unsaved file holds nothing, nor does a new run of a need. A later job says so."""
    versions, own = runtime.versions, sweep.run.record
    needs = filter(None, map(runtime.sessions.runs.get, own.schedule.met if own.schedule else ()))
    notices = [
        f'"{need.name}" was run again after the sweep began.'
        for need in needs
        if _has_run_again(runtime, need)
    ]
    if job.code and (marks := await versions.mark_again(job)):
        with contextlib.suppress(OSError, ApiError):
            if sweep.state.marks is None:
                found = await _marks(runtime, job, job.code.unsaved)
                key = await asyncio.to_thread(versions.saved.put_table, found)
                own.sweep = replace(sweep.state, marks=sweep.state.marks or key)
                sweep.run.changed("record")
            marks = await _marks(runtime, job, marks) if job.has_files_elsewhere else marks
            first = await asyncio.to_thread(versions.saved.table, sweep.state.marks)
            notices += rules.unlike_first_job(
                [path for path in marks if marks[path] != first.get(path, marks[path])]
            )
    job.notices = tuple(dict.fromkeys([*job.notices, *notices]))


async def _marks(runtime: Runtime, job: Record, paths: Iterable[str]) -> dict[str, str | None]:
    """Of files where the job runs. Raises ApiError."""
    if job.has_files_elsewhere:
        return dict((await runtime.targets.ask(job, "marks", job.request.root, paths=list(paths)))["marks"])
    return await asyncio.to_thread(contents.marks, job.request.root, paths)


def _has_run_again(runtime: Runtime, need: Session) -> bool:
    rivals = (each.record for each in runtime.sessions.rivals(need.record.request))
    return any(each.has_started and each.started_at > need.record.started_at for each in rivals)


async def hold_for_target(runtime: Runtime, sweep: Sweep, job: Record, files: list[str]) -> None:
    async with sweep.code_lock:
        sweep.refused = job, files
        await _compare(runtime, sweep)


async def fix_code(runtime: Runtime, sweep: Sweep) -> None:
    """Fix or compare the code of a sweep whose jobs are about to go to Slurm. Raises ApiError."""
    own, asked = sweep.run.record, await asked_by(sweep, sweep.run.record)
    await runtime.snapshots.complete(own)
    async with sweep.code_lock:
        if own.code is None:
            await runtime.versions.note(own, asked)
        try:
            await runtime.targets.prepare(own, asked)
        except ApiError as error:
            if error.code != CODE_DIFFERS:
                raise
            sweep.refused = own, error.extra["files"]
        await _compare(runtime, sweep)
    sweep.run.changed("record")


async def look(runtime: Runtime, sweep: Sweep) -> None:
    """Hold the waiting jobs, or let them go on, by the files as they are now."""
    async with sweep.code_lock:
        if sweep.counts[PENDING]:
            await _compare(runtime, sweep)
        else:
            _hold(sweep, ())


async def keep_looking(runtime: Runtime, sweep: Sweep) -> None:
    run = sweep.run
    while not await run.changes.until(lambda: run.exit, LOOK_SECONDS):
        if refused := sweep.refused:
            try:
                files = sorted(await runtime.targets.differences(refused[0]))
            except ApiError:
                files = []  # The next job waits for the link, and then compares.
            if sweep.refused is refused:
                sweep.refused = (refused[0], files) if files else None
        await look(runtime, sweep)


async def accept(runtime: Runtime, sweep: Sweep) -> None:
    """If the code has changed, have the next job fix it anew."""
    async with sweep.code_lock:
        was_refused, sweep.refused = sweep.refused and sweep.refused[0] is sweep.run.record, None
        await _compare(runtime, sweep)
        if sweep.state.held or (was_refused and not sweep.run.record.snapshot):
            sweep.run.record.code = None
            _hold(sweep, ())


async def _compare(runtime: Runtime, sweep: Sweep) -> None:
    own, here = sweep.run.record, tuple[str, ...]()
    is_there = is_batch(own) and own.has_files_elsewhere  # Slurm runs that copy, whatever is edited here.
    if own.code and not (own.snapshot or own.exit or is_there):
        here = await asyncio.to_thread(runtime.versions.project(own.request).changed, own.code)
    there = (f"{path} on {own.request.on}" for path in (sweep.refused[1] if sweep.refused else ()))
    if not own.exit:
        _hold(sweep, (*here, *there))


def _hold(sweep: Sweep, files: tuple[str, ...]) -> None:
    if files != sweep.state.held:
        sweep.run.record.sweep = replace(sweep.state, held=files)
        sweep.run.changed("record")
