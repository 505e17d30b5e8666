"""Ways to read a log: its history, its last lines, and all of it as text. All do blocking I/O."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from . import replay
from .log import Dropped, LogReader
from .notices import dropped_notice
from .plain import COLOUR, PlainText
from .redraws import without_dead_frames
from .rows import Line, Lines, to_text
from .screen import Screen

BLOCK = 256 * 1024
# A line that was redrawn over more bytes than this is a progress bar: only its end decides how it looks.
REDRAWN_BYTES = 16 * 1024
# How far back the start of a line is looked for, so that a tail's cost does not grow with the log.
MAX_SCAN_BYTES = 16 * 1024 * 1024
MAX_KEPT_CHARACTERS = 2 * 1024 * 1024  # Longer text is rendered twice, to count its lines and to send them.
NESTED_FRAMES = 20  # With fewer, skipping a nested bar saves too little to be worth its risk.
CONTEXT_BYTES = 4096  # Longer than any sequence but a string.

_BORDER = re.compile(rb"[\x07\x1b\n]")
_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_SETS_REGION = re.compile(rb"\x1b\[[0-9;]{0,16}r")
_MOVES = re.compile(rb"\x1b(?:\[[0-9;]*+[ABEFHLMSTdefu]|[8M])")  # To another row, other than by a newline.
# The moves that a nested bar makes between frames: up, and down to the same row. Deepest first.
_UP_AND_DOWN = [b"\x1b[A" * depth + b"\r\n" * depth + b"\r" for depth in (4, 3, 2, 1)]


@dataclass(frozen=True)
class Extent:
    """A part of a log, and the size of the terminal that it was written to."""

    log: LogReader
    start: int
    end: int
    cols: int
    rows: int
    earlier_sizes: Sequence[tuple[int, int, int]] = ()  # The (offset, cols, rows) of each earlier size.
    is_final: bool = False  # No more output will follow, so an unfinished character stays so.

    def size_at(self, offset: int) -> tuple[int, int]:
        sizes = ((cols, rows) for until, cols, rows in self.earlier_sizes if offset < until)
        return next(sizes, (self.cols, self.rows))

    def stretches(self) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each range over which the terminal's size was constant."""
        changes = (until for until, *_ in self.earlier_sizes if self.start < until < self.end)
        return itertools.pairwise([self.start, *changes, self.end])


@dataclass(frozen=True)
class Tail:
    lines: list[Line]
    omitted_lines: int | None  # None if there are too many to count.
    omitted_bytes: int

    @property
    def text(self) -> str:
        return "".join("".join(text for text, _ in line) + "\n" for line in self.lines)


@dataclass(frozen=True)
class History:
    """What a fresh terminal is given: `modes`, and then `text`."""

    text: str
    modes: str
    is_cut: bool
    end: int  # The offset at which live output continues.


def history(log: LogReader, start: int, limit: int, *, final: bool) -> History:
    """The last `limit` bytes from `start` on, fit to replay."""
    end = log.end
    wanted = max(start, end - limit - replay.LOOK_BACK)
    data = log.read_back(wanted, end)
    first = max(0, len(data) - limit)
    if first:
        first = replay.whole_start(data, first)
    elif end - len(data) > start:
        first = replay.after_drop(data)
    last, offset = len(data) if final else replay.whole_end(data), end - len(data)
    return History(replay.replay(data[first:last]), "", offset + first > start, offset + last)


def blocks(log: LogReader, start: int, end: int, size: int = BLOCK) -> Iterator[bytes | int]:
    """Yield the range in blocks. An int in place of a block counts bytes that the cap has dropped."""
    while start < end:
        try:
            block = log.read(start, min(end, start + size))
        except Dropped:
            resume = min(end, log.next_readable(start))
            yield resume - start
            start = resume
        else:
            yield block
            start += len(block)


def up_to_a_line_end(extent: Extent) -> Extent:
    """Shorten the extent to its last newline, if there is one near its end."""
    last = extent.log.read_back(max(extent.start, extent.end - CONTEXT_BYTES), extent.end)
    _, newline, rest = last.rpartition(b"\n")
    return replace(extent, end=extent.end - len(rest)) if newline else extent


def as_plain(extent: Extent) -> tuple[str, int]:
    """Return the extent as plain text, and the offset reached, which is later if the cap dropped more.

    Adjacent extents give the same text as one would, wherever they are cut.
    """
    log, plain, text, offset = extent.log, PlainText(), "", extent.start
    before = plain.feed(_context(log, offset))
    for block in blocks(log, offset, extent.end):
        if isinstance(block, int):
            end = max(offset + block, log.start())
            is_in_a_line = offset > 0 and not (text or before).endswith("\n")
            return text + "\n" * is_in_a_line + dropped_notice(end - offset) + "\n", end
        text, offset = text + plain.feed(block), offset + len(block)
    return text + plain.feed(b"", final=extent.is_final), offset


