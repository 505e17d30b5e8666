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
class Debt:
    command: Command
    key: str
    machine: str


class Debts:
    def __init__(self, store: Path) -> None:
        self._folder = store / "owed"

    def add(self, debt: Debt) -> None:
        with contextlib.suppress(OSError):  # If the disk is full, this host still has it in memory.
            self._folder.mkdir(0o700, exist_ok=True)
            self._path(debt).write_text(json.dumps(asdict(debt)), "ascii")

    def remove(self, debt: Debt) -> None:
        with contextlib.suppress(OSError):
            self._path(debt).unlink()

    def load(self) -> Iterator[Debt]:
        for path in self._folder.glob("*.json"):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                    path.unlink()
                    continue
                stored = json.loads(path.read_bytes())
                command = Command(**{**stored["command"], "args": tuple(stored["command"]["args"])})
                yield Debt(command, stored["key"], stored["machine"])

    def _path(self, debt: Debt) -> Path:
        return self._folder / f"{debt.key}@{debt.machine.encode().hex()[:128]}.json"
