"""Unix sockets in a store's private folder, and ports on loopback."""

from __future__ import annotations

import errno
import socket
from pathlib import Path

from ...store.paths import socket_address

_ADDRESSES = (
    *((socket.AF_INET, address) for address in ("127.0.0.1", "0.0.0.0")),
    *((socket.AF_INET6, address) for address in ("::1", "::")),
)


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            listener.bind(address)
        path.chmod(0o600)
        listener.listen(512)
    except BaseException:
        listener.close()
        raise
    return listener


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with socket_address(path) as address:
            connection.connect(address)
    except BaseException:
        connection.close()
        raise
    return connection


def listen_on_loopback(port: int) -> socket.socket:
    """Listen on 127.0.0.1. Raises OSError if the port is in use on any address of `localhost`."""
    if not is_free(port, reuse=True):
        raise OSError(errno.EADDRINUSE, f"Port {port} is in use")
    return socket.create_server(("127.0.0.1", port))


def is_free(port: int, *, reuse: bool = False) -> bool:
    """Whether the port can be bound on every local address.

    With `reuse`, closed connections do not count. All addresses are tried because macOS then lets loopback
    shadow a wildcard listener.
    """
    for family, address in _ADDRESSES:
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
                probe.bind((address, port))
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:  # IPv6 may be off.
                return False
    return True
