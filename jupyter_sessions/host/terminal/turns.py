"""A turn: one command typed into a shell. It ends exactly once, and never leaves the session busy."""

from __future__ import annotations

import asyncio
import contextlib
import secrets
import signal
from collections.abc import AsyncIterator
from pathlib import Path

from ...output import reading
from ...tasks import Tasks
from ...wire import replies
from ...wire.errors import ApiError
from ...wire.requests import ExecRequest
from ...wire.states import EndReason, Mode
from ..backends import turn_script
from ..backends.base import LocalFiles
from ..session import Session
from .waits import follow

JOB_SECONDS = 3  # How long to wait for the shell's current job, such as its rc file or prompt.
BEGIN_SECONDS = 15  # How long the shell may take to read the line. A heavy rc file takes seconds.
NEXT_JOB_SECONDS = 0.2  # How soon the shell's next job is interrupted too.
CATCH_UP_SECONDS = 10  # Extra time after a reconnect, to learn which job is running.
MAX_OUTPUT_BYTES = 1024 * 1024


def _refusal(error: str, code: str, message: str, status: int = 409) -> ApiError:
    return ApiError(status, error, code, message, fatal=True)


def _cannot_begin(message: str, status: int = 409) -> ApiError:
    return _refusal("Turn could not begin", "TURN_NOT_STARTED", message, status)


async def take_turn(session: Session, request: ExecRequest, folder: Path, tasks: Tasks) -> replies.Turn:
    """Run one command in a shell, with its files in `folder`. It goes on if the caller goes away."""
    name = session.name
    if session.closing:
        raise _refusal("Session is being closed", "CLOSING", f'"{name}" is being closed.', 400)
    if session.is_restarting:
        raise _refusal("Session is being restarted", "RESTARTING", f'"{name}" is restarting. Try again.')
    if session.has_turn:
        message = f'"{name}" is still running the last command. Wait for it, or interrupt it.'
        raise ApiError(409, "Session is busy", "BUSY", message, fatal=False)
    if session.exit is not None or not session.record.has_started:
        state = "has ended. Restart it" if session.exit else "has not started. Wait for it"
        raise _refusal("Terminal session is not running", "NOT_RUNNING", f'"{name}" {state}.')
    shell = session.record.handle.get("shell")
    if session.record.request.mode is not Mode.INTERACTIVE or shell not in turn_script.SHELLS:
        raise _cannot_begin(f'A turn needs a bash, zsh or fish shell, which "{name}" is not.', 400)
    session.turn = turn = Turn(session, request, folder, tasks)
    await asyncio.wait([turn.task])
    if turn.task.cancelled():
        message = (
            f'"{name}" was restarted or closed meanwhile.'
            if turn.was_cancelled
            else f'The host shut down during the turn. The command goes on in "{name}".'
        )
        raise _refusal("Turn was cancelled", "TURN_CANCELLED", message)
    return turn.task.result()


