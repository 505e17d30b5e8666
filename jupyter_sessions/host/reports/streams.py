"""Reading a captured run's streams. A reader gets the exact bytes, or is told why it cannot."""

from __future__ import annotations

import asyncio

from ...wire.data import VALUE
from ...wire.errors import ApiError, not_captured, not_whole
from ...wire.requests import StreamQuery
from ...wire.states import Exit
from ..core import Runtime
from ..session import Session

POLL_SECONDS = 0.25  # Poll too, since a stream can grow while the log holds a line back.


def refuse_uncaptured(session: Session) -> None:
    if not session.record.request.capture:
        raise not_captured(session.name)


async def read(runtime: Runtime, session: Session, query: StreamQuery) -> tuple[bytes, bool]:
    """Return the next block of a captured stream, and whether it is the last."""
    if query.name == VALUE:
        return (block := await _value(runtime, runtime.sessions.shared_by(session), query.offset)), not block
    record, clock = session.record, asyncio.get_running_loop().time
    refuse_uncaptured(session)
    backend, deadline = runtime.backends[record.handle["backend"]], clock() + query.wait
    while True:
        exit, q, data = session.exit, session.q, b""
        size = (exit.stream_bytes or {}).get(query.name) if exit else None
        if record.has_started and query.offset != size:
            data = await backend.read_stream(record.handle, runtime.launch(record), query.name, query.offset)
        is_last = size is not None and query.offset + len(data) >= size
        if exit and not (data or is_last):
            raise not_whole(session.name, query.name, _why_it_is_short(session, exit, size))
        if data or is_last or clock() >= deadline:
            return data, is_last
        await session.until_past(q, min(POLL_SECONDS, deadline - clock()))


async def _value(runtime: Runtime, session: Session, offset: int) -> bytes:
    record = session.record
    if record.request.call_id is None or record.sweep:
        message = f'"{session.name}" is not a Python job, so it returns nothing.'
        raise ApiError(400, "Not a Python job", "NOT_A_PYTHON_JOB", message)
    backend = runtime.backends[record.handle["backend"]]
    return await backend.read_stream(record.handle, runtime.launch(record), VALUE, offset)


def _why_it_is_short(session: Session, exit: Exit, size: int | None) -> str:
    if not session.record.has_started:
        return "the run never started"
    if size is not None:
        return "the disk was full, or retention has erased it"
    return "the run was lost" if exit.stream_bytes is None else "its reader closed it"
