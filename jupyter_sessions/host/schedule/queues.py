"""The queues: their stored settings, and in each, the jobs that wait for nothing but a slot."""

from __future__ import annotations

import asyncio
import heapq
import json
import re
import time
from collections import Counter
from dataclasses import dataclass, replace

from ...store.record import Job, Record, stored
from ...wire import fields, job_replies
from ...wire.errors import ApiError, did_you_mean
from ...wire.fields import FLAG, invalid
from ...wire.job_requests import DEFAULT_QUEUE, GPUS, QUEUE_NAME, SLOTS, QueueRequest
from ...wire.states import Phase
from ..core import Runtime
from ..session import Session
from . import devices, scheduler
from .gpus import Claim, GpuClaims


@dataclass(frozen=True)
class Queue:
    slots: int = stored(SLOTS, 1)
    gpus: list[str] = stored(GPUS, list)
    paused: bool = stored(FLAG, False)


class Queues:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._path = runtime, runtime.store.paths.data / "queues.json"
        self.named = {DEFAULT_QUEUE: Queue(), **self._read()}
        self.open_sweeps: dict[str, Queue] = {}  # The private queue of each sweep whose jobs may start.
        # A heap of (order, number, run id) for each named queue, and each sweep's own.
        self._lines: dict[tuple[str | None, str | None], list[tuple[int, int, str]]] = {}
        self.claims = GpuClaims(runtime)
        self._held_up: dict[str, Claim | None] = {}  # What keeps each named queue from filling a free slot.
        self._in_line: set[str] = set()
        self._last_order = 0

    def _read(self) -> dict[str, Queue]:
        try:
            return {
                name: fields.parse(Queue, each) for name, each in json.loads(self._path.read_bytes()).items()
            }
        except FileNotFoundError:
            return {}
        except (OSError, ValueError, AttributeError, ApiError) as error:
            self._runtime.store.report(f"{self._path} is damaged ({error}). Set each queue again.")
            return {}

    def next_order(self, *, first: bool = False) -> int:
        if not self._last_order:  # The clock may have been set back since the last host.
            places = (each.record.place for each in self._runtime.sessions.runs.values())
            self._last_order = max((abs(place.order) for place in places if place), default=0)
        self._last_order = max(self._last_order + 1, time.time_ns() // 1000)
        return -self._last_order if first else self._last_order

    def get(self, name: str) -> Queue:
        if (queue := self._queue_of(name, None)) is None:
            hint = did_you_mean(name, self.named) or f" Make it with `queue {name[:64]} --slots N`."
            raise ApiError(
                404, "Queue not found", "QUEUE_NOT_FOUND", f'There is no queue "{name[:64]}".{hint}'
            )
        return queue

    async def set(self, name: str, asked: QueueRequest) -> None:
        if not QUEUE_NAME.accepts(name):
            raise invalid("Invalid queue", f"A queue's name is {QUEUE_NAME.expected}.")
        gpus = asked.gpus and await asyncio.to_thread(devices.chosen, asked.gpus, asked.base_env)
        if gpus:
            await self._refuse_others_gpus(name, gpus)
        old = self.named.get(name, Queue()) if asked.slots or gpus else self.get(name)
        gpus = old.gpus if gpus is None else list(gpus)
        if len(set(gpus)) < len(gpus):
            raise invalid("Invalid gpus", "Name each GPU once. For several jobs on each, add --slots.")
        slots = asked.slots or (len(gpus) if asked.gpus else old.slots)
        self.named[name] = Queue(slots, gpus, old.paused if asked.paused is None else asked.paused)
        for each in list(self._runtime.sessions.active):
            if each.record.sweep and each.record.sweep.queue == name:
                each.changed("record")  # A sweep's time left depends on its queue.
        text = json.dumps({key: fields.to_wire(queue) for key, queue in self.named.items()})
        try:
            store = self._runtime.store
            await asyncio.wrap_future(store.later(lambda: store.batches.replace(self._path, text)))
        except OSError as error:
            message = f"The setting holds only until this host ends: {self._path}: {error.strerror}."
            raise ApiError(409, "File was not written", "WRITE_FAILED", message) from None

    async def _refuse_others_gpus(self, name: str, gpus: list[str]) -> None:
        """A job that waits must not get a GPU that its submitter was not given."""
        sessions = self._runtime.sessions
        runs = [*sessions.pending, *(each for each in sessions.active if each.record.sweep)]
        by_visible = {
            (record.request.base_env or {}).get("CUDA_VISIBLE_DEVICES"): record.request
            for record in (each.record for each in runs)
            if record.place and record.place.queue == name and not record.target
        }
        for visible, request in by_visible.items():
            try:
                await asyncio.to_thread(devices.check, gpus if visible is not None else (), request.base_env)
            except ApiError:
                message = f'"{request.name}" waits in it, and was submitted with only the GPUs {visible}.'
                raise invalid("Invalid gpus", f"{message} Stop that job, or make another queue.") from None

    def add(self, session: Session) -> None:
        job, key = session.record.job, session.record.run_id
        if job is not None and key not in self._in_line:
            self._in_line.add(key)
            heapq.heappush(self._lines.setdefault(_line_of(job), []), (job.order, job.number, key))

    def take_next(self) -> tuple[Session, Job] | None:
        """Take the next job that has a free slot, and return it with its slot filled in.

        If it then cannot start, it stays out of the queue until it is added again.
        """
        runtime = self._runtime
        for key in sorted(self._lines, key=lambda key: self._lines[key][0]) if not runtime.is_full else ():
            line, queue = self._lines[key], self._queue_of(*key)
            running = [
                job for each in runtime.sessions.active if (job := each.record.job) and _line_of(job) == key
            ]
            if key[0] == DEFAULT_QUEUE:  # Slurm's jobs take none of its slots.
                running = [job for job in running if not job.batch]
            free, claims = None, []
            if queue and not queue.paused and len(running) < queue.slots:
                claims = self.claims.others(queue.gpus)
                free = scheduler.free_slot(queue.slots, queue.gpus, running, [each.gpu for each in claims])
            self._note_hold_up(key[0] or "", claims[0] if claims and not free else None)
            while line and (free or (queue is None and key[1])):
                self._in_line.remove(run_id := heapq.heappop(line)[-1])
                if not line:
                    del self._lines[key]
                session = runtime.sessions.runs.get(run_id)
                job = session.record.job if session and session.phase is Phase.PENDING else None
                if free and session and job and (job.sweep is None or job.sweep in self.open_sweeps):
                    if self.claims.take(session.record, devices.listed(free[1]), claims):
                        return session, replace(job, slot=free[0], gpu=free[1])
                    self.add(session)
                    break
        return None

    def _note_hold_up(self, name: str, claim: Claim | None) -> None:
        if claim != self._held_up.get(name):
            self._held_up[name] = claim
            for each in list(self._runtime.sessions.pending):
                if each.record.job and each.record.job.queue == name:
                    each.changed("state")  # Its `waitingFor` has changed.

    def of(self, record: Record) -> Queue | None:
        """The named queue of a job or a sweep."""
        return self._queue_of(record.place.queue if record.place else None, None)

    def _queue_of(self, name: str | None, sweep: str | None) -> Queue | None:
        if own := re.fullmatch(r"executor-[0-9a-f]{8}-([1-9][0-9]{0,5})", name or ""):  # It is not stored.
            return Queue(int(own[1]))
        return self.named.get(name) if name else self.open_sweeps.get(sweep or "")

    def waiting_for(self, job: Job) -> str:
        if job.sweep and job.sweep not in self.open_sweeps:
            return "its sweep to go on"
        if (queue := self._queue_of(*_line_of(job))) is None:
            return f"the queue {job.queue} to be set again"
        if queue.paused:
            return f"{job.queue} to be resumed"
        if self._runtime.is_full:
            return "a place under max_sessions"
        if claim := self._held_up.get(job.queue or ""):
            return self.claims.describe(claim)
        return f"a slot in {job.queue or 'its sweep'}"

    def to_wire(self) -> list[job_replies.Queue]:
        sessions = self._runtime.sessions
        running, pending = Counter[str | None](), Counter[str | None]()
        for each in [*sessions.active, *sessions.pending]:
            if sweep := each.record.sweep:
                pending[sweep.queue] += sweep.counts.get("pending", 0)
            elif (job := each.record.job) and each.phase is not Phase.PENDING:
                running[job.queue] += 1
            elif job and not job.sweep:
                pending[job.queue] += 1
        return [
            {
                "name": name,
                "slots": queue.slots,
                "gpus": queue.gpus,
                "paused": queue.paused,
                "running": running[name],
                "pending": pending[name],
            }
            for name, queue in self.named.items()
        ]


def _line_of(job: Job) -> tuple[str | None, str | None]:
    return job.queue, None if job.queue else job.sweep
