"""The results of ended runs: an append-only file with each one's record on a line, read on demand.

Memory holds only an index. Its copy on the disk spares a start from reading every line, and may be deleted.
One thread writes, and any may read.
"""

from __future__ import annotations

import contextlib
import fnmatch
import hashlib
import heapq
import os
import re
import sys
import threading
import zlib
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

from ..wire import fast_json
from ..wire.create import CreateRequest
from .disk import fsync, open_private, write_all
from .record import FORMAT, Job, NewerFormat, Record
from .retention import Ended

ID_START_CHARS = 6  # A run can be found by this much of its id.
# The most lines that the saved index lacks, and so a start must read: after a shutdown, and after a crash.
UNSAVED_LINES, MAX_UNSAVED_LINES = 100, 2000
FIRST_SORTED = 1000

# What a result can be found by.
KEYS: dict[str, Callable[[Record], object]] = {
    "id": lambda record: record.run_id,
    "id_start": lambda record: record.run_id[:ID_START_CHARS],
    "session": lambda record: record.session_id,
    "name": lambda record: (record.request.name, record.request.project),
    "base_name": lambda record: record.job and (record.job.base_name, record.request.project),
    "named_command": lambda record: command_key(record.request, record.job),
    "execution": lambda record: (record.request.project, record.request.purpose.execution_id),
    "project": lambda record: record.request.project,
    "stranded": lambda record: record.is_stranded,
    "hidden_in_project": lambda record: record.hidden and record.request.project,
    "hidden_in_folder": lambda record: record.hidden and record.request.cwd,
}
# `size` is 0 once a line is erased, and `logged_at` and `log_bytes` once its log has expired.
_NUMBERS = ("offset", "size", "created_at", "started_at", "logged_at", "log_bytes", "is_failure", "is_hidden")
# `newest_yet` is the latest `created_at` up to that line, erased lines included.
_COLUMNS = ("newest_yet", *_NUMBERS, *KEYS)
_NARROW = {"size": "I", "is_failure": "B", "is_hidden": "B"}  # The others take 64 bits.


def command_key(request: CreateRequest, job: Job | None) -> Hashable:
    """Equal for runs of one command, folder and name. A number that was added to a job's name is left out."""
    command, name = (request.command or "").strip(), (job and job.base_name) or request.name or ""
    # A name that we chose differs between a line and a cell, but ends in the command's digest.
    is_ours = name.endswith(hashlib.sha256(command.encode(errors="replace")).hexdigest()[:6])
    return command, request.cwd, None if is_ours else name


def name_test(pattern: str) -> Callable[[str], object]:
    """Tests whether a name is `pattern`, or matches it as a glob."""
    return re.compile(rf"{re.escape(pattern)}\Z|{fnmatch.translate(pattern)}").match


