"""Finding a holder to which there is no connection. A live holder is never killed for being unreachable.

Its socket may have been deleted, or be in a temporary folder that this process cannot see. These functions do
blocking I/O.
"""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

from ...holder import exit_file, tree
from ...holder.stop import Stop, end_now
from ...wire.errors import SessionError
from ...wire.states import Exit, Mode
from . import sockets
from .base import Handle, Launch

PAUSES = (0, 0.01, 0.05, 0.2)  # Give a holder time to recreate its socket.

REBOOTED = "The machine restarted while it ran. Run it again."
DELETED = "Its files were deleted while it ran. See what it has done before you run it again."
HOLDER_KILLED = (
    "The process that held it was killed, as by a logout or a lack of memory, so it was ended. Run it again."
)


def exit_path(handle: Handle, launch: Launch) -> Path:
    return launch.folder / f"{handle['token']}.exit"


def find_holder(handle: Handle, launch: Launch, address: Path) -> socket.socket | Exit | None:
    """Return a connection to the run's holder, or the run's exit, or None if the holder is unreachable."""
    for pause in PAUSES:
        time.sleep(pause)
        # An exit comes first: a holder that has reported one may still be listening for a moment.
        if exit := _reported_exit(handle, launch):
            address.unlink(missing_ok=True)
            return exit
        if connection := _connect(address):
            return connection
        if holder := _holder(handle, launch):
            if connection := _connect(Path(f"/proc/{holder.pid}/root{address}")):
                return connection
            tree.send(holder, tree.LISTEN_AGAIN)
        elif not exit_file.is_held(str(exit_path(handle, launch))):  # It may be in another container.
            address.unlink(missing_ok=True)  # A stale socket would count as a job for ever.
            return exit_without_holder(handle, launch)
    return None


def exit_without_holder(handle: Handle, launch: Launch) -> Exit:
    """Work out how a run ended, once its holder is known to be gone."""
    return _reported_exit(handle, launch) or _end_what_is_left(handle, launch)


def stop_by_signals(handle: Handle, launch: Launch, grace: float | None) -> bool:
    """Stop a job as its holder would. False if this process cannot see it, or something outlasts SIGKILL."""
    if (holder := _holder(handle, launch)) is None:
        return _reported_exit(handle, launch) is not None
    ending = Stop(lambda: tree.members(holder.pid, launch.run_id, handle.get("pid")), grace or 0)
    if grace is None:
        ending.kill()
    else:
        for entry in tree.members(holder.pid):
            tree.send(entry, signal.SIGHUP if launch.request.mode is Mode.INTERACTIVE else signal.SIGINT)
    return ending.finish(lambda: _command(handle) is None)


def _connect(address: Path) -> socket.socket | None:
    try:
        return sockets.connect(address)
    except (OSError, SessionError):
        return None


def _reported_exit(handle: Handle, launch: Launch) -> Exit | None:
    try:
        return Exit.from_wire(exit_file.read(str(exit_path(handle, launch))) or {})
    except (KeyError, ValueError, TypeError):
        return None


def _command(handle: Handle) -> tree.Entry | None:
    return tree.find(handle["pid"], handle["started"]) if handle.get("started") else None


def _holder(handle: Handle, launch: Launch) -> tree.Entry | None:
    if handle["bootId"] != tree.boot_id():
        return None
    return tree.holder_of(_command(handle), f"{launch.run_id}/{exit_path(handle, launch).name}")


def _end_what_is_left(handle: Handle, launch: Launch) -> Exit:
    """Kill what is left of a job whose holder is gone, since its output and exit can no longer be read."""
    if handle["bootId"] != tree.boot_id():
        return Exit.lost(REBOOTED, _last_sign_of_life(launch))
    if command := _command(handle):  # It may have cleared the run's id from its environment.
        end_now(command.pid, launch.run_id)
        tree.send(command, signal.SIGKILL)
    end_now(None, launch.run_id)
    cause = HOLDER_KILLED if exit_path(handle, launch).exists() else DELETED
    return Exit.lost(cause, _last_sign_of_life(launch))


def _last_sign_of_life(launch: Launch) -> int | None:
    with contextlib.suppress(OSError, ValueError), os.scandir(launch.folder) as files:
        return int(
            1000 * max(file.stat().st_mtime for file in files if file.name.endswith((".log", ".exit")))
        )
    return None
