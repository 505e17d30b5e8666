"""Output as a terminal would leave it: whole lines, each in its last state.

Unlike a terminal, it joins the rows that a long line wrapped onto, and hands each line over once the
cursor can no longer reach it. So a log of any length passes through in bounded memory.
"""

from __future__ import annotations

import itertools
import re
import unicodedata
from dataclasses import dataclass, field

from .plain import Pieces
from .replay import decode
from .style import PLAIN, Style, apply, number

Span = tuple[str, Style]
Line = list[Span]

NO_WRAP = 65_536  # The width for output that went to pipes. It only bounds a row's memory.

_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f-\x9f]+)"
    r"|\x1b\[(?P<parameters>[0-?]*)(?P<final>[ -/]*[@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b(?P<escape>[ -/]*[0-~])"
    r"|(?P<control>[\r\n\b\t\x0b\x0c])"
)
_OTHER_SCREEN = {"?47", "?1047", "?1049"}


@dataclass
class Row:
    cells: list[str] = field(default_factory=list)  # "" follows a wide character.
    styles: list[Style] = field(default_factory=list)
    wraps: bool = False  # Its line goes on in the next row.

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


def to_lines(rows: list[Row]) -> list[Line]:
    lines: list[Line] = []
    line: Line = []
    for row in rows:
        start = 0
        for style, run in itertools.groupby(row.styles):
            end = start + len(list(run))
            text = "".join(row.cells[start:end])
            if line and line[-1][1] == style:
                text = line.pop()[0] + text
            line.append((text, style))
            start = end
        if not row.wraps:
            lines.append(line)
            line = []
    return [*lines, line] if line else lines


def to_text(rows: list[Row]) -> str:
    return "".join("".join(row.cells) + ("" if row.wraps else "\n") for row in rows)


