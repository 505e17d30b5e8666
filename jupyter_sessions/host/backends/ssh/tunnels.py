"""TCP connections carried inside a pipe. Both ends use this.

Each has a window of its own, so one that is not being read holds up neither the others nor the output.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ....holder.channel import Message
from ....tasks import Tasks
from .protocol import RelayPipe

CHUNK_BYTES, WINDOW_CHUNKS = 64 * 1024, 16

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass
class _Tunnel:
    # Empty bytes are the end of the other side's data, and None is the end of the tunnel.
    arrived: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)
    room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(WINDOW_CHUNKS))


class Tunnels:
    def __init__(self, pipe: RelayPipe) -> None:
        self._pipe = pipe
        self._open: dict[int, _Tunnel] = {}
        self._ids = itertools.count()
        self._tasks = Tasks()

    def open(self, streams: Streams, address: str, port: int) -> None:
        """Join a connection here to that port on the other side."""

        async def connected() -> Streams:
            return streams

        key = next(self._ids)
        self._pipe.send({"type": "tunnel", "tunnel": key, "address": address, "port": port})
        self._begin(key, connected)

    def receive(self, message: Message, data: bytes) -> None:
        kind, key = message["type"], message["tunnel"]
        if kind == "tunnel":
            self._begin(key, lambda: asyncio.open_connection(message["address"], message["port"]))
        elif tunnel := self._open.get(key):
            if kind == "room":
                tunnel.room.release()
            else:
                tunnel.arrived.put_nowait(data if kind == "data" else None)

    async def close(self) -> None:
        await self._tasks.close()

    def _begin(self, key: int, connect: Callable[[], Awaitable[Streams]]) -> None:
        self._open[key] = _Tunnel()
        self._tasks.start(self._forward(key, connect))

    async def _forward(self, key: int, connect: Callable[[], Awaitable[Streams]]) -> None:
        try:
            reader, writer = await connect()
            with contextlib.closing(writer):
                sending = self._tasks.start(self._send(key, reader))
                try:
                    await self._deliver(key, writer, sending)
                finally:
                    sending.cancel()
        except OSError:
            pass
        finally:
            del self._open[key]
            self._pipe.send({"type": "shut", "tunnel": key})

    async def _send(self, key: int, reader: asyncio.StreamReader) -> None:
        tunnel = self._open[key]
        try:
            while data := await reader.read(CHUNK_BYTES):
                await tunnel.room.acquire()
                self._pipe.send({"type": "data", "tunnel": key}, data)
            self._pipe.send({"type": "data", "tunnel": key})
        except OSError:
            tunnel.arrived.put_nowait(None)

    async def _deliver(self, key: int, writer: asyncio.StreamWriter, sending: asyncio.Task[None]) -> None:
        arrived = self._open[key].arrived
        while (data := await arrived.get()) is not None:
            if data:
                writer.write(data)
                await writer.drain()
                self._pipe.send({"type": "room", "tunnel": key})
            else:
                writer.write_eof()
                sending.add_done_callback(lambda _: arrived.put_nowait(None))
