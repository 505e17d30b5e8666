"""What terminado starts: a process that leads the terminal's session and reports on the command.

It gives the terminado backend what a holder has by being the command's parent: the true exit status,
the orphans, and no hang-up before the last line. If the server goes away, it ends the whole tree.
"""

from __future__ import annotations

import os
import select
import socket

from . import channel
from .child import OwnChild, describe
from .stop import end_now


def lead(folder: str, name: str) -> None:
    os.chdir(folder)  # A socket's whole path may be too long to connect to.
    server = socket.socket(socket.AF_UNIX)
    server.connect(name)
    launch = channel.receive_first(server)
    if launch is None:
        return
    try:
        # Not 0 itself, which the child may replace with /dev/null before it has copied it to 1 and 2.
        child = OwnChild(launch, os.dup(0) if launch["tty"] else None)
    except OSError as error:
        server.sendall(channel.pack({"type": "failed", "reason": describe(error)}))
        return
    released = False
    try:
        started = {"type": "started", "pid": child.pid, "adoptsOrphans": child.adopts_orphans}
        socket.send_fds(server, [channel.pack(started)], [0, *child.pipes])
        server.recv(1)  # Wait for the ack, so that the next message is not read with this one.
        for fd in child.pipes:  # Only now: macOS may discard a descriptor that is open only in flight.
            os.close(fd)
        while server.fileno() not in select.select([server.fileno(), child.wake_fd], [], [])[0]:
            child.reap()
            if child.ended:
                ended = {"type": "ended", "status": child.status, "alone": child.alone, "used": child.used}
                server.sendall(channel.pack(ended))
        released = bool(server.recv(1))
    except OSError:
        pass
    if not released:
        end_now(child.root, launch["runId"], child.pid)
        child.reap()
