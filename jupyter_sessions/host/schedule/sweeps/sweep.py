"""The state of each of a sweep's jobs. An unstarted job is a run only if it is next or asked for."""

from __future__ import annotations

import asyncio
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ....holder.metrics import Reading
from ....store import store
from ....store.record import Job, Mark, NewerFormat, Record, Round, Schedule, target_digest
from ....wire.create import CreateRequest
from ....wire.errors import some_of
from ....wire.states import EndReason, Exit, Phase, now_ms
from ... import rules
from ...core import Runtime
from ...runs import adoption, starting
from ...runs.starting import Step
from ...session import Session
from . import template
from .files import Files, Outcome

PENDING, RUNNING, SUCCEEDED, NOT_STARTED = "pending", "running", "succeeded", "not started"
NO_TURN = "Its sweep ended before its turn came."


class JobReading(Reading):
    number: int
    runId: str


class Sweep:
    def __init__(self, runtime: Runtime, run: Session) -> None:
        """Load a sweep from its files. Raises ApiError if they cannot be read."""
        self._runtime, self.run = runtime, run
        self.files = Files(runtime.store, self.round.sweep)
        self.spec = self.files.read_spec()
        self.outcomes: dict[int, Outcome] = {}
        self.readings: dict[int, JobReading] = {}
        self.unread: set[int] = set()  # The jobs whose last attempts may have no final reading.
        self.reading_lock = asyncio.Lock()
        self.live: dict[int, Session] = {}  # The jobs that are runs, and have not ended.
        self._states: list[str] = []
        self.counts = Counter[str]()
        self.log_bytes = self.round.log_bytes if run.exit else 0
        self._timed, self._spent_ms = 0, 0
        self._next = 1  # No job before this number still needs to be made a run.
        self._head: Session | None = None
        for entry in self.files.read_journal():
            if outcome := entry.get("outcome"):
                self._note(outcome, is_stored=run.exit is not None)
            elif reading := entry.get("reading"):
                self.readings[reading["number"]] = reading
        self.recount()

    @property
    def round(self) -> Round:
        assert self.run.record.round is not None
        return self.run.record.round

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
            return self.outcomes[number]["attempt"]
        return self.next_attempt(number)

    def tries_of(self, number: int) -> int:
        """How many attempts the job has begun. One that was called off as it waited does not count."""
        outcome = self.outcomes.get(number)
        return (outcome["tries"] if outcome else 0) + (self.state_of(number) == RUNNING)

    def next_attempt(self, number: int) -> int:
        return self.outcomes[number]["lastAttempt"] + 1 if number in self.outcomes else 1

    def run_id_of(self, number: int, attempt: int | None = None) -> str:
        return rules.job_run_id(self.spec.id, number, attempt or self.attempt_of(number))

    # Changes

    def recount(self) -> None:
        """Recompute every job's state, after the sweep's run has ended or a retry has replaced it."""
        key, only = self.run.record.run_id, self.round.only and set(self.round.only)

        def state(number: int) -> str:
            outcome = self.outcomes.get(number)
            is_settled = outcome and (outcome["state"] == SUCCEEDED or outcome["round"] == key)
            if is_settled or self.run.exit or (only and number not in only):
                return outcome["state"] if outcome else NOT_STARTED
            return PENDING

        self._states, self._next = list(map(state, self.numbers)), 1
        self.counts = Counter(self._states)
        for session in list(self.live.values()):
            self.note_change(session)

    def note_change(self, session: Session) -> None:
        record, job = session.record, session.record.job
        assert job is not None
        held = self.live.get(job.number)
        is_latest = held is None or held.record.job is None or held.record.job.attempt <= job.attempt
        if exit := session.exit:
            outcome = self.settle(self.outcome_of(record, exit, session.log.end))
            if held is session:
                del self.live[job.number]
            state = outcome["state"]
        else:
            state = PENDING if session.phase is Phase.PENDING else RUNNING
            if is_latest:
                self.live[job.number] = session
        if is_latest:
            self.set_state(job.number, state)

    def outcome_of(self, record: Record, exit: Exit, log_bytes: int) -> Outcome:
        assert record.job is not None
        result, earlier = rules.result_of(record), self.outcomes.get(record.job.number)
        if not record.has_started and result == "stopped":
            result = "failed" if record.failure else NOT_STARTED
        return {
            "number": record.job.number,
            "attempt": record.job.attempt,
            "lastAttempt": record.job.attempt,
            "tries": (earlier["tries"] if earlier else 0) + (result != NOT_STARTED),
            "round": self.run.record.run_id,
            "state": "timed out" if result == "timeout" else result,
            "startedAt": record.started_at if record.has_started else None,
            "exit": exit.to_wire(),
            "logBytes": log_bytes,
            "fingerprint": (record.run_id, record.fingerprint),
            "target": target_digest(record.target),
        }

    def settle(self, outcome: Outcome) -> Outcome:
        """Record an outcome in the journal, and return what the job's row now shows."""
        if (earlier := self.outcomes.get(outcome["number"])) and outcome["state"] == NOT_STARTED:
            outcome = {**earlier, "lastAttempt": outcome["attempt"], "round": outcome["round"]}
        self._note(outcome)
        self.files.append("outcome", outcome)
        return outcome

    def _note(self, outcome: Outcome, *, is_stored: bool = False) -> None:
        self.outcomes[outcome["number"]] = outcome
        self.unread.add(outcome["number"])
        if outcome["startedAt"] and outcome["attempt"] == outcome["lastAttempt"]:
            self._timed += 1
            self._spent_ms += max(0, (outcome["exit"]["endedAt"] or 0) - outcome["startedAt"])
            kept = min(outcome["logBytes"], self._runtime.settings.max_log_bytes)
            self.log_bytes += 0 if is_stored else kept

    def set_state(self, number: int, state: str) -> None:
        self.counts[self._states[number - 1]] -= 1
        self.counts[state] += 1
        self._states[number - 1] = state

    def exit_at(self, at: int) -> Exit:
        """The exit of a sweep whose jobs have all ended."""
        outcomes = ((number, self.outcomes.get(number)) for number in self.numbers)
        names = [self.name_of(number) for number, each in outcomes if not each or each["state"] != SUCCEEDED]
        cause = f"{len(names):,} of {self.round.total:,} jobs did not succeed: {some_of(names)}."
        return Exit(int(bool(names)), None, EndReason.EXITED, at, cause=cause if names else None)

    def seconds_left(self, slots: int) -> float | None:
        """Estimate the time left from the mean duration of the jobs so far."""
        if not (self._timed and self.has_work):
            return None
        mean, now = self._spent_ms / self._timed, now_ms()
        running = [each for each in self._runtime.sessions.active if each.record.job_of == self.spec.id]
        rests = [max(0, mean - (now - each.record.started_at)) for each in running]
        shared_out = (sum(rests) + mean * self.counts[PENDING]) / slots
        return round(max([shared_out, mean * bool(self.counts[PENDING]), *rests]) / 1000, 1)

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
            self.settle(self.outcome_of(self.new_record(number, 1), exit, 0))
        record = read_record(self._runtime.store.folder(self.run_id_of(number, attempt)))
        return record if record and record.exit else self._from_outcome(number, attempt)

    def step_of(self, number: int, attempt: int, environment: CreateRequest | None = None) -> Step:
        spec, run = self.spec, self.run.record
        request = template.of_job(spec.template, environment or run.request, spec.grid.texts(number))
        request = replace(
            request, name=self.name_of(number), session_id=rules.job_session_id(spec.id, number)
        )
        job = Job(
            order=self.round.order,
            queue=self.round.queue,
            retries=spec.retries,
            retries_left=spec.retries,
            attempt=attempt,
            previous_run=self.run_id_of(number, attempt - 1) if attempt > 1 else None,
            sweep=spec.id,
            number=number,
            keys=tuple(spec.grid.variables),
            shares_env=True,
        )
        return Step(request, run.target, run.origin, job=job, run_id=self.run_id_of(number, attempt))

    def new_record(self, number: int, attempt: int) -> Record:
        return replace(starting.new_record(self._runtime, self.step_of(number, attempt)), schedule=Schedule())

    def _make_pending(self, number: int) -> Session:
        session = self._runtime.sessions.add(self.new_record(number, self.next_attempt(number)))
        session.knows_env = self.run.knows_env
        return session

    def _from_outcome(self, number: int, attempt: int) -> Record | None:
        """Rebuild a record from the journal, for a job that has no folder."""
        outcome = self.outcomes.get(number)
        if outcome is None or outcome["attempt"] != attempt:
            return None
        exit = Exit.from_wire(outcome["exit"])
        record, began = self.new_record(number, attempt), outcome["startedAt"] or exit.at
        record.phase, record.marks = Phase.ENDED, [Mark(outcome["logBytes"], exit)]
        record.has_started, record.created_at, record.started_at = bool(outcome["startedAt"]), began, began
        return record


def read_record(folder: Path) -> Record | None:
    try:
        return store.read_record(folder)
    except (OSError, ValueError, NewerFormat):
        return None
