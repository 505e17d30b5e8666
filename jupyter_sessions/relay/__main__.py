"""`python -m jupyter_sessions.relay [PLACE]`, with the pipe on standard input and output."""

from __future__ import annotations

import asyncio
import os
import socket
import stat
import sys

from ..client.transport import Endpoint
from ..host.backends.ssh.protocol import GREETING, RelayPipe, machine_name, network_id
from ..host.backends.ssh.tunnels import Streams
from ..store.paths import StorePaths, machine_paths
from ..wire.errors import SessionError
from ..wire.states import now_ms
from ..wire.version import PROTOCOL, RELEASE
from .local_host import HostGone, LocalHost
from .orders import Relay
from .place import own_store

SILENCE_SECONDS = 120  # sshd may take hours to notice a dead link, so we time out first.


async def _standard_streams() -> Streams:
    """Open standard input and output as streams. sshd gives two pipes, or on some systems one socket."""
    if stat.S_ISSOCK(os.fstat(0).st_mode) and os.path.sameopenfile(0, 1):
        return await asyncio.open_connection(sock=socket.socket(fileno=os.dup(0)))
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin.buffer)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout.buffer
    )
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


async def serve(paths: StorePaths) -> None:
    reader, writer = await _standard_streams()
    writer.write(GREETING)
    pipe = RelayPipe(reader, writer, SILENCE_SECONDS)
    about = {"release": RELEASE, "network": network_id(), "machine": machine_name(), "now": now_ms()}
    pipe.send({"type": "hello", "version": PROTOCOL, **about})
    await Relay(pipe, LocalHost(paths)).serve()


def main() -> None:
    place = sys.argv[1] if len(sys.argv) > 1 else None
    if stat.S_ISCHR(os.fstat(0).st_mode):
        sys.exit("The relay's standard input is missing, or is a terminal.")
    try:
        # A login may be put in any of the user's Slurm jobs, and the next must find the same runs.
        paths = machine_paths() if place is None else own_store(place)
        Endpoint(paths).get("host")  # This starts the host here, or replaces an older one.
        asyncio.run(serve(paths))
    except SessionError as error:
        sys.exit(str(error))
    except HostGone:
        sys.exit("The host here is restarting.")


main()