class Turn:
    def __init__(self, session: Session, request: ExecRequest, folder: Path, tasks: Tasks) -> None:
        self.id = request.turn_id
        self.start: int | None = None  # The log offsets between which the command's output lies.
        self.end: int | None = None
        self.was_cancelled = False
        self._session, self._request, self._folder, self._tasks = session, request, folder, tasks
        self._nonce = secrets.token_hex(4)
        self._code: int | None = None
        self._signalled: tuple[int, int | None] | None = None  # The last signal, and the job that got it.
        self.task = tasks.start(self._run())

    @property
    def is_over(self) -> bool:
        return self.task.done()

    async def cancel(self) -> None:
        self.was_cancelled = True
        self.task.cancel()
        await asyncio.wait([self.task])

    async def interrupt(self) -> None:
        """Send SIGINT, and wait up to the session's grace for the turn to end."""
        await self._signal_jobs(signal.SIGINT, self._session.record.request.grace_seconds)
        if self.end is not None:
            await asyncio.wait([self.task])
        elif self._is_disconnected:
            self._tasks.start(self._interrupt_once_connected())

    @property
    def _is_disconnected(self) -> bool:
        return (self._session.remote or {}).get("state") == "disconnected"

    async def _interrupt_once_connected(self) -> None:
        """Interrupt again after a reconnect, since the shell may have moved on to another job."""
        session = self._session
        while self._is_disconnected and self.end is None and not self.is_over:
            await session.changes.until(lambda: self.is_over or not self._is_disconnected)
            await self._signal_jobs(signal.SIGINT, session.record.request.grace_seconds + CATCH_UP_SECONDS)

    async def _run(self) -> replies.Turn:
        session = self._session
        await self._wait_for_prompt()
        async with self._script() as path:
            watching = asyncio.create_task(self._watch(session.log.end))
            try:
                if session.process is None:  # It ended while the files were being written.
                    raise _cannot_begin(f'"{session.name}" has ended. Restart it.')
                session.write(turn_script.keys(session.record.handle["shell"], path))
                await session.changes.until(
                    lambda: self.start is not None or self.end is not None, BEGIN_SECONDS
                )
                if self.start is None:
                    raise _cannot_begin(f'"{session.name}" did not take the command. Attach to see why.')
                timed_out = not await self._ends_within(self._request.timeout)
                if timed_out:
                    await self._force_end()
            finally:
                watching.cancel()
                await asyncio.wait([watching])
        extent = session.extent(self.start, self.end)
        tail = await asyncio.to_thread(reading.tail, extent, MAX_OUTPUT_BYTES, MAX_OUTPUT_BYTES)
        return {
            "exitCode": self._code,
            "output": tail.text,
            "truncated": tail.omitted_bytes > 0,
            "timedOut": timed_out,
            "shellEnded": session.exit is not None,
            "q": session.q_of(extent.end),
        }

    async def _wait_for_prompt(self) -> None:
        session = self._session
        await session.changes.until(lambda: session.exit or (session.remote or {}).get("state") != "queued")
        for _ in range(JOB_SECONDS * 50):
            if session.process is None:
                raise _cannot_begin(f'"{session.name}" has ended. Restart it.')
            if session.log.end > session.screen_start and not session.process.foreground_job():
                return
            await asyncio.sleep(0.02)
        if session.process is not None and session.process.foreground_job():
            raise _cannot_begin(f'"{session.name}" is running a program, which would read the command.')

    @contextlib.asynccontextmanager
    async def _script(self) -> AsyncIterator[str]:
        session, command = self._session, self._request.command
        files = (session.process and session.process.files) or LocalFiles(self._folder)
        script, body = Path(files.folder, f"turn-{self._nonce}"), Path(files.folder, f"command-{self._nonce}")
        shell, column = session.record.handle["shell"], session.scanner.cursor(session.log.end)[1]
        rows = turn_script.rows_of_keys(shell, str(script), column, session.record.request.cols)
        try:
            try:
                await files.write(body.name, command + "\n")
                text = turn_script.script(shell, self._nonce, command, str(body), rows)
                await files.write(script.name, text)
            except (OSError, UnicodeError) as error:
                raise _cannot_begin(f"The command could not be written to {files.folder}: {error}.") from None
            yield str(script)
        finally:
            files.remove(script.name)
            files.remove(body.name)

    async def _watch(self, offset: int) -> None:
        session, marks, carried = self._session, turn_script.marks(self._nonce), b""
        async with contextlib.aclosing(follow(session, offset)) as blocks:
            async for at, block in blocks:
                data, origin = carried + block, at - len(carried)
                for mark in marks.finditer(data):
                    if mark[1] is None:
                        self.start = origin + mark.end()
                    else:
                        self.end, self._code = origin + mark.start(), int(mark[1])
                    session.changed("state")
                if self.end is not None:
                    return
                carried = data[-64:]
        exit = session.exit  # The shell's own exit ends the turn too.
        self.end = session.log.end
        self._code = exit.code if exit and exit.reason is EndReason.EXITED else None
        session.changed("state")

    async def _ends_within(self, seconds: float | None) -> bool:
        return await self._session.changes.until(lambda: self.end is not None, seconds)

    async def _force_end(self) -> None:
        session = self._session
        for number, seconds in [(signal.SIGINT, session.record.request.grace_seconds), (signal.SIGKILL, 2)]:
            await self._signal_jobs(number, seconds)
            if self.end is not None:
                return
            if self._is_disconnected:  # SIGKILL would arrive before Ctrl-C has had its grace.
                message = (
                    f'"{session.name}" is disconnected. Its job gets Ctrl-C once the connection is back.'
                )
                raise _refusal("Turn did not end", "TURN_STUCK", message)
        raise _refusal("Turn did not end", "TURN_STUCK", f'"{session.name}" ignores Ctrl-C. Restart it.')

    async def _signal_jobs(self, number: int, seconds: float) -> None:
        """Signal each foreground job once, until the turn ends or time runs out.

        A shell carries on with a loop if its job caught the signal, or was ending anyway.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.end is None and not self.is_over:
                    if self.start is not None and (process := self._session.process):
                        job = process.foreground_job()
                        # SIGKILL is for a job alone: with none, the foreground group is the shell itself.
                        if (number, job) != self._signalled and (job or number == signal.SIGINT):
                            self._signalled = (number, job)
                            process.signal(number)
                    await self._ends_within(NEXT_JOB_SECONDS)
