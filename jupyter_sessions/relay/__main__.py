"""`python -m jupyter_sessions.relay`, with the wire on standard input and output."""

from __future__ import annotations

import asyncio
import os
import socket
import stat
import sys

from ..client import hosts
from ..model.errors import SessionError
from ..model.places import Place, default_place, socket_address
from ..model.states import now_ms
from ..model.version import RELEASE
from ..process.remote.tunnels import Streams
from ..process.remote.wire import GREETING, VERSION, Wire, machine_name, network_id
from .local_host import LocalHost
from .orders import Relay

SILENCE_SECONDS = 120  # After a link has died silently, sshd may keep us for hours.


async def _standard_streams() -> Streams:
    """sshd gives us two pipes, or on some systems one socket."""
    if stat.S_ISSOCK(os.fstat(0).st_mode) and os.path.sameopenfile(0, 1):
        return await asyncio.open_connection(sock=socket.socket(fileno=os.dup(0)))
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin.buffer)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout.buffer
    )
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


async def serve(place: Place, address: str) -> None:
    reader, writer = await _standard_streams()
    writer.write(GREETING)
    wire = Wire(reader, writer, SILENCE_SECONDS)
    about = {"release": RELEASE, "network": network_id(), "machine": machine_name(), "confirmsSignals": True}
    wire.send({"type": "hello", "version": VERSION, "now": now_ms(), **about})
    await Relay(wire, LocalHost(place, address)).serve()


def main() -> None:
    try:
        place = default_place()
        hosts.connect(place).close()
        with socket_address(place.socket) as address:
            asyncio.run(serve(place, address))
    except SessionError as error:
        sys.exit(str(error))


main()
