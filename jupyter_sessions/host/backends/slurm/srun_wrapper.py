"""The program that stands between a holder and srun, so that Slurm is handled while no host runs.

srun takes SIGINT as a request for its status, and after SIGKILL it leaves the job running. So it gets a
terminal of its own, and the holder's signals become what the task should get. The task announces itself
with a mark, from which its timeout counts. The host reads how things stand from a notes file.

It runs as a script under `python -I -S`, with the standard library alone.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import math
import os
import re
import select
import signal
import stat
import subprocess
import sys
import termios
import time
import tty
from typing import Any

if __name__ == "__main__":  # As a script, it has nothing of ours on its path.
    sys.path.append(os.path.abspath(os.path.join(__file__, "../../../../..")))

from jupyter_sessions.host.backends.slurm.pace import shared_answer

CANCEL_SECONDS = 10  # How long srun gets to end once its job has been cancelled.
REPEAT_SECONDS = 0.5  # srun misses a signal that comes while it is submitting.
ASK_SECONDS = 10  # A busy controller keeps its callers waiting.

# $1 is the folder, $2 the kind of input, $3 the stream for the mark, and $4 whether to warn of lost
# output. With --chdir, Slurm would run the task in /tmp if the node lacked the folder.
_TASK = r"""
[ "$2" != data ] || stty -echo 2>/dev/null
[ "${SLURM_PROCID:-0}" != 0 ] ||
  printf '\033]7771;%s;%s;%s\007\n' "$SLURM_JOB_ID" "$SLURM_STEP_ID" "$SLURMD_NODENAME" >&"$3"
[ "$4" = quiet ] || [ "${SLURM_STEP_NUM_TASKS:-1}" = 1 ] ||
  echo "jupyter-sessions: Slurm shows only the first of these $SLURM_STEP_NUM_TASKS tasks." \
    "To see all, give the target --ntasks, or use --no-tty."
cd -- "$1" || exit
[ "$2" != none ] || exec </dev/null
shift 4
exec "$@"
"""
_MARK = re.compile(rb"\x1b\]7771;(\d+);(\d+);([\w.-]*)\x07")
_LABEL = re.compile(rb"^ *0: $")
_PROGRESS = re.compile(rb"srun: job (\d+) (?:queued and waiting for|has been allocated) resources")
_REVOKED = re.compile(rb"srun: (?:Force Terminated|Job step aborted|Job allocation \d+ has been revoked)")
_NEVER_RAN = re.compile(rb"srun: (?:error: Unable to allocate resources|Job allocation \d+ has been revoked)")
_TASK_FAILED = re.compile(rb"srun: error: \S+: tasks? [\d,-]+: (?!Killed|Terminated)")
# What the node says as it ends a step, or srun before that if a task has failed and it ends the others.
_VERDICT = re.compile(
    rb"\*\*\* STEP (?P<cancelled>[\d.]+) ON \S+ CANCELLED AT (?P<why>[^*\n]*)\*\*\*"
    rb"|: Terminating (?:StepId=|job step )(?P<failed>[\d.]+)\s"
)
_VERDICT_BYTES = 256
EPILOG_SECONDS = 0.2  # Most epilogs are over by then, so one query is enough.
_END_REASONS = {
    **dict.fromkeys(["TIMEOUT", "DEADLINE"], "timeout"),
    **dict.fromkeys(["CANCELLED", "PREEMPTED"], "stopped"),
    **dict.fromkeys(["NODE_FAIL", "BOOT_FAIL"], "lost"),
}
_OFLAG, _LFLAG = 1, 3
_TERMINAL = 1  # Standard input may be /dev/null, but Ctrl-C is still typed here.


def tool_env(env: dict[str, str], cluster: str | None) -> dict[str, str]:
    """The environment for Slurm's tools: the job's cluster, and no default filters that could hide it."""
    dropped = ("SQUEUE_", "SCANCEL_", "SINFO_", "SLURM_CLUSTERS")
    kept = {name: value for name, value in env.items() if not name.startswith(dropped)}
    return {**kept, "SLURM_CLUSTERS": cluster} if cluster else kept


def rows(output: bytes) -> list[str]:
    """Split a Slurm tool's output into rows, without the heading that it prints for a named cluster."""
    lines = (line.strip() for line in output.decode(errors="replace").splitlines())
    return [line for line in lines if line and not line.startswith("CLUSTER: ")]


