"""Which pending run is next, and what becomes of it. These are functions of records, with no I/O."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ...store.record import Job, Record
from ...wire.errors import ApiError
from ...wire.job_requests import Elsewhere
from ...wire.service import Readiness
from ...wire.states import Phase
from ..runs.admission import Index, Verdict, admit
from .devices import listed


class Move(Enum):
    START = auto()
    QUEUE = auto()  # The run waits only for a slot.
    JOIN = auto()  # Share `other`, which has the same id or action.
    REFUSE = auto()
    NEED_MET = auto()  # `other` is the need. Recorded at once, since a service may not stay ready.
    NEED_FAILED = auto()


@dataclass(frozen=True)
class Decision:
    run: Record
    move: Move
    other: Record | None = None
    error: ApiError | None = None


@dataclass(frozen=True)
class Runs:
    find: Callable[[str], Record | None]  # By run id.
    rivals: Callable[[Record], Iterable[Record]]  # The other runs with the same id or action.


def next_to_start(candidates: Iterable[Record], runs: Runs, now: int) -> Decision | None:
    """Decide the first candidate that can move. One that cannot is stuck until what it awaits changes."""
    return next(filter(None, (_decide(run, runs, now) for run in candidates)), None)


def _decide(run: Record, runs: Runs, now: int) -> Decision | None:
    schedule = run.schedule
    if run.phase is not Phase.PENDING or schedule is None or schedule.awaits_change:
        return None
    for need in map(runs.find, (key for key in schedule.needs if not Elsewhere.parse(key))):
        met = need is not None and is_met(need)
        # A goal waits for every step of its plan, so it alone reports a failure, and calls off the rest.
        if met or (met is False and schedule.goal is None):
            return Decision(run, Move.NEED_MET if met else Move.NEED_FAILED, need)
    if schedule.needs or now < schedule.not_before or ahead_of(run, runs):
        return None
    rivals = [other for other in runs.rivals(run) if other.phase is not Phase.PENDING]
    # A job takes its own turn. A run with sources reuses its rival afterwards, if that is up to date.
    if (run.job or (run.request.sources and not run.request.is_service)) and not all(
        each.exit for each in rivals
    ):
        return None
    admission = admit(run.request, Index(rivals), is_due=True, since=schedule.since)
    if admission.verdict is Verdict.START:
        return Decision(run, Move.QUEUE if run.job else Move.START)
    if admission.verdict is Verdict.WAIT:
        return None
    return Decision(run, Move.REFUSE if admission.error else Move.JOIN, admission.run, admission.error)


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
