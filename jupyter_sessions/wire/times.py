"""Times as people write them."""

from __future__ import annotations

import contextlib
import math
from datetime import timedelta

Time = float | str | timedelta  # A number is seconds.

EXPECTED = "a number of seconds, or a time such as 90s, 15m, 2h or 7d"
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def parse(text: str, unit: str = "s") -> float:
    """The seconds in a text, where a bare number has `unit`. Raises ValueError."""
    number, unit = (text[:-1], text[-1]) if text[-1:] in UNITS else (text, unit)
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := float(number) * UNITS[unit]) < math.inf:
            return seconds
    raise ValueError(f'"{text}" is not {EXPECTED}')
