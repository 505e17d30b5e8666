"""Routes about the host as a whole."""

from __future__ import annotations

import asyncio
import itertools
import os
import sys

from ....wire import replies, requests
from ....wire.errors import ApiError
from ....wire.version import PROTOCOL, RELEASE
from ...backends import shells
from .folder_filter import folder_filter
from .table import Call, Routes

routes = Routes()


@routes.add("GET shells")
async def list_shells(call: Call[None]) -> list[replies.Shell]:
    """The shells that this host can start."""
    return await asyncio.to_thread(shells.available)


@routes.add("GET history", requests.HistoryQuery)
async def history(call: Call[requests.HistoryQuery]) -> replies.History:
    """Lifecycle events, newest first."""
    query = call.request
    wanted = await folder_filter(call.host, query.cwd, query.within)
    events = (
        event
        for event in call.host.runtime.history.newest_first()
        if wanted.accepts(event.get("cwd"), event.get("project"))
        and query.action_id in (None, event.get("actionId"))
        and query.session_id in (None, event.get("sessionId"), event.get("runId"))
    )
    return {"events": list(itertools.islice(events, query.limit))}


@routes.add("GET host")
async def about(call: Call[None]) -> replies.Host:
    """The host's kind, version and store, and any problems with the store."""
    runtime = call.host.runtime
    fault = await call.host.repair() or await runtime.store.why_unwritable()
    return {
        "kind": "standalone" if call.host.hand_over else "server",
        "version": RELEASE,
        "protocol": PROTOCOL,
        "pid": os.getpid(),
        "python": sys.executable,
        "backend": runtime.settings.backend,
        "root": str(runtime.root),
        "store": str(runtime.store.paths.data),
        "socket": str(runtime.store.paths.socket),
        "problems": [*runtime.store.problems, *filter(None, [fault])],
    }


@routes.add("POST host/hand-over")
async def hand_over(call: Call[None]) -> replies.Done:
    """Ask the standalone host to give its store up to a Jupyter server. A server refuses."""
    runtime = call.host.runtime
    would_end = not all(map(runtime.is_durable, runtime.sessions.active))
    if call.host.hand_over is None or would_end:
        raise ApiError(409, "Store is in use", "STORE_IN_USE", "This host keeps its store.")
    call.host.hand_over()
    return {"success": True}
