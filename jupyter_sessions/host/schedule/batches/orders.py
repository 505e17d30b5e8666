"""Turning jobs into the order that `sbatch.submit` takes.

A sweep is sent as one record and the values of each job, so a large one is quick to submit.
"""

from __future__ import annotations

import asyncio
import base64
import os
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from ....holder.channel import Message
from ....store.record import Record
from ....wire import fields
from ... import services
from ...backends.addresses import on_target
from ...backends.ssh.backend import UPLOAD_BYTES
from ...code.targets import READ_HERE
from ...core import Runtime
from ..sweeps.job_set import Sweep


def tasks_of(run: Record, sweep: Sweep | None, numbers: list[int]) -> tuple[Record, list[Message]]:
    """A record for these jobs, and a task for each that has the first one's environment and snapshot."""
    if sweep is None:
        return run, [_task(run)]
    # Only a job that has been retried on request can differ from the sweep's own run.
    own = {
        key: each.record
        for key, each in sweep.live.items()
        if not (job := each.record.job) or not job.shares_env
    }

    def kind(number: int) -> object:
        job = own.get(number, run)
        return job.request.base_env, job.snapshot or run.snapshot, job.target

    first, tasks, wanted = own.get(numbers[0], run), [], kind(numbers[0])
    for number in (each for each in numbers if not own or kind(each) == wanted):
        live = sweep.live.get(number)
        task = (
            _task(live.record)
            if live
            else {"number": number, "attempt": sweep.next_attempt(number), "failures": 0}
        )
        env = {"env": own[number].request.env} if number in own else {}
        tasks.append({**task, "values": sweep.spec.grid.texts(number), **env})
    record = sweep.new_record(numbers[0], 1)
    record.take_snapshot_of(first if first.snapshot else run)
    request = replace(
        sweep.spec.template, name=record.request.name, python_folder=first.request.python_folder
    )
    request = request.with_env(run.request.env, first.request.base_env)
    return replace(record, request=request, target=first.target, handle=run.handle), tasks


def _task(job: Record) -> Message:
    assert job.job is not None
    return {"number": job.job.number, "attempt": job.job.attempt, "failures": job.failures}


async def order_for(runtime: Runtime, record: Record, tasks: list[Message]) -> Message:
    request, code = record.request, None if record.snapshot else record.code
    files = await asyncio.to_thread(runtime.versions.saved.table, code.id if code else None)
    marks = await asyncio.to_thread(runtime.versions.saved.table, record.code.marks if record.code else None)
    is_there = record.has_files_elsewhere
    return {
        "record": replace(record, inherited=None, notices=()).to_wire(),
        "tasks": tasks,
        "env": request.env,
        "addresses": services.addresses(runtime.sessions, record),
        "baseEnv": None if record.is_far else request.base_env,
        "root": on_target(record.target, request, request.root),
        "code": {
            path: each
            for path, each in files.items()
            if not (is_there and os.path.basename(path) == READ_HERE)
        },
        "unsaved": list(marks),
        "maxLogBytes": runtime.settings.max_log_bytes,
    }


def given(job: Record) -> Message:
    """What a batch gives the record of each of its jobs as it begins."""
    return {
        "handle": {key: each for key, each in job.handle.items() if key in ("root", "token")},
        "code": job.code and fields.to_wire(replace(job.code, python=None) if job.is_far else job.code),
        "commit": job.commit and fields.to_wire(job.commit),
        "snapshot": job.snapshot,
    }


async def blocks(path: Path | None) -> AsyncIterator[tuple[int, str]]:
    """A Python job's call, in blocks with their offsets. There is always one."""
    offset, block = 0, None
    with await asyncio.to_thread(open, path or os.devnull, "rb") as file:
        while block is None or len(block) == UPLOAD_BYTES:
            block = await asyncio.to_thread(file.read, UPLOAD_BYTES)
            yield offset, base64.b64encode(block).decode()
            offset += len(block)
