"""Telling the echo of what was sent from what the program printed.

A sent line is shown once, by the terminal or a line editor. If it was typed ahead, an editor shows it again
after its next prompt. Editors wrap and redraw, so white space is left out of every comparison.
"""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .plain import PlainText

CONTEXT_BYTES = 256 * 1024  # How much output before a match is searched for echoes.
MAX_SENT_CHARS, MAX_SENDS = 32 * 1024, 64  # How much of the latest input is remembered.
_PASTE_ON, _PASTE_OFF = b"\x1b[?2004h", b"\x1b[?2004l"
_UP = re.compile(rb"\x1b\[\d*A")


@dataclass(frozen=True)
class Sent:
    offset: int  # The log's end when it was typed.
    text: str
    is_typed_ahead: bool  # False if the program was known to be waiting for a line.


def remember(earlier: Sequence[Sent], offset: int, text: str, *, is_typed_ahead: bool) -> list[Sent]:
    sends = [*earlier[1 - MAX_SENDS :], Sent(offset, text[-MAX_SENT_CHARS:], is_typed_ahead)]
    while sum(len(each.text) for each in sends) > MAX_SENT_CHARS:
        del sends[0]
    return sends


def squeezed(text: str) -> str:
    return "".join(text.split())


def _size(data: bytes) -> int:
    return len(squeezed(PlainText().feed(data)))


class Echoes:
    """The echoes in a stretch of the log. Places count the characters of its squeezed plain text."""

    def __init__(self, sends: Sequence[Sent], start: int, data: bytes) -> None:
        plain, parts = PlainText(), re.findall(rb"[^\n]*\n|[^\n]+", data)
        lines = [squeezed(plain.feed(part)) for part in parts]
        self._text = "".join(lines)
        places = [0, *itertools.accumulate(map(len, lines))]
        # Where each line begins, and the end. One that moves the cursor up redraws the line before it.
        rows = list(zip(places, parts, strict=False))
        redraws = {at for at, part in rows if _UP.search(part)}
        self._breaks = [0, *(at for at, _ in rows if at not in redraws), places[-1]]
        # Where an editor hands a line over. Most take pastes in brackets only until then.
        self._entered = [at + _size(part.partition(_PASTE_OFF)[0]) for at, part in rows if _PASTE_OFF in part]
        self._entered += [places[-1]] * (data.rfind(_PASTE_ON) > data.rfind(_PASTE_OFF))
        self._is_open = not data.endswith(b"\n")
        self._spans: list[tuple[int, int]] = []
        offsets = [start, *(start + size for size in itertools.accumulate(map(len, parts)))]
        for sent in sends:
            at = None  # It was sent before this stretch.
            if sent.offset >= start:
                row = bisect.bisect(offsets, sent.offset) - 1
                before = data[offsets[row] - start : sent.offset - start]
                at = places[row] + _size(before)
            self._spans += self._find(sent, at)

    def covers(self, match: str, rest: str) -> bool:
        """Whether a match is in an echo. `rest` is all the text that follows it in this stretch."""
        end = len(self._text) - len(squeezed(rest))
        return any(first <= end - len(squeezed(match)) and end <= last for first, last in self._spans)

    def _find(self, sent: Sent, at: int | None) -> Iterator[tuple[int, int]]:
        for line in filter(None, map(squeezed, sent.text.splitlines())):
            if at is not None and (found := self._text.find(line, at)) >= 0:
                first, at = max(at, self._line_around(found)[0]), found + len(line)
                yield first, self._line_around(at - 1)[1]
            elif at is not None:  # It is not drawn in one piece, or not yet.
                yield at, next((end for end in self._entered if end > at), self._line_around(at)[1])
            if sent.is_typed_ahead and (again := self._after_a_prompt(line, at or 0)):
                yield again
            elif self._is_open and (begun := self._begun(line, at or 0)):
                yield begun

    def _after_a_prompt(self, line: str, at: int) -> tuple[int, int] | None:
        while (at := self._text.find(line, at)) >= 0:
            first, last = self._line_around(at)[0], self._line_around(at + len(line) - 1)[1]
            if first < at and at + len(line) == last:
                return first, last
            at = last
        return None

    def _begun(self, line: str, at: int) -> tuple[int, int] | None:
        """The place of an echo that has yet to be finished."""
        text = self._text
        at = max(at, len(text) - len(line) + 1)
        while (at := text.find(line[0], at)) >= 0 and not line.startswith(text[at:]):
            at += 1
        return (at, len(text)) if at >= 0 else None

    def _line_around(self, at: int) -> tuple[int, int]:
        row = min(bisect.bisect(self._breaks, at), len(self._breaks) - 1)
        return self._breaks[row - 1], self._breaks[row]
