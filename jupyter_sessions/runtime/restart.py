"""Restarting a shell. The new one starts before the old one ends, so a failure changes nothing."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..model.create import CreateRequest, RestartRequest
from ..model.errors import ApiError, being_closed, session_not_found
from ..model.fields import invalid
from ..model.states import Mode, now_ms
from .folders import real_folder
from .session import Session

if TYPE_CHECKING:
    from .core import Runtime


async def restart(runtime: Runtime, session: Session, changes: RestartRequest) -> None:
    request = session.record.request
    if request.mode is Mode.COMMAND:
        message = f'"{session.name}" is a command. Run it again instead.'
        raise ApiError(400, "Command-mode terminal sessions cannot be restarted", "NOT_A_SHELL", message)
    if changes.cwd is not None:
        changes = replace(changes, cwd=real_folder(runtime.root, changes.cwd))
        if request.purpose.action_id and changes.cwd != request.cwd:
            raise invalid("Invalid working directory", "An action's shell stays in its folder.")
    _refuse_if_leaving(runtime, session)
    if not session.is_live:
        if session.record.session_id in runtime.creation.starting or runtime.creation.holder_of_action(
            request
        ):
            message = f'A new run is taking the place of "{session.name}".'
            raise ApiError(409, "Terminal session was superseded", "SUPERSEDED", message)
        runtime.creation.refuse_past_capacity()
    session.restarts += 1
    await runtime.tasks.finish(_in_its_turn(runtime, session, changes))


def _refuse_if_leaving(runtime: Runtime, session: Session) -> None:
    runtime.refuse_if_shutting_down()
    if session.closing:
        raise being_closed(session.name)
    if not session.record.listed:
        raise session_not_found(session.record.session_id)


async def _in_its_turn(runtime: Runtime, session: Session, changes: RestartRequest) -> None:
    try:
        async with session.transition:
            _refuse_if_leaving(runtime, session)
            given = {name: value for name, value in vars(changes).items() if value is not None}
            await _replace_shell(runtime, session, replace(session.record.request, **given))
    finally:
        session.restarts -= 1
        session.changed("state")


async def _replace_shell(runtime: Runtime, session: Session, request: CreateRequest) -> None:
    record = session.record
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
        except ApiError:
            session.process = old
            await new.detach()  # A parked shell ends when its host lets go of it.
            raise
        finally:
            session.retiring = None
    record.request, record.handle, record.started_at = request, handle, now_ms()
    session.last_input = record.started_at
    session.mark(None)
    runtime.history.add("restarted", record, "it was asked for")
    await runtime.store.flush()
    new.resume(session.ledger)
    new.listen(session)
