"""A store: the records and logs that one host owns, under a lock."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ..wire.errors import SessionError, spawn_failed
from . import machines, migration, record_files, retention
from .disk import Batches
from .disk import open_private as open_private
from .disk import write_private as write_private
from .locks import Locks
from .paths import StorePaths, private_folder
from .record import NewerFormat, Record
from .results import Results
from .variables import Variables

T = TypeVar("T")

LOCK_TRIES = 5  # A client that looks at a lock holds it for a moment.


def is_abandoned_start(folder: Path) -> bool:
    """Whether a host died before it had written the first record in this run's folder."""
    files = (path for path in folder.iterdir() if path.name != "record.new")
    return all(path.name == "record.json" and not path.stat().st_size for path in files)


class Store:
    """A store's files. A run's record has a file of its own until it is shelved, as a line of `results`.

    Those files are written on one thread, in the order in which they were requested. Starts wait for that
    thread, so syncing has another, and erasing and shelving, which can take seconds, have a third.
    """

    def __init__(self, paths: StorePaths, locks: Locks, log: logging.Logger) -> None:
        self.paths = paths
        self.problems: list[str] = []
        self._locks, self._log = locks, log
        self._live = paths.data / "live"  # The records that a host's start reads.
        self._logs = paths.data / "logs"  # One folder per run.
        self.sweeps = paths.data / "sweeps"  # One folder per sweep, with its jobs' folders inside.
        self._writer = ThreadPoolExecutor(1, "jupyter-sessions-store")
        self._eraser = ThreadPoolExecutor(1, "jupyter-sessions-erase")
        self.batches = Batches(self.report)  # Small files, for which a reply may wait.
        self._log_batches = Batches(self.report)  # Ended runs' logs, and the folders of sweeps' jobs.
        self._unsynced: set[str] = set()  # The runs whose folders are in the next of those.
        self.results = Results(paths.data, self.report)
        self._files = record_files.Writer()
        self._shelving: set[str] = set()  # The runs that are being shelved, and have not changed since.
        self._unwritten: dict[Path, Callable[[], None]] = {}
        self._due: dict[str, Record] = {}
        self._was_erased = False
        self.is_full = False  # A start has found the disk full, and no probe has found room since.
        self.damaged: set[str] = set()  # The runs that `load` has set aside.
        self.has_unread_records = False  # Some are a later release's, or may open at another time.
        private_folder(self._live)
        migration.layout(paths.data, self._live, self._logs)
        machines.take_in_results(paths, self.report)
        private_folder(self._logs)
        self.variables = Variables(paths.local)
        self._trash = paths.data / "trash"
        for folder in self._trash.glob("*"):
            self._eraser.submit(shutil.rmtree, folder, ignore_errors=True)

    @classmethod
    def take(cls, paths: StorePaths, log: logging.Logger) -> Store | None:
        """Lock and open a store. None if another host owns it."""
        if (locks := Locks(paths)).take():
            return cls(paths, locks, log)
        locks.release()
        return None

    def folder(self, run_id: str) -> Path:
        sweep, is_job, _ = run_id.partition("_")
        return self.sweeps.joinpath(sweep, run_id) if is_job else self._logs / run_id

    def _record_file(self, run_id: str) -> Path:
        return self.folder(run_id) / "record.json" if "_" in run_id else self._live / f"{run_id}.jsonl"

    def load(self) -> list[Record]:
        """Every record that opens and is not shelved, oldest first. The others are reported in `problems`."""
        self.results.load()
        records = []
        for path in self._live.glob("*.jsonl"):
            try:
                record = record_files.read(path)
                if record.run_id != path.stem:
                    raise ValueError("it names another run")
                records.append(self.variables.restore(record))
            except NewerFormat:
                self.has_unread_records = True
                self.report(f"{path} was written by a later release of jupyter-sessions, and is not shown.")
            except ValueError as error:
                self._set_aside(path, error)
            except OSError as error:
                self.has_unread_records = True
                self.report(f"{path} cannot be read ({error.strerror}), and is not shown.")
        return sorted(records, key=lambda record: record.created_at)

    def _set_aside(self, path: Path, error: Exception) -> None:
        run_id, aside = path.stem, self.aside(path.stem)
        self.variables.drop(f"{run_id}.env")
        is_abandoned = not (path.stat().st_size or self.folder(run_id).exists())
        if is_abandoned or self.results.has(run_id):  # Of a shelved run, only a later change is lost.
            self._remove_record(run_id)
            return
        self.damaged.add(run_id)
        try:
            aside.parent.mkdir(0o700, exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                self.folder(run_id).rename(aside)
            aside.mkdir(0o700, exist_ok=True)
            path.rename(aside / "record.json")
        except OSError:
            aside = self.folder(run_id)
        self.report(f"A run's record is damaged ({error}). It is set aside, with its log, in {aside}.")

    def aside(self, run_id: str) -> Path:
        return self.paths.data / "damaged" / run_id

    def report(self, problem: str) -> None:
        self._log.warning("%s", problem)
        self.problems = [*self.problems[-99:], problem]

    def add(self, records: Sequence[Record]) -> asyncio.Future[None]:
        """Write new records. The future raises ApiError."""
        snapshots = [record_files.snapshot(record) for record in records]

        def write() -> None:
            try:
                self._repair()
                for record in snapshots:
                    path = self._record_file(record.run_id)
                    if record.job_of:
                        path.parent.mkdir(0o700, exist_ok=True)
                        self._write(path, record)
                    else:  # The record is first, so that an empty one with no folder is an abandoned start.
                        self._write(path, record)
                        self.folder(record.run_id).mkdir(0o700, exist_ok=True)
            except OSError as error:
                raise spawn_failed(f"its record could not be written ({error.strerror})") from None
            except SessionError as error:
                raise spawn_failed(str(error).rstrip(".")) from None

        return asyncio.wrap_future(self.later(write))

    def _write(self, path: Path, record: Record) -> None:
        """Write a snapshot of a record, and have it synced."""
        # Full shared memory must not stop a run, which needs its file only under another host.
        self._try(self.paths.local / f"{record.run_id}.env", lambda: self.variables.keep(record))
        if record.job_of and record.exit:  # From now on, its record is a line of its sweep's journal.
            self._files.forget(record.run_id)
        else:
            self._files.write(path, record)
        self._unwritten.pop(path, None)
        if record.job_of is None:  # No reply waits for a job's, since its sweep describes it.
            self.batches.add([path])
        if record.job_of or record.exit:
            self._unsynced.add(record.run_id)

    async def repair(self) -> bool:
        """Recreate deleted folders and locks. True if any were deleted. Raises SessionError or OSError."""

        def repair() -> bool:
            self._repair()
            was_erased, self._was_erased = self._was_erased, False
            with contextlib.suppress(OSError):
                self.variables.repair(links=was_erased)
            return was_erased

        return await asyncio.wrap_future(self.later(repair))

    def _repair(self) -> None:
        if self._locks.are_intact and self._live.is_dir() and self._logs.is_dir():
            return
        for _ in range(LOCK_TRIES):
            if self._locks.take():
                private_folder(self._live)
                private_folder(self._logs)
                self._eraser.submit(self.results.catch_up)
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
        self._due.pop(record.run_id, None)
        self._shelving.discard(record.run_id)
        snapshot, path = record_files.snapshot(record), self._record_file(key := record.run_id)

        def write() -> None:
            if path.exists() or self.folder(key).is_dir() or self.results.has(key):  # Not erased.
                self._write(path, snapshot)
            else:
                self._files.forget(key)

        self.write_patiently(path, write)

    async def shelve(self, records: Sequence[Record]) -> set[str]:
        """Move ended runs' records to `results`. Returns the ids of those that have not changed meanwhile."""
        snapshots, keys = list(map(record_files.snapshot, records)), {record.run_id for record in records}
        self._shelving |= keys

        def add() -> None:
            self.results.add([(each, self.droppable_bytes(each)) for each in snapshots])

        with contextlib.suppress(OSError):  # They keep their own files until there is room.
            await asyncio.wrap_future(self._eraser.submit(add))
            shelved, self._shelving = keys & self._shelving, self._shelving - keys
            for key in shelved:
                self.later(functools.partial(self._remove_record, key))
            return shelved
        return set()

    def droppable_bytes(self, record: Record) -> int:
        return retention.droppable_bytes(self.folder(record.run_id), is_failure=not record.succeeded)

    def _remove_record(self, run_id: str) -> None:
        path = self._record_file(run_id)
        self._files.forget(run_id)
        self.variables.drop(f"{run_id}.env")
        self._unwritten.pop(path, None)
        for file in (path.with_suffix(".new"), path):  # A crash can leave the draft of a rewrite.
            with contextlib.suppress(OSError):
                file.unlink()
        self.batches.add([path])

    def has_record(self, run_id: str) -> bool:
        return self._record_file(run_id).exists()

    def write_patiently(self, path: Path, write: Callable[[], None]) -> None:
        """Call `write` in the background, and at each `retry` until it succeeds or another replaces it."""
        self.later(lambda: self._try(path, write))

    def _try(self, path: Path, write: Callable[[], None]) -> None:
        is_first_try = self._unwritten.pop(path, None) is None
        try:
            write()
        except FileNotFoundError:  # It was erased.
            pass
        except OSError as error:
            if is_first_try:
                self.report(f"Could not write {path}: {error.strerror}. It will be tried again.")
            self._unwritten[path] = write

    def save_soon(self, record: Record) -> None:
        """Save a record at the next `retry`, unless it is saved before then."""
        self._due[record.run_id] = record

    def retry(self) -> None:
        """Write what is due or could not be written, and begin to sync all that has changed."""

        def write_and_sync() -> None:
            for path, write in list(self._unwritten.items()):
                self._try(path, write)
            run_ids, self._unsynced = self._unsynced, set()
            self.batches.sync()
            self._log_batches.sync(map(self.folder, run_ids))

        for record in list(self._due.values()):
            self.save(record)
        self.later(write_and_sync)

    def erase(self, run_id: str) -> None:
        """Erase all that is kept of a run. Its record goes last, so that a crash leaves no log unnamed."""
        self._due.pop(run_id, None)
        self.erase_folder(self.folder(run_id))
        self.later(lambda: self._remove_record(run_id))
        if "_" not in run_id:  # Its line may be under way, and not in the index yet.
            self._shelving.discard(run_id)
            self.results.erasing.add(run_id)
            self._eraser.submit(self._erase_result, run_id)

    def _erase_result(self, run_id: str) -> None:
        self.results.erase(run_id)
        self.batches.add([self.results.path])

    def erase_folder(self, folder: Path) -> None:
        """Erase a folder. It is moved away first, so that a crash leaves no part that looks damaged."""

        def move() -> None:
            moved = folder
            with contextlib.suppress(OSError):  # Even this can take more room than a full disk has.
                self._trash.mkdir(0o700, exist_ok=True)
                moved = folder.rename(self._trash / secrets.token_hex(8))
            self.batches.add([folder])
            self._eraser.submit(shutil.rmtree, moved, ignore_errors=True)

        self.later(move)

    async def erase_with(self, work: Callable[[], T]) -> T:
        """Do work that erases files, once all that was written or erased before now has been."""
        await asyncio.wrap_future(self.later(lambda: None))
        return await asyncio.wrap_future(self._eraser.submit(work))

    def later(self, work: Callable[[], T]) -> Future[T]:
        return self._writer.submit(work)

    async def flush(self) -> None:
        """Wait until the records, journals and settings written so far would outlast a power cut."""
        await asyncio.wrap_future(self.later(lambda: None))
        await asyncio.wrap_future(self.batches.sync())

    async def close(self) -> None:
        self.retry()
        await self.flush()
        await self.erase_with(self.results.save_index)
        self._writer.shutdown()
        self.release()
        for close in (self.batches.close, self._log_batches.close, self._eraser.shutdown):
            await asyncio.to_thread(close)

    def release(self) -> None:
        self._locks.release()
