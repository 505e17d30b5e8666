"""Whether a request starts a run, joins one, reuses one, waits or is refused. No I/O.

A request is admitted when it is made. If it has to wait, it is admitted again when its turn comes.
A caller never gets another job's result unawares.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ...store.record import Record
from ...wire.create import CreateRequest
from ...wire.errors import ApiError
from ...wire.states import EndReason, Phase
from ..lifecycle import ACTIVE
from .joining import is_identical, is_same_work, must_wait


class Verdict(Enum):
    START = auto()
    JOIN = auto()  # Share a live run.
    REUSE = auto()  # Share an ended run's result.
    WAIT = auto()
    REFUSE = auto()
    NEED_MET = auto()  # Of a pending run. It is recorded at once, since a service may not stay ready.


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    run: Record | None = None  # The one to join or reuse, or the need that is met.
    error: ApiError | None = None


def admit(
    asked: CreateRequest,
    rivals: Sequence[Record],
    earlier: Iterable[Record] = (),
    *,
    is_due: bool = False,
    since: int = 0,
) -> Decision:
    """`rivals` have its id or its action. `earlier` are those whose success would do, the newest first.

    `is_due` means that it has waited as a pending run, so that there is no caller left to refuse.
    With `since`, any identical job that started after that time will do, and none that started before it.
    """
    for held in sorted(filter(is_joinable, rivals), key=lambda each: each.phase is Phase.PENDING):
        is_outdated = held.started_at < since and not asked.is_service
        if not (is_outdated or (must_wait(asked, held) and (is_due or is_identical(held, asked)))):
            error = _refusal(held, asked)
            return Decision(Verdict.REFUSE, error=error) if error else Decision(Verdict.JOIN, held)
    if done := last_success(asked, earlier):
        return Decision(Verdict.REUSE, done)
    if any(each.phase in ACTIVE for each in rivals):
        return Decision(Verdict.WAIT)
    for done in rivals if since and not asked.is_service else ():
        has_run = done.exit is not None and done.exit.reason is EndReason.EXITED
        if has_run and done.started_at >= since and is_identical(done, asked):
            return Decision(Verdict.REUSE, done)
    return Decision(Verdict.START)


def is_joinable(run: Record) -> bool:
    """A run that is stopping is not, nor is one that waits as a need, in a back-off or for an edit."""
    if run.phase is Phase.PENDING and (schedule := run.schedule):
        return not (schedule.goal or schedule.not_before or schedule.awaits_change)
    return run.phase in (Phase.STARTING, Phase.RUNNING)


def last_success(asked: CreateRequest, earlier: Iterable[Record]) -> Record | None:
    """The latest identical run, if it succeeded. Any later try may have spoilt what an earlier one made."""
    for run in earlier if not asked.piped_input else ():
        if run.has_started and run.request.cwd == asked.cwd and is_same_work(run, asked):
            return run if run.succeeded and not run.request.piped_input else None
    return None


def _refusal(held: Record, asked: CreateRequest) -> ApiError | None:
    if held.session_id == asked.session_id and (error := id_conflict(held, asked)):
        return error
    extra = {"sessionId": held.session_id, "runId": held.run_id}
    has_needs = held.schedule is not None and bool(held.schedule.needs)
    state = f'"{held.request.name}" is {"waiting for its needs" if has_needs else "already running"}'
    if asked.if_exists == "fail" and not has_needs:
        message = f"{state}. Stop it first."
        return ApiError(409, "Terminal session already exists", "ALREADY_RUNNING", message, **extra)
    if asked.if_exists == "fail" or (asked.if_exists == "same" and not is_identical(held, asked)):
        return differs(held, f"{state} with another command or other settings.")
    return None


def id_conflict(held: Record, asked: CreateRequest) -> ApiError | None:
    """The refusal if the id is in use for another folder, purpose, mode or command."""
    ours = held.request
    if ours.cwd != asked.cwd:
        differs = "working directory"
    elif ours.purpose.action_id != asked.purpose.action_id:
        differs = "purpose"
    elif ours.purpose.action_id is not None:
        return None
    elif ours.mode is not asked.mode:
        differs = "mode"
    elif ours.command != asked.command:
        differs = "command"
    else:
        return None
    if not held.has_started:
        error = f"Terminal session is already being created with a different {differs}"
    elif differs == "working directory":
        error = "Terminal session belongs to a different working directory"
    else:
        error = f"Terminal session is already running with a different {differs}"
    message = f'The id "{held.session_id}" is in use with another {differs}. Close it, or use another id.'
    return ApiError(400, error, "SESSION_CONFLICT", message)


def differs(held: Record, conflict: str) -> ApiError:
    extra = {"sessionId": held.session_id, "runId": held.run_id, "conflict": conflict}
    message = f"{conflict} Stop it first, or use another name."
    return ApiError(409, "Terminal session is running with other settings", "RUN_DIFFERS", message, **extra)
