"""Output on its way to the log: at once after a pause, and in large batches during a flood."""

from __future__ import annotations

import math
import os
import time

from ..output.log import LogWriter
from .capture import Capture

# The first few writes in each window go out at once. The rest wait for its end.
WINDOW_SECONDS, EAGER_WRITES = 0.004, 3
# Each write wakes the host, so a flood has longer windows. This is still half of a display's frame.
FLOOD_WINDOW_SECONDS = 0.008
READ_BYTES = 256 * 1024  # The most to read at once, so that input and a stop get their turn in a flood.
DRAIN_READS = 16  # A background child may write for ever. 4 MiB is more than any pipe holds.
# How long, and for how many bytes, one pipe waits for the other to finish its line.
OPEN_LINE_SECONDS, OPEN_LINE_BYTES = 5, 4 * 1024 * 1024


class Output:
    def __init__(self, log: LogWriter, fds: list[int], capture: Capture | None = None) -> None:
        self.log, self.capture = log, capture
        self.fds = list(fds)  # The fds that have not reached end of file.
        self._lines = Interleaver() if len(fds) > 1 else None
        self._batch: list[bytes] = []
        self._window_ends, self._writes = 0.0, 0

    @property
    def wanted(self) -> list[int]:
        """The fds to read now: a captured stream is left out while its reader is behind."""
        capture = self.capture
        return [fd for fd in self.fds if not capture.is_full(fd)] if capture else self.fds

    @property
    def due(self) -> float:
        """The time at which `commit` next has something to do."""
        if self._batch:
            return self._window_ends
        return self._lines.due if self._lines else math.inf

    def read(self, fd: int) -> bool:
        """Read what is available into the batch. True if there may be more."""
        parts, size = [], 0
        try:
            while size < READ_BYTES:
                parts.append(os.read(fd, 65536))
                if not parts[-1]:
                    raise EOFError
                size += len(parts[-1])
        except BlockingIOError:
            pass
        except (OSError, EOFError):
            self.fds.remove(fd)
        if size and self._lines:
            data = b"".join(parts)
            if self.capture:
                self.capture.add(fd, data)
            self._batch.append(self._lines.feed(fd, data))
        elif size:
            self._batch += parts
        return size >= READ_BYTES

    def on_consumed(self, name: str, offset: int | None, *, close: bool) -> None:
        if self.capture:
            self.capture.note_consumed(name, offset)
            if offset is None and not close:
                self.capture.note_release(name)
            if close and (fd := self.capture.fds[name]) in self.fds:
                self.fds.remove(fd)
                self.capture.cut_off(name)

    def expect_echo(self) -> None:
        self._window_ends = 0

    def commit(self) -> None:
        now = time.monotonic()
        if self._lines and now >= self._lines.due:
            self._batch.append(self._lines.release())
        if not self._batch:
            return
        if now >= self._window_ends:
            # A window that ends with a batch waiting is followed by another with no eager writes.
            in_flood = self._writes > EAGER_WRITES and now < self._window_ends + WINDOW_SECONDS
            self._window_ends = now + (FLOOD_WINDOW_SECONDS if in_flood else WINDOW_SECONDS)
            self._writes = EAGER_WRITES if in_flood else 1
        else:
            self._writes += 1
            if self._writes > EAGER_WRITES:
                return
        self.log.append(b"".join(self._batch))
        self._batch.clear()

    def close(self, notice: bytes = b"") -> None:
        for fd in list(self.fds):
            for _ in range(DRAIN_READS):
                if not self.read(fd):
                    break
        self.log.append(b"".join(self._batch) + (self._lines.release() if self._lines else b"") + notice)
        self.log.close()


class Interleaver:
    """Merges two pipes line by line. An unfinished line shows at once, and the other pipe waits for it."""

    def __init__(self) -> None:
        self._owner: int | None = None  # The pipe whose line is open.
        self._other = -1
        self._waiting = bytearray()
        self.due = math.inf

    def feed(self, fd: int, data: bytes) -> bytes:
        if self._owner is None:
            return self._pass(fd, data)
        if fd != self._owner:
            self._other = fd
            self._waiting += data
            self.due = min(self.due, time.monotonic() + OPEN_LINE_SECONDS)
            return self.release() if len(self._waiting) > OPEN_LINE_BYTES else b""
        end = data.rfind(b"\n") + 1
        if not end or not self._waiting:
            return self._pass(fd, data)
        merged = data[:end] + self._pass(self._other, self._take())
        return merged + self.feed(fd, data[end:]) if end < len(data) else merged

    def release(self) -> bytes:
        """Give up on the open line: end it, so that what has waited starts a line of its own."""
        return b"\n" + self._pass(self._other, self._take()) if self._waiting else b""

    def _take(self) -> bytes:
        waiting, self._waiting, self.due = bytes(self._waiting), bytearray(), math.inf
        return waiting

    def _pass(self, fd: int, data: bytes) -> bytes:
        self._owner = None if data.endswith(b"\n") else fd
        return data
