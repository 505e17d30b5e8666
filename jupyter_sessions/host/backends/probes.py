"""Inspect a process tree from outside. All of these block."""

from __future__ import annotations

import contextlib
import fcntl
import os
import sys
import termios
import time

import psutil

from ...holder import tree
from . import shells
from .base import Prompt, Usage

CAN_SEE_READERS = sys.platform == "linux"
IDLE_SECONDS = 0.3


def foreground_job(shell: tree.Entry) -> int | None:
    """The process group of what that shell is running, if anything."""
    if shell.foreground not in (shell.pid, -1, 0):
        return shell.foreground
    program = tree.program_of(shell.pid)  # After `exec train`, the job has the shell's own pid.
    return shell.pid if program and not shells.is_shell(program) else None


def usage(root: int) -> Usage:
    cpu, memory = 0.0, 0
    with contextlib.suppress(psutil.Error):
        times = psutil.Process(root).cpu_times()  # The orphans that it has reaped.
        cpu = times.children_user + times.children_system
    for entry in tree.members(root):
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(entry.pid)
            times = process.cpu_times()
            cpu += times.user + times.system + times.children_user + times.children_system
            memory += _own_memory(process)
    return Usage(round(cpu, 2), memory)


def _own_memory(process: psutil.Process) -> int:
    """A process's memory, with shared pages divided among their users where the system reports that."""
    with contextlib.suppress(psutil.AccessDenied, AttributeError):
        return int(process.memory_full_info().pss)
    return int(process.memory_info().rss)


def ports(root: int) -> set[int]:
    found: set[int] = set()
    method = "net_connections" if psutil.version_info >= (6,) else "connections"  # Colab has psutil 5.
    for entry in tree.members(root):
        with contextlib.suppress(psutil.Error):
            sockets = getattr(psutil.Process(entry.pid), method)("tcp")
            found |= {each.laddr.port for each in sockets if each.laddr and each.status == psutil.CONN_LISTEN}
    return found


def prompt(terminal: str) -> Prompt | None:
    try:
        fd = os.open(terminal, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except OSError:
        return None
    try:
        modes = termios.tcgetattr(fd)[3]
        line_mode, echo = bool(modes & termios.ICANON), bool(modes & termios.ECHO)
        return Prompt(_is_being_read(fd), line_mode, echo, any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4))))
    except (OSError, termios.error):
        return None
    finally:
        os.close(fd)


def is_idle(root: int, terminal: str) -> bool:
    """Whether the tree has read every key, uses no CPU, and has no terminal of its own, as sudo has."""
    try:
        with open(terminal, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NOCTTY)) as file:
            if any(fcntl.ioctl(file, termios.FIONREAD, bytes(4))):
                return False
        if any(psutil.Process(each.pid).terminal() not in (terminal, None) for each in tree.members(root)):
            return False
    except (OSError, psutil.Error):
        return False
    before = usage(root).cpu_seconds
    time.sleep(IDLE_SECONDS)
    return usage(root).cpu_seconds - before < 0.015


def _is_being_read(fd: int) -> bool | None:
    if not CAN_SEE_READERS:
        return None
    try:
        os.read(fd, 0)  # It takes no input, but needs the lock that a blocked reader holds.
    except BlockingIOError:
        return not any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))  # Or it has yet to wake for its input.
    return False
