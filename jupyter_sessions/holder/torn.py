"""Telling whether an ended run's output is all there. A power cut can shorten a file, or end it in zeros.

Programs write zeros too, so the holder notes in its exit file where each kind of output truly ends.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from ..output.log import Dropped, LogReader, truncate
from . import exit_file
from .channel import Message

BLOCK_BYTES = 64 * 1024


class Damage(NamedTuple):
    end: int  # Where the log now ends.
    lost: int  # How many bytes the holder wrote after that.
    zeros: int  # How many zero bytes it ends in that no holder has vouched for.


def ends(folder: str, kinds: Iterable[str]) -> dict[str, tuple[int, int]]:
    """For each kind of output, where it ends without its last zeros, and with them."""
    found = {}
    for kind in kinds:
        (log := LogReader(folder, kind)).refresh()
        with contextlib.suppress(OSError, Dropped):
            found[kind] = _before_zeros(log, log.end), log.end
    return found


def sync(folder: str) -> None:
    """Make a run's files outlast a power cut."""
    with contextlib.suppress(OSError):
        for name in [*os.listdir(folder), os.curdir]:
            fd = os.open(os.path.join(folder, name), os.O_RDONLY)
            try:
                os.fsync(fd)
            finally:
                os.close(fd)


def without_last_zeros(folder: str) -> None:
    """Cut the zeros off a log that is a copy, so that what they stand for is fetched again."""
    with contextlib.suppress(OSError, KeyError):
        truncate(folder, "log", ends(folder, ["log"])["log"][0])


def mend(folder: str) -> Damage | None:
    """Cut off zeros that stand in for output, and say what the log lacks. Safe to repeat."""
    damage = None
    with contextlib.suppress(OSError, Dropped, ValueError, TypeError):
        paths = (os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".exit"))
        exits = filter(None, map(exit_file.read, paths))  # A shell has one for each start.
        last: Message = max(exits, key=lambda exit: exit.get("endedAt", 0), default={})
        for kind, (solid, end) in {"log": (0, 0), **last.get("ends", {})}.items():
            (log := LogReader(folder, kind)).refresh()
            if log.end <= end and (good := _before_zeros(log, min(solid, log.end))) < min(solid, log.end):
                truncate(folder, kind, good)
                log.end = good
            if kind == "log" and (log.end or os.path.exists(os.path.join(folder, f"{0:016x}.log"))):
                zeros = log.end - max(end, _before_zeros(log, log.end)) if log.end > end else 0
                damage = Damage(log.end, max(0, end - log.end), zeros)
    return damage if damage and (damage.lost or damage.zeros) else None


def _before_zeros(log: LogReader, end: int) -> int:
    first, size = log.start(), 1
    while end > first:
        start = max(first, end - size)
        if kept := len(log.read(start, end).rstrip(b"\0")):
            return start + kept
        end, size = start, BLOCK_BYTES
    return end
