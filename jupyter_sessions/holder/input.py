"""Input on its way to the command: in order, applied once, and never blocking.

The ledger has each client's highest applied `seq`. An input is checked against it on reaching the front of
the queue, and recorded once fully written. So a retry waits for its original, and a failed input can be
retried.
"""

from __future__ import annotations

import contextlib
import os
import sys
import termios
from collections import deque
from collections.abc import Callable

from ..wire.data import END_OF_INPUT, INPUT_CLOSED, from_input
from .channel import Message

MAX_CLIENTS = 256
MAX_WAITING_BYTES = 4 * 1024 * 1024
# In canonical mode the kernel silently drops what a line has past 4,095 bytes (1,023 on macOS).
LINE_BYTES = 4000 if sys.platform == "linux" else 1000

CTRL_C, CTRL_D = b"\x03", b"\x04"


def record_seq(ledger: dict[str, int], client: str, seq: int) -> None:
    """Record a client's highest applied seq, and drop the least recent client if the ledger is full."""
    ledger.pop(client, None)
    ledger[client] = seq
    if len(ledger) > MAX_CLIENTS:
        del ledger[next(iter(ledger))]


class _Item:  # Importing dataclasses would add a fifth to the nursery's start.
    def __init__(self, id: int, client: str | None, seq: int | None, rest: memoryview, is_end: bool) -> None:
        self.id, self.client, self.seq, self.rest, self.is_end = id, client, seq, rest, is_end


class Input:
    def __init__(self, fd: int | None, terminal: int | None, reply: Callable[[Message], None]) -> None:
        self.fd = fd
        self.ledger: dict[str, int] = {}
        self.has_begun = False
        self._terminal = terminal
        self._reply = reply
        self._waiting: deque[_Item] = deque()
        self._waiting_bytes = 0
        self._line = 0  # Bytes written since the last end of a line.

    @property
    def is_blocked(self) -> bool:
        return bool(self._waiting)

    @property
    def is_taken_key_by_key(self) -> bool:
        """Whether the program reads key by key, as a shell's line editor does."""
        return not self._has_mode(termios.ICANON)

    def add(self, message: Message) -> None:
        text, has_pipe = message["data"], self._terminal is None
        is_end = has_pipe and text == END_OF_INPUT
        data = b"" if is_end else from_input(text) if has_pipe else text.encode(errors="replace")
        item = _Item(message["id"], message["client"], message["seq"], memoryview(data), is_end)
        self.has_begun = True
        if data == CTRL_C and not self._is_duplicate(item) and self._has_mode(termios.ISIG):
            # Behind a few kilobytes of unread input, a Ctrl-C would never be seen. It discards them anyway.
            self.fail_all("Ctrl-C discarded it before the process had read it")
            with contextlib.suppress(termios.error):
                termios.tcflush(self._terminal or 0, termios.TCIFLUSH)
        if self._waiting_bytes + len(data) > MAX_WAITING_BYTES:
            self._acknowledge(item, error="the process is not reading, and 4 MiB of input is already waiting")
            return
        self._waiting.append(item)
        self._waiting_bytes += len(data)

    def write(self) -> None:
        """Write all that the command has room for."""
        while self._waiting:
            item = self._waiting[0]
            if self._is_duplicate(item):
                self._finish(duplicate=True)
                continue
            try:
                while item.rest:
                    self._write_some(item)
            except BlockingIOError:
                return
            except OSError as error:
                self._finish(error=f"{INPUT_CLOSED} ({error.strerror})")
                continue
            if item.is_end and self.fd is not None:
                os.close(self.fd)
                self.fd = None
            if item.client is not None and item.seq is not None:
                record_seq(self.ledger, item.client, item.seq)
            self._finish()

    def fail_all(self, reason: str) -> None:
        while self._waiting:
            duplicate = self._is_duplicate(self._waiting[0])
            self._finish(duplicate=duplicate, error=None if duplicate else reason)

    def _write_some(self, item: _Item) -> None:
        if self.fd is None:
            raise BrokenPipeError(0, "it has ended, or never had one")
        room = 65536
        if self._terminal is not None:
            if self._line >= LINE_BYTES:
                if self._has_mode(termios.ICANON) and item.rest[0] not in b"\r\n\x04":
                    os.write(self.fd, CTRL_D)  # Mid-line, Ctrl-D only flushes the line to the reader.
                self._line = 0
            room = LINE_BYTES - self._line
        written = os.write(self.fd, item.rest[:room])
        sent, item.rest = bytes(item.rest[:written]), item.rest[written:]
        self._waiting_bytes -= written
        last_end = max(sent.rfind(end) for end in (b"\r", b"\n", CTRL_C, CTRL_D))
        self._line = self._line + written if last_end < 0 else written - last_end - 1

    def _has_mode(self, flag: int) -> bool:
        try:
            return self._terminal is not None and bool(termios.tcgetattr(self._terminal)[3] & flag)
        except termios.error:
            return False

    def _is_duplicate(self, item: _Item) -> bool:
        return item.seq is not None and item.seq <= self.ledger.get(item.client or "", -1)

    def _finish(self, *, duplicate: bool = False, error: str | None = None) -> None:
        item = self._waiting.popleft()
        self._waiting_bytes -= len(item.rest)
        self._acknowledge(item, duplicate=duplicate, error=error)

    def _acknowledge(self, item: _Item, *, duplicate: bool = False, error: str | None = None) -> None:
        last = self.ledger.get(item.client or "")
        self._reply({"type": "ack", "id": item.id, "duplicate": duplicate, "last": last, "error": error})

    def forget_host(self) -> None:
        """Detach the queued input from a host that has gone. It is still written, but not acknowledged."""
        for item in self._waiting:
            item.id = -1
