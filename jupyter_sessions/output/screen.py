"""Output as a terminal would leave it: whole lines, each in its last state.

Unlike a terminal, it joins the rows that a long line wrapped onto, and hands each line over once the
cursor can no longer reach it. So a log of any length passes through in bounded memory.
"""

from __future__ import annotations

import re

from .plain import Pieces
from .replay import decode
from .rows import UNEVEN, Row, width_of
from .style import PLAIN, apply, number

MAX_REPEAT = 1000  # No terminal is wider, and a few bytes must not make megabytes.
NO_WRAP = 65_536  # The width for output that went to pipes. It only bounds a row's memory.

_TOKEN = re.compile(
    r"(?P<text>[^\x00-\x1f\x7f-\x9f]+)"
    r"|\x1b\[(?P<parameters>[0-?]*)(?P<final>[ -/]*[@-~])"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b(?P<escape>[ -/]*[0-~])"
    r"|(?P<control>[\r\n\b\t\x0b\x0c\x0e\x0f])"
)
_OTHER_SCREEN = {"47", "1047", "1049"}
_LINE_DRAWING = str.maketrans("`afgjklmnopqrstuvwxyz{|}~", "◆▒°±┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·")


class Screen:
    def __init__(self, cols: int, rows: int) -> None:
        self.cols, self.height = cols, rows
        self._region = (0, rows - 1)  # The rows that scroll. apt keeps its progress bar below them.
        self._pieces = Pieces()
        self._rows = [Row()]
        self._passed: list[Row] = []
        self._y = self._x = 0
        self._style = PLAIN
        self._saved = (0, 0)
        # The main screen, during a full-screen program.
        self._hidden: tuple[list[Row], int, int] | None = None
        self._reset_modes()

    def _reset_modes(self) -> None:
        self._inserts, self._wraps = False, True
        self._character_sets, self._set_in_use = {"(": "B", ")": "B"}, "("
        self._saved_sets = dict(self._character_sets), self._set_in_use
        self._last_character = ""

    @property
    def rows_in_use(self) -> int:
        return len(self._rows)

    @property
    def is_plain(self) -> bool:
        """Whether text and moves do what they would on a fresh terminal."""
        is_special = self._inserts or self._draws_lines or self._hidden or self._pieces.held
        return self._wraps and not is_special and self._region == (0, self.height - 1)

    @property
    def _draws_lines(self) -> bool:
        return self._character_sets[self._set_in_use] == "0"

    @property
    def cursor(self) -> tuple[int, int]:
        return self._y + 1, min(self._x + 1, self.cols)

    @property
    def is_at_fresh_line(self) -> bool:
        """Whether plain lines would simply be added below what is there."""
        at_end = self._y == len(self._rows) - 1 and not self._x and not self._rows[-1].cells
        return at_end and self.is_plain

    def resize(self, cols: int, rows: int) -> None:
        self.cols, self.height, self._region = cols, rows, (0, rows - 1)
        self._fit()

    def _fit(self) -> None:
        """Scroll the cursor back into a screen that has shrunk."""
        gone = max(0, self._y + 1 - self.height)
        self._passed += self._rows[:gone] if self._hidden is None else []
        self._rows, self._y = self._rows[gone:], self._y - gone

    def take_passed(self) -> list[Row]:
        """The rows that have scrolled out of the cursor's reach since the last call."""
        passed, self._passed = self._passed, []
        return passed

    def take_all(self) -> list[Row]:
        """Return every row, except an empty one that only holds the cursor, and clear the screen."""
        rows = self.take_passed() + (self._hidden[0] if self._hidden else []) + self._rows
        for _ in range(len(self._rows) - self._y):
            if not rows[-1].cells:
                rows.pop()
        self._rows, self._y, self._x, self._hidden = [Row()], 0, 0, None
        self._saved = (0, self._saved[1])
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
        self._last_character = text[-1]
        text = text.translate(_LINE_DRAWING) if self._draws_lines else text
        cells = list(text) if text.isascii() or not UNEVEN.search(text) else self._cells(text)
        if not self._wraps:  # What has no room goes to the last column.
            self._x = min(self._x, self.cols - 1)
            cells[self.cols - self._x - 1 : -1] = []
        done = 0
        while done < len(cells):
            end = done + max(0, self.cols - self._x)  # A resize may have left the cursor past the edge.
            if done < end < len(cells) and not cells[end] and self.cols > 1:
                end -= 1  # A wide character is not split between rows.
            piece = cells[done:end]
            if self._inserts and piece:
                self._edit("@", len(piece))
            self._rows[self._y].put(self._x, piece, self._style)
            self._x += len(piece)
            done += len(piece)
            if done < len(cells):
                self._rows[self._y].wraps = True
                self._new_line()
                done += self._pass_middle(cells, done)

    def _pass_middle(self, cells: list[str], start: int) -> int:
        """Skip the middle of a very long line straight to the passed rows. Returns the number of cells."""
        count = ((len(cells) - start) // self.cols - self.height) * self.cols
        if count <= 0 or self._hidden or self._region != (0, self._y) or self._y != self.height - 1:
            return 0
        middle = Row(["".join(cells[start : start + count])], [self._style], wraps=True)
        self._passed += [*self._rows[:-1], middle]
        self._rows, self._y = [Row()], 0
        return count

    def _cells(self, text: str) -> list[str]:
        cells: list[str] = []
        for character in text:
            if width := width_of(character):
                cells += [character, ""][:width]
                continue
            before, at = (cells, len(cells)) if cells else (self._rows[self._y].cells, self._x)
            if 0 < at <= len(before):
                at -= 1 if before[at - 1] or at == 1 else 2
                before[at] = (before[at] + character)[:32]
        return cells

    def _new_line(self, column: int = 0) -> None:
        if self._region[1] < self._y == self.height - 1:  # It was set for a screen of another height.
            self._region = (0, self.height - 1)
        if self._y == self._region[1]:
            self._scroll(self._region[0], 1, keeps=True)
            self._saved = (max(0, self._saved[0] - 1), self._saved[1])
        self._move(self._y + (self._y != self._region[1]), column)

    def _scroll(self, top: int, count: int, *, keeps: bool = False) -> None:
        """Scroll the rows from `top` to the region's end up by `count`, or down if that is negative."""
        rows, bottom = self._rows, self._region[1]
        for _ in range(min(abs(count), bottom + 1 - top) if top < len(rows) else 0):
            if count < 0:
                rows.insert(top, Row())
                del rows[bottom + 1 : bottom + 2]
                continue
            gone = rows.pop(top)
            rows.insert(bottom, Row())
            if keeps and self._hidden is None and not top:
                self._passed.append(gone)

    def _move(self, y: int, x: int) -> None:
        self._y, self._x = max(0, min(y, self.height - 1)), max(0, min(x, self.cols - 1))
        while len(self._rows) <= self._y:
            self._rows.append(Row())

    def _control(self, character: str) -> None:
        if character == "\r":
            self._x, self._last_character = 0, ""
        elif character == "\b":
            self._move(self._y, self._x - 1)
        elif character in "\x0e\x0f":
            self._set_in_use = ")" if character == "\x0e" else "("
        elif character != "\t":
            # Outside a full-screen program, a bare newline is meant to start a line, as it does in a pipe.
            self._new_line(0 if self._hidden is None else self._x)
        elif self._x == len(self._rows[self._y].cells):  # A tab stays a tab, so that tables can be copied.
            cells = ["\t", *[""] * (7 - self._x % 8)][: max(1, self.cols - self._x)]
            self._rows[self._y].put(self._x, cells, self._style)
            self._x = min(self._x + len(cells), self.cols)
            if self._x < len(self._rows[self._y].cells):
                self._rows[self._y].wraps = True
                self._new_line()
        else:
            self._move(self._y, self._x + 8 - self._x % 8)

    def _escape(self, code: str) -> None:
        if code == "7":
            self._saved, self._saved_sets = (self._y, self._x), (dict(self._character_sets), self._set_in_use)
        elif code == "8":
            self._character_sets, self._set_in_use = dict(self._saved_sets[0]), self._saved_sets[1]
            self._move(*self._saved)
        elif code == "M":
            if self._y == self._region[0]:
                self._scroll(self._y, -1)
            else:
                self._move(self._y - 1, self._x)
        elif code in ("D", "E"):
            self._new_line(self._x if code == "D" else 0)
        elif code[0] in self._character_sets:
            self._character_sets[code[0]] = code[1:]
        elif code == "c":
            self._rows, self._y, self._x, self._style = [Row()], 0, 0, PLAIN
            self._region = (0, self.height - 1)
            self._reset_modes()

    def _command(self, parameters: str, final: str) -> None:
        if final in ("h", "l"):
            self._set_modes(parameters, is_on=final == "h")
        if final == "!p":
            self._reset_modes()
        if parameters[:1] in ("?", ">", "=", "<"):
            return
        if final == "m":
            self._style = apply(self._style, parameters[:256])
            return
        first, second, *_ = map(number, f"{parameters};".split(";"))
        n, y, x = first or 1, self._y, self._x
        moves = {
            "A": (y - n, x),
            **dict.fromkeys("Be", (y + n, x)),
            **dict.fromkeys("Ca", (y, x + n)),
            "I": (y, (x // 8 + n) * 8),
            "Z": (y, ((x + 7) // 8 - n) * 8),
            "D": (y, x - n),
            "E": (y + n, 0),
            "F": (y - n, 0),
            **dict.fromkeys("G`", (y, n - 1)),
            "d": (n - 1, x),
            "u": self._saved,
            **dict.fromkeys("Hf", (n - 1, second - 1)),
        }
        if final in moves:
            row, column = moves[final]
            if final in "ABEF" and self._region[0] <= y <= self._region[1]:
                row = max(self._region[0], min(row, self._region[1]))
            self._move(row, column)
        elif final == "b" and self._last_character:
            self._print(self._last_character * min(n, MAX_REPEAT))
        elif final in ("S", "T"):
            self._scroll(self._region[0], n if final == "S" else -n, keeps=True)
        elif final in ("L", "M"):
            if self._region[0] <= y <= self._region[1]:
                self._scroll(y, n if final == "M" else -n)
                self._x = 0
        elif final == "s":
            self._saved = (y, x)
        elif final == "r":
            if n < (bottom := min(second or self.height, self.height)):
                self._region = (n - 1, bottom - 1)
                self._move(0, 0)
        else:
            self._edit(final, first)

    def _set_modes(self, parameters: str, *, is_on: bool) -> None:
        modes = set(parameters.removeprefix("?").split(";"))
        if not parameters.startswith("?"):
            self._inserts = is_on if "4" in modes else self._inserts
            return
        self._wraps = is_on if "7" in modes else self._wraps
        if modes & _OTHER_SCREEN:
            self._switch(to_other=is_on)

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
            count = min(count, self.cols)
            row.cells[x:x], row.styles[x:x] = [" "] * count, [PLAIN] * count
            row.cut(self.cols)

    def _switch(self, *, to_other: bool) -> None:
        if to_other and self._hidden is None:
            while len(self._rows) > self._y + 1 and not self._rows[-1].cells:
                self._rows.pop()
            self._hidden = (self._rows, self._y, self._x)
            self._rows = [Row() for _ in range(self._y + 1)]
        elif not to_other and self._hidden is not None:
            (self._rows, self._y, self._x), self._hidden = self._hidden, None
            self._fit()
