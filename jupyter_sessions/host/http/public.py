"""The routes on Jupyter's own port, behind its login, XSRF and origin checks and its authorizer."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.auth.decorator import ws_authenticated
from jupyter_server.base.call_context import CallContext
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from jupyter_server.base.websocket import WebSocketMixin
from tornado import web

from .handlers import RouteHandler
from .websocket import SessionSocket

RESOURCE = "terminals"
ACTIVITY = "sessions_last_activity"  # The server and JupyterHub read every setting with this ending.


async def _authorize(handler: JupyterHandler, right: str) -> None:
    if not await ensure_async(
        handler.authorizer.is_authorized(handler, handler.current_user, right, RESOURCE)
    ):
        raise web.HTTPError(403, f'You lack the right to "{right}" on this server\'s {RESOURCE}.')


class PublicHandler(RouteHandler, APIHandler):
    auth_resource = RESOURCE

    @web.authenticated
    async def get(self, key: str = "") -> None:
        self._track_activity = False  # These are polled, and must not keep the server alive.
        await self.dispatch(key)

    @web.authenticated
    async def post(self, key: str = "") -> None:
        await self.dispatch(key)

    put = delete = post

    async def authorize(self, right: str) -> None:
        await _authorize(self, right)


class PublicSocket(WebSocketMixin, SessionSocket, JupyterHandler):
    auth_resource = RESOURCE

    @ws_authenticated
    async def get(self, *args: Any, **kwargs: Any) -> None:
        await _authorize(self, "execute")
        # Each ping's timer copies this context, and asyncio may keep a cancelled timer for a long time.
        CallContext.set(CallContext.JUPYTER_HANDLER, None)
        await super().get(*args, **kwargs)

    def on_close(self) -> None:
        if self.ping_callback is not None:  # Otherwise it keeps this handler in memory until the next ping.
            self.ping_callback.stop()
        super().on_close()

    def on_typing(self) -> None:
        self.settings[ACTIVITY] = datetime.now(UTC)
