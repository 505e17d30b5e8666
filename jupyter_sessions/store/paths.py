"""Where stores and their sockets are. Hosts and clients of every release must agree on this."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..wire.errors import SessionError
from ..wire.variables import DIR_VARIABLE, SOCKET_VARIABLE

MAX_SOCKET_BYTES = 103  # macOS's limit. Linux has 107.
JOB_MARK = ".job-"  # Between a machine's name and a Slurm job's id, in the name of that job's folders.


@dataclass(frozen=True)
class StorePaths:
    """One store: its records and logs in `data`, and its lock and sockets in `local`."""

    data: Path
    local: Path

    @cached_property
    def socket(self) -> Path:
        return self.local / "host.sock"

    @property
    def sockets(self) -> list[Path]:
        """The host's sockets. The second serves clients that have a private /tmp."""
        return [self.socket, self.data / "host.sock"]

    @cached_property
    def locks(self) -> list[Path]:
        """The store's lock files. Each contains the host's pid."""
        return [self.local / "host.lock", self.data / "host.lock"]

    @property
    def host_log(self) -> Path:
        """Where the standalone host writes its own messages."""
        return self.data / "host.log"

    @property
    def number(self) -> int:
        return int(self.local.name)

    def sibling(self, number: int) -> StorePaths:
        return StorePaths(self.data.with_name(str(number)), self.local.with_name(str(number)))

    def siblings(self) -> list[StorePaths]:
        """The user's stores that a host has opened since the machine started, this one included."""
        names = os.listdir(self.local.parent) if self.local.parent.is_dir() else []
        return [self.sibling(number) for number in sorted(int(name) for name in names if name.isdecimal())]

    def has_runs(self) -> bool:
        """Whether the store has a running or pending job."""
        return any(self.local.glob("*.holder")) or any(self.local.glob("*.env"))

    def prepare(self) -> None:
        """Make the folders, and refuse any that another user could have planted."""
        if self.local.parent.parent.name.startswith("jupyter-sessions-"):
            private_folder(self.local.parent.parent)
        for folder in (self.local.parent, self.local, self.data.parent, self.data):
            private_folder(folder)
        with contextlib.suppress(FileExistsError):
            (self.local / "store").symlink_to(self.data)


def slurm_job(env: Mapping[str, str] = os.environ, pid: int | str = "self") -> str | None:
    """The Slurm job that a process runs in. The shell of `salloc` has a job's id, but is on no node of it."""
    with contextlib.suppress(OSError):  # The cgroup is there even if the variables have been cleared.
        groups = Path(f"/proc/{pid}/cgroup").read_text(errors="replace")
        if found := re.search(r"slurm.*/(?:job_)?(\w+)/step_", groups):
            return found[1]
    job = env.get("SLURM_JOB_ID", "")
    return job if job.isdecimal() and "SLURMD_NODENAME" in env else None


def default_paths() -> StorePaths:
    """Each Slurm job has stores of its own, since a run gets the CPUs, GPUs and end of its host's job."""
    paths = machine_paths()
    if job := slurm_job():
        return StorePaths(*(Path(f"{each.parent}{JOB_MARK}{job}", "0") for each in (paths.data, paths.local)))
    return paths


def machine_paths() -> StorePaths:
    if folder := os.environ.get(DIR_VARIABLE):
        root = Path(folder).expanduser().resolve()
        return StorePaths(root / "stores" / "0", root / "run" / "0")
    from jupyter_core.paths import jupyter_data_dir

    stores = Path(jupyter_data_dir()).resolve() / "sessions" / os.uname().nodename.partition(".")[0]
    # Not TMPDIR, which differs between a server and a shell, nor XDG_RUNTIME_DIR, which goes at logout.
    key = hashlib.sha256(os.fsencode(stores)).hexdigest()[:8]
    paths = StorePaths(stores / "0", Path(f"/tmp/jupyter-sessions-{os.getuid()}") / key / "0")
    return paths if paths.local.exists() else _under_an_earlier_name(paths) or paths


def _under_an_earlier_name(paths: StorePaths) -> StorePaths | None:
    """Find the store that this machine has used since it booted, if its host name has since changed.

    A laptop's name may change with its network.
    """
    for link in sorted(paths.local.parent.parent.glob("*/0/store")):
        with contextlib.suppress(OSError):
            data = link.readlink()
            is_ours = data.parent.parent == paths.data.parent.parent and link.lstat().st_uid == os.getuid()
            if is_ours and JOB_MARK not in data.parent.name:
                return StorePaths(data, link.parent)
    return None


def client_paths() -> StorePaths:
    """The store of the host that started this process, if it is in our Slurm job, or else the default one."""
    socket, job = os.environ.get(SOCKET_VARIABLE), slurm_job()
    if socket and (job is None or f"{JOB_MARK}{job}/" in socket):
        local = Path(socket).parent
        with contextlib.suppress(OSError):
            return StorePaths((local / "store").readlink(), local)
    return default_paths()


def private_folder(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        found = folder.lstat()
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode):
            raise SessionError(
                f"{folder} is not a folder of your own, so sessions there would not be private. "
                f"Remove it, or set {DIR_VARIABLE} to another folder."
            )
        if found.st_mode & 0o077:
            folder.chmod(0o700)
    except OSError as error:
        raise SessionError(
            f"Cannot use {folder}: {error.strerror}. Set {DIR_VARIABLE} to another folder."
        ) from None


@contextlib.contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """Give an address to bind or connect to `path`, even if the path is too long for a socket."""
    if len(os.fsencode(path)) <= MAX_SOCKET_BYTES:
        yield str(path)
        return
    if not os.path.isdir("/proc/self/fd"):
        raise SessionError(f"{path} is too long for a socket. Set {DIR_VARIABLE} to a shorter path.")
    fd = os.open(path.parent, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{fd}/{path.name}"
    finally:
        os.close(fd)


def short_path(path: str | Path) -> str:
    """`path` as people write it, with `~` for their home."""
    text, home = str(path), os.path.expanduser("~").rstrip("/")
    return f"~{text[len(home) :]}" if home and f"{text}/".startswith(f"{home}/") else text
