"""A host: a runtime, and the parts that work on it."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import resource
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...store.store import Store
from ...wire import replies
from ...wire.errors import ApiError, SessionError
from ..core import Runtime
from ..reports import describe
from ..runs import adoption, readiness
from ..schedule import groups
from ..schedule.again import Reruns
from ..schedule.batches.handing import Handing
from ..schedule.creation import Creation
from ..schedule.pending import Pending
from ..schedule.plans import Plans
from ..schedule.submitting import Submitting
from ..schedule.sweeps.registry import Sweeps
from ..schedule.sweeps.starting import SweepStarts
from ..schedule.watching.watches import Watches, is_watched
from ..session import Session
from ..settings import Settings
from ..upkeep import recovery, shutdown
from ..upkeep.housekeeping import Housekeeping
from ..upkeep.takeover import Takeover


class Host:
    def __init__(
        self, store: Store, settings: Settings, root: Path, log: logging.Logger, *, enabled: bool = True
    ) -> None:
        """A host that is not `enabled` refuses every request, and leaves its store's sessions alone."""
        _allow_more_files()
        self.runtime = runtime = Runtime(store, settings, root, log)
        self.pending = Pending(runtime)
        self.sweeps = Sweeps(runtime, self.pending)
        if enabled:
            adoption.load(runtime)
        self.creation = Creation(runtime, self.pending)
        self.plans = Plans(runtime, self.creation)
        self.reruns = Reruns(runtime, self.pending)
        self.watches = Watches(runtime, self.reruns)
        self.submitting = Submitting(runtime, self.plans, self.pending.queues)
        self.sweep_starts = SweepStarts(runtime, self.pending, self.plans, self.submitting, self.reruns)
        self.handing = Handing(runtime, self.pending, self.sweeps)
        self.housekeeping = Housekeeping(runtime, self.sweeps)
        self.enabled = enabled
        self.link: Callable[[str], str] = lambda url: url  # Maps a session's URL to one for a browser.
        self.hand_over: Callable[[], None] | None = None  # Only the standalone host gives up its store.
        self.clients: set[Any] = set()  # Open requests and WebSockets, each with a `hang_up`.
        self.admitted = 0
        self._starting: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Adopt the stored sessions, once. Requests wait for this, so none sees a half-adopted session."""
        if self._starting is None:
            self._starting = asyncio.create_task(self._start())
        await asyncio.shield(self._starting)

    async def _start(self) -> None:
        self.runtime.metrics.start()
        if self.enabled:
            self.sweeps.start()
        readiness.watch_services(self.runtime)
        groups.report_members(self.runtime)
        await adoption.adopt_all(self.runtime)
        if self.enabled:
            Takeover(self.runtime).start()
            self.sweeps.resume()
            self.handing.start()
        self.pending.start()
        self.watches.start()
        self.housekeeping.start()

    @property
    def has_runs(self) -> bool:
        return bool(self.runtime.sessions.active or self.runtime.sessions.pending)

    async def repair(self) -> str | None:
        """Recreate any deleted part of the store. Returns the reason if that fails."""
        try:
            await recovery.repair(self.runtime)
        except (SessionError, OSError) as error:
            return str(error)
        return None

    async def admit(self) -> None:
        self.admitted += 1
        if not self.enabled:
            message = (
                "Terminals are turned off on this server (ServerApp.terminals_enabled), and so are sessions."
            )
            raise ApiError(403, "Terminals are disabled", "TERMINALS_DISABLED", message)
        await self.start()
        if (catching_up := self.handing.catching_up) and not catching_up.done():
            await asyncio.wait([catching_up])
        self.runtime.refuse_if_shutting_down()

    async def shut_down(self, *, handing_over: bool = False) -> None:
        if self.runtime.is_shutting_down:
            return
        await self.start()
        await shutdown.shut_down(self.runtime, handing_over=handing_over)
        for client in list(self.clients):
            client.hang_up()

    @contextlib.contextmanager
    def using_input(self, key: str | None) -> Iterator[None]:
        """Discard an upload after the block, unless a run that is still to start needs it."""
        try:
            yield
        finally:
            if not self.runtime.is_shutting_down:  # The next host needs it for the retry.
                self.runtime.inputs.discard(key)

    def summary(self, session: Session) -> replies.Session:
        members = groups.members(self.runtime.sessions, session, self.summary)
        waiting_for, watched = self.pending.waiting_for(session), is_watched(self.runtime, session)
        return describe.summary(session, self.link, waiting_for, members, watched)


def _allow_more_files() -> None:
    """Raise the limit on open files: macOS starts with 256, and each session takes one or more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < 4096:
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (4096 if hard < 0 else min(4096, hard), hard))
