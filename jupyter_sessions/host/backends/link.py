"""A host's end of the channel to a holder: the Process of a run on this machine."""

from __future__ import annotations

import asyncio
import itertools
import os
import socket
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...holder import channel, tree
from ...holder.channel import Message
from ...holder.child import describe
from ...holder.stop import KILL_SECONDS, TERM_SECONDS, describe_survivors
from ...output.log import LogReader
from ...wire import fast_json
from ...wire.errors import host_closing, spawn_failed, stop_failed
from ...wire.states import EndReason, Exit, Mode, now_ms
from . import environment, probes, search, shells
from .addresses import folder_on_target
from .base import Ack, Files, Handle, Health, Launch, Listener, Prompt, Usage

START_SECONDS = 30  # A chdir into a stalled network mount can take for ever.
# By this long after the grace, a holder has reported the exit or that it is stuck, unless it is suspended.
SILENCE_SECONDS = TERM_SECONDS + KILL_SECONDS + 10
SEARCH_SECONDS = 0.5  # How often to look for an unreachable holder, and at its log.


def launch_message(handle: Handle, launch: Launch, address: Path) -> Message:
    """Build the holder's start message. Does blocking file I/O."""
    request = launch.request
    shell = shells.for_request(request)
    try:
        argv = shells.argv(shell, launch)
    except (OSError, ValueError) as error:
        raise spawn_failed(describe(error)) from None
    files = {"generates": request.generates or (), "sources": request.sources or (), "since": time.time_ns()}
    files["cwd"] = os.path.join(request.root, os.path.expanduser(folder_on_target(launch, request.cwd)))
    return {
        "type": "start",
        "version": channel.VERSION,
        "runId": launch.run_id,
        "folder": str(launch.folder),
        "socket": str(address),
        "exitFile": str(search.exit_path(handle, launch)),
        "argv": [*launch.wrapper, *argv],
        "wrapped": bool(launch.wrapper),
        "shell": shell.id,
        "cwd": request.cwd,
        "env": environment.of_launch(launch),
        "cols": request.cols,
        "rows": request.rows,
        "tty": request.tty,
        "stdin": request.stdin,
        "echo": request.echo,
        "capture": request.capture,
        "inputFile": launch.input_file and str(launch.input_file),
        "files": files if request.names_files else None,
        "readerPid": request.reader_pid,
        "limits": request.limits,
        "interactive": request.mode is Mode.INTERACTIVE,
        "timeout": request.timeout,
        "grace": request.grace_seconds,
        "maxLogBytes": launch.max_log_bytes,
        "hasMetrics": bool(request.metrics),
        "parked": launch.parked,
    }


class HolderGone(Exception):
    """The socket closed before the holder's hello."""


