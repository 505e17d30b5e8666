"""Routes that read a session's output."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace

from ....display import status
from ....display.cell import run_output
from ....display.options import DisplayOptions
from ....output import reading
from ....output.notices import dropped_notice, unwritten_notice
from ....wire import replies, requests
from ....wire.fields import invalid
from ....wire.limits import MAX_HISTORY_LINES
from ....wire.states import ending
from ... import rules
from ...reports import describe
from ...reports.merged import merge
from ...terminal import snapshots
from ...terminal.views import warm_up
from ...terminal.waits import wait_for, wait_for_screen
from ..host import Host
from .table import Call, Download, Routes

routes = Routes()


@routes.add("GET {id}/output", requests.OutputQuery, cancellable=True)
async def output(call: Call[requests.OutputQuery]) -> Download:
    """The log, streamed. X-Dropped-Bytes is how much of its beginning the cap has dropped."""
    session, query = call.session(unlisted=True), call.request
    name = rules.terminal_name(session.name, session.record.run_id)
    attachment = {"Content-Disposition": f'attachment; filename="{name}.log"'}
    if query.format == "text" and not session.record.has_command:
        merged = await _merged(call.host, requests.LogsRequest((session.record.run_id,), query.lines))
        return replace(merged, headers={**merged.headers, **attachment, "X-Dropped-Bytes": "0", "X-Q": "0"})
    q = session.q if query.until is None else min(query.until, session.q)
    extent = session.extent(session.offset_of(min(query.since or 0, q)), session.offset_of(q))
    is_text = query.format == "text"
    lost = session.exit.lost_bytes if session.exit and q == session.q else 0

    def chunks() -> Iterator[bytes]:
        for chunk in _text(extent, query.lines) if is_text else _raw(extent, query.lines):
            # Fail if the run has been erased, or the rest of its log would look as if the cap had cut it.
            call.host.runtime.sessions.get(session.record.run_id, unlisted=True)
            yield chunk
        if lost:
            yield (f"{unwritten_notice(lost)}\n" if is_text else f"\r\n{unwritten_notice(lost)}\r\n").encode()

    return Download(
        chunks(),
        {
            "Content-Type": "text/plain; charset=utf-8" if is_text else "application/octet-stream",
            **attachment,
            "X-Dropped-Bytes": str(await asyncio.to_thread(session.log.start)),
            "X-Q": str(q),
        },
    )


@routes.add("POST host/logs", requests.LogsRequest, cancellable=True)
async def merged_logs(call: Call[requests.LogsRequest]) -> Download:
    """Several logs as one text, by time. X-Cursor is JSON: the next `since` and `offsets`, and `ended`."""
    return await _merged(call.host, call.request)


async def _merged(host: Host, asked: requests.LogsRequest) -> Download:
    found = merge(host.runtime, host.sweeps, asked)
    parts, offsets = await asyncio.to_thread(found.parts)
    cursor = json.dumps({"since": found.at, "offsets": offsets, "ended": found.has_ended})
    return Download(found.text(parts), {"Content-Type": "text/plain; charset=utf-8", "X-Cursor": cursor})


def _text(extent: reading.Extent, lines: int | None) -> Iterator[bytes]:
    return map(str.encode, reading.as_text(extent) if lines is None else reading.last_lines(extent, lines))


def _raw(extent: reading.Extent, lines: int | None) -> Iterator[bytes]:
    start = extent.start if lines is None else reading.start_of_last_lines(extent, lines)
    for block in reading.blocks(extent.log, start, extent.end):
        yield f"{dropped_notice(block)}\r\n".encode() if isinstance(block, int) else block


@routes.add("GET {id}/read", requests.ReadQuery, cancellable=True)
async def read(call: Call[requests.ReadQuery]) -> replies.Read:
    """The next part of the log as plain text, up to `q`. `lastQ` is the log's current end."""
    session, query = call.session(unlisted=True), call.request
    await session.changes.until(lambda: session.q > query.since or session.exit, query.wait)
    last_q, log_end, exit = session.q, session.log.end, session.exit
    if query.since >= last_q:
        return {"text": "", "q": query.since, "lastQ": last_q, "ended": exit is not None}
    start = session.offset_of(query.since)
    extent = session.extent(start, min(log_end, start + query.limit))
    extent = replace(extent, is_final=exit is not None and extent.end == log_end)
    if extent.end < log_end:
        extent = await asyncio.to_thread(reading.up_to_a_line_end, extent)
    text, end = await asyncio.to_thread(reading.as_plain, extent)
    call.host.runtime.sessions.get(session.record.run_id, unlisted=True)  # It may have been erased meanwhile.
    q = last_q if end == log_end else max(query.since, session.q_of(end))
    has_ended = exit is not None and end == log_end
    if exit and has_ended and exit.lost_bytes:
        text += "\n" * (not text.endswith("\n")) + unwritten_notice(exit.lost_bytes) + "\n"
    return {"text": text, "q": q, "lastQ": max(q, last_q), "ended": has_ended}


