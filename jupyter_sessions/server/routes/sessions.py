"""Routes that start, list, change and end sessions."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...model import requests
from ...model.create import Appearance, CreateRequest, RestartRequest
from ...model.errors import session_not_found
from ...model.fields import invalid
from ...model.states import now_ms
from ...project.project import find_root
from ...runtime import describe
from ...runtime.creation import Extras
from ...runtime.folders import real_path
from ...runtime.launch import target_of
from ...runtime.restart import restart as restart_shell
from ...runtime.turns import take_turn
from ..host import Host
from .table import Call, Reply, Routes

routes = Routes()


async def folder_filter(host: Host, cwd: str | None, within: str | None) -> Callable[[Any, Any], bool]:
    """Whether a session with this folder and project is one that was asked for."""
    root = host.runtime.root
    folder = cwd and real_path(root, cwd)
    projects = set()
    if within:
        start = real_path(root, within)
        projects = {start, real_path(root, str(await asyncio.to_thread(find_root, Path(start))))}
    return lambda its_cwd, project: folder in (None, its_cwd) and (not projects or project in projects)


@routes.add("POST create", CreateRequest)
async def create(call: Call[CreateRequest]) -> Reply:
    """Start a session, or adopt the one that is running under this id or for this action."""
    runtime, request, target = call.host.runtime, call.request, None
    if request.on:
        request = runtime.creation.normalise(request)
        with runtime.creation.preparing(request):
            target = await asyncio.to_thread(target_of, request)
    session, adopted = await runtime.create(request, Extras(target))
    return {**call.host.summary(session), "adopted": adopted}


@routes.add("GET sessions", requests.ListQuery, right="read")
async def list_sessions(call: Call[requests.ListQuery]) -> Reply:
    """The listed sessions, oldest first, without their commands."""
    wanted = await folder_filter(call.host, call.request.cwd, call.request.within)
    sessions = [
        s for s in call.host.runtime.sessions if wanted(s.record.request.cwd, s.record.request.project)
    ]
    return {"sessions": [_for_readers(call.host.summary(session)) for session in sessions]}


def _for_readers(summary: describe.Wire) -> describe.Wire:
    """A service may print its token in its URL, and the list needs only the right to read."""
    urls = {key: [re.split("[?#]", url)[0] for url in summary[key]] for key in ("urls", "links")}
    return {**summary, **urls}


@routes.add("GET sessions/{id}")
async def details(call: Call[None]) -> Reply:
    """One session, with its command, pid and use of the machine."""
    return await describe.details(call.session(unlisted=True), call.host.runtime.sessions, call.host.link)


@routes.add("POST force-kill", requests.ForceKillRequest)
async def force_kill(call: Call[requests.ForceKillRequest]) -> Reply:
    """SIGKILL one session, or all in a folder, and take them off the list."""
    runtime, key, cwd = call.host.runtime, call.request.session_id, call.request.cwd
    if key is None and cwd is None:
        raise invalid("sessionId or cwd is required", 'Say what to kill with "sessionId" or "cwd".')
    folder = None if key else real_path(runtime.root, cwd or "")
    await runtime.creation.until_prepared(key, folder)
    starting = [
        each
        for each in runtime.creation.starting.values()
        if each.record.session_id == key or each.record.request.cwd == folder
    ]
    named = runtime.sessions.find(key or "")
    sessions = [each for each in runtime.sessions if each is named or each.record.request.cwd == folder]
    if key and not (starting or sessions):
        raise session_not_found(key)
    for each in starting:
        each.closed = True
    await asyncio.gather(*(runtime.close(session, "it was force-killed", "KILLED") for session in sessions))
    ids = sorted(
        {each.record.session_id for each in sessions} | {each.record.session_id for each in starting}
    )
    return {"success": True, "killedCount": len(ids), "killedSessionIds": ids}


@routes.add("POST touch", requests.TouchRequest)
async def touch(call: Call[requests.TouchRequest]) -> Reply:
    """Count as activity of these sessions, for `idle_timeout`."""
    sessions = set(filter(None, map(call.host.runtime.sessions.find, call.request.session_ids)))
    for session in sessions:
        session.last_activity = now_ms()
    return {"touched": len(sessions)}


@routes.add("POST {id}/input", requests.InputRequest, patient=True)
async def send_input(call: Call[requests.InputRequest]) -> Reply:
    """Type. It answers once the process has room for it all. `q` is from just before the input."""
    session, request = call.session(), call.request
    q = session.q
    ack = await session.write(request.input, request.client_id, request.seq)
    if ack.error is None and not ack.duplicate:
        session.input_q = q
    reply = {"delivered": ack.error is None, "duplicate": ack.duplicate, "last": ack.last, "q": q}
    return {**reply, "reason": ack.error} if ack.error else reply


@routes.add("POST {id}/exec", requests.ExecRequest)
async def execute(call: Call[requests.ExecRequest]) -> Reply:
    """Take one turn in a bash, zsh or fish session."""
    runtime = call.host.runtime
    return await take_turn(call.session(), call.request, runtime.store.paths.local, runtime.tasks)


@routes.add("POST {id}/interrupt", requests.InterruptRequest)
async def interrupt(call: Call[requests.InterruptRequest]) -> Reply:
    """Send SIGINT to each job of the turn that is under way, until it ends or the grace is over."""
    turn = call.session().turn
    if turn is None or turn.is_over or call.request.turn_id not in (None, turn.id):
        return {"interrupted": False, "ended": False}
    await turn.interrupt()
    return {"interrupted": True, "ended": turn.is_over}


@routes.add("POST {id}/resize", requests.ResizeRequest)
async def resize(call: Call[requests.ResizeRequest]) -> Reply:
    """Set the terminal's size."""
    session = call.session()
    session.resize(call.request.cols, call.request.rows)
    return {"success": True, "cols": session.record.request.cols, "rows": session.record.request.rows}


