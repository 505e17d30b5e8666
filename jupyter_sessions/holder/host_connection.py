"""A holder loop's end of the channel to one host. It never waits for that host."""

from __future__ import annotations

import contextlib
import math
import socket
import time

from ..output.log import LogWriter
from . import channel
from .channel import Message

# An ack waits this long for the echo, so that a keystroke wakes the host once and the program runs first.
ACK_SECONDS = 0.001
HEALTH_SECONDS = 1  # Limits reports: on a full disk, the count of lost bytes changes with every write.
CLOSE_SECONDS = 1  # How long to try to send the last messages. The exit file is the fallback.


class HostConnection:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.fd = connection.fileno()
        self.is_open = True
        self.due = math.inf  # When `flush` must be called again.
        self._socket, self._unpacker = connection, channel.Unpacker()
        self._unsent = bytearray()
        self._acks: list[Message] = []
        self._told_end = -1
        self._told_health, self._next_health = (False, 0), 0.0

    @property
    def is_blocked(self) -> bool:
        return bool(self._unsent)

    def send(self, message: Message) -> None:
        self._release_acks()
        self._unsent += channel.pack(message)

    def acknowledge(self, ack: Message) -> None:
        self._acks.append(ack)
        self.due = min(self.due, time.monotonic() + ACK_SECONDS)

    def flush(self, log: LogWriter | None, is_timing_out: bool) -> None:
        self._tell_health((is_timing_out, log.unwritten if log else 0))
        self._write()
        # Only the latest offset matters, so skip this while the host is not reading.
        if log is not None and log.end != self._told_end and not self._unsent:
            self._told_end = log.end
            self._unsent += b'{"type":"output","end":%d,"last":"%s"}\n' % (log.end, log.last.hex().encode())
            self._write()
            self.due = 0
        if time.monotonic() >= self.due:
            self._release_acks()
            self._write()

    def receive(self) -> list[Message]:
        """Return every message that has arrived, even from a host that has since died."""
        messages: list[Message] = []
        while True:
            try:
                data = self._socket.recv(65536)
            except BlockingIOError:
                return messages
            except OSError:
                data = b""
            self.is_open = self.is_open and bool(data)
            messages += self._unpacker.feed(data)
            if not data or (self.is_open and messages and len(data) < 65536):
                return messages

    def close(self, *, flush: bool = False) -> None:
        with self._socket, contextlib.suppress(OSError):
            if flush:
                self._socket.settimeout(CLOSE_SECONDS)
                self._socket.sendall(self._unsent)

    def _tell_health(self, health: tuple[bool, int]) -> None:
        told = self._told_health
        if health != told and (health[0] != told[0] or time.monotonic() >= self._next_health):
            self._told_health, self._next_health = health, time.monotonic() + HEALTH_SECONDS
            self.send({"type": "health", "timingOut": health[0], "unwritten": health[1]})

    def _release_acks(self) -> None:
        self._unsent += b"".join(map(channel.pack, self._acks))
        self._acks, self.due = [], math.inf

    def _write(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.is_open = False
