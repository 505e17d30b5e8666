"""A run's files as it ends: what it has generated, and which sources were edited meanwhile.

The holder notes them before it reports the exit, so that nothing a caller does afterwards is mistaken for
the run's own work. Does blocking I/O.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterable, Iterator
from typing import TypedDict

from .. import globs

FILE_NAME = "results.json"

Outputs = dict[str, str]  # Each file's size and time, by its path.


class Results(TypedDict):
    generated: dict[str, Outputs]  # By pattern.
    edited: list[str]


def outputs(cwd: str, pattern: str) -> Outputs:
    return {path: f"{found.st_size} {found.st_mtime_ns}" for path, found in _stats(cwd, pattern)}


def note(folder: str, cwd: str, generates: Iterable[str], sources: Iterable[str], since: int) -> None:
    """Store a run's results in `folder`. `since` is its start, in epoch nanoseconds."""
    times = {path: found.st_mtime_ns for each in sources for path, found in _stats(cwd, each)}
    now = time.time_ns()
    edited = sorted(path for path, at in times.items() if since < at <= now)
    write(folder, {"generated": {each: outputs(cwd, each) for each in generates}, "edited": edited})


def write(folder: str, results: Results) -> None:
    with contextlib.suppress(OSError):  # With no results, the outputs are made again.
        fd = os.open(os.path.join(folder, FILE_NAME), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(fd, "w", encoding="utf-8") as file:
            json.dump(results, file)


def read(folder: str) -> Results:
    try:
        with open(os.path.join(folder, FILE_NAME), "rb") as file:
            results: Results = json.load(file)
    except (OSError, ValueError):
        return {"generated": {}, "edited": []}
    return results


def _stats(cwd: str, pattern: str) -> Iterator[tuple[str, os.stat_result]]:
    for path in globs.files(cwd, pattern):
        with contextlib.suppress(OSError):
            yield path, os.stat(os.path.join(cwd, path))
