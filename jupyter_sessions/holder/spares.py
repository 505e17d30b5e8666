"""Holders whose commands have ended, and that wait a moment for another. That saves a fork for each job.

Each that waits has put a byte in a pipe. Whoever takes a byte out owes one of them a socket, or its leave.
"""

from __future__ import annotations

import contextlib
import os
import select
import socket

WAIT_SECONDS = 0.5


class Spares:
    def __init__(self) -> None:
        self._counted, self._count = os.pipe()
        os.set_blocking(self._counted, False)
        self._giving, self._taking = socket.socketpair()
        self._taking.setblocking(False)

    def give(self, listening: int) -> bool:
        """In the nursery. False if none is waiting."""
        return self._take_one_off() and bool(socket.send_fds(self._giving, [b"+"], [listening]))

    def become_holder(self) -> set[int]:
        """The descriptors that it must keep."""
        self._giving.close()
        return {self._counted, self._count, self._taking.fileno()}

    def wait(self) -> int | None:
        """In a holder. The next listening socket, or None if it is to end."""
        os.write(self._count, b"+")
        while select.select([self._taking], [], [], WAIT_SECONDS)[0] or not self._take_one_off():
            with contextlib.suppress(BlockingIOError):  # Another has taken it.
                return next(iter(socket.recv_fds(self._taking, 1, 1)[1]), None)
        return None

    def _take_one_off(self) -> bool:
        try:
            return bool(os.read(self._counted, 1))
        except BlockingIOError:
            return False
