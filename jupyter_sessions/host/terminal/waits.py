"""Waiting for a session to print something. A waiter is one more cursor into the log."""

from __future__ import annotations

import asyncio
import bisect
import contextlib
import copy
import json
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...holder import matcher
from ...output.echoes import CONTEXT_BYTES, Echoes, Sent, squeezed
from ...output.log import Dropped
from ...output.plain import PlainText
from ...wire.errors import ApiError
from ..backends.base import serving_helper
from ..session import Session

BLOCK = 32 * 1024  # Under a millisecond of the loop's time.
# How much earlier text is searched again with each block, and so the longest match that is sure to be seen.
CARRY = 8 * 1024
SCREEN_SECONDS = 0.01  # Between looks at a screen that keeps changing.

Search = Callable[[str], Awaitable[tuple[int, int] | None]]


@dataclass(frozen=True)
class Found:
    text: str
    q: int  # Just after the match.


async def follow(
    session: Session, offset: int, timeout: float | None = None
) -> AsyncGenerator[tuple[int, bytes]]:
    """Yield the log's blocks with their offsets until the exit, skipping what the cap has dropped.

    It also ends after `timeout`, but not before yielding all that the log held at the start.
    """
    log, clock = session.log, asyncio.get_running_loop().time
    held, deadline = log.end, None if timeout is None else clock() + timeout

    def has_news() -> bool:
        return offset < log.end or session.exit is not None

    while True:
        left = None if deadline is None else deadline - clock()
        if left is not None and left <= 0 and offset >= held and session.exit is None:
            return
        await session.changes.until(has_news, left)
        if offset >= log.end:
            return
        try:
            span = offset, min(log.end, offset + BLOCK)
            block = log.read(*span) if session.is_hot(offset) else await asyncio.to_thread(log.read, *span)
        except Dropped:
            offset = log.next_readable(offset)
            continue
        yield offset, block
        offset += len(block)
        await asyncio.sleep(0)


async def wait_for(
    session: Session, search: Search, start: int, timeout: float | None = None
) -> Found | None:
    """Search the output from `start` on, except echoes. None if the run exits or time runs out first."""
    plain, carried = PlainText(), ""
    async with contextlib.aclosing(follow(session, start, timeout)) as blocks:
        async for offset, block in blocks:
            before = copy.deepcopy(plain)
            text = carried + plain.feed(block)
            if span := await _printed(session, search, text, offset + len(block)):
                used = _bytes_for(span[1] - len(carried), before, block)
                return Found(text[span[0] : span[1]], session.q_of(offset + used))
            if len(text) > 2 * CARRY:  # Cut at a line's start, or ^ would match in the middle of one.
                text = text[text.find("\n", len(text) - 2 * CARRY, len(text) - CARRY) + 1 or -2 * CARRY :]
            carried = text
    return None


async def _printed(session: Session, search: Search, text: str, end: int) -> tuple[int, int] | None:
    """The first match that is no echo of what was sent. `text` ends at the log's offset `end`."""
    sends = [each for each in await _sends(session) if each.offset < end]

    def find_echoes() -> Echoes:
        data = session.log.read_back(max(sends[0].offset - CARRY, end - CONTEXT_BYTES, 0), end)
        return Echoes(sends, end - len(data), data)

    echoes: Echoes | None = None
    at, sent = 0, None
    while span := await search(text[at:]):
        first, last = at + span[0], at + span[1]
        sent = sent or squeezed("".join(each.text for each in sends))
        if not (match := squeezed(text[first:last])) or match not in sent:
            return first, last
        echoes = echoes or await asyncio.to_thread(find_echoes)
        if not echoes.covers(match, text[last:]):
            return first, last
        at = last
        await asyncio.sleep(0)
    return None


async def _sends(session: Session) -> Sequence[Sent]:
    """Input is not stored, so of that under an earlier host there is only the last echo in the log."""
    if session.sent or session.record.input_q is None or not session.record.may_echo:
        return session.sent
    offset = session.offset_of(session.record.input_q)
    data = await asyncio.to_thread(session.log.read_back, offset, min(session.log.end, offset + CARRY))
    return [Sent(offset, squeezed(PlainText().feed(data.partition(b"\n")[0])), is_typed_ahead=True)]


async def wait_for_screen(session: Session, search: Search, timeout: float | None) -> Found | None:
    """Like `wait_for`, but search the visible screen. Text that is shown very briefly may be missed."""
    clock = asyncio.get_running_loop().time
    deadline = None if timeout is None else clock() + timeout
    searched: dict[str, int] = {}  # How far the log is known to have only echoes of each match.

    async def is_echo(match: str) -> bool:
        """Whether it was sent, and has not been printed since. In an editor, typed text is the content."""
        sends = [each for each in await _sends(session) if squeezed(match) in squeezed(each.text)]
        if not (sends and squeezed(match)) or await session.screens.is_full_screen():
            return False
        start, searched[match] = max(sends[-1].offset, searched.get(match, 0)), session.log.end - CARRY
        return await wait_for(session, _finder(match), start, 0) is None

    while True:
        text, (q, has_ended) = await session.screens.text(lambda: (session.q, session.exit is not None))
        while span := await search(text):
            match, text = text[span[0] : span[1]], text[span[1] :]
            if not await is_echo(match):
                return Found(match, q)
        left = None if deadline is None else deadline - clock()
        if has_ended or (left is not None and left <= 0):
            return None
        await session.until_past(q, left)
        await asyncio.sleep(SCREEN_SECONDS)


def _bytes_for(characters: int, plain: PlainText, block: bytes) -> int:
    """How many bytes of `block` produce that many characters of plain text."""
    sizes = range(len(block))
    return bisect.bisect_left(sizes, characters, key=lambda n: len(copy.deepcopy(plain).feed(block[:n])))


def _finder(needle: str) -> Search:
    async def find(haystack: str) -> tuple[int, int] | None:
        at = haystack.find(needle)
        return (at, at + len(needle)) if at >= 0 else None

    return find


class Searches:
    MAX_REGEXES = 64  # Each regex search has its own process.

    def __init__(self) -> None:
        self._regexes = 0

    async def check(self, regex: str) -> None:
        """Raise ApiError if the regex is not valid."""
        async with self.open(None, regex):
            pass

    @contextlib.asynccontextmanager
    async def open(self, text: str | None, regex: str | None) -> AsyncIterator[Search]:
        if regex is None:
            yield _finder((text or "").replace("\r\n", "\n"))
            return
        if self._regexes >= self.MAX_REGEXES:
            message = (
                f"{self.MAX_REGEXES} waits for a regex are under way. Try later, or wait for plain text."
            )
            raise ApiError(429, "Too many waits", "TOO_MANY_WAITS", message)
        self._regexes += 1
        try:
            async with _regex_search(regex) as search:
                yield search
        finally:
            self._regexes -= 1


@contextlib.asynccontextmanager
async def _regex_search(regex: str) -> AsyncIterator[Search]:
    async def ask(text: str) -> Any:
        assert child.stdin is not None and child.stdout is not None
        child.stdin.write(json.dumps(text).encode() + b"\n")
        if line := await child.stdout.readline():
            return json.loads(line)
        raise ApiError(400, "Invalid regex", "REGEX_TOO_SLOW", matcher.TOO_SLOW)

    async with serving_helper("matcher", stderr=asyncio.subprocess.DEVNULL) as child:
        if fault := await ask(regex):
            raise ApiError(400, "Invalid regex", "BAD_REQUEST", f"The regex is not valid: {fault}.")
        yield ask
