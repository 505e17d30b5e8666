"""Uploads that are to be the standard input of runs. Each is erased once no run may still start with it."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter
from pathlib import Path

from ..wire.create import INPUT_ID
from ..wire.errors import ApiError
from ..wire.fields import invalid
from .paths import private_folder
from .record import Record
from .store import Store, open_private

ABANDONED_SECONDS = 3600  # An upload with no new block and no run for this long is erased.


class Inputs:
    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.paths.data / "inputs"
        self._claims: set[str] = set()  # The ids of the runs that still need their upload.
        self._counts = Counter[str]()

    def path(self, key: str) -> Path:
        return self._folder / key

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
        if (key := record.request.input_id) is None:
            return
        is_needed = not (record.has_started or record.exit)
        if is_needed and record.run_id not in self._claims:
            self._claims.add(record.run_id)
            self._counts[key] += 1
        elif not is_needed and record.run_id in self._claims:
            self.release(record)
            self.discard(key)

    def release(self, record: Record) -> None:
        """End a run's claim on its upload, and keep the file."""
        if record.run_id in self._claims:
            self._claims.remove(record.run_id)
            self._counts -= Counter([record.request.input_id or ""])

    def discard(self, key: str | None) -> None:
        """Erase an upload, unless a run that has yet to start needs it."""
        if key and key not in self._counts:
            self._store.later(lambda: self.path(key).unlink(missing_ok=True))

    def discard_abandoned(self) -> None:
        claimed = set(self._counts)

        def discard() -> None:
            for path in self._folder.glob("*"):
                with contextlib.suppress(OSError):
                    if path.name not in claimed and time.time() - path.stat().st_mtime > ABANDONED_SECONDS:
                        path.unlink()

        self._store.later(discard)
