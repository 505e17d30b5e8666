"""Output as a stream of plain text, for matching: escapes are removed, and nothing is redrawn."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from .replay import decode, whole_end

COLOUR = re.compile(rb"\x1b\[[0-9;:]*m")
_ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])")
_OPEN_STRING = re.compile(rb"\x1b[\]PX^_][^\x07\x1b\n]*(\x1b?)\Z")
_RETURNS = re.compile(rb"\r+\n?")


def without_escapes(data: bytes) -> bytes:
    return _ESCAPE.sub(b"", data)


class Pieces:
    """Recuts a stream so that no piece ends inside a character or a sequence, in bounded memory."""

    def __init__(self) -> None:
        self.held = b""

    def feed(self, data: bytes, *, final: bool = False) -> bytes:
        data, self.held = self.held + data, b""
        if final:
            return data
        last = data.rfind(b"\x1b", 0, len(data) - 1)
        if last >= 0 and (string := _OPEN_STRING.match(data, last)):
            # A string shows nothing and may be megabytes long, so only the fact that it is open is kept.
            self.held = data[last : last + 2] + string[1]
            return data[:last]
        end = whole_end(data)
        self.held = data[end:]
        return data[:end]


class PlainText:
    """Every way to end a line becomes one newline, however the bytes are chunked."""

    def __init__(self) -> None:
        self._pieces = Pieces()
        self._after_return = False

    def feed(self, data: bytes, *, final: bool = False) -> str:
        data = without_escapes(self._pieces.feed(data, final=final))
        if not data:
            return ""
        continued, self._after_return = self._after_return, data.endswith(b"\r")
        if continued:  # The last piece already gave this line's newline.
            data = data.lstrip(b"\r").removeprefix(b"\n")
        simple = data.replace(b"\r\n", b"\n")
        return decode(_RETURNS.sub(b"\n", data) if b"\r" in simple else simple)


def line_batches(parts: Iterable[str]) -> Iterator[list[str]]:
    """The lines that each part completes, with their newlines, so that none waits for later output."""
    unfinished: list[str] = []
    for part in parts:
        whole, newline, rest = part.rpartition("\n")
        if newline:
            yield [f"{line}\n" for line in "".join([*unfinished, whole]).split("\n")]
            unfinished.clear()
        unfinished.append(rest)
    if last := "".join(unfinished):
        yield [last]


def whole_lines(parts: Iterable[str]) -> Iterator[str]:
    return (line for lines in line_batches(parts) for line in lines)
