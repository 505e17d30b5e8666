"""Whether a change during a run is an edit, or the run's own output. No system call says who wrote a file.

A missed edit leaves a stale result, so a file is an output only on good evidence. Doubt costs one more run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

CLOCK_MS = 10  # A file's time comes from a coarser clock than ours.
QUICK_MS = 1000  # A file created during a run this short was not made by hand.
MAX_STREAK = 4  # A file is in doubt once it has caused this many reruns in a row, at the same point.


class Verdict(Enum):
    EDIT = auto()
    OUTPUT = auto()
    # Let the run continue for a while, then rerun it and see whether it writes the file again.
    DOUBT = auto()


@dataclass(frozen=True)
class Span:
    """When a command was at work, in epoch milliseconds."""

    name: str
    start: int
    end: int | None


@dataclass(frozen=True)
class Change:
    is_new: bool = False
    is_written: bool = False  # The run has it open for writing, or its command sends output there.
    is_repeat: bool = False  # The run before saw it change at the same point.
    looks_like_a_source: bool = True
    is_in_a_quick_run: bool = False
    streak: int = 0  # How many reruns in a row this file has caused.
    is_on_trial: bool = False  # This run was started to settle a doubt about this file.


def verdict(change: Change) -> Verdict:
    if change.is_written or (change.is_repeat and (change.is_on_trial or not change.streak)):
        return Verdict.OUTPUT
    if change.is_new:
        return (
            Verdict.DOUBT if change.looks_like_a_source and not change.is_in_a_quick_run else Verdict.OUTPUT
        )
    return Verdict.DOUBT if change.is_repeat and change.streak >= MAX_STREAK else Verdict.EDIT


def is_repeat(changed: int, now: Sequence[Span], before: int, earlier: Sequence[Span]) -> bool:
    """Whether a file's last two changes came equally far into two runs of one command."""
    ours = dict(_points(changed, now))
    return any(
        name in ours and abs(ours[name] - into) < max(300, ours[name] / 4)
        for name, into in _points(before, earlier)
        if into > 0  # Otherwise it may have been saved just before that run.
    )


def _points(at: int, spans: Iterable[Span]) -> list[tuple[str, int]]:
    return [(each.name, at - each.start) for each in spans if each.start - CLOCK_MS <= at <= (each.end or at)]


def is_redirected_to(path: str, commands: Mapping[str, str]) -> bool:
    """Whether a command sends output to the absolute `path`. `commands` maps folders to shell text."""
    targets = r"""(?:>|\b(?:tee(?: -a)?|touch) | -o |--output[= ])\s*["']?([^\s"';&|<>()]+)"""
    return any(
        os.path.normpath(os.path.join(folder, target)) == path
        for folder, command in commands.items()
        for target in re.findall(targets, command)
    )
