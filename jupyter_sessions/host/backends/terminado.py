"""The backend whose holders end with the server. terminado makes each terminal, and starts a holder in it.

The holder does the rest, because terminado's own writer is shared by all terminals, its reaping blocks the
loop, and it drops the exit status.
"""

from __future__ import annotations

import asyncio
import socket
import threading
import weakref
from pathlib import Path
from typing import Any

from ...holder import tree
from . import sockets
from .base import helper_argv, helper_env
from .link import START_SECONDS
from .local import HolderBackend


class TerminadoBackend(HolderBackend):
    name = "terminado"
    durable = False

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._reapers = weakref.WeakSet[threading.Thread]()

    async def close(self) -> None:
        for thread in list(self._reapers):
            await asyncio.to_thread(thread.join, 1)

    def _new_holder(self, path: Path) -> socket.socket:
        from terminado.management import PtyWithClients  # Few hosts need it.

        argv = helper_argv(
            "main", "in_terminal(*sys.argv[2:4])", str(path.parent), path.name, tree.HOLDER_WORD
        )
        with sockets.listen(path) as listener:
            listener.settimeout(START_SECONDS)
            # terminado 0.18 starts nothing if the environment is empty.
            pty = PtyWithClients(argv, {"PWD": "/", **helper_env()}, "/").ptyproc
            try:
                connection, _ = listener.accept()
                socket.send_fds(connection, [b"+"], [pty.fd])
            finally:
                path.unlink(missing_ok=True)
                (reaper := threading.Thread(target=_reap, args=(pty,), daemon=True)).start()
                self._reapers.add(reaper)
        return connection


def _reap(pty: Any) -> None:
    """Wait for the holder's end, since ptyprocess would sleep and signal it as the terminal is closed."""
    pty.delayafterclose = 0
    pty.wait()
    pty.close()
