"""What the host does by itself as time passes: lifetimes, clean exits, idleness and retention."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from ...wire.limits import MAX_HISTORY_BYTES
from ...wire.states import Lifetime, Phase, now_ms
from .. import rules
from ..core import Runtime
from ..runs import stopping
from ..schedule.sweeps.registry import Sweeps
from ..session import Session
from .retiring import Retiring

PASS_SECONDS = 2
UNWATCHED_SECONDS = 5  # Long enough for a page to reload.
QUIET_MS = 10_000  # A shell that has been silent and idle this long is checked only this often.
RETENTION_PASSES = 300  # Passes between searches for what is too old.


class Housekeeping:
    def __init__(self, runtime: Runtime, sweeps: Sweeps) -> None:
        self._retiring = Retiring(runtime, sweeps)
        self.on_work: Callable[[], None] = lambda: None  # Called on each pass that finds a job at work.
        self._runtime = runtime
        self._unwatched: dict[str, asyncio.TimerHandle] = {}
        self._seen_clean: set[tuple[str, int]] = set()  # Exits, by run and by number of marks.
        self._passes_to_expiry = 0
        self._checkpointing: asyncio.Task[None] | None = None
        self._seen_idle: dict[Session, int] = {}

    def start(self) -> None:
        self._runtime.sessions.observers.append(self._observe)
        for session in self._runtime.sessions:
            self._observe(session, "listed")
        self._runtime.tasks.start(self._run())

    async def _run(self) -> None:
        try:
            while True:
                await asyncio.sleep(PASS_SECONDS)
                try:
                    if not self._runtime.is_shutting_down:
                        self.run_pass()
                except Exception:  # With no more passes, a server would be culled in the middle of a job.
                    self._runtime.log.exception("A housekeeping pass of jupyter_sessions failed")
        finally:
            for timer in self._unwatched.values():
                timer.cancel()

    def run_pass(self) -> None:
        self._close_clean_exits()
        self._close_idle()
        self._passes_to_expiry -= 1
        if self._passes_to_expiry <= 0:
            self._passes_to_expiry = RETENTION_PASSES
            self._retiring.is_expiry_due = self._retiring.has_news = True
            self._runtime.inputs.discard_abandoned()
        self._retiring.run_pass()
        self._runtime.store.retry()
        self._make_checkpoints()
        if self.has_work():
            self.on_work()

    def _make_checkpoints(self) -> None:
        """Update the screen checkpoints that are due, one at a time so as to use one core at most."""

        async def catch_up() -> None:
            for session in due:
                await session.screens.catch_up()

        active = self._runtime.sessions.active
        due = [each for each in active if each.log.end > MAX_HISTORY_BYTES and each.screens.is_due()]
        if due and (self._checkpointing is None or self._checkpointing.done()):
            self._checkpointing = self._runtime.tasks.start(catch_up())

    def has_work(self) -> bool:
        """Whether a job should keep the server from being culled."""
        limit, now = self._runtime.settings.keep_alive_limit, now_ms()
        self._seen_idle = {each: at for each, at in self._seen_idle.items() if now - at < QUIET_MS}
        for session in self._runtime.sessions.active:
            is_quiet = now - session.last_activity > QUIET_MS
            is_past_limit = limit is not None and now - session.last_input >= limit * 1000
            if is_past_limit or (is_quiet and session in self._seen_idle):
                continue
            if session.is_busy:
                return True
            if is_quiet:
                self._seen_idle[session] = now
        return False

    def _observe(self, session: Session, what: str) -> None:
        if what == "exit":
            session.screens.forget()
        self._retiring.has_news |= session.exit is not None and not session.record.job_of
        lifetime, run_id = session.record.request.lifetime, session.record.run_id
        if (
            lifetime is Lifetime.PERSISTENT
            or self._runtime.is_shutting_down
            or not session.record.has_started
        ):
            return
        if lifetime is Lifetime.ATTACHED:
            abandoned = not session.views
        else:
            abandoned = session.exit is None and not any(view.holds_lease for view in session.views)
        abandoned = abandoned and session.record.listed
        # An exit starts the wait anew, since it may come after a close has given up on the process.
        if (what == "exit" or not abandoned) and (timer := self._unwatched.pop(run_id, None)):
            timer.cancel()
        if abandoned and run_id not in self._unwatched:
            self._unwatched[run_id] = asyncio.get_running_loop().call_later(
                UNWATCHED_SECONDS, self._end_abandoned, session
            )

    def _end_abandoned(self, session: Session) -> None:
        """End a session that has lost its view or lease.

        The spent timer stays in `_unwatched`, so that no second one starts during a long grace.
        """
        runtime = self._runtime
        if session.record.request.lifetime is Lifetime.ATTACHED:
            runtime.tasks.start(stopping.close(runtime, session, f"it had no view for {UNWATCHED_SECONDS} s"))
        elif session.record.request.private:
            runtime.tasks.start(stopping.close(runtime, session, "the client that it belonged to has gone"))
        else:
            runtime.history.add("abandoned", session.record, f"it had no lease for {UNWATCHED_SECONDS} s")
            runtime.tasks.start(stopping.stop(runtime, session))

    def _close_clean_exits(self) -> None:
        runtime = self._runtime
        clean = {
            _exit_key(session): session
            for session in runtime.sessions.listed.values()
            if rules.is_clean_exit(session.record)
            and not session.closing
            and runtime.sessions.with_id(session.record.session_id) == [session]
        }
        for key in clean.keys() & self._seen_clean:  # It has no process, so one attempt cannot fail.
            runtime.sessions.unlist(clean[key], "CLOSED", "the user ended the shell with status 0")
        self._seen_clean = set(clean)

    def _close_idle(self) -> None:
        runtime, limit = self._runtime, self._runtime.settings.idle_timeout
        for session in runtime.sessions.listed.values() if limit else ():
            is_idle = now_ms() - session.last_activity > limit * 1000 and session.record.has_command
            if session.phase is Phase.RUNNING and is_idle:
                runtime.tasks.start(
                    stopping.close(runtime, session, f"it was idle for {limit:g} s", "IDLE_TIMEOUT")
                )


def _exit_key(session: Session) -> tuple[str, int]:
    return session.record.run_id, len(session.record.marks)
