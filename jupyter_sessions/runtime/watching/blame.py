"""Whether a change is somebody's edit, or the run's own output. No system call says who wrote a file.

An edit that is missed leaves a stale result, so what is in doubt counts as an edit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

SETTLE_MS = 2000  # A job writes its outputs as it starts, or shortly before it ends.
CLOCK_MS = 10  # A file's time comes from a coarser clock.


class Verdict(Enum):
    EDIT = auto()
    OUTPUT = auto()
    UNDECIDED = auto()  # Until the run has ended, or has gone on for a while.


@dataclass(frozen=True)
class Span:
    """When a run was at work, in epoch milliseconds."""

    start: int
    end: int | None


def verdict(changed: int, before: int | None, run: Span, earlier: Sequence[Span], now: int) -> Verdict:
    """`changed` and `before` are the file's times now and, if it was there, at the run's start."""
    if run.end is not None and changed > run.end:
        return Verdict.EDIT
    into = changed - run.start
    if before is None:
        if into < SETTLE_MS:
            return Verdict.OUTPUT
    elif not any(
        each.start - CLOCK_MS <= before <= (each.end or 0) and _is_alike(before - each.start, into)
        for each in earlier
    ):
        return Verdict.EDIT  # No earlier run wrote it at that point.
    if run.end is not None:
        return Verdict.OUTPUT if run.end - changed < SETTLE_MS else Verdict.EDIT
    return Verdict.UNDECIDED if now - changed < SETTLE_MS else Verdict.EDIT


def _is_alike(one: int, other: int) -> bool:
    return abs(one - other) < max(500, max(one, other) / 2)
