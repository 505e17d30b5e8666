"""A sweep in memory: the state of each job. An unstarted job is a run only if it is next or asked for."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from ....store.record import Job, Mark, Record, Schedule, SweepState
from ....tasks import Changes
from ....wire import fast_json
from ....wire.create import CreateRequest
from ....wire.errors import some_of
from ....wire.states import EndReason, Exit, Phase, Result, now_ms
from ... import rules
from ...core import Runtime
from ...runs import adoption, starting
from ...runs.starting import Step
from ...session import Session
from . import template
from .files import NOT_STARTED, PENDING, RUNNING, SUCCEEDED, Attempt, Files, JobReading

NO_TURN = "Its sweep ended before its turn came."
PURGED = "Its output and result were purged."


class Sweep:
    def __init__(self, runtime: Runtime, run: Session) -> None:
        """Load a sweep from its files. Raises ApiError if they cannot be read."""
        self._runtime, self.run = runtime, run
        self.files = Files(runtime.store, self.state.id)
        self.spec = self.files.read_spec()
        attempts, readings = self.files.read_journal()
        self.attempts: dict[int, list[Attempt]] = {}  # Each job's ended attempts, in their order.
        self.outcomes: dict[int, Attempt] = {}  # The last of those that had its turn, or else the last.
        self.readings = {each["number"]: each for each in readings}
        self.unread: set[int] = set()  # The jobs whose last attempts may have no final reading.
        self.reading_lock, self.code_lock = asyncio.Lock(), asyncio.Lock()
        self.live: dict[int, Session] = {}  # The jobs that are runs, and have not ended.
        self.refused: tuple[Record, list[str]] | None = (
            None  # A job, and its files that differ on its target.
        )
        self.is_prepared = False  # Its run has found what it can reuse, so its jobs may start.
        self.changes = Changes()
        self._states: list[str] = []
        self.counts = Counter[str]()
        self.log_bytes = self._timed = self._spent_ms = 0
        self._next = 1  # The cursor: no job before this number still needs to be made a run.
        self._head: Session | None = None
        for attempt in attempts:
            self._note(attempt)
        if run.exit:  # Retention may have dropped some.
            self.log_bytes = self.state.log_bytes
        self.recount()

    @property
    def state(self) -> SweepState:
        assert self.run.record.sweep is not None
        return self.run.record.sweep

    @property
    def numbers(self) -> range:
        return range(1, self.spec.grid.size + 1)

    @property
    def has_work(self) -> bool:
        return bool(self.counts[PENDING] or self.counts[RUNNING])

    def name_of(self, number: int) -> str:
        return f"{self.run.name}-{number}"

    def state_of(self, number: int) -> str:
        return self._states[number - 1]

    def in_state(self, *states: str) -> list[int]:
        return [number for number, state in enumerate(self._states, 1) if state in states]

    def unsuccessful(self) -> list[int]:
        """The numbers of the jobs that ended without success."""
        return self.in_state(*self.counts.keys() - {PENDING, RUNNING, SUCCEEDED})

    def attempt_of(self, number: int) -> int:
        """The attempt that the job's row shows."""
        if (session := self.live.get(number)) and session.record.job:
            return session.record.job.attempt
        if number in self.outcomes and self.state_of(number) != PENDING:
            return self.outcomes[number].attempt
        return self.next_attempt(number)

    def tries_of(self, number: int) -> int:
        """How many attempts the job has begun. One that was called off as it waited does not count."""
        ended = self.attempts.get(number, ())
        return sum(each.state != NOT_STARTED for each in ended) + (self.state_of(number) == RUNNING)

    def next_attempt(self, number: int) -> int:
        return self.attempts[number][-1].attempt + 1 if number in self.attempts else 1

    def attempts_of(self, numbers: Iterable[int]) -> list[Attempt]:
        return [each for number in numbers for each in self.attempts.get(number, ())]

    def ended(self, number: int, attempt: int) -> Attempt | None:
        return next((each for each in self.attempts.get(number, ()) if each.attempt == attempt), None)

    def run_id_of(self, number: int, attempt: int | None = None) -> str:
        return rules.job_run_id(self.spec.id, number, attempt or self.attempt_of(number))

    # Changes

    def recount(self) -> None:
        """Recompute every job's state, after the sweep's run has ended or a retry has replaced it."""
        key, only = self.run.record.run_id, self.state.only and set(self.state.only)

        def state(number: int) -> str:
            outcome = self.outcomes.get(number)
            is_settled = outcome and (outcome.state == SUCCEEDED or self.attempts[number][-1].under == key)
            if is_settled or self.run.exit or (only and number not in only):
                return outcome.state if outcome else NOT_STARTED
            return PENDING

        self._states, self._next = list(map(state, self.numbers)), 1
        self.counts = Counter(self._states)
        for session in list(self.live.values()):
            self.note_change(session)

    def note_change(self, session: Session) -> None:
        job = session.record.job
        assert job is not None
        if session.exit:
            if self.live.get(job.number) is session:
                del self.live[job.number]
            self.settle(session.record)
        elif job.number not in self.live or self.attempt_of(job.number) <= job.attempt:
            self.live[job.number] = session
            self._set_state(job.number, PENDING if session.phase is Phase.PENDING else RUNNING)

    def settle(self, record: Record) -> None:
        """Store an ended attempt's record, or a change of it."""
        assert record.job is not None
        number, known = record.job.number, self.ended(record.job.number, record.job.attempt)
        under = known.under if known else self.run.record.run_id
        attempt = Attempt.of(record.to_wire(), under)
        if attempt != known:
            self._note(attempt)
            self.files.append(attempt.line)
        if not (known or number in self.live):
            self._set_state(number, self.outcomes[number].state)

    def note_purged(self, number: int, attempt: int) -> None:
        ended = self.ended(number, attempt)
        if ended and not (job := fast_json.loads(ended.line)["job"]).get("purged"):
            new = Attempt.of({**job, "purged": True, "notices": [PURGED]}, ended.under)
            self._note(new)
            self.files.append(new.line)

    def _note(self, new: Attempt) -> None:
        before = self.attempts.get(new.number, [])
        others = [each for each in before if each.attempt != new.attempt]
        self.attempts[new.number] = found = sorted([*others, new], key=lambda each: each.attempt)
        self.outcomes[new.number] = max(found, key=lambda each: (each.state != NOT_STARTED, each.attempt))
        self.unread.add(new.number)
        if new.milliseconds is not None and len(found) > len(before):
            self._timed, self._spent_ms = self._timed + 1, self._spent_ms + new.milliseconds
            self.log_bytes += min(new.log_bytes, self._runtime.settings.max_log_bytes)

    def note_reading(self, reading: JobReading) -> None:
        self.readings[reading["number"]] = reading
        if reading["isFinal"]:
            self.files.append(fast_json.dumps({"reading": reading}))

    def _set_state(self, number: int, state: str) -> None:
        self.counts[self._states[number - 1]] -= 1
        self.counts[state] += 1
        self._states[number - 1] = state

    def exit_at(self, at: int) -> Exit:
        """The exit of a sweep whose jobs have all ended."""
        outcomes = ((number, self.outcomes.get(number)) for number in self.numbers)
        names = [self.name_of(number) for number, each in outcomes if not each or each.state != SUCCEEDED]
        cause = f"{len(names):,} of {self.state.total:,} jobs did not succeed: {some_of(names)}."
        return Exit(int(bool(names)), None, EndReason.EXITED, at, cause=cause if names else None)

    def seconds_left(self, slots: int) -> float | None:
        """Estimate the time left from the mean duration of the jobs so far. None once it is overdue."""
        if not (self._timed and self.has_work):
            return None
        mean, now = self._spent_ms / self._timed, now_ms()
        running = [each for each in self._runtime.sessions.active if each.record.job_of == self.spec.id]
        rests = [max(0, mean - (now - each.record.started_at)) for each in running]
        shared_out = (sum(rests) + mean * self.counts[PENDING]) / slots
        return round(max([shared_out, mean * bool(self.counts[PENDING]), *rests]) / 1000, 1) or None

    # Its jobs as runs

    def keep_one_waiting(self) -> None:
        """Make the next job a pending run, so that the sweep keeps its place in the queue."""
        if self._head is not None and self._head.phase is Phase.PENDING:
            return
        while self._next in self.numbers and (
            self.state_of(self._next) != PENDING or self._next in self.live
        ):
            self._next += 1
        if self._next in self.numbers:
            self._head = self._make_pending(self._next)
            self._head.changed("record")

    def session_of(self, number: int, attempt: int | None = None) -> Session | None:
        """Load or create the run for a job's attempt. The default is the attempt that its row shows."""
        if number not in self.numbers:
            return None
        attempt = attempt or self.attempt_of(number)
        if known := self._runtime.sessions.runs.get(self.run_id_of(number, attempt)):
            return known
        if self._is_waiting(number, attempt):
            (session := self._make_pending(number)).changed("record")
            return session
        record = self._ended_record(number, attempt)
        return adoption.take(self._runtime, record) if record else None

    def peek(self, number: int) -> Session | None:
        """Like `session_of`, but without registering the run, so that a listing keeps no job in memory."""
        attempt = self.attempt_of(number)
        if known := self._runtime.sessions.runs.get(key := self.run_id_of(number, attempt)):
            return known
        is_waiting = self._is_waiting(number, attempt)
        record = self.new_record(number, attempt) if is_waiting else self._ended_record(number, attempt)
        return Session(record, str(self._runtime.store.folder(key)), lambda *_: None) if record else None

    def _is_waiting(self, number: int, attempt: int) -> bool:
        is_pending = self.state_of(number) == PENDING and number not in self.live
        return is_pending and attempt == self.next_attempt(number)

    def _ended_record(self, number: int, attempt: int) -> Record | None:
        if number not in self.outcomes and attempt == 1:
            exit = Exit(None, None, EndReason.STOPPED, now_ms(), cause=NO_TURN)
            self.settle_as(self.new_record(number, 1), exit)
        return self.record_of(ended) if (ended := self.ended(number, attempt)) else None

    def settle_as(self, record: Record, exit: Exit, log_bytes: int = 0) -> None:
        """End an attempt that is no run of this host's."""
        result = Result.of(exit.reason, exit.code, record.request.expected_exit)
        record.phase, record.marks = Phase.ENDED, [Mark(log_bytes, replace(exit, verdict=result))]
        self.settle(record)

    def record_of(self, ended: Attempt) -> Record:
        record = Record.from_wire(fast_json.loads(ended.line)["job"])
        own = record.request
        request = self.step_of(ended.number, ended.attempt, own).request
        record.request = replace(request, cols=own.cols, rows=own.rows, env=None)
        return record

    def step_of(self, number: int, attempt: int, environment: CreateRequest | None = None) -> Step:
        spec, run = self.spec, self.run.record
        request = template.of_job(spec.template, environment or run.request, spec.grid.texts(number))
        request = replace(
            request, name=self.name_of(number), session_id=rules.job_session_id(spec.id, number)
        )
        job = Job(
            order=self.state.order,
            queue=self.state.queue,
            retries=spec.retries,
            attempt=attempt,
            sweep=spec.id,
            number=number,
            keys=tuple(spec.grid.variables),
            shares_env=True,
        )
        key, last = (
            self.run_id_of(number, attempt),
            self.run_id_of(number, attempt - 1) if attempt > 1 else None,
        )
        notices = tuple(filter(rules.is_unlike_first_job, run.notices))
        return Step(request, run.target, run.origin, job=job, run_id=key, rerun_of=last, notices=notices)

    def new_record(self, number: int, attempt: int) -> Record:
        record = starting.new_record(self._runtime, self.step_of(number, attempt))
        record.schedule = Schedule()
        return record

    def _make_pending(self, number: int) -> Session:
        return self._runtime.sessions.add(self.new_record(number, self.next_attempt(number)))
