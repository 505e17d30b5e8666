"""Colours for a saved page, which may be shown on white or on black."""

from __future__ import annotations

import functools

# Relative luminance, as WCAG has it. Between these, the contrast is 3.5 or more on white and on #111.
DARKEST, LIGHTEST = 0.15, 0.25


def luminance(colour: str) -> float:
    parts = (part / 255 for part in bytes.fromhex(colour[1:]))
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)


def black_or_white_on(background: str) -> str:
    return "#000000" if luminance(background) > 0.18 else "#ffffff"


@functools.lru_cache(maxsize=4096)
def for_any_page(colour: str) -> str:
    """Lighten or darken a colour until it is readable on both white and black."""
    goal, parts = 255 if luminance(colour) < DARKEST else 0, bytes.fromhex(colour[1:])
    steps = ("#" + bytes(round(part + (goal - part) * n / 64) for part in parts).hex() for n in range(65))
    return next(step for step in steps if DARKEST <= luminance(step) <= LIGHTEST)
