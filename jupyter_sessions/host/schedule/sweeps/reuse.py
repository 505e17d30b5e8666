"""`--once` for a sweep: a job takes over the result of an earlier sweep's job that did the same work."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ....store.record import Record, Schedule
from ....wire.errors import ApiError, some_of
from ... import rules
from ...core import Runtime
from ...runs import joining, reuse, stopping
from ...runs.admission import last_success
from ...session import Session
from .files import PENDING, SUCCEEDED
from .job_set import Sweep

JOBS_AT_A_TIME = 100  # Then other requests get their turn.
NO_LOGS = "Retention has erased their logs, so they have no metrics. --force runs them."


async def take_over_results(runtime: Runtime, sweep: Sweep, sweep_of: Callable[[Session], Sweep]) -> None:
    record = sweep.run.record
    runs = {each.run_id: each for each in runtime.sessions.same_command(record.request) if each.sweep}
    earlier = _earlier_sweeps(runtime, sweep, runs, sweep_of)
    if not earlier and any(
        each.exit and each.record.has_started for each in runtime.sessions.named_like(record.request)
    ):
        record.notices += (f"Run again, since {reuse.OTHER_WORK}.",)
    search = await asyncio.to_thread(_Search, runtime, sweep, earlier, reuse.Check(runtime, record), runs)
    numbers, used = list(search.candidates), Counter[Sweep]()
    for start in range(0, len(numbers), JOBS_AT_A_TIME):
        batch = search.up_to_date(numbers[start : start + JOBS_AT_A_TIME])
        for number, other, done in await reuse.in_thread(list[tuple[int, Sweep, Record]], batch):
            if sweep.state_of(number) == PENDING:
                _take_over(runtime, sweep, number, other, done)
                used[other] += 1
    notices = [NO_LOGS] * search.lacks_logs
    if used:
        notices.insert(
            0, f"{used.total():,} of its jobs had succeeded in an earlier sweep, and were not run again."
        )
    if differs := {name for other in used for name in joining.differing(record.request, other.run.record)}:
        notices.append(f"The earlier sweep's environment differs from yours in {some_of(sorted(differs))}.")
    if reasons := search.reasons:
        notices.append(f"{reasons.total():,} ran again, since {some_of(list(reasons), 2)}.")
    record.notices += tuple(notices)
    await runtime.store.flush()


def _earlier_sweeps(
    runtime: Runtime, sweep: Sweep, run_ids: Iterable[str], sweep_of: Callable[[Session], Sweep]
) -> list[Sweep]:
    """The earlier sweeps of that name and command in that folder, newest first."""
    found = []
    for key in run_ids:
        with contextlib.suppress(ApiError):
            found.append(sweep_of(runtime.sessions.runs[key]))
    return [each for each in dict.fromkeys(found) if each is not sweep]


class _Search:
    """Finds the results that a sweep can reuse. Does blocking I/O."""

    def __init__(
        self,
        runtime: Runtime,
        sweep: Sweep,
        earlier: list[Sweep],
        check: reuse.Check,
        runs: dict[str, Record],
    ) -> None:
        self._store, self._sweep = runtime.store, sweep
        self._earlier = {each.spec.id: each for each in earlier}
        self._check, self._runs = check, runs  # The earlier sweeps' own runs have their environments.
        self.reasons = Counter[str]()  # Why successes are out of date.
        self.lacks_logs = False
        # For each job, the earlier ones with its values, newest first.
        self.candidates: dict[int, list[tuple[Sweep, int]]] = {}
        ours = _by_values(sweep) if earlier else {}
        for other in earlier:
            for values, theirs in _by_values(other).items():
                if values in ours and theirs in other.outcomes:
                    self.candidates.setdefault(ours[values], []).append((other, theirs))

    def up_to_date(self, numbers: list[int]) -> Iterator[tuple[int, Sweep, Record]]:
        sweep = self._sweep
        target, metrics = joining.target_digest(sweep.run.record.target), sweep.spec.metrics
        for number in numbers:
            # New metrics are read from the old log.
            (new := sweep.new_record(number, 1)).take_snapshot_of(sweep.run.record)
            request = replace(new.request, metrics=None, target_digest=target)
            earlier = [each.record_of(each.outcomes[n]) for each, n in self.candidates[number]]
            if (record := last_success(request, earlier)) is None:
                self.reasons.update(filter(None, [reuse.why_another(request, earlier)]))
                continue
            if record.purged:
                self.reasons["the last result was purged"] += 1
                continue
            other, folder = self._earlier[record.job_of or ""], self._store.folder(record.run_id)
            under = other.outcomes[record.job.number].under if record.job else ""
            if reason := self._check.why_stale(new, record, self._runs.get(under, other.run.record)):
                self.reasons[reason] += 1
                continue
            if metrics and other.spec.metrics != metrics and record.marks[-1].offset:
                self.lacks_logs |= not any(folder.glob("*.log"))
            yield number, other, record


async def note_outdated_rows(runtime: Runtime, sweep: Sweep) -> None:
    """As a sweep ends, add a notice of the jobs whose sources have changed since they ran."""
    check = reuse.Check(runtime, sweep.run.record)

    def outdated() -> dict[str, str]:
        jobs = {
            sweep.name_of(number): sweep.record_of(sweep.outcomes[number])
            for number in sweep.in_state(SUCCEEDED)
        }
        return {
            name: why
            for name, job in jobs.items()
            if job.sources and (why := check.changed_sources(job, job))
        }

    found = {}
    with contextlib.suppress(ApiError):  # Its target is out of reach.
        found = await reuse.in_thread(outdated)
    if found:
        reason = next(iter(found.values()))
        sweep.run.record.notices += (
            f"Out of date, since {reason}: {some_of(list(found))}. Run the sweep again.",
        )


def _by_values(sweep: Sweep) -> dict[Hashable, int]:
    """Each job's number by its values, and by how often they have come before: a repeat is another job."""
    seen, found = Counter[Hashable](), dict[Hashable, int]()
    for number in sweep.numbers:
        seen[values := tuple(sorted(sweep.spec.grid.texts(number).items()))] += 1
        found[values, seen[values]] = number
    return found


