"""What about this machine would end sessions, though they outlive the server's own process."""

from __future__ import annotations

import os
import pwd
import re
import shlex
import subprocess
import sys
from pathlib import Path

from ...store.paths import slurm_job

ASK_SECONDS = 3

_CONTAINER_FILES = (".dockerenv", "run/.containerenv", "run/systemd/container")
_CONTAINER_VARIABLES = ("KUBERNETES_SERVICE_HOST", "container")
_CONTAINER_GROUPS = ("/docker", "/kubepods", "/libpod", "/lxc")


def warnings(root: Path = Path("/")) -> list[str]:
    """List what would end sessions on this machine. System files are read under `root`."""
    groups = [line.split(":", 2)[-1] for line in _lines(root / "proc/self/cgroup")]
    found = []
    if (
        any((root / name).exists() for name in _CONTAINER_FILES)
        or any(name in os.environ for name in _CONTAINER_VARIABLES)
        or any(word in group for group in groups for word in _CONTAINER_GROUPS)
    ):
        found.append(
            "This is a container. Stopping it ends every session in it, and with Jupyter as its main "
            "process, so does stopping Jupyter. Only a job on an ssh target outlives it."
        )
    elif unit := _unit_that_kills(groups):
        found.append(
            f"This runs in the systemd unit {unit}. Stopping or restarting that ends every session "
            "started from it, unless the unit has KillMode=process."
        )
    found += logout_warnings("self", root)
    if sys.platform == "darwin":
        found.append(
            "macOS hides the environment of its own programs. A stop misses one of them "
            "that has left both its parent and its session, as a daemon does."
        )
    if job := slurm_job():
        found.append(f"This runs in Slurm job {job}. It has its own sessions and queues, which end with it.")
    if "JUPYTERHUB_SERVICE_PREFIX" in os.environ:
        found.append(
            "This is a JupyterHub server. A running job keeps it from being culled as idle, but a ready "
            "service or an idle shell does not, and nothing holds off a maximum age. Where the Hub stops "
            "a container or a systemd unit, the sessions end with the server."
        )
    return found


def logout_warnings(pid: int | str, root: Path = Path("/")) -> list[str]:
    """Warn if logind will kill that process and its children when its login ends."""
    if not any(re.search(r"/session-\w+\.scope$", line) for line in _lines(root / f"proc/{pid}/cgroup")):
        return []
    # Ask logind itself, since its default is compiled in and is in no file.
    manager = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
    answer = _ask(
        "busctl", "get-property", *manager, "KillUserProcesses", "KillOnlyUsers", "KillExcludeUsers"
    )
    try:
        (_, kills), (_, _, *only), (_, _, *spared) = map(shlex.split, answer.splitlines())
        user = pwd.getpwuid(os.getuid()).pw_name
    except (ValueError, KeyError):
        return []
    if user in (spared or ["root"]) or not (user in only if only else kills == "true"):
        return []
    return [
        "logind kills a login's processes when it ends (KillUserProcesses), so a logout or a dropped "
        f"connection ends every session. Ask the admin to add {user} to KillExcludeUsers in logind.conf."
    ]


def _unit_that_kills(groups: list[str]) -> str | None:
    """The systemd service whose stop would kill our processes, if any. A login's scope does not count."""
    for group in groups:
        units = [part for part in group.split("/") if part.endswith((".service", ".scope"))]
        if units and units[-1].endswith(".service") and not units[-1].startswith("user@"):
            spares = _kill_mode(units[-1], of_user="/user@" in group) in ("process", "none")
            return None if spares else units[-1]
    return None


def _kill_mode(unit: str, *, of_user: bool) -> str:
    argv = ["systemctl", "--user" if of_user else "--system", "show", "--value", "--property=KillMode", "--"]
    return _ask(*argv, unit)


def _ask(*argv: str) -> str:
    try:
        return subprocess.run(argv, capture_output=True, text=True, timeout=ASK_SECONDS).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []
