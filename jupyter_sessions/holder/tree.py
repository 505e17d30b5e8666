"""Finding and signalling a run's processes. A process is known by its pid and its start time.

Linux is read through /proc; elsewhere `ps` is asked. Holders import this: standard library alone.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from typing import NamedTuple

from ..wire.variables import RUN_VARIABLE

# On a holder's command line. A holder and its job are never part of another run's tree, even when
# that run started their host.
HOLDER_WORD = "jupyter-sessions-holder"
LISTEN_AGAIN = signal.SIGURG  # Asks a holder to recreate its socket. Other processes ignore it.

HAS_PROC = os.path.exists("/proc/self/stat")


class Entry(NamedTuple):
    pid: int
    parent: int
    foreground: int  # The foreground group of its terminal.
    started: str


def read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _ps(columns: str, *options: str) -> list[str]:
    """Run `ps` and return its rows, without the row for `ps` itself, which would look like a child."""
    env = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC0"}  # A fixed zone keeps start times stable.
    # One -o for each: FreeBSD takes all that follows an "=" for the heading.
    argv = ["ps", *options, *(word for name in columns.split() for word in ("-o", f"{name}="))]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=env) as ps:
        rows = ps.communicate()[0].decode(errors="replace").splitlines()
    return [row for row in rows if row.split(None, 1)[:1] != [str(ps.pid)]]


def _ps_entries(*options: str) -> list[Entry]:
    rows = (row.split(None, 4) for row in _ps("pid ppid tpgid stat lstart", *options))
    return [Entry(int(r[0]), int(r[1]), int(r[2]), r[4].strip()) for r in rows if not r[3].startswith("Z")]


def look_up(pid: int) -> Entry | None:
    """Look a process up by pid. None if it has ended."""
    if not HAS_PROC:
        return next(iter(_ps_entries("-p", str(pid))), None)
    fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    # A process whose first thread has ended shows as a zombie while its other threads run.
    if not fields or (fields[0] in (b"Z", b"X") and int(fields[17]) <= 1):
        return None
    return Entry(pid, int(fields[1]), int(fields[5]), fields[19].decode())


def find(pid: int, started: str) -> Entry | None:
    """Look up the process with this pid and start time. None if it has ended, even if the pid is in use."""
    now = look_up(pid)
    return now if now and now.started == started else None


def is_alive(pid: int, started: str) -> bool:
    return find(pid, started) is not None


def is_busy(pid: int) -> bool:
    """Whether it is running, or waits for the CPU or the disk. Only Linux tells."""
    return read(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] in (b"R", b"D")


def program_of(pid: int) -> str:
    """The name of the process's program, or "" if it has ended."""
    if HAS_PROC:
        return read(f"/proc/{pid}/comm").decode(errors="replace").strip()
    rows = _ps("pid comm", "-p", str(pid))
    return os.path.basename(rows[0].split(None, 1)[-1]).lstrip("-") if rows else ""


def _everything() -> list[Entry]:
    if not HAS_PROC:
        return _ps_entries("-ax")
    return [entry for name in os.listdir("/proc") if name.isdigit() and (entry := look_up(int(name)))]


def _is_holder(pid: int) -> bool:
    if HAS_PROC:
        return read(f"/proc/{pid}/cmdline").endswith(f"\0{HOLDER_WORD}\0".encode())
    return any(line.endswith(f" {HOLDER_WORD}") for line in _ps("pid command", "-ww", "-p", str(pid)))


def holder_of(command: Entry | None, exit_file: str) -> Entry | None:
    """Find the holder that has `exit_file` open. Without /proc, check only the command's parent."""
    parent = look_up(command.parent) if command else None
    if not HAS_PROC:
        return parent if parent and _is_holder(parent.pid) else None
    for entry in [parent] if parent else _everything():
        if _is_holder(entry.pid) and any(exit_file in path for path in open_files(entry.pid)):
            return entry
    return None


def open_files(pid: int) -> list[str]:
    paths = []
    with contextlib.suppress(OSError):
        for fd in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):
                paths.append(os.readlink(f"/proc/{pid}/fd/{fd}"))
    return paths


def _marked(run_id: str, entries: list[Entry]) -> set[int]:
    mark = f"{RUN_VARIABLE}={run_id}"
    if HAS_PROC:
        return {e.pid for e in entries if mark.encode() in read(f"/proc/{e.pid}/environ").split(b"\0")}
    rows = (row.split() for row in _ps("pid command", "axeww"))
    return {int(words[0]) for words in rows if mark in words and words[0].isdigit()}


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _in_session(leader: int, root: int, entries: list[Entry]) -> list[Entry]:
    """The processes in the session of `leader`, which is `root` or its child.

    Empty if an unrelated process has reused that pid.
    """
    if any(e.pid == leader and root not in (e.pid, e.parent) for e in entries):
        return []
    return [e for e in entries if e.pid not in (root, os.getpid()) and _session_of(e.pid) == leader]


def members(root: int | None, run_id: str | None = None, command: int | None = None) -> list[Entry]:
    """The processes below `root`, and with `run_id`, its orphans and those below them.

    An orphan carries the run's mark. macOS hides that for its own programs, so one that is still in the
    session of `root`, or of its child `command`, counts too.
    """
    entries = _everything()
    children: dict[int | None, list[Entry]] = {}
    for entry in entries:
        children.setdefault(entry.parent, []).append(entry)
    waiting = list(children.get(root, []))
    if run_id is not None:
        marked = _marked(run_id, entries) - {root, os.getpid()}
        # During a restart, the shell that is to follow carries the same mark under its own holder.
        waiting += [
            e for e in entries if e.pid in marked and e.parent not in marked and not _is_holder(e.parent)
        ]
        if root is not None:
            waiting += [e for leader in {root, command or root} for e in _in_session(leader, root, entries)]
    found: dict[int, Entry] = {}
    while waiting:
        entry = waiting.pop()
        if entry.pid not in found and not _is_holder(entry.pid):
            found[entry.pid] = entry
            waiting += children.get(entry.pid, [])
    return list(found.values())


def send(entry: Entry, *numbers: int) -> None:
    """Signal a process, unless its pid has been reused."""
    try:
        pinned = os.pidfd_open(entry.pid) if HAS_PROC else None
    except (OSError, AttributeError):  # An old kernel, or a sandbox that forbids the call.
        pinned = None
    with contextlib.suppress(OSError):
        for number in numbers if is_alive(entry.pid, entry.started) else ():
            if pinned is None:
                os.kill(entry.pid, number)
            else:
                signal.pidfd_send_signal(pinned, number)
    if pinned is not None:
        os.close(pinned)


def boot_id() -> str:
    if HAS_PROC:
        return read("/proc/sys/kernel/random/boot_id").decode().strip()
    first = look_up(1)
    return first.started if first else ""