def _take_over(runtime: Runtime, sweep: Sweep, number: int, other: Sweep, earlier: Record) -> None:
    if (waiting := sweep.live.get(number)) and (job := waiting.record.job):
        # The job is already a pending run, which a client may hold.
        waiting.record.next_run = sweep.run_id_of(number, job.attempt + 1)
        stopping.cancel(runtime, waiting, "An earlier run is up to date.")
    new, store = sweep.new_record(number, sweep.next_attempt(number)), runtime.store
    assert new.job is not None and earlier.job is not None
    ours = replace(earlier, run_id=new.run_id, session_id=new.session_id, terminal_name=new.run_id)
    job = replace(new.job, slot=earlier.job.slot, gpu=earlier.job.gpu)
    store.later(lambda: _link(store.folder(earlier.run_id), store.folder(new.run_id)))
    ours.schedule = Schedule(reused=True)
    ours.notices = tuple(each for each in ours.notices if not rules.is_unlike_first_job(each))
    sweep.settle(replace(ours, request=new.request, fingerprint=new.fingerprint, job=job, listed=True))
    reading = other.readings.get(earlier.job.number)
    if reading and reading["runId"] == earlier.run_id and other.spec.metrics == sweep.spec.metrics:
        sweep.note_reading({**reading, "number": number, "runId": new.run_id})


def _link(old: Path, new: Path) -> None:
    """Hard-link a reused job's files, so that its log outlives the earlier sweep. Failure is harmless."""
    with contextlib.suppress(OSError):
        paths = [path for path in old.iterdir() if path.stem != "record"]
        new.mkdir(0o700, exist_ok=True)
        for path in paths:
            os.link(path, new / path.name)
