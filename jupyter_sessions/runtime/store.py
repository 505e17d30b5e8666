"""A store: the records and logs that one host owns, under a lock."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
import os
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ..model.data import STREAMS
from ..model.errors import SessionError, spawn_failed
from ..model.record import NewerFormat, Record
from ..model.store_paths import StorePaths, private_folder
from .locks import Locks

T = TypeVar("T")

LOCK_TRIES = 5  # A client that looks at a lock holds it for a moment.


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


def is_abandoned_start(folder: Path) -> bool:
    """Whether a host died before it had written the first record in this run's folder."""
    return {path.name for path in folder.iterdir()} <= {"record.new"}


class Store:
    """A store's files. All writes happen on one thread, in the order in which they were requested."""

    def __init__(self, paths: StorePaths, locks: Locks, log: logging.Logger) -> None:
        self.paths = paths
        self.problems: list[str] = []
        self._locks, self._log = locks, log
        self._runs = paths.data / "runs"
        self.sweeps = paths.data / "sweeps"  # One folder per sweep, with its jobs' folders inside.
        self._writer = ThreadPoolExecutor(1, "jupyter-sessions-store")
        self._unsaved: dict[str, Record] = {}
        self._due: dict[str, Record] = {}
        self._was_erased = False
        private_folder(self._runs)
        self._envs = {path.stem for path in paths.local.glob("*.env")}

    @classmethod
    def take(cls, paths: StorePaths, log: logging.Logger) -> Store | None:
        """Lock and open a store. None if another host owns it."""
        if (locks := Locks(paths)).take():
            return cls(paths, locks, log)
        locks.release()
        return None

    def folder(self, run_id: str) -> Path:
        sweep, is_job, _ = run_id.partition("_")
        return (self.sweeps / sweep if is_job else self._runs) / run_id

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
            if is_abandoned_start(folder):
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

    def add(self, records: Sequence[Record], *, with_env: bool = True) -> asyncio.Future[None]:
        """Write new records, and the environment of each that may start later. The future raises ApiError."""
        texts = {record.run_id: record.to_json() for record in records}
        envs = {
            record.run_id: json.dumps({"env": record.request.env, "baseEnv": record.request.base_env})
            for record in records
            if with_env and record.may_start_later
        }
        self._envs.update(envs)

        def write() -> None:
            try:
                self._repair()
                for run_id, text in envs.items():
                    write_private(self._env_path(run_id), text)
                for run_id, text in texts.items():
                    self.folder(run_id).mkdir(0o700, exist_ok=True)
                    write_private(self.folder(run_id) / "record.json", text)
            except OSError as error:
                raise spawn_failed(f"its record could not be written ({error.strerror})") from None
            except SessionError as error:
                raise spawn_failed(str(error).rstrip(".")) from None

        return asyncio.wrap_future(self.later(write))

    def read_env(self, run_id: str) -> dict[str, Any] | None:
        try:
            memo: dict[str, Any] = json.loads(self._env_path(run_id).read_bytes())
        except (OSError, ValueError):
            return None
        return memo

    def drop_env(self, run_id: str) -> None:
        if run_id in self._envs:
            self._envs.remove(run_id)
            self.later(lambda: self._env_path(run_id).unlink(missing_ok=True))

    def _env_path(self, run_id: str) -> Path:
        """Where a run's environment is kept: beside the sockets, not in a home that may be backed up."""
        return self.paths.local / f"{run_id}.env"

    async def repair(self) -> bool:
        """Recreate deleted folders and locks. True if any were deleted. Raises SessionError or OSError."""

        def repair() -> bool:
            self._repair()
            was_erased, self._was_erased = self._was_erased, False
            return was_erased

        return await asyncio.wrap_future(self.later(repair))

    def _repair(self) -> None:
        if self._locks.are_intact and self._runs.is_dir():
            return
        for _ in range(LOCK_TRIES):
            if self._locks.take():
                private_folder(self._runs)
                self._was_erased = True
                return
            time.sleep(0.02)
        raise SessionError(
            f"{self.paths.data} was deleted, and another host has taken its place. "
            f"Restart this one (pid {os.getpid()})."
        )

    async def why_unwritable(self) -> str | None:
        def probe() -> str | None:
            path = self.paths.data / "probe"
            try:
                write_private(path, " " * 8192)
                path.unlink()
            except OSError as error:
                return (
                    f"Nothing can be written in {self.paths.data}: {error.strerror}. Free some space there."
                )
            return None

        return await asyncio.wrap_future(self.later(probe))

    def save(self, record: Record) -> None:
        """Write a record in the background. If the disk is full, `retry` writes it later."""
        path, text = self.folder(record.run_id) / "record.json", record.to_json()
        self._due.pop(record.run_id, None)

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

    def save_soon(self, record: Record) -> None:
        """Save a record at the next `retry`, unless it is saved before then."""
        self._due[record.run_id] = record

    def retry(self) -> None:
        for record in [*self._unsaved.values(), *self._due.values()]:
            self.save(record)

    def erase(self, run_id: str) -> None:
        folder = self.folder(run_id)

        def remove() -> None:
            for path in folder.glob("*"):
                if path.name != "record.json":  # Last, so that a crash leaves nothing that looks damaged.
                    path.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)

        self.later(remove)

    def drop_log(self, run_id: str) -> None:
        def remove() -> None:
            for kind in ("log", "times", *STREAMS):
                for path in self.folder(run_id).glob(f"*.{kind}"):
                    path.unlink(missing_ok=True)

        self.later(remove)

    def later(self, work: Callable[[], T]) -> Future[T]:
        return self._writer.submit(work)

    async def flush(self) -> None:
        await asyncio.wrap_future(self.later(lambda: None))

    async def close(self) -> None:
        self.retry()
        await self.flush()
        self._writer.shutdown()
        self.release()

    def release(self) -> None:
        self._locks.release()
