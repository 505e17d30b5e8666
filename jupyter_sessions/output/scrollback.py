"""The lines that have scrolled off a terminal's screen, as the bytes that draw them. They are compressed."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace

from ..wire.limits import MAX_ASKED_HISTORY_BYTES, MAX_HISTORY_LINES

NEW_LINE = b"\r\n"
PART_BYTES = 64 * 1024


@dataclass(frozen=True)
class Part:
    compressed: bytes
    lines: int
    size: int


@dataclass(frozen=True)
class Scrollback:
    parts: tuple[Part, ...] = ()
    newest: bytes = b""
    is_cut: bool = False

    def with_more(self, drawn: bytes) -> Scrollback:
        newest = self.newest + drawn
        if len(newest) < PART_BYTES:
            return replace(self, newest=newest)
        parts = (*self.parts, Part(zlib.compress(newest[:-2], 1), newest.count(b"\n", 0, -2), len(newest)))
        lines, size, first = sum(part.lines for part in parts), sum(part.size for part in parts), 0
        while (
            lines - parts[first].lines > MAX_HISTORY_LINES
            or size - parts[first].size > MAX_ASKED_HISTORY_BYTES
        ):
            lines, size, first = lines - parts[first].lines, size - parts[first].size, first + 1
        return Scrollback(parts[first:], newest[-2:], self.is_cut or first > 0)

    def closed(self) -> Scrollback:
        """A copy whose last line ends here, even if it wrapped onto the screen."""
        return self if not self.newest or self.newest.endswith(NEW_LINE) else self.with_more(NEW_LINE)

    def drawing(self) -> bytes:
        return b"".join([*(zlib.decompress(part.compressed) for part in self.parts), self.newest])
