"""A fast path for progress bars, which fill many logs: skip the text that is later erased or drawn over.

Output is cut at each return, so every piece starts at the left edge. Most pieces are some moves and erases,
then text that fits its row, then more moves. A run of those is followed without drawing it, and replaced by
what each row is left with. All else is passed on as it is, so the text is the same, but not its colours.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass

from .plain import COLOUR, without_escapes
from .replay import decode
from .rows import UNEVEN, width_of
from .screen import NO_WRAP, Screen

_REDRAW = re.compile(rb"\r(?:[^\n]|\n(?:\x1b\[[0-9?]*[a-zG-K])*\x1b\[[0-9]*[AF])")
_MOVES = rb"(?>(?:\n|\x1b\[[0-9;:?]*[A-Za-z])*)"
# It has no control characters but tabs.
_TEXT = rb"(?>(?:[^\x00-\x08\n-\x1f\x7f\xc2]++|\xc2(?![\x80-\x9f])|%b)*)" % COLOUR.pattern
_PIECE = re.compile(b"%b(%b)%b" % (_MOVES, _TEXT, _MOVES))
_MOVE = re.compile(rb"\n|\x1b\[([0-9;:?]*)(.)")
# A bar's frames differ mostly in their digits. With those made alike, few pieces need to be measured.
_SAME_DIGITS = bytes.maketrans(b"123456789", b"000000000")

# A piece's text: its start, end and width, and whether it is all of the piece.
Layout = tuple[int, int, int, bool]
_UNKNOWN = NO_WRAP + 1  # As a width, this fits no row.
# A stroke is what was done to a row, and its reach. It hides each earlier one that reaches no further.
# Text reaches as far as it is wide, and an erase further than any text.
Stroke = tuple[int, bytes]
_ERASES_REST = NO_WRAP + 1
_ERASE_ROW, _ERASE_BELOW = (NO_WRAP + 2, b"\x1b[2K"), (NO_WRAP + 3, b"\x1b[J")


@dataclass(frozen=True, slots=True)
class Path:
    """What a piece's moves do. Rows are counted down from the one on which it starts."""

    erases: list[tuple[int, Stroke]]  # These come before the text.
    text_row: int
    erases_rest: bool  # Of the text's row.
    end: int
    highest: int
    lowest: int
    lowest_jump: int  # Unlike a newline, a jump down stops at the screen's bottom.


def without_dead_frames(block: bytes, screen: Screen) -> Iterator[bytes]:
    """Yield output that leaves the same text as `block`. Feed `screen` each part as it comes."""
    if not _REDRAW.search(block):
        yield block
        return
    pieces = block.split(b"\r")
    layouts = list(map(functools.cache(_layout), block.translate(_SAME_DIGITS).split(b"\r")))
    done, at = 0, 1  # The first piece may start in any column, and the last may be unfinished.
    while at < len(pieces) - 1:
        if layouts[at][2] <= screen.cols and _REDRAW.match(b"\r" + pieces[at] + b"\r"):
            yield b"\r".join([*pieces[done:at], b""])
            done = at
            if not screen.is_plain:
                break
            done = at = yield from _run(pieces, layouts, at, screen)
        at += 1
    yield b"\r".join(pieces[done:])


def _layout(piece: bytes) -> Layout:
    found = _PIECE.fullmatch(piece)
    width = width_of(decode(COLOUR.sub(b"", found[1]))) if found else 0
    if not found or (found[1] and not width):
        return 0, 0, _UNKNOWN, False
    return *found.span(1), _UNKNOWN if b"\t" in piece else width, found[1] == piece