class Link(asyncio.Protocol):
    """Turns Process calls into messages to a holder, and its messages into Listener calls."""

    def __init__(self, handle: Handle, launch: Launch, address: Path) -> None:
        self._address = address
        self.pid: int | None = None
        self.files: Files | None = None
        self.memo: Mapping[str, Any] | None = None
        self.ledger: Mapping[str, int] = {}
        self._handle, self._launch = handle, launch
        self._limit = {"type": "limit", "maxLogBytes": launch.max_log_bytes}  # For an earlier host's holder.
        self._loop = asyncio.get_running_loop()
        self._hello: asyncio.Future[Message] = self._loop.create_future()
        self._unpacker = channel.Unpacker(fast_json.loads)
        self._transport: asyncio.Transport | None = None
        self._listener: Listener | None = None
        self._ids = itertools.count()
        self._writes: dict[int, asyncio.Future[Ack]] = {}
        self._stops: list[asyncio.Future[bool]] = []
        self._survivors: list[int] = []
        self._end = 0
        self._exit: Exit | None = None
        self._detached = False
        self._health = Health()
        self._searching: asyncio.Task[None] | None = None
        self._was_signalled = False  # We stopped it with signals, which its holder cannot know.
        self._root: int | None = None
        self._terminal: str | None = None

    @classmethod
    async def open(
        cls, connection: socket.socket, handle: Handle, launch: Launch, address: Path, *, is_new: bool
    ) -> Link:
        """Wait for the holder's hello. One that `is_new` has been sent its start message.

        `address` is the holder's socket, which we remove if the holder is killed.
        """
        link = cls(handle, launch, address)
        await link._loop.create_unix_connection(lambda: link, sock=connection)
        if not is_new:
            link._send(link._limit)
        try:
            async with asyncio.timeout(START_SECONDS if is_new else None):
                hello = await asyncio.shield(link._hello)
            if hello["type"] == "gone":
                raise HolderGone
            if hello["type"] == "failed":
                raise spawn_failed(hello["reason"])
        except BaseException:
            if is_new:
                link._send({"type": "kill"})
            await link.detach()
            raise
        return link

    @classmethod
    def out_of_reach(cls, handle: Handle, launch: Launch, address: Path) -> Link:
        """Make a link to a live holder that cannot be reached. It keeps searching until that ends."""
        link = cls(handle, launch, address)
        link.pid, link._health = handle.get("pid"), Health(is_unreachable=True)
        link._hello.set_result({"type": "hello"})
        link._searching = asyncio.create_task(link._search())
        return link

    # Process

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        listener.on_output(self._end)
        if self._exit is None:
            listener.on_health(self._health)
        else:
            listener.on_exit(self, self._exit)

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        future: asyncio.Future[Ack] = self._loop.create_future()
        if self._transport is None:
            is_unreachable = self._health.is_unreachable and self._exit is None
            future.set_result(
                Ack(error="its holder cannot be reached" if is_unreachable else "the process has ended")
            )
        else:
            self._writes[key := next(self._ids)] = future
            self._send({"type": "write", "id": key, "data": data, "client": client, "seq": seq})
        return future

    def resize(self, cols: int, rows: int) -> None:
        self._send({"type": "resize", "cols": cols, "rows": rows})

    def signal(self, number: int) -> None:
        self._send({"type": "signal", "number": number})

    async def stop(self, grace: float | None) -> None:
        if self._exit is not None:
            return
        self._stops.append(ended := self._loop.create_future())
        self._send({"type": "kill"} if grace is None else {"type": "stop", "grace": grace})
        if self._health.is_unreachable:
            self._was_signalled = True
            if not await asyncio.to_thread(search.stop_by_signals, self._handle, self._launch, grace):
                self._was_signalled = False
                raise stop_failed(f"Process {self.pid} is out of this host's reach. Stop it where it runs.")
        try:
            async with asyncio.timeout((grace or 0) + SILENCE_SECONDS):
                has_ended = not self._detached and await ended
        except TimeoutError:
            message = f"The holder of process {self.pid} does not answer, and may have been suspended."
            raise stop_failed(f"{message} Try again later.", owed=True) from None
        if not has_ended:
            raise (
                host_closing()
                if self._detached
                else stop_failed(f"{describe_survivors([self._handle['pid']])}. Try again later.")
            )
        if self._survivors:
            raise stop_failed(
                f"{describe_survivors(self._survivors)}. The rest has ended.", survivors=self._survivors
            )

    def resume(self, ledger: Mapping[str, int]) -> None:
        self._send({"type": "resume", "ledger": ledger})

    def foreground_job(self) -> int | None:
        entry = tree.look_up(self.pid) if self.pid and self._exit is None else None
        return probes.foreground_job(entry) if entry else None

    async def usage(self) -> Usage | None:
        return await asyncio.to_thread(probes.usage, self._root) if self._root else None

    async def ports(self) -> set[int]:
        return await asyncio.to_thread(probes.ports, self._root) if self._root else set()

    async def prompt(self, *, closely: bool = False) -> Prompt | None:
        if self._terminal is None or self._exit is not None:
            return None
        found = probes.prompt(self._terminal)
        if found and closely and self._root and not found.line_mode:
            return replace(found, is_idle=await asyncio.to_thread(probes.is_idle, self._root, self._terminal))
        return found

    def note_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        self._send({"type": "consumed", "name": name, "offset": offset, "close": close})

    async def detach(self) -> None:
        self._detached, self._listener = True, None
        if self._transport is not None:
            self._transport.close()
        self._settle(stopped=False)
        if self._searching is not None:
            await self._searching

    # The channel

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        end, last = self._end, b""
        for message in self._unpacker.feed(data):
            kind = message["type"]
            if kind == "output":
                end, last = message["end"], bytes.fromhex(message.get("last", ""))
            elif kind == "ack":
                future = self._writes.pop(message["id"], None)
                if future is not None and not future.done():
                    future.set_result(Ack(message["duplicate"], message["last"], message["error"]))
            elif kind == "hello":
                self._on_hello(message)
            elif kind == "failed":
                self._hello.set_result(message)
            elif kind == "health":
                self._on_health(Health(message["timingOut"], unwritten_bytes=message["unwritten"]))
            elif kind == "stuck":
                self._answer_stops(stopped=False)
            elif kind == "exit":
                self.ledger, self._survivors = message["ledger"], message.get("survivors", [])
                self._on_output(message["end"])
                self._on_exit(Exit.from_wire(message))
                return
        self._on_output(end, last)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        if not self._hello.done():
            self._hello.set_result({"type": "gone"})
        elif self._exit is None and not self._detached and self._hello.result()["type"] == "hello":
            self._searching = asyncio.create_task(self._search(has_just_gone=True))

    async def _search(self, *, has_just_gone: bool = False) -> None:
        """Look for the holder until it is reached or gone, reading its output from the disk meanwhile."""
        log = LogReader(str(self._launch.folder))
        while not self._detached:
            found = await asyncio.to_thread(search.find_holder, self._handle, self._launch, self._address)
            if isinstance(found, Exit):
                is_just_lost = has_just_gone and found.reason is EndReason.LOST
                self._on_exit(replace(found, at=now_ms()) if is_just_lost else found)
                return
            if found is not None:
                self._fail_writes("the connection to its holder was lost, though it may have arrived")
                self._unpacker = channel.Unpacker(fast_json.loads)
                await self._loop.create_unix_connection(lambda: self, sock=found)
                self._send(self._limit)
                if self._detached and self._transport is not None:
                    self._transport.close()
                return
            has_just_gone = False
            self._fail_writes("its holder cannot be reached")
            self._on_health(replace(self._health, is_unreachable=True))
            await asyncio.to_thread(log.refresh)
            self._on_output(log.end)
            await asyncio.sleep(SEARCH_SECONDS)

    def _send(self, message: Message) -> None:
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(fast_json.dumps(message) + b"\n")

    def _on_hello(self, hello: Message) -> None:
        self.pid, self.memo = hello["pid"], hello.get("memo")
        self._root, self._terminal = hello["root"], hello["terminal"]
        self._handle.update(pid=hello["pid"], started=hello["started"], shell=hello["shell"])
        self._on_health(Health())
        if not self._hello.done():
            self._hello.set_result(hello)

    def _on_health(self, health: Health) -> None:
        self._health = health
        if self._listener is not None:
            self._listener.on_health(health)

    def _on_output(self, end: int, last: bytes = b"") -> None:
        if end > self._end:
            self._end = end
            if self._listener is not None:
                self._listener.on_output(end, last)

    def _on_exit(self, exit: Exit) -> None:
        if self._was_signalled and exit.reason is EndReason.EXITED:
            exit = replace(exit, reason=EndReason.STOPPED)
        self._exit = exit
        if self._transport is not None:
            self._transport.abort()
            self._transport = None
        if self._listener is not None:
            self._listener.on_exit(self, exit)
        self._settle(stopped=True)

    def _settle(self, *, stopped: bool) -> None:
        self._fail_writes("the process has ended" if stopped else "the host is shutting down")
        self._answer_stops(stopped=stopped)

    def _fail_writes(self, cause: str) -> None:
        for future in self._writes.values():
            if not future.done():
                future.set_result(Ack(error=cause))
        self._writes.clear()

    def _answer_stops(self, *, stopped: bool) -> None:
        for future in self._stops:
            if not future.done():
                future.set_result(stopped)
        self._stops.clear()
