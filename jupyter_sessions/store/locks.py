"""The locks that give a store one owner.

There is one in each of its two folders, since either may be deleted, or be out of a process's sight.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from pathlib import Path

from .paths import StorePaths

_TAKEN: set[Locks] = set()


def is_held_by_this_process(paths: StorePaths) -> bool:
    return any(locks.holds(path) for locks in list(_TAKEN) for path in paths.locks)


class Locks:
    def __init__(self, paths: StorePaths) -> None:
        self._paths = paths
        self._held: dict[Path, int] = {}

    @property
    def are_intact(self) -> bool:
        return all(self.holds(path) for path in self._paths.locks)

    def take(self) -> bool:
        """Take each lock that we do not hold, or whose file was deleted. False if another host has one."""
        self._paths.prepare()
        for path in self._paths.locks:
            if not self.holds(path):
                lock = self._open(path, os.O_RDWR | os.O_CREAT)
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    os.close(self._held.pop(path))
                    return False
                except OSError:  # Some network file systems have no locks. The other lock is on a local one.
                    pass
                with contextlib.suppress(OSError):
                    os.write(lock, f"{os.getpid():<10}\n".encode())
        with contextlib.suppress(OSError):  # systemd-tmpfiles spares a locked folder.
            fcntl.flock(self._open(self._paths.local, os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
        _TAKEN.add(self)
        return True

    def release(self) -> None:
        _TAKEN.discard(self)
        while self._held:
            os.close(self._held.popitem()[1])

    def _open(self, path: Path, flags: int) -> int:
        if path in self._held:
            os.close(self._held.pop(path))
        self._held[path] = os.open(path, flags, 0o600)
        return self._held[path]

    def holds(self, path: Path) -> bool:
        try:
            return path in self._held and os.path.samestat(os.fstat(self._held[path]), path.stat())
        except OSError:
            return False
