"""A terminal's state at an offset of a log. A checkpoint never changes, and the next is made from it.

Lines are taken out of the emulator as they scroll off its screen, and kept compressed, so a checkpoint is
small and quick to resume. These functions block.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..wire.limits import MAX_HISTORY_LINES
from . import queries, reading, replay, restore
from .emulator import SCROLLBACK_ROWS, Emulator
from .keys import KeyModes
from .plain import COLOUR
from .reading import Extent, History
from .scrollback import NEW_LINE, Scrollback

MAX_HELD_BYTES = 8 * 1024 * 1024  # The most plain output to buffer, in case later lines make it moot.

_CANCEL, _ERASE_SCROLLBACK, _RESET = b"\x18", b"\x1b[3J", b"\x1bc"
_IGNORED_STRING = b"\x1b]9999;"  # Opens an escape string whose content is not shown.
# The sequences that we track ourselves: reset, erase scrollback, and a switch of screens.
_EVENT = re.compile(
    rb"(\x1b(?:c|\[3J|\[\?(?:[0-9]{1,4};){0,8}(?:1049|1047|47)(?:;[0-9]{1,4}){0,8}[hl]))",
)


@dataclass(frozen=True)
class Checkpoint:
    start: int  # The offset at which the terminal was fresh.
    offset: int
    terminal: bytes = b""
    scrollback: Scrollback = field(default_factory=Scrollback)
    is_in_a_string: bool = False  # Inside a title or an image, whose remainder is not text.

    def history(self, most_bytes: int, most_lines: int) -> History:
        """Draw the terminal for a new view, dropping the oldest lines to fit.

        `most_lines` counts scrollback only.
        """
        scrollback, tail = self.scrollback, _IGNORED_STRING * self.is_in_a_string
        whole = scrollback.drawing()
        # It may start mid-line.
        above = _last(whole, len(whole) - 2 * len(NEW_LINE)) if scrollback.is_cut else whole
        if (extra := above.count(NEW_LINE) - most_lines) > 0:
            above = above.split(NEW_LINE, extra)[-1]
        with Emulator(self.terminal) as terminal:
            drawn, modes = restore.state(terminal, above) + tail, restore.input_modes(terminal)
            if len(drawn) > most_bytes:
                room = most_bytes - (len(drawn) - len(above)) - len(NEW_LINE)
                above = _last(above, room)
                drawn = restore.state(terminal, above) + tail
            if len(drawn) > most_bytes:  # Not even the screen fits.
                drawn, modes, whole = _last(drawn, most_bytes), restore.modes(terminal), drawn
        return History(replay.decode(drawn), modes.decode(), scrollback.is_cut or above != whole, self.offset)

    def visible_text(self) -> str:
        with Emulator(self.terminal) as terminal:
            return terminal.text()

    def is_full_screen(self) -> bool:
        with Emulator(self.terminal) as terminal:
            return terminal.is_full_screen

    def key_modes(self) -> KeyModes:
        with Emulator(self.terminal) as terminal:
            return KeyModes(terminal.has_mode(1), bool(terminal.keyboard_flags & 1))


@dataclass(frozen=True)
class Playback:
    """The output to play, with the sizes that the program was told."""

    extent: Extent
    least_cols: int  # The least width outside full-screen programs: many progress bars keep their first.
    has_tty: bool
    opening_modes: bytes = b""  # Modes set by the first output, in case the log's cap drops it.


def advance(checkpoint: Checkpoint, playback: Playback, most_bytes: int) -> Checkpoint:
    """Play up to `most_bytes` more output, and return the new checkpoint.

    Unless the extent is final, this stops before an unfinished escape sequence.
    """
    extent = playback.extent
    end = min(extent.end, checkpoint.offset + most_bytes)
    with Emulator(checkpoint.terminal) as terminal:
        player = _Player(terminal, checkpoint, playback)
        for start, stop in replace(extent, start=checkpoint.offset, end=end).stretches():
            player.resize(*extent.size_at(start))
            player.play(stop, is_last=extent.is_final and stop == extent.end)
        if end == extent.end:
            player.resize(extent.cols, extent.rows)
        return Checkpoint(
            checkpoint.start, player.offset, terminal.save(), player.scrollback, player.is_in_a_string
        )


class _Player:
    def __init__(self, terminal: Emulator, checkpoint: Checkpoint, playback: Playback) -> None:
        self.offset, self.scrollback = checkpoint.offset, checkpoint.scrollback
        self.is_in_a_string = checkpoint.is_in_a_string
        self._terminal, self._playback, self._size = terminal, playback, terminal.size

    def resize(self, cols: int, rows: int) -> None:
        self._size = cols, rows
        cols = cols if self._terminal.is_full_screen else max(cols, self._playback.least_cols)
        if (cols, rows) != self._terminal.size:
            self.scrollback = self.scrollback.closed()
            self._terminal.resize(cols, rows)
            self._take_scrollback()

    def play(self, end: int, *, is_last: bool) -> None:
        """Play the log up to `end`, skipping plain lines that later ones would push out of the scrollback."""
        held: deque[tuple[bytes, int]] = deque()
        lines = size = 0
        for piece in self._pieces(end, is_last=is_last):
            is_plain = not (self.is_in_a_string or (b"\x1b" in piece and queries.may_be_in(piece)))
            held.append((piece, piece.count(b"\n")))
            lines, size = lines + held[-1][1], size + len(piece)
            while held:
                first, count = held[0]
                if is_plain and lines - count > MAX_HISTORY_LINES + self._size[1]:
                    self._pass_over(first)
                elif not is_plain or size > MAX_HELD_BYTES:
                    self._feed(first)
                else:
                    break
                held.popleft()
                lines, size = lines - count, size - len(first)
        for piece, _ in held:
            self._feed(piece)

    def _pieces(self, end: int, *, is_last: bool) -> Iterator[bytes]:
        unfinished = b""
        for block in reading.blocks(self._playback.extent.log, self.offset, end, 64 * 1024):
            if isinstance(block, int):
                if self.offset == self._playback.extent.start:
                    yield self._playback.opening_modes
                self.offset, unfinished = self.offset + len(unfinished) + block, b""
                self.scrollback = replace(self.scrollback, is_cut=True)
                yield NEW_LINE
                continue
            data = unfinished + block
            size = len(data) if is_last and self.offset + len(data) == end else replay.whole_end(data)
            self.offset, unfinished = self.offset + size, data[size:]
            yield data[:size] if self._playback.has_tty else data[:size].replace(b"\n", NEW_LINE)

    def _pass_over(self, piece: bytes) -> None:
        """Skip a piece of output, applying only the colours that it leaves set."""
        if b"\x1b" in piece:
            self._feed(b"".join(COLOUR.findall(piece, max(0, piece.rfind(b"\x1b[0m")))[-64:]))
        if not self._terminal.is_full_screen:
            self.scrollback = replace(self.scrollback, is_cut=True)

    def _feed(self, piece: bytes) -> None:
        terminal = self._terminal
        if self.is_in_a_string:
            terminal.feed(_IGNORED_STRING)
        for part in _EVENT.split(piece) if b"\x1b" in piece else [piece]:
            is_emptied = part == _RESET or (part == _ERASE_SCROLLBACK and not terminal.is_full_screen)
            terminal.feed(part)
            if is_emptied:
                self.scrollback = Scrollback()
            if _EVENT.fullmatch(part):
                self.resize(*self._size)
        escape = piece.rfind(b"\x1b")
        opens_a_string = self.is_in_a_string if escape < 0 else piece[escape + 1 : escape + 2] in b"]PX^_"
        self.is_in_a_string = terminal.is_in_a_sequence and opens_a_string
        if terminal.is_in_a_sequence:
            terminal.feed(_CANCEL)
        self._take_scrollback()

    def _take_scrollback(self) -> None:
        if count := self._terminal.scrollback_rows:
            # The emulator gives up its oldest rows some way short of its limit.
            kept = self.scrollback if count < SCROLLBACK_ROWS * 0.9 else Scrollback(is_cut=True)
            self.scrollback = kept.with_more(restore.scrollback(self._terminal))
            self._terminal.feed(_ERASE_SCROLLBACK)


def _last(drawn: bytes, room: int) -> bytes:
    """The last whole lines that fit in `room`, or else the end of one line with a newline added."""
    start = len(drawn) - max(0, room)
    if 0 <= (line := drawn.find(NEW_LINE, max(0, start - len(NEW_LINE)))) < len(drawn) - len(NEW_LINE):
        return drawn[line + len(NEW_LINE) :]
    part = drawn[replay.whole_start(drawn, start + len(NEW_LINE)) :] if room > len(NEW_LINE) else b""
    return part and part.removesuffix(NEW_LINE) + NEW_LINE
