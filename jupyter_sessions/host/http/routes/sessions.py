"""Routes that start, list, change and end sessions."""

from __future__ import annotations

import re

from ....output import echoes, keys
from ....wire import job_replies, replies, requests
from ....wire.create import Appearance, CreateRequest, RestartRequest
from ....wire.errors import ApiError, session_not_found
from ....wire.fields import invalid
from ....wire.states import Phase, now_ms
from ... import metrics
from ...folders import real_path
from ...reports import describe
from ...reports.info import info
from ...runs import joining, stopping
from ...runs.restart import restart as restart_shell
from ...schedule import groups
from ...terminal.turns import take_turn
from ...upkeep import purging
from .folder_filter import folder_filter
from .table import Call, Routes

routes = Routes()

MAX_LINE_BYTES = 4095  # Linux's, for a terminal in line mode.


@routes.add("POST create", CreateRequest)
async def create(call: Call[CreateRequest]) -> replies.Created:
    """Start a session, or adopt the one that is running under this id or for this action."""
    request = call.request
    await metrics.check(call.host.runtime.searches, request.metrics)
    with call.host.using_input(request.upload_id):
        session, adopted = await call.host.creation.create(request)
    differs = joining.differing(request, session.record) if adopted else []
    return {**call.host.summary(session), "adopted": adopted, "differs": differs}


@routes.add("GET sessions", requests.SessionsQuery, right="read")
async def list_sessions(call: Call[requests.SessionsQuery]) -> replies.Sessions:
    """The listed sessions, oldest first, without their commands. `hidden` counts those over the limit."""
    query, name, sessions = call.request, call.request.name, call.host.runtime.sessions
    wanted = await folder_filter(call.host, query.cwd, query.within)
    if name is None:  # A sweep's jobs are left out, unless they are active.
        here = filter(wanted.has, sessions.current())
        found = [each for each in here if not each.record.job_of or each in sessions.active]
        shown = [each for each in found if each.record.listed]
        shelved = call.host.runtime.store.results.count_hidden(wanted.folder, wanted.projects)
        hidden = shelved + len(found) - len(shown)
    else:
        found = await sessions.matching(name, wanted.projects, hidden=True, failed=query.for_failures)
        shown, hidden = [each for each in found if each.record.is_current and wanted.has(each)], 0
        shown += await call.host.sweeps.jobs_named(name, wanted.has)
    return {"sessions": [_for_readers(call.host.summary(each)) for each in shown], "hidden": hidden}


def _for_readers(summary: replies.Session) -> replies.Session:
    """Strip the queries from URLs: they may hold a token, and the list needs only the right to read."""
    urls, links = ([re.split("[?#]", url)[0] for url in each] for each in (summary["urls"], summary["links"]))
    return {**summary, "urls": urls, "links": links}


@routes.add("GET sessions/{id}", requests.DetailsQuery)
async def details(call: Call[requests.DetailsQuery]) -> replies.Details:
    """One session, with its command, pid and use of the machine."""
    session, host = call.session(unlisted=True), call.host
    held_by, measure = host.sweeps.holding_up(session), call.request.usage
    return await describe.details(session, host.runtime.sessions, host.summary, held_by, measure=measure)


@routes.add("GET {id}/info", cancellable=True)
async def get_info(call: Call[None]) -> job_replies.Info:
    """What exactly produced a run: its command, commit, use of the machine, parameters and attempts."""
    return await info(call.host.runtime, call.host.sweeps, call.session(unlisted=True))


