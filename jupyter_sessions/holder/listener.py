"""The socket on which later hosts reach a holder. If it is deleted, a signal makes us recreate it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import signal
import socket

from . import tree


class Listener:
    def __init__(self, listening: socket.socket, path: str) -> None:
        self.socket, self._path = listening, path
        self._was_asked = False
        self._lock_folder()
        signal.signal(tree.LISTEN_AGAIN, self._on_signal)

    def renew_if_asked(self) -> None:
        was_asked, self._was_asked = self._was_asked, False
        if not was_asked or os.path.exists(self._path):
            return
        folder, name = os.path.split(self._path)
        with contextlib.suppress(OSError):
            os.makedirs(folder, 0o700, exist_ok=True)
            found = os.stat(folder)
            if found.st_uid == os.getuid() and not found.st_mode & 0o077:
                os.chdir(folder)  # The whole path may be too long for a socket.
                renewed = socket.socket(socket.AF_UNIX)
                renewed.bind(name)
                renewed.listen()
                self.socket = renewed
                self._lock_folder()

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._path)

    def _on_signal(self, *_: object) -> None:
        self._was_asked = True

    def _lock_folder(self) -> None:
        """Lock the socket's folder, so that systemd-tmpfiles does not clean it up."""
        with contextlib.suppress(OSError):
            fcntl.flock(os.open(os.path.dirname(self._path), os.O_RDONLY), fcntl.LOCK_SH | fcntl.LOCK_NB)
