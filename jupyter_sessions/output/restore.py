"""The bytes that bring a fresh terminal to an emulator's state.

They are exact at the emulator's size. The cursor is moved by relative steps, so that they also read well at
another.
"""

from __future__ import annotations

import bisect
import itertools

from .emulator import Cell, Emulator
from .scrollback import NEW_LINE

_FULL_SCREEN_MODES = (1049, 1047, 47)
_ON_AT_FIRST = (7, 25)
# Cursor keys, reverse video, reverse wrapping, the mouse, focus reports and bracketed paste.
_OFF_AT_FIRST = (1, 5, 45, 9, 1000, 1002, 1003, 1004, 1006, 1016, 2004)
_PLAIN_PEN = b"\x1b[0m\x1b(B\x1b)B\x0f"


def scrollback(terminal: Emulator) -> bytes:
    """Draw the scrollback. It ends with a newline, unless its last line wraps onto the screen."""
    count = terminal.scrollback_rows
    has_text_at_the_end = not count or terminal.drawing(-1, -1)
    blank = (
        0
        if has_text_at_the_end
        else bisect.bisect(range(count), False, key=lambda n: bool(terminal.drawing(-1 - n, -1)))
    )
    if blank == count:
        return NEW_LINE * count
    goes_on = not blank and terminal.wraps(-1)
    end = _padding(terminal, -1) if goes_on else NEW_LINE * (1 + blank)
    # A progress bar erases itself with spaces, which would wrap in a narrower view.
    *lines, last = (terminal.drawing(-count, -1 - blank) + end).split(NEW_LINE)
    return NEW_LINE.join([*(line.rstrip(b" ") for line in lines), last])


def state(terminal: Emulator, above: bytes) -> bytes:
    """Draw the whole terminal below `above`, the lines already taken from its scrollback."""
    if not terminal.is_full_screen:
        return _screen(terminal, above + scrollback(terminal))
    mode = _full_screen_mode(terminal)
    with Emulator(terminal.save()) as hidden:
        hidden.feed(b"\x1b[?%dl\x1b7\x1b[?6l\x1b[r\x1b8" % mode)
        under = _screen(hidden, above + scrollback(hidden), with_settings=False)
    return under + b"\x1b[?%dh%b\x1b[H\x1b[2J" % (mode, _PLAIN_PEN) + _screen(terminal, b"")


def modes(terminal: Emulator) -> bytes:
    """The sequences that restore only the modes, for a reader with no room for the screen."""
    screen = b"\x1b[?%dh" % _full_screen_mode(terminal) if terminal.is_full_screen else b""
    return _modes(terminal) + screen


def input_modes(terminal: Emulator) -> bytes:
    """The sequences that restore the modes which do not affect how text is drawn."""
    return b"".join(b"\x1b[?%dh" % mode for mode in _OFF_AT_FIRST if terminal.has_mode(mode))


def _full_screen_mode(terminal: Emulator) -> int:
    return next(filter(terminal.has_mode, _FULL_SCREEN_MODES), 1049)


def _modes(terminal: Emulator) -> bytes:
    parts = [b"\x1b[?%dl" % mode for mode in _ON_AT_FIRST if not terminal.has_mode(mode)]
    parts.append(input_modes(terminal))
    parts += [b"\x1b[%dh" % mode for mode in (4, 20) if terminal.has_mode(mode, is_private=False)]
    return b"".join(parts) + b"\x1b=" * terminal.has_mode(66)


def _screen(terminal: Emulator, above: bytes, *, with_settings: bool = True) -> bytes:
    (cols, height), (x, y) = terminal.size, terminal.cursor
    rows = [_row(terminal, row) for row in range(height)]
    # Under scrollback, blank rows at the bottom are what keeps the others at their height.
    last = height - 1 if above else max([y, *(row for row in range(height) if rows[row])])
    is_joined = bool(above and not above.endswith(NEW_LINE))
    parts = [above, NEW_LINE * (is_joined and not rows[0])]
    for row in range(last + 1):
        is_joined = bool(row < last and rows[row] and rows[row + 1] and terminal.wraps(row))
        if is_joined:
            parts += [rows[row], _padding(terminal, row)]
        else:  # One character stays, since it may be what makes the row before wrap.
            parts += [rows[row].rstrip(b" ") or rows[row][:1], NEW_LINE * (row < last)]
    at = last
    if with_settings:
        if (stops := terminal.tab_stops()) != list(range(8, cols - 1, 8)):
            parts += [b"\x1b[3g", *(_move(0, stop) + b"\x1bH" for stop in stops), b"\r"]
        with Emulator(terminal.save()) as restored:
            restored.feed(b"\x1b8")
            if restored.cursor != (0, 0) or restored.pen():
                column, at = restored.cursor
                parts += [_move(at - last, column), restored.pen(), b"\x1b7", _PLAIN_PEN, b"\r"]
        region, is_relative = terminal.region(), terminal.has_mode(6)
        if region or is_relative:  # Each of these sends the cursor home.
            top, bottom = region or (0, height - 1)
            parts += [b"\x1b[%d;%dr" % (top + 1, bottom + 1), b"\x1b[?6h" * is_relative]
            parts.append(b"\x1b[%dH" % (y + 1 - top * is_relative))
            at = y
    if terminal.is_about_to_wrap:  # Only writing the row's last character restores this state.
        x -= list(terminal.cells(y))[x].is_second_half
        parts += [_move(y - at, x), terminal.drawing_in(y, x, cols)]
    elif x or y != at or rows[last]:
        parts.append(_move(y - at, x))
    return b"".join([*parts, _modes(terminal) * with_settings, terminal.pen()])


def _move(down: int, column: int) -> bytes:
    vertical = b"\x1b[%d%b" % (abs(down), b"B" if down > 0 else b"A")
    return vertical * bool(down) + b"\r" + b"\x1b[%dC" % column * bool(column)


def _padding(terminal: Emulator, row: int) -> bytes:
    """The spaces that fill the row, so that what follows wraps."""
    return b" " * len(list(itertools.takewhile(_is_empty, reversed(list(terminal.cells(row))))))


def _is_empty(cell: Cell) -> bool:
    return not (cell.has_text or cell.background or cell.is_filler)


def _row(terminal: Emulator, row: int) -> bytes:
    """Draw a row, one run of cells at a time.

    Given the whole row, the library would leave out erased colours, and give a gap the colours before it.
    """
    cells = [cell for cell in terminal.cells(row) if not cell.is_filler]
    while cells and _is_empty(cells[-1]):
        cells.pop()
    parts, start = [], 0
    for (has_text, background), run in itertools.groupby(cells, lambda cell: cell[:2]):
        end = start + len(list(run))
        blanks = (
            b"\x1b[%bm%b\x1b[0m" % (background, b" " * (end - start)) if background else b" " * (end - start)
        )
        parts.append(terminal.drawing_in(row, start, end) if has_text else blanks)
        start = end
    return b"".join(parts)
