"""The command line's own standard streams: which are pipes or files, and what is coming in."""

from __future__ import annotations

import contextlib
import enum
import glob
import io
import os
import select
import stat
import sys
from typing import Any

from ...client.errors import UsageError


class Piped(enum.Enum):
    NO = enum.auto()  # A terminal, or /dev/null.
    DATA = enum.auto()  # Data is waiting, or a program is there to print it.
    IDLE = enum.auto()  # A pipe that is only held open, as an agent does.
    EMPTY = enum.auto()


def is_redirected(fd: int) -> bool:
    try:
        mode = os.fstat(fd).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or stat.S_ISREG(mode)


def is_file() -> bool:
    return stat.S_ISREG(os.fstat(0).st_mode)


def piped_input() -> Piped:
    """What standard input has. This takes none of it, and never waits."""
    if sys.platform == "win32" or not is_redirected(0):
        return Piped.NO
    if is_file():
        return Piped.DATA if os.pread(0, 1, os.lseek(0, 0, os.SEEK_CUR)) else Piped.EMPTY
    if not _is_ready() and _has_producer():
        return Piped.DATA
    if not _is_ready():  # Asked again, since a producer may just have finished.
        return Piped.IDLE
    import fcntl  # Windows has neither.
    import termios

    return Piped.DATA if any(fcntl.ioctl(0, termios.FIONREAD, bytes(4))) else Piped.EMPTY


def wait_for_input() -> Piped:
    select.select([0], [], [])
    return piped_input()


def _is_ready() -> bool:
    return bool(select.select([0], [], [], 0)[0])


def _has_producer() -> bool:
    """Whether our input is some program's output, as in a pipeline. Only Linux tells."""
    for path in glob.iglob("/proc/[0-9]*/fd/1") if stat.S_ISFIFO(os.fstat(0).st_mode) else ():
        with contextlib.suppress(OSError):
            if os.readlink(path) == os.readlink("/proc/self/fd/0"):
                return True
    return False


class StandardInput(io.RawIOBase):
    """Reads standard input. A file's position is left as it is, for the loop or script that shares it."""

    def __init__(self, max_piped_bytes: int = sys.maxsize) -> None:
        self._at = os.lseek(0, 0, os.SEEK_CUR) if is_file() else None
        self._limit = self._left = max_piped_bytes

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._at is not None:
            data = os.pread(0, len(buffer), self._at)
            buffer[: len(data)] = data
            self._at += len(data)
            return len(data)
        select.select([0], [], [])  # Another program may have made it non-blocking.
        self._left -= (size := os.readv(0, [buffer]))
        if self._left < 0:
            raise UsageError(f"Piped input may be {self._limit >> 20:,} MiB here. Use a file, or `run`.")
        return size
