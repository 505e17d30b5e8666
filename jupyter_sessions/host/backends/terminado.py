"""The backend whose terminals are in the server, so that nothing outlives it.

terminado makes the terminal and spawns into it. A holder on a thread does the rest, because terminado's
own writer is shared by all terminals, its reaping blocks the loop, and it drops the exit status.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import threading
from pathlib import Path
from typing import Any

from terminado.management import PtyWithClients

from ...holder import channel, exit_file, tree
from ...holder.channel import Message
from ...holder.child import describe
from ...holder.loop import HolderLoop
from ...wire.errors import spawn_failed
from ...wire.states import Exit
from . import search, sockets
from .base import Handle, Launch, Process, helper_argv, helper_env
from .link import START_SECONDS, HolderGone, Link, launch_message
from .this_machine import LocalBackend


class LeaderChild:
    """A Child whose parent is a leader process, which reports on it over a socket."""

    def __init__(self, leader: socket.socket, root: int, launch: Message) -> None:
        leader.sendall(channel.pack(launch))
        data, fds, _, _ = socket.recv_fds(leader, 65536, 4)
        for fd in fds:
            os.set_inheritable(fd, False)
        self._leader, self._unpacker = leader, channel.Unpacker()
        reply: Message = next(iter(self._unpacker.feed(data)), {"reason": "its leader ended at once"})
        if "pid" not in reply:
            raise OSError(reply["reason"])
        self.slave, *self.pipes = fds
        self.pid: int = reply["pid"]
        self.adopts_orphans: bool = reply["adoptsOrphans"]
        self.root, self.wake_fd = root, leader.fileno()
        self.ended = self.alone = False
        self.status: int | None = None
        self.used: Message | None = None
        leader.sendall(b"+")
        leader.setblocking(False)

    def reap(self) -> None:
        try:
            data = self._leader.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self.ended, self.status = True, None
        for report in self._unpacker.feed(data):
            self.ended, self.status, self.alone = True, report["status"], report["alone"]
            self.used = report.get("used")

    def release(self) -> None:
        with contextlib.suppress(OSError):
            self._leader.send(b"+")


class TerminadoBackend(LocalBackend):
    name = "terminado"
    durable = False

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._threads: set[threading.Thread] = set()

    async def start(self, handle: Handle, launch: Launch) -> Process:
        message = await asyncio.to_thread(launch_message, handle, launch)
        ours, theirs = socket.socketpair()
        thread = threading.Thread(target=self._keep, args=(handle["token"], message, theirs), daemon=True)
        self._threads.add(thread)
        try:
            thread.start()
        except RuntimeError as error:
            self._threads.discard(thread)
            raise spawn_failed(str(error)) from None
        try:
            return await Link.open(ours, handle, launch, None)
        except HolderGone:
            raise spawn_failed("the thread that was to keep it ended at once") from None

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        if "pid" not in handle and not search.exit_path(handle, launch).exists():
            return None
        return await asyncio.to_thread(search.exit_without_holder, handle, launch)

    async def close(self) -> None:
        for thread in list(self._threads):
            await asyncio.to_thread(thread.join, 1)

    def _keep(self, token: str, launch: Message, host: socket.socket) -> None:
        with host, contextlib.ExitStack() as cleanup:
            cleanup.callback(self._threads.discard, threading.current_thread())
            try:
                holder, child = self._spawn(token, launch, cleanup)
            except OSError as error:
                host.sendall(channel.pack({"type": "failed", "reason": describe(error)}))
                return
            holder.run(host)
            child.release()  # After any failure, the leader ends the tree instead.

    def _spawn(
        self, token: str, launch: Message, cleanup: contextlib.ExitStack
    ) -> tuple[HolderLoop, LeaderChild]:
        path = self._folder / f"{token}.leader"
        argv = helper_argv("leader", "lead(*sys.argv[2:4])", str(path.parent), path.name, tree.HOLDER_WORD)
        try:
            with sockets.listen(path) as listener:
                env = {"PWD": "/", **helper_env()}  # terminado 0.18 starts nothing if it is empty.
                pty = PtyWithClients(argv, env, "/").ptyproc
                cleanup.callback(_close, pty)
                listener.settimeout(START_SECONDS)
                leader = cleanup.enter_context(listener.accept()[0])
        finally:
            path.unlink(missing_ok=True)
        leader.settimeout(START_SECONDS)
        exit_fd = exit_file.reserve(launch["exitFile"])
        try:
            child = LeaderChild(leader, pty.pid, launch)
            for fd in (child.slave, *child.pipes):
                cleanup.callback(os.close, fd)
            return HolderLoop(launch, child, exit_fd, (pty.fd, child.slave) if launch["tty"] else None), child
        except OSError:
            os.close(exit_fd)
            raise


def _close(pty: Any) -> None:
    """Reap the leader, which ends once its socket is closed, before ptyprocess would sleep and signal it."""
    pty.delayafterclose = 0
    pty.wait()
    pty.close()
