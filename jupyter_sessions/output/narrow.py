"""Progress bars in a terminal that we do not draw, and that is narrower than the run.

A frame that wraps is not covered by the next, so each would get a row. We cut such frames at the edge.
"""

from __future__ import annotations

import math
import re
import time

EDITING_SECONDS = 1  # So soon after a key, a redraw is a line editor's, which knows the real width.

# What follows a return, unless it is a line's last state.
_FRAME = re.compile(r"(?<=\r)(?:[^\r\n]++(?!\r?\n)|[^\r\n]*\x1b\[A)")


class Narrowing:
    def __init__(self) -> None:
        self._is_in_a_frame = False
        self._typed_at = -math.inf

    def note_typing(self) -> None:
        self._typed_at = time.monotonic()

    def fit(self, text: str) -> str:
        """`text` does not end inside a sequence."""
        start = "\r" * self._is_in_a_frame
        text = start + text
        self._is_in_a_frame = text.rfind("\r") > text.rfind("\n")
        if time.monotonic() - self._typed_at > EDITING_SECONDS:
            text = _FRAME.sub("\x1b[?7l\\g<0>\x1b[?7h", text)
        return text[len(start) :]