class Screen:
    def __init__(self, cols: int, rows: int) -> None:
        self._cols, self._height = cols, rows
        self._region = (0, rows - 1)  # The rows that scroll. apt keeps its progress bar below them.
        self._pieces = Pieces()
        self._rows = [Row()]
        self._passed: list[Row] = []
        self._y = self._x = 0
        self._style = PLAIN
        self._saved = (0, 0)
        self._hidden: tuple[list[Row], int, int] | None = None  # Under a full-screen program.

    @property
    def cursor(self) -> tuple[int, int]:
        return self._y + 1, min(self._x + 1, self._cols)

    @property
    def is_at_fresh_line(self) -> bool:
        """Whether plain lines would simply be added below what is there."""
        at_end = self._y == len(self._rows) - 1 and not self._x and not self._rows[-1].cells
        return at_end and self._hidden is None

    def resize(self, cols: int, rows: int) -> None:
        self._cols, self._height, self._region = cols, rows, (0, rows - 1)
        self._fit()

    def _fit(self) -> None:
        """Scroll the cursor back into a screen that has shrunk."""
        gone = max(0, self._y + 1 - self._height)
        self._passed += self._rows[:gone] if self._hidden is None else []
        self._rows, self._y = self._rows[gone:], self._y - gone

    def take_passed(self) -> list[Row]:
        """The rows that have scrolled out of the cursor's reach since the last call."""
        passed, self._passed = self._passed, []
        return passed

    def take_all(self) -> list[Row]:
        """Every row, but for an empty one that only holds the cursor. The screen is then blank."""
        rows = self.take_passed() + (self._hidden[0] if self._hidden else []) + self._rows
        for _ in range(len(self._rows) - self._y):
            if not rows[-1].cells:
                rows.pop()
        self._rows, self._y, self._x, self._hidden = [Row()], 0, 0, None
        return rows

    def feed(self, data: bytes, *, final: bool = False) -> None:
        for token in _TOKEN.finditer(decode(self._pieces.feed(data, final=final))):
            kind = token.lastgroup
            if kind == "text":
                self._print(token[0])
            elif kind == "control":
                self._control(token[0])
            elif kind == "final":
                self._command(token["parameters"], token["final"])
            elif kind == "escape":
                self._escape(token["escape"])

    def _print(self, text: str) -> None:
        cells = list(text) if text.isascii() else self._cells(text)
        done = 0
        while done < len(cells):
            end = done + max(0, self._cols - self._x)  # It may have been narrowed to before the cursor.
            if done < end < len(cells) and not cells[end] and self._cols > 1:
                end -= 1  # A wide character is not split between rows.
            piece = cells[done:end]
            self._rows[self._y].put(self._x, piece, self._style)
            self._x += len(piece)
            done += len(piece)
            if done < len(cells):
                self._rows[self._y].wraps = True
                self._new_line()

    def _cells(self, text: str) -> list[str]:
        cells: list[str] = []
        for character in text:
            if unicodedata.category(character) not in ("Mn", "Me", "Cf"):
                wide = unicodedata.east_asian_width(character) in "WF"
                cells += [character, ""] if wide else character
                continue
            before, at = (cells, len(cells)) if cells else (self._rows[self._y].cells, self._x)
            if 0 < at <= len(before):
                at -= 1 if before[at - 1] or at == 1 else 2
                before[at] = (before[at] + character)[:32]
        return cells

    def _new_line(self) -> None:
        self._x = 0
        if self._region[1] < self._y == self._height - 1:  # It was set for a screen of another height.
            self._region = (0, self._height - 1)
        top, bottom = self._region
        if self._y != bottom:
            self._move(self._y + 1, 0)
            return
        gone = self._rows.pop(top)
        self._rows.insert(bottom, Row())
        self._saved = (max(0, self._saved[0] - 1), self._saved[1])
        if self._hidden is None and not top:
            self._passed.append(gone)

    def _move(self, y: int, x: int) -> None:
        self._y, self._x = max(0, min(y, self._height - 1)), max(0, min(x, self._cols - 1))
        while len(self._rows) <= self._y:
            self._rows.append(Row())

    def _control(self, character: str) -> None:
        if character == "\r":
            self._x = 0
        elif character == "\b":
            self._move(self._y, self._x - 1)
        elif character != "\t":
            self._new_line()
        elif self._x == len(self._rows[self._y].cells):  # A tab stays a tab, so that tables can be copied.
            cells = ["\t", *[""] * (7 - self._x % 8)][: max(1, self._cols - self._x)]
            self._rows[self._y].put(self._x, cells, self._style)
            self._x = min(self._x + len(cells), self._cols)
            if self._x < len(self._rows[self._y].cells):
                self._rows[self._y].wraps = True
                self._new_line()
        else:
            self._move(self._y, self._x + 8 - self._x % 8)

    def _escape(self, code: str) -> None:
        if code == "7":
            self._saved = (self._y, self._x)
        elif code == "8":
            self._move(*self._saved)
        elif code == "M":
            self._move(self._y - 1, self._x)
        elif code in ("D", "E"):
            self._new_line()
        elif code == "c":
            self._rows, self._y, self._x, self._style = [Row()], 0, 0, PLAIN
            self._region = (0, self._height - 1)

    def _command(self, parameters: str, final: str) -> None:
        if parameters[:1] in ("?", ">", "=", "<"):
            if parameters in _OTHER_SCREEN and final in ("h", "l"):
                self._switch(to_other=final == "h")
            return
        if final == "m":
            self._style = apply(self._style, parameters[:256])
            return
        first, second, *_ = map(number, f"{parameters};".split(";"))
        n, y, x = first or 1, self._y, self._x
        moves = {
            "A": (y - n, x),
            "B": (y + n, x),
            "C": (y, x + n),
            "D": (y, x - n),
            "E": (y + n, 0),
            "F": (y - n, 0),
            "G": (y, n - 1),
            "d": (n - 1, x),
            "u": self._saved,
            **dict.fromkeys("Hf", (n - 1, second - 1)),
        }
        if final in moves:
            self._move(*moves[final])
        elif final == "s":
            self._saved = (y, x)
        elif final == "r":
            if n < (bottom := min(second or self._height, self._height)):
                self._region = (n - 1, bottom - 1)
                self._move(0, 0)
        else:
            self._edit(final, first)

    def _edit(self, final: str, parameter: int) -> None:
        row, y, x = self._rows[self._y], self._y, self._x
        count = parameter or 1
        if final in ("K", "J") and parameter < 3:
            if parameter == 1:
                row.put(0, [" "] * min(x + 1, len(row.cells)), PLAIN)
            else:
                row.cut(x if parameter == 0 else 0)
                row.wraps = False
                if y and not row.cells:
                    self._rows[y - 1].wraps = False
            if final == "J" and parameter != 1:
                del self._rows[y + 1 :]
            if final == "J" and parameter != 0:
                self._rows[:y] = [Row() for _ in range(y)]
        elif final == "X" and x < len(row.cells):
            row.put(x, [" "] * min(count, len(row.cells) - x), PLAIN)
        elif final == "P":
            row.cut(x, x + count)
        elif final == "@" and x < len(row.cells):
            count = min(count, self._cols)
            row.cells[x:x], row.styles[x:x] = [" "] * count, [PLAIN] * count
            row.cut(self._cols)
        elif final == "L":
            self._rows[y:y] = [Row() for _ in range(min(count, self._height))]
            del self._rows[self._height :]
        elif final == "M":
            del self._rows[y : y + count]
            self._move(y, x)

    def _switch(self, *, to_other: bool) -> None:
        if to_other and self._hidden is None:
            self._hidden = (self._rows, self._y, self._x)
            self._rows, self._y, self._x = [Row()], 0, 0
        elif not to_other and self._hidden is not None:
            (self._rows, self._y, self._x), self._hidden = self._hidden, None
            self._fit()