@routes.add("GET {id}/screen", requests.ScreenQuery, cancellable=True)
async def screen(call: Call[requests.ScreenQuery]) -> replies.Screen:
    """The last lines as a terminal would show them, with colours, optionally after waiting for a change."""
    return await describe.screen(call.session(unlisted=True), call.request, call.host.summary)


@routes.add("GET {id}/visible", cancellable=True)
async def visible(call: Call[None]) -> replies.Visible:
    """The terminal's screen as text, one line per row."""
    session = call.session(unlisted=True)
    text, q = await session.screens.text(lambda: session.q)
    return {"text": text, "q": q}


@routes.add("GET {id}/snapshot", requests.SnapshotQuery, cancellable=True)
async def snapshot(call: Call[requests.SnapshotQuery]) -> replies.Snapshot:
    """The snapshot that a new view would get, even of a run that has left the list."""
    session, limit = call.session(unlisted=True), call.request.history_bytes
    await warm_up(session, None)
    made = snapshots.from_raw_output(session, limit) or await snapshots.emulated(
        session, limit, MAX_HISTORY_LINES
    )
    return {"history": made.history.text, "modes": made.history.modes, "truncated": made.history.is_cut}


@routes.add("GET {id}/display", requests.DisplayQuery, cancellable=True)
async def display(call: Call[requests.DisplayQuery]) -> replies.Display:
    """The status line and the last lines, as a cell saves them."""
    options = DisplayOptions(tail=call.request.tail)
    query = requests.ScreenQuery(lines=options.lines)
    shown = await describe.screen(call.session(unlisted=True), query, call.host.summary)
    data = await asyncio.to_thread(run_output, shown, options)
    return {"data": data, "finished": status.is_finished(shown["session"])}


@routes.add("POST {id}/wait", requests.WaitRequest, cancellable=True)
async def wait(call: Call[requests.WaitRequest]) -> replies.Waited:
    """Wait for text or a regular expression, or with neither, for the exit."""
    session, request = call.session(unlisted=True), call.request
    if request.text is not None and request.regex is not None:
        raise invalid("Invalid wait", 'Give "text" or "regex", not both.')
    found = None
    if request.text is None and request.regex is None:
        await session.changes.until(lambda: session.exit, request.timeout)
    else:
        start = session.screen_start if request.since is None else session.offset_of(request.since)
        async with call.host.runtime.searches.open(request.text, request.regex) as search:
            if request.screen:
                found = await wait_for_screen(session, search, request.timeout)
            else:
                found = await wait_for(session, search, start, request.timeout)
    exit = session.exit
    return {
        "matched": found is not None,
        "match": found.text if found else None,
        "exited": exit is not None,
        **ending(exit),
        "timedOut": found is None and exit is None,
        "q": found.q if found else session.q,
    }
