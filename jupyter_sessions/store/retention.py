"""What is kept of ended runs' output. Space is made by dropping the largest logs, and never a result."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..output import log
from ..wire.data import STREAMS

FAILURE_BYTES = 32 * 1024  # The end of a failed run's log, with its traceback, stays until the log expires.
OUTPUT = ("log", log.UNREAD, *STREAMS)


@dataclass(frozen=True)
class Ended:
    run_id: str
    at: int
    size: int  # The output that could be dropped.
    is_failure: bool = False


def to_trim(runs: list[Ended], max_bytes: int) -> dict[str, int]:
    """The runs whose output must make room, each with how much of it there is still room for.

    The largest go first. The newest goes last, unless it takes most of the space.
    """
    excess, room = sum(run.size for run in runs) - max_bytes, {}
    newest = max((run.at for run in runs), default=0)
    for run in sorted(
        runs, key=lambda run: (run.at == newest and 2 * run.size <= max_bytes, -run.size, run.at)
    ):
        if excess > 0 and run.size:
            room[run.run_id] = max(0, run.size - excess)
            excess -= run.size
    return room


def droppable_bytes(folder: Path, *, is_failure: bool) -> int:
    """How much of a run's output `drop_output` would erase. Does blocking I/O."""
    sizes = Counter[str]()
    with contextlib.suppress(OSError), os.scandir(folder) as files:
        for file in files:
            if (kind := file.name.rpartition(".")[2]) in OUTPUT:
                sizes[kind] += file.stat().st_size
    return sizes.total() - min(sizes["log"], FAILURE_BYTES * is_failure)


def drop_output(folder: Path, *, is_failure: bool) -> None:
    for kind in (*OUTPUT, "times"):
        log.drop_all_but(str(folder), kind, FAILURE_BYTES if is_failure and kind == "log" else 0)


def expire(folder: Path) -> None:
    """Drop all of a shelved run's output. Its folder stays only for its metrics and its notes of files."""
    drop_output(folder, is_failure=False)
    with contextlib.suppress(OSError):
        for path in [*folder.glob("*.exit"), *folder.glob("watched.json")]:
            path.unlink()
        folder.rmdir()


def trim_jobs(folders: Iterable[Path], succeeded: set[str], room: int) -> int:
    """Drop the largest of a sweep's logs, failures last, until the rest fit. Returns their size. Blocks."""
    sizes = {each: droppable_bytes(each, is_failure=each.name not in succeeded) for each in folders}
    total = sum(sizes.values())
    for folder in sorted(sizes, key=lambda each: (each.name not in succeeded, -sizes[each])):
        if total > room and sizes[folder]:
            drop_output(folder, is_failure=folder.name not in succeeded)
            total -= sizes[folder]
    return total
