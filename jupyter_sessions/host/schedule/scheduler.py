"""What becomes of a pending run. These are functions of records, with no I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from ...store.record import Job, Record
from ...wire.errors import ApiError
from ...wire.job_requests import Elsewhere
from ...wire.service import Readiness
from ...wire.states import Phase
from ..runs.admission import Decision, Verdict, admit
from .devices import listed


@dataclass(frozen=True)
class Runs:
    find: Callable[[str], Record | None]  # By run id.
    rivals: Callable[[Record], Iterable[Record]]  # The other runs with the same id or action.


def decide(run: Record, runs: Runs, now: int) -> Decision:
    """A run that has to wait need not be asked about again until what it awaits changes."""
    schedule = run.schedule
    if run.phase is not Phase.PENDING or schedule is None or schedule.awaits_change:
        return Decision(Verdict.WAIT)
    for need in map(runs.find, (key for key in schedule.needs if not Elsewhere.parse(key))):
        if met := need is not None and is_met(need):
            return Decision(Verdict.NEED_MET, need)
        # A goal waits for every step of its plan, so it alone reports a failure, and calls off the rest.
        if met is False and schedule.goal is None:
            return Decision(Verdict.REFUSE, error=_need_failed(run.request.name, need))
    if schedule.needs or now < schedule.not_before or ahead_of(run, runs):
        return Decision(Verdict.WAIT)
    rivals = [other for other in runs.rivals(run) if other.phase is not Phase.PENDING]
    # A job takes its own turn. A run with sources reuses its rival afterwards, if that is up to date.
    goes_after = run.job or (run.request.sources and not run.request.is_service)
    if goes_after and not all(each.exit for each in rivals):
        return Decision(Verdict.WAIT)
    return admit(run.request, rivals, is_due=True, since=schedule.since)


def free_slot(
    slots: int, gpus: Sequence[str], running: Sequence[Job], claimed: Sequence[str] = ()
) -> tuple[int, str | None] | None:
    """Pick a free slot and its GPUs. The running jobs may have got theirs under earlier settings.

    `claimed` has a GPU for each daemon, or job of another server's, that takes a share of it.
    """
    if len(running) >= slots:
        return None
    taken = {job.slot for job in running}
    load = Counter([*claimed, *(gpu for job in running for gpu in listed(job.gpu))])
    each, turn = max(1, len(gpus) // slots), len(gpus) or 1
    for slot in range(slots):
        own = gpus[slot % turn * each :][:each]
        if slot not in taken and all(load[gpu] < len(range(slot % turn, slots, turn)) for gpu in own):
            return slot, ",".join(own) or None
    return None


def ahead_of(run: Record, runs: Runs) -> list[Record]:
    ids = run.schedule.waits_for_exit_of if run.schedule else ()
    return [other for other in map(runs.find, ids) if other and other.phase is not Phase.ENDED]


def is_met(need: Record) -> bool | None:
    """Whether a need is met: a job must succeed, and a service be ready. None while undecided."""
    if need.exit:
        return need.is_reused or (need.readiness is None and need.succeeded)
    if need.phase is not Phase.RUNNING:
        return None
    if need.readiness is Readiness.LATE:
        return False
    return need.readiness is Readiness.READY or (need.readiness is None and need.request.background) or None


def _need_failed(name: str | None, need: Record | None) -> ApiError:
    if need is None:
        message = f'"{name}" did not start: the record of one of its needs is gone. Run it again.'
        return ApiError(409, "A need failed", "NEED_FAILED", message)
    if error := need.failure:
        message = f'"{name}" needs "{need.request.name}", which did not start. {error.message}'
        return ApiError(error.status, error.error, error.code, message)
    message = f'"{name}" did not start: it needs "{need.request.name}", which {outcome_of_need(need)}.'
    return ApiError(409, "A need failed", "NEED_FAILED", message, runId=need.run_id)


def outcome_of_need(need: Record) -> str:
    """How a need has failed, as a phrase to follow its name."""
    how = need.exit.summary if need.exit else "was not ready in time"
    if not need.has_command and need.exit and need.exit.code:
        how = "has jobs that did not succeed"
    if need.exit and need.readiness:
        how += " before it was ready"
    return how
