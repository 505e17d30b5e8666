"""What is asked of a project's folder, wherever it is. On a target, the relay answers. Does blocking I/O.

Each call takes a folder there and plain values, and keeps nothing for the next.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import hashlib
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ... import globs
from ...holder import results
from ...holder.child import describe
from ...project.code.repository import Repository
from ...project.code.rule import Asked, Finder
from ...project.files import MAX_BYTES
from ...store.saved_code import digest_of
from ...wire.errors import ApiError
from ..backends.ssh import pieces
from . import folders
from .versions import python_of

SAMPLES, SAMPLE_BYTES = 16, 4096  # What is read of a large source.
EARLIER_SNAPSHOTS = 3  # How many are searched for a file that a new one needs.


def answer(kind: str, folder: str, /, **given: Any) -> dict[str, Any]:
    """Raises ApiError, with the status 404 if the folder itself is missing."""
    try:
        return CALLS[kind](folder, **given)
    except (OSError, RecursionError) as error:
        status = 404 if isinstance(error, FileNotFoundError) and error.filename == folder else 409
        raise ApiError(status, "File was not copied", "WRITE_FAILED", f"{describe(error)}.") from None


def _stamps(cwd: str, patterns: tuple[str, ...]) -> dict[str, Any]:
    """A stamp of each source. None is a pattern that matches nothing, or a file that cannot be read."""
    found: dict[str, str | None] = {}
    is_left_out = globs.left_out(cwd, patterns)
    for pattern in globs.wanted(patterns):
        paths = (path for path in globs.files(cwd, pattern) if not is_left_out(path))
        found.update({path: _stamp(Path(cwd, path)) for path in paths} or {pattern: None})
    return {"stamps": found}


def _stamp(path: Path) -> str | None:
    try:
        found = path.stat()
        stamp = f"{found.st_size} {found.st_mtime_ns}"  # Not its ctime, which a chown or a mount changes.
        if not stat.S_ISREG(found.st_mode):
            return stamp
        with open(path, "rb", buffering=0) as file:
            if found.st_size <= MAX_BYTES:
                return digest_of(file.readall())
            # Files from one archive may well have the same size and time, and `cp -p` keeps both.
            starts = (n * (found.st_size - SAMPLE_BYTES) // (SAMPLES - 1) for n in range(SAMPLES))
            samples = b"".join(os.pread(file.fileno(), SAMPLE_BYTES, start) for start in starts)
        return f"{stamp} {digest_of(samples)}"
    except OSError:
        return None


def _outputs(cwd: str, pattern: str) -> dict[str, Any]:
    return {"outputs": results.outputs(cwd, pattern) if any(globs.matches(cwd, pattern)) else None}


@functools.lru_cache(16)
def _finder(root: str) -> Finder:
    return Finder(Repository(root), digest_of)


def _code(
    root: str, paths: list[str], asked: dict[str, Any], snapshot: str | None, has_dir: bool
) -> dict[str, Any]:
    """The digest of each of `paths`, and of the "files" that are the code of `asked` here besides.

    "unsaved" has the time of what else it runs. "files" is None if the folder to run in is missing.
    """
    given, root = os.path.normpath(root), os.path.realpath(root)
    if not os.path.isdir(base := f"{root}/{snapshot}" if snapshot else root):
        return {"root": given, "files": None, "unsaved": {}, "python": None}
    if has_dir:
        folders.make(root, f"{root}/runs")
    if snapshot:
        folders.link_the_rest(root, base)
    if not all(_finder(each).repository.stamps.are_unchanged() for each in (root, base)):
        _finder.cache_clear()
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    env = {**os.environ, "PATH": path, **asked["env"]}
    cwd = os.path.normpath(os.path.join(base, asked["cwd"]))
    found = _finder(base).find(
        Asked(cwd, tuple(asked["texts"]), tuple(env.items()), tuple(asked["generates"]))
    )
    code, unsaved = {*paths, *found.files}, {}
    for each in (each for each in found.unsaved - code if not each.endswith(".json")):
        # In a snapshot, git ignores all. A link there, or an absolute path, leads to the project's own file.
        own = os.path.relpath(f"{base}/{each}", root) if each.startswith("../") else each
        if snapshot and _finder(root).repository.may_save(own):
            code.add(each)
        else:
            unsaved[each] = os.stat(f"{base}/{each}").st_mtime_ns // 10**6
    return {"root": given, "files": digests(base, code), "unsaved": unsaved, "python": python_of(found)}


def digests(root: str, paths: Iterable[str]) -> dict[str, str | None]:
    return {path: _stamp(Path(root, path)) for path in paths}


def listing(folder: str) -> dict[str, list[Any]]:
    """Each plain file's digest, size, mode and time."""
    paths = (Path(above, name) for above, _, names in os.walk(folder) for name in names)
    return {
        str(path.relative_to(folder)): [_digest(path), found.st_size, found.st_mode, found.st_mtime_ns]
        for path in paths
        if stat.S_ISREG((found := path.lstat()).st_mode)
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _gather(root: str, snapshot: str, files: dict[str, list[Any]]) -> dict[str, Any]:
    """Begin a snapshot with those of its files that the project, or one of its last snapshots, has."""
    shutil.rmtree(draft := f"{root}/{snapshot}.part", ignore_errors=True)
    whole = (each for each in glob.glob(f"{glob.escape(root)}/runs/*/project*") if not each.endswith(".part"))
    earlier = sorted(filter(os.path.isdir, whole), key=os.path.getmtime, reverse=True)
    folders.make(root, draft)
    lacking = set(files)
    for source in [root, *earlier[:EARLIER_SNAPSHOTS]]:
        for path in list(lacking):
            (digest, size, mode, at), old, new = files[path], Path(source, path), Path(draft, path)
            with contextlib.suppress(OSError):
                if old.is_file() and old.stat().st_size == size:
                    new.parent.mkdir(parents=True, exist_ok=True)
                    if _digest(shutil.copyfile(old, new)) == digest:
                        new.chmod(mode & 0o777)
                        os.utime(new, ns=(at, at))
                        lacking.remove(path)
    return {"lacking": sorted(lacking)}


def _add(
    root: str, snapshot: str, batch: list[dict[str, Any]], is_last: bool, data: bytes = b""
) -> dict[str, Any]:
    """Add pieces to a snapshot, which gets its name once it is whole. The call is safe to repeat."""
    if not os.path.isdir(whole := f"{root}/{snapshot}"):
        pieces.write(f"{whole}.part", batch, data, replaces=True)
        if is_last:
            os.rename(f"{whole}.part", whole)
    return {}


CALLS: dict[str, Callable[..., dict[str, Any]]] = {
    "code": _code,
    "stamps": _stamps,
    "outputs": _outputs,
    "gather": _gather,
    "add": _add,
    "read": pieces.read,
    "exists": lambda folder: {"exists": os.path.isdir(folder)},
}
