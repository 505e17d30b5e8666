"""A captured run's streams, each kept exactly as it was written.

If the run has a reader, the cap drops nothing that it has yet to take: the command waits instead.
"""

from __future__ import annotations

import math
import os
import time

from ..output.log import SegmentWriter
from ..wire.data import STREAMS
from . import tree
from .channel import Message

READER_SECONDS = 0.5  # How often to check that the reader is still alive.


class Capture:
    def __init__(self, launch: Message, pipes: list[int]) -> None:
        self.fds = dict(zip(STREAMS, pipes, strict=True))
        self._writers = {
            fd: SegmentWriter(launch["folder"], launch["maxLogBytes"], name) for name, fd in self.fds.items()
        }
        self._sizes = dict.fromkeys(pipes, 0)
        self._cut_off: set[int] = set()
        pid = launch["readerPid"]
        self._reader = tree.look_up(pid) if pid else None
        self.due = time.monotonic() + READER_SECONDS if self._reader else math.inf
        # 0 is a reader on another machine, whose host lets go of both streams once it has died.
        self._read_from_afar = set(STREAMS) if pid == 0 else None
        if self._reader or pid == 0:
            for writer in self._writers.values():
                writer.kept_from = 0

    def add(self, fd: int, data: bytes) -> None:
        writer = self._writers[fd]
        if writer.end == self._sizes[fd]:  # After a failed write, keep a prefix with no hole in it.
            writer.write(data)
        self._sizes[fd] += len(data)

    def is_full(self, fd: int) -> bool:
        writer = self._writers[fd]
        return writer.end - writer.kept_from >= writer.cap

    def note_consumed(self, name: str, offset: int | None) -> None:
        self._writers[self.fds[name]].kept_from = math.inf if offset is None else offset

    def note_release(self, name: str) -> None:
        if self._read_from_afar:
            self._read_from_afar.discard(name)

    def cut_off(self, name: str) -> None:
        self._cut_off.add(self.fds[name])
        os.close(self.fds[name])

    def has_just_lost_its_reader(self) -> bool:
        if self._read_from_afar == set():
            self._read_from_afar = None
            return True
        if self._reader is None or time.monotonic() < self.due:
            return False
        if tree.is_alive(self._reader.pid, self._reader.started):
            self.due = time.monotonic() + READER_SECONDS
            return False
        self._reader, self.due = None, math.inf
        for name in STREAMS:
            self.note_consumed(name, None)
        return True

    def close(self) -> dict[str, int]:
        """Close the files, and return the size of each stream that was read to its end."""
        for writer in self._writers.values():
            writer.close_segment()
        return {name: self._sizes[fd] for name, fd in self.fds.items() if fd not in self._cut_off}
