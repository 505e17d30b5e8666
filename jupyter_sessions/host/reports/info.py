"""What exactly produced a run."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import cast

from ...store.record import Record
from ...store.saved_code import SavedCode
from ...wire import job_replies
from .. import rules
from ..backends.addresses import on_target
from ..code.folders import where_kept
from ..core import Runtime
from ..metrics import Metric, why_missing
from ..schedule.sweeps import readings
from ..schedule.sweeps.registry import Sweeps
from ..schedule.sweeps.rows import for_json
from ..session import Session


async def info(runtime: Runtime, sweeps: Sweeps, session: Session) -> job_replies.Info:
    await runtime.versions.until_noted(session.record)
    await runtime.versions.note_edits(session)
    found = await _metrics(runtime, sweeps, session)
    so_far = await session.process.usage() if session.process else None
    record, request, exit, job = session.record, session.record.request, session.exit, session.record.job
    used = exit.used if exit else None
    sweep = sweeps.get(job.sweep) if job and job.sweep else None
    inherited = (sweep.run.record if sweep else record).inherited
    code = await asyncio.to_thread(code_info, runtime.versions.saved, replace(record, inherited=inherited))
    return {
        "name": session.name,
        "runId": record.run_id,
        "result": rules.result_of(record),
        "exitCode": exit.code if exit else None,
        "command": request.command,
        "actionId": record.origin["actionId"] if record.origin else None,
        "on": request.on,
        "dir": where_kept(record.dir, record.target, record.handle),
        "snapshot": record.snapshot,
        **code,
        "startedAt": record.started_at if record.has_started else None,
        "endedAt": exit.at if exit else None,
        "cpuSeconds": used["cpuSeconds"] if used else so_far.cpu_seconds if so_far else None,
        "peakMemoryBytes": used["peakMemoryBytes"] if used else None,
        "queue": record.place.queue if record.place else None,
        "slot": job.slot if job else None,
        "gpu": job.gpu if job else None,
        "params": for_json(sweep.spec.grid.values(job.number)) if sweep and job else {},
        "metrics": for_json({name: each.value for name, each in found.items()}),
        "notes": why_missing(found),
        "attempts": _attempts(runtime, session),
        "envNames": record.env_names,
        "sources": list(request.sources or ()),
        "generates": list(request.generates or ()),
    }


def code_info(saved: SavedCode, record: Record) -> job_replies.CodeInfo:
    code, commit = record.code, record.commit
    python = saved.table(code.python if code else None)
    info: job_replies.CodeInfo = {
        "cwd": on_target(record.target, record.request, record.request.cwd),
        "inheritedNames": [] if record.is_far else sorted(record.inherited or ()),
        "commit": commit.id if commit else None,
        "dirty": commit.is_dirty or bool(code and not code.is_tracked) if commit else None,
        "changedFiles": list(saved.table(commit.changes if commit else None)),
        "code": code.short if code else None,
        "codeFiles": list(saved.table(code.id if code else None)),
        "unsavedFiles": list(code.unsaved) if code else [],
        "editedFiles": list(code.edited) if code else [],
        "python": python.get("path"),
        "pythonVersion": python.get("version"),
        "packages": python.get("packages", {}),
    }
    return cast(job_replies.CodeInfo, {**info, **saved.table(code.there if code else None)})


async def _metrics(runtime: Runtime, sweeps: Sweeps, session: Session) -> dict[str, Metric]:
    """A job's are those of its row, which outlasts its log."""
    job = session.record.job
    if job and job.sweep and (sweep := sweeps.get(job.sweep)).attempt_of(job.number) == job.attempt:
        if sweep.spec.metrics:
            await readings.catch_up(runtime.store, sweep)
        return readings.metrics_of(sweep, job.number)
    return await runtime.metrics.of(session)


def _attempts(runtime: Runtime, last: Session) -> list[job_replies.Attempt]:
    """A job's attempts up to this one, oldest first, as far as they are kept."""
    attempts: list[job_replies.Attempt] = []
    run: Session | None = last
    while run is not None:
        record, job = run.record, run.record.job
        code = run.exit.code if run.exit else None
        attempts.append({"runId": record.run_id, "result": rules.result_of(record), "exitCode": code})
        run = runtime.sessions.find(record.rerun_of, unlisted=True) if job and record.rerun_of else None
    return attempts[::-1]
