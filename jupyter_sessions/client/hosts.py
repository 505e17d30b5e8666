"""Reaching the host of a store on this machine, and starting the standalone host if there is none."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import threading
import time
from pathlib import Path

from ..store import standalone
from ..store.paths import StorePaths, socket_address
from .environment import for_commands
from .errors import HostUnreachable

START_SECONDS = 60  # Allows for a cold start from a network home, or the last host's slow shutdown.
MAX_STARTS = 3
MAX_HOST_LOG_BYTES = 1024 * 1024

# The shell ends at once, so the host is nobody's child: a kernel's shutdown does not take it along.
_DETACH = ["/bin/sh", "-c", '"$@" &', "sh"]

# Makes concurrent calls start one host. Keyed by pid too, since a fork may copy a held lock.
_starting: dict[tuple[int, StorePaths], threading.Lock] = {}


def try_connect(paths: StorePaths) -> socket.socket | None:
    return next(filter(None, (_try_socket(paths, path) for path in paths.sockets)), None)


def _try_socket(paths: StorePaths, path: Path) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        if path.lstat().st_uid != os.getuid():
            paths.prepare()  # Raises a better error if the folder is at fault.
            raise HostUnreachable(f"{path} belongs to another user. Remove it.")
        with socket_address(path) as address:
            connection.connect(address)
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError) and not isinstance(error, HostUnreachable):
            return None
        raise
    return connection


def connect(paths: StorePaths) -> socket.socket:
    if (connection := try_connect(paths)) is not None:
        return connection
    with _starting.setdefault((os.getpid(), paths), threading.Lock()):
        return _connect_or_start(paths)


def _connect_or_start(paths: StorePaths) -> socket.socket:
    """Connect, starting a host if there is none. If several programs do, the store's lock keeps one."""
    deadline, starts, started = time.monotonic() + START_SECONDS, 0, -1
    try:
        while (connection := try_connect(paths)) is None:
            if not (started >= 0 and _is_alive(started)) and not is_owned(paths):
                if starts == MAX_STARTS:
                    raise HostUnreachable(f"The standalone host did not start: {_last_log_line(paths)}")
                if started >= 0:
                    os.close(started)
                started = -1
                started, starts = _start_standalone(paths), starts + 1
            if time.monotonic() > deadline:
                raise HostUnreachable(f"The host of {paths.data}, pid {owner(paths)}, does not answer.")
            time.sleep(0.02)
    finally:
        if started >= 0:
            os.close(started)
    return connection


def is_owned(paths: StorePaths) -> bool:
    return any(map(_is_locked, paths.locks))


def _is_locked(path: Path) -> bool:
    from ..holder.exit_file import is_held  # Windows lacks its imports, and should be told to use WSL.

    return is_held(str(path))


def owner(paths: StorePaths) -> int | None:
    """The pid of the store's host."""
    for lock in filter(_is_locked, paths.locks):
        with contextlib.suppress(OSError, ValueError):
            return int(lock.read_text())
    return None


def suspended_owner(paths: StorePaths) -> int | None:
    """The host's pid if it is suspended, as by Ctrl-Z."""
    import psutil  # Slow to import, and needed only when a host is silent.

    with contextlib.suppress(psutil.Error):
        if (pid := owner(paths)) and psutil.Process(pid).status() == psutil.STATUS_STOPPED:
            return pid
    return None


def _start_standalone(paths: StorePaths) -> int:
    """Start the standalone host, and return a pipe that stays open for as long as it lives."""
    paths.prepare()
    log = os.open(paths.host_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    alive, held = os.pipe()
    try:
        if os.fstat(log).st_size > MAX_HOST_LOG_BYTES:
            os.ftruncate(log, 0)
        subprocess.run(
            [*_DETACH, *standalone.argv(paths)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=for_commands(standalone.env(), has_keyboard=True),
            pass_fds=[held],
            start_new_session=True,
            check=False,
        )
    finally:
        os.close(log)
        os.close(held)
    os.set_blocking(alive, False)
    return alive


def _is_alive(pipe: int) -> bool:
    try:
        return bool(os.read(pipe, 1))
    except BlockingIOError:
        return True


def _last_log_line(paths: StorePaths) -> str:
    log = paths.host_log
    lines = log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"]
    return f"{lines[-1]} (see {log})."
