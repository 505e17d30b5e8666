"""This machine's host, through its private socket."""

from __future__ import annotations

import json
import socket
from pathlib import Path
from typing import Any

from tornado.httpclient import HTTPClientError
from tornado.netutil import Resolver
from tornado.simple_httpclient import SimpleAsyncHTTPClient
from tornado.websocket import WebSocketClientConnection, WebSocketError, websocket_connect

from ..holder.channel import Message
from ..model.errors import ApiError
from ..model.store_paths import StorePaths

_ROOT = "localhost/api/terminal/"


class HostGone(Exception):
    """The host has ended, or is handing its store over. The next relay finds the next host."""


class _ToSocket(Resolver):
    def initialize(self, address: str) -> None:
        self._address = address

    async def resolve(self, host: str, port: int, family: Any = None) -> list[tuple[int, Any]]:
        return [(socket.AF_UNIX, self._address)]


class LocalHost:
    def __init__(self, paths: StorePaths, address: str) -> None:
        self.paths = paths
        self._resolver = _ToSocket(address=address)
        # Each stop holds a request open for as long as its grace.
        self._http = SimpleAsyncHTTPClient(force_instance=True, resolver=self._resolver, max_clients=1024)

    def folder(self, run_id: str) -> Path:
        return self.paths.data / "runs" / run_id

    async def request(self, method: str, path: str, body: Message | None = None) -> Message:
        answer: Message = json.loads(
            await self.fetch(method, path, None if body is None else json.dumps(body))
        )
        return answer

    async def fetch(self, method: str, path: str, body: str | bytes | None = None) -> bytes:
        try:
            reply = await self._http.fetch(
                f"http://{_ROOT}{path}", method=method, body=body, raise_error=False, request_timeout=0
            )
        except (OSError, HTTPClientError):
            raise HostGone from None
        if reply.code < 400:
            return reply.body
        error = json.loads(reply.body)
        if error["code"] == "HOST_CLOSING":
            raise HostGone
        raise ApiError(reply.code, error["error"], error["code"], error["message"])

    async def find(self, key: str) -> Message | None:
        try:
            return await self.request("GET", f"sessions/{key}")
        except ApiError as error:
            if error.status != 404:
                raise
        return None

    async def socket(self) -> WebSocketClientConnection:
        try:
            return await websocket_connect(f"ws://{_ROOT}ws", resolver=self._resolver)
        except (OSError, HTTPClientError, WebSocketError):
            raise HostGone from None
