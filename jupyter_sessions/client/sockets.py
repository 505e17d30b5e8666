"""A socket for http.client and websocket-client, which waits in a way of our choosing."""

from __future__ import annotations

import io
import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class WaitingSocket:
    def __init__(self, sock: socket.socket, wait: Callable[..., object]) -> None:
        """`wait(to_write=)` is called whenever it would block. It may raise."""
        sock.setblocking(False)
        self._sock, self._wait = sock, wait

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sock, name)

    def gettimeout(self) -> None:
        return None

    def recv(self, size: int) -> bytes:
        return self.retry(lambda: self._sock.recv(size), to_write=False)

    def send(self, data: bytes | memoryview) -> int:
        return self.retry(lambda: self._sock.send(data), to_write=True)

    def sendall(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self.send(rest) :]

    def makefile(self, mode: str) -> io.BufferedReader[_Reader]:
        return io.BufferedReader(_Reader(self, self._sock.makefile("rb", buffering=0)))

    def retry(self, attempt: Callable[[], T | None], *, to_write: bool) -> T:
        while True:
            wants_to_write = to_write
            try:
                if (result := attempt()) is not None:
                    return result
            except BlockingIOError:
                pass
            except (ssl.SSLWantReadError, ssl.SSLWantWriteError) as error:
                wants_to_write = isinstance(error, ssl.SSLWantWriteError)
            self._wait(to_write=wants_to_write)


class _Reader(io.RawIOBase):
    def __init__(self, sock: WaitingSocket, file: socket.SocketIO) -> None:
        """`file` keeps the socket open for a reply that outlasts its connection."""
        self._sock, self._file = sock, file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._sock.retry(lambda: self._file.readinto(buffer), to_write=False)

    def close(self) -> None:
        self._file.close()
        super().close()
