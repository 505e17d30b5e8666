"""A connection to a relay. It reconnects while any run follows it, and losing it ends no run."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import tempfile
from pathlib import Path
from typing import IO, Any, Protocol

from ....holder.channel import Message
from ....tasks import Changes, Tasks
from ....wire.errors import ApiError
from ....wire.states import now_ms
from ....wire.version import PROTOCOL, RELEASE
from .command import Command
from .diagnosis import Unreachable, diagnose, failure_code, not_run
from .protocol import GREETING, RelayPipe, network_id
from .releases import Release, ReleaseFiles
from .tunnels import Tunnels

HELLO_SECONDS = 45  # To log in, and to start Python and a host there, perhaps from a network disk.
SILENCE_SECONDS = 20  # Four missed heartbeats.
EXIT_SECONDS = 2  # Time for ssh to exit by itself, so that we get its errors and status.
IDLE_SECONDS = 60  # The next run on this target will probably come soon.
FIRST_RETRY, LAST_RETRY = 0.25, 30
REFUSED_RETRY = 600  # Servers ban an address whose logins keep failing.
RELEASE_SECONDS = 3600  # How long to keep reconnecting only to release a session.
COPIES = 2  # How many blocks of folders may be on their way. More would hold up keys and output.


class Dropped(Exception):
    """The connection ended with a call unanswered. It may or may not have been carried out."""


class Follower(Protocol):
    machine: str | None  # Where its run is.

    def on_connect(self) -> None: ...

    def on_disconnect(self) -> None: ...

    def on_message(self, message: Message, data: bytes) -> None: ...


class Connection:
    def __init__(self, command: Command, env: dict[str, str], store: Path) -> None:
        self.command, self.env = command, env
        self.problem = f"Connecting to {command.destination}"
        self.machine = ""  # One name may lead to any of several login nodes.
        self.shares_our_ports = False
        self.clock_lead_ms = 0  # How far that machine's clock is ahead of ours.
        self.tunnels: Tunnels | None = None
        self.copying = asyncio.Semaphore(COPIES)
        self._store, self._release_files = store, ReleaseFiles(store)
        self._pipe: RelayPipe | None = None
        self._followers: dict[str, Follower] = {}
        self._calls: dict[int, asyncio.Future[Message | None]] = {}
        self._releases: dict[int, Release] = {}  # The unanswered ones, by call.
        self._ids = itertools.count()
        self._waiting: list[asyncio.Future[Unreachable | None]] = []
        self._retry_now = asyncio.Event()
        self._connected, self._awaited = Changes(), 0
        self._tasks = Tasks()
        self._keeping: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()
        self._used = self._last_release = self._loop.time()

    @property
    def is_up(self) -> bool:
        return self._pipe is not None

    def follow(self, key: str, follower: Follower) -> None:
        self._followers[key] = follower
        if self.is_up:
            follower.on_connect()
        else:
            self.try_now()

    def unfollow(self, key: str) -> None:
        self._followers.pop(key, None)

    def send(self, message: Message, data: bytes = b"") -> None:
        """Send a message, or drop it if the connection is down."""
        if self._pipe is not None:
            self._pipe.send(message, data)

    async def _connect(self) -> None:
        if self._pipe is None:
            self._waiting.append(outcome := self._loop.create_future())
            self.try_now()
            if failure := await outcome:
                raise failure

    async def until_at(self, machine: str | None) -> None:
        """Wait until it is connected to that machine. It keeps trying, at its own pace."""
        self._awaited += 1
        try:
            if self._keeping is None or self._keeping.done():
                self.try_now()
            await self._connected.until(lambda: self.is_up and machine in (None, self.machine))
        finally:
            self._awaited -= 1

    async def call(self, kind: str, data: bytes = b"", /, **fields: Any) -> Message:
        """Connect if need be, make a call and return its reply, with any bytes as "data".

        Raises Unreachable, Dropped, or the remote side's ApiError.
        """
        await self._connect()
        if self._pipe is None:
            raise Dropped
        self._calls[key := next(self._ids)] = answer = self._loop.create_future()
        self._pipe.send({"type": kind, "call": key, **fields}, data)
        try:
            reply: Message | None = await answer
        finally:
            del self._calls[key]
        if reply is None:
            raise Dropped
        if refusal := reply.get("refusal"):
            message = f"On {self.command.destination}: {refusal['message']}"
            raise ApiError(refusal["status"], refusal["error"], refusal["code"], message)
        return reply

    def release(self, key: str, machine: str, *, purge: bool = False) -> None:
        """Ask a machine to stop and close a session, and repeat that after any drop until it answers."""
        self._release_files.add(release := Release(self.command, key, machine, purge))
        self.queue_release(release)

    def queue_release(self, release: Release) -> None:
        self._releases[call := next(self._ids)] = release
        self._last_release = self._loop.time()
        if self.is_up:
            self._send_release(call)
        else:
            self.try_now()

    def learn_from(self, other: Connection) -> None:
        """If this is down, take the environment of one that reaches the machine that it waits for.

        Its own may name an agent that went at a logout, or have been lost at a reboot.
        """
        awaited = {each.machine for each in self._followers.values()}
        awaited |= {each.machine for each in self._releases.values()}
        if not self.is_up and other.command == self.command and other.machine in awaited:
            self.env = other.env
            self.try_now()

    def try_now(self) -> None:
        self._retry_now.set()
        if self._keeping is None or self._keeping.done():
            self._keeping = self._tasks.start(self._keep_connected())

    async def close(self) -> None:
        await self._tasks.close()

    def _send_release(self, call: int) -> None:
        release = self._releases[call]
        if release.machine == self.machine:  # Another login node would answer that it knows no such run.
            self.send({"type": f"DELETE {release.key}", "call": call, "query": {"purge": int(release.purge)}})

    @property
    def _is_needed(self) -> bool:
        owes = bool(self._releases) and self._loop.time() - self._last_release < RELEASE_SECONDS
        return owes or bool(self._followers or self._awaited)

    async def _keep_connected(self) -> None:
        pause = FIRST_RETRY
        while self._is_needed or self._waiting:
            began = self._loop.time()
            failure = await self._attempt()
            self._retry_now.clear()
            if failure is not None:
                self.problem = failure.cause
                self._notify_waiters(failure)
            for follower in list(self._followers.values()):
                follower.on_disconnect()
            lasted = failure is None and self._loop.time() - began > LAST_RETRY
            pause = FIRST_RETRY if lasted else min(pause * 2, LAST_RETRY)
            refused = failure is not None and failure.code == "SSH_REFUSED"
            if self._is_needed and not self._waiting:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(REFUSED_RETRY if refused else pause):
                        await self._retry_now.wait()

    async def _attempt(self) -> Unreachable | None:
        """Connect, and serve until the connection ends. Returns why it could not connect, or None."""
        try:
            # A file, since a ControlMaster that ssh leaves behind would hold a pipe open.
            with tempfile.TemporaryFile() as errors:
                pipe = asyncio.subprocess.PIPE
                argv, more = await asyncio.to_thread(self.command.invocation, self._store, self.env)
                transport = await asyncio.create_subprocess_exec(
                    *argv, stdin=pipe, stdout=pipe, stderr=errors, start_new_session=True, **more
                )
                try:
                    return await self._handshake_and_serve(transport, errors)
                finally:
                    await _end(transport)
        except OSError as error:
            return not_run(self.command, error)
        except Exception as error:  # Without an answer, every run on it would wait for ever.
            self._loop.call_exception_handler({"message": "A connection failed", "exception": error})
            return Unreachable(
                failure_code(self.command), "The connection failed", "The host's log has the cause."
            )

    async def _handshake_and_serve(
        self, transport: asyncio.subprocess.Process, errors: IO[bytes]
    ) -> Unreachable | None:
        assert transport.stdin is not None and transport.stdout is not None
        where = self.command.destination
        with contextlib.closing(RelayPipe(transport.stdout, transport.stdin, SILENCE_SECONDS)) as pipe:
            try:
                async with asyncio.timeout(HELLO_SECONDS):
                    await transport.stdout.readuntil(GREETING)
                hello, _ = await pipe.receive()
            except (EOFError, OSError, asyncio.LimitOverrunError):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(EXIT_SECONDS):
                        await transport.wait()
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - 16384))
                return diagnose(self.command, transport.returncode, errors.read().decode(errors="replace"))
            if hello["version"] != PROTOCOL:
                cause = f"{where} has jupyter-sessions {hello['release']}, and this machine has {RELEASE}"
                return Unreachable("NOT_INSTALLED", cause, "Install the same release on both; jobs go on.")
            self.machine, self.clock_lead_ms = hello["machine"], hello["now"] - now_ms()
            self.shares_our_ports = hello["network"] == network_id()
            await self._serve(pipe)
        return None

    async def _serve(self, pipe: RelayPipe) -> None:
        self._pipe, self._used = pipe, self._loop.time()
        self.tunnels = tunnels = Tunnels(pipe)
        self._notify_waiters(None)
        self._connected.notify()
        try:
            for follower in list(self._followers.values()):
                follower.on_connect()
            for call in self._releases:
                self._send_release(call)
            with contextlib.suppress(EOFError, OSError):
                while not self._is_idle():
                    self._dispatch(tunnels, *await pipe.receive())
        finally:
            self._pipe = self.tunnels = None
            self.problem = f"The connection to {self.command.destination} dropped"
            for answer in self._calls.values():
                if not answer.done():
                    answer.set_result(None)
            await tunnels.close()

    def _dispatch(self, tunnels: Tunnels, message: Message, data: bytes) -> None:
        if "tunnel" in message:
            tunnels.receive(message, data)
        elif message.get("call") in self._releases:
            self._release_files.remove(self._releases.pop(message["call"]))
        elif (answer := self._calls.get(message.get("call", -1))) and not answer.done():
            answer.set_result({**message, "data": data})
        elif follower := self._followers.get(message.get("run", "")):
            follower.on_message(message, data)

    def _is_idle(self) -> bool:
        if self._followers or self._calls:
            self._used = self._loop.time()
        return self._loop.time() - self._used > IDLE_SECONDS

    def _notify_waiters(self, failure: Unreachable | None) -> None:
        waiting, self._waiting = self._waiting, []
        for outcome in waiting:
            if not outcome.done():
                outcome.set_result(failure)


async def _end(transport: asyncio.subprocess.Process) -> None:
    """Wait briefly for ssh to exit now that its input is closed, then kill it: a dead link would hang."""
    ending = asyncio.create_task(transport.communicate())
    try:
        await asyncio.wait([ending], timeout=0.2)
    finally:
        if not ending.done():
            with contextlib.suppress(ProcessLookupError):
                transport.kill()
            await asyncio.wait([ending], timeout=EXIT_SECONDS)
            ending.cancel()
