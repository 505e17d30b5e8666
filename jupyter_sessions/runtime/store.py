"""A store: the records and logs that one host owns, under a lock."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import logging
import os
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ..model.record import NewerFormat, Record
from ..model.store_paths import StorePaths, private_folder


def write_private(path: Path, text: str) -> None:
    """Replace the file whole, or raise OSError and leave it as it was."""
    draft = path.with_suffix(".new")
    try:
        with open(draft, "w", encoding="utf-8", opener=open_private) as file:
            file.write(text)
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class Store:
    """Writes are made on one thread, in the order in which they were asked for."""

    def __init__(self, paths: StorePaths, locks: list[int], log: logging.Logger) -> None:
        self.paths = paths
        self.problems: list[str] = []
        self._locks, self._log = locks, log
        self._runs = paths.data / "runs"
        self._writer = ThreadPoolExecutor(1, "jupyter-sessions-store")
        self._unsaved: dict[str, Record] = {}
        private_folder(self._runs)

    @classmethod
    def take(cls, paths: StorePaths, log: logging.Logger) -> Store | None:
        """None if another host owns it."""
        paths.prepare()
        lock = open_private(str(paths.lock), os.O_RDWR | os.O_CREAT)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        folder = os.open(paths.local, os.O_RDONLY)
        with contextlib.suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)  # systemd-tmpfiles spares a locked folder.
            os.write(lock, f"{os.getpid():<10}\n".encode())
        return cls(paths, [lock, folder], log)

    def folder(self, run_id: str) -> Path:
        return self._runs / run_id

    def load(self) -> list[Record]:
        """Every record that opens, oldest first. The others are reported in `problems`."""
        records = []
        for folder in filter(Path.is_dir, self._runs.iterdir()):
            try:
                record = Record.from_json((folder / "record.json").read_bytes())
                if record.run_id != folder.name:
                    raise ValueError("it names another run")
                records.append(record)
            except NewerFormat:
                self.report(f"{folder} was written by a later release of jupyter-sessions, and is not shown.")
            except (OSError, ValueError) as error:
                self._set_aside(folder, error)
        return sorted(records, key=lambda record: record.created_at)

    def _set_aside(self, folder: Path, error: Exception) -> None:
        with contextlib.suppress(OSError):
            if {path.name for path in folder.iterdir()} <= {"record.new"}:  # A start that went no further.
                shutil.rmtree(folder)
                return
        aside = self.paths.data / "damaged" / folder.name
        try:
            aside.parent.mkdir(0o700, exist_ok=True)
            folder.rename(aside)
        except OSError:
            aside = folder
        self.report(f"A run's record is damaged ({error}). It is set aside, with its log, in {aside}.")

    def report(self, problem: str) -> None:
        self._log.warning("%s", problem)
        self.problems = [*self.problems[-99:], problem]

    async def add(self, record: Record) -> None:
        """Raises OSError."""
        folder, text = self.folder(record.run_id), record.to_json()

        def write() -> None:
            folder.mkdir(0o700)
            write_private(folder / "record.json", text)

        await asyncio.wrap_future(self.later(write))

    def save(self, record: Record) -> None:
        """If the disk is full, `retry` saves it later."""
        path, text = self.folder(record.run_id) / "record.json", record.to_json()

        def write() -> None:
            try:
                write_private(path, text)
                self._unsaved.pop(record.run_id, None)
            except FileNotFoundError:  # It was erased.
                self._unsaved.pop(record.run_id, None)
            except OSError as error:
                if record.run_id not in self._unsaved:
                    self.report(f"Could not write {path}: {error.strerror}. It will be tried again.")
                self._unsaved[record.run_id] = record

        self.later(write)

    def retry(self) -> None:
        for record in list(self._unsaved.values()):
            self.save(record)

    def erase(self, run_id: str) -> None:
        folder = self.folder(run_id)

        def remove() -> None:
            for path in folder.glob("*"):
                if path.name != "record.json":  # Last, so that a crash leaves nothing that looks damaged.
                    path.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)

        self.later(remove)

    def later(self, work: Callable[[], object]) -> Future[object]:
        return self._writer.submit(work)

    async def flush(self) -> None:
        await asyncio.wrap_future(self.later(lambda: None))

    async def close(self) -> None:
        self.retry()
        await self.flush()
        self._writer.shutdown()
        self.release()

    def release(self) -> None:
        while self._locks:
            os.close(self._locks.pop())
