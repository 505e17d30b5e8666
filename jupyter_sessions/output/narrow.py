"""Redrawn output, for a terminal that we do not draw and that is narrower than the run.

A line wraps there onto rows that the program knows nothing of, so its returns and moves up fall short, and
each frame of a progress bar stays behind. Those moves are made longer. No text is left out.
"""

from __future__ import annotations

import math
import re
import time

from .rows import width_of

EDITING_SECONDS = 1  # A redraw this soon after a key is a line editor's, which knows the real width.
MAX_LINES = 100  # How many lines above the cursor are tracked.

_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f]+)|(?P<newline>\r*\n)|\r|\x08|\x1b\[(?P<number>[0-9;?]*)(?P<final>[@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]"
)
_REDRAW = re.compile(r"\r[^\n]|\x1b\[[0-9]*[AF]")


class Narrowing:
    def __init__(self) -> None:
        self._typed_at = -math.inf
        self._cols = 0
        self._forget()

    def _forget(self) -> None:
        self._heights = [1]  # The height of each recent line, in rows.
        self._line = self._column = 0

    def note_typing(self) -> None:
        self._typed_at = time.monotonic()

    def fit(self, text: str, cols: int) -> str:
        """Rewrite `text` for a terminal that is `cols` wide. It must not end inside an escape sequence."""
        if cols != self._cols:
            self._cols = cols
            self._forget()
        if time.monotonic() - self._typed_at < EDITING_SECONDS:
            self._forget()
            return text
        passed = ""
        if text.count("\n") > 2 * MAX_LINES and not _REDRAW.search(text):  # No need to track a flood.
            passed = text.rsplit("\n", MAX_LINES)[0] + "\n"
            self._forget()
        return passed + _TOKEN.sub(self._follow, text[len(passed) :])

    @property
    def _row(self) -> int:
        """The cursor's row within its wrapped line."""
        return max(0, self._column - 1) // self._cols

    def _follow(self, token: re.Match[str]) -> str:
        final, count = token["final"], int(token["number"]) if (token["number"] or "").isdecimal() else 0
        if token["text"]:
            self._advance(width_of(token[0]))
        elif token["newline"]:
            return token[0] + "\n" * self._next_line()
        elif token[0] == "\r":
            row, self._column = self._row, 0
            return _move(-row) + "\r"
        elif token[0] == "\b":
            self._column = max(0, self._column - 1)
        elif final in ("A", "F") and 0 < (count or 1) <= self._line:
            rows = self._row + sum(self._heights[self._line - (count or 1) : self._line])
            self._line -= count or 1
            self._column = 0 if final == "F" else min(self._column, self._cols - 1)
            return f"\x1b[{rows}{final}"
        elif final == "C" and not self._column and count >= self._cols:
            self._advance(count)
            return f"{_move(self._row)}\x1b[{count - self._row * self._cols}C"
        elif final == "C":
            self._advance(count or 1)
        elif final == "K" and count != 1:
            below = self._heights[self._line] - 1 - self._row
            return token[0] + "\x1b[B\x1b[2K" * below + _move(-below)
        elif final in ("A", "B", "F", "H", "d", "f") or token[0] in ("\x1b8", "\x1bc"):
            self._forget()
        return token[0]

    def _advance(self, columns: int) -> None:
        self._column += columns
        self._heights[self._line] = max(self._heights[self._line], self._row + 1)

    def _next_line(self) -> int:
        """Move to the next line, and return how many rows of the old one were below the cursor."""
        below = self._heights[self._line] - 1 - self._row
        self._line, self._column = self._line + 1, 0
        if self._line == len(self._heights):
            self._heights = [*self._heights[-MAX_LINES:], 1]
            self._line = len(self._heights) - 1
        return below


def _move(down: int) -> str:
    return f"\x1b[{abs(down)}{'B' if down > 0 else 'A'}" if down else ""
