"""A run's output: bytes appended once, in segment files named by their first byte's offset.

Offsets never change. The cap drops whole segments from the front. Holders import this module,
so it uses the standard library alone.
"""

from __future__ import annotations

import bisect
import collections
import contextlib
import math
import os
import struct
import time

from .notices import unwritten_notice

# The cap is met by dropping a segment, so at least seven eighths of it is always kept.
SEGMENTS = 8
MAX_SEGMENT_BYTES = 32 * 1024 * 1024
# An entry of the "times" files: an offset, and the epoch ms at which output from there on came.
TIME = struct.Struct("<QQ")
RECENT_BYTES = 1024  # An echo goes from the writer to the readers without a trip to the disk.
# For a run with metrics, the cap sets segments aside under this extension until they have been searched.
UNREAD, MAX_UNREAD_BYTES = "unread", 1024**3


def _path(folder: str, kind: str, start: int) -> str:
    return os.path.join(folder, f"{start:016x}.{kind}")


def first_segment(folder: os.PathLike[str], kind: str) -> str:
    return _path(os.fspath(folder), kind, 0)


def _starts(folder: str, kind: str) -> list[int]:
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    starts = []
    for name in names:
        if name.endswith(f".{kind}"):
            with contextlib.suppress(ValueError):
                starts.append(int(name.partition(".")[0], 16))
    return sorted(starts)


def _end(folder: str, kind: str, starts: list[int]) -> int:
    try:
        return starts[-1] + os.path.getsize(_path(folder, kind, starts[-1])) if starts else 0
    except OSError:
        return starts[-1]


def discard_unread(folder: str, offset: int) -> None:
    """Erase the segments that were set aside and end by `offset`."""
    for start in _starts(folder, UNREAD):
        with contextlib.suppress(OSError):
            if start + os.path.getsize(path := _path(folder, UNREAD, start)) > offset:
                return
            os.unlink(path)


def truncate(folder: str, kind: str, end: int) -> None:
    """Erase all from offset `end` on."""
    for start in _starts(folder, kind):
        if start > end:
            os.unlink(_path(folder, kind, start))
        elif start + os.path.getsize(path := _path(folder, kind, start)) > end:
            os.truncate(path, end - start)


