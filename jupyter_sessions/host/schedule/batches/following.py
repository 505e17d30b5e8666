"""Following batches. A job starts here once its task has begun, and ends once all its files are copied.

Each round works out from the records what is wanted of each task, so a stop or a pause needs no memory of
its own, and outlasts both an outage and this host.
"""

from __future__ import annotations

import asyncio
import base64
import contextlib
import json
import math
import time
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path

from ....holder import torn
from ....holder.channel import Message
from ....holder.child import describe
from ....output.log import LogReader
from ....store.disk import open_private
from ....store.record import Code, Commit, Record, is_far
from ....wire import fields
from ....wire.errors import ApiError, some_of, spawn_failed
from ....wire.states import Exit, Phase, now_ms
from ...backends.base import Usage
from ...backends.slurm.batch_backend import BatchBackend, BatchProcess
from ...backends.slurm.pace import FIRST_ASK, LAST_ASK, longer
from ...backends.ssh.connection import REFUSED_RETRY
from ...batches import Batch, free_slots
from ...core import Runtime
from ...runs import starting, stopping
from ...session import Session
from ..pending import Pending
from ..sweeps.files import PENDING
from ..sweeps.job_set import Sweep
from ..sweeps.registry import Sweeps
from . import sites
from .cluster.calls import sizes_of
from .cluster.folder import MARKS, SOURCES

FIRST_LOOK, LAST_LOOK = 0.2, 2  # The pause between looks at the files grows while nothing happens.
NEAR_BYTES, FAR_BYTES = 8 * 1024**2, 512 * 1024  # The most to copy in one look.
LOOK_SECONDS = 30  # How long a caller waits for a look.
UNKNOWN = "The host's note of its batch is gone. Slurm may still have it."


