"""Requests to one host. Each has a connection of its own, so any thread may make one at any time."""

from __future__ import annotations

import contextlib
import functools
import http.client
import json
import numbers
import os
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlencode, urlsplit

from ..store.paths import StorePaths
from ..wire.errors import ApiError, SessionError, refuse_too_large
from ..wire.replies import Wire
from ..wire.version import PROTOCOL_PATH
from . import blocking, hosts, patience, protocol
from .errors import HostSilent, HostUnreachable, Interrupted, UsageError
from .sockets import WaitingSocket

RECONNECT_SECONDS = 60  # A request that was under way waits this long for a host that is restarting.
CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Endpoint:
    """A store on this machine, or a Jupyter server at a URL."""

    prefix: ClassVar[str] = PROTOCOL_PATH

    paths: StorePaths | None = None
    url: str = "http://localhost/"
    token: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, url: str, token: str | None) -> Endpoint:
        """Make an endpoint from a server's URL, even as Jupyter prints it, with `/lab` and a token."""
        try:
            parts = urlsplit(url)
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError("A server's url starts with http:// or https://, and names a host.")
        given = dict(pair.partition("=")[::2] for pair in parts.query.split("&")).get("token")
        path = parts.path.rstrip("/")
        if given:
            path = path.removesuffix("/lab").removesuffix("/tree")
        return cls(None, f"{parts.scheme}://{parts.netloc}{path}/", token or given)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"token {self.token}"} if self.token else {}

    def connect(self) -> socket.socket:
        """Open a socket to the host. For a local store, this starts one if there is none."""
        return blocking.call(self._connect)

    def _connect(self) -> socket.socket:
        if self.paths is not None:
            return hosts.connect(self.paths)
        parts = urlsplit(self.url)
        is_secure = parts.scheme == "https"
        address = (parts.hostname, parts.port or (443 if is_secure else 80))
        connection = socket.create_connection(address, CONNECT_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_secure:
            connection = ssl.create_default_context().wrap_socket(connection, server_hostname=parts.hostname)
        connection.settimeout(None)
        return connection

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, query=query)

    def session(self, key: str) -> Wire:
        """Fetch a session's state by either of its ids, without measuring its use of the machine."""
        state: Wire = self.get(f"sessions/{key}", usage=0)
        return state

    def post(self, path: str, body: Mapping[str, Any] | None = None, *, repeatable: bool = True) -> Any:
        return self.call("POST", path, body or {}, repeatable=repeatable)

    def call(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        query: Mapping[str, object] | None = None,
        *,
        repeatable: bool = True,
    ) -> Any:
        sent = None if body is None else json.dumps(body, default=_as_json).encode()
        return self._parse(self.fetch(method, path, sent, query, repeatable=repeatable)[0])

    def put(self, path: str, data: bytes | memoryview, **query: object) -> Any:
        return self._parse(self.fetch("PUT", path, data, query)[0])

    def _parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise HostUnreachable(f"{self.url} does not answer as a Jupyter server.") from None

    def fetch(
        self,
        method: str,
        path: str,
        body: bytes | memoryview | None = None,
        query: Mapping[str, object] | None = None,
        *,
        repeatable: bool = True,
    ) -> tuple[bytes, http.client.HTTPMessage]:
        """Make a request, and return its body and headers. A repeatable one outlasts a host's restart."""
        retries = Retries(self, repeatable=repeatable)
        while True:
            try:
                with self.open(method, path, body, query) as response:
                    return response.read(), response.headers
            except SessionError as error:
                retries.after(error)

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: bytes | memoryview | None = None,
        query: Mapping[str, object] | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        refuse_too_large(len(body or b""))  # A host or a proxy might hang up, which looks like a restart.
        parts = urlsplit(self.url)
        given = {name: value for name, value in (query or {}).items() if value is not None}
        target = f"{parts.path}api/terminal/{self.prefix}{path}?{urlencode(given, errors='surrogateescape')}"
        connection = http.client.HTTPConnection(parts.netloc)
        try:
            sock = self.connect()
        except HostUnreachable:
            raise
        except OSError as error:
            raise HostUnreachable(
                f"Cannot reach {self.paths or self.url}: {error.strerror or error}."
            ) from None
        wait = functools.partial(patience.until_ready, sock, self.paths, only_reads=method == "GET")
        connection.sock = WaitingSocket(sock, wait)
        with contextlib.closing(connection):
            try:
                connection.request(method, target, body, self.headers)
                response = connection.getresponse()
                content = response.read() if response.status >= 300 else None
            except HostSilent:
                raise
            except (OSError, http.client.HTTPException):
                raise Interrupted from None
            if content is not None:
                raise self._refusal(response.status, content)
            try:
                yield response
            except (http.client.HTTPException, ConnectionResetError):
                raise Interrupted from None

    def _refusal(self, status: int, content: bytes) -> ApiError:
        try:
            return ApiError.from_wire({**json.loads(content), "status": status})
        except (ValueError, KeyError, TypeError):
            hint = "Check the token." if status in (302, 403) else "Is jupyter-sessions installed there?"
            return ApiError(
                status, "Unexpected reply", "UNEXPECTED_REPLY", f"{self.url} answered {status}. {hint}"
            )


class _AnyProtocol(Endpoint):
    """Reaches a host of any protocol, to ask which it has."""

    prefix = ""


class Retries:
    """Decides whether to resend a failed request to the next host."""

    def __init__(self, endpoint: Endpoint, *, repeatable: bool = True) -> None:
        self._endpoint, self._repeatable = endpoint, repeatable
        self._deadline: float | None = None  # Set once the host is known to have gone.
        self._may_differ = bool(endpoint.prefix)  # The host's protocol has not been asked for.

    def after(self, error: SessionError) -> None:
        """Pause for the next try, or raise."""
        if self._may_differ and isinstance(error, ApiError) and error.code == "NOT_FOUND":
            self._may_differ, ours = False, self._endpoint
            protocol.agree(ours.paths, _AnyProtocol(ours.paths, ours.url, ours.token).call)
            return
        if not self._is_temporary(error):
            raise error
        self._deadline = self._deadline or time.monotonic() + RECONNECT_SECONDS
        if patience.has_timed_out():
            raise HostSilent("The host went away, and was not back in time.")
        if time.monotonic() > self._deadline:
            raise HostUnreachable(f"The host went away, and was not back in {RECONNECT_SECONDS} s.")
        blocking.sleep(0.1)

    def _is_temporary(self, error: SessionError) -> bool:
        is_awaited = self._deadline is not None
        if isinstance(error, ApiError):
            return error.code == "HOST_CLOSING" or (is_awaited and error.status in (502, 503))
        if isinstance(error, Interrupted):
            return self._repeatable
        return is_awaited and self._endpoint.paths is None and type(error) is HostUnreachable


def _as_json(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real):  # NumPy's numbers, for example.
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise UsageError(f"A {type(value).__name__} cannot be used here. Give text, or a number of seconds.")
