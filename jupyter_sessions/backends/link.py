"""A host's end of the channel to a holder: the Process of both local backends."""

from __future__ import annotations

import asyncio
import itertools
import signal
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..holder import channel, exit_file, tree
from ..holder.channel import Message
from ..holder.child import describe
from ..holder.stop import KILL_SECONDS, TERM_SECONDS, end_now, outlasting
from ..model import fast_json
from ..model.errors import spawn_failed, stop_failed
from ..model.states import Exit, Mode
from . import environment, probes, shells
from .base import Ack, Files, Handle, Launch, Listener, Prompt, Usage

START_SECONDS = 30  # A chdir into a stalled network mount can take for ever.
# By this long after the grace, a holder has reported the exit or that it is stuck, unless it is suspended.
SILENCE_SECONDS = TERM_SECONDS + KILL_SECONDS + 10


def exit_path(handle: Handle, launch: Launch) -> Path:
    return launch.folder / f"{handle['token']}.exit"


def launch_message(handle: Handle, launch: Launch) -> Message:
    """It blocks."""
    request = launch.request
    shell = shells.find(request.shell)
    try:
        argv = shells.argv(shell, request, launch.folder)
    except (OSError, ValueError) as error:
        raise spawn_failed(describe(error)) from None
    return {
        "type": "start",
        "version": channel.VERSION,
        "runId": launch.run_id,
        "folder": str(launch.folder),
        "exitFile": str(exit_path(handle, launch)),
        "argv": [*launch.wrapper, *argv],
        "shell": shell.id,
        "cwd": request.cwd,
        "env": environment.of_launch(launch),
        "memo": {"env": request.env, "baseEnv": request.base_env},
        "cols": request.cols,
        "rows": request.rows,
        "tty": request.tty,
        "stdin": request.stdin,
        "echo": request.echo,
        "interactive": request.mode is Mode.INTERACTIVE,
        "timeout": request.timeout,
        "grace": request.grace_seconds,
        "maxLogBytes": launch.max_log_bytes,
        "parked": launch.parked,
    }


def exit_without_holder(handle: Handle, launch: Launch) -> Exit:
    """How a run ended whose holder is gone. It blocks, and ends whatever that holder left behind."""
    try:
        return Exit.from_wire(exit_file.read(str(exit_path(handle, launch))) or {})
    except (KeyError, ValueError, TypeError):
        pass
    if handle["bootId"] == tree.boot_id():
        if handle.get("started"):  # It may have cleared its environment, and with it the mark.
            command = tree.Entry(handle["pid"], 0, 0, handle["started"])
            alive = tree.look_up(command.pid)
            if alive and alive.started == command.started:
                end_now(command.pid, launch.run_id)
                tree.send(command, signal.SIGKILL)
        end_now(None, launch.run_id)
    return Exit.lost()


class HolderGone(Exception):
    """The socket closed before the holder's hello."""