class Following:
    def __init__(self, runtime: Runtime, sweeps: Sweeps, pending: Pending) -> None:
        self._runtime, self._sweeps, self._pending = runtime, sweeps, pending
        self._followed: set[Hashable] = set()
        self._ending: dict[Session, asyncio.Task[Exit] | None] = {}  # With any copy of its `{dir}`.

    def start(self) -> None:
        runtime = self._runtime
        for run in list(runtime.sessions.active):
            if isinstance(run.process, BatchProcess) and not runtime.batches.of(run.record):
                run.on_exit(run.process, Exit.lost(UNKNOWN))
        for batch in runtime.batches:
            batch.env = owner.record.request.base_env if (owner := self._owner(batch)) else None
            self.follow(batch)

    def follow(self, batch: Batch) -> None:
        self._runtime.batches.urgent += 1
        self._runtime.sessions.changes.notify()
        if (site := sites.site_of(batch.target, batch.project)) not in self._followed:
            self._followed.add(site)
            self._runtime.tasks.start(self._keep_looking(site))

    async def look_now(self, batches: list[Batch]) -> str | None:
        """Have Slurm told what is wanted of these now. Returns the problem, if that fails."""
        self._runtime.batches.urgent = urgent = self._runtime.batches.urgent + 1
        (changes := self._runtime.sessions.changes).notify()
        if await changes.until(lambda: all(b.looked >= urgent or not b.open for b in batches), LOOK_SECONDS):
            return next((each.problem for each in batches if each.problem and each.open), None)
        return f"The cluster has not answered in {LOOK_SECONDS} s."

    async def until_caught_up(self, batches: list[Batch], timeout: float) -> bool:
        """Wait until what has happened to these is known here, or cannot be found out. False on a timeout."""

        def is_behind(batch: Batch) -> bool:
            return bool(batch.open) and batch.is_behind and not batch.problem

        return await self._runtime.sessions.changes.until(lambda: not any(map(is_behind, batches)), timeout)

    async def _keep_looking(self, site: Hashable) -> None:
        """The files are cheap to look at. squeue is asked for all batches at once, at growing intervals."""
        runtime, pause, between, asked = self._runtime, FIRST_LOOK, float(FIRST_ASK), time.monotonic()
        while batches := [
            each for each in runtime.batches if sites.site_of(each.target, each.project) == site
        ]:
            began, urgent = time.monotonic(), runtime.batches.urgent
            is_awaited = any(each.stopped.keys() & each.open or each.awaits_verdict for each in batches)
            if asks := began > asked + (min(between, 5 * FIRST_ASK) if is_awaited else between):
                asked, between = began, longer(between)
            try:
                pause = FIRST_LOOK if await self._look(batches, asks=asks) else min(2 * pause, LAST_LOOK)
                for batch in batches:
                    batch.looked = urgent
            except ApiError as error:
                pause = REFUSED_RETRY if error.code == "SSH_REFUSED" else min(2 * pause, LAST_ASK)
                for batch in batches if runtime.batches.urgent == urgent else ():  # Or else try again first.
                    self._note_problem(batch, error.message)
                    batch.looked = urgent
            runtime.sessions.changes.notify()
            if await runtime.sessions.changes.until(lambda: runtime.batches.urgent != urgent, pause):  # noqa: B023
                pause = FIRST_LOOK
        self._followed.remove(site)

    async def _look(self, batches: list[Batch], *, asks: bool) -> bool:
        """Returns whether there was news. Raises ApiError."""
        runtime, newest = self._runtime, batches[-1]
        needed = {key for each in batches if each.open for key in each.needs}
        due = [each for each in batches if not each.is_submitting and (each.open or each.key not in needed)]
        if any(not each.open for each in due):  # What is about to be erased must be safe here.
            await runtime.store.flush()
        orders = [await self._order(each) for each in due]
        room = FAR_BYTES if is_far(newest.target) else NEAR_BYTES
        order = {"what": "look", "batches": orders, "asks": asks, "room": room}
        reply = await sites.call(runtime, newest.target, newest.project, newest.env, order)
        has_news = False
        for batch, wanted in zip(due, orders, strict=True):
            found = reply["batches"][batch.key]
            try:
                if "problem" in found:
                    raise OSError(found["problem"])
                has_news |= await self._take(batch, wanted, found, reply.get("clockLead", 0))
            except (OSError, ApiError) as error:
                self._note_problem(batch, f"{describe(error).rstrip('.')}.")
        return has_news

    # What is wanted

    def _owner(self, batch: Batch) -> Session | None:
        """The live run that a batch is for: its sweep's, or the attempt that its one task is at."""
        if run := self._sweeps.runs.get(batch.owner):
            return run if run.record.run_id == batch.run_id and run.exit is None else None
        runs = (each for each in self._runtime.sessions.with_id(batch.owner) if batch.index_of(each.record))
        return min(runs, key=lambda each: each.record.job.attempt if each.record.job else 0, default=None)

    def _sweep(self, owner: Session | None) -> Sweep | None:
        return self._sweeps.of(owner) if owner and owner.record.sweep else None

    def _job(self, batch: Batch, owner: Session | None, index: int) -> tuple[Session | None, int]:
        """A task's run, if it is one yet, and which of the task's attempts that is. 0 if none is wanted."""
        (number, first), sweep = batch.tasks[index - 1], self._sweep(owner)
        run = sweep.live.get(number) if sweep else owner
        if run and run.record.job and batch.index_of(run.record):
            return run, run.record.job.attempt - first + 1
        is_waiting = sweep and not run and sweep.state_of(number) == PENDING
        return None, int(bool(sweep and is_waiting and sweep.next_attempt(number) == first))

    async def _order(self, batch: Batch) -> Message:
        owner = self._owner(batch)
        turns, stops, withdrawn, folders = {}, dict[int, float](), [], {}
        is_called_back = batch.job is None or (owner is not None and self._is_called_back(batch, owner))
        for index in batch.open:
            run, turn = self._job(batch, owner, index)
            if not (owner and turn):
                stops[index] = 0
            elif run and run in self._ending:
                if (copying := self._ending[run]) and batch.killed & {run.record.run_id, owner.record.run_id}:
                    copying.cancel()
            else:
                turns[index] = turn
                graces = [each.record.stop_grace for each in (run, owner) if each]
                grace = min((each for each in graces if each is not None), default=math.inf)
                if grace < batch.stopped.get(index, math.inf):
                    stops[index] = grace
                if run and run.process:
                    folders[index] = self._runtime.store.folder(run.record.run_id)
                elif is_called_back:
                    withdrawn.append(index)
        return {
            "key": batch.key,
            "job": batch.job,
            "erase": not batch.open,
            "turns": turns,
            "stops": stops,
            "withdrawn": withdrawn,
            "limit": None if is_called_back else self._higher_limit(batch, owner),
            "copied": await asyncio.to_thread(
                lambda: {str(key): sizes_of(each) for key, each in folders.items()}
            ),
        }

    def _is_called_back(self, batch: Batch, owner: Session) -> bool:
        """Whether its waiting tasks are paused, wait in vain, or have code that the sweep has given up."""
        record = owner.record
        queue = self._pending.queues.of(record)
        has_new_need = _unmet(owner) and not batch.needs  # One that had succeeded is running again.
        if (queue and queue.paused) or has_new_need or self._pending.lacks_a_need(record):
            return True
        is_old = not batch.given["snapshot"] and (batch.given["code"] or {}).get("id") != (
            record.code and record.code.id
        )
        return record.sweep is not None and (record.sweep.paused or is_old)

    def slots_of(self, sweep: Sweep) -> int:
        return (self._pending.queues.of(sweep.run.record) or sweep.spec).slots

    def _higher_limit(self, batch: Batch, owner: Session | None) -> int | None:
        """An array that began beside an older one takes over the slots that this frees."""
        if not (owner and (sweep := self._sweep(owner)) and batch.limit):
            return None
        batches = self._runtime.batches.of(owner.record)
        free = free_slots(self.slots_of(sweep), batches)
        first = next((each for each in batches if (each.limit or 1) < len(each.open)), None)
        return batch.limit + free if batch is first and free > 0 else None

    # What has happened

    async def _take(self, batch: Batch, wanted: Message, found: Message, lead: int) -> bool:
        runtime, was_cut_off = self._runtime, batch.problem is not None
        if wanted["erase"]:
            runtime.batches.remove(batch)
            return False
        batch.problem, batch.awaits_verdict = None, False
        batch.stopped.update(wanted["stops"])
        if wanted["limit"] or found["job"] != batch.job:
            batch.limit, batch.job = wanted["limit"] or batch.limit, found["job"]
            await runtime.batches.save(batch)
        owner, before = self._owner(batch), len(batch.open)
        batch.open -= wanted["stops"].keys() - wanted["turns"].keys()
        if owner and not owner.process and (found["reason"] or was_cut_off or not owner.remote):
            owner.on_remote(queued(found["job"], found["reason"], is_sweep=bool(owner.record.sweep)))
        work = (self._take_one(batch, wanted, int(key), each, lead) for key, each in found["news"].items())
        results = await asyncio.gather(*work, return_exceptions=True)
        if owner and len(batch.open) < before:
            self._after_closing(owner)
        for error in (each for each in results if isinstance(each, BaseException)):
            raise error
        batch.is_behind = any(batch.index_of(run.record) for run in self._ending) or any(
            each.get("isOver", True) or "exit" in each for each in found["news"].values()
        )
        return any(results) or len(batch.open) < before

    async def _take_one(self, batch: Batch, wanted: Message, index: int, news: Message, lead: int) -> bool:
        runtime, owner = self._runtime, self._owner(batch)
        (run, turn), sweep = self._job(batch, owner, index), self._sweep(owner)
        if owner is None or turn != wanted["turns"][index]:  # It has changed during the look.
            return False
        if "blocks" in news:
            return run is not None and await self._copy(batch, index, run, news, lead)
        if "state" in news and (owner.phase is Phase.PENDING if sweep else _unmet(owner)):
            if (schedule := owner.record.schedule) and self._pending.lacks_a_need(owner.record):
                owner.record.schedule = replace(schedule, needs=())  # They succeeded there, if not here.
                owner.changed("record")
            return False  # The end of what it comes after is still on its way here.
        if "isWithdrawn" not in news:
            run = run or (sweep.session_of(batch.tasks[index - 1][0]) if sweep else None)
        if run and "state" in news:
            await self._begin(batch, run, news["state"].get("startedAt", now_ms() + lead) - lead)
            return True
        batch.open.discard(index)
        if run and "isWithdrawn" in news:
            run.remote = None
        if run and "failure" in news:
            stopping.cancel(runtime, run, (error := spawn_failed(news["failure"])).message, error)
        elif run and ("cause" in news or run.record.stop_grace is not None):
            stopping.cancel(runtime, run, news.get("cause", stopping.STOPPED_EARLY))
        return True

    async def _begin(self, batch: Batch, run: Session, at: int) -> None:
        record, given = run.record, batch.given
        assert record.job is not None
        begun = {
            "handle": {**given["handle"], "backend": BatchBackend.name},
            "job": replace(record.job, batch=batch.key),
            "code": given["code"] and fields.parse(Code, given["code"]),
            "commit": given["commit"] and fields.parse(Commit, given["commit"]),
            "snapshot": given["snapshot"],
            "started_at": min(at, now_ms()),
        }
        await self._runtime.store.add([replace(record, phase=Phase.STARTING, **begun)])
        if run.phase is Phase.PENDING:
            vars(record).update(begun)
            starting.found_running(self._runtime, run, BatchProcess())

    async def _copy(self, batch: Batch, index: int, run: Session, news: Message, lead: int) -> bool:
        folder, state = self._runtime.store.folder(run.record.run_id), news["state"]
        end = await asyncio.to_thread(_write, folder, news)
        if not isinstance(run.process, BatchProcess):
            return False
        run.process.last_usage = Usage(**state["usage"]) if "usage" in state else run.process.last_usage
        job = f"{batch.job}_{index}" if batch.limit else batch.job
        run.on_remote({"state": "running", "detail": f"job {job} on {state.get('node')}", "jobId": job})
        run.on_output(end)
        if index in batch.stopped and run.phase is Phase.RUNNING:  # Its sweep is being stopped.
            stopping.begin(self._runtime, run, batch.stopped[index])
        batch.awaits_verdict |= "verdict" in state and "exit" not in news
        if "exit" in news:
            self._ending[run] = None
            self._runtime.tasks.start(self._end(batch, index, run, news, lead))
        return bool(news["blocks"] or "exit" in news)

    async def _end(self, batch: Batch, index: int, run: Session, news: Message, lead: int) -> None:
        runtime, record, exit = self._runtime, run.record, Exit.from_wire(news["exit"])
        exit = replace(exit, at=max(record.started_at, min(exit.at - lead, now_ms())), verdict=None)
        if record.code and (edited := tuple(news["state"].get("edited", ()))):
            record.code = replace(record.code, edited=edited)
            record.notices += (f"{some_of(edited, 3)} changed while it ran.",)
        try:
            with contextlib.suppress(OSError, ValueError):  # With no stamps, the run is just never reused.
                stamps = await asyncio.to_thread((runtime.store.folder(record.run_id) / SOURCES).read_bytes)
                record.sources = await asyncio.to_thread(runtime.versions.saved.put_table, json.loads(stamps))
            with contextlib.suppress(OSError, ValueError):
                await self._note_marks(record)
            if record.is_far and record.dir:  # A value has come with the log.
                home = runtime.far.homecoming(record.handle, replace(runtime.launch(record), call_file=None))
                self._ending[run] = copying = runtime.tasks.start(home.finish(exit))
                await asyncio.wait([copying])
                exit = (
                    home.given_up(exit, "It was force-killed.") if copying.cancelled() else copying.result()
                )
        finally:
            del self._ending[run]
        if news["again"]:
            record.handle["again"] = "failed" if news["state"].get("isRetried") else "interrupted"
        if run.process:
            run.on_exit(run.process, exit)
        if not (news["again"] or index in batch.stopped):
            batch.open.discard(index)
        if owner := self._owner(batch):
            self._after_closing(owner)

    async def _note_marks(self, record: Record) -> None:
        """Keep its unsaved files as they were when it began, in place of as they were submitted."""
        saved, path = self._runtime.versions.saved, self._runtime.store.folder(record.run_id) / MARKS
        if record.code and record.code.marks:
            found = json.loads(await asyncio.to_thread(path.read_bytes))
            submitted = await asyncio.to_thread(saved.table, record.code.marks)
            key = await asyncio.to_thread(saved.put_table, submitted | found)
            record.code = replace(record.code, marks=key)
            if record.job_of and (changed := sorted(each for each, _ in found.items() - submitted.items())):
                record.notices += (f"{some_of(changed, 3)} changed after the sweep was submitted.",)

    def _after_closing(self, owner: Session) -> None:
        is_stopped = owner.phase is Phase.PENDING and owner.record.stop_grace is not None
        if is_stopped and not self._runtime.batches.of(owner.record):
            stopping.cancel(self._runtime, owner, stopping.STOPPED_EARLY)
        elif owner.exit is None:
            # It may have jobs to submit again, or a need that has failed.
            owner.changed("record" if owner.phase is Phase.PENDING else "state")
        if sweep := self._sweep(owner):
            sweep.changes.notify()

    def _note_problem(self, batch: Batch, problem: str) -> None:
        batch.problem, owner = problem, self._owner(batch)
        if owner is None:
            return
        sweep = self._sweep(owner)
        for run in [owner, *(sweep.live.values() if sweep else ())]:
            if run is owner or (run.process and batch.index_of(run.record)):
                run.on_remote({**(run.remote or {}), "state": "disconnected", "detail": problem.rstrip(".")})


def queued(job: str | None, reason: str | None, *, is_sweep: bool) -> Message:
    detail = f"job {job}" if reason in (None, "None") else f"job {job}: {reason}"
    return {"state": "running" if is_sweep else "queued", "detail": detail, "jobId": job}


def _unmet(run: Session) -> bool:
    return bool(run.record.schedule and run.record.schedule.needs)


def _write(folder: Path, news: Message) -> int:
    """Make a run's files what its attempt's are, and return its log's end. The cap may have dropped some."""
    for name in sizes_of(folder).keys() - set(news["names"]):
        (folder / name).unlink()
    for name, _, block in news["blocks"]:
        with open(folder / name, "ab", opener=open_private) as file:
            file.write(base64.b64decode(block))
    if "exit" in news:
        torn.sync(str(folder))
    log = LogReader(str(folder))
    log.refresh()
    return log.end
