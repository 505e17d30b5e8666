"""Routes for exact data: a run's whole input, and a captured run's streams."""

from __future__ import annotations

import asyncio

from ....wire import replies, requests
from ....wire.data import END_OF_INPUT, as_input
from ....wire.fields import invalid
from ...reports import streams
from .sessions import type_into
from .table import Call, Download, Routes

routes = Routes()


@routes.add("PUT host/inputs/{id}", requests.UploadQuery)
async def upload(call: Call[requests.UploadQuery]) -> replies.Done:
    """Store a block of an upload, for use as a run's `inputId`."""
    await asyncio.to_thread(call.host.runtime.inputs.write, call.id, call.request.offset, call.body)
    return {"success": True}


@routes.add("PUT {id}/stdin", requests.DataQuery, cancellable=True)
async def feed(call: Call[requests.DataQuery]) -> replies.Typed:
    """Write the body to a captured run's standard input, or close it. The reply is that of `input`."""
    streams.refuse_uncaptured(session := call.session())
    if call.request.end and call.body:
        raise invalid("Invalid terminal input", 'Send the last bytes first, and then "end" with none.')
    if call.body and not (session.record.request.echo or session.record.request.piped_input):
        session.update(piped_input=True)
    return await type_into(call, END_OF_INPUT if call.request.end else as_input(call.body))


@routes.add("GET {id}/stream", requests.StreamQuery, cancellable=True)
async def stream(call: Call[requests.StreamQuery]) -> Download:
    """A block of a captured stream. X-Last is 1 if the stream ends with it."""
    data, is_last = await streams.read(call.host.runtime, call.session(unlisted=True), call.request)
    headers = {"Content-Type": "application/octet-stream", "Content-Length": str(len(data))}
    return Download(iter([data]), {**headers, "X-Last": str(int(is_last))})


@routes.add("POST {id}/consumed", requests.ConsumedRequest)
async def consumed(call: Call[requests.ConsumedRequest]) -> replies.Done:
    """Tell a run that has a `readerPid` how far its reader has got."""
    request = call.request
    if process := call.session(unlisted=True).process:
        process.note_consumed(request.name, request.offset, close=request.close)
    return {"success": True}
