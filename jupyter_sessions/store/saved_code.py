"""Saved code. Each file, and each list of files, is stored once, under its digest. Does blocking I/O."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import secrets
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .disk import Batches, open_private

EXECUTABLE = "+x"  # In a list of files, this follows the digest of one that is.
NOT_SAVED = ""  # In place of a changed file's digest. That of a deleted file is None.
_KEY = re.compile(rb'": ?"([0-9a-f]{32})["+]')


def keys_in(data: bytes) -> set[str]:
    """The digests that a record or a list of files refers to."""
    return {key.decode() for key in _KEY.findall(data)}


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class SavedCode:
    def __init__(self, folder: Path, batches: Batches) -> None:
        self.folder, self._batches = folder, batches
        self._lock, self.in_use = threading.Lock(), set[str]()  # All that was put since this was cleared.

    def put(self, data: bytes) -> str:
        """Save bytes, unless they are there already, and return their digest. Raises OSError."""
        key = digest_of(data)
        with self._lock:
            self.in_use.add(key)
        if self.get(key) is None:
            self.folder.mkdir(0o700, exist_ok=True)
            draft = self.folder / f"{secrets.token_hex(8)}.new"
            try:
                with open(draft, "xb", opener=open_private) as file:
                    file.write(data)
                self._batches.add([draft.replace(self.folder / key)])
            finally:
                draft.unlink(missing_ok=True)
        return key

    def get(self, key: str) -> bytes | None:
        """None if it is gone, or a power cut has torn it."""
        key = key.removesuffix(EXECUTABLE)
        with contextlib.suppress(OSError):
            data = (self.folder / key).read_bytes()
            return data if digest_of(data) == key else None
        return None

    def keep_only(self, keys: set[str], records: Iterable[Path]) -> None:
        """Erase all that neither these keys, nor those in the files of records, nor `in_use` lead to."""
        with contextlib.suppress(OSError):  # If a file of records cannot be read, nothing is erased.
            for path in records:
                with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
                    keys.update(key for line in file for key in keys_in(line))
            keys |= {each for key in keys for each in keys_in(self.get(key) or b"")}
            with self._lock:
                for path in self.folder.iterdir():
                    if path.name not in keys and path.name not in self.in_use and not path.suffix:
                        path.unlink()

    def put_table(self, table: dict[str, Any]) -> str:
        return self.put(json.dumps(table, sort_keys=True).encode())

    def table(self, key: str | None) -> dict[str, Any]:
        return dict(json.loads((key and self.get(key)) or "{}"))
