"""Local ports that forward to a remote run's. They stay open while ssh reconnects."""

from __future__ import annotations

import asyncio
import contextlib
import random
import socket
from collections.abc import Callable

from ....tasks import Tasks
from .. import sockets
from .tunnels import Streams

SPARE_PORTS = range(20000, 32000)  # Below those that the system gives to outgoing connections.


class Forwards:
    def __init__(self, run_id: str, carry: Callable[[Streams, int], None]) -> None:
        self.local: dict[int, int] = {}  # Local ports by remote port.
        self._run_id, self._forward = run_id, carry
        self._tasks = Tasks()
        self._listeners: list[socket.socket] = []

    def add(self, port: int, *, keep_number: bool) -> None:
        if port in self.local:
            return
        # Seeded, so that the next host picks the same one and a link goes on working.
        spare = random.Random(f"{self._run_id} {port}").sample(SPARE_PORTS, 20)
        for number in [port, *spare] if keep_number else spare:
            with contextlib.suppress(OSError):
                self._listeners.append(listener := sockets.listen_on_loopback(number))
                self.local[port] = number
                self._tasks.start(self._serve(listener, port))
                return

    async def close(self) -> None:
        self.local.clear()
        await self._tasks.close()
        while self._listeners:
            self._listeners.pop().close()

    async def _serve(self, listener: socket.socket, port: int) -> None:
        server = await asyncio.start_server(lambda *streams: self._forward(streams, port), sock=listener)
        with contextlib.closing(server):
            await asyncio.Event().wait()
