"""Seeing a sweep through: its jobs join their queue one at a time, and its own run ends after the last."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ....wire.errors import ApiError
from ....wire.states import EndReason, Exit, Phase, now_ms
from ...batches import is_batch
from ...core import Runtime
from ...runs import stopping
from ...session import Session
from ..pending import Pending
from ..queues import Queue
from . import holding, reuse
from .files import PENDING, RUNNING
from .job_set import Sweep


def advance(runtime: Runtime, pending: Pending, sweep: Sweep) -> None:
    """Let the sweep's jobs start, or hold them back. Call it after any change."""
    run, open_sweeps = sweep.run, pending.queues.open_sweeps
    is_held = sweep.state.paused or sweep.state.held or not sweep.is_prepared or runtime.is_shutting_down
    if is_held or run.phase is not Phase.RUNNING or is_batch(run.record):
        open_sweeps.pop(sweep.spec.id, None)
    else:
        if sweep.spec.id not in open_sweeps:
            open_sweeps[sweep.spec.id] = Queue(sweep.spec.slots)
            pending.wake(sweep.live.values())
        if not run.record.request.env_is_gone:
            sweep.keep_one_waiting()
    sweep.changes.notify()


async def see_through(
    runtime: Runtime, pending: Pending, sweep: Sweep, sweep_of: Callable[[Session], Sweep]
) -> None:
    run, template = sweep.run, sweep.spec.template
    runtime.tasks.start(holding.keep_looking(runtime, sweep))
    try:
        await runtime.snapshots.complete(run.record)
        if run.record.may_reuse:
            await reuse.take_over_results(runtime, sweep, sweep_of)
            run.record.may_reuse = False
            run.changed("record")
        sweep.is_prepared, exit = True, None
        advance(runtime, pending, sweep)
        while exit is None:  # A `retry` may come while the sources are being compared.
            await sweep.changes.until(lambda: _ending(runtime, sweep))
            if template.sources and _ending(runtime, sweep) is EndReason.EXITED:
                await reuse.note_outdated_rows(runtime, sweep)
            exit = _exit(runtime, sweep)
    except (ApiError, OSError) as error:
        exit = Exit.lost(str(error))
    sweep.is_prepared, run.record.sweep = False, replace(sweep.state, held=())
    sweep.files.flush()
    run.mark(exit)


def _ending(runtime: Runtime, sweep: Sweep) -> EndReason | None:
    record = sweep.run.record
    if sweep.counts[RUNNING] or (sweep.counts[PENDING] and runtime.batches.of(record)):
        return None
    if sweep.run.phase is Phase.STOPPING:
        return EndReason.STOPPED
    if sweep.counts[PENDING]:
        is_stuck = record.request.env_is_gone and (is_batch(record) or not sweep.live)
        return EndReason.LOST if is_stuck else None
    return EndReason.EXITED


def _exit(runtime: Runtime, sweep: Sweep) -> Exit | None:
    reason = _ending(runtime, sweep)
    if reason and (failure := sweep.run.record.failure):
        return Exit(1, None, EndReason.EXITED, now_ms(), cause=failure.message)
    if reason is EndReason.EXITED:
        return sweep.exit_at(now_ms())
    cause = stopping.ENV_GONE if reason is EndReason.LOST else None
    return Exit(None, None, reason, now_ms(), cause=cause) if reason else None
