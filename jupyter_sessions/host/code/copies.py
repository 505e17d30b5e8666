"""What is asked of a project's folder, wherever it is. On a target, the relay answers. Does blocking I/O.

Each call takes a folder there and plain values, and keeps nothing for the next.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import shutil
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ... import globs
from ...holder import results
from ...holder.child import describe
from ...project.code import contents
from ...project.code.repository import Repository
from ...project.code.rule import Asked, Finder
from ...project.code.stamps import stamp
from ...store.saved_code import digest_of
from ...wire.errors import ApiError
from ..backends.ssh import pieces
from . import folders
from .versions import python_of

MAX_READ_BYTES = 4 * 2**30  # If a run has more sources than this, the large ones are not read.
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
    is_left_out, paths, unmatched = globs.left_out(cwd, patterns), dict[str, str](), []
    for pattern in globs.wanted(patterns):
        found = {each: os.path.join(cwd, each) for each in globs.files(cwd, pattern) if not is_left_out(each)}
        paths |= found
        unmatched += [] if found else [pattern]
    reads_large = sum(each[1] for each in map(stamp, paths.values()) if each) <= MAX_READ_BYTES
    marks = {path: contents.mark(whole, reads_large=reads_large) for path, whole in paths.items()}
    return {"stamps": marks | dict.fromkeys(unmatched)}


def _outputs(cwd: str, pattern: str) -> dict[str, Any]:
    return {"outputs": results.outputs(cwd, pattern) if any(globs.matches(cwd, pattern)) else None}


@functools.lru_cache(16)
def _finder(root: str) -> Finder:
    return Finder(Repository(root), digest_of)


def _code(
    root: str,
    paths: list[str],
    asked: dict[str, Any],
    snapshot: str | None,
    has_dir: bool,
    kept: list[str] | None,
) -> dict[str, Any]:
    """The digest of each of `paths`, and of the "files" that are the code of `asked` here besides.

    "unsaved" and "times" are of what else it names. "files" is None if the folder to run in is missing.
    What git tracks here and a snapshot lacks is "deleted", unless it is `kept`. None keeps it all.
    """
    given, root = os.path.normpath(root), os.path.realpath(root)
    if not os.path.isdir(base := f"{root}/{snapshot}" if snapshot else root):
        return {"root": given, "files": None, "unsaved": {}, "times": {}, "python": None, "deleted": []}
    if has_dir:
        folders.make(root, f"{root}/runs")
    if not all(_finder(each).repository.stamps.are_unchanged() for each in (root, base)):
        _finder.cache_clear()
    deleted = set[str]()
    if snapshot:
        if kept is not None:
            deleted = folders.deleted_in(base, _finder(root).repository).difference(kept)
        folders.link_the_rest(root, base, deleted)
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    env = {**os.environ, "PATH": path, **asked["env"]}
    cwd = os.path.normpath(os.path.join(base, asked["cwd"]))
    found = _finder(base).find(
        Asked(
            cwd,
            tuple(asked["texts"]),
            tuple(env.items()),
            tuple(asked["generates"]),
            sources=tuple(asked["sources"]),
        )
    )
    code, unsaved = {*paths, *found.files}, list[str]()
    for each in found.unsaved - code:
        # In a snapshot, git ignores all. A link there, or an absolute path, leads to the project's own file.
        own = os.path.relpath(f"{base}/{each}", root) if each.startswith("../") else each
        if snapshot and not each.endswith(".json") and _finder(root).repository.may_save(own):
            code.add(each)
        else:
            unsaved.append(own)
    stamps = {path: stamp(f"{root}/{path}") for path in unsaved if not path.endswith(".json")}
    return {
        "root": given,
        "files": contents.marks(base, code),
        "unsaved": contents.marks(root, unsaved),
        "times": {path: each[2] // 10**6 for path, each in stamps.items() if each},
        "python": python_of(found),
        "deleted": sorted(deleted),
    }


def listing(folder: str) -> dict[str, list[Any]]:
    """Each plain file's digest, size, mode and time."""
    paths = (Path(above, name) for above, _, names in os.walk(folder) for name in names)
    return {
        str(path.relative_to(folder)): [contents.digest(path), each.st_size, each.st_mode, each.st_mtime_ns]
        for path in paths
        if stat.S_ISREG((each := path.lstat()).st_mode)
    }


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
                    if contents.digest(shutil.copyfile(old, new)) == digest:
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
    "marks": lambda root, paths: {"marks": contents.marks(root, paths)},
    "outputs": _outputs,
    "gather": _gather,
    "add": _add,
    "read": pieces.read,
    "exists": lambda folder: {"exists": os.path.isdir(folder)},
}
