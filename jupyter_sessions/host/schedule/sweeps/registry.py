"""A store's sweeps: which are in memory, what follows from each change, and erasing them."""

from __future__ import annotations

import asyncio
import contextlib
import fnmatch
import re
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace

from ....store import retention
from ....wire.errors import ApiError
from ....wire.fields import invalid
from ....wire.states import Exit, Phase
from ... import rules
from ...core import Runtime
from ...runs import stopping
from ...session import Session
from ..pending import Pending
from . import holding, progress, readings, rebuilding
from .files import PENDING, SUCCEEDED, Files
from .job_set import NO_TURN, Sweep

HELD = "Its queue is paused."
MAX_ENDED_JOBS = 256  # How many are kept in memory as runs. The others are loaded on demand.
MAX_ENDED_SWEEPS = 8
MAX_MATCHED_JOBS = 10_000  # The limit for one glob, since a client then asks for each in turn.
JOBS_AT_A_TIME = 20
REPORT_SECONDS = 0.2  # The least time between reports of a sweep's counts.
READ_SECONDS = 10  # How often metrics are read unasked, before the log's cap drops them.


class Sweeps:
    def __init__(self, runtime: Runtime, pending: Pending) -> None:
        self._runtime, self._pending = runtime, pending
        self.runs: dict[str, Session] = {}  # Each sweep's latest run, by sweep id.
        self._loaded: OrderedDict[str, Sweep] = OrderedDict()
        self._ended_jobs: OrderedDict[Session, None] = OrderedDict()
        self._changed: set[Sweep] = set()
        self._has_news = asyncio.Event()
        runtime.sessions.recall = self._recall
        runtime.give_job_its_code = lambda job: holding.give_code(runtime, self.get(job.job_of or ""), job)
        runtime.hold_for_target = lambda job, files: holding.hold_for_target(
            runtime, self.get(job.job_of or ""), job, files
        )
        runtime.snapshots.asked_by_sweep = lambda run: holding.asked_by(
            self.get(run.sweep.id if run.sweep else ""), run
        )

    def start(self) -> None:
        """Load the live sweeps' jobs. Call it before adoption, which then finds their processes too."""
        runtime = self._runtime
        rebuilt = list(rebuilding.missing_runs(runtime))
        self.runs = {run.record.sweep.id: run for run in runtime.sessions.runs.values() if run.record.sweep}
        for key, run in self.runs.items():
            with contextlib.suppress(ApiError):  # `resume` reports the error.
                if run.exit is None:
                    rebuilding.take_stored_jobs(runtime, sweep := self.get(key))
                    if run in rebuilt:
                        rebuilding.end_if_idle(sweep)
                    self.tally(sweep)
        for run in rebuilt:
            run.changed("record")
        runtime.sessions.observers.append(self._observe)
        runtime.tasks.start(self._keep_reporting())
        runtime.tasks.start(self._keep_reading())

    def resume(self) -> None:
        """Carry on with the live sweeps, once their jobs have been adopted."""
        for run in [each for each in self.runs.values() if each in self._runtime.sessions.active]:
            self._see_through(run)
            if run.phase is Phase.STOPPING:
                stopping.begin(self._runtime, run, run.record.stop_grace)

    def _see_through(self, run: Session) -> None:
        try:
            sweep = self.of(run)
        except ApiError as error:
            run.mark(Exit.lost(error.message))
            return
        work = progress.see_through(self._runtime, self._pending, sweep, self.of)
        self._runtime.tasks.start(work)

    def get(self, key: str) -> Sweep:
        if key not in self.runs:
            raise ApiError(
                404,
                "Sweep not found",
                "SWEEP_NOT_FOUND",
                "This host has no such sweep. It may have been erased.",
            )
        if key not in self._loaded:
            self._loaded[key] = Sweep(self._runtime, self.runs[key])
            rebuilding.check_rows(self._runtime, self._loaded[key])
        self._loaded.move_to_end(key)
        return self._loaded[key]

    def of(self, run: Session) -> Sweep:
        """The sweep that this is, or was, the own run of. Raises ApiError."""
        return self.get(run.record.sweep.id if run.record.sweep else "")

    def _recall(self, key: str) -> Session | None:
        found = rules.parse_job_id(key)
        session = self.get(found[0]).session_of(*found[1:]) if found and found[0] in self.runs else None
        if session and session.exit:
            self._cache(session)
        return session

    async def jobs(self, sweep: Sweep, numbers: Iterable[int]) -> AsyncIterator[Session]:
        """Yield these jobs for describing only, and let the event loop do other work meanwhile."""
        for count, number in enumerate(numbers, 1):
            if job := sweep.peek(number):
                yield job
            if count % JOBS_AT_A_TIME == 0:
                await asyncio.sleep(0)

    async def jobs_named(self, pattern: str, is_wanted: Callable[[Session], bool]) -> list[Session]:
        """The jobs that match a name or glob. A glob that matches a sweep's own name skips its jobs."""
        found: list[Session] = []
        for key, run in list(self.runs.items()):
            is_meant = run.record.is_current and is_wanted(run) and not fnmatch.fnmatchcase(run.name, pattern)
            if is_meant and (numbers := self.numbers_named(run, pattern)):
                found += [job async for job in self.jobs(self.get(key), numbers)]
        return [each for each in found if each.record.is_current]

    def numbers_named(self, run: Session, pattern: str) -> list[int]:
        """The numbers of those of a sweep's jobs that match a name or glob."""
        if not may_name_a_job(run.name, pattern):
            return []
        return _numbers(self.of(run), pattern, is_glob=_start_of(pattern) != pattern)

    def holding_up(self, run: Session) -> str | None:
        """The id of a held sweep that a run cannot start without, however many runs lie between."""
        keys, runs = [run.record.run_id], self._runtime.sessions.runs
        seen = set(keys)
        for record in (runs[key].record for key in keys if key in runs):  # The list grows.
            if record.sweep and record.sweep.held:
                return record.sweep.id
            if record.phase is Phase.PENDING:
                own = [self.runs[record.job_of].record.run_id] if record.job_of in self.runs else []
                keys += (fresh := {*own, *(record.schedule.needs if record.schedule else ())} - seen)
                seen |= fresh
        return None

    def latest_runs(self) -> list[Session]:
        """Each sweep's own run, the newest first."""
        return sorted(self.runs.values(), key=lambda run: run.record.created_at, reverse=True)

    async def erase_readings(self, key: str, run_ids: set[str]) -> None:
        """Forget what was read from these attempts' logs, which are being erased."""
        if key not in self.runs:
            return
        async with (sweep := self.get(key)).reading_lock:
            for _, number, attempt in filter(None, map(rules.parse_job_id, run_ids)):
                sweep.note_purged(number, attempt or 0)
                if (reading := sweep.readings.get(number)) and reading["runId"] in run_ids:
                    del sweep.readings[number]
                    sweep.unread.add(number)
            sweep.files.erase_readings(run_ids)
            await asyncio.wrap_future(self._runtime.store.later(lambda: None))

    async def pause(self, sweep: Sweep, *, paused: bool) -> None:
        if not paused:
            await holding.accept(self._runtime, sweep)
        sweep.run.record.sweep = replace(sweep.state, paused=paused and sweep.run.exit is None)
        sweep.run.changed("record")

    def tally(self, sweep: Sweep) -> None:
        """Update the counts and the time left in the record of the sweep's own run."""
        queue = self._pending.queues.named.get(sweep.state.queue or "")
        is_held, record = bool(queue and queue.paused and sweep.counts[PENDING]), sweep.run.record
        record.notices = (*(each for each in record.notices if each != HELD), *[HELD] * is_held)
        record.sweep = replace(
            sweep.state,
            counts=dict(+sweep.counts),
            seconds_left=None if is_held else sweep.seconds_left(queue.slots if queue else sweep.spec.slots),
            log_bytes=sweep.log_bytes,
        )

    async def trim_logs(self, run: Session, room: int) -> None:
        """Drop the largest logs of an ended sweep's jobs, until the rest take no more than `room`."""
        sweep, store = self.of(run), self._runtime.store
        await readings.catch_up(store, sweep)
        if sweep.run is run:
            succeeded = set(map(sweep.run_id_of, sweep.in_state(SUCCEEDED)))
            left = await store.erase_with(
                lambda: retention.trim_jobs(sweep.files.attempt_folders(), succeeded, room)
            )
            if sweep.run is run and self.runs.get(sweep.spec.id) is run:
                sweep.log_bytes = left
                self.tally(sweep)
                run.changed("record")

    # Changes

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        if record.sweep and what != "views":
            self._on_own_run(session, record.sweep.id, what)
        elif (key := record.job_of) in self.runs and what in ("record", "exit", "state"):
            sweep = self.get(key or "")
            sweep.note_change(session)
            if session.exit:
                self._cache(session)
            progress.advance(self._runtime, self._pending, sweep)
            self._changed.add(sweep)
            self._has_news.set()

    def _on_own_run(self, run: Session, key: str, what: str) -> None:
        last = self.runs.get(key)
        if what == "forgotten":
            if last is run:
                self._erase(key)
            return
        if last is not run and run.exit is None:
            self._take_next_run(key, run, last)
        if self.runs.get(key) is not run or (sweep := self._loaded.get(key)) is None:
            return
        if what in ("record", "exit"):
            progress.advance(self._runtime, self._pending, sweep)
        if what == "exit":
            for job in [each for each in sweep.live.values() if each.phase is Phase.PENDING]:
                stopping.cancel(self._runtime, job, NO_TURN)
            sweep.files.flush()
            sweep.recount()
        elif what == "listed":
            self._see_through(run)
        if what in ("record", "exit"):
            self.tally(sweep)

    def _take_next_run(self, key: str, run: Session, last: Session | None) -> None:
        sweep = self.get(key) if last else None
        self.runs[key] = run
        if last and sweep:
            last.record.sweep = replace(sweep.state, log_bytes=0)  # So that retention counts the logs once.
            last.changed("record")
            sweep.run = run
            sweep.recount()
        self.tally(self.get(key))

    def _erase(self, key: str) -> None:
        last = self.runs.pop(key)
        self._loaded.pop(key, None)
        for job in [each for each in self._ended_jobs if each.record.job_of == key]:
            self._forget(job)
        Files(self._runtime.store, key).erase()
        for run in self._runtime.sessions.named_like(last.record.request):
            if run.exit and run.record.sweep and run.record.sweep.id == key:
                self._runtime.sessions.erase(run, "its sweep was erased")

    def _cache(self, job: Session) -> None:
        self._ended_jobs[job] = None
        self._ended_jobs.move_to_end(job)
        self._has_news.set()

    def _forget(self, job: Session) -> None:
        del self._ended_jobs[job]
        if self._runtime.sessions.runs.get(job.record.run_id) is job:
            self._runtime.sessions.forget(job)

    async def _keep_reporting(self) -> None:
        sessions = self._runtime.sessions
        while await self._has_news.wait():
            self._has_news.clear()
            while self._changed:
                if (sweep := self._changed.pop()).run.exit is None:
                    self.tally(sweep)
                    sweep.run.changed("state")
            for job in list(self._ended_jobs)[:-MAX_ENDED_JOBS]:
                if not (job.views or job.closing or sessions.waiting_on(job)):
                    self._forget(job)
            await asyncio.sleep(REPORT_SECONDS)

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(READ_SECONDS)
            for key in [key for key, sweep in self._loaded.items() if sweep.run.exit][:-MAX_ENDED_SWEEPS]:
                del self._loaded[key]
            for sweep in [
                each for each in self._loaded.values() if each.spec.metrics and each.run.exit is None
            ]:
                with contextlib.suppress(ApiError, OSError):  # A request for its rows reports the error.
                    await readings.catch_up(self._runtime.store, sweep)


def may_name_a_job(sweep_name: str, pattern: str) -> bool:
    start = _start_of(pattern)
    return start.startswith(f"{sweep_name}-") or f"{sweep_name}-".startswith(start)


def _start_of(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern)[0]


def _numbers(sweep: Sweep, pattern: str, *, is_glob: bool) -> list[int]:
    if found := re.fullmatch(rf"{re.escape(sweep.run.name)}-([1-9][0-9]{{0,8}})", pattern):
        return [int(found[1])] if int(found[1]) in sweep.numbers else []
    numbers = (
        [each for each in sweep.numbers if fnmatch.fnmatchcase(sweep.name_of(each), pattern)]
        if is_glob
        else []
    )
    if len(numbers) > MAX_MATCHED_JOBS:
        message = f'"{pattern}" matches {len(numbers):,} jobs. Name their sweep instead: "{sweep.run.name}".'
        raise invalid("Too many jobs", message)
    return numbers
