"""Messages between a host and a holder loop: one JSON object a line, named by its "type".

Holders outlive upgrades, so a host must speak every version that was ever released. Within a version,
either side passes over the types and fields that it does not know.
"""

from __future__ import annotations

import json
import socket
from collections.abc import Callable
from typing import Any

VERSION = 1

Message = dict[str, Any]

_DECODER = json.JSONDecoder()


def pack(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def _parse(line: bytes) -> Any:
    return _DECODER.raw_decode(line.decode())[0]


class Unpacker:
    def __init__(self, parse: Callable[[bytes], Any] = _parse) -> None:
        self._parse = parse
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[Message]:
        self._partial += data
        if b"\n" not in data:
            return []
        *lines, self._partial = self._partial.split(b"\n")
        return [self._parse(bytes(line)) for line in lines]


def receive_first(connection: socket.socket) -> Message | None:
    """Block for one message, whose sender waits for our reply. None if the sender hung up."""
    unpacker = Unpacker()
    while data := connection.recv(65536):
        if messages := unpacker.feed(data):
            return messages[0]
    return None
