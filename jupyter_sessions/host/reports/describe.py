"""Sessions as the wire shows them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from ...display.status import overall_status, remarks
from ...output import reading
from ...output.rows import Line
from ...store.paths import short_path
from ...store.record import SweepState
from ...wire import replies
from ...wire.requests import ScreenQuery
from ...wire.states import Phase, ending, now_ms
from ..backends.addresses import from_here
from ..backends.base import Prompt
from ..registry import Registry
from ..session import Session

Summarise = Callable[[Session], replies.Session]

QUIET_MS = 300  # Output must pause this long before its last line is taken for a prompt.
SHORT_BYTES = 256  # Output this short is rendered inline, which is quicker than waking a thread.
BYTES_A_LINE, MIN_BUDGET, MAX_BUDGET = 1024, 256 * 1024, 16 * 1024 * 1024

MAX_HELD_FILES = 20


def summary(
    session: Session,
    link: Callable[[str], str],
    waiting_for: str | None,
    members: list[replies.Member] | None = None,
    is_watched: bool = False,
) -> replies.Session:
    """Describe a session. Users who may only read see this, so it has no command or environment."""
    record, request, exit = session.record, session.record.request, session.exit
    urls = [here for url in record.urls if (here := from_here(url, session.remote))]
    schedule = record.schedule if session.phase is Phase.PENDING else None
    facts: replies.Facts = {
        "sessionId": record.session_id,
        "runId": record.run_id,
        "name": session.name,
        "cwd": request.cwd,
        "shortCwd": short_path(request.cwd),
        "project": request.project,
        "status": "exited" if exit else "running",
        "phase": session.phase,
        "hasStarted": record.has_started,
        "waitingFor": waiting_for,
        "startsAt": (schedule.not_before or None) if schedule else None,
        "unreachable": session.is_unreachable,
        "listed": record.listed,
        "private": request.private,
        "replacedBy": session.successor.record.run_id if session.successor else None,
        "expectedExit": request.expected_exit,
        "createdAt": record.created_at,
        "startedAt": record.started_at,
        "mode": request.mode,
        "purpose": request.purpose.to_wire(),
        **ending(exit),
        "unwrittenBytes": session.unwritten_bytes,
        "cols": request.cols,
        "rows": request.rows,
        "drawnCols": session.drawn_cols,
        "tty": request.tty,
        "stdin": request.stdin,
        "capture": request.capture,
        "notices": list(record.notices),
        "code": record.code.short if record.code else None,
        "readiness": record.readiness,
        "port": record.port,
        "failures": record.failures,
        "urls": urls,
        "links": [link(url) for url in urls],
        "terminalName": record.terminal_name,
        "startedBy": request.started_by,
        "on": request.on,
        "remote": None if session.remote is None else dict(session.remote),
        "queue": record.place.queue if record.place else None,
        "continuedBy": record.continued_by,
        "sweep": _tally(record.sweep) if record.sweep else None,
        "jobOf": record.job_of,
        "members": members,
        "watched": is_watched,
        "awaitsChange": record.awaits_change,
    }
    status = overall_status(facts)
    label = replies.Label(word=status.word, tone=status.tone, detail=status.detail, remarks=remarks(facts))
    return {**facts, "label": label}


def _tally(sweep: SweepState) -> replies.Tally:
    return {
        "id": sweep.id,
        "total": sweep.total,
        "counts": dict(sweep.counts),
        "secondsLeft": sweep.seconds_left,
        "earlierMs": sweep.earlier_ms,
        "paused": sweep.paused,
        "held": list(sweep.held[:MAX_HELD_FILES]),
    }


async def details(
    session: Session, sessions: Registry, summarise: Summarise, held_by: str | None, *, measure: bool
) -> replies.Details:
    usage = await session.process.usage() if session.process and measure else None
    dropped = await asyncio.to_thread(session.log.start)
    record, exit = session.record, session.exit
    earlier = (each.record.run_id for each in sessions.before(record) if each.record.has_started)
    return {
        **summarise(session),
        "command": record.request.command,
        "actionId": record.origin["actionId"] if record.origin else None,
        "shell": record.handle.get("shell"),
        "lifetime": record.request.lifetime,
        "pid": session.process.pid if session.process else None,
        "uptimeMs": max(0, (exit.at if exit else now_ms()) - record.started_at) * record.has_started,
        "cpuSeconds": usage.cpu_seconds if usage else None,
        "memoryBytes": usage.memory_bytes if usage else None,
        "views": len(session.views),
        "busy": session.is_busy,
        "q": session.q,
        "inputQ": record.input_q,
        "hasMetrics": bool(record.request.metrics),
        "missingBytes": dropped + session.unwritten_bytes,
        "previousRunId": (record.job and record.rerun_of) or next(earlier, None),
        "heldBy": held_by,
    }


def version(session: Session) -> str:
    return f"{session.q}.{session.version}"


async def screen(session: Session, query: ScreenQuery, summarise: Summarise) -> replies.Screen:
    """The rendered tail. With `after`, it first waits for something new."""
    if query.after is not None and session.exit is None:
        known = query.after.partition(".")[2] or str(session.version)
        await session.changes.until(lambda: str(session.version) != known, query.pace)
        await session.changes.until(lambda: version(session) != query.after, max(0, query.wait - query.pace))
    extent = session.extent(session.screen_start)
    turn = session.turn if session.turn and query.turn and session.turn.id == query.turn else None
    if query.turn is not None:
        extent = session.extent(turn.start, turn.end) if turn and turn.start else session.extent(0, 0)
    # Taken before the lines are read, so that an end is never shown over output that lacks its last part.
    state, seen, now = summarise(session), version(session), now_ms()
    turn_q = session.q_of(turn.start) if turn and turn.start else None
    has_turn_ended = turn is not None and turn.end is not None
    budget = max(MIN_BUDGET, min(query.lines * BYTES_A_LINE, MAX_BUDGET))
    if extent.end - extent.start <= SHORT_BYTES and session.is_hot(extent.start):
        tail = reading.tail(extent, query.lines, budget)
    else:
        tail = await asyncio.to_thread(reading.tail, extent, query.lines, budget)
    is_quiet = now_ms() - session.last_activity >= QUIET_MS and extent.end == session.log.end
    is_asked = is_quiet or query.eager
    terminal = await session.process.prompt(closely=query.keys) if session.process and is_asked else None
    if terminal and (terminal.has_unread_keys or not (is_quiet or terminal.reading)):
        terminal = None  # What it shows may be about to change.
    return {
        "session": state,
        "version": seen,
        "now": now,
        "turnQ": turn_q,
        "turnEnded": has_turn_ended,
        "lines": [[(text, *style) for text, style in line] for line in tail.lines],
        "omittedLines": tail.omitted_lines,
        "omittedBytes": tail.omitted_bytes,
        "prompt": await _prompt(session, terminal, extent, tail.lines) if terminal else None,
        "readsKeys": terminal is not None and not terminal.line_mode,
        "waitsForKeys": terminal is not None and terminal.is_idle and await _wants_a_person(session, extent),
        "hasKeyboard": session.has_keyboard,
        "isDrawn": any(view.is_drawn for view in session.views),
    }


async def _wants_a_person(session: Session, extent: reading.Extent) -> bool:
    """Whether a program that reads keys is really waiting for a person.

    Many read keys while they work, as ssh does. So it must be full-screen, or have opened the terminal
    although its standard input is at end of file.
    """
    if not session.record.request.stdin:
        return True
    last = await asyncio.to_thread(
        extent.log.read_back, max(extent.start, extent.end - MIN_BUDGET), extent.end
    )
    return last.rfind(b"\x1b[?1049h") > last.rfind(b"\x1b[?1049l")


async def _prompt(
    session: Session, state: Prompt, extent: reading.Extent, lines: list[Line]
) -> replies.Prompt | None:
    last = await asyncio.to_thread(extent.log.read_back, max(extent.start, extent.end - 1), extent.end)
    is_open = last not in (b"", b"\n")
    text = "".join(part for part, _ in lines[-1]) if lines and is_open else ""
    is_answered = session.entered_at == extent.end  # With echo off, the question stays as the last line.
    if not is_waiting(state, text) or (is_answered and not state.reading):
        return None
    # A line editor turns echo off to draw the line itself; a password prompt leaves line mode on.
    secret = not state.echo and (state.line_mode or "pass" in text.lower())
    return {"text": text, "secret": secret, "certain": bool(state.reading), "inputs": session.inputs}


def is_waiting(state: Prompt, open_line: str) -> bool:
    """Whether the process waits for input. One that polls its terminal shows that only by how it looks."""
    if state.reading:
        return bool(open_line) or state.line_mode
    looks_like_a_question = open_line.rstrip().endswith((":", "?", ">", "]", ")", "$", "#"))
    return looks_like_a_question and (state.reading is None or not (state.line_mode and state.echo))
