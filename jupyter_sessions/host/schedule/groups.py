"""A group: an action that only has needs. Its members are the services and the watches among those."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from ...wire import replies
from ...wire.states import Phase, now_ms
from .. import services
from ..core import Runtime
from ..registry import Registry
from ..runs import stopping
from ..session import Session

Summarise = Callable[[Session], replies.Session]
SPARED = "Left running"  # How the notice of a spared member begins.


def is_about_a_spared_member(notice: str) -> bool:
    return notice.startswith(SPARED)


def members(sessions: Registry, group: Session, summarise: Summarise) -> list[replies.Member] | None:
    """How each member of a group stands, by its live run or else its last. None for any other run."""
    if not group.record.is_group:
        return None
    released_at, found = group.record.members_released_at, list[replies.Member]()
    for name, runs in services.needed_by(sessions, group.record).items():
        # A group that was stopped does not come back with a later run of a member.
        runs = [each for each in runs if released_at is None or each.record.created_at <= released_at]
        if run := max(reversed(runs), key=lambda each: each.exit is None, default=None):
            word, tone = _standing(sessions, run, summarise)
            found.append(
                {"name": name, "runId": run.record.run_id, "phase": run.phase, "word": word, "tone": tone}
            )
        else:
            word = "stopped" if released_at or group.record.succeeded else "not started"
            found.append({"name": name, "runId": None, "phase": Phase.ENDED, "word": word, "tone": "quiet"})
    return found


def _standing(sessions: Registry, run: Session, summarise: Summarise) -> tuple[str, replies.Tone]:
    """Between two runs, a member stands as the last one ended. A watched job that succeeded is well."""
    record = run.record
    last = sessions.runs.get(record.rerun_of or "")
    if (
        last
        and record.is_automatic
        and run.phase is Phase.PENDING
        and (record.request.is_service or not last.record.succeeded)
    ):
        run = last
    label, failure = summarise(run)["label"], run.record.failure
    if need := sessions.runs.get(failure.extra.get("runId", "") if failure else ""):
        return f"not started ({need.name} {summarise(need)['label']['word']})", "bad"
    return label["word"], "bad" if failure else label["tone"]


def runs_of(sessions: Registry, group: Session) -> list[Session]:
    """The runs whose logs make up a group's log: its members, and the jobs that it needed."""
    if not group.record.is_group:
        return []
    current = services.needed_by(sessions, group.record)
    jobs = [run for name, run in _used_by(sessions, group).items() if name not in current]
    return [*jobs, *(run for runs in current.values() for run in runs)]


def _used_by(sessions: Registry, goal: Session) -> dict[str, Session]:
    """The runs that a goal started or shared as its needs, by name, if they are still kept."""
    found = {}
    for name, key in goal.record.schedule.steps.items() if goal.record.schedule else ():
        if run := sessions.runs.get(key):
            found[name] = sessions.shared_by(run)
    return found


def report_members(runtime: Runtime) -> None:
    """Report each change of a member as a change of its groups too."""
    sessions = runtime.sessions
    groups = {each for each in sessions.runs.values() if each.record.is_group and each.record.is_current}

    def observe(session: Session, what: str) -> None:
        if session.record.is_group:
            (groups.add if session.record.is_current else groups.discard)(session)
        elif what in ("record", "exit") and (
            session.record.request.is_service or session.record.request.watch
        ):
            for group in [each for each in groups if session in runs_of(sessions, each)]:
                if session.exit and session.record.has_started:  # It is no longer left running.
                    stale, notices = f"{SPARED}: {session.name},", group.record.notices
                    group.record.notices = tuple(each for each in notices if not each.startswith(stale))
                group.changed("record")

    sessions.observers.append(observe)


async def stop_members(runtime: Runtime, group: Session, grace: float | None = None) -> None:
    """Stop a group's members, dependants first. One that another run needs is spared, with a notice."""
    sessions, record = runtime.sessions, group.record
    if not record.is_group:
        return
    ours = {run for run in runs_of(sessions, group) if run.exit is None and _is_lasting(run)}
    spared = _spared(sessions, group, ours)
    record.members_released_at = now_ms()
    record.notices = (
        *(each for each in record.notices if not each.startswith(SPARED)),
        *(f'{SPARED}: {run.name}, which "{needer.name}" needs.' for run, needer in spared.items()),
    )
    group.changed("record")
    left = ours - spared.keys()
    while left:
        needed = {
            run
            for each in left
            for runs in services.needed_by(sessions, each.record).values()
            for run in runs
        }
        wave = (left - needed) or left
        await asyncio.gather(*(stopping.stop(runtime, run, grace) for run in wave))
        left -= wave


def _is_lasting(run: Session) -> bool:
    return run.record.request.is_service or bool(run.record.request.watch)


def _spared(sessions: Registry, group: Session, ours: set[Session]) -> dict[Session, Session]:
    """Map each member that is still needed to the live run or unstopped group that needs it."""
    found: dict[Session, Session] = {}
    rivals, inner = sessions.rivals(group.record.request), _used_by(sessions, group).values()
    for other in sessions.runs.values():
        record = other.record
        if other in ours or other in rivals or other in inner or not (record.origin or {}).get("services"):
            continue
        if other.phase not in (Phase.ENDED, Phase.STOPPING):
            needs = [run for runs in services.needed_by(sessions, record).values() for run in runs]
        elif record.is_group and record.is_current and record.succeeded and not record.members_released_at:
            ids = {run.record.session_id for run in _used_by(sessions, other).values()}
            needs = [run for run in ours if run.record.session_id in ids]
        else:
            continue
        found.update((run, other) for run in needs if run in ours)
    return found
