"""WebSocket frames, version 3: the byte 0x01, then a JSON object in UTF-8."""

from __future__ import annotations

from typing import Any

from . import fast_json
from .limits import MAX_ASKED_HISTORY_BYTES, MAX_NAME_CHARS

VERSION = 3
TAG = b"\x01"

Frame = dict[str, Any]

# Checked by hand, not by a schema: this is on the path of every keystroke.
_FLAGS = ("readOnly", "lease", "output", "gaps")
_RANGES = {
    "q": (0, 2**53),
    "seq": (0, 2**53),
    "window": (1024, 2**31),
    "historyBytes": (0, MAX_ASKED_HISTORY_BYTES),
}
_TEXTS = {"s": MAX_NAME_CHARS, "clientId": MAX_NAME_CHARS, "cwd": 4096}


class BadFrame(ValueError):
    """A frame is malformed. The message says how."""


def encode(frame: Frame) -> bytes:
    return TAG + fast_json.dumps({**frame, "v": VERSION})


def decode(message: bytes | str) -> Frame:
    if not isinstance(message, bytes) or not message.startswith(TAG):
        raise BadFrame("A frame is binary, and starts with the byte 0x01.")
    try:
        frame = fast_json.loads(message[1:])
    except (ValueError, RecursionError):
        raise BadFrame("After its first byte, a frame is JSON in UTF-8.") from None
    if not isinstance(frame, dict) or not isinstance(frame.get("t"), str):
        raise BadFrame('A frame is an object with its type in "t".')
    if frame.get("v") != VERSION:
        raise BadFrame(f'This host speaks version {VERSION}: set "v" to {VERSION}.')
    return frame


def check_fields(frame: Frame) -> None:
    """Refuse a client's frame if a field that we know has the wrong type."""
    for key, value in frame.items():
        if value is None:
            continue
        if key in _TEXTS and not (isinstance(value, str) and 0 < len(value) <= _TEXTS[key]):
            raise BadFrame(f'"{key}" must be text of 1 to {_TEXTS[key]} characters.')
        if key in _FLAGS and not isinstance(value, bool):
            raise BadFrame(f'"{key}" must be true or false.')
        if key in _RANGES:
            low, high = _RANGES[key]
            if type(value) is not int or not low <= value <= high:
                raise BadFrame(f'"{key}" must be a whole number from {low} to {high}.')


def error(code: str, message: str, *, fatal: bool) -> Frame:
    return {"t": "error", "code": code, "message": message, "fatal": fatal}
