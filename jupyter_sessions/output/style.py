"""Colours and weights, as set by SGR sequences."""

from __future__ import annotations

import functools
from typing import NamedTuple

Colour = int | str | None  # One of the 16 that a theme defines, "#rrggbb", or the default.


class Style(NamedTuple):
    foreground: Colour = None
    background: Colour = None
    flags: str = ""  # A letter each, sorted: bold, dim, italic, underline, reverse, hidden, struck.


PLAIN = Style()

_SET = {1: "b", 2: "d", 3: "i", 4: "u", 7: "r", 8: "h", 9: "s"}
_CLEAR = {22: "bd", 23: "i", 24: "u", 27: "r", 28: "h", 29: "s"}


@functools.lru_cache(maxsize=4096)
def apply(style: Style, parameters: str) -> Style:
    """The style after `ESC [ parameters m`."""
    foreground, background, flags = style.foreground, style.background, set(style.flags)
    groups = iter(parameters.split(";"))
    for group in groups:
        code, *details = map(number, group.split(":"))
        if code == 0:
            foreground, background, flags = None, None, set()
        elif code in (38, 48, 58):
            if not details:
                details = [number(next(groups, ""))]
                details += [number(next(groups, "")) for _ in range(3 if details[0] == 2 else 1)]
            if code == 38:
                foreground = _extended(details)
            elif code == 48:
                background = _extended(details)
        elif code in _SET and details != [0]:
            flags.add(_SET[code])
        elif code in _CLEAR or code in _SET:
            flags -= set(_CLEAR.get(code) or _SET[code])
        elif 30 <= code <= 39 or 90 <= code <= 97:
            foreground = _basic(code - 30)
        elif 40 <= code <= 49 or 100 <= code <= 107:
            background = _basic(code - 40)
    return Style(foreground, background, "".join(sorted(flags)))


def number(digits: str) -> int:
    return int(digits[:6]) if digits.isdigit() else 0


def _basic(code: int) -> Colour:
    return None if code == 9 else code if code < 8 else code - 52


def _extended(details: list[int]) -> Colour:
    if details[0] == 2 and len(details) >= 4:
        rgb = [min(255, part) for part in details[-3:]]
    elif (index := min(255, details[-1])) < 16:
        return index
    elif index >= 232:
        rgb = [8 + 10 * (index - 232)] * 3
    else:
        steps = [(index - 16) // 36, (index - 16) // 6 % 6, (index - 16) % 6]
        rgb = [55 + 40 * step if step else 0 for step in steps]
    return "#" + bytes(rgb).hex()
