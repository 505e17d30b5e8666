"""The terminal modes that a program sets once and then relies on: its screen, keys, cursor, mouse and paste.

A set of modes is the escape sequences that bring a fresh terminal to it. frontend/src/host/modes.ts has the
same rules, for what a browser cuts off by itself.
"""

from __future__ import annotations

import re

from . import replay
from .log import Dropped, LogReader

STEP_BYTES = 256 * 1024  # About a millisecond's work at most, for a coloured log.

_SCREEN, _MOUSE, _MOUSE_ENCODING = 1049, 1000, 1006
_KEPT_BY_SOFT_RESET = (_SCREEN, _MOUSE, _MOUSE_ENCODING)
# Each mode, and the one that stands for all those that it replaces.
_GROUPS = {
    **{mode: mode for mode in (1, 7, 25, 1004, 2004)},
    **dict.fromkeys((47, 1047, 1049), _SCREEN),
    **dict.fromkeys((9, 1000, 1002, 1003), _MOUSE),
    **dict.fromkeys((1006, 1016), _MOUSE_ENCODING),
}
_ON_AT_FIRST = (7, 25)
_RESET, _SOFT_RESET = b"\x1bc", b"\x1b[!p"
_CHANGE = re.compile(rb"\x1b(?:\[\?[0-9;]{1,64}[hl]|\[!p|c)")


def in_force(data: bytes, before: bytes = b"") -> bytes:
    """The modes that `data` leaves, on a terminal that had the modes `before`."""
    if not _may_change(data, before):
        return before
    modes: dict[int, bytes] = {}
    # Only the last of each counts, and a program may hide and show its cursor at every frame.
    for change in reversed(dict.fromkeys(reversed(_CHANGE.findall(before + data)))):
        if change == _RESET:
            modes = {}
        elif change == _SOFT_RESET:
            modes = {group: modes[group] for group in modes if group in _KEPT_BY_SOFT_RESET}
        else:
            for mode in (int(number) for number in change[3:-1].split(b";") if number):
                if mode in _GROUPS:
                    is_usual = change.endswith(b"h") == (mode in _ON_AT_FIRST)
                    modes[_GROUPS[mode]] = b"" if is_usual else b"\x1b[?%d%b" % (mode, change[-1:])
    return b"".join(modes[group] for group in sorted(modes))


def _may_change(data: bytes, before: bytes) -> bool:
    """On a coloured log this is faster than the pattern, and a test for one byte is faster still."""
    if b"?" in data and b"\x1b[?" in data:
        return True
    return bool(before) and (_RESET in data or (b"!" in data and _SOFT_RESET in data))


class Modes:
    """The modes at an offset of a log. It only moves forward, so it reads each byte once."""

    def __init__(self, log: LogReader, offset: int) -> None:
        self.offset = offset
        self._log = log
        self._modes = b""

    def step(self) -> None:
        """Move on by about STEP_BYTES, which the log must have."""
        try:
            data = self._log.read(self.offset, self.offset + STEP_BYTES)
        except Dropped:  # They may have been turned off in what is gone.
            self.offset, self._modes = self._log.next_readable(self.offset), b""
        else:
            size = replay.whole_end(data)
            self.offset, self._modes = self.offset + size, in_force(data[:size], self._modes)

    def at(self, offset: int) -> str:
        """The modes at a later offset, without moving. Empty if the cap has dropped the way there."""
        try:
            return in_force(self._log.read(self.offset, offset), self._modes).decode()
        except Dropped:
            return ""
