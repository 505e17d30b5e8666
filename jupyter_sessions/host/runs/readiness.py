"""Whether a service is ready. Each test returns once it passes, however long that takes."""

from __future__ import annotations

import contextlib
from urllib.parse import urlsplit

from tornado.httpclient import HTTPClientError
from tornado.simple_httpclient import SimpleAsyncHTTPClient

from ...wire.errors import ApiError
from ...wire.service import Readiness, Ready
from ..backends.addresses import from_here
from ..core import Runtime
from ..session import Session
from ..terminal.waits import Searches, wait_for

FIRST_POLL, LAST_POLL = 0.02, 2  # Each pause is a tenth of the time waited so far, within these.


def watch_services(runtime: Runtime) -> None:
    """Test the readiness of every listed service, and of each that starts from now on."""

    def observe(session: Session, what: str) -> None:
        ready, is_settled = session.record.request.ready, session.record.readiness is Readiness.READY
        if what == "listed" and ready and not (session.exit or is_settled):
            runtime.tasks.start(_watch(runtime, session, ready))

    runtime.sessions.observers.append(observe)
    for session in runtime.sessions:
        observe(session, "listed")


async def _watch(runtime: Runtime, session: Session, ready: Ready) -> None:
    def set_to(state: Readiness, reason: str) -> None:
        session.record.readiness = state
        runtime.history.add(state, session.record, reason)
        session.changed("record")

    def is_queued() -> bool:
        return session.remote is not None and session.remote["state"] == "queued"

    async def time_it() -> None:
        while await session.changes.until(is_queued, ready.timeout):  # Queue time does not count.
            await session.changes.until(lambda: not is_queued())
        set_to(Readiness.LATE, f"it was not ready in {ready.timeout:g} s")

    timer = runtime.tasks.start(time_it())
    try:
        if await _passes(session, ready, runtime.searches):
            set_to(Readiness.READY, "it passed its readiness check")
    except ApiError as error:
        set_to(Readiness.LATE, error.message)
    finally:
        timer.cancel()


async def _passes(session: Session, ready: Ready, searches: Searches) -> bool:
    """Wait until every test has passed. False if the session exits first."""
    for text, regex in [(ready.text, None), (None, ready.regex)]:
        if text or regex:
            async with searches.open(text, regex) as search:
                if not await wait_for(session, search, session.screen_start):
                    return False
    port = session.record.port if ready.port == "auto" else ready.port
    url = ready.url and ready.url.replace("${PORT}", "$PORT").replace("$PORT", str(session.record.port))
    waited = 0.0
    while (port and not await _listens(session, int(port))) or (url and not await _answers(session, url)):
        pause = min(max(waited / 10, FIRST_POLL), LAST_POLL)
        waited += pause
        if await session.changes.until(lambda: session.exit, pause):
            return False
    if not session.record.urls and (port or url):
        session.record.urls.append(url or f"http://localhost:{port}/")
    return True


async def _listens(session: Session, port: int) -> bool:
    """Whether the session's own processes listen on the port. Another program does not count."""
    return session.process is not None and port in await session.process.ports()


async def _answers(session: Session, there: str) -> bool:
    url = from_here(there, session.remote)
    if url is None:
        return False
    client = SimpleAsyncHTTPClient(force_instance=True)
    with contextlib.closing(client), contextlib.suppress(OSError, ValueError, HTTPClientError):
        urlsplit(url).port  # noqa: B018 - It raises for a bad port, which tornado would only log.
        reply = await client.fetch(
            url,
            raise_error=False,
            follow_redirects=False,
            validate_cert=False,  # A development server signs its own certificate.
            request_timeout=2,
            streaming_callback=lambda chunk: None,
        )
        return reply.code < 400
    return False