class Results:
    def __init__(self, folder: Path, report: Callable[[str], None]) -> None:
        self.path, self._index_path = folder / "results.jsonl", folder / "results.index"
        self._report = report
        self._lock = threading.Lock()  # Keeps the columns equally long for a reader.
        self.erasing: set[str] = set()  # The ids of runs whose lines are about to be blanked.
        self._reset()

    def _reset(self) -> None:
        self._columns = {name: array(_NARROW.get(name, "Q")) for name in _COLUMNS}
        self._names: list[str] = []
        self._end = 0  # Up to where the file is indexed.
        self._unsaved = 0  # How many lines the index on the disk lacks.
        self._is_outdated = False  # Whether the index on the disk still has an erased line.

    # Reading

    def find(self, key: str, value: object, *, before: int | None = None) -> Iterator[Record]:
        """The results for which `KEYS[key]` gives `value`, the newest first."""
        times = self._columns["created_at"]
        return self.read(
            row for row in self._newest_rows(key, value) if before is None or times[row] < before
        )

    def last_is_hidden(self, key: str, value: object) -> bool:
        return any(self._columns["is_hidden"][row] for row in islice(self._newest_rows(key, value), 1))

    def has(self, run_id: str) -> bool:
        return run_id not in self.erasing and any(True for _ in self._rows("id", run_id))

    def count_hidden(self, folder: str | None, projects: Iterable[str]) -> int:
        """How many hidden results that folder has, or else those projects, or else the store."""
        keys = (
            [("hidden_in_folder", folder)] if folder else [("hidden_in_project", each) for each in projects]
        )
        counts = [self._columns[key].tobytes().count(_bytes(value)) for key, value in keys]
        return sum(counts or self._columns["is_hidden"])

    def select(
        self,
        pattern: str | None = None,
        projects: Iterable[str] = (),
        *,
        since: int = 0,
        hidden: bool = False,
        failed: bool = False,
    ) -> Sequence[int]:
        """The rows for `read` whose name is or matches `pattern`. No `projects` means all."""
        with self._lock:
            names, columns = self._names[:], self._columns
        rows: Iterable[int] = range(len(names))
        if pattern is not None:
            rows = compress(rows, map(name_test(pattern), names))
        for column in ["size", *["is_hidden"] * hidden, *["is_failure"] * failed]:
            rows = filter(columns[column].__getitem__, rows)
        wanted, places, times = set(map(_digest, projects)), columns["project"], columns["started_at"]
        return array(
            "I", (row for row in rows if times[row] >= since and (not wanted or places[row] in wanted))
        )

    def newest_first(self, rows: Sequence[int]) -> Iterator[Record]:
        """Most callers want only a few, so the rest are not sorted until they are reached."""
        time_of, rows = self._columns["started_at"].__getitem__, rows[::-1]  # Nearly in order already.
        yield from self.read(heapq.nlargest(FIRST_SORTED, rows, key=time_of))
        yield from self.read(sorted(rows, key=time_of, reverse=True)[FIRST_SORTED:])

    def read(self, rows: Iterable[int]) -> Iterator[Record]:
        for row in rows:
            with contextlib.suppress(IndexError, OSError, ValueError, NewerFormat):
                with open(self.path, "rb", buffering=0) as file:
                    line = os.pread(file.fileno(), self._columns["size"][row], self._columns["offset"][row])
                record = Record.from_json(line)
                if _digest(record.run_id) == self._columns["id"][row] and record.run_id not in self.erasing:
                    yield record

    def _rows(self, key: str, value: object) -> Iterator[int]:
        wanted, column = _bytes(value), self._columns[key].tobytes()
        at = len(column)
        while (at := column.rfind(wanted, 0, at)) >= 0:
            yield at // len(wanted)

    def _newest_rows(self, key: str, value: object) -> Iterator[int]:
        """An old run that has changed is shelved again, so the last line need not be the newest."""
        times, newest_yet = self._columns["created_at"], self._columns["newest_yet"]
        seen: list[tuple[int, int]] = []
        for row in self._rows(key, value):
            heapq.heappush(seen, (-times[row], -row))
            while seen and -seen[0][0] >= newest_yet[row]:
                yield -heapq.heappop(seen)[1]
        yield from (-row for _, row in sorted(seen))

    # Logs

    @property
    def log_bytes(self) -> int:
        return sum(self._columns["log_bytes"])

    def largest_logs(self, count: int) -> list[Ended]:
        sizes = self._columns["log_bytes"]
        rows = heapq.nlargest(count, range(len(self._names)), key=sizes.__getitem__)
        return self._logs(filter(sizes.__getitem__, rows))

    def logs_before(self, time: int) -> list[Ended]:
        return self._logs(row for row, at in enumerate(self._columns["logged_at"]) if 0 < at < time)

    def _logs(self, rows: Iterable[int]) -> list[Ended]:
        times, sizes, failures = (self._columns[name] for name in ("logged_at", "log_bytes", "is_failure"))
        found = ((row, record) for row in rows for record in self.read([row]))
        return [Ended(record.run_id, times[row], sizes[row], bool(failures[row])) for row, record in found]

    def note_dropped_log(self, run_id: str, *, has_expired: bool) -> None:
        for row in self._rows("id", run_id):
            self._columns["log_bytes"][row] = 0
            self._columns["logged_at"][row] *= not has_expired
            self._unsaved += 1

    # Writing

    def add(self, results: list[tuple[Record, int]]) -> None:
        """Store records for good, each with its log's size, in place of earlier lines. Raises OSError."""
        lines = [fast_json.dumps({**record.to_wire(), "logBytes": size}) for record, size in results]
        self.catch_up()
        first = len(self._names)
        with open(self.path, "ab", buffering=0, opener=open_private) as file:
            if (end := file.tell()) != self._end:
                raise OSError(f"{self.path} could not be read to its end")
            try:
                # The newline leads, so that a cut line cannot spoil the next.
                write_all(file.fileno(), b"".join(b"\n" + line for line in lines))
                os.fsync(file.fileno())
                if not end:
                    fsync(self.path.parent)
            except OSError:
                file.truncate(end)  # A purge could not find a line that the index lacks.
                raise
        for line, (record, log_bytes) in zip(lines, results, strict=True):
            self._index(record, end + 1, len(line), log_bytes)
            self._end = end = end + 1 + len(line)
        self._blank_replaced(first)
        if self._unsaved > MAX_UNSAVED_LINES:
            self.save_index()

    def erase(self, run_id: str) -> None:
        """Write spaces over a run's line, which needs no room. The caller has the file synced."""
        try:
            self.catch_up()
            self._blank(list(self._rows("id", run_id)))
        except OSError as error:
            self._report(f"Run {run_id} could not be erased from {self.path}: {error.strerror}.")
        self.erasing.discard(run_id)

    def _blank_replaced(self, first: int) -> None:
        """Blank the earlier lines of the runs that have one from row `first` on."""
        ids = self._columns["id"]
        last = {key: row for row, key in enumerate(ids[first:], first)}
        rows = compress(range(len(ids)), map(last.__contains__, ids))
        self._blank([row for row in rows if row != last[ids[row]]])

    def _blank(self, rows: list[int]) -> None:
        for row in rows:
            self._write_spaces(self._columns["offset"][row], self._columns["size"][row])
            for name in _COLUMNS[1:]:
                self._columns[name][row] = 0
            self._names[row], self._is_outdated = "", True

    def _write_spaces(self, offset: int, count: int) -> None:
        with contextlib.suppress(FileNotFoundError), open(self.path, "r+b") as file:
            file.seek(offset)
            file.write(b" " * count)

    def _index(self, record: Record, offset: int, size: int, log_bytes: int) -> None:
        ended_at = max(1, record.exit.at if record.exit else 0)
        newest_yet = max([record.created_at, *self._columns["newest_yet"][-1:]])
        times = record.created_at, record.started_at, ended_at
        numbers = newest_yet, offset, size, *times, log_bytes, not record.succeeded, record.hidden
        keys = (_digest(key_of(record)) for key_of in KEYS.values())
        with self._lock:
            for column, value in zip(self._columns.values(), [*numbers, *keys], strict=True):
                column.append(value)
            self._names.append(record.request.name or record.session_id)
        self._unsaved += 1

    # The index on the disk

    def catch_up(self) -> None:
        """Load the file again if somebody has deleted or edited it, since every offset may then be wrong."""
        if (self.path.stat().st_size if self.path.exists() else 0) != self._end:
            self.load()

    def load(self) -> None:
        self._reset()
        try:
            self._read_index()
        except (OSError, ValueError, EOFError, TypeError):
            self._reset()
            self._is_outdated = self._index_path.exists()
        try:
            self._index_the_rest()
        except FileNotFoundError:
            pass
        except OSError as error:
            self._report(f"Could not read {self.path}: {error.strerror}. Earlier results are not shown.")
        self.save_index()

    def _read_index(self) -> None:
        with open(self._index_path, "rb") as file:
            layout, self._end, checksum = fast_json.loads(file.readline())
            self._names = fast_json.loads(names := file.readline())
            for column in self._columns.values():
                column.fromfile(file, len(self._names))
        is_whole = (layout, checksum) == ([FORMAT, *_COLUMNS], self._checksum(names))
        last = list(islice(filter(self._columns["size"].__getitem__, reversed(range(len(self._names)))), 1))
        if not is_whole or self._end > self.path.stat().st_size or (last and not any(self.read(last))):
            raise ValueError("it is damaged, or belongs to another file")

    def _index_the_rest(self) -> None:
        damaged, newer, first = 0, 0, len(self._names)
        with open(self.path, "rb") as file:
            file.seek(self._end)
            for line in file:
                offset, self._end = self._end, self._end + len(line)
                if not (text := line.rstrip(b"\0\n ")):
                    continue
                try:
                    record = Record.from_wire(body := fast_json.loads(text))
                    if record.exit is None:
                        raise ValueError("it has not ended")
                    self._index(record, offset, len(text), abs(int(body["logBytes"])))
                except NewerFormat:
                    newer += 1
                except (ValueError, KeyError, TypeError, OverflowError):
                    if line.endswith(b"\n"):
                        damaged += 1
                    else:  # A write was cut short, so the run still has its own file.
                        self._write_spaces(offset, len(line))
        self._blank_replaced(first)  # A crash came before that was done, or before the index was saved.
        if damaged:
            self._report(f"{self.path} has {damaged:,} damaged lines. They are left as they are.")
        if newer:
            self._report(f"{self.path} has {newer:,} results of a later release, which are not shown.")

    def save_index(self) -> None:
        """Save the index, if the one on the disk has an erased line or lacks many."""
        if not (self._is_outdated or self._unsaved > UNSAVED_LINES):
            return
        self._is_outdated, self._unsaved, names = False, 0, fast_json.dumps(self._names) + b"\n"
        with contextlib.suppress(OSError), open(self._index_path, "wb", opener=open_private) as file:
            file.write(
                fast_json.dumps([[FORMAT, *_COLUMNS], self._end, self._checksum(names)]) + b"\n" + names
            )
            for column in self._columns.values():
                column.tofile(file)

    def _checksum(self, names: bytes) -> int:
        checksum = zlib.crc32(names)
        for column in self._columns.values():
            checksum = zlib.crc32(column, checksum)
        return checksum


def _bytes(key: object) -> bytes:
    return hashlib.blake2b(fast_json.dumps(key), digest_size=8).digest()


def _digest(key: object) -> int:
    return int.from_bytes(_bytes(key), sys.byteorder)
