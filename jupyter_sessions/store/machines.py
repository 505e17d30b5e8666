"""Finding results that were stored under another machine name, as by an earlier JupyterHub pod.

They are moved into this machine's store, and only once locks prove that no host and no job uses theirs.
Two machines see each other's locks only if they reach the disk in the same way: an NFS server does not see
its clients'. So each host notes its way in its store. A machine that is no container keeps its store from
containers and from the others of a network home, since it may be used again.

The stores of Slurm jobs that have ended on this machine are taken in too.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

import psutil

from ..holder import exit_file
from . import migration
from .disk import fsync, open_private, write_private
from .paths import JOB_MARK, StorePaths, slurm_job
from .variables import MEMORY, prefix_of

ACCESS = "access"  # The file in a store that has the `access` of its last host.
_EXPORTS = Path("/var/lib/nfs/etab")  # What this machine serves over NFS.
_FOLDERS = ("logs", "calls", "code", "owed", "damaged", "trash", "sweeps", "batches", "live")
_LOCAL = {"ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "apfs", "hfs", "overlay", "tmpfs"}
_LOCAL |= {"virtiofs", "fakeowner"}  # Docker Desktop's.
_WITH_SHARED_LOCKS = ("nfs", "nfs4", "ceph")
_WITHOUT_SHARED_LOCKS = {"nolock", "local_lock=all", "local_lock=flock"}


def under_other_names(paths: StorePaths) -> list[Path]:
    """The stores of other machine names that have runs. There are none with JUPYTER_SESSIONS_DIR."""
    stores = [] if paths.data.parent.parent == paths.local.parent.parent else _others(paths, "*")
    return [store for store in stores if _machine(store) != _machine(paths.data)]


def of_other_jobs(paths: StorePaths) -> dict[Path, str]:
    """The stores that other Slurm jobs have on this machine, each with its job's id."""
    stores = _others(paths, f"{_machine(paths.data)}{JOB_MARK}*")
    return {store: store.parent.name.partition(JOB_MARK)[2] for store in stores}


def _others(paths: StorePaths, pattern: str) -> list[Path]:
    return [
        store
        for store in sorted(paths.data.parent.parent.glob(f"{pattern}/[0-9]*"))
        if store.parent != paths.data.parent and any((store / each).is_dir() for each in ("live", "runs"))
    ]


def _machine(folder: Path) -> str:
    return folder.parent.name.partition(JOB_MARK)[0]


def _left_on_this_machine(paths: StorePaths) -> list[Path]:
    """The stores of Slurm jobs that have no process here, and the one that all jobs shared in release 0.1."""
    stores = of_other_jobs(paths)
    processes = psutil.process_iter(["environ"]) if stores else ()
    alive = {slurm_job(each.info["environ"] or {}, each.pid) for each in processes}
    shared = _others(paths, _machine(paths.data))
    return [each for each in shared if _noted_access(each) is None] + [
        store for store, job in stores.items() if job not in alive
    ]


def take_in_results(paths: StorePaths, report: Callable[[str], None]) -> None:
    """Call it with the store locked, before anything reads it. Safe to repeat after a crash."""
    others, noted = under_other_names(paths), _noted_access(paths.data)
    left = _left_on_this_machine(paths)
    if not (others or left) and noted is not None:
        return
    mounts = [each for each in psutil.disk_partitions(all=True) if paths.data.is_relative_to(each.mountpoint)]
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)  # The topmost.
    ours = access(mount.fstype, mount.opts, _is_in_a_container()) if mount else ""
    if noted != ours:
        with contextlib.suppress(OSError):
            write_private(paths.data / ACCESS, ours)
    for store in left + others if paths.number == 0 else []:
        try:
            if store in left or (may_take(ours, _noted_access(store)) and not _is_a_targets(paths.data)):
                _take_if_unused(store, paths)
        except OSError as error:
            report(f"The results in {store} could not be taken in: {error.strerror}.")


def access(kind: str, options: str, is_a_container: bool) -> str:
    """How a machine reaches its store. Empty if it is neither to take others nor to be taken."""
    has_shared_locks = kind in _WITH_SHARED_LOCKS and _WITHOUT_SHARED_LOCKS.isdisjoint(options.split(","))
    if is_a_container:
        return f"{kind} container" if kind in _LOCAL or has_shared_locks else ""
    return kind if kind in _LOCAL else ""


def may_take(ours: str, theirs: str | None) -> bool:
    """Whether an unlocked store is one that its machine has left. Release 0.1 noted no access."""
    if theirs is None:
        return ours.partition(" ")[0] in _LOCAL and not (_EXPORTS.exists() and _EXPORTS.stat().st_size)
    return bool(ours) and theirs in (ours, f"{ours} container")


def _noted_access(store: Path) -> str | None:
    try:
        return (store / ACCESS).read_text("ascii", "replace")
    except OSError:
        return None


def _take_if_unused(theirs: Path, paths: StorePaths) -> None:
    ours = paths.data
    with open(theirs / "host.lock", "a", opener=open_private) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if _has_a_job(theirs) or _is_a_targets(theirs):
            return
        (theirs / "live").mkdir(0o700, exist_ok=True)
        migration.layout(theirs, theirs / "live", theirs / "logs")
        if not (ours / "results.jsonl").exists():
            _move(theirs / "results.index", ours / "results.index")
        for name in ("results.jsonl", "history.jsonl", *_FOLDERS):
            _move(theirs / name, ours / name)
        for name in ("results.index", "runs"):
            (theirs / name).unlink(missing_ok=True)
        shutil.rmtree(theirs / "inputs", ignore_errors=True)
        if job := theirs.parent.name.partition(JOB_MARK)[2]:  # Its variables would stay until a reboot.
            local = paths.local.parent.with_name(f"{_machine(paths.local)}{JOB_MARK}{job}") / theirs.name
            for file in MEMORY.glob(f"{prefix_of(local)}*"):
                file.unlink(missing_ok=True)


def _has_a_job(store: Path) -> bool:
    """Whether a holder lives, as one may with no host."""
    folders = [store / "logs" / file.stem for file in store.glob("live/*")]
    folders += [
        file.parent for each in ("runs/*", "sweeps/*/*") for file in store.glob(f"{each}/record.json")
    ]
    return any(exit_file.is_held(str(file)) for folder in folders for file in folder.glob("*.exit"))


def _move(source: Path, target: Path) -> None:
    """Move a file or a folder. Where both exist, folders are merged, and lines are appended."""
    if not source.exists():
        return
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for each in source.iterdir():
            _move(each, target / each.name)
        source.rmdir()
    elif source.suffix == ".jsonl":
        with source.open("rb") as lines, target.open("ab") as file:
            file.write(b"\n")
            shutil.copyfileobj(lines, file)
        fsync(target)
        source.unlink()
    else:
        source.replace(target)


def _is_a_targets(store: Path) -> bool:
    """Whether another host has had runs here through a relay, and so will look for them here."""
    with contextlib.suppress(FileNotFoundError):
        return b'"sessionId": "ssh-' in (store / "history.jsonl").read_bytes()
    return False


def _is_in_a_container() -> bool:
    has_file = any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv")))
    return has_file or "KUBERNETES_SERVICE_HOST" in os.environ
