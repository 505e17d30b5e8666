"""What the benchmarks share: the log that they print, and the row that each reports."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

MB = 1_000_000


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    target: str
    met: bool


def growth_row(work: str, usual: float, tenfold: float, unit: str) -> Row:
    """The cost at a size of 2,000, beside that at 200."""
    return Row(work, f"{tenfold:,.1f} {unit}", f"200: {usual:,.1f} {unit}", "10 times", tenfold <= 10 * usual)


def coloured_log(path: Path, size: int) -> Path:
    """Lines of about 100 bytes with four colour changes each, as a build tool prints them."""
    if not path.exists():
        rng = random.Random(0)
        words = [
            "compiling",
            "module",
            "linking",
            "cache",
            "src/app/models.py",
            "finished",
            "target",
            "warning",
        ]
        block = "".join(
            f"\x1b[2m12:{n % 60:02}:{n % 59:02}\x1b[0m \x1b[3{rng.randint(1, 6)}mINFO\x1b[0m "
            f"{' '.join(rng.choices(words, k=7))} {n}\n"
            for n in range(10_000)
        ).encode()
        path.write_bytes((block * (size // len(block) + 1))[:size].rpartition(b"\n")[0] + b"\n")
    return path


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, *contenders: Callable[[], float]) -> list[float]:
    """They take turns, so that a change in the machine's load falls on all alike."""
    samples = [[contender() for contender in contenders] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]
