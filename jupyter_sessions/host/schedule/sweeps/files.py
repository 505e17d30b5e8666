"""A sweep on the disk: `sweep.json`, a journal, and a folder for each attempt.

The journal has a line for each ended attempt, which is its record and so its one result.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....holder.metrics import Reading
from ....store import migration
from ....store.disk import append
from ....store.paths import private_folder
from ....store.record import REQUEST, Code, stored
from ....store.store import Store
from ....wire import fast_json, fields
from ....wire.create import CreateRequest
from ....wire.errors import ApiError, SessionError, spawn_failed
from ....wire.fields import COUNT, Kind
from ....wire.grid import Grid
from ....wire.job_requests import GRID
from ....wire.results import Provenance
from ....wire.states import Exit, Result
from ...code.folders import where_kept

FORMAT = 2
PENDING, RUNNING, SUCCEEDED, NOT_STARTED = "pending", "running", "succeeded", "not started"
# What a line keeps of a job's request. The template and the grid give the rest.
_OWN = ("cwd", "name", "project", "cols", "rows", "on", "pythonFolder")
_READING = re.compile(rb'^\{"reading":.*?"runId": ?"(\w+)".*', re.MULTILINE)
_TEXT = Kind({"type": "string"}, "text")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """The sweep as it was requested. It never changes, and holds no variable's value."""

    id: str = stored(_TEXT)
    template: CreateRequest = stored(REQUEST)  # The request for each job, with `{K}` still in it.
    digest: str = stored(_TEXT)  # A digest of the grid, metrics, retries, queue and slots.
    grid: Grid = stored(GRID)
    metrics: Mapping[str, str] = stored(
        Kind({"type": "object", "additionalProperties": _TEXT.schema}, "metrics"), dict
    )
    slots: int = stored(COUNT, 1)
    retries: int = stored(COUNT, 0)


class JobReading(Reading):
    number: int
    runId: str


@dataclass(frozen=True, slots=True)
class Attempt:
    """An ended attempt of a job: its line of the journal, and what a row shows of that."""

    line: bytes
    under: str  # The id of the sweep's own run at the time.
    number: int
    attempt: int
    state: str
    started_at: int | None
    exit: Exit
    log_bytes: int
    notices: tuple[str, ...]
    provenance: Provenance

    @classmethod
    def of(cls, record: dict[str, Any], under: str, line: bytes = b"") -> Attempt:
        """Take a record's JSON, and the line that it was read from, if it was."""
        if not line:
            request = {key: record["request"].get(key) for key in _OWN}
            record = {**record, "request": {key: each for key, each in request.items() if each}, "urls": []}
            # The line stays in memory, so it is copied out of orjson's buffer, which is six times as large.
            line = bytes(memoryview(fast_json.dumps({"job": record, "under": under})))
        job, mark, has_started = record["job"], record["marks"][-1], record.get("hasStarted")
        exit = Exit.from_wire(mark["exit"])
        state = "timed out" if exit.result is Result.TIMEOUT else exit.result.value
        if exit.result is Result.STOPPED and not has_started:
            state = "failed" if record.get("failure") else NOT_STARTED
        began, notices = record["startedAt"] if has_started else None, tuple(record.get("notices", ()))
        made: Provenance = {
            "result": exit.result,
            "startedAt": began,
            "commit": record.get("commit", {}).get("id"),
            "code": Code(code["id"], code.get("source")).short if (code := record.get("code")) else None,
            "dir": where_kept(record.get("dir"), record.get("target"), record.get("handle", {})),
            "reused": record.get("schedule", {}).get("reused", False),
        }
        number, attempt = job["number"], job["attempt"]
        return cls(line, under, number, attempt, state, began, exit, mark["offset"], notices, made)

    @property
    def milliseconds(self) -> int | None:
        return max(0, self.exit.at - self.started_at) if self.started_at else None


class Files:
    def __init__(self, store: Store, sweep_id: str) -> None:
        self._store, self.folder = store, store.sweeps / sweep_id
        self._journal = self.folder / "journal"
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
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> ApiError:
        message = f"The sweep in {self.folder} cannot be read: {error}"
        return ApiError(409, "Sweep is damaged", "SWEEP_DAMAGED", message)

    def read_journal(self) -> tuple[list[Attempt], list[JobReading]]:
        """The journal's entries, oldest first. An attempt's last line holds. Raises ApiError."""
        try:
            return self._read_journal()
        except (OSError, ValueError, LookupError) as error:
            raise self._damaged(error) from None

    def _read_journal(self) -> tuple[list[Attempt], list[JobReading]]:
        attempts, readings, outcomes = [], [], []
        with contextlib.suppress(FileNotFoundError), open(self._journal, "rb") as file:
            for line in (each.rstrip(b"\0\n") for each in file):
                with contextlib.suppress(ValueError, LookupError, TypeError):  # A crash cuts a line.
                    if "job" in (entry := fast_json.loads(line)):
                        attempts.append(Attempt.of(migration.record(entry["job"]), entry["under"], line))
                    elif "reading" in entry:
                        readings.append(entry["reading"])
                    else:
                        outcomes.append(entry)
        known = {(each.number, each.attempt) for each in attempts} if outcomes else set()
        older = [Attempt.of(*each) for each in migration.jobs(self.folder, outcomes, known)]
        for each in older:
            self.append(each.line)
        return [*older, *attempts], readings

    def append(self, line: bytes) -> None:
        """Add a line to the journal. It is written after this loop iteration's saves, such as a retry's."""
        self._unwritten.append(b"\n" + line)  # The newline leads, so that a cut line cannot spoil the next.
        if not self._is_due:
            self._is_due = True
            asyncio.get_running_loop().call_soon(self.flush)

    def flush(self) -> None:
        if self._is_due:
            self._is_due = False
            self._store.write_patiently(self._journal, self._write)

    def _write(self) -> None:
        count = len(self._unwritten)
        append(self._journal, b"".join(self._unwritten[:count]))
        del self._unwritten[:count]
        self._store.batches.add([self._journal])

    def erase_readings(self, run_ids: Set[str]) -> None:
        """Blank these attempts' last lines and metrics out of the journal. In place, so it needs no room."""

        def blank() -> None:
            for index, entry in enumerate(self._unwritten[:]):
                if (found := _READING.search(entry)) and found[1].decode() in run_ids:
                    self._unwritten[index] = b""
            with contextlib.suppress(FileNotFoundError), open(self._journal, "r+b") as file:
                for found in _READING.finditer(file.read()):
                    if found[1].decode() in run_ids:
                        file.seek(found.start())
                        file.write(b" " * len(found[0]))
            self._store.batches.add([self._journal])

        if run_ids := run_ids - self._erased:
            self._erased |= run_ids
            self._store.later(blank)

    def attempt_folders(self) -> list[Path]:
        return list(self.folder.glob("*_*"))

    def erase(self) -> None:
        self._store.erase_folder(self.folder)
