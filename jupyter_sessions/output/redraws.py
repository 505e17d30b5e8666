"""A fast path for progress bars, which fill many logs: skip the frames that later ones overwrite."""

from __future__ import annotations

import re

# The moves that a nested bar makes between frames: up, and down to the same row. Deepest first.
_UP_AND_DOWN = [b"\x1b[A" * depth + b"\r\n" * depth + b"\r" for depth in (4, 3, 2, 1)]
MANY = 20  # With fewer frames, the fast path saves too little to be worth its risk.
_RETURN_IN_A_LINE = re.compile(rb"\r[^\n]")
_CONTROLS = b"\x1b\t\b\x0b\x0c\x0e\x0f\x07\0"
_ERASES = ("\x1b[K", "\x1b[0K", "\x1b[2K")
# Characters that may not take exactly one column. Block elements, which draw bars, do.
_UNEVEN = re.compile(r"[^\x20-\x7e\xa0-\xac\xae-\u02ff\u2500-\u259f]")


def without_dead_frames(block: bytes, cols: int) -> bytes:
    """Drop overwritten frames, leaving the same final text.

    `block` has no colours, and may begin and end anywhere.
    """
    if not _RETURN_IN_A_LINE.search(block):
        return block
    block = unnested(block, keeps_length=False)
    has_controls = any(control in block for control in _CONTROLS)
    lines = block.decode(errors="surrogateescape").split("\n")
    for number, line in enumerate(lines):
        if 0 <= line.find("\r") < len(line) - 1:
            # The first frame may begin in any column, and what follows the last return ends the line.
            first, *frames, last = line.split("\r")
            if 0 < number < len(lines) - 1 and not last and lines[number - 1].endswith("\r"):
                lines[number] = "\r".join([*_uncovered([first, *frames], cols, has_controls), ""])
            else:
                lines[number] = "\r".join([first, *_uncovered(frames, cols, has_controls), last])
    return "\n".join(lines).encode(errors="surrogateescape")


def unnested(block: bytes, *, keeps_length: bool) -> bytes:
    """Replace a nested bar's cursor moves with returns, so that its frames are on one line."""
    if b"\x1b" in block and block.count(b"\x1b[A\r\n\r") >= MANY:
        for move in _UP_AND_DOWN:
            block = block.replace(move, b"\r" * (len(move) if keeps_length else 1))
    return block


def _uncovered(frames: list[str], cols: int, has_controls: bool) -> list[str]:
    """Reduce frames that each start at the left edge to what stays visible, where that can be told."""
    if len(frames) < 2 or (len(frames) < MANY and any(map(_UNEVEN.search, frames))):
        return frames
    text = bare = "\r".join(frames) if has_controls else ""
    for erase in _ERASES if "\x1b" in text else ():
        bare = bare.replace(f"{erase}\r", "\r").removesuffix(erase)
        bare = bare.replace(f"\r{erase}", "\r").removeprefix(erase)
    longest = max(map(len, frames if bare == text else bare.split("\r")))
    if longest > cols or not bare.replace("\r", "").isprintable():
        return frames
    if bare != text:  # A frame that erases covers all that came before it.
        erased = next(n for n in reversed(range(len(frames))) if "\x1b" in frames[n])
        return [frames[erased], *_uncovered(frames[erased + 1 :], cols, has_controls)]
    kept = [frames[-1]]
    for frame in reversed(frames):
        if len(kept[-1]) == longest:
            break
        if len(frame) > len(kept[-1]):
            kept.append(frame)
    if any(map(_UNEVEN.search, kept)):  # Frames are taken to be as wide as they are long.
        return kept[::-1]
    shown = ""
    for frame in kept:
        shown += frame[len(shown) :]
    return [shown]
