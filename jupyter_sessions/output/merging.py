"""Merge several logs into one text, ordered by when each line ended. Does blocking I/O."""

from __future__ import annotations

import bisect
import heapq
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import reading
from .log import TIME, Dropped, LogReader
from .notices import dropped_notice
from .plain import without_escapes

BLOCK = 32 * 1024  # How much of each log is read at a time.
MAX_LINE_BYTES = 1024 * 1024  # A longer line is given in parts.
_COLOURS = (36, 33, 32, 35, 34, 96, 93, 92, 95, 94)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Part:
    """A range of one log. `started_at` is the time for output whose own time was not kept."""

    name: str
    folder: str
    start: int
    end: int
    started_at: int


def whole_lines_end(log: LogReader, start: int, end: int) -> int:
    """The offset after the last whole line, so that an unfinished line is not shown in two parts."""
    for size in (4096, MAX_LINE_BYTES):
        last = log.read_back(max(start, end - size), end)
        if (newline := last.rfind(b"\n")) >= 0:
            return end - len(last) + newline + 1
    return end if end - start > MAX_LINE_BYTES else start


def merged(parts: Sequence[Part], *, names: bool, timestamps: bool, colour: bool) -> Iterator[str]:
    width = max((len(part.name) for part in parts), default=0)
    labels: dict[str, str] = {}
    for name in dict.fromkeys(part.name for part in parts):
        label = f"{name:<{width}} | " * names
        labels[name] = (
            f"\x1b[{_COLOURS[len(labels) % len(_COLOURS)]}m{label}\x1b[0m" if colour and names else label
        )
    for at, part, line in _by_time(parts):
        clock = (
            f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(at // 1000))}.{at % 1000:03} "
            if timestamps
            else ""
        )
        yield f"{clock}{labels[part.name]}{line}\n"


def _by_time(parts: Sequence[Part]) -> Iterator[tuple[int, Part, str]]:
    """Yield the lines of all parts in time order. Logs are opened lazily, since a sweep has many."""
    heap: list[tuple[int, int, str | None]] = [(part.started_at, n, None) for n, part in enumerate(parts)]
    heapq.heapify(heap)
    open_logs: dict[int, Iterator[tuple[int, str]]] = {}
    while heap:
        at, index, line = heapq.heappop(heap)
        if line is None:
            open_logs[index] = _lines(parts[index])
        else:
            yield at, parts[index], line
        if following := next(open_logs[index], None):
            heapq.heappush(heap, (following[0], index, following[1]))
        else:
            del open_logs[index]


def _lines(part: Part) -> Iterator[tuple[int, str]]:
    if part.start >= part.end:
        return
    log, clock, offset, held = LogReader(part.folder), _Clock(part), part.start, b""
    log.end = part.end
    for block in reading.blocks(log, part.start, part.end, BLOCK):
        if isinstance(block, int):
            yield clock.at(offset), dropped_notice(block)
            offset, held = offset + block, b""
            continue
        *whole, rest = block.split(b"\n")
        for line in whole:
            offset += len(line) + 1
            yield clock.at(offset - 1), _as_left(held + line)
            held = b""
        offset, held = offset + len(rest), held + rest
        held = held[held.rstrip(b"\r").rfind(b"\r", 0, -BLOCK // 2) + 1 :]  # Drop old frames of a bar.
        if len(held) >= MAX_LINE_BYTES:
            yield clock.at(offset - 1), _as_left(held)
            held = b""
    if last := _as_left(held):
        yield clock.at(offset - 1), last


def _as_left(line: bytes) -> str:
    """A line as plain text. If it was redrawn, only its last frame."""
    frames = without_escapes(line).split(b"\r")
    last = next((frame for frame in reversed(frames) if frame.strip()), b"")
    return _CONTROLS.sub("", last.decode(errors="replace"))


class _Clock:
    """Looks up when each byte of a log was written. Offsets must be asked for in rising order."""

    def __init__(self, part: Part) -> None:
        self._times, self._now = LogReader(part.folder, "times"), part.started_at
        self._times.refresh()
        first = self._times.start()
        places = range(first + -first % TIME.size, self._times.end - TIME.size + 1, TIME.size)
        passed = bisect.bisect_right(places, part.start, key=lambda place: self._entries_at(place, 1)[0][0])
        self._entries = (
            entry for at in places[max(0, passed - 1) :: 256] for entry in self._entries_at(at, 256)
        )
        self._next = next(self._entries, None)

    def _entries_at(self, place: int, count: int) -> list[tuple[int, int]]:
        count = min(count, (self._times.end - place) // TIME.size)
        try:
            return list(TIME.iter_unpack(self._times.read(place, place + count * TIME.size)))
        except Dropped:
            return [(0, 0)]

    def at(self, offset: int) -> int:
        while self._next and self._next[0] <= offset:
            self._now, self._next = max(self._now, self._next[1]), next(self._entries, None)
        return self._now
