"""Reaching the host of a store on this machine, and starting the standalone host if there is none."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time

from ..model.places import SOCKET_VARIABLE, Place, socket_address
from .environment import for_commands
from .errors import HostUnreachable

START_SECONDS = 60  # A cold start from a network home, or the last host's long goodbye.
MAX_STARTS = 3
MAX_HOST_LOG_BYTES = 1024 * 1024

# The shell ends at once, so the host is nobody's child: a kernel's shutdown does not take it along.
_DETACH = ["/bin/sh", "-c", '"$@" &', "sh"]


def try_connect(place: Place) -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        if place.socket.lstat().st_uid != os.getuid():
            place.prepare()  # It says what is wrong with the folder.
            raise HostUnreachable(f"{place.socket} belongs to another user. Remove it.")
        with socket_address(place.socket) as address:
            connection.connect(address)
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError) and not isinstance(error, HostUnreachable):
            return None
        raise
    return connection


def connect(place: Place) -> socket.socket:
    """Racing clients may each start a host. The store's lock lets one of them stay."""
    deadline, starts, started = time.monotonic() + START_SECONDS, 0, -1
    try:
        while (connection := try_connect(place)) is None:
            if not (started >= 0 and _is_alive(started)) and not is_owned(place):
                if starts == MAX_STARTS:
                    raise HostUnreachable(f"The standalone host did not start: {_last_words(place)}")
                if started >= 0:
                    os.close(started)
                started = -1
                started, starts = _start_standalone(place), starts + 1
            if time.monotonic() > deadline:
                raise HostUnreachable(
                    f"The host of {place.data} does not answer. Its pid is in {place.lock}."
                )
            time.sleep(0.02)
    finally:
        if started >= 0:
            os.close(started)
    return connection


def is_owned(place: Place) -> bool:
    import fcntl  # Windows has none, and should get as far as being told to use WSL.

    try:
        with place.lock.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        pass
    return False


def _start_standalone(place: Place) -> int:
    """A pipe that stays open for as long as that host lives."""
    place.prepare()
    # A host that carried a run's mark would be taken for a part of that run.
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in ("JUPYTER_SESSION_ID", SOCKET_VARIABLE)
    }
    host = [
        sys.executable,
        "-P",
        "-m",
        "jupyter_sessions.server.standalone",
        str(place.data),
        str(place.local),
    ]
    log = os.open(place.data / "host.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    alive, held = os.pipe()
    try:
        if os.fstat(log).st_size > MAX_HOST_LOG_BYTES:
            os.ftruncate(log, 0)
        subprocess.run(
            [*_DETACH, *host],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=for_commands(env, has_keyboard=True),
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


def _last_words(place: Place) -> str:
    log = place.data / "host.log"
    lines = log.read_text(errors="replace").strip().splitlines() or ["it gave no reason"]
    return f"{lines[-1]} (see {log})."
