"""The default backend: each process is kept by a holder, which outlives the host."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import subprocess
import threading
from pathlib import Path

from ...holder import tree
from ...holder.child import describe
from ...holder.spares import Spares
from ...wire import fast_json
from ...wire.errors import spawn_failed
from ...wire.states import Exit
from . import search, sockets
from .base import Handle, Launch, Process, helper_argv, helper_env
from .link import START_SECONDS, HolderGone, Link, launch_message
from .this_machine import LocalBackend


class HolderBackend(LocalBackend):
    name = "holder"
    durable = True

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._nursery: socket.socket | None = None
        self._nursery_lock = threading.Lock()
        self._spares: Spares | None = None  # Made with the first nursery.

    async def start(self, handle: Handle, launch: Launch) -> Process:
        path = self._socket(handle)
        try:
            connection = await asyncio.to_thread(self._start, handle, launch, path)
            return await Link.open(connection, handle, launch, path, is_new=True)
        except HolderGone:
            await asyncio.to_thread(search.exit_without_holder, handle, launch)
            reason = "its holder ended at once. The system may be out of memory or processes"
        except TimeoutError:
            reason = f"it took more than {START_SECONDS} s. Is its folder on a stalled mount?"
        except (OSError, RuntimeError, subprocess.SubprocessError) as error:
            reason = describe(error)
        path.unlink(missing_ok=True)
        raise spawn_failed(reason.rstrip("."))

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        path = self._socket(handle)
        while isinstance(
            found := await asyncio.to_thread(search.find_holder, handle, launch, path), socket.socket
        ):
            with contextlib.suppress(HolderGone):
                return await Link.open(found, handle, launch, path, is_new=False)
        if found is None:
            return Link.out_of_reach(handle, launch, path)
        return found if "pid" in handle or search.exit_path(handle, launch).exists() else None

    async def close(self) -> None:
        if self._nursery is not None:
            self._nursery.close()
            self._nursery = None
        if self._spares is not None:
            self._spares.close()
            self._spares = None

    def _socket(self, handle: Handle) -> Path:
        return self._folder / f"{handle['token']}.holder"

    def _start(self, handle: Handle, launch: Launch, path: Path) -> socket.socket:
        """Blocks. The message is sent from here, so that the command does not wait for the event loop."""
        message = fast_json.dumps(launch_message(handle, launch, path))
        with contextlib.ExitStack() as failing:
            connection = failing.enter_context(self._new_holder(path))
            connection.settimeout(START_SECONDS)
            with contextlib.suppress(ConnectionError):  # Its link finds that it has gone.
                connection.sendall(message + b"\n")
            failing.pop_all()
        return connection

    def _new_holder(self, path: Path) -> socket.socket:
        """Start a holder, and return a connection to it. Blocks."""
        # We make the socket, so that there is no moment at which a holder lives and cannot be reached.
        with sockets.listen(path) as listener:
            connection = sockets.connect(path)
            try:
                self._hand_over(listener)
            except BaseException:
                connection.close()
                raise
        return connection

    def _hand_over(self, listener: socket.socket) -> None:
        if self._spares and self._spares.give(listener.fileno()):
            return
        with self._nursery_lock:
            if self._nursery is not None:
                try:
                    _pass(listener, self._nursery)
                    return
                except OSError:  # Somebody killed it.
                    self._nursery.close()
            self._nursery = self._new_nursery()
            _pass(listener, self._nursery)

    def ensure_nursery(self) -> None:
        """Start the nursery if need be, since it is what notices this host's death. Blocks."""
        with self._nursery_lock:
            self._nursery = self._nursery or self._new_nursery()

    def _new_nursery(self) -> socket.socket:
        self._spares = self._spares or Spares()
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as failing:
            failing.enter_context(ours)
            subprocess.run(
                helper_argv("main", "nursery(sys.argv[2])", str(self._folder), tree.HOLDER_WORD),
                stdin=theirs.fileno(),
                stdout=self._spares.offering.fileno(),
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=helper_env(),
                start_new_session=True,
                timeout=START_SECONDS,
                check=True,
            )
            failing.pop_all()
        return ours


def _pass(listener: socket.socket, nursery: socket.socket) -> None:
    """Send a socket to the nursery and wait for it to arrive: macOS flushes one open only in flight."""
    nursery.settimeout(START_SECONDS)
    socket.send_fds(nursery, [b"?"], [listener.fileno()])
    if not nursery.recv(1):
        raise BrokenPipeError("the process that starts holders has ended")