class Link(asyncio.Protocol):
    def __init__(self, handle: Handle, launch: Launch, address: Path | None) -> None:
        self._address = address
        self.pid: int | None = None
        self.files: Files | None = None
        self.memo: Mapping[str, Any] | None = None
        self.ledger: Mapping[str, int] = {}
        self._handle, self._launch = handle, launch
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
        self._inquest: asyncio.Future[Exit] | None = None

    @classmethod
    async def open(
        cls,
        connection: socket.socket,
        handle: Handle,
        launch: Launch,
        start: Message | None,
        address: Path | None = None,
    ) -> Link:
        """Wait for the holder's hello, after sending it `start` if that is given.

        `address` is the socket on which it listens. If a holder is killed, that is removed for it.
        """
        link = cls(handle, launch, address)
        await link._loop.create_unix_connection(lambda: link, sock=connection)
        if start is not None:
            link._send(start)
        try:
            hello = await asyncio.wait_for(asyncio.shield(link._hello), START_SECONDS if start else None)
            if hello["type"] == "gone":
                raise HolderGone
            if hello["type"] == "failed":
                raise spawn_failed(hello["reason"])
        except BaseException:
            if start is not None:
                link._send({"type": "kill"})
            await link.detach()
            raise
        link.pid, link.memo = hello["pid"], hello.get("memo")
        handle.update(pid=hello["pid"], started=hello["started"], shell=hello["shell"])
        link._send({"type": "limit", "maxLogBytes": launch.max_log_bytes})
        return link

    # Process

    def listen(self, listener: Listener) -> None:
        self._listener = listener
        listener.on_output(self._end)
        if self._exit is not None:
            listener.on_exit(self, self._exit)

    def write(self, data: str, client: str | None, seq: int | None) -> asyncio.Future[Ack]:
        future: asyncio.Future[Ack] = self._loop.create_future()
        if self._transport is None:
            future.set_result(Ack(error="the process has ended"))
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
        self._send({"type": "kill"} if grace is None else {"type": "stop", "grace": grace})
        self._stops.append(ended := self._loop.create_future())
        try:
            if not self._detached and await asyncio.wait_for(ended, (grace or 0) + SILENCE_SECONDS):
                if not self._survivors:
                    return
                message = f"{outlasting(self._survivors)}. The rest has ended."
                raise stop_failed(message, survivors=self._survivors)
            cause = "The host is shutting down" if self._detached else outlasting([self._handle["pid"]])
        except TimeoutError:
            cause = f"The holder of process {self.pid} does not answer, and may have been suspended"
        raise stop_failed(f"{cause}. Try again later.")

    def resume(self, ledger: Mapping[str, int]) -> None:
        self._send({"type": "resume", "ledger": ledger})

    def foreground_job(self) -> int | None:
        entry = tree.look_up(self.pid) if self.pid and self._exit is None else None
        return probes.foreground_job(entry) if entry else None

    async def usage(self) -> Usage:
        return await asyncio.to_thread(probes.usage, self._hello.result()["root"])

    async def ports(self) -> set[int]:
        return await asyncio.to_thread(probes.ports, self._hello.result()["root"])

    async def prompt(self) -> Prompt | None:
        terminal = self._hello.result()["terminal"]
        return probes.prompt(terminal) if terminal and self._exit is None else None

    async def detach(self) -> None:
        self._detached, self._listener = True, None
        if self._transport is not None:
            self._transport.close()
        self._settle(stopped=False)
        if self._inquest is not None:
            await self._inquest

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
            elif kind in ("hello", "failed"):
                self._hello.set_result(message)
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
            if self._address is not None:  # Or the store would seem to have a job in it for ever.
                self._address.unlink(missing_ok=True)
            self._inquest = self._loop.run_in_executor(None, exit_without_holder, self._handle, self._launch)
            self._inquest.add_done_callback(lambda done: self._on_exit(done.result()))

    def _send(self, message: Message) -> None:
        if self._transport is not None and not self._transport.is_closing():
            self._transport.write(fast_json.dumps(message) + b"\n")

    def _on_output(self, end: int, last: bytes = b"") -> None:
        if end > self._end:
            self._end = end
            if self._listener is not None:
                self._listener.on_output(end, last)

    def _on_exit(self, exit: Exit) -> None:
        self._exit = exit
        if self._transport is not None:
            self._transport.abort()
            self._transport = None
        if self._listener is not None:
            self._listener.on_exit(self, exit)
        self._settle(stopped=True)

    def _settle(self, *, stopped: bool) -> None:
        cause = "the process has ended" if stopped else "the host is shutting down"
        for future in self._writes.values():
            if not future.done():
                future.set_result(Ack(error=cause))
        self._writes.clear()
        self._answer_stops(stopped=stopped)

    def _answer_stops(self, *, stopped: bool) -> None:
        for future in self._stops:
            if not future.done():
                future.set_result(stopped)
        self._stops.clear()
