"""Reading a run's output. Nothing is left out in silence: a line stands wherever some is missing."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..output import notices
from ..wire.errors import SessionError
from ..wire.frames import Frame
from .run import Run, unless_gone
from .transport import Retries

if TYPE_CHECKING:
    from .stream import Stream

BLOCK_BYTES = 256 * 1024
MAX_QUOTED_CHARS = 2000
_NOTICE_BYTES = 100  # Longer than a notice, since one may span two blocks.


class LogMovedOn(SessionError):
    """A download was cut off, and the log no longer begins as it did."""


class Download:
    """The log as it was when the download began. If the host restarts, it resumes from the next one."""

    def __init__(
        self, run: Run, lines: int | None = None, *, raw: bool = False, since: int | None = None
    ) -> None:
        self.q: int | None = None  # Where the download ends.
        self.dropped_before = 0  # Bytes that the cap had dropped when the download began.
        self.dropped = 0  # Bytes dropped from the requested range, in total.
        self.dropped_midway = 0  # The part of `dropped` that came after the first line.
        self._run, self._query = run, {"lines": lines, "format": "raw" if raw else "text", "since": since}
        self._size = self._checksum = 0
        self._last = b""

    def __iter__(self) -> Iterator[bytes]:
        retries = Retries(self._run.endpoint)
        while True:
            try:
                for block in self._rest():
                    retries = Retries(self._run.endpoint)
                    self._count(block)
                    yield block
                return
            except SessionError as error:
                retries.after(error)

    def _rest(self) -> Iterator[bytes]:
        query = {**self._query, "until": self.q}
        with self._run.endpoint.open("GET", f"{self._run.id}/output", query=query) as response:
            self.q, self.dropped_before = (int(response.headers[name]) for name in ("X-Q", "X-Dropped-Bytes"))
            left, checksum = self._size, 0
            while left and (block := response.read(min(left, BLOCK_BYTES))):
                left, checksum = left - len(block), zlib.crc32(block, checksum)
            if left or checksum != self._checksum:
                raise LogMovedOn(
                    f'The host restarted, and the log of "{self._run.name}" moved on. Try again.'
                )
            yield from iter(lambda: response.read(BLOCK_BYTES), b"")

    def _count(self, block: bytes) -> None:
        for notice in re.finditer(notices.DROPPED.encode(), self._last + block):
            if notice.end() > len(self._last):
                count = int(notice[1].replace(b",", b""))
                self.dropped += count
                self.dropped_midway += count if self._size or notice.start() else 0
        self._last = (self._last + block[-_NOTICE_BYTES:])[-_NOTICE_BYTES:]
        self._size, self._checksum = self._size + len(block), zlib.crc32(block, self._checksum)


def whole(run: Run, lines: int | None = None, *, raw: bool = False) -> str:
    while True:
        try:
            return b"".join(Download(run, lines, raw=raw)).decode(errors="replace")
        except LogMovedOn:
            continue


def last_lines(run: Run, count: int = 10) -> str:
    """The last lines, to quote in an error. Empty for a sweep, whose table quotes its failures."""
    with unless_gone():
        return "" if run.state["sweep"] else whole(run, count)[-MAX_QUOTED_CHARS:]
    return ""


class Cursor:
    """A position in a run's output. It turns the frames that follow into text."""

    def __init__(self, run: Run, q: int | None) -> None:
        """Start at `q`, or if that is None, at the recent output."""
        self.run, self.q = run, q
        self.dropped = 0
        self._is_at_line_start = True

    def attach(self, stream: Stream, **fields: Any) -> None:
        stream.attach(self.run.id, q=self.q, gaps=True, **fields)

    def take(self, frame: Frame, *, with_queries: bool = False) -> str:
        """Return a frame's text. Use `with_queries` only if the terminal's answers will reach the program."""
        text: str = frame.get("d" if with_queries or "r" not in frame else "r") or frame.get("history") or ""
        if frame.get("t") == "gap":
            self.dropped += frame["bytes"]
            text = self._line(notices.dropped_notice(frame["bytes"])) + text
        self._is_at_line_start = text.endswith("\n") if text else self._is_at_line_start
        if frame.get("lostBytes"):
            text += self._line(notices.unwritten_notice(frame["lostBytes"]))
        if frame.get("code") == "SESSION_NOT_FOUND":  # It has left the list, but its log is kept.
            rest = Download(self.run, raw=True, since=self.q)
            text = b"".join(rest).decode(errors="replace")
            self.dropped += rest.dropped if rest.dropped_before else 0
        self.q = frame.get("q", self.q)
        return text

    def _line(self, notice: str) -> str:
        start, self._is_at_line_start = "" if self._is_at_line_start else "\r\n", True
        return f"{start}{notice}\r\n"
