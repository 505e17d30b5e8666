"""A WebSocket to one host, which reconnects and resumes by itself."""

from __future__ import annotations

import contextlib
import functools
import secrets
import select
import time
from collections.abc import Sequence
from typing import Any

import websocket

from ..wire import frames
from ..wire.frames import Frame
from ..wire.limits import parts_of
from . import blocking
from .errors import HostUnreachable
from .sockets import WaitingSocket
from .transport import RECONNECT_SECONDS, Endpoint

_DROPPED = (OSError, websocket.WebSocketException)


class Stream:
    """A stream for one thread at a time. No output is lost or repeated, and each input is applied once."""

    def __init__(self, endpoint: Endpoint, *, subscribe: bool = False) -> None:
        self._endpoint, self._subscribe = endpoint, subscribe
        self._socket: websocket.WebSocket | None = None
        self._was_connected = False
        self._views: dict[str, Frame] = {}  # Each attach frame, with the last q.
        self._sizes: dict[str, Frame] = {}
        self._unacknowledged: dict[int, Frame] = {}
        self._client, self._seq = secrets.token_hex(8), 0

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *error: object) -> None:
        self._drop()

    @property
    def is_settled(self) -> bool:
        """Whether all input has been acknowledged."""
        return not self._unacknowledged

    def attach(self, key: str, **fields: Any) -> None:
        self._views[key] = {"t": "attach", "s": key, **fields}
        self._send(self._views[key])

    def detach(self, key: str) -> None:
        self._views.pop(key, None)
        self._send({"t": "detach", "s": key})

    def seen(self, key: str) -> None:
        """Acknowledge all that a paced view has received."""
        if key in self._views:
            self._send({"t": "seen", "s": key, "q": self._views[key].get("q")})

    def resize(self, key: str, cols: int, rows: int) -> None:
        self._sizes[key] = {"t": "resize", "s": key, "cols": cols, "rows": rows}
        self._send(self._sizes[key])

    def write(self, key: str, text: str) -> None:
        for part in parts_of(text):
            self._seq += 1
            frame = {"t": "write", "s": key, "d": part, "clientId": self._client, "seq": self._seq}
            self._unacknowledged[self._seq] = frame
            self._send(frame)

    def receive(self, timeout: float | None = None, also: Sequence[int] = ()) -> Frame | None:
        """The next frame. None after `timeout` or a dropped connection, or if one of `also` is readable."""
        connection = self._socket or self._connect()
        try:
            sock: Any = connection.sock
            if not (hasattr(sock, "pending") and sock.pending()) and not _is_readable(sock, also, timeout):
                return None
            opcode, data = connection.recv_data(control_frame=True)
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                raise ConnectionResetError
        except _DROPPED:
            self._drop()
            return None
        return self._note(frames.decode(data)) if opcode == websocket.ABNF.OPCODE_BINARY else None

    def _note(self, frame: Frame) -> Frame | None:
        if frame.get("code") == "HOST_CLOSING":
            self._drop()
            return None
        key = frame.get("s", "")
        self._unacknowledged.pop(frame.get("seq", -1), None)
        if "q" in frame and key in self._views:
            self._views[key]["q"] = frame["q"]
        if frame.get("fatal"):
            self._views.pop(key, None)
        return frame

    def _connect(self) -> websocket.WebSocket:
        endpoint, deadline = self._endpoint, time.monotonic() + RECONNECT_SECONDS
        url = f"ws{endpoint.url.removeprefix('http')}api/terminal/ws"
        while self._socket is None:
            try:
                with contextlib.ExitStack() as failing:
                    sock = failing.enter_context(endpoint.connect())
                    self._socket = websocket.create_connection(
                        url,
                        socket=WaitingSocket(sock, functools.partial(blocking.is_ready, sock, None)),
                        header=endpoint.headers,
                        suppress_origin=True,
                        skip_utf8_validation=True,
                    )
                    failing.pop_all()
            except _DROPPED as error:
                gave_up = isinstance(error, HostUnreachable) or getattr(error, "status_code", 0) == 403
                if gave_up or time.monotonic() > deadline or not (self._was_connected or endpoint.paths):
                    raise HostUnreachable(f"Cannot open a WebSocket to the host: {error}") from None
                blocking.sleep(0.1)
        connection, self._was_connected = self._socket, True
        waiting = [*self._views.values(), *self._sizes.values(), *self._unacknowledged.values()]
        for frame in [{"t": "subscribe"}, *waiting] if self._subscribe else waiting:
            self._send(frame)
        return connection if self._socket else self._connect()

    def _send(self, frame: Frame) -> None:
        try:
            if self._socket is not None:
                self._socket.send_binary(frames.encode(frame))
        except _DROPPED:
            self._drop()

    def _drop(self) -> None:
        if self._socket is not None:
            self._socket.shutdown()
            self._socket = None


def _is_readable(sock: Any, also: Sequence[int], timeout: float | None) -> bool:
    if also:  # macOS cannot poll a terminal, and select cannot take a high descriptor.
        return sock.fileno() in select.select([sock.fileno(), *also], [], [], timeout)[0]
    return blocking.is_ready(sock, timeout)
