"""Reading a project's files as text. Whatever is at the path, this returns or raises `Broken`, quickly."""

from __future__ import annotations

import json
import os
import stat
from dataclasses import dataclass
from pathlib import Path

MAX_BYTES = 1024 * 1024  # Far above any file that a person writes, and parsed in about a second.


@dataclass(frozen=True)
class Problem:
    """Something wrong in a project file."""

    file: str  # From the project's root.
    line: int | None
    message: str

    def __str__(self) -> str:
        return (
            f"{self.file}, line {self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"
        )


class Broken(Exception):
    """A file, or one entry in it, cannot be understood."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line


@dataclass(frozen=True)
class Text:
    content: str  # Lines end in "\n".
    encoding: str  # "UTF-8", or what else it was saved as, which the tool that owns it may refuse.
    newline: str  # What ended its lines on disk.


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> Text:
    content, encoding = _decode(_read_bytes(path, max_bytes))
    if "\0" in content:
        line = content.count("\n", 0, content.index("\0")) + 1
        raise Broken("It holds a NUL character, so it is not text. Save it as UTF-8.", line)
    newline = "\r\n" if "\r\n" in content else "\r" if "\r" in content and "\n" not in content else "\n"
    return Text(content.replace(newline, "\n").lstrip("\ufeff"), encoding, newline)


def is_planted(path: Path) -> bool:
    """Whether another user could have left `path` for us to run: it is theirs, in a folder open to all."""
    try:
        folder = path.parent.stat()
        owner = path.lstat().st_uid
    except (OSError, ValueError):
        return False
    return bool(folder.st_mode & stat.S_IWOTH) and owner not in (os.geteuid(), 0)


def is_present(path: Path) -> bool:
    """Whether something that we may trust is at `path`."""
    return os.path.lexists(path) and not is_planted(path)


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise Broken("It is not a regular file.")
        # O_NONBLOCK, in case a FIFO has taken its place since: opening one waits for a writer.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            data = file.read(max_bytes + 1) or b""
    except FileNotFoundError:
        raise Broken("It does not exist.") from None
    except OSError as error:
        raise Broken(f"It cannot be read: {error.strerror}.") from None
    if len(data) > max_bytes:
        raise Broken(f"It is larger than the limit of {max_bytes // 1024:,} KiB.")
    return data


def _decode(data: bytes) -> tuple[str, str]:
    """The text, and its encoding: UTF-8, 16 or 32. To guess another could change a path in a command."""
    codec = json.detect_encoding(data)
    encoding = codec.upper().replace("-SIG", " with a byte-order mark")
    try:
        return data.decode(codec), encoding
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Broken(f"It is not valid {encoding}. Save it as UTF-8.", line) from None
