"""The questions that programs ask a terminal, how answers look, and the host's own answers."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

# Each repeat is bounded, so that a query is shorter than replay.HOLD_BACK. It has no capturing group.
QUERY = re.compile(
    rb"""\x1b(?:
        \[(?:
            [>=]?0?c                    # device attributes
          | \??[56]n | \?996n           # status, cursor position, colour scheme
          | \?2031[hl]                  # reports of a change of colour scheme
          | \??\d{1,5}\$p               # whether a mode is set
          | >0?q | \?u | 1[468]t        # version, keyboard protocol, size
        )
      | \](?:1[0-2](?:;\?){1,3}|4(?:;\d{1,3};\?){1,16})(?:\x07|\x1b\\)    # colours
      | P[+$]q[ -~]{0,128}\x1b\\        # capabilities and settings
    )""",
    re.VERBOSE,
)
_NOT_A_COLOUR = re.compile(rb"\x1b(?!\[[0-9;]*+[mK])")
_ANSWER = re.compile(
    r"\x1b(?:\[(?:[?>][\d;]*c|\??\d+;\d+(?:;\d+)?R|0n|\?997;\dn|\??\d+;\d\$y|\?\d+u|[468];\d+;\d+t)"
    r"|\](?:1[0-2]|4;\d+);rgba?:[\da-fA-F/]+(?:\x07|\x1b\\)|P(?:[01][+$]r|>\||!\|)[ -~]*\x1b\\)"
)
_FOCUS_MODE = re.compile(r"\x1b\[\?(?:[0-9;]{0,64};)?1004(?:;[0-9;]{0,64})?h")
_FOCUS_REPORTS = re.compile(r"(?:\x1b\[[IO])+")
_HEX_COLOUR = re.compile(r"#([\da-f]{3}|[\da-f]{6})(?:[\da-f]{2})?", re.IGNORECASE)
_RGB_COLOUR = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})")


@dataclass(frozen=True)
class Query:
    offset: int
    text: str

    @property
    def topic(self) -> str:
        """A key that matches a query with its answer."""
        body = self.text[1:]
        if body[0] == "[":
            special = {"[6n": "R", "[?6n": "R", "[>q": "P", "[>0q": "P", "[=c": "P", "[=0c": "P"}
            return special.get(body) or {"p": "y", "h": "n"}.get(body[-1], body[-1])
        return body[0]


def may_be_in(data: bytes) -> bool:
    """A quick check for possible queries. On a coloured log it takes a third of QUERY's time."""
    return _NOT_A_COLOUR.search(data) is not None


def find(data: bytes, offset: int) -> list[Query]:
    """The queries in `data`, which starts at `offset` in the log."""
    if not may_be_in(data):
        return []
    return [Query(offset + found.start(), found[0].decode()) for found in QUERY.finditer(data)]


def asks_for_focus(text: str) -> bool:
    """Whether the output turns on focus reports."""
    return "1004" in text and _FOCUS_MODE.search(text) is not None


def is_focus_report(typed: str) -> bool:
    return _FOCUS_REPORTS.fullmatch(typed) is not None


def split_answers(typed: str) -> Iterator[tuple[str, str | None]]:
    """Cut input into pieces, each with its topic if it is a terminal's answer."""
    done = 0
    for found in _ANSWER.finditer(typed):
        yield typed[done : found.start()], None
        yield found[0], found[0][-1] if found[0][1] == "[" else found[0][1]
        done = found.end()
    yield typed[done:], None


@dataclass(frozen=True)
class TerminalFacts:
    """What the host needs to know to answer queries in a terminal's place."""

    cols: int
    rows: int
    light: bool
    background: str | None
    foreground: str | None
    cursor: Callable[[], tuple[int, int]]  # Row and column from 1. It is costly, and rarely asked.


def answer(query: str, terminal: TerminalFacts) -> str:
    """The answer that a plain xterm would give, or "" if it would give none."""
    body = query[1:]
    if body in ("[6n", "[?6n"):
        row, column = terminal.cursor()
        return f"\x1b{body[:-2]}{row};{column}R"
    if body.startswith("]1"):
        return "".join(_colour(int(body[1:3]) + n, terminal) for n in range(body.count("?")))
    if body.endswith("$p"):
        return f"\x1b{body[:-2]};{2 if body == '[?2031$p' else 0}$y"
    return {
        **dict.fromkeys(["[c", "[0c"], "\x1b[?1;2c"),
        **dict.fromkeys(["[>c", "[>0c"], "\x1b[>0;276;0c"),
        "[5n": "\x1b[0n",
        "[?996n": f"\x1b[?997;{2 if terminal.light else 1}n",
        "[18t": f"\x1b[8;{terminal.rows};{terminal.cols}t",
    }.get(body, "")


def _colour(number: int, terminal: TerminalFacts) -> str:
    is_background = number == 11
    given = (terminal.background if is_background else terminal.foreground) or ""
    if found := _HEX_COLOUR.fullmatch(given):
        digits = found[1] if len(found[1]) == 6 else "".join(digit * 2 for digit in found[1])
        rgb = list(bytes.fromhex(digits))
    elif found := _RGB_COLOUR.match(given):
        rgb = [min(255, int(part)) for part in found.groups()]
    else:
        rgb = [255 if is_background == terminal.light else 0] * 3
    return f"\x1b]{number};rgb:{'/'.join(f'{part:02x}' * 2 for part in rgb)}\x1b\\"
