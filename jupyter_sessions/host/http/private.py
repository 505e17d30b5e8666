"""The routes on the store's unix sockets, whose 0700 folders are the login.

They are a tornado Application of their own, so that the public port needs no exemption from Jupyter's.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
from pathlib import Path

from tornado import web
from tornado.httpserver import HTTPServer

from ...wire.errors import SessionError
from ..backends import sockets
from .handlers import RouteHandler, rules
from .host import Host
from .websocket import SessionSocket

CHECK_SECONDS = 1  # How often to check that the store and its sockets still exist.
MAX_BUFFERED_BYTES = 512 * 1024 * 1024  # As on Jupyter's port. Past it, tornado hangs up with no reason.


class PrivateHandler(RouteHandler):
    get = post = put = delete = RouteHandler.dispatch

    async def authorize(self, right: str) -> None:
        pass


class PrivateSocket:
    def __init__(self, host: Host) -> None:
        """Listen at once. Clients are answered after `start` has been called on the loop."""
        self._host, self._paths = host, host.runtime.store.paths
        self._files: dict[Path, os.stat_result] = {}
        self._unserved = self._listen()
        self._server: HTTPServer | None = None
        self._keeping: asyncio.Task[None] | None = None
        self.is_lost = False  # Its files were deleted, and nobody can reach it.

    def start(self) -> None:
        application = web.Application(
            rules(PrivateHandler, SessionSocket, self._host), log_function=lambda _: None
        )
        self._server = HTTPServer(application, max_buffer_size=MAX_BUFFERED_BYTES)
        self._server.add_sockets(self._unserved)
        self._keeping = self._host.runtime.tasks.start(self._keep(self._server))

    async def shut_down(self, *, handing_over: bool = False) -> None:
        """Shut the host down. The sockets go first, while the store's locks still make them ours."""
        if self._keeping is not None:
            self._keeping.cancel()
        for path in filter(self._is_ours, self._paths.sockets):
            with contextlib.suppress(OSError):
                path.unlink()
        if self._server is None:
            for listener in self._unserved:
                listener.close()
        else:
            self._server.stop()
        await self._host.shut_down(handing_over=handing_over)
        if self._server is not None:
            await self._server.close_all_connections()

    async def _keep(self, server: HTTPServer) -> None:
        host = self._host
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            is_wanted = host.has_runs or host.hand_over is None  # An idle standalone host can just end.
            if is_wanted and await host.repair() is None:
                with contextlib.suppress(OSError, SessionError):
                    server.add_sockets(await asyncio.to_thread(self._listen))
            self.is_lost = not self._is_ours(self._paths.socket)

    def _listen(self) -> list[socket.socket]:
        """Listen at each socket path that is not already ours. Does blocking file I/O."""
        listeners = []
        for path in self._paths.sockets:
            # The home folder may be on a file system that has no sockets.
            tolerated = () if path == self._paths.socket else (OSError, SessionError)
            with contextlib.suppress(*tolerated):
                if not self._is_ours(path):
                    listeners.append(sockets.listen(path))
                    listeners[-1].setblocking(False)
                    self._files[path] = path.stat()
        return listeners

    def _is_ours(self, path: Path) -> bool:
        try:
            return os.path.samestat(self._files[path], path.stat())
        except (KeyError, OSError):
            return False
