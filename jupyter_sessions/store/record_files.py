"""A record's file: a line with the whole record, and then a line with the fields of each change.

Nothing that has been synced is written over, so a power cut costs only the latest changes.
"""

from __future__ import annotations

import contextlib
import copy
import os
from pathlib import Path
from typing import Any

from ..wire import fast_json, fields
from .disk import write_all, write_private
from .record import Record

MAX_BYTES = 256 * 1024  # A file that has grown past this, as a busy shell's does, starts afresh.


def read(path: Path) -> Record:
    """Raises OSError, NewerFormat, or ValueError if no whole record is left."""
    body: dict[str, Any] | None = None
    has_gap = False
    for line in filter(None, path.read_bytes().split(b"\n")):
        try:
            change = fast_json.loads(line.rstrip(b"\0"))
        except (ValueError, RecursionError):
            change = None
        if not isinstance(change, dict):
            has_gap = True
        elif "format" in change:
            body, has_gap = change, False
        elif body and not has_gap:  # A change is not applied without those before it.
            body.update(change)
        has_gap |= line.endswith(b"\0")
    if body is None:
        raise ValueError("it is empty or cut short")
    return Record.from_wire(body)


def snapshot(record: Record) -> Record:
    """A copy that later changes of the record do not reach."""
    kept = copy.copy(record)
    vars(kept).update(
        {name: each.copy() for name, each in vars(record).items() if type(each) in (list, dict)}
    )
    return kept


class Writer:
    """Remembers what each file has, so as to append only what differs. For use by one thread."""

    def __init__(self) -> None:
        self._written: dict[str, Record] = {}

    def write(self, path: Path, record: Record) -> None:
        """Write a snapshot. If that raises OSError, the next write is of the whole record."""
        before = self._written.pop(record.run_id, None)
        fd = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            size = os.lseek(fd, 0, os.SEEK_END)
            if size > MAX_BYTES:
                write_private(path, record.to_json(), sync=True)
            elif line := _changes(before, record) if before and size else record.to_wire():
                # The newline leads, so that a cut line cannot spoil this one.
                write_all(fd, b"\n" * bool(size) + fast_json.dumps(line))
        except OSError:
            with contextlib.suppress(OSError):
                if not path.stat().st_size:
                    path.unlink()
            raise
        finally:
            os.close(fd)
        self._written[record.run_id] = record

    def forget(self, run_id: str) -> None:
        self._written.pop(run_id, None)


def _changes(before: Record, after: Record) -> dict[str, Any]:
    old, new = vars(before), vars(after)
    return {
        name: None if value is None else field.metadata["kind"].dump(value)
        for name, field in fields.fields_of(Record).items()
        if (value := new[field.name]) is not old[field.name] and value != old[field.name]
    }
