"""Rebuilding a sweep's torn record or journal from what is left: each other, and its jobs' folders."""

from __future__ import annotations

import contextlib
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

from ....holder import exit_file
from ....output.log import TIME, Dropped, LogReader
from ....store import record_files
from ....store.record import Mark, NewerFormat, Record, SweepState
from ....store.store import is_abandoned_start
from ....wire.errors import ApiError
from ....wire.states import EndReason, Exit, Phase, now_ms
from ... import rules
from ...core import Runtime
from ...runs import adoption, starting
from ...session import Session
from . import template
from .files import NOT_STARTED, PENDING, RUNNING, Files
from .job_set import Sweep

REBUILT = "Its record was damaged, and has been rebuilt from its jobs."
ROW_LOST = "Its record was damaged."
ROW_REBUILT = "Its record was damaged, so its time counts from its first output."


def missing_runs(runtime: Runtime) -> Iterator[Session]:
    """Give a run to each stored sweep that has lost its record. It has yet to end, and starts no job."""
    store = runtime.store
    known = {run.record.sweep.id: run.record for run in runtime.sessions.runs.values() if run.record.sweep}
    for folder in store.sweeps.glob("*/") if not store.has_unread_records else ():
        if folder.name in known and not store.damaged:
            continue
        files, earlier = Files(store, folder.name), known.get(folder.name)
        try:
            run_ids = [each.under for each in sorted(files.read_journal()[0], key=lambda each: each.exit.at)]
            if earlier and store.damaged.isdisjoint(run_ids[-1:]):
                continue
            if not (store.damaged or run_ids or files.attempt_folders()):
                files.erase()  # Its host died before it had accepted it.
                continue
            record = _record(runtime, files, run_ids[-1] if run_ids else None, earlier)
            store.folder(record.run_id).mkdir(0o700, exist_ok=True)
        except (ApiError, OSError) as error:
            store.report(f"The sweep in {folder} has no record, and is not shown. {error}")
            continue
        store.report(f'The record of the sweep "{record.request.name}" was rebuilt from {folder}.')
        yield adoption.take(runtime, record)


def _record(runtime: Runtime, files: Files, run_id: str | None, earlier: Record | None) -> Record:
    spec = files.read_spec()
    job = next(filter(None, map(_first_record, sorted(files.attempt_folders(), reverse=True))), None)
    # It has no environment, and so starts no job: whether it was paused or stopped is not known.
    request = template.of_sweep(spec.template, spec.digest)
    state = SweepState(spec.id, 0, spec.grid.size, job.job.queue if job and job.job else None)
    record = starting.new_record(runtime, starting.Step(request, run_id=run_id, sweep=state))
    if like := earlier or job:
        record.target, record.origin = like.target, like.origin
        record.env_names = [name for name in like.env_names if name not in spec.grid.variables]
    began = int((files.folder / "sweep.json").stat().st_mtime * 1000)
    record.created_at = record.started_at = max(began, earlier.created_at + 1 if earlier else 0)
    record.phase, record.has_started = Phase.RUNNING, True
    record.notices, record.inherited = (REBUILT,), None
    newer = (run.record for run in runtime.sessions.named_like(record.request))
    record.listed = not any(run.has_started and run.created_at > record.created_at for run in newer)
    return record


def end_if_idle(sweep: Sweep) -> None:
    """End a rebuilt sweep as of its last job's end, unless some may still be running."""
    if sweep.live:
        return
    outcomes = sweep.outcomes.values()
    at = max((each.exit.at for each in outcomes), default=sweep.run.record.started_at)
    has_all = sum(each.state != NOT_STARTED for each in outcomes) == sweep.state.total
    unknown = "Some jobs have no result. `retry` runs them."
    exit, record = sweep.exit_at(at) if has_all else Exit.lost(unknown, at), sweep.run.record
    record.phase, record.marks = Phase.ENDED, [Mark(0, exit)]  # No news of an exit: its hook may have run.
    sweep.recount()


def take_stored_jobs(runtime: Runtime, sweep: Sweep) -> None:
    """Load the attempts that the journal lacks. One that may be running, or be owed a retry, is adopted."""
    found = sorted(_unsettled(sweep))
    last, run, has_no_env = dict(found), sweep.run, sweep.run.record.request.env_is_gone
    for number, attempt in found:
        folder = runtime.store.folder(sweep.run_id_of(number, attempt))
        record, exit = _first_record(folder), _holders_exit(folder)
        is_followed = attempt < last[number] or attempt < sweep.next_attempt(number)
        is_over = run.exit or is_followed or (exit and has_no_env)
        if record and not (record.exit or is_over):
            if record.job and record.job.shares_env and not has_no_env:
                request = sweep.step_of(number, attempt).request
                record.request = record.request.with_env(request.env, request.base_env)
            sweep.note_change(adoption.take(runtime, runtime.store.variables.restore(record)))
        else:
            _settle(sweep, record or _rebuilt(sweep.new_record(number, attempt), folder, exit), folder, exit)


def _unsettled(sweep: Sweep) -> Iterator[tuple[int, int]]:
    """The attempts that have a folder and no line. A folder that a killed host left half made is removed."""
    for folder in sweep.files.attempt_folders():
        _, number, attempt = rules.parse_job_id(folder.name) or ("", 0, 0)
        if attempt and number in sweep.numbers and not sweep.ended(number, attempt):
            is_half_reused = sweep.run.record.may_reuse and not (folder / "record.json").exists()
            if is_half_reused or is_abandoned_start(folder):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                yield number, attempt


def check_rows(runtime: Runtime, sweep: Sweep) -> None:
    """Bring an ended sweep's journal into line with the counts in its record."""
    counted, exit = sweep.state.counts, sweep.run.exit
    if exit is None or not counted or counted == +sweep.counts:
        return
    take_stored_jobs(runtime, sweep)
    if sweep.counts[NOT_STARTED] <= sum(counted.get(each, 0) for each in (NOT_STARTED, PENDING, RUNNING)):
        return
    known = Exit(sweep.spec.template.expected_exit, None, EndReason.EXITED, exit.at)
    for number in [each for each in sweep.numbers if each not in sweep.outcomes]:
        sweep.settle_as(
            sweep.new_record(number, 1), known if exit.succeeded else Exit.lost(ROW_LOST, exit.at)
        )


def _settle(sweep: Sweep, record: Record, folder: Path, exit: Exit | None) -> None:
    record.has_started |= exit is not None
    (log := LogReader(str(folder))).refresh()
    sweep.settle_as(record, record.exit or exit or Exit.lost(ROW_LOST, now_ms()), log.end)


def _rebuilt(record: Record, folder: Path, exit: Exit | None) -> Record:
    if exit:
        record.started_at, record.notices = exit.at, (ROW_REBUILT,)
        with contextlib.suppress(Dropped, OSError, struct.error):
            record.started_at = TIME.unpack(LogReader(str(folder), "times").read(0, TIME.size))[1] or exit.at
    return record


def _holders_exit(folder: Path) -> Exit | None:
    for path in folder.glob("*.exit"):
        with contextlib.suppress(KeyError, ValueError, TypeError):
            return Exit.from_wire(exit_file.read(str(path)) or {})
    return None


def _first_record(folder: Path) -> Record | None:
    """The record with which an attempt started, which is not kept up to date once that has ended."""
    try:
        return record_files.read(folder / "record.json")
    except (OSError, ValueError, NewerFormat):
        return None
