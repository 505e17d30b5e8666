"""What the host itself looks for in output: URLs, and queries, each of which gets one answer."""

from __future__ import annotations

import asyncio
import functools
from typing import Protocol

from ..output import queries, replay
from ..output.log import LogReader
from ..output.plain import PlainText
from ..output.queries import Query
from ..output.reading import Extent
from ..output.screen import Screen
from ..output.urls import find_urls
from ..store.record import Record
from .backends.base import Process

# A program that asks waits for its answer, so in a flood only the end of each batch is looked at.
SCAN_BYTES = 16 * 1024
# The host answers a query itself if no keyboard view has done so in this time.
VIEW_ANSWER_SECONDS = 0.5
MAX_REMEMBERED = 256
MAX_URLS = 8
URL_OVERLAP = 512  # A URL may have been cut by the end of the last scan.


class Source(Protocol):
    """What a Scanner and a Screens use of their session."""

    record: Record
    log: LogReader
    process: Process | None

    @property
    def has_keyboard(self) -> bool: ...

    @property
    def screen_start(self) -> int: ...

    @property
    def drawn_cols(self) -> int: ...

    def extent(self, start: int, end: int | None = None) -> Extent: ...

    def changed(self, what: str) -> None: ...


class Scanner:
    def __init__(self, session: Source) -> None:
        self._session = session
        self._scanned = 0
        self._answered: dict[int, None] = {}  # Offsets, oldest first.
        self._forgotten = -1  # Every query up to this offset counts as answered.

    def pass_over_old_queries(self) -> None:
        """Leave the queries from before this host unanswered: their programs have long stopped waiting."""
        self._forgotten = self._session.log.end - 1
        self.scan()

    def scan(self) -> None:
        log = self._session.log
        if log.end <= self._scanned:
            return
        data = log.read_back(max(self._scanned - URL_OVERLAP, log.end - SCAN_BYTES, 0), log.end)
        start = log.end - len(data)
        fresh = max(0, self._scanned - start)
        if self._scanned < min(start, SCAN_BYTES):  # A service says where it is as it starts.
            self._note_urls(log.read_back(0, min(log.end, SCAN_BYTES)))
        self._scanned = start + replay.whole_end(data)
        self._note_urls(data)
        asked = queries.find(data[fresh:], start + fresh)[-MAX_REMEMBERED:]
        if not asked or not self._session.record.request.tty:
            return
        if self._session.has_keyboard:
            asyncio.get_running_loop().call_later(VIEW_ANSWER_SECONDS, self._answer, asked)
        else:
            self._answer(asked)

    def claim(self, query: Query) -> bool:
        """Claim the right to answer a query. True only for the first caller."""
        if query.offset in self._answered or query.offset <= self._forgotten:
            return False
        self._answered[query.offset] = None
        if len(self._answered) > MAX_REMEMBERED:
            oldest = next(iter(self._answered))
            self._forgotten = max(self._forgotten, oldest)
            del self._answered[oldest]
        return True

    def _answer(self, asked: list[Query]) -> None:
        session, request = self._session, self._session.record.request
        terminal = queries.TerminalFacts(
            request.cols,
            request.rows,
            request.theme_mode == "light",
            request.terminal_background,
            request.terminal_foreground,
            functools.cache(lambda: self.cursor(asked[-1].offset)),
        )
        # A query from before a restart was the last shell's, and the new one would take its answer for keys.
        asked = [query for query in asked if query.offset >= session.screen_start]
        answers = (queries.answer(query.text, terminal) for query in asked if self.claim(query))
        if session.process is not None and (typed := "".join(answers)):
            session.process.write(typed, None, None)

    def cursor(self, offset: int) -> tuple[int, int]:
        """The row and column, from 1, at which the output up to `offset` leaves the cursor."""
        extent = self._session.extent(max(self._session.screen_start, offset - 4096), offset)
        screen = Screen(self._session.record.request.cols, extent.rows)
        screen.feed(extent.log.read_back(extent.start, extent.end))
        return screen.cursor

    def _note_urls(self, data: bytes) -> None:
        known = self._session.record.urls
        if len(known) >= MAX_URLS or b"://" not in data:
            return
        # One for each origin, or a server's access log would fill the list.
        origins = {_origin(url) for url in known}
        for url in find_urls(PlainText().feed(data))[:64]:
            if _origin(url) not in origins and len(known) < MAX_URLS:
                origins.add(_origin(url))
                known.append(url)
                self._session.changed("record")


def _origin(url: str) -> str:
    return "/".join(url.split("/")[:3])
