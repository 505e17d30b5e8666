"""What a file is compared by, to tell whether a later run would read the same bytes. Does blocking I/O."""

from __future__ import annotations

import functools
import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from ..files import MAX_BYTES
from .stamps import Stamp, is_settled, stamp


def mark(path: str, *, reads_large: bool = False) -> str | None:
    """A file's digest, or None if it cannot be read.

    For a large file that is not to be read, it is the size and times. Those change with any write, and also
    with a `chown`.
    """
    if (found := stamp(path)) is None:
        return None
    mode, size, modified, changed, _ = found
    if not stat.S_ISREG(mode):
        return f"{size} {modified}"
    if size > MAX_BYTES and not reads_large:
        return f"{size} {modified} {changed}"
    try:
        return _known_digest(path, found) if size > MAX_BYTES and is_settled(found) else digest(path)[:32]
    except OSError:
        return None


def marks(root: str, paths: Iterable[str]) -> dict[str, str | None]:
    return {path: mark(os.path.join(root, path)) for path in paths}


def digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(4096)
def _known_digest(path: str, _: Stamp) -> str:
    return digest(path)[:32]
