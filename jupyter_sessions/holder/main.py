"""The holder: a small process that keeps one command alive, whatever happens to its host.

A host starts one *nursery*, which detaches and then forks a holder for each socket that it is handed.
The holders share the nursery's memory. The nursery ends with its host. Under the terminado backend
there is no nursery, and terminado starts each holder.

It runs as `python -I -S`, and imports everything at its start: an upgrade may replace these files.
"""

from __future__ import annotations

import contextlib
import errno
import fcntl
import gc
import os
import signal
import socket
import termios
from collections.abc import Callable

from . import channel, exit_file, spares, takeover
from .child import Child, describe
from .listener import Listener
from .loop import HolderLoop
from .stop import end_now

HOST_EXIT_SECONDS = 10  # How long a host may take to release its store after closing our socket.


def nursery(folder: str) -> None:
    """Fork a holder for each listening socket that the host sends on standard input."""
    if os.fork():
        os._exit(0)
    os.setsid()
    orders = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Holders that end are reaped by the kernel.
    gc.freeze()  # Otherwise the collector would touch, and so copy, every shared page.
    while True:
        try:
            _, fds, _, _ = socket.recv_fds(orders, 1, 1)
        except ConnectionResetError:  # The host died before it had read our last answer.
            fds = []
        if not fds:
            takeover.start_host(folder, HOST_EXIT_SECONDS)
            return
        with contextlib.suppress(OSError):
            orders.send(b"+")
        with contextlib.suppress(OSError):  # If the fork fails, the host sees the socket close.
            if os.fork() == 0:
                try:
                    orders.close()
                    _run_holder(fds[0], folder)
                finally:
                    os._exit(0)
        os.close(fds[0])


def _run_holder(listening: int | None, folder: str) -> None:
    os.setsid()
    while listening is not None:
        os.set_inheritable(listening, False)
        with socket.socket(fileno=listening) as server:
            is_alone = hold(server)
        if takeover.start_host(folder) or not (is_alone and _close_all()):
            return
        listening = spares.wait()


def _close_all() -> bool:
    """Close everything that the last command needed. True if we no longer have its terminal."""
    signal.set_wakeup_fd(-1)
    for fd in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2}:
        with contextlib.suppress(OSError):  # One of them was listdir's own.
            os.close(fd)
    os.chdir("/")
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError as error:
        return error.errno == errno.ENXIO
    return False


def hold(listening: socket.socket) -> bool:
    """Keep one command. True if it has left no process behind."""
    host, _ = listening.accept()  # The host connected before it handed the socket over.
    launch = channel.receive_first(host)
    if launch is None:
        return False
    listener = Listener(listening, launch["socket"])
    try:
        return _keep(launch, host, _new_terminal, listener)
    finally:
        listener.remove()
        listener.socket.close()


def in_terminal(folder: str, name: str) -> None:
    """Keep one command in the terminal that we were started in, for as long as the server lives."""
    os.chdir(folder)  # A socket's whole path may be too long to connect to.
    host = socket.socket(socket.AF_UNIX)
    host.connect(name)
    (master,) = socket.recv_fds(host, 1, 1)[1]
    os.set_inheritable(master, False)
    if launch := channel.receive_first(host):
        # Not 0 itself, which the child may replace with /dev/null before it has copied it to 1 and 2.
        _keep(launch, host, lambda: (master, os.dup(0)), None)


def for_a_task(launch: channel.Message, task: socket.socket) -> None:
    """Keep one command of a batch job, for the task that has just forked this process."""
    os.setsid()
    _keep(launch, task, _new_terminal, None)


def _new_terminal() -> tuple[int, int]:
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSCTTY, 0)
    return master, slave


def _keep(
    launch: channel.Message,
    host: socket.socket,
    open_terminal: Callable[[], tuple[int, int]],
    listener: Listener | None,
) -> bool:
    try:
        exit_fd = exit_file.reserve(launch["exitFile"])
        terminal = open_terminal() if launch["tty"] else None
        child = Child(launch, terminal[1] if terminal else None)
        loop = HolderLoop(launch, child, exit_fd, terminal, listener)
    except OSError as error:
        end_now(os.getpid())
        with contextlib.suppress(OSError):
            os.unlink(launch["exitFile"])
        host.sendall(channel.pack({"type": "failed", "reason": describe(error)}))
        return False
    loop.run(host)
    return child.alone
