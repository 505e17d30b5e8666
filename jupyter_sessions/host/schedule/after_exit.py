"""What follows a run's end: another run of it, and its `--on-exit`. Functions of a record, with no I/O."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from enum import Enum, auto

from ...store.record import Record
from ...wire.create import CreateRequest
from ...wire.states import EndReason, Mode, Result
from ..runs.starting import Step

FIRST_BACK_OFF = 1  # Seconds. It doubles with each failure in a row.
MAX_FAILURES = 5
STEADY_MS = 60_000  # A run that lasted this long resets the count of failures.


class Why(Enum):
    ASKED = auto()  # `restart`, `retry` or Run again.
    CHANGED = auto()  # A watched file was edited.
    RETRY = auto()  # A job has some of its `--retries` left, or Slurm has requeued it.
    BACK_OFF = auto()  # `restart = "on-failure"`.
    WATCH = auto()  # The new run stands for the watch until an edit, and never starts.


@dataclass(frozen=True)
class Next:
    why: Why
    failures: int = 0  # The failed runs in a row that lead to it.
    changed_at: int = 0  # The time of the last edit.

    @property
    def pause_ms(self) -> int:
        return int(1000 * FIRST_BACK_OFF * 2 ** (self.failures - 1)) if self.why is Why.BACK_OFF else 0


def after_exit(record: Record) -> Next | None:
    """The run that the host itself adds after this one. Nothing follows a stop."""
    exit, request, job = record.exit, record.request, record.job
    if exit is None or request.mode is not Mode.COMMAND or request.has_unkept_input:
        return None
    if why := record.handle.get("again"):  # Its Slurm task has decided, and may have gone on before any stop.
        return Next(Why.RETRY, record.failures + (why == "failed"))
    if record.stop_grace is not None or (exit.reason is EndReason.STOPPED and record.failure is None):
        return None
    if (
        job
        and not record.is_batch_job
        and record.failures < job.retries
        and record.has_started
        and not exit.succeeded
    ):
        return Next(Why.RETRY, record.failures + 1)
    if 0 < (failures := failures_in_a_row(record)) < MAX_FAILURES:
        return Next(Why.BACK_OFF, failures)
    if request.watch and (record.has_started or record.schedule):
        return Next(Why.WATCH)
    return None


def failures_in_a_row(record: Record) -> int:
    """The count that `restart = "on-failure"` goes by, with this run. 0 if that does not apply."""
    exit = record.exit
    if exit is None or exit.result is not Result.FAILED or record.request.restart != "on-failure":
        return 0
    return 1 + (0 if exit.at - record.started_at >= STEADY_MS else record.failures)


def exit_hook(record: Record) -> Step | None:
    """The run of `--on-exit`. Every host derives the same id for it, so it runs once."""
    request, exit = record.request, record.exit
    if request.on_exit is None or exit is None or record.continued_by or record.awaits_change:
        return None
    if not record.has_started and (record.schedule is None or record.schedule.joined):
        return None  # Its caller got an error, or joined another run.
    code = 128 + exit.signal if exit.signal else exit.code
    outcome = {
        "JUPYTER_SESSION_NAME": request.name,
        "JUPYTER_SESSION_RESULT": str(exit.result),
        "JUPYTER_SESSION_EXIT_CODE": "" if code is None else str(code),
    }
    hook = CreateRequest(
        cwd=request.cwd,
        project=request.project,
        name=f"{request.name}-on-exit",
        mode=Mode.COMMAND,
        command=request.on_exit,
        shell="posix",
        rc_files=False,
        stdin=False,
        env={**(request.env or {}), **outcome},
        base_env=request.base_env,
        python_folder=request.python_folder,
        limits=request.limits,
    )
    return Step(hook, run_id=hashlib.sha256(f"{record.run_id} {len(record.marks)}".encode()).hexdigest()[:24])
