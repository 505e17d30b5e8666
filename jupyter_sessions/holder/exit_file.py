"""The file in which a holder leaves the exit status for an absent host.

It exists from the moment that a start is attempted.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os

from .channel import Message

SIZE = 4096


def reserve(path: str) -> int:
    """Create and lock the file, and allocate its space now: the disk may be full by the exit."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        written = 0
        while written < SIZE:
            written += os.write(fd, b" " * (SIZE - written))
    except OSError:
        os.close(fd)
        raise
    with contextlib.suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return fd


def is_held(path: str) -> bool:
    """Whether a living process has locked the file, as a holder does its exit file and a host its lock."""
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def write(fd: int, exit: Message) -> None:
    with contextlib.suppress(OSError):
        os.pwrite(fd, json.dumps(exit).encode(), 0)
    with contextlib.suppress(OSError):
        os.close(fd)


def read(path: str) -> Message | None:
    try:
        with open(path, "rb") as file:
            exit = json.loads(file.read(SIZE))
    except (OSError, ValueError):
        return None
    return exit if isinstance(exit, dict) else None
