"""Knowing that an answer still holds, by one `stat` of each file that it came from."""

from __future__ import annotations

import os
import time

TICK_NS = 2 * 10**9  # Some file systems keep whole seconds, so a file can change again under the same times.

Stamp = tuple[int, int, int, int, int]  # The mode, size, mtime, ctime and inode.


def stamp(path: str) -> Stamp | None:
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_mode, found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def is_settled(found: Stamp) -> bool:
    """Whether any later write changes the stamp."""
    return abs(time.time_ns() - found[3]) > TICK_NS


class Stamps:
    """The files that were looked at, whether or not they existed."""

    def __init__(self) -> None:
        self._found: dict[str, Stamp | None] = {}
        self.are_settled = True

    def of(self, path: str) -> Stamp | None:
        if path not in self._found:
            self._found[path] = found = stamp(path)
            self.are_settled &= found is None or is_settled(found)
        return self._found[path]

    def are_unchanged(self) -> bool:
        return list(map(stamp, self._found)) == list(self._found.values())
