"""A host's shutdown: what it stops, and what it leaves for the next host."""

from __future__ import annotations

import asyncio
import signal

from ...wire.states import Mode
from .. import rules
from ..backends.ssh.protocol import is_far_id
from ..core import Runtime
from ..runs import stopping
from ..session import Session

HANG_UPS, HANG_UP_SECONDS = 3, 1  # bash can miss a SIGHUP that comes as it draws its prompt.
# Pauses between checks. One check alone may fall between two jobs of a loop.
IDLE_CHECK_PAUSES = (0, 0.01, 0.02, 0.05, 0.1)


async def shut_down(runtime: Runtime, *, handing_over: bool) -> None:
    """Shut the runtime down. When `handing_over`, jobs are left running whatever `on_shutdown` says."""
    sessions = runtime.sessions
    runtime.is_shutting_down = True
    for session in [*sessions.pending, *sessions.active]:
        session.changes.notify()
    if starts := [each.starting for each in sessions.active if each.starting]:
        await asyncio.wait(starts)
    idle = set() if handing_over else await _idle_shells(runtime)
    stops_all = runtime.settings.on_shutdown == "stop" and not handing_over
    endings = []
    for session in [*sessions.pending, *sessions.active]:
        must_end = stops_all or not runtime.is_durable(session)
        if session.closing or session in idle:
            endings.append(_close(runtime, session, gently=not (must_end or session.closing)))
        elif must_end:
            endings.append(stopping.stop(runtime, session))
        else:
            runtime.log.info('Leaving "%s" %s in %s', session.name, session.phase, session.record.request.cwd)
    await asyncio.gather(*endings, return_exceptions=True)
    await runtime.tasks.close()
    for session in list(sessions.runs.values()):
        for view in list(session.views):
            view.close()
        if session.process is not None:
            await session.process.detach()
    for backend in runtime.backends.values():
        await backend.close()
    await runtime.store.close()


async def _idle_shells(runtime: Runtime) -> set[Session]:
    """The idle shells, which a shutdown closes.

    Shells on a target, at either end, are spared, since we cannot always see whether they are busy. So are
    durable terminals, which their user has left open.
    """
    idle = {
        session
        for session in runtime.sessions.active
        if session.record.request.mode is Mode.INTERACTIVE
        and not (session.record.target or is_far_id(session.record.session_id))
        and session.name != rules.stock_shell_name(session.record.terminal_name)
    }
    for pause in IDLE_CHECK_PAUSES:
        if idle:
            await asyncio.sleep(pause)
            idle = {session for session in idle if not session.is_busy}
    return idle


async def _close(runtime: Runtime, session: Session, *, gently: bool) -> None:
    """Close a session. `gently` tries SIGHUP first, as closing a window does, to spare `nohup` and tmux."""
    for _ in range(HANG_UPS if gently else 0):
        if session.process is not None:
            session.process.signal(signal.SIGHUP)
            await session.changes.until(lambda: session.exit, HANG_UP_SECONDS)
    await stopping.close(runtime, session, "the host shut down")
