"""Remote sessions that still have to be stopped and closed. Each is a file, for the next host."""

from __future__ import annotations

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from .command import Command

KEPT_SECONDS = 30 * 86400  # A machine that has been away for so long is gone.


@dataclass(frozen=True)
class Release:
    """A request to stop and close the session `key` on `machine`, until that has answered."""

    command: Command
    key: str
    machine: str
    purge: bool = False  # Erase its log there too.


class ReleaseFiles:
    def __init__(self, store: Path) -> None:
        self._folder = store / "owed"

    def add(self, release: Release) -> None:
        with contextlib.suppress(OSError):  # If the disk is full, this host still has it in memory.
            self._folder.mkdir(0o700, exist_ok=True)
            self._path(release).write_text(json.dumps(asdict(release)), "ascii")

    def remove(self, release: Release) -> None:
        with contextlib.suppress(OSError):
            self._path(release).unlink()

    def load(self) -> Iterator[Release]:
        for path in self._folder.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()
                    continue
                stored = json.loads(path.read_bytes())
                command = Command(**{**stored["command"], "args": tuple(stored["command"]["args"])})
                yield Release(command, stored["key"], stored["machine"], stored.get("purge", False))

    def _path(self, release: Release) -> Path:
        return (
            self._folder
            / f"{release.key}@{release.machine.encode().hex()[:128]}{'.purge' * release.purge}.json"
        )