def _context(log: LogReader, offset: int) -> bytes:
    """The bytes before `offset` that a PlainText must be fed to resume there in the right state."""
    near = log.read_back(max(0, offset - CONTEXT_BYTES), offset)
    data, position = near, offset - len(near)
    # An image in a terminal is one sequence of megabytes, and only its start says that this is no text.
    while data and not _BORDER.search(data) and offset - position < MAX_SCAN_BYTES:
        first, data = data[:1], log.read_back(max(0, position - BLOCK), position)
        position -= len(data)
        if _BORDER.search(data):
            return data + first + near
    return near


def as_text(extent: Extent, setup: bytes = b"") -> Iterator[str]:
    """Render the extent, on a screen that is first given `setup`."""
    screen, dropped = Screen(*extent.size_at(extent.start)), False
    for start, end in extent.stretches():
        screen.resize(*extent.size_at(start))
        screen.feed(setup if start == extent.start else b"")
        for block in blocks(extent.log, start, end):
            if isinstance(block, int):
                yield to_text(screen.take_all()) + dropped_notice(block) + "\n"
            else:
                parts = without_dead_frames(block[replay.after_drop(block) :] if dropped else block, screen)
                yield "".join(_through(screen, part) for part in parts)
            dropped = isinstance(block, int)
    screen.feed(b"", final=True)
    yield to_text(screen.take_all())


def _through(screen: Screen, data: bytes) -> str:
    """Feed the screen, and return the text that leaves it. Most plain lines skip the screen."""
    data, passed = COLOUR.sub(b"", data) if b"\x1b" in data else data, ""
    first, last = data.find(b"\n") + 1, _line_start(data, len(data), screen.height + 1)
    if first < last:
        screen.feed(data[:first])
        lines = data[first : data.rfind(b"\n") + 1].replace(b"\r\n", b"\n")
        if screen.is_at_fresh_line and len(lines.translate(None, _CONTROLS)) == len(lines):
            lines = lines[: _line_start(lines, len(lines), screen.height + 1)]
            passed, first = to_text(screen.take_all()) + replay.decode(lines), last
        data = data[first:]
    screen.feed(data)
    return passed + to_text(screen.take_passed())


def _line_start(data: bytes, end: int, count: int) -> int:
    for _ in range(count):
        end = data.rfind(b"\n", 0, end)
        if end < 0:
            break
    return end + 1


def start_of_last_lines(extent: Extent, count: int) -> int:
    """The offset at which the last `count` lines start, counting raw newlines."""
    end = extent.end
    if not count:
        return end
    limit = end - 1  # A final newline starts no line.
    while limit > extent.start:
        block = extent.log.read_back(max(extent.start, limit - 32 * 1024), limit)
        if not block:
            break
        limit -= len(block)
        if (found := block.count(b"\n")) >= count:
            return limit + _line_start(block, len(block), count)
        count -= found
    return extent.start


def last_lines(extent: Extent, count: int) -> Iterator[str]:
    """Render the last `count` lines as text.

    A program that moves the cursor up writes many newlines for each line that stays, so this may have to
    start much earlier.
    """
    if not count:
        return
    start = start_of_last_lines(extent, count)
    near = blocks(extent.log, max(extent.start, start - CONTEXT_BYTES), extent.end)
    # After a move, the first screenful may land in the wrong rows, unless it is the log's own first.
    spare = extent.rows * any(isinstance(block, bytes) and _MOVES.search(block) for block in near)
    for start in _ever_earlier(extent, count + spare):
        part, setup = replace(extent, start=start), _region_before(extent, start) if spare else b""
        texts, size, extra = [], 0, -count
        for text in as_text(part, setup):
            size, extra = size + len(text), extra + text.count("\n")
            texts += [text] * (size <= MAX_KEPT_CHARACTERS)
            yield ""  # Lets the caller notice that its reader has gone.
        if extra >= spare or start == extent.start:
            break
    for text in texts if size <= MAX_KEPT_CHARACTERS else as_text(part, setup):
        yield text.split("\n", extra)[-1] if 0 < extra <= text.count("\n") else text * (extra <= 0)
        extra -= text.count("\n")


