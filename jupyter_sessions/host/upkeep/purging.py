"""Purging: erasing all that is kept of ended runs, here and on their targets."""

from __future__ import annotations

import asyncio
import contextlib
import glob
import itertools
from collections.abc import Callable, Iterable

from ...store.record import Record
from ...store.results import name_test
from ...wire.errors import ApiError
from ..core import Runtime
from ..schedule.after_exit import exit_hook
from ..schedule.sweeps.job_set import Sweep
from ..schedule.sweeps.registry import Sweeps
from ..session import Session

RUNS_AT_A_TIME = 20  # Then other requests get their turn.


async def purge(runtime: Runtime, sweeps: Sweeps, runs: Iterable[Session]) -> None:
    """Erase those of the runs that have ended, and return once their files are gone."""
    store, purged, runs = runtime.store, [], list(runs)
    for count, run in enumerate(runs, 1):  # The list grows.
        record = run.record
        if record.is_far and run.exit and run in sweeps.runs.values():
            with contextlib.suppress(ApiError):  # A damaged sweep can still be purged here.
                await _purge_far_jobs(runtime, sweep := sweeps.of(run), sweep.numbers)
        if run.exit is None or runtime.sessions.runs.get(record.run_id) is not run:
            continue
        _purge_far(runtime, record)
        runtime.sessions.erase(run, "it was asked for")
        purged.append(record)
        if (step := exit_hook(record)) and (hook := runtime.sessions.runs.get(step.run_id or "")):
            runs.append(hook)
        if record.job_of:
            await sweeps.erase_readings(record.job_of, {record.run_id})
        if count % RUNS_AT_A_TIME == 0:
            await asyncio.wrap_future(store.later(lambda: None))
    await store.erase_with(store.results.save_index)
    await _purge_code(runtime, purged)


async def _purge_code(runtime: Runtime, purged: list[Record]) -> None:
    """Erase the saved code that no other run has."""

    def keys_of(records: Iterable[Record]) -> set[str]:
        return {key for each in records for key in each.saved_keys}

    data, versions = runtime.store.paths.data, runtime.versions
    kept = keys_of(each.record for each in runtime.sessions.runs.values())
    if any(each.sweep for each in purged) or not keys_of(purged) <= kept:
        async with versions.purge_lock:
            versions.forget()
            kept = keys_of(each.record for each in runtime.sessions.runs.values())
            files = itertools.chain(
                [runtime.store.results.path], data.glob("live/*"), data.glob("sweeps/*/journal")
            )
            await runtime.store.erase_with(lambda: versions.saved.keep_only(kept, files))


async def purge_earlier(
    runtime: Runtime, sweeps: Sweeps, pattern: str, is_wanted: Callable[[str, str | None], bool]
) -> list[str]:
    """Purge the runs of a name or glob that are off the list, and every ended attempt of such a sweep's job.

    `is_wanted` is given a run's folder and project. Returns the names that were purged.
    """

    def is_here(run: Session) -> bool:
        return is_wanted(run.record.request.cwd, run.record.request.project)

    here = list(filter(is_here, await runtime.sessions.matching(pattern)))
    is_literal = any(run.name == pattern for run in here)
    matches = name_test(glob.escape(pattern) if is_literal else pattern)
    earlier = [run for run in here if run.exit and not run.record.is_current and matches(run.name)]
    names = [run.name for run in earlier]
    for event in runtime.history.set_aside():
        if matches(event["name"]) and is_wanted(event["cwd"], event["project"]):
            runtime.store.erase_folder(runtime.store.aside(event["runId"]))
            names.append(event["name"])
    for run in filter(is_here, sweeps.latest_runs()) if not is_literal else ():
        if not matches(run.name) and (numbers := sweeps.numbers_named(run, pattern)):
            names += await _purge_jobs(runtime, sweeps, sweeps.of(run), numbers)
    await purge(runtime, sweeps, earlier)
    return list(dict.fromkeys(names))


async def _purge_jobs(runtime: Runtime, sweeps: Sweeps, sweep: Sweep, numbers: list[int]) -> list[str]:
    store, attempts = runtime.store, sweep.attempts_of(numbers)
    keys = [sweep.run_id_of(each.number, each.attempt) for each in attempts]
    if sweep.run.record.is_far:
        await _purge_far_jobs(runtime, sweep, numbers)
    for count, key in enumerate(keys, 1):
        if job := runtime.sessions.runs.get(key):
            runtime.sessions.erase(job, "it was asked for")
        else:
            store.erase(key)
        if count % RUNS_AT_A_TIME == 0:
            await asyncio.wrap_future(store.later(lambda: None))
    await sweeps.erase_readings(sweep.spec.id, set(keys))
    return [sweep.name_of(each.number) for each in attempts]


async def _purge_far_jobs(runtime: Runtime, sweep: Sweep, numbers: Iterable[int]) -> None:
    for record in await asyncio.to_thread(list, map(sweep.record_of, sweep.attempts_of(numbers))):
        _purge_far(runtime, record)


def _purge_far(runtime: Runtime, record: Record) -> None:
    if record.handle["backend"] == runtime.far.name and record.has_started:
        runtime.far.purge(record.handle, runtime.launch(record))
