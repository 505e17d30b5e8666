"""TCP connections carried inside a wire. Both ends use this.

Each has a window of its own, so one that is not being read holds up neither the others nor the output.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from ..channel import Message
from .chores import Chores
from .wire import Wire

CHUNK_BYTES, WINDOW_CHUNKS = 64 * 1024, 16

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass
class _Tunnel:
    # Empty bytes are the end of the other side's data, and None is the end of the tunnel.
    arrived: asyncio.Queue[bytes | None] = field(default_factory=asyncio.Queue)
    room: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(WINDOW_CHUNKS))


class Tunnels:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._open: dict[int, _Tunnel] = {}
        self._ids = itertools.count()
        self._chores = Chores()

    def open(self, streams: Streams, address: str, port: int) -> None:
        """Join a connection here to that port on the other side."""

        async def connected() -> Streams:
            return streams

        key = next(self._ids)
        self._wire.send({"type": "tunnel", "tunnel": key, "address": address, "port": port})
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
        await self._chores.close()

    def _begin(self, key: int, connect: Callable[[], Awaitable[Streams]]) -> None:
        self._open[key] = _Tunnel()
        self._chores.start(self._carry(key, connect))

    async def _carry(self, key: int, connect: Callable[[], Awaitable[Streams]]) -> None:
        try:
            reader, writer = await connect()
            with contextlib.closing(writer):
                sending = self._chores.start(self._send(key, reader))
                try:
                    await self._deliver(key, writer, sending)
                finally:
                    sending.cancel()
        except OSError:
            pass
        finally:
            del self._open[key]
            self._wire.send({"type": "shut", "tunnel": key})

    async def _send(self, key: int, reader: asyncio.StreamReader) -> None:
        tunnel = self._open[key]
        try:
            while data := await reader.read(CHUNK_BYTES):
                await tunnel.room.acquire()
                self._wire.send({"type": "data", "tunnel": key}, data)
            self._wire.send({"type": "data", "tunnel": key})
        except OSError:
            tunnel.arrived.put_nowait(None)

    async def _deliver(self, key: int, writer: asyncio.StreamWriter, sending: asyncio.Task[None]) -> None:
        arrived = self._open[key].arrived
        while (data := await arrived.get()) is not None:
            if data:
                writer.write(data)
                await writer.drain()
                self._wire.send({"type": "room", "tunnel": key})
            else:
                writer.write_eof()
                sending.add_done_callback(lambda _: arrived.put_nowait(None))
