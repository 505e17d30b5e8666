"""The routes on the store's unix socket, whose 0700 folder is the login.

They are a tornado Application of their own, so that the public port needs no exemption from Jupyter's.
"""

from __future__ import annotations

import contextlib

from tornado import web
from tornado.httpserver import HTTPServer

from ..backends import sockets
from ..model.limits import MAX_MESSAGE_BYTES
from .handlers import RouteHandler, rules
from .host import Host
from .websocket import SessionSocket


class PrivateHandler(RouteHandler):
    get = post = delete = RouteHandler.dispatch

    async def authorize(self, right: str) -> None:
        pass


class PrivateSocket:
    def __init__(self, host: Host) -> None:
        """Clients can connect from now on. They are answered once `start` has been called on the loop."""
        self._host = host
        self._path = host.runtime.store.paths.socket
        self._listener = sockets.listen(self._path)
        self._listener.setblocking(False)
        self._server: HTTPServer | None = None

    def start(self) -> None:
        application = web.Application(
            rules(PrivateHandler, SessionSocket, self._host), log_function=lambda _: None
        )
        self._server = HTTPServer(application, max_body_size=2 * MAX_MESSAGE_BYTES)
        self._server.add_socket(self._listener)

    async def shut_down(self, *, handing_over: bool = False) -> None:
        """Shut the host down. The socket goes first, while the store's lock still makes it ours."""
        with contextlib.suppress(OSError):
            self._path.unlink()
        if self._server is None:
            self._listener.close()
        else:
            self._server.stop()
        await self._host.shut_down(handing_over=handing_over)
        if self._server is not None:
            await self._server.close_all_connections()
