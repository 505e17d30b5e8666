"""The route table as tornado handlers. Who may call them is for each application to add."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

from tornado import web
from tornado.iostream import StreamClosedError

from ...wire import fast_json, fields
from ...wire.errors import ApiError, refuse_too_large
from ...wire.version import PROTOCOL_PATH
from .host import Host
from .routes import ROUTES
from .routes.table import Call, Download, Route

PREFIX = "/api/terminal/"


def rules(http: type[RouteHandler], socket: type[web.RequestHandler], host: Host) -> list[Any]:
    by_path: dict[str, dict[str, Route]] = {}
    for route in ROUTES:
        by_path.setdefault(route.path, {})[route.method] = route
    # A route that starts with a fixed word comes before those that start with an id.
    ordered = sorted(by_path.items(), key=lambda item: item[0].startswith("{id}"))
    return [
        (PREFIX + "ws", socket, {"host": host}),
        *((_pattern(path), http, {"host": host, "routes": routes}) for path, routes in ordered),
        (PREFIX + ".*", http, {"host": host, "routes": {}}),
    ]


def _pattern(path: str) -> str:
    return f"{PREFIX}(?:{PROTOCOL_PATH})?" + re.escape(path).replace(r"\{id\}", "([^/]+)")


class ErrorsAsJson(web.RequestHandler):
    """Sends every error in our JSON shape, including those from tornado and from Jupyter's login."""

    def refuse(self, error: ApiError) -> None:
        self.set_status(error.status)
        self.send_json(error.to_wire())

    def send_json(self, reply: object) -> None:
        self.set_header("Content-Type", "application/json")
        self.finish(fast_json.dumps(reply))

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        status = HTTPStatus(status_code)
        cause = kwargs.get("exc_info", (None, None))[1]
        message = cause.log_message if isinstance(cause, web.HTTPError) and not cause.args else None
        if status is HTTPStatus.FORBIDDEN:
            message = message or "Log in to this Jupyter server, or give its token."
        self.refuse(ApiError(status_code, status.phrase, status.name, message or f"{status.description}."))


class RouteHandler(ErrorsAsJson):
    def initialize(self, host: Host, routes: dict[str, Route]) -> None:
        self.host, self.routes = host, routes
        self._waiting: asyncio.Task[Any] | None = None

    async def authorize(self, right: str) -> None:
        raise NotImplementedError

    async def dispatch(self, key: str = "") -> None:
        route = self.routes.get(self.request.method or "")
        await self.authorize(route.right if route else "execute")
        self.host.clients.add(self)
        try:
            await self.host.admit()
            if route is None:
                raise _no_route(bool(self.routes))
            await self._reply(route, Call(self.host, self._parse(route), key, self.request.body))
        except ApiError as error:
            self.refuse(error)
        finally:
            self.host.clients.discard(self)

    def _parse(self, route: Route) -> Any:
        refuse_too_large(len(self.request.body))
        if route.method != "POST":
            given = self.request.query_arguments.items()  # As bytes: a folder's name need not be UTF-8.
            query = {name: last.decode(errors="surrogateescape") for name, (*_, last) in given if last}
            return fields.parse_query(route.request, query)
        body = fields.parse_json(self.request.body)
        from_body: Callable[[Any], Any] | None = getattr(route.request, "from_body", None)
        return from_body(body) if from_body else fields.parse(route.request, body)

    async def _reply(self, route: Route, call: Call[Any]) -> None:
        if not route.cancellable:
            self.send_json(await route.respond(call))
            return
        self._waiting = task = asyncio.ensure_future(self._send(route.respond(call)))
        await asyncio.wait([task])
        if self._headers_written and (task.cancelled() or task.exception()):
            self.request.connection.close()  # type: ignore[union-attr]  # Or a part would pass for the whole.
            with contextlib.suppress(ApiError, asyncio.CancelledError):
                task.result()
        elif task.cancelled():
            self.host.runtime.refuse_if_shutting_down()
        else:
            task.result()

    async def _send(self, replying: Awaitable[object]) -> None:
        reply = await replying
        if not isinstance(reply, Download):
            self.send_json(reply)
            return
        for name, value in reply.headers.items():
            self.set_header(name, value)
        try:
            while (chunk := await asyncio.to_thread(next, reply.chunks, None)) is not None:
                self.write(chunk)
                await self.flush()
            await self.flush()
        except StreamClosedError:
            pass

    def hang_up(self) -> None:
        if self._waiting is not None:
            self._waiting.cancel()

    def on_connection_close(self) -> None:
        self.hang_up()
        super().on_connection_close()


def _no_route(path_exists: bool) -> ApiError:
    if path_exists:
        return ApiError(405, "Method Not Allowed", "METHOD_NOT_ALLOWED", "This route takes another method.")
    return ApiError(404, "Not Found", "NOT_FOUND", "There is no such route.")
