"""A folder as pieces that cross a link. Both ends use this. Does blocking I/O.

The pieces come in the order of their paths, so a copy goes on from any place, and neither end keeps a list.
"""

from __future__ import annotations

import bisect
import errno
import functools
import os
import stat
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

MAX_PIECES = 1000  # In one batch.

Place = tuple[list[str], int]  # The parts of a path, and an offset in that file.
START: Place = ([], 0)


def read(
    folder: str, place: Place, most: int, token: str, only: Container[str] | None = None
) -> dict[str, Any]:
    """A batch of "pieces", their "data" of about `most` bytes, and the "next" place, or None at the end.

    `token` is new for each copy. Any file that is not in `only` is left out, as are pipes and sockets.
    """
    pieces, data = list[dict[str, Any]](), bytearray()
    for path, found in _walk(folder, [], place[0], token):
        offset, whole, block = place[1] * (path == place[0]), os.path.join(folder, *path), b""
        if len(data) >= most or len(pieces) == MAX_PIECES:
            return {"pieces": pieces, "data": bytes(data), "next": (path, 0)}
        if stat.S_ISLNK(found.st_mode):
            block = os.fsencode(_target_of(whole, folder))
        elif stat.S_ISREG(found.st_mode) and (only is None or "/".join(path) in only):
            with open(whole, "rb") as file:
                file.seek(offset)
                block = file.read(most - len(data))
        elif not stat.S_ISDIR(found.st_mode):
            continue
        pieces.append(
            {"path": path, "mode": found.st_mode, "at": found.st_mtime_ns, "from": offset, "size": len(block)}
        )
        data += block
        if len(data) >= most and stat.S_ISREG(found.st_mode):  # Not by its size, which NFS may have cached.
            return {"pieces": pieces, "data": bytes(data), "next": (path, offset + len(block))}
    return {"pieces": pieces, "data": bytes(data), "next": None}


def write(folder: str, pieces: list[dict[str, Any]], data: bytes, *, replaces: bool = False) -> None:
    """Add a batch to a folder. Nothing is written outside it, or through a link."""
    folder, rest = os.path.realpath(folder), memoryview(data)
    for piece in pieces:
        whole, block, rest = "/".join([folder, *piece["path"]]), rest[: piece["size"]], rest[piece["size"] :]
        above, name = os.path.split(whole)
        if "\0" in whole or name in ("", ".", "..") or not piece["path"] or os.path.realpath(above) != above:
            raise OSError(errno.EINVAL, "It leads out of the folder", whole)
        if replaces and not (piece["from"] or stat.S_ISDIR(piece["mode"])):
            Path(whole).unlink(missing_ok=True)
        if stat.S_ISDIR(piece["mode"]):
            os.makedirs(whole, exist_ok=True)
        elif stat.S_ISLNK(piece["mode"]):
            os.symlink(os.fsdecode(bytes(block)), whole)
        else:
            flags = os.O_WRONLY | os.O_NOFOLLOW | (0 if piece["from"] else os.O_CREAT | os.O_EXCL)
            with open(os.open(whole, flags, piece["mode"] & 0o777 | 0o600), "wb") as file:
                file.seek(piece["from"])
                file.write(block)
            os.utime(whole, ns=(piece["at"], piece["at"]))


def _walk(
    folder: str, above: list[str], start: list[str], token: str
) -> Iterator[tuple[list[str], os.stat_result]]:
    names = _names(folder, token)
    for index in range(bisect.bisect_left(names, start[0]) if start else 0, len(names)):
        name = names[index]
        found, below = os.lstat(f"{folder}/{name}"), start[1:] if start[:1] == [name] else []
        if not below:
            yield [*above, name], found
        if stat.S_ISDIR(found.st_mode):
            yield from _walk(f"{folder}/{name}", [*above, name], below, token)


@functools.lru_cache(32)
def _names(folder: str, _token: str) -> list[str]:
    """A large folder is listed once for a copy, and not for each batch."""
    return sorted(os.listdir(folder))


def _target_of(link: str, folder: str) -> str:
    """An absolute link to a file of the same folder is made relative, so that it holds in the copy."""
    target = os.readlink(link)
    for spelling in (folder, os.path.realpath(folder)):
        if target.startswith(f"{spelling}/"):
            return os.path.relpath(folder + target[len(spelling) :], os.path.dirname(link))
    return target
