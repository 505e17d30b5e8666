"""Reading plain text from a cursor. A cursor encodes a `q` and its run, so any process can resume."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Iterator

from ..wire.replies import Wire
from .errors import UsageError
from .patience import patience
from .results import ReadResult
from .run import Run
from .transport import RECONNECT_SECONDS

SLICE_SECONDS = 30
_MARKS = 10_000  # A checksum of the run, since the same `q` in a later run would silently skip text.


def cursor_at(run: Run, q: int) -> int:
    return q * _MARKS + _mark(run)


def q_of(run: Run, cursor: int | None) -> int:
    if cursor is None or cursor == 0:
        return 0
    if not isinstance(cursor, int) or cursor < 0 or cursor % _MARKS != _mark(run):
        raise UsageError(
            f'That is no cursor of this run of "{run.name}". Leave it out to read from the start.'
        )
    return cursor // _MARKS


def _mark(run: Run) -> int:
    return 1 + zlib.crc32(run.id.encode()) % (_MARKS - 1)


def part(run: Run, q: int, *, limit: int | None = None, wait: float = 0) -> Wire:
    reply: Wire = run.endpoint.get(f"{run.id}/read", since=q, limit=limit, wait=wait)
    return reply


def first_part(run: Run, q: int, timeout: float | None) -> Wire:
    """Wait for the next part that has text, or for the run's end or the timeout."""
    deadline = math.inf if timeout is None else time.monotonic() + timeout
    with patience(timeout, slack=RECONNECT_SECONDS):
        while True:
            reply = part(run, q, wait=min(SLICE_SECONDS, max(0, deadline - time.monotonic())))
            if reply["text"] or reply["ended"] or time.monotonic() >= deadline:
                return reply
            q = reply["q"]


def follow(run: Run, q: int) -> Iterator[str]:
    """Yield the text that follows `q`, until the run ends."""
    while True:
        reply = first_part(run, q, None)
        yield reply["text"]
        if reply["ended"]:
            return
        q = reply["q"]


def read(run: Run, cursor: int | None, timeout: float | None) -> ReadResult:
    """Read up to where the log ended when text was first found, so that a flood cannot prolong this."""
    reply = first_part(run, q_of(run, cursor), timeout)
    texts, last_q = [reply["text"]], reply["lastQ"]
    while reply["q"] < last_q and not reply["ended"]:
        reply = part(run, reply["q"])
        texts.append(reply["text"])
        last_q = min(last_q, reply["lastQ"])
    return ReadResult("".join(texts), cursor_at(run, reply["q"]), reply["ended"])