def _path(before: bytes, after: bytes) -> Path | None:
    """Follow the sequences before and after a piece's text. None if one does something else."""
    erases_rest = after.startswith((b"\x1b[K", b"\x1b[0K"))
    erases, rows, jumps, text_row = [], [0], [0], 0
    for move in _MOVE.finditer(before + (after.partition(b"K")[2] if erases_rest else after)):
        (count, final), is_before = move.groups(b""), move.start() < len(before)
        if not final:
            rows.append(rows[-1] + 1)
        elif final in b"ABEF" and (count or b"1").isdigit():
            rows.append(rows[-1] + (int(count[:6] or 1) or 1) * (-1 if final in b"AF" else 1))
            jumps.append(rows[-1])
        elif is_before and count + final in (b"K", b"0K", b"2K", b"J", b"0J"):
            erases.append((rows[-1], _ERASE_ROW if final == b"K" else _ERASE_BELOW))
        elif final != b"m" and count + final not in (b"G", b"0G", b"1G", b"?25h", b"?25l"):
            return None
        text_row = rows[-1] if is_before else text_row
    highest = min(rows[1:] if before.startswith(b"\n") else rows)
    return Path(erases, text_row, erases_rest, rows[-1], highest, max(rows), max(jumps))


def _run(
    pieces: list[bytes], layouts: list[Layout], first: int, screen: Screen
) -> Generator[bytes, None, int]:
    """Yield what the pieces from `first` on leave. Returns the index of the first that was not followed."""
    path_of, cols, last = functools.cache(_path), screen.cols, len(pieces) - 1
    rows: dict[int, list[Stroke]] = defaultdict(list)  # Row 0 is the screen's top as the run starts.
    y = start_row = lowest = screen.cursor[0] - 1
    top, bottom = 0, screen.height - 1  # The rows that are known to be on the screen.
    for at in range(first, last):
        start, end, width, is_bare = layout = layouts[at]
        if is_bare and width <= cols and y >= top:
            if layout is not layouts[at + 1] or at + 1 == last:  # Or else the next is just like it.
                _add(rows[y], (width, pieces[at]))
            continue
        piece = pieces[at]
        if (path := path_of(piece[:start], piece[end:])) is None:
            break
        if y + path.lowest > bottom:  # It scrolls. An erase acts on the row above too, so that must stay.
            top = max(top, y + path.lowest - screen.height + 2)
        if y + path.highest < top or y + path.lowest_jump > bottom:
            break
        if width > cols:  # A new last line may take any number of rows, if the cursor never returns to it.
            if end < len(piece) or y + path.text_row < max(lowest + 1, y + path.lowest, screen.rows_in_use):
                break
            top, bottom, width = y + path.text_row + 1, 0, cols
        if y + path.lowest > lowest:
            lowest = y + path.lowest
            bottom = max(bottom, lowest)
        for row, erase in path.erases:
            _add(rows[y + row], erase)
            if erase is _ERASE_BELOW:
                for below in range(y + row + 1, lowest + 1):
                    rows.pop(below, None)
        if path.erases_rest:
            _add(rows[y + path.text_row], (_ERASES_REST, piece[start:end] + b"\x1b[K"))
        elif width:
            _add(rows[y + path.text_row], (width, piece[start:end]))
        y += path.end
    else:
        at = last
    highest, fresh = min(start_row, y, *rows), min(screen.rows_in_use, lowest) + 1
    drawn = (b"\r".join(text for _, text in rows[row]) for row in range(highest, fresh))
    yield _up(start_row - highest) + b"\r\n".join(drawn)
    yield b"".join(b"\r\n" + _overlaid(rows[row]) for row in range(fresh, lowest + 1))
    yield b"\r" + _up(lowest - y)
    return at


def _add(strokes: list[Stroke], stroke: Stroke) -> None:
    while strokes and strokes[-1][0] <= stroke[0]:
        strokes.pop()
    strokes.append(stroke)


def _overlaid(strokes: list[Stroke]) -> bytes:
    """What the strokes leave on an empty row, as a plain line if each character takes one column."""
    if len(strokes) == 1 and strokes[0][0] < _ERASES_REST:
        return strokes[0][1]
    texts = [decode(without_escapes(text)) for reach, text in strokes if reach <= _ERASES_REST]
    if any(map(UNEVEN.search, texts)):
        return "\r".join(texts).encode()
    return functools.reduce(lambda shown, text: text + shown[len(text) :], texts, "").encode()


def _up(count: int) -> bytes:
    return b"\x1b[%dA" % count if count else b""
