"""`--once` for a sweep: a job takes over the result of an earlier sweep's job with the same values."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ....store.record import Record, fingerprint, target_digest
from ....store.store import write_private
from ....wire.errors import ApiError, some_of
from ...core import Runtime
from ...runs import freshness, joining, stopping
from .sweep import PENDING, SUCCEEDED, Sweep, read_record

Source = tuple[Sweep, int]  # An earlier sweep, and a job's number in it.


async def take_over_results(runtime: Runtime, sweep: Sweep, sweep_of: Callable[[str], Sweep]) -> None:
    record = sweep.run.record
    if sweep.spec.template.names_files and record.has_files_elsewhere:
        record.notices += (freshness.ON_A_TARGET,)
        return
    earlier = _earlier_sweeps(runtime, sweep, sweep_of)
    found, reasons = await asyncio.to_thread(
        _matches, runtime, sweep, earlier, freshness.Check(freshness.needs_of(runtime.sessions, record))
    )
    for number, source in found.items():
        if sweep.state_of(number) == PENDING:
            _take_over(runtime, sweep, number, *source)
    if found:
        record.notices += await asyncio.to_thread(_about_reused, runtime, sweep, list(found.values()))
    if reasons:
        record.notices += (f"{len(reasons):,} ran again, since {some_of(list(dict.fromkeys(reasons)), 2)}.",)
    await runtime.store.flush()


def _about_reused(runtime: Runtime, sweep: Sweep, reused: list[Source]) -> tuple[str, ...]:
    """Notices of the results that were taken over, and of how they fall short. Does blocking I/O."""
    notices = [f"{len(reused):,} of its jobs had succeeded in an earlier sweep, and were not run again."]
    metrics, request = sweep.spec.metrics, sweep.run.record.request
    unread = ((other, n) for other, n in reused if metrics and other.spec.metrics != metrics)
    if any(_lacks_log(runtime, *each) for each in unread):
        notices.append("Retention has erased their logs, so they have no metrics. --force runs them.")
    earlier = {other for other, _ in reused}
    if differs := {name for other in earlier for name in joining.differing(request, other.run.record)}:
        notices.append(f"The earlier sweep's environment differs from yours in {some_of(sorted(differs))}.")
    return tuple(notices)


def _lacks_log(runtime: Runtime, sweep: Sweep, number: int) -> bool:
    folder = runtime.store.folder(sweep.run_id_of(number))
    return bool(sweep.outcomes[number]["logBytes"]) and not any(folder.glob("*.log"))


def _earlier_sweeps(runtime: Runtime, sweep: Sweep, sweep_of: Callable[[str], Sweep]) -> list[Sweep]:
    """The earlier sweeps with the same name, command and settings, newest first."""
    request = sweep.run.record.request
    ours, found = replace(sweep.spec.template, env=request.env), []
    for run in runtime.sessions.named_like(request):
        if run.record.round is None or run.record.request.cwd != request.cwd:
            continue
        with contextlib.suppress(ApiError):
            if (other := sweep_of(run.record.run_id)) is sweep or other in found:
                continue
            if other.spec.fingerprint == fingerprint(ours, other.spec.id):
                found.append(other)
    return found


def _matches(
    runtime: Runtime, sweep: Sweep, earlier: list[Sweep], check: freshness.Check
) -> tuple[dict[int, Source], list[str]]:
    """Match jobs to reusable results, and list why any other successes are stale. Does blocking I/O."""
    latest: dict[frozenset[tuple[str, str]], list[Source]] = {}
    for other in earlier:
        own: dict[frozenset[tuple[str, str]], list[Source]] = {}
        for number, outcome in sorted(other.outcomes.items(), reverse=True):
            if outcome["startedAt"]:
                own.setdefault(frozenset(other.spec.grid.texts(number).items()), []).append((other, number))
        latest = {**own, **latest}
    found, reasons, target = {}, [], target_digest(sweep.run.record.target)
    for number in sweep.in_state(PENDING) if latest else ():
        if not (sources := latest.get(frozenset(sweep.spec.grid.texts(number).items()))):
            continue
        other, theirs = sources.pop()
        outcome, request = other.outcomes[theirs], sweep.step_of(number, 1).request
        salt, digest = outcome["fingerprint"]  # A `retry` may have given it other variables.
        is_same = fingerprint(request, salt) == digest and outcome["target"] == target
        if other.state_of(theirs) == SUCCEEDED and is_same:
            folder = runtime.store.folder(other.run_id_of(theirs))
            result = freshness.Result(folder, other.files.folder, outcome["startedAt"] or 0)
            if reason := check.why_stale(request, result):
                reasons.append(reason)
            else:
                found[number] = other, theirs
    return found, reasons


def _take_over(runtime: Runtime, sweep: Sweep, number: int, other: Sweep, theirs: int) -> None:
    if (waiting := sweep.live.get(number)) and (job := waiting.record.job):
        # The job is already a pending run, which a client may hold.
        waiting.record.next_run = sweep.run_id_of(number, job.attempt + 1)
        stopping.cancel(runtime, waiting, "An earlier run is up to date.")
    attempt, store = sweep.next_attempt(number), runtime.store
    step, old = sweep.step_of(number, attempt), other.run_id_of(theirs)
    key = sweep.run_id_of(number, attempt)

    def renamed(record: Record) -> Record:
        place = step.job and record.job and replace(step.job, slot=record.job.slot, gpu=record.job.gpu)
        record = replace(record, run_id=key, session_id=step.request.session_id or "", terminal_name=key)
        return replace(record, request=step.request, job=place, listed=True)

    store.later(lambda: _link(store.folder(old), store.folder(key), renamed))
    outcome = other.outcomes[theirs]
    sweep.settle({**outcome, "number": number, "attempt": attempt, "lastAttempt": attempt})
    sweep.set_state(number, SUCCEEDED)
    if (
        (reading := other.readings.get(theirs))
        and reading["runId"] == old
        and other.spec.metrics == sweep.spec.metrics
    ):
        sweep.readings[number] = {**reading, "number": number, "runId": key}
        sweep.files.append("reading", sweep.readings[number])


def _link(old: Path, new: Path, renamed: Callable[[Record], Record]) -> None:
    """Hard-link a reused job's files, so that its log outlives the earlier sweep. Failure is harmless."""
    with contextlib.suppress(OSError):
        paths = [path for path in old.iterdir() if path.stem != "record"]
        new.mkdir(0o700, exist_ok=True)
        if record := read_record(old):  # Retention in release 0.1 erased it.
            write_private(new / "record.json", renamed(record).to_json())
        for path in paths:
            os.link(path, new / path.name)
