"""Restarting a shell. The new one starts before the old one ends, so a failure changes nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..model.create import RestartRequest
from ..model.errors import ApiError, being_closed, env_unknown, holder_silent, session_not_found
from ..model.fields import invalid
from ..model.record import Mark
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
    if session.exit is None and session.process is None:
        raise holder_silent(session.name)
    if session.lacks_env:
        raise env_unknown(session.name, session.record.env_names)
    if not session.is_live:
        creation = runtime.creation
        if session.record.session_id in creation.starting or creation.holder_of_action(request):
            message = f'A new run is taking the place of "{session.name}".'
            raise ApiError(409, "Terminal session was superseded", "SUPERSEDED", message)
        creation.refuse_past_capacity()
    session.restarts += 1
    session.changed("state")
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
            await _replace_shell(runtime, session, given)
    finally:
        session.restarts -= 1
        session.changed("state")


async def _replace_shell(runtime: Runtime, session: Session, changes: Mapping[str, Any]) -> None:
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
            if "survivors" not in error.extra:  # With those, the old shell itself has ended.
                session.process = old
                await new.detach()  # A parked shell ends when its host lets go of it.
                raise
        finally:
            session.retiring = None
    # Stored before any view hears of it. Or the next host would give the same `q` to the old shell's exit.
    session.log.refresh()
    now, marks = now_ms(), [*record.marks, Mark(session.log.end)]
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