@routes.add("POST force-kill", requests.ForceKillRequest)
async def force_kill(call: Call[requests.ForceKillRequest]) -> replies.Killed:
    """SIGKILL one session, or all in a folder, and take them off the list."""
    runtime, key, cwd = call.host.runtime, call.request.session_id, call.request.cwd
    if key is None and cwd is None:
        raise invalid("sessionId or cwd is required", 'Say what to kill with "sessionId" or "cwd".')
    folder = None if key else real_path(runtime.root, cwd or "")
    await call.host.creation.until_prepared(key, folder)
    everything = runtime.sessions.current()
    sessions = (
        runtime.sessions.current_with_id(key)
        if key
        else [s for s in everything if s.record.request.cwd == folder]
    )
    if key and not sessions:
        raise session_not_found(key)
    await stopping.close_all(runtime, sessions, "it was force-killed", "KILLED")
    ids = sorted({each.record.session_id for each in sessions})
    return {"success": True, "killedCount": len(ids), "killedSessionIds": ids}


@routes.add("POST touch", requests.TouchRequest)
async def touch(call: Call[requests.TouchRequest]) -> replies.Touched:
    """Mark these sessions as active, for `idle_timeout`."""
    sessions = set(filter(None, map(call.host.runtime.sessions.find, call.request.session_ids)))
    for session in sessions:
        session.last_activity = now_ms()
    return {"touched": len(sessions)}


@routes.add("POST {id}/input", requests.InputRequest, cancellable=True)
async def send_input(call: Call[requests.InputRequest]) -> replies.Typed:
    """Type text, and return once the process has room for it all. `q` is from just before the input."""
    return await type_into(call, call.request.input)


@routes.add("POST {id}/keys", requests.KeysRequest, cancellable=True)
async def press_keys(call: Call[requests.KeysRequest]) -> replies.Typed:
    """Type named keys, in the encoding that the program has asked for. The reply is that of `input`."""
    session = call.session()
    has_tty = session.record.request.tty
    modes = await session.screens.key_modes() if has_tty else keys.KeyModes()
    text = "".join(keys.encode(key, modes) for key in call.request.keys)
    return await type_into(call, text if has_tty else text.replace("\r", "\n"))


async def type_into(
    call: Call[requests.InputRequest] | Call[requests.KeysRequest] | Call[requests.DataQuery], text: str
) -> replies.Typed:
    session, request = call.session(), call.request
    record = session.record
    if record.request.tty and (record.target or {}).get("slurm") is not None:
        _refuse_long_lines(text)
    # A target's terminal is not asked, since later input could overtake this meanwhile.
    terminal = await session.process.prompt() if session.process and not session.remote else None
    reads_lines = terminal is not None and terminal.line_mode
    is_hidden = terminal is not None and reads_lines and not terminal.echo
    q, writing = session.q, session.write(text, request.client_id, request.seq)
    if may_echo := record.request.tty and not (is_hidden or writing.done()):
        is_awaited = terminal is not None and reads_lines and terminal.reading
        session.sent = echoes.remember(session.sent, session.log.end, text, is_typed_ahead=not is_awaited)
    ack = await writing
    if ack.error is None and not ack.duplicate and not isinstance(request, requests.DataQuery):
        record.input_q, record.may_echo = q, may_echo
        session.changed("record")
    if ack.error is not None and request.seq is not None:
        call.host.runtime.refuse_if_shutting_down()  # The next host can tell whether it has arrived.
    reply: replies.Typed = {
        "delivered": ack.error is None,
        "duplicate": ack.duplicate,
        "last": ack.last,
        "q": q,
    }
    return {**reply, "reason": ack.error} if ack.error else reply


def _refuse_long_lines(text: str) -> None:
    """A node's terminal may drop the rest of a long line, and we cannot see its mode to prevent that."""
    if any(len(line) > MAX_LINE_BYTES for line in text.encode(errors="replace").splitlines()):
        message = f"Under Slurm, a typed line may be {MAX_LINE_BYTES:,} bytes. Use a file, or --no-tty."
        raise ApiError(400, "Invalid terminal input", "BAD_INPUT", message)


@routes.add("POST {id}/exec", requests.ExecRequest)
async def execute(call: Call[requests.ExecRequest]) -> replies.Turn:
    """Take one turn in a bash, zsh or fish session."""
    runtime = call.host.runtime
    return await take_turn(call.session(), call.request, runtime.store.paths.local, runtime.tasks)


