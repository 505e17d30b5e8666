"""Restarting a shell. The new one starts before the old one ends, so a failure changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...store.record import Mark
from ...tasks import outcome_of
from ...wire.create import RestartRequest
from ...wire.errors import ApiError, being_closed, env_unknown, holder_silent, session_not_found, stop_failed
from ...wire.fields import invalid
from ...wire.states import Mode, now_ms
from .. import lifecycle
from ..backends.link import SILENCE_SECONDS
from ..core import Runtime
from ..folders import real_folder
from ..lifecycle import Event
from ..session import Session
from . import starting


async def restart(runtime: Runtime, session: Session, asked: RestartRequest) -> None:
    record, request = session.record, session.record.request
    if request.mode is Mode.COMMAND:
        message = f'"{session.name}" is a command. Run it again instead.'
        raise ApiError(400, "Command-mode terminal sessions cannot be restarted", "NOT_A_SHELL", message)
    if asked.cwd is not None:
        asked = replace(asked, cwd=real_folder(runtime.root, asked.cwd))
        if request.purpose.action_id and asked.cwd != request.cwd:
            raise invalid("Invalid working directory", "An action's shell stays in its folder.")
    await _until_its_turn(runtime, session)
    if asked.request_id and asked.request_id == record.request_id:
        return
    if session.exit is None and session.process is None:
        raise holder_silent(session.name)
    if request.env_is_gone and (record.env_names or not request.inherit_env):
        raise env_unknown(session.name, record.env_names)
    if session.exit:
        if any(each.exit is None for each in runtime.sessions.rivals(request)):
            message = f'A new run is taking the place of "{session.name}".'
            raise ApiError(409, "Terminal session was superseded", "SUPERSEDED", message)
        starting.refuse_past_capacity(runtime)
    session.starting = task = runtime.tasks.start(_restart(runtime, session, asked))
    session.advance(Event.RESTART)
    await outcome_of(task)


async def _until_its_turn(runtime: Runtime, session: Session) -> None:
    """Wait for any restart or stop under way, then check that the session can still be restarted."""
    patience = session.record.request.grace_seconds + SILENCE_SECONDS
    while not (session.closing or lifecycle.allows(session.phase, Event.RESTART)):
        has_moved = await session.changes.until(
            lambda: lifecycle.allows(session.phase, Event.RESTART), patience
        )
        if not has_moved and session.starting is None:
            raise stop_failed(f'"{session.name}" is still {session.phase}. Try again later.')
    runtime.refuse_if_shutting_down()
    if session.closing:
        raise being_closed(session.name)
    if not session.record.listed:
        raise session_not_found(session.record.session_id)


async def _restart(runtime: Runtime, session: Session, asked: RestartRequest) -> None:
    changes = {name: value for name, value in vars(asked).items() if value is not None}
    try:
        await _replace_shell(runtime, session, changes.pop("request_id", None), changes)
    finally:
        session.starting = None
        session.advance(Event.STARTED if session.process else Event.END)


async def _replace_shell(
    runtime: Runtime, session: Session, request_id: str | None, changes: Mapping[str, Any]
) -> None:
    record = session.record
    request = replace(record.request, **changes)
    real_folder(runtime.root, request.cwd)
    backend = runtime.backend_for(record.target)
    handle = backend.new_handle()
    new = await backend.start(handle, replace(runtime.launch(record), request=request, parked=True))
    if session.turn is not None:
        await session.turn.cancel()
    # From here input goes to the new shell, which keeps it until it is resumed.
    old, session.process = session.process, new
    if old is not None:
        session.retiring = old
        try:
            await old.stop(request.grace_seconds)
        except ApiError as error:
            if "survivors" not in error.extra:  # With survivors, the old shell itself has ended.
                session.process = old
                await new.detach()  # A parked shell ends when its host lets go of it.
                raise
        finally:
            session.retiring = None
    # Save before any view hears of the restart, or the next host could give its `q` to the old exit.
    session.log.refresh()
    now, marks = now_ms(), [*record.marks, Mark(session.log.end)]
    record.request_id = request_id
    runtime.store.save(replace(record, request=request, handle=handle, started_at=now, marks=marks))
    await runtime.store.flush()
    # A resize or a change of appearance may have come meanwhile.
    record.handle, record.started_at = handle, now
    session.apply(changes)
    new.resize(record.request.cols, record.request.rows)
    session.last_input = now
    session.mark(None)
    runtime.history.add("restarted", record, "it was asked for")
    new.resume(session.ledger)
    new.listen(session)
