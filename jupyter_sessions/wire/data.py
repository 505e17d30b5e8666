"""Names and encodings for a captured run's streams, whose bytes travel as text."""

from __future__ import annotations

STREAMS = ("stdout", "stderr")
VALUE = "value"  # What a Python job returned or raised, which is read like a stream.
INPUT_CLOSED = "its standard input is closed"  # Starts the error for input that the command cannot take.
END_OF_INPUT = "\ud800"  # A lone surrogate that `as_input` never produces.


def as_input(data: bytes) -> str:
    """Encode bytes as text that `from_input` turns back into exactly these bytes."""
    return data.decode(errors="surrogateescape")


def from_input(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Half of a surrogate pair, from a paste that was cut in two.
        return text.encode(errors="replace")
