"""Starting the command, and reaping it. This runs in a holder, never in a host.

That small process leads the terminal's session, with the command as the foreground group. If the
command led it, its exit would hang up a `tee` that is still writing its last lines.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import resource
import signal
import struct
import subprocess
import sys
import termios

from . import spawn
from .channel import Message

_PR_SET_CHILD_SUBREAPER = 36
_TIOCSIG = 0x40045436  # Python does not name it.
_IUTF8 = 0x4000  # Erase takes back a whole character. Python names it from 3.13.
_RSS_BYTES = 1 if sys.platform == "darwin" else 1024
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

_TERMINAL_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTTIN, signal.SIGTTOU, signal.SIGTSTP)
# An ignored signal stays ignored across exec, and Python itself ignores SIGPIPE and SIGXFSZ.
_TO_RESET = {
    *_TERMINAL_SIGNALS,
    *(n for n in signal.valid_signals() if signal.getsignal(n) is signal.SIG_IGN),
}


def set_size(terminal: int, cols: int, rows: int) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def interrupt_foreground(master: int) -> bool:
    """Send SIGINT as a typed Ctrl-C does, which reaches even sudo. False if that is not possible."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.ioctl(master, _TIOCSIG, signal.SIGINT)
            return True
    return False


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    # The text of an encoding error would quote the environment.
    return "the command or its environment is not valid text" if isinstance(error, ValueError) else str(error)


class Child:
    """A running command, as its holder loop sees it."""

    def __init__(self, launch: Message, terminal: int | None) -> None:
        """Start the command on `terminal`, which is our controlling one, or on pipes. Raises OSError."""
        self.root = os.getpid()  # The ancestor of all the command's processes.
        self.adopts_orphans = _prctl is not None and _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
        self.ended = False
        self.alone = False  # No descendant is left.
        self.status = 0  # From waitpid, once it has ended.
        self.used: Message | None = None  # CPU time and peak memory, of the processes that have been reaped.
        for number in _TERMINAL_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        self.wake_fd, wake = os.pipe()  # Readable when `reap` has news.
        os.set_blocking(self.wake_fd, False)
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # The host may have inherited a blocked SIGCHLD.

        self.pipes: list[int] = []  # With no terminal: stdout, stderr and, if it is open, stdin.
        streams = self._streams(launch, terminal)
        try:
            self.pid = spawn.spawn(launch, terminal, streams, _TO_RESET) or _fork(launch, terminal, streams)
        except (ValueError, subprocess.SubprocessError) as error:
            raise OSError(describe(error)) from None
        finally:
            for fd in set(streams) - {terminal}:
                os.close(fd)

    def _streams(self, launch: Message, terminal: int | None) -> list[int]:
        if terminal is not None:
            set_size(terminal, launch["cols"], launch["rows"])
            modes = termios.tcgetattr(terminal)
            modes[0] |= _IUTF8
            if not launch["echo"]:
                modes[3] &= ~termios.ECHO
            termios.tcsetattr(terminal, termios.TCSANOW, modes)
            return [terminal if launch["stdin"] else os.open(os.devnull, os.O_RDONLY), terminal, terminal]
        (stdout, to_stdout), (stderr, to_stderr) = os.pipe(), os.pipe()
        self.pipes += [stdout, stderr]
        if launch["inputFile"]:
            return [os.open(launch["inputFile"], os.O_RDONLY), to_stdout, to_stderr]
        if not launch["stdin"]:
            return [os.open(os.devnull, os.O_RDONLY), to_stdout, to_stderr]
        stdin, to_stdin = os.pipe()
        self.pipes.append(to_stdin)
        return [stdin, to_stdout, to_stderr]

    def _add(self, usage: resource.struct_rusage) -> None:
        used = self.used or {"cpuSeconds": 0, "peakMemoryBytes": 0}
        self.used = {
            "cpuSeconds": round(used["cpuSeconds"] + usage.ru_utime + usage.ru_stime, 4),
            "peakMemoryBytes": max(used["peakMemoryBytes"], usage.ru_maxrss * _RSS_BYTES),
        }

    def reap(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.wake_fd, 4096)
        try:
            while (found := os.wait4(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status, usage = found
                if not os.WIFSTOPPED(status):
                    self._add(usage)
                if pid != self.pid or self.ended:
                    continue
                if not os.WIFSTOPPED(status):
                    self.ended, self.status = True, status
                elif os.WSTOPSIG(status) == signal.SIGTSTP:
                    with contextlib.suppress(OSError):  # After Ctrl-Z there is no shell to type `fg` in.
                        os.killpg(pid, signal.SIGCONT)
        except ChildProcessError:
            self.alone = self.adopts_orphans


def _fork(launch: Message, terminal: int | None, streams: list[int]) -> int:
    def prepare() -> None:
        if terminal is not None:
            os.tcsetpgrp(terminal, os.getpid())
        for number in _TO_RESET:
            signal.signal(number, signal.SIG_DFL)
        _set_limits(launch["limits"] or {})

    process = subprocess.Popen(
        launch["argv"],
        stdin=streams[0],
        stdout=streams[1],
        stderr=streams[2],
        cwd=launch["cwd"],
        env=launch["env"],
        start_new_session=terminal is None,
        process_group=None if terminal is None else 0,
        preexec_fn=prepare,
    )
    process.returncode = 0  # Or Popen might reap it, and take its status from us.
    return process.pid


def _set_limits(limits: Message) -> None:
    """Apply the caller's limits as far as allowed: only root can raise a hard limit or a priority."""
    if "umask" in limits:
        os.umask(int(limits["umask"]))
    if "nice" in limits:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, int(limits["nice"]))
    for kind, (soft, hard) in spawn.resource_limits(limits).items():
        ceiling = resource.getrlimit(kind)[1]
        for attempt in [(soft, hard), (soft, ceiling), (ceiling, ceiling)]:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, attempt)
                break