@routes.add("POST {id}/appearance", Appearance)
async def appearance(call: Call[Appearance]) -> Reply:
    """Set the colours with which the host answers queries. A field that is left out stays."""
    call.session().update(**{name: value for name, value in vars(call.request).items() if value is not None})
    return {"success": True}


@routes.add("POST {id}/stop", requests.StopRequest)
async def stop(call: Call[requests.StopRequest]) -> Reply:
    """End the process tree, and keep the session and its output."""
    session = call.session(unlisted=True)
    await call.host.runtime.stop(session, call.request.grace)
    return {"success": True, **call.host.summary(session)}


@routes.add("POST {id}/restart", RestartRequest)
async def restart(call: Call[RestartRequest]) -> Reply:
    """Put a new shell under the same ids."""
    session = call.session()
    await restart_shell(call.host.runtime, session, call.request)
    return call.host.summary(session)


@routes.add("POST {id}/rerun", requests.RerunRequest)
async def rerun(call: Call[requests.RerunRequest]) -> Reply:
    """Stop a command if it is running, and start a new run of it with the same settings."""
    last = call.session(unlisted=True)
    session, adopted = await call.host.services.run_again(last, reread=call.request.reread)
    return {**call.host.summary(session), "adopted": adopted}


@routes.add("DELETE {id}", requests.DeleteQuery)
async def delete(call: Call[requests.DeleteQuery]) -> Reply:
    """Stop it, evict its views and take it off the list."""
    runtime, purge = call.host.runtime, call.request.purge
    await runtime.creation.until_prepared(call.id)
    session = runtime.sessions.find(call.id, unlisted=purge)
    if starting := runtime.creation.starting.get(call.id):
        starting.closed = True
    elif session is None:
        raise session_not_found(call.id)
    if session is not None:
        await runtime.close(session, "it was asked for")
        if purge:
            runtime.sessions.erase(session)
    await runtime.store.flush()
    return {"success": True}
