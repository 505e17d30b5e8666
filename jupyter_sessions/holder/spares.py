"""Spare holders, whose commands have ended and which wait a moment for another. Reusing one saves a fork.

A spare offers itself by sending the host a socket. If the spare has since ended, a send on that fails.
"""

from __future__ import annotations

import contextlib
import select
import socket

WAIT_SECONDS = 0.5
OFFERING_FD = 1  # The host gives the nursery its end as standard output, and each holder inherits that.


class Spares:
    """The host's side."""

    def __init__(self) -> None:
        self._offers, self.offering = socket.socketpair()
        self._offers.setblocking(False)
        self.offering.setblocking(False)

    def give(self, listening: int) -> bool:
        """Pass a new holder's socket to a spare. False if none is waiting."""
        while (offer := _receive(self._offers)) is not None:
            with socket.socket(fileno=offer) as spare, contextlib.suppress(OSError):
                return bool(socket.send_fds(spare, [b"+"], [listening]))
        return False

    def close(self) -> None:
        self._offers.close()
        self.offering.close()


def wait() -> int | None:
    """In a holder: the next listening socket, or None if it is to end."""
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, contextlib.suppress(OSError):  # With no host, `ours` is then at its end.
            offering = socket.fromfd(OFFERING_FD, socket.AF_UNIX, socket.SOCK_STREAM)
            with offering:
                socket.send_fds(offering, [b"+"], [theirs.fileno()])
        select.select([ours], [], [], WAIT_SECONDS)
        ours.shutdown(socket.SHUT_RD)  # What has been sent can still be read, and nothing more is taken.
        return _receive(ours)


def _receive(connection: socket.socket) -> int | None:
    with contextlib.suppress(OSError):
        return next(iter(socket.recv_fds(connection, 1, 1)[1]), None)
    return None
