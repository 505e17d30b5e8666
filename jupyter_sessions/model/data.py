"""Exact data: the names of a captured run's streams, and bytes on a path that is made for text."""

from __future__ import annotations

STREAMS = ("stdout", "stderr")
INPUT_CLOSED = "its standard input is closed"  # How a refusal begins if the command wants no more.
END_OF_INPUT = "\ud800"  # No bytes stand for this.


def as_input(data: bytes) -> str:
    """Text that a captured run's holder turns back into exactly these bytes."""
    return data.decode(errors="surrogateescape")


def from_input(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Half of a pair, from a paste that was cut in two.
        return text.encode(errors="replace")
