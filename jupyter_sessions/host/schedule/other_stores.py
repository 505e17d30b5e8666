"""`--after` a run of another of the user's servers. We ask its host, as a client would."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace

from ...client.hosts import is_owned
from ...client.patience import patience
from ...client.transport import Endpoint
from ...store.paths import StorePaths
from ...wire import job_replies
from ...wire.errors import ApiError, SessionError
from ...wire.job_requests import Elsewhere
from ..core import Runtime
from ..runs import stopping
from ..session import Session

PASS_SECONDS = 0.5
ANSWER_SECONDS = 10  # A host that is starting adopts its runs first.


async def _ask(paths: StorePaths, name: str, project: str | None) -> job_replies.Need | None:
    """None if that host has no such run. Raises SessionError if it does not answer."""

    def ask() -> job_replies.Need:
        with patience(0, ANSWER_SECONDS):
            need: job_replies.Need = Endpoint(paths).get("host/need", name=name, project=project)
        return need

    try:
        return await asyncio.to_thread(ask)
    except ApiError as error:
        if error.code != "AFTER_NOT_FOUND":
            raise
    return None


async def ensure_host(paths: StorePaths) -> None:
    """Have a store that has lost its host adopted, so that the ends of its runs are noticed."""
    with contextlib.suppress(SessionError):
        if not await asyncio.to_thread(is_owned, paths):
            (await asyncio.to_thread(Endpoint(paths).connect)).close()


async def find(ours: StorePaths, project: str | None, names: Sequence[str]) -> dict[str, tuple[float, str]]:
    """For each name, the newest of the other stores' runs: when it was requested, and its key."""
    found: dict[str, tuple[float, str]] = {}
    stores = (
        [each for each in ours.siblings() if each != ours and (is_owned(each) or each.has_runs())]
        if names
        else []
    )
    for paths, name in itertools.product(stores, names):
        try:
            need = await _ask(paths, name, project)
        except SessionError as error:
            message = f'Another of your servers may have a run "{name[:128]}", and cannot say. {error}'
            raise ApiError(409, "Another server does not answer", "AFTER_UNKNOWN", message) from None
        if need and need["requestedAt"] > found.get(name, (0,))[0]:
            found[name] = need["requestedAt"], Elsewhere(paths.number, need["runId"], need["name"]).key
    return found


def follow(runtime: Runtime) -> None:
    """Let the runs that wait for another store's go on, or fail, once those have ended."""
    waiting: set[Session] = set()
    has_some = asyncio.Event()

    def observe(session: Session, what: str) -> None:
        if _awaited(runtime, session):
            waiting.add(session)
            has_some.set()
        else:
            waiting.discard(session)

    async def keep_asking() -> None:
        while await has_some.wait():
            for other in {other for session in waiting for other in _awaited(runtime, session)}:
                with contextlib.suppress(SessionError):  # It is asked again.
                    need = await _ask(runtime.store.paths.sibling(other.store), other.run_id, None)
                    for session in list(waiting):
                        if other in _awaited(runtime, session) and not runtime.is_shutting_down:
                            _settle(runtime, session, other, need)
            if not waiting:
                has_some.clear()
            await asyncio.sleep(PASS_SECONDS)

    for session in runtime.sessions.pending:
        observe(session, "record")
    runtime.sessions.observers.append(observe)
    runtime.tasks.start(keep_asking())


def _awaited(runtime: Runtime, session: Session) -> list[Elsewhere]:
    schedule = session.record.schedule if session in runtime.sessions.pending else None
    return list(filter(None, map(Elsewhere.parse, schedule.needs))) if schedule else []


def _settle(runtime: Runtime, session: Session, other: Elsewhere, need: job_replies.Need | None) -> None:
    schedule = session.record.schedule
    assert schedule is not None
    if need and need["isMet"]:
        session.record.schedule = replace(
            schedule, needs=tuple(key for key in schedule.needs if key != other.key)
        )
        session.changed("record")
    elif (need is None or need["isMet"] is False) and schedule.goal is None:  # A goal calls off its needs.
        how = need["outcome"] if need else "has been erased"
        message = f'"{session.name}" did not start: it needs "{other.name}", which {how}.'
        stopping.cancel(runtime, session, message, ApiError(409, "A need failed", "NEED_FAILED", message))
