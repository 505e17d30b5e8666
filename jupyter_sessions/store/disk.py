"""Writing files so that a power cut spoils none, without making the writer wait for the disk."""

from __future__ import annotations

import contextlib
import errno
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

_NO_ROOM = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[os.write(fd, data) :]


def append(path: Path, data: bytes) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        write_all(fd, data)
    finally:
        os.close(fd)


def fsync(path: Path | str) -> None:
    """Sync a file or a folder, if it is still there and its file system can."""
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EINVAL):
            raise


def write_private(path: Path, text: str, *, sync: bool = False) -> None:
    """Replace the file whole, or raise OSError and leave it as it was."""
    draft = path.with_suffix(".new")
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "x", encoding="utf-8", opener=open_private) as file:
            file.write(text)
        if sync:
            fsync(draft)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def says_disk_is_full(message: str) -> bool:
    """Whether a message quotes the system's error. A holder or a far host passes on only its text."""
    return any(text in message for text in _NO_ROOM)


class Batches:
    """Calls fsync on a thread of its own, once for all the changes that were made to a file meanwhile."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._thread = ThreadPoolExecutor(1, "jupyter-sessions-sync")
        self._lock = threading.Lock()
        self._due: set[str] = set()

    def add(self, paths: Iterable[Path]) -> None:
        """Have the next batch sync these files, and the two folders above each."""
        with self._lock:
            self._due.update(map(str, paths))

    def replace(self, path: Path, text: str) -> None:
        """Like `write_private`, but a power cut leaves the old text or the new. It waits for the disk."""
        write_private(path, text, sync=True)
        self.add([path])

    def sync(self, folders: Iterable[Path] = ()) -> Future[None]:
        """Sync all that is due, and every file in `folders`."""
        return self._thread.submit(self._sync, folders)

    def close(self) -> None:
        self._thread.shutdown()

    def _sync(self, folders: Iterable[Path]) -> None:
        with self._lock:
            files, self._due = self._due, set()
        for folder in folders:
            with contextlib.suppress(OSError):
                files.update(f"{folder}/{name}" for name in os.listdir(folder))
        above = set(map(os.path.dirname, files))
        for path in [*files, *above.union(map(os.path.dirname, above))]:
            try:
                fsync(path)
            except OSError as error:
                self._report(f"{path} may not outlast a power cut: {error.strerror}.")
