"""Messages between a host and a relay, over ssh's standard input and output.

A message is a JSON object, named by its "type", and then any bytes.
The first is the relay's hello, whose "version" is its PROTOCOL.

A type such as "POST force-kill" is a route of the far host's, and the relay only passes the request on. The
message has its "query" and "body", and the reply's bytes are the route's, up to any "most".
"""

from __future__ import annotations

import asyncio
import json
import os
import re
import struct

from ....holder import tree
from ....holder.channel import Message

GREETING = b"\0jupyter-sessions relay\n"  # What comes before it was printed by the login shell's rc files.
BEAT_SECONDS = 5

_SIZES = struct.Struct("!II")


class RelayPipe:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, patience: float) -> None:
        """The other side is taken to be gone once it has sent nothing for `patience` seconds."""
        self._reader, self._writer, self._patience = reader, writer, patience
        self._beat = asyncio.get_running_loop().call_later(BEAT_SECONDS, self._send_beat)

    def send(self, message: Message, data: bytes = b"") -> None:
        if not self._writer.is_closing():
            header = json.dumps(message).encode()
            self._writer.write(_SIZES.pack(len(header), len(data)) + header + data)

    async def drain(self) -> None:
        await self._writer.drain()

    async def receive(self) -> tuple[Message, bytes]:
        """Read the next message and its bytes. Raises EOFError or OSError."""
        async with asyncio.timeout(self._patience):
            header_size, data_size = _SIZES.unpack(await self._reader.readexactly(_SIZES.size))
            body = await self._reader.readexactly(header_size + data_size)
        try:
            return json.loads(body[:header_size]), body[header_size:]
        except ValueError:
            raise EOFError from None

    def close(self) -> None:
        self._beat.cancel()
        self._writer.close()

    def _send_beat(self) -> None:
        self.send({"type": "beat"})
        self._beat = asyncio.get_running_loop().call_later(BEAT_SECONDS, self._send_beat)


def far_id(token: str) -> str:
    """The id of a run's session on the far host."""
    return f"ssh-{token}"


def far_key(handle: Message) -> str:
    """What finds a run on the far host: its run id there, or until that is known, its session's id."""
    return str(handle.get("farRun") or far_id(handle["token"]))


def is_far_id(session_id: str) -> bool:
    return re.fullmatch(far_id("[0-9a-f]{12}"), session_id) is not None


def machine_name() -> str:
    return os.uname().nodename.partition(".")[0]


def network_id() -> str:
    """An id that is equal for two processes that share one set of ports."""
    try:
        return f"{tree.boot_id()} {os.readlink('/proc/self/ns/net')}"
    except OSError:
        return f"{tree.boot_id()} {os.uname().nodename}"