class SrunWrapper:
    def __init__(self, order: dict[str, Any], argv: list[str]) -> None:
        self._order = order
        self._notes: dict[str, Any] = {}
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        self._times_out = self._cancels = self._kills = math.inf
        self._typed = bytearray()
        self._keyboard_is_open, self._was_revoked = True, False
        self._failure_is_explained = False
        self._verdict: str | None = None
        self._tails: dict[int, bytes] = {}
        self._helpers: list[subprocess.Popen[bytes]] = []
        self._master: int | None
        self._master, slave = self._open_terminal() if order["tty"] else (None, None)
        self._errors, to_errors = os.pipe()
        # What each stream has of an unfinished line. The task's own stream is passed on as it comes.
        self._lines = {fd: b"" for fd in (self._errors, self._master) if fd is not None}
        self._sources = list(self._lines)
        # select calls a pipe readable at its writing end once its reader has gone. srun ignores that.
        self._pipes = [fd for fd in (1, 2) if stat.S_ISFIFO(os.fstat(fd).st_mode)]
        self._note()
        kind = "none" if not order["stdin"] else "keys" if order["echo"] else "data"
        task = ["/bin/sh", "-c", _TASK, "jupyter-sessions", order["cwd"], kind]
        task += ["1" if order["tty"] else "2", "warn" if order["losesTasks"] else "quiet"]
        self._srun = subprocess.Popen(
            [*order["srun"], *task, *argv],
            stdin=slave,
            stdout=slave,
            stderr=to_errors,
            env={name: value for name, value in os.environ.items() if name not in order["unset"]},
            start_new_session=True,
        )
        os.close(to_errors)

    def run(self) -> int:
        while self._srun.poll() is None:
            self._wait()
            self._do_what_is_due()
        while ready := select.select(self._sources, [], [], 0)[0]:
            self._read(ready[0])
        for rest in self._lines.values():
            self._show(rest, 2)
        self._settle()
        code = self._srun.returncode
        return code if code >= 0 else 128 - code

    def _open_terminal(self) -> tuple[int, int]:
        """Open srun's terminal in raw mode: only the task's own terminal may echo or translate."""
        master, slave = os.openpty()
        os.set_blocking(master, False)
        for fd in (slave, _TERMINAL):
            tty.setraw(fd, termios.TCSANOW)
            modes = termios.tcgetattr(fd)
            modes[_OFLAG] &= ~termios.ONLCR  # srun turns OPOST back on.
            modes[_LFLAG] |= termios.ISIG if fd == _TERMINAL else 0  # Lets Ctrl-C cancel a queued job.
            termios.tcsetattr(fd, termios.TCSANOW, modes)
        _copy_size(master)
        return master, slave

    def _wait(self) -> None:
        takes_keys = self._master is not None and "step" in self._notes and self._keyboard_is_open
        readers = [self._signals, *self._sources, *([_TERMINAL] if takes_keys and not self._typed else [])]
        readers += self._pipes if "step" in self._notes else []
        writers = [self._master] if self._typed and self._master is not None else []
        due = min(self._times_out, self._cancels, self._kills) - time.monotonic()
        readable, writable, _ = select.select(readers, writers, [], max(0, min(due, 3600)))
        # Signals come last, since the mark decides what one does.
        for fd in sorted(readable, key=lambda fd: fd == self._signals):
            if fd == self._signals:
                for number in os.read(fd, 256):
                    self._on_signal(number)
            elif fd in self._pipes:
                self._pipes.remove(fd)
                self._interrupt_and_cancel(str(signal.SIGPIPE.value))
            elif fd == _TERMINAL:
                self._typed += (keys := _read(fd))
                self._keyboard_is_open = bool(keys)
            else:
                self._read(fd)
        for fd in writable:
            with contextlib.suppress(BlockingIOError):
                del self._typed[: os.write(fd, self._typed)]

    def _read(self, fd: int) -> None:
        data = whole = _read(fd)
        out = 2 if fd == self._errors else 1
        if not data:
            self._sources.remove(fd)
        while fd in self._lines and b"\n" in data:
            line, _, data = data.partition(b"\n")
            line, self._lines[fd] = self._lines[fd] + line, b""
            if mark := _MARK.search(line):
                del self._lines[fd]
                self._show(_LABEL.sub(b"", line[: mark.start()]), out)  # Another task's unfinished line.
                self._on_start(*(part.decode() for part in mark.groups()))
            elif progress := _PROGRESS.match(line):
                self._note(job=progress[1].decode())
            else:
                self._was_revoked |= fd == self._errors and bool(_REVOKED.search(line))
                self._failure_is_explained |= fd == self._errors and bool(_NEVER_RAN.search(line))
                self._show(line.rstrip(b"\r") + (b"\n" if self._master is None else b"\r\n"), out)
        if fd in self._lines:
            self._lines[fd] += data
        else:
            self._show(data, out)
        if "step" in self._notes and self._verdict is None:
            self._find_verdict(fd, whole)

    def _find_verdict(self, fd: int, data: bytes) -> None:
        """Look in the output for Slurm's message about why it ended our step, ignoring other steps."""
        heard = self._tails.get(fd, b"") + data
        self._tails[fd] = heard[-_VERDICT_BYTES:]
        if b"srun: error: " in heard and _TASK_FAILED.search(heard):
            self._failure_is_explained = True
        if b"*** STEP " not in heard and b": Terminating " not in heard:  # Far quicker in a flood.
            return
        step = f"{self._notes['job']}.{self._notes['step']}".encode()
        for said in _VERDICT.finditer(heard):
            if said["failed"] == step:
                self._verdict = "FAILED"
            elif said["cancelled"] == step:
                why = said["why"]
                self._verdict = (
                    "TIMEOUT" if b"TIME LIMIT" in why else "NODE_FAIL" if b"NODE FAIL" in why else "CANCELLED"
                )
            if self._verdict is not None:
                return

    def _show(self, data: bytes, fd: int) -> None:
        with contextlib.suppress(OSError):  # With the holder gone, there is still a job to cancel.
            while data:
                data = data[os.write(fd, data) :]

    def _on_start(self, job: str, step: str, node: str) -> None:
        self._note(job=job, step=step, node=node)
        if self._order["timeout"] is not None:
            self._times_out = time.monotonic() + self._order["timeout"]
        if self._master is not None:
            with contextlib.suppress(termios.error):
                tty.setraw(_TERMINAL, termios.TCSANOW)
            self._on_signal(signal.SIGWINCH)  # It may have been resized in the queue.

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGWINCH and self._master is not None:
            _copy_size(self._master)
            self._srun.send_signal(number)
        elif number == signal.SIGINT:
            self._interrupt("INT")
        elif number == signal.SIGHUP:
            self._interrupt_and_cancel("HUP")
        elif number == signal.SIGTERM:
            self._cancel()

    def _interrupt_and_cancel(self, name: str) -> None:
        """Signal the task, and cancel the job if it outlasts the grace."""
        self._interrupt(name)
        self._cancels = min(self._cancels, time.monotonic() + self._order["grace"])

    def _interrupt(self, name: str) -> None:
        if "step" not in self._notes:
            self._note(reason="stopped")
            self._cancel()
        elif name == "INT" and self._master is not None:
            self._typed[:] = b"\x03"
        else:
            self._scancel(f"--signal={name}", f"{self._notes['job']}.{self._notes['step']}")

    def _do_what_is_due(self) -> None:
        now = time.monotonic()
        if now >= self._times_out:
            self._times_out, self._cancels = math.inf, min(self._cancels, now + self._order["grace"])
            self._note(reason="timeout")
            self._interrupt("HUP" if self._order["interactive"] else "INT")
        if now >= self._cancels:
            self._cancel()
        if now >= self._kills:
            self._srun.kill()

    def _cancel(self) -> None:
        now = time.monotonic()
        self._times_out, self._cancels = math.inf, now + REPEAT_SECONDS
        self._kills = min(self._kills, now + CANCEL_SECONDS)
        self._srun.terminate()  # It kills the task, or withdraws the request, even if we know no id yet.

    def _settle(self) -> None:
        owns_job = self._order["ownsJob"]
        if self._kills == math.inf:
            state = self._last_state() if owns_job and not self._srun_showed_the_end() else ""
            reason = _END_REASONS.get(state) or _END_REASONS.get(self._verdict or "")
            if reason := reason or ("stopped" if self._was_revoked else None):
                self._note(reason=self._notes.get("reason", reason))
        if owns_job and "job" in self._notes and self._ask("scancel", "--quiet", self._notes["job"]) == []:
            self._note(released=True)  # srun does not say whether it could give the allocation back.
        for helper in self._helpers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                helper.wait(ASK_SECONDS)

    def _srun_showed_the_end(self) -> bool:
        """Whether srun's output settled how the task ended, so that squeue need not be asked.

        An exit code of 0 is not enough, since a task that Slurm ended may exit with 0.
        """
        if "step" not in self._notes:
            return self._failure_is_explained
        by_itself = self._srun.returncode == 0 or self._failure_is_explained
        return self._verdict is not None or (by_itself and not self._was_revoked)

    def _last_state(self) -> str:
        """Ask squeue how the job ended, retrying while its epilog runs."""
        question = ("--noheader", "--all", "--states=all", f"--user={os.getuid()}", "--format=%A|%T|%k")
        tag, state = self._order["tag"], ""
        time.sleep(EPILOG_SECONDS)
        for _ in range(4 if self._was_revoked else 2):
            answer = shared_answer(self._order["answers"], lambda: self._ask("squeue", *question) or [])
            for job, found, comment in (row.split("|", 2) for row in answer if row.count("|") >= 2):
                if tag in comment:
                    self._note(job=job)
                    state = found
            if state != "COMPLETING":
                break
        return state

    def _scancel(self, *args: str) -> None:
        with contextlib.suppress(OSError):
            self._helpers.append(self._start_tool("scancel", "--quiet", *args))

    def _ask(self, *argv: str) -> list[str] | None:
        """Run a Slurm tool and return its rows, or None if it failed."""
        with contextlib.suppress(OSError), self._start_tool(*argv) as tool:
            try:
                output = tool.communicate(timeout=ASK_SECONDS)[0]
                return None if tool.returncode else rows(output)
            except subprocess.TimeoutExpired:
                tool.kill()
        return None

    def _start_tool(self, *argv: str) -> subprocess.Popen[bytes]:
        if not self._order["knowsCluster"]:
            raise OSError("In the other clusters, the job's id is another job's")
        return subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=tool_env(dict(os.environ), self._order["cluster"]),
            start_new_session=True,
        )

    def _note(self, **news: Any) -> None:
        self._notes.update(news)
        with contextlib.suppress(OSError):
            fd = os.open(self._order["notes"], os.O_WRONLY | os.O_CREAT, 0o600)
            try:
                os.write(fd, json.dumps(self._notes).ljust(512).encode())  # In place: the disk may fill up.
            finally:
                os.close(fd)


def _read(fd: int) -> bytes:
    try:
        return os.read(fd, 65536)
    except OSError:
        return b""


def _copy_size(terminal: int) -> None:
    with contextlib.suppress(OSError):
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, fcntl.ioctl(_TERMINAL, termios.TIOCGWINSZ, bytes(8)))


if __name__ == "__main__":
    sys.exit(SrunWrapper(json.loads(sys.argv[1]), sys.argv[2:]).run())
