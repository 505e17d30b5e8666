"""Uploads: a run's input, or a Python job's call. Each is erased once no run may still start with it."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from ..wire.create import INPUT_ID
from ..wire.errors import ApiError
from ..wire.fields import invalid
from .paths import private_folder
from .record import Record
from .store import Store, open_private

ABANDONED_SECONDS = 3600  # An upload with no new block and no run for this long is erased.


def needs_upload(record: Record) -> bool:
    """Input is needed until the start, and a call for as long as `retry` would take the run."""
    if record.request.call_id is None:
        return not (record.has_started or record.exit)
    was_accepted = record.has_started or record.schedule is not None
    return record.exit is None or (was_accepted and record.is_current and not record.succeeded)


class Inputs:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.paths.data / "inputs"
        self.calls = store.paths.data / "calls"  # Those that a run has claimed, which are never abandoned.
        self._claims: dict[str, str] = {}  # The upload that each run still needs, by run id.

    def path(self, key: str) -> Path:
        return self._folder / key

    def _keep(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # An earlier attempt has moved it.
            private_folder(self.calls)
            self._store.batches.add([self.path(key).replace(self.calls / key)])

    def write(self, key: str, offset: int, data: bytes) -> None:
        """Write a block of an upload. Does blocking file I/O."""
        if not INPUT_ID.accepts(key):
            raise invalid("Invalid input id", f"An upload's id must be {INPUT_ID.expected}.")
        try:
            private_folder(self._folder)
            with open(self.path(key), "r+b" if offset else "wb", opener=open_private) as file:
                if offset > file.seek(0, os.SEEK_END):
                    raise invalid("Invalid offset", f"This upload has only {file.tell():,} bytes so far.")
                file.seek(offset)
                file.write(data)
        except OSError as error:
            self.discard(key)
            message = f"The input could not be stored in {self._folder}: {error.strerror}."
            raise ApiError(409, "File was not written", "WRITE_FAILED", message) from None

    def note(self, record: Record) -> None:
        """Track whether a run still needs its upload. Call it after each change of the run."""
        if (key := record.request.upload_id) is None or record.job_of:  # A sweep's claim covers its jobs.
            return
        is_needed = needs_upload(record)
        if is_needed and record.run_id not in self._claims:
            self._claims[record.run_id] = key
            if record.request.call_id:
                self._store.later(lambda: self._keep(key))
        # An earlier host may have shelved a failed job, and then this one has no claim for it.
        elif not is_needed and (record.run_id in self._claims or record.has_started or record.schedule):
            self.release(record)
            self.discard(key)

    def release(self, record: Record) -> None:
        """End a run's claim on its upload, and keep the file."""
        self._claims.pop(record.run_id, None)

    def discard(self, key: str | None) -> None:
        """Erase an upload, unless a run still needs it."""
        if key and key not in self._claims.values():
            self._store.later(lambda: self.path(key).unlink(missing_ok=True))
            self._store.later(lambda: (self.calls / key).unlink(missing_ok=True))

    def discard_abandoned(self) -> None:
        claimed = set(self._claims.values())

        def discard() -> None:
            for path in self._folder.glob("*"):
                with contextlib.suppress(OSError):
                    if path.name not in claimed and time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                        path.unlink()

        self._store.later(discard)
