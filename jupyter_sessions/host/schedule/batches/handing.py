"""Handing jobs and sweeps to Slurm as early as possible, so that they need no host afterwards."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

from ....holder.channel import Message
from ....store.record import Record
from ....tasks import outcome_of
from ....wire.errors import OUTAGES, ApiError, some_of, spawn_failed
from ....wire.job_requests import DEFAULT_QUEUE
from ....wire.states import Phase
from ...backends.slurm import srun_options
from ...backends.slurm.pace import FIRST_ASK, longer
from ...batches import Batch, free_slots, is_batch, owner_of
from ...code import folders
from ...code.targets import CODE_DIFFERS
from ...core import Runtime
from ...runs import starting, stopping
from ...session import Session
from .. import scheduler
from ..pending import Pending
from ..sweeps import holding
from ..sweeps.files import PENDING, RUNNING, SUCCEEDED
from ..sweeps.registry import Sweeps
from . import orders, sites
from .cluster.calls import NO_ANSWER
from .following import LOOK_SECONDS, Following, queued

MAX_ARRAY = 10_000  # The most that are offered at once. Slurm's own limit is usually 1,000.
DOUBTS = (NO_ANSWER, *OUTAGES)  # After these, Slurm may or may not have the jobs.
PASS_SECONDS = 0.01  # A burst of changes takes one pass.
CATCH_UP_SECONDS = 3  # How long a new host holds requests back, for news. Less than a client's slack.
NEEDS_A_HOST = "Slurm does not have all of it yet, so jupyter-sessions must keep running here: "


@dataclass
class _Progress:
    """What this host has learnt of a run that it has to hand over."""

    is_seen: bool = False  # By a pass that came after it was asked for.
    is_busy: bool = False
    is_accepted: bool = False  # Whoever asked for it has had an answer, and can no longer be refused.
    outlasts_outage: bool = False  # Slurm has answered for it, or it has been promised to Slurm.
    problem: str | None = None  # Why the last hand-over failed.
    not_before: float = 0
    pause: float = FIRST_ASK
    most: int = MAX_ARRAY
    has_met_limit: bool = False
    has_gone_early: bool = False


class Handing:
    def __init__(self, runtime: Runtime, pending: Pending, sweeps: Sweeps) -> None:
        self._runtime, self._pending, self._sweeps = runtime, pending, sweeps
        self._following = Following(runtime, sweeps, pending)
        self._runs: dict[Session, _Progress] = {}
        self._locks = defaultdict[Hashable, asyncio.Lock](asyncio.Lock)  # One sbatch at a time for each site.
        self._has_news = asyncio.Event()
        self.catching_up: asyncio.Task[bool] | None = None

    def start(self) -> None:
        sessions = self._runtime.sessions
        sessions.observers.append(self._observe)
        for run in [*sessions.pending, *sessions.active]:
            self._observe(run, "record")
        for progress in self._runs.values():
            progress.is_accepted = progress.outlasts_outage = True
        self._following.start()
        self._runtime.tasks.start(self._keep_offering())
        if batches := list(self._runtime.batches):
            self.catching_up = self._runtime.tasks.start(
                self._following.until_caught_up(batches, CATCH_UP_SECONDS)
            )

    def _observe(self, run: Session, what: str) -> None:
        record = run.record
        if what == "exit" and run.remote and is_batch(record):
            run.remote = {**run.remote, "state": "ended"}
        if run.exit or (record.has_started and not record.sweep):
            if self._runs.pop(run, None):
                record.notices = _other_notices(record)
        elif what != "views" and run not in self._runs and not record.job_of and is_batch(record):
            self._runs[run] = _Progress()
        if self._runs:
            self._has_news.set()

    async def _keep_offering(self) -> None:
        clock = asyncio.get_running_loop().time
        while await self._has_news.wait():
            self._has_news.clear()
            taken = Counter(
                each.record.job.queue for each in self._runtime.sessions.active if each.record.job
            )
            runs = sorted(
                self._runs.items(), key=lambda each: each[0].record.place.order if each[0].record.place else 0
            )
            for run, progress in runs:
                if (job := run.record.job) and (progress.is_busy or self._runtime.batches.of(run.record)):
                    taken[job.queue] += 1
            for run, progress in runs:
                if not progress.is_busy and progress.not_before <= clock() and self._is_due(run, taken):
                    progress.is_busy = True
                    self._runtime.tasks.start(self._hand_over(run, progress))
            self._runtime.sessions.changes.notify()
            await asyncio.sleep(PASS_SECONDS)

    async def until_handed_over(self, run: Session) -> None:
        """Wait until Slurm has all that it can take of a run that was just asked for."""
        if run.record.job_of:
            run = self._sweeps.runs[run.record.job_of]
        if progress := self._runs.get(run):
            progress.not_before, progress.pause, progress.is_seen, progress.problem = (
                0,
                FIRST_ASK,
                False,
                None,
            )
            self._has_news.set()
            await self._runtime.sessions.changes.until(
                lambda: run not in self._runs or (progress.is_seen and not progress.is_busy)
            )
            progress.is_accepted = True

    async def until_current(self, run: Session) -> None:
        """Wait until it is known which of a run's jobs have ended. Raises ApiError."""
        if batches := self._runtime.batches.of(run.record):
            problem = await self._following.look_now(batches)
            if not (problem or await self._following.until_caught_up(batches, LOOK_SECONDS)):
                problem = "Its jobs' files are still being copied."
            _refuse_for(problem, "So it is not known which jobs have failed.")

    def waiting_in(self, queue: str) -> list[Session]:
        return [run for run in self._runs if run.record.place and run.record.place.queue == queue]

    async def until_agreed(self, runs: list[Session]) -> None:
        """Wait until Slurm has been told of a pause or a resume. Raises ApiError."""
        known, problem = [self._runs[run] for run in runs if run in self._runs], None
        for progress in known:
            progress.outlasts_outage = True
        await asyncio.gather(*map(self.until_handed_over, runs))
        batches = [batch for run in runs for batch in self._runtime.batches.of(run.record)]
        if batches and not (problem := await self._following.look_now(batches)):
            await asyncio.gather(*map(self.until_handed_over, runs))  # It may have found jobs withdrawn.
        problem = problem or next((each.problem for each in known if each.problem), None)
        _refuse_for(problem, "Slurm will be told once it answers, if jupyter-sessions is running then.")

    # Whether

    def _is_due(self, run: Session, taken: Counter[str | None]) -> bool:
        record, progress, queue = run.record, self._runs[run], self._pending.queues.of(run.record)
        progress.is_seen = True
        if record.stop_grace is not None or not self._left(run):
            return self._wait(run, None)
        if record.request.env_is_gone:  # A sweep sees to that itself, once it runs.
            is_next = not (record.schedule and record.schedule.needs)  # Or else that may yet fail.
            if run.phase is Phase.PENDING and is_next and not self._runtime.batches.of(record):
                stopping.lose(self._runtime, run)
            return False
        if (queue and queue.paused) or (record.sweep and (record.sweep.paused or record.sweep.held)):
            progress.outlasts_outage = True  # Now, since a resume takes effect before it is stored.
            return self._wait(run, None)
        if run.phase is Phase.PENDING and not self._pending.waits_only_for_needs(record):
            return self._wait(run, "it waits for an earlier run.")
        if self._needs(run) is None:
            return self._wait(run, "Slurm cannot tell when what it comes after has succeeded.")
        if record.sweep:
            progress.is_seen = not record.may_reuse  # It is finding out which of its jobs are needed.
            free = free_slots(
                self._following.slots_of(self._sweeps.of(run)), self._runtime.batches.of(record)
            )
            return not record.may_reuse and (free > 0 or not progress.has_met_limit)
        assert record.job is not None
        if record.job.queue != DEFAULT_QUEUE and taken[record.job.queue] >= (queue.slots if queue else 0):
            return self._wait(run, f"it waits for a slot in {record.job.queue}.")
        taken[record.job.queue] += 1
        return True

    def _left(self, run: Session) -> list[int]:
        """The numbers of the jobs that wait, and that Slurm does not have."""
        batches = self._runtime.batches.of(run.record)
        if run.record.sweep is None:
            return [] if batches or run.phase is not Phase.PENDING else [0]
        sweep = self._sweeps.of(run)
        theirs = {each.tasks[index - 1][0] for each in batches for index in each.open}
        return [number for number in sweep.in_state(PENDING) if number not in theirs]

    def _needs(self, run: Session) -> list[tuple[Batch, set[int]]] | None:
        """The tasks that must succeed before this run's. None if they are not all with its Slurm."""
        record, found = run.record, list[tuple[Batch, set[int]]]()
        for key in record.schedule.needs if record.schedule else ():
            need = self._runtime.sessions.find(key, unlisted=True)
            if need and scheduler.is_met(need.record):
                continue
            batches = self._runtime.batches.of(need.record) if need else []
            # Whether it can be reused is not known before its needs have ended.
            if not (need and batches) or record.may_reuse or self._runs[run].has_gone_early:
                return None
            states = self._sweeps.of(need).counts if need.record.sweep else Counter[str]()
            if _cluster(need.record) != _cluster(record) or (+states).keys() - {PENDING, RUNNING, SUCCEEDED}:
                return None
            if not all(each.job for each in batches) or (need.record.sweep and self._left(need)):
                return None
            found += [
                (each, {each.index_of(need.record) or 0} & each.open or set(each.open)) for each in batches
            ]
        return found

    def _wait(self, run: Session, why: str | None) -> bool:
        record = run.record
        others = _other_notices(record)
        if (notices := (*others, NEEDS_A_HOST + why) if why else others) != record.notices:
            record.notices = notices
            run.changed("record")
        return False

    # How

    async def _hand_over(self, run: Session, progress: _Progress) -> None:
        runtime, record, loop = self._runtime, run.record, asyncio.get_running_loop()
        try:
            async with self._locks[sites.site_of(record.target or {}, record.request.root)]:
                while await self._submit(run, progress) and self._left(run):
                    continue
        except (ApiError, OSError) as problem:
            error = problem if isinstance(problem, ApiError) else spawn_failed(str(problem))
            is_outage = error.code in DOUBTS
            if (is_outage and (progress.outlasts_outage or starting.has_worked(runtime, record))) or (
                record.sweep and not is_outage and runtime.batches.of(record)
            ):
                run.on_remote({"state": "disconnected", "detail": error.message.rstrip(".")})
                self._wait(run, error.message)
                progress.problem = error.message if is_outage else None
            elif run.exit is None:
                await self._refuse(run, error)
        finally:
            progress.is_busy, progress.is_seen = False, True
        progress.not_before = loop.time() + progress.pause
        loop.call_later(progress.pause + PASS_SECONDS, self._has_news.set)
        progress.pause = longer(progress.pause)
        self._has_news.set()
        runtime.sessions.changes.notify()

    async def _refuse(self, run: Session, error: ApiError) -> None:
        if run.phase is Phase.PENDING:
            stopping.cancel(self._runtime, run, error.message, error)
        else:
            run.record.failure = error
            await outcome_of(stopping.begin(self._runtime, run))

    async def _submit(self, run: Session, progress: _Progress) -> bool:
        """Submit one batch. False if the rest has to wait. Raises ApiError or OSError."""
        runtime, record, target = self._runtime, run.record, run.record.target or {}

        async def call(order: Message) -> Message:
            return await sites.call(runtime, target, record.request.root, record.request.base_env, order)

        sweep = self._sweeps.of(run) if record.sweep else None
        if sweep:
            await holding.fix_code(runtime, sweep)
        if run.exit or (sweep.state.held if sweep else not await self._prepare(run, progress)):
            return False
        if not (numbers := self._left(run)[: progress.most]):
            return False
        job, tasks = orders.tasks_of(record, sweep, numbers)
        if job.snapshot != record.snapshot:
            await runtime.targets.prepare(job)
        if job.dir and not record.has_files_elsewhere:  # Once, since many tasks would race to ignore it.
            await asyncio.to_thread(folders.make, record.request.root, f"{record.request.root}/runs")
        order = await orders.order_for(runtime, job, tasks)
        if run.exit or record.stop_grace is not None or (needs := self._needs(run)) is None:
            return False
        earlier = runtime.batches.of(record)
        free = free_slots(slots := self._following.slots_of(sweep), earlier) if sweep else 1
        batch = Batch(
            key=secrets.token_hex(8),
            owner=owner_of(record),
            run_id=record.run_id,
            target=target,
            project=record.request.root,
            tasks=[(each["number"], each["attempt"]) for each in tasks],
            given=orders.given(job),
            needs=[each.key for each, _ in needs],
            limit=(free if free > 0 else slots) if sweep else None,
            env=record.request.base_env,
            is_submitting=True,
        )
        if not all(each.job for each in earlier):  # It is not known what those have taken.
            return False
        after = [
            f"{each.job}_{min(own)}" if len(own) == 1 and each.limit else each.job for each, own in needs
        ]
        order |= {"what": "submit", "key": batch.key, "name": run.name, "limit": batch.limit}
        order |= {"after": after + [each.job for each in earlier if free <= 0]}
        order |= {"needs": {each.key: sorted(own) for each, own in needs}}
        runtime.batches.add(batch)
        try:
            await runtime.batches.save(batch)
            async for offset, block in orders.blocks(runtime.launch(job).call_file):
                await call({"what": "upload", "key": batch.key, "offset": offset, "block": block})
            reply = await call(order)
            batch.job, batch.tasks = reply["job"], batch.tasks[: reply["size"]]
            batch.open &= set(range(1, reply["size"] + 1))
            with contextlib.suppress(OSError):  # The next host would take its jobs back.
                await runtime.batches.save(batch)
        except ApiError as error:
            if error.code not in DOUBTS:
                batch.open.clear()
            raise
        finally:
            batch.is_submitting = False
            if not runtime.is_shutting_down:
                self._following.follow(batch)
        progress.outlasts_outage, progress.has_met_limit = True, reply["isFull"]
        progress.has_gone_early |= bool(needs) and not self._left(run)
        progress.most = reply["most"]
        if batch.job:
            run.on_remote(queued(batch.job, None, is_sweep=bool(sweep)))
        self._wait(run, "the site limits how many jobs may be queued." if reply["isFull"] else None)
        return not reply["isFull"]

    async def _prepare(self, run: Session, progress: _Progress) -> bool:
        """Fix a job's code, once, and compare it. False if it is held, or an earlier run will do."""
        runtime, record = self._runtime, run.record
        if is_first := not record.handle.get("isPrepared"):
            await starting.prepare(runtime, run)
            record.handle["isPrepared"] = True
            run.changed("record")
        if record.is_reused:
            if run.exit is None:
                stopping.cancel(runtime, run, starting.UP_TO_DATE)
            return False
        changed = tuple[str, ...]()
        try:
            await runtime.targets.prepare(record)
        except ApiError as error:
            if (is_first and not progress.is_accepted) or error.code != CODE_DIFFERS:
                raise
            changed = error.extra["files"]
        if record.code and not (record.snapshot or record.has_files_elsewhere):
            changed = await asyncio.to_thread(runtime.versions.project(record.request).changed, record.code)
        if changed:
            detail = f"{some_of(changed, 3)} changed. Put that back, or `restart` it"
            run.on_remote({"state": "held", "detail": detail})
        return not changed


def _refuse_for(problem: str | None, consequence: str) -> None:
    if problem:
        raise ApiError(409, "Slurm did not answer", NO_ANSWER, f"{problem} {consequence}")


def _other_notices(record: Record) -> tuple[str, ...]:
    return tuple(each for each in record.notices if not each.startswith(NEEDS_A_HOST))


def _cluster(record: Record) -> Hashable:
    target = record.target or {}
    return sites.site_of(target, record.request.root), srun_options.cluster(target.get("slurm") or (), {})
