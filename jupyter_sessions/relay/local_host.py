"""This machine's host, as the relay calls it: the ordinary client, but tied to the host that is there now."""

from __future__ import annotations

import contextlib
import json
import socket
from pathlib import Path
from typing import Any

from tornado.httpclient import HTTPClientError
from tornado.netutil import Resolver
from tornado.websocket import WebSocketClientConnection, WebSocketError, websocket_connect

from ..aio import bridge
from ..client import hosts
from ..client.patience import patience
from ..client.run import unless_gone
from ..client.transport import Endpoint, Retries
from ..holder.channel import Message
from ..store.paths import StorePaths, socket_address
from ..wire.errors import ApiError, SessionError


class HostGone(Exception):
    """The host has ended, or is handing its store over. The next relay finds the next host."""


class _CurrentHost(Endpoint):
    """Never starts a host or waits for the next, since another container may be taking the store over."""

    def connect(self) -> socket.socket:
        # Not on a thread, so that requests reach the host in the order in which they were made.
        if connection := self.paths and hosts.try_connect(self.paths):
            return connection
        raise HostGone

    def retries(self, *, repeatable: bool = True) -> Retries:
        return _NoRetries(self)


class _NoRetries(Retries):
    def after(self, error: SessionError) -> None:
        if isinstance(error, ApiError) and error.code != "HOST_CLOSING":
            raise error
        raise HostGone


class _ToSocket(Resolver):
    def initialize(self, address: str) -> None:
        self._address = address

    async def resolve(self, host: str, port: int, family: Any = None) -> list[tuple[int, Any]]:
        return [(socket.AF_UNIX, self._address)]


class LocalHost:
    def __init__(self, paths: StorePaths) -> None:
        self.paths, self._endpoint = paths, _CurrentHost(paths)
        self.inputs = paths.data / "inputs"

    def folder(self, run_id: str) -> Path:
        return self.paths.data / "logs" / run_id

    async def fetch(self, method: str, path: str, body: bytes | None, query: Message | None = None) -> bytes:
        """Raises ApiError or HostGone."""
        with patience(None):
            return await bridge.call(lambda: self._endpoint.fetch(method, path, body, query)[0])

    async def request(self, method: str, path: str, body: Message | None = None) -> Message:
        reply: Message = json.loads(
            await self.fetch(method, path, json.dumps(body).encode() if body else None)
        )
        return reply

    async def find(self, key: str) -> Message | None:
        with unless_gone():
            return await self.request("GET", f"sessions/{key}")
        return None

    async def websocket(self) -> WebSocketClientConnection:
        for path in self.paths.sockets:
            with (
                contextlib.suppress(OSError, HTTPClientError, WebSocketError),
                socket_address(path) as address,
            ):
                resolver = _ToSocket(address=address)
                return await websocket_connect("ws://localhost/api/terminal/ws", resolver=resolver)
        raise HostGone
