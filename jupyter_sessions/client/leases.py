"""Leases, which keep an unattended kernel's sessions running for as long as this process lives."""

from __future__ import annotations

import contextlib
import queue
import threading
import time

from ..wire.errors import SessionError
from ..wire.replies import Wire
from .transport import Endpoint

CHECK_SECONDS = 0.5  # A new session has 5 s to get its lease.

_requests: dict[Endpoint, queue.SimpleQueue[Wire]] = {}
_lock = threading.Lock()
_session_ids: set[str] = set()


def holds(session: Wire) -> bool:
    return session["sessionId"] in _session_ids


def hold(endpoint: Endpoint, session: Wire) -> None:
    """Lease this run and any that replace it, as when a failed service is restarted."""
    _session_ids.add(session["sessionId"])
    with _lock:
        if endpoint not in _requests:
            wanted = _requests.setdefault(endpoint, queue.SimpleQueue())
            threading.Thread(
                target=_keep, args=(endpoint, wanted), name="session-leases", daemon=True
            ).start()
        _requests[endpoint].put(session)


def _keep(endpoint: Endpoint, wanted: queue.SimpleQueue[Wire]) -> None:
    held: set[str] = set()
    running: dict[str, Wire] = {}  # By run id. A run may be replaced before we are told to hold it.
    try:
        # A run that is over in a moment should not pay for this import, nor for a WebSocket.
        time.sleep(CHECK_SECONDS)
        from .stream import Stream

        with Stream(endpoint, subscribe=True) as stream, contextlib.suppress(SessionError):
            while True:
                frame = stream.receive(CHECK_SECONDS) or {}
                seen = [frame["session"]] if "session" in frame else frame.get("sessions", [])
                for session in seen:
                    if session["status"] == "running":
                        running[session["runId"]] = session
                    else:
                        running.pop(session["runId"], None)
                asked = [wanted.get() for _ in range(wanted.qsize())]
                for session in [*asked, *running.values()] if asked else seen:
                    key = session["runId"]
                    if key not in held and session["listed"] and holds(session):
                        held.add(key)
                        stream.attach(key, lease=True, readOnly=True, output=False)
                if frame.get("fatal"):
                    held.discard(frame["s"])
    finally:
        with _lock:
            del _requests[endpoint]