@routes.add("POST {id}/interrupt", requests.InterruptRequest)
async def interrupt(call: Call[requests.InterruptRequest]) -> replies.Interrupted:
    """Send SIGINT to each job of the turn that is under way, until it ends or the grace is over."""
    turn = call.session().turn
    if turn is None or turn.task.done() or call.request.turn_id not in (None, turn.id):
        return {"interrupted": False, "ended": False}
    await turn.interrupt()
    return {"interrupted": True, "ended": turn.task.done()}


@routes.add("POST {id}/resize", requests.ResizeRequest)
async def resize(call: Call[requests.ResizeRequest]) -> replies.Resized:
    """Set the terminal's size."""
    session = call.session()
    session.resize(call.request.cols, call.request.rows)
    return {"success": True, "cols": session.record.request.cols, "rows": session.record.request.rows}


@routes.add("POST {id}/appearance", Appearance)
async def appearance(call: Call[Appearance]) -> replies.Done:
    """Set the colours with which the host answers queries. A field that is left out stays."""
    call.session().update(**{name: value for name, value in vars(call.request).items() if value is not None})
    return {"success": True}


@routes.add("POST {id}/stop", requests.StopRequest)
async def stop(call: Call[requests.StopRequest]) -> replies.Stopped:
    """End the process tree, and keep the session and its output."""
    session = call.session(unlisted=True)
    if call.request.only_pending and session.phase is not Phase.PENDING:
        return {"success": False, **call.host.summary(session)}
    await stopping.stop(call.host.runtime, session, call.request.grace)
    await groups.stop_members(call.host.runtime, session, call.request.grace)
    if call.request.daemons:
        await stopping.stop_daemons(call.host.runtime, session, call.request.grace)
    await call.host.runtime.store.flush()  # Or after a crash, the next host could start what was stopped.
    return {"success": True, **call.host.summary(session)}


@routes.add("POST {id}/restart", RestartRequest)
async def restart(call: Call[RestartRequest]) -> replies.Session:
    """Replace a shell with a new one under the same ids."""
    session = call.session()
    await restart_shell(call.host.runtime, session, call.request)
    return call.host.summary(session)


@routes.add("POST {id}/rerun", requests.RerunRequest)
async def rerun(call: Call[requests.RerunRequest]) -> replies.Created:
    """Stop a command if it is running, and start a new run of it."""
    last = call.session(unlisted=True)
    session, adopted = await call.host.reruns.rerun(last, call.request)
    await call.host.handing.until_handed_over(session)
    return {**call.host.summary(session), "adopted": adopted, "differs": []}


@routes.add("DELETE {id}", requests.DeleteQuery)
async def delete(call: Call[requests.DeleteQuery]) -> replies.Done:
    """Stop a session, evict its views and take it off the list."""
    runtime, purge = call.host.runtime, call.request.purge
    await call.host.creation.until_prepared(call.id)
    sessions = runtime.sessions.current_with_id(call.id)
    if not sessions:
        sessions = [call.session(unlisted=purge)]  # One that has been closed can still be purged.
    await stopping.close_all(runtime, sessions, "it was asked for")
    if purge:
        await purging.purge(runtime, call.host.sweeps, sessions)
    await runtime.store.flush()
    return {"success": True}


@routes.add("POST host/purge", requests.PurgeRequest)
async def purge_earlier(call: Call[requests.PurgeRequest]) -> job_replies.Purged:
    """Erase a name's closed and superseded runs in a project, or the ended attempts of a sweep's job."""
    host, wanted = call.host, await folder_filter(call.host, None, call.request.within)
    names = await purging.purge_earlier(host.runtime, host.sweeps, call.request.name, wanted.accepts)
    await host.runtime.store.flush()
    return {"names": names}
