"""Where the log may be cut, and what a replay leaves out.

Nothing here keeps state. A reader stops at `whole_end`, so no character and no query is ever split
between two pieces, and a reader that resumes at that offset gets the same text as one that never left.
"""

from __future__ import annotations

import re

from .queries import QUERY, may_be_in

# Longer than any query, so that holding back this much is enough to see each one whole.
HOLD_BACK = 160
# How far before a cut we look for the start of a sequence that spans it.
LOOK_BACK = 64 * 1024
TURN_MARK = "\x1b]7770;"  # How the invisible marks before and after a turn's output begin.

_UNFINISHED_CHARACTER = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z",
)
_UNFINISHED_SEQUENCE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[\]P][ -~]*\x1b?|[ -/]+)?\Z")
_SEQUENCE = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)",
)
_REST_OF_STRING = re.compile(rb"[^\x07\x1b\n]*(?:\x07|\x1b\\)")


def whole_end(data: bytes) -> int:
    """The length of `data` without a character, or what may become a query, left unfinished at its end."""
    size = len(data)
    cut = _UNFINISHED_SEQUENCE.search(data, max(0, size - HOLD_BACK)) or _UNFINISHED_CHARACTER.search(
        data, max(0, size - 3)
    )
    return cut.start() if cut else size


def whole_start(data: bytes, cut: int) -> int:
    """The first offset from `cut` on that starts a character and is outside every escape sequence."""
    escape = data.rfind(b"\x1b", 0, cut)
    if escape >= 0:
        spanning = _SEQUENCE.match(data, escape)
    elif data.rfind(b"\n", 0, cut) < 0:  # Perhaps inside a string so long that its start is out of sight.
        spanning = _REST_OF_STRING.match(data, cut)
    else:
        spanning = None
    start = max(cut, spanning.end()) if spanning else cut
    limit = min(len(data), start + 3)
    while start < limit and data[start] & 0xC0 == 0x80:
        start += 1
    return start


def after_drop(data: bytes) -> int:
    """The first safe offset in `data`, when the cap has dropped everything before it."""
    border = re.search(rb"\n|(?=\x1b)", data[:4096])
    return border.end() if border else whole_start(data, 0)


def decode(data: bytes) -> str:
    return data.decode("utf-8", "replace")


def replay(data: bytes) -> str:
    """The text without its terminal queries, whose answers would be typed into the program."""
    return "".join(map(decode, QUERY.split(data) if may_be_in(data) else [data]))
