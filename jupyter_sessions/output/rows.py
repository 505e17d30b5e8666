"""A terminal's rows, and the lines that they make once the wrapped ones are joined."""

from __future__ import annotations

import itertools
import re
import unicodedata
from dataclasses import dataclass, field

from .style import PLAIN, Style

Span = tuple[str, Style]
Line = list[Span]

# Characters that may not take exactly one column. Those that draw boxes, bars and spinners do.
UNEVEN = re.compile(r"[^\x20-\x7e\xa0-\xac\xae-\u02ff\u2500-\u259f\u2800-\u28ff]")


def width_of(text: str) -> int:
    """The columns that printable text takes."""
    width = len(text)
    for character in () if text.isascii() else UNEVEN.findall(text):
        is_mark = unicodedata.category(character) in ("Mn", "Me", "Cf")
        width += -1 if is_mark else unicodedata.east_asian_width(character) in "WF"
    return width


@dataclass
class Row:
    cells: list[str] = field(default_factory=list)  # "" follows a wide character.
    styles: list[Style] = field(default_factory=list)
    wraps: bool = False  # The line continues on the next row.

    def put(self, column: int, cells: list[str], style: Style) -> None:
        if (short := column - len(self.cells)) > 0:
            self.cells += " " * short
            self.styles += [PLAIN] * short
        elif short and "\t" in self.cells[max(0, column - 7) : column + len(cells)]:
            self._open_tabs(column, column + len(cells))
        self.cells[column : column + len(cells)] = cells
        self.styles[column : column + len(cells)] = [style] * len(cells)

    def _open_tabs(self, start: int, end: int) -> None:
        """A tab that is written over, even in part, becomes the spaces that it stood for."""
        for at in range(start - start % 8, min(end, len(self.cells))):
            if self.cells[at] == "\t":
                stop = min(at + 8 - at % 8, len(self.cells))
                self.cells[at:stop] = [cell.strip("\t") or " " for cell in self.cells[at:stop]]

    def cut(self, start: int, end: int | None = None) -> None:
        del self.cells[start:end], self.styles[start:end]


class Lines:
    def __init__(self) -> None:
        self._whole: list[Line] = []
        self._open: list[tuple[list[str], Style]] = []

    def add(self, rows: list[Row]) -> None:
        for row in rows:
            start = 0
            for style, run in itertools.groupby(row.styles):
                end = start + len(list(run))
                if not self._open or self._open[-1][1] != style:
                    self._open.append(([], style))
                self._open[-1][0].append("".join(row.cells[start:end]))
                start = end
            if not row.wraps:
                self._close()

    def finish(self) -> list[Line]:
        if self._open:
            self._close()
        return self._whole

    def _close(self) -> None:
        self._whole.append([("".join(parts), style) for parts, style in self._open])
        self._open = []


def to_text(rows: list[Row]) -> str:
    return "".join("".join(row.cells) + ("" if row.wraps else "\n") for row in rows)