def _ever_earlier(extent: Extent, count: int) -> Iterator[int]:
    """Yield starts of lines, from the last `count` to the first. Each reaches up to 8 times as far back."""
    start, size = start_of_last_lines(extent, count), extent.end - extent.start
    yield start
    for shift in range(30, -1, -3):
        if (offset := extent.end - (size >> shift)) < start:
            yield (start := start_of_last_lines(replace(extent, end=offset), 1))


def tail(extent: Extent, count: int, budget: int) -> Tail:
    """The last `count` lines as a terminal would show them, from at most about `budget` bytes."""
    raw_lines = _lines_backwards(extent, budget)
    taken: list[tuple[int, bytes]] = []
    start, size, wanted = extent.end, 0, count + 1
    while True:
        exhausted = True
        for start, line in raw_lines:
            taken.append((start, line))
            size += len(line)
            if size >= budget or len(taken) >= wanted:
                exhausted = size >= budget
                break
        moves = any(_MOVES.search(line) for _, line in taken)
        lines = _rendered(extent, taken[::-1], _region_before(extent, start) if moves else b"")
        # A program that moves up writes many newlines for each line that stays, and those cut from
        # their beginning land in the wrong rows: a screenful more must be rendered than is shown.
        if exhausted or len(lines) >= count + (extent.rows if moves else 0):
            break
        wanted *= 8
    extra = max(0, len(lines) - count)
    before = start - extent.start
    earlier = extent.log.read_back(extent.start, start) if before <= BLOCK else b""
    countable = len(earlier) == before and (not earlier or earlier.endswith(b"\n"))
    shed = sum(len(text) + 1 for line in lines[:extra] for text, _ in line)
    return Tail(lines[extra:], earlier.count(b"\n") + extra if countable else None, before + shed)


def _rendered(extent: Extent, raw_lines: list[tuple[int, bytes]], setup: bytes) -> list[Line]:
    screen, lines = Screen(extent.cols, extent.rows), Lines()
    for size, run in itertools.groupby(raw_lines, lambda each: extent.size_at(each[0])):
        screen.resize(*size)
        data, setup = setup + b"".join(line for _, line in run), b""
        for start in range(0, len(data), BLOCK):  # A row takes twenty times the memory of its text.
            screen.feed(data[start : start + BLOCK])
            lines.add(screen.take_passed())
    screen.feed(b"", final=extent.is_final)
    lines.add(screen.take_all())
    return lines.finish()


def _region_before(extent: Extent, offset: int) -> bytes:
    """The last sequence before `offset` that set the scrolling region, if it is near and still holds."""
    resized = (until for until, *_ in extent.earlier_sizes if until <= offset)
    data = extent.log.read_back(max(extent.start, offset - BLOCK, *resized), offset)
    return b"".join(_SETS_REGION.findall(data)[-1:])


def _lines_backwards(extent: Extent, longest: int) -> Iterator[tuple[int, bytes]]:
    """Yield each line and its offset, last first. A line over `longest` bytes is cut, and ends the scan."""
    position = end = extent.end  # `data` holds the log from `position`; the current line stops at `end`.
    data, redrawn, step = b"", b"", 16 * 1024
    while True:
        stop = end - position
        newline = data.rfind(b"\n", 0, max(0, stop - (0 if redrawn else 1)))
        if not redrawn and stop - newline > 2 * REDRAWN_BYTES:
            back = data.find(b"\r", stop - REDRAWN_BYTES, stop - REDRAWN_BYTES // 2)
            redrawn = data[back:stop] if back >= 0 else b""
            if redrawn:
                end, stop = position + back, back
        if not redrawn and stop - newline - 1 > longest:
            cut = replay.whole_start(data, stop - longest)
            yield position + cut, data[cut:stop]
            return
        if newline >= 0:
            end = position + newline + 1
            yield end, redrawn or data[newline + 1 : stop]
            redrawn = b""
            continue
        in_reach = extent.end - position < MAX_SCAN_BYTES + longest
        more = extent.log.read_back(max(extent.start, position - step), position) if in_reach else b""
        if not more:
            cut = replay.after_drop(data[:stop]) if position > extent.start else 0
            if redrawn or stop > cut:
                yield position + cut, redrawn or data[cut:stop]
            return
        if more.count(_UP_AND_DOWN[-1]) >= NESTED_FRAMES:  # Put a nested bar's frames on one line.
            for move in _UP_AND_DOWN:
                more = more.replace(move, b"\r" * len(move))
        if redrawn:
            end, stop = position, 0
        data, position, step = more + data[:stop], position - len(more), min(step * 2, 4 * BLOCK)
