"""A sweep on the disk: `sweep.json`, a journal of how its jobs ended, and a folder for each attempt."""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from ....store.disk import open_private
from ....store.paths import private_folder
from ....store.record import REQUEST, stored
from ....store.store import Store
from ....wire import fast_json, fields
from ....wire.create import CreateRequest
from ....wire.errors import ApiError, SessionError, spawn_failed
from ....wire.fields import COUNT, Kind
from ....wire.grid import Grid
from ....wire.jobs import GRID
from ....wire.states import Ending

FORMAT = 1
_READING = re.compile(rb'^\{"reading":.*?"runId": ?"(\w+)".*', re.MULTILINE)
_TEXT = Kind({"type": "string"}, "text")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The sweep as it was requested. It never changes, and holds no variable's value."""

    id: str = stored(_TEXT)
    template: CreateRequest = stored(REQUEST)  # The request for each job, with `{K}` still in it.
    fingerprint: str = stored(_TEXT)  # The template's fingerprint, salted with the id.
    digest: str = stored(_TEXT)  # A digest of the grid, metrics, retries, queue and slots.
    grid: Grid = stored(GRID)
    metrics: Mapping[str, str] = stored(
        Kind({"type": "object", "additionalProperties": _TEXT.schema}, "metrics"), dict
    )
    slots: int = stored(COUNT, 1)
    retries: int = stored(COUNT, 0)


class Outcome(TypedDict):
    """How a job's last attempt ended.

    `round` is the id of the sweep's run at the time. An attempt that never started does not replace an
    earlier result.
    """

    number: int
    attempt: int
    lastAttempt: int
    tries: int  # How many of its attempts had their turn.
    round: str
    state: str
    startedAt: int | None
    exit: Ending
    logBytes: int
    fingerprint: tuple[str, str]  # A salt, and the digest of its command and settings.
    target: str | None  # The digest of its target's definition.


class Files:
    def __init__(self, store: Store, sweep_id: str) -> None:
        self._store, self.folder = store, store.sweeps / sweep_id
        self._unwritten: list[bytes] = []
        self._is_due = False
        self._erased: set[str] = set()

    async def create(self, spec: Spec) -> None:
        def write() -> None:
            private_folder(self._store.sweeps)
            private_folder(self.folder)
            text = json.dumps({"format": FORMAT, **fields.to_wire(spec)})
            self._store.batches.replace(self.folder / "sweep.json", text)
            self._store.batches.add([self.folder])

        try:
            await asyncio.wrap_future(self._store.later(write))
        except (OSError, SessionError) as error:
            self.erase()
            raise spawn_failed(f"the sweep could not be stored ({error})") from None

    def read_spec(self) -> Spec:
        try:
            body = json.loads((self.folder / "sweep.json").read_bytes())
            if body["format"] > FORMAT:
                raise ValueError("a later release of jupyter-sessions wrote it")
            return fields.parse(Spec, body)
        except (OSError, ValueError, KeyError, TypeError, ApiError) as error:
            message = f"The sweep in {self.folder} cannot be read: {error}"
            raise ApiError(409, "Sweep is damaged", "SWEEP_DAMAGED", message) from None

    def read_journal(self) -> Iterator[dict[str, Any]]:
        with contextlib.suppress(FileNotFoundError), open(self.folder / "journal", "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # A crash or a full disk cuts a line.
                    if isinstance(entry := fast_json.loads(line.rstrip(b"\0")), dict):
                        yield entry

    def append(self, kind: str, entry: Mapping[str, Any]) -> None:
        """Add a journal entry. It is written after this loop iteration's saves, such as the job's record."""
        # The newline leads, so that a cut line cannot spoil the next.
        self._unwritten.append(b"\n" + fast_json.dumps({kind: entry}))
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.flush)

    def flush(self) -> None:
        if self._is_due:
            self._is_due = False
            self._store.write_patiently(self.folder / "journal", self._write)

    def _write(self) -> None:
        count = len(self._unwritten)
        with open(self.folder / "journal", "ab", opener=open_private) as file:
            file.write(b"".join(self._unwritten[:count]))
        del self._unwritten[:count]
        self._store.batches.add([self.folder / "journal"])

    def erase_readings(self, run_ids: Set[str]) -> None:
        """Blank these attempts' last lines and metrics out of the journal. In place, so it needs no room."""

        def blank() -> None:
            for index, entry in enumerate(self._unwritten[:]):
                if (found := _READING.search(entry)) and found[1].decode() in run_ids:
                    self._unwritten[index] = b""
            with contextlib.suppress(FileNotFoundError), open(self.folder / "journal", "r+b") as file:
                for found in _READING.finditer(file.read()):
                    if found[1].decode() in run_ids:
                        file.seek(found.start())
                        file.write(b" " * len(found[0]))
            self._store.batches.add([self.folder / "journal"])

        if run_ids := run_ids - self._erased:
            self._erased |= run_ids
            self._store.later(blank)

    def attempts(self) -> list[Path]:
        return list(self.folder.glob("*_*"))

    def erase(self) -> None:
        self._store.erase_folder(self.folder)