def drop_all_but(folder: str, kind: str, last: int) -> None:
    """Erase all but the `last` bytes. If there is no room to copy those, their whole segment stays."""
    starts = _starts(folder, kind)
    first = max(0, (end := _end(folder, kind, starts)) - last)
    if last and starts and first > starts[0] and first not in starts:
        path = _path(folder, kind, first)
        with contextlib.suppress(OSError, Dropped):
            with open(os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(LogReader(folder, kind).read(first, next((s for s in starts if s > first), end)))
                file.flush()
                os.fsync(file.fileno())
            os.rename(f"{path}.new", path)
            bisect.insort(starts, first)
    for start in starts[: max(0, bisect.bisect_right(starts, first) - 1)] if last else starts:
        with contextlib.suppress(OSError):
            os.unlink(_path(folder, kind, start))


class SegmentWriter:
    """Appends to a capped series of files. `kind` is their extension: "log", "times" or a stream name."""

    def __init__(self, folder: str, cap: int, kind: str) -> None:
        self._folder, self._kind = folder, kind
        self._starts = _starts(folder, kind)
        self._fd = -1
        self.cap = cap
        self.end = _end(folder, kind, self._starts)
        self.kept_from = math.inf  # The cap drops nothing from this offset on.

    def set_cap(self, cap: int) -> None:
        self.cap = cap
        self._make_room(0)

    def write(self, data: bytes) -> bytes:
        """Write as much as can be written, and return the rest."""
        size = max(1, min(self.cap // SEGMENTS, MAX_SEGMENT_BYTES))
        with contextlib.suppress(OSError):
            if self._fd >= 0 and not os.fstat(self._fd).st_nlink:  # Somebody has deleted the store.
                self.close_segment()
                self._starts = []
            while data:
                if not self._starts or self.end - self._starts[-1] >= size:
                    self._open_segment(self.end)
                    self._starts.append(self.end)
                elif self._fd < 0:
                    self._open_segment(self._starts[-1])
                piece = data[: size - (self.end - self._starts[-1])]
                self._make_room(len(piece))
                written = os.write(self._fd, piece)
                self.end += written
                data = data[written:]
        return data

    def _make_room(self, size: int) -> None:
        starts = self._starts
        while len(starts) > 1 and self.end + size - starts[0] > self.cap and starts[1] <= self.kept_from:
            with contextlib.suppress(OSError):
                self._drop(starts.pop(0))

    def _drop(self, start: int) -> None:
        os.unlink(_path(self._folder, self._kind, start))

    def _open_segment(self, start: int) -> None:
        self.close_segment()
        self._fd = os.open(
            _path(self._folder, self._kind, start), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600
        )

    def close_segment(self) -> None:
        fd, self._fd = self._fd, -1
        if fd >= 0:
            with contextlib.suppress(OSError):
                os.close(fd)


class LogWriter(SegmentWriter):
    """Appends, and never raises: what cannot be written is counted, and marked once there is room."""

    def __init__(self, folder: str, cap: int, *, keeps_unread: bool = False) -> None:
        super().__init__(folder, cap, "log")
        self._unread = collections.deque(_starts(folder, UNREAD)) if keeps_unread else None
        # A multiple of the entry's size, so that the cap drops whole entries.
        self._times = SegmentWriter(folder, max(1, cap // 2048) * SEGMENTS * TIME.size, "times")
        self._timed = 0 if self._times.end % TIME.size == 0 else math.inf
        self._notice = b""  # What is still to be written of a notice that was cut short.
        self.lost = 0  # Bytes lost since the last notice.
        self.unwritten = 0  # Bytes lost in total.
        self.last = b""  # The log's last bytes, if the last append was as small as an echo.

    def append(self, data: bytes) -> None:
        if data and (now := time.time_ns() // 1_000_000) > self._timed:
            self._times.write(TIME.pack(self.end, now))
            self._timed = math.inf if self._times.end % TIME.size else now  # A full disk may cut an entry.
        rest = self.write(data) if self._mark_gap() else data
        self.lost += len(rest)
        self.unwritten += len(rest)
        self.last = b"" if rest or len(data) > RECENT_BYTES else data

    def close(self) -> None:
        self._mark_gap()
        self.close_segment()
        self._times.close_segment()

    def _drop(self, start: int) -> None:
        if (unread := self._unread) is None:
            super()._drop(start)
            return
        try:
            os.rename(_path(self._folder, "log", start), _path(self._folder, UNREAD, start))
        except OSError:  # On a full disk, even a name may need room.
            super()._drop(start)
            return
        unread.append(start)
        while unread and self._starts[0] - unread[0] > MAX_UNREAD_BYTES:
            with contextlib.suppress(FileNotFoundError):  # It has been searched.
                os.unlink(_path(self._folder, UNREAD, unread.popleft()))

    def _mark_gap(self) -> bool:
        if self._notice:
            self._notice = self.write(self._notice)
        if self.lost and not self._notice:
            notice = f"\x1b[0m\r\n{unwritten_notice(self.lost)}\r\n".encode()
            rest = self.write(notice)
            if len(rest) < len(notice):
                self._notice, self.lost = rest, 0
        return not (self.lost or self._notice)


class Dropped(Exception):
    """The cap has dropped the bytes that were asked for, or the log was erased."""


class LogReader:
    """Reads by offset, from any thread. It keeps no file open, so dropped segments free their space."""

    def __init__(self, folder: str, kind: str = "log") -> None:
        self._folder, self._kind = folder, kind
        self._starts: list[int] = []
        self._recent = (0, b"")
        self.end = 0  # The owner advances this as the writer reports.

    def remember(self, end: int, last: bytes) -> None:
        """Cache the bytes `last`, which end at offset `end`, so that reading them needs no disk."""
        start, known = self._recent
        if start + len(known) == end - len(last):
            last = known[-RECENT_BYTES:] + last
        self._recent = (end - len(last), last)

    def forget(self) -> None:
        self._recent = (0, b"")

    def refresh(self) -> None:
        """Update `end` from the files on disk."""
        self._starts = _starts(self._folder, self._kind)
        self.end = max(self.end, _end(self._folder, self._kind, self._starts))

    def start(self) -> int:
        """The first offset that can still be read."""
        starts = self._starts = _starts(self._folder, self._kind)
        return starts[0] if starts else self.end

    def read(self, start: int, end: int) -> bytes:
        """Exactly the bytes from `start` up to `end`, which the writer must have reported."""
        known_from, known = self._recent
        if known_from <= start and end <= known_from + len(known):
            return known[start - known_from : end - known_from]
        parts = []
        while start < end:
            part = self._read_segment(start, end)
            if not part:
                self._starts = _starts(self._folder, self._kind)
                part = self._read_segment(start, end)
            if not part:
                raise Dropped
            parts.append(part)
            start += len(part)
        return b"".join(parts)

    def read_back(self, start: int, end: int) -> bytes:
        """Like `read`, but skip whatever the cap has dropped from the front."""
        while True:
            try:
                return self.read(start, end)
            except Dropped:
                start = self.next_readable(start)

    def warm(self, start: int, end: int) -> None:
        """Read that range only to bring it into the system's cache."""
        self.start()
        with contextlib.suppress(OSError):
            self.read_back(start, min(end, self.end))

    def next_readable(self, dropped: int) -> int:
        """The next offset that can be read, after a read at `dropped` has failed."""
        self.start()
        return next((start for start in self._starts if start > dropped), max(self.end, dropped + 1))

    def _read_segment(self, start: int, end: int) -> bytes:
        starts = self._starts
        index = bisect.bisect_right(starts, start) - 1
        if index < 0:
            return b""
        try:
            fd = os.open(_path(self._folder, self._kind, starts[index]), os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            return os.pread(fd, end - start, start - starts[index])
        finally:
            os.close(fd)
