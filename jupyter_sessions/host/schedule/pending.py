"""Pending runs: storing them, and doing what the scheduler decides whenever something changes."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from ...store.disk import says_disk_is_full
from ...store.record import Record, Schedule
from ...wire.errors import ApiError
from ...wire.job_requests import DEFAULT_QUEUE, Elsewhere
from ...wire.states import Phase, now_ms
from ..batches import is_batch
from ..core import Runtime
from ..lifecycle import ACTIVE
from ..runs import joining, starting, stopping
from ..runs.admission import Verdict
from ..runs.starting import Step
from ..session import Session
from . import other_stores, scheduler
from .queues import Queues

MIN_PAUSE_MS, MAX_PAUSE_MS = 20, 5000  # The range of pauses for a run that waits until a given time.
FULL_DISK_SECONDS = 0.5  # How often a full disk is tried again.


class Pending:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._sessions = runtime, runtime.sessions
        self._runs = scheduler.Runs(self._find, self._rivals)
        self.queues = Queues(runtime)
        self._has_started = self._is_due = False
        self._candidates: OrderedDict[Session, None] = OrderedDict()  # Runs to reconsider.
        self._unstored: set[Session] = set()
        self._timers: dict[Session, asyncio.TimerHandle] = {}
        self._awaiting_room: asyncio.Task[None] | None = None

    def start(self) -> None:
        self._sessions.observers.append(self._observe)
        self._has_started = True
        self.queues.claims.start(self.wake)
        other_stores.follow(self._runtime)
        self.wake(list(self._sessions.pending))

    def submit(
        self, steps: Sequence[Step], schedule: Schedule, *, is_owed: bool = False, since: int = 0
    ) -> Session:
        """Store the steps as pending runs, and return the last, which is the goal and gets `schedule`.

        A full disk refuses new work. What `is_owed` to an earlier run, as any rerun is, waits for room.
        With `since`, a need is met by any identical run that started after that time.
        """
        *needs, goal = records = [starting.new_record(self._runtime, step) for step in steps]
        ids = {need.request.name or "": need.run_id for need in needs}
        for need, step in zip(needs, steps, strict=False):
            unmet = (*schedule.needs, *dict.fromkeys(ids[name] for name in step.needs))
            need.schedule = Schedule(
                needs=unmet, waits_for_exit_of=schedule.waits_for_exit_of, goal=goal.run_id, since=since
            )
        goal.schedule = replace(schedule, needs=(*schedule.needs, *ids.values()), steps=ids)
        stored = self._runtime.store.add(records)
        sessions = list(map(self._sessions.add, records))
        self._unstored.update(sessions)
        self._runtime.tasks.start(self._until_stored(sessions, stored, waits=is_owed or bool(goal.rerun_of)))
        for session in sessions:
            session.changed("state")
        return sessions[-1]

    def waiting_for(self, session: Session) -> str | None:
        """A few words on what a pending run waits for. None for any other run."""
        record, schedule = session.record, session.record.schedule
        if record.phase is not Phase.PENDING or schedule is None:
            return None
        if schedule.awaits_change:
            return _a_change(self._find(record.rerun_of or ""))
        if self._runtime.store.is_full:
            return "room on the disk"
        rivals = [other for other in self._rivals(record) if other.phase in ACTIVE]
        if ahead := scheduler.ahead_of(record, self._runs) or ([] if schedule.needs else rivals):
            return f"the last run to {'stop' if ahead[0].phase is Phase.STOPPING else 'end'}"
        needs = list(filter(None, map(self._find, schedule.needs)))
        begun = [need for need in needs if need.phase is not Phase.PENDING]
        names = ", ".join(need.request.name or "" for need in (begun or needs)[:3])
        names = names or ", ".join(
            other.name for key in schedule.needs[:3] if (other := Elsewhere.parse(key))
        )
        if begun and record.is_group and not any(need.request.is_service for need in begun):
            return f"{names} to end; a server needs `ready`"
        if not names and is_batch(record) and not self._waits_for_queue(record):
            return "Slurm"
        if record.job and not names:
            return self.queues.waiting_for(record.job)
        return names or ("its restart" if schedule.not_before else "its start")

    def _waits_for_queue(self, record: Record) -> bool:
        """Whether one of our queues is keeping a batch job from Slurm."""
        queue = None if record.job_of or self._runtime.batches.of(record) else self.queues.of(record)
        return queue is not None and (queue.paused or queue is not self.queues.named[DEFAULT_QUEUE])

    def waits_only_for_needs(self, record: Record) -> bool:
        free = replace(record, schedule=replace(record.schedule or Schedule(), needs=()))
        return scheduler.decide(free, self._runs, now_ms()).verdict is Verdict.START

    def lacks_a_need(self, record: Record) -> bool:
        has_needs = bool(record.schedule and record.schedule.needs)
        return has_needs and scheduler.decide(record, self._runs, now_ms()).error is not None

    async def _until_stored(self, sessions: list[Session], stored: Awaitable[None], *, waits: bool) -> None:
        store, goal = self._runtime.store, sessions[-1]
        while True:
            try:
                await stored
                break
            except ApiError as error:
                if waits and says_disk_is_full(error.message):
                    store.is_full = True
                    self.wake()
                    await asyncio.sleep(FULL_DISK_SECONDS)
                elif goal.phase is Phase.PENDING:
                    stopping.cancel(self._runtime, goal, error.message, error)
            if goal.phase is not Phase.PENDING:
                break
            stored = store.add([each.record for each in sessions])
        self._unstored.difference_update(sessions)
        self.wake(sessions)

    async def _await_room(self) -> None:
        """Hold every pending run back until the disk has room, so that they keep their order."""
        self._show_waits()
        await asyncio.sleep(FULL_DISK_SECONDS)
        while await self._runtime.store.why_unwritable():
            await asyncio.sleep(FULL_DISK_SECONDS)
        self._runtime.store.is_full, self._awaiting_room = False, None
        self._show_waits()
        self.wake()

    def _show_waits(self) -> None:
        for session in list(self._sessions.pending):
            session.changed("state")

    def _find(self, run_id: str) -> Record | None:
        try:
            session = self._sessions.runs.get(run_id) or self._sessions.recall(run_id)
        except ApiError:  # It is a job of a damaged sweep.
            return None
        return session.record if session else None

    def _rivals(self, record: Record) -> list[Record]:
        return [each.record for each in self._sessions.rivals(record.request) if each.record is not record]

    def _observe(self, session: Session, what: str) -> None:
        if what == "unlisted" and (successor := session.successor) and successor.record.has_started:
            self.pass_dependants(session, successor.record)  # It is overwriting what they would read.
        if what not in ("record", "exit"):
            return
        record = session.record
        if record.phase is not Phase.PENDING and (timer := self._timers.pop(session, None)):
            timer.cancel()
        if self._sessions.pending or self._runtime.store.is_full:
            self.wake([session, *self._sessions.waiting_on(session), *self._sessions.rivals(record.request)])

    def wake(self, sessions: Iterable[Session] = ()) -> None:
        """Have the scheduler reconsider these runs, and check the queues for a free slot."""
        if not self._has_started:  # Before adoption, we do not know which runs are still running.
            return
        self._candidates.update((each, None) for each in sessions if each.phase is Phase.PENDING)
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self._run)

    def _set_timer(self, session: Session) -> None:
        schedule = session.record.schedule
        if timer := self._timers.pop(session, None):
            timer.cancel()
        if schedule and schedule.not_before and session.phase is Phase.PENDING:
            # Starting the run cancels this timer. The pause is capped, since timers stop while a laptop
            # sleeps.
            pause = min(max(schedule.not_before - now_ms(), MIN_PAUSE_MS), MAX_PAUSE_MS) / 1000
            self._timers[session] = asyncio.get_running_loop().call_later(pause, self.wake, [session])

    def _run(self) -> None:
        try:
            if self._runtime.store.is_full:
                self._awaiting_room = self._awaiting_room or self._runtime.tasks.start(self._await_room())
                return
            self._decide()
            while not self._runtime.is_shutting_down and (taken := self.queues.take_next()):
                session, job = taken
                # A rival may have started since it was queued.
                if scheduler.decide(session.record, self._runs, now_ms()).verdict is Verdict.START:
                    session.record.job = job
                    starting.begin(self._runtime, session)
                self._decide()  # Queue the next job before another slot is given out.
        finally:
            self._is_due = False

    def _decide(self) -> None:
        while self._candidates and not self._runtime.is_shutting_down:
            session, _ = self._candidates.popitem(last=False)
            if session in self._unstored:
                continue
            self._set_timer(session)
            decision = scheduler.decide(session.record, self._runs, now_ms())
            if decision.error:
                if self._runtime.batches.of(session.record) and self.lacks_a_need(session.record):
                    continue  # It may have begun there. If not, it comes back from Slurm.
                stopping.cancel(self._runtime, session, decision.error.message, decision.error)
            elif decision.run and decision.verdict is Verdict.NEED_MET:
                self._replace_need(session, decision.run.run_id, None, has_succeeded=bool(decision.run.exit))
            elif decision.run:
                self._join(session, decision.run)
            elif decision.verdict is Verdict.START and session.record.job:
                if not is_batch(session.record):  # Slurm's queue is the one that counts.
                    self.queues.add(session)
            elif decision.verdict is Verdict.START:
                starting.begin(self._runtime, session)

    def _join(self, session: Session, other: Record) -> None:
        record = session.record
        self.pass_dependants(session, other)
        _reschedule(session, joined=other.run_id, differs=tuple(joining.differing(record.request, other)))
        self._runtime.history.add("adopted", other, "a pending run found it running")
        stopping.cancel(
            self._runtime, session, f'It shared the run of "{other.request.name}" that was there.'
        )

    def pass_dependants(self, session: Session, other: Record) -> None:
        """Make the runs that need `session` need `other` instead."""
        for dependant in self._sessions.waiting_on(session):
            schedule, key = dependant.record.schedule, session.record.run_id
            if schedule and key in (*schedule.needs, *schedule.met) and dependant.record is not other:
                if other.rerun_of == key:  # Its plan shows the next run too.
                    used = {name: self._shared(each) for name, each in schedule.steps.items()}
                    steps = {name: other.run_id for name, each in used.items() if each == key}
                    dependant.record.schedule = replace(schedule, steps={**schedule.steps, **steps})
                self._replace_need(dependant, key, other.run_id)

    def _shared(self, key: str) -> str:
        run = self._sessions.runs.get(key)
        return self._sessions.shared_by(run).record.run_id if run else key

    def _replace_need(self, session: Session, old: str, new: str | None, has_succeeded: bool = False) -> None:
        schedule = session.record.schedule
        assert schedule is not None
        needs = [*(new if key == old else key for key in schedule.needs), new]
        met = (*(key for key in schedule.met if key != old), *[old] * has_succeeded)
        _reschedule(session, needs=tuple(dict.fromkeys(filter(None, needs))), met=met)


def _a_change(last: Record | None) -> str:
    if last is None or last.exit is None or not (last.has_started or last.failure):
        return "a change"
    how = "did not start" if last.failure else "succeeded" if last.succeeded else last.exit.summary
    return f"a change; the last run {how}"


def _reschedule(session: Session, **changes: Any) -> None:
    assert session.record.schedule is not None
    session.record.schedule = replace(session.record.schedule, **changes)
    session.changed("record")
