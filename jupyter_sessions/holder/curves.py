"""A metric's curve: a file in the run's folder, with a point for each value that was printed."""

from __future__ import annotations

import contextlib
import math
import os
import struct
from collections.abc import Iterator

# A value, and a code for why it is missing. Zeros, which a power cut can leave, read as a lost value.
POINT = struct.Struct("<dB")
IS_LOST, IS_WHOLE = 0, 1

Outline = list[tuple[int, float | str | None]]


def path_of(folder: str, name: str) -> str:
    return os.path.join(folder, f"{name.encode().hex()}.curve")


def write(path: str, first: int, points: bytes | bytearray) -> None:
    """Store points from step `first` on. To do so again changes nothing."""
    if first == 0:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)  # A reused job's file is a link to the earlier job's, which had another regex.
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(first * POINT.size)
        file.write(points)


def read(path: str, count: int, at_a_time: int = 100_000) -> Iterator[bytes]:
    """The first `count` points. Those that the file lacks are given as lost."""
    with open(path if os.path.exists(path) else os.devnull, "rb") as file:
        for first in range(0, count, at_a_time):
            size = min(at_a_time, count - first) * POINT.size
            yield file.read(size).ljust(size, b"\0")


def outline(path: str, count: int, parts: int) -> Outline:
    """Enough steps to draw a curve: its ends, and each part's extremes and one of each kind of break."""
    found: Outline = []
    width = count // parts + 1
    for part, data in enumerate(read(path, count, width)):
        points = enumerate(POINT.iter_unpack(data), part * width)
        values = {step: value if code == IS_WHOLE else None for step, (value, code) in points}
        finite = {step: value for step, value in values.items() if value is not None and math.isfinite(value)}
        kept = {0, count - 1, *{str(values[step]): step for step in values if step not in finite}.values()}
        kept |= {pick(finite, key=finite.__getitem__) for pick in (min, max) if finite}
        for step in sorted(kept & values.keys()):
            found.append((step, finite.get(step, values[step] and str(values[step]))))
    return found
