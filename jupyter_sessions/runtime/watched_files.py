"""Which files a watch covers, their state at a run's start, and notification of changes."""

from __future__ import annotations

import asyncio
import contextlib
import fnmatch
import functools
import json
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from ..model import globs
from ..model.create import CreateRequest
from .store import write_private

FILE_NAME = "watched.json"
GIT_SECONDS, POLL_SECONDS = 30, 1
QUIET_MS, BURST_MS = 150, 1600  # A burst of saves is over after this pause, or at the latest after this time.
_NOISE = re.compile(
    r"(?:^|/)(?:node_modules|\.ipynb_checkpoints)/|(?:~|\.sw.|\.py[co])$|(?:^|/)(?:\.[#~]|#)[^/]*$"
)

Snapshot = dict[str, int]  # Each file's time of change, in epoch nanoseconds.


def scan(request: CreateRequest) -> Snapshot:
    """Snapshot the watched files. Does blocking I/O.

    Generated files are left out. So are ignored ones, unless a pattern matches nothing else.
    """
    cwd, found = request.cwd, set[str]()
    for pattern in request.watch or ():
        paths = globs.files(cwd, pattern)
        wanted = {path for path in paths if not _NOISE.search(path)}
        found |= (wanted - _ignored_by_git(cwd, wanted)) or wanted or paths
    for pattern in request.generates or ():
        found -= globs.files(cwd, pattern)
    snapshot = {}
    for path in found:
        with contextlib.suppress(OSError):
            times = os.stat(os.path.join(cwd, path))
            snapshot[path] = times.st_ctime_ns  # Unlike mtime, it moves when an older copy is put back.
    return snapshot


def _ignored_by_git(cwd: str, paths: set[str]) -> set[str]:
    names = b"\0".join(os.fsencode(path) for path in paths if not path.startswith(("/", "../")))
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        argv = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--stdin", "-z"]
        done = subprocess.run(argv, cwd=cwd, input=names, capture_output=True, timeout=GIT_SECONDS)
        return set(map(os.fsdecode, done.stdout.split(b"\0")))
    return set()


def snapshot_of(request: CreateRequest, folder: Path) -> Snapshot:
    """Load a run's snapshot, or take it on the first call, before any of its needs start. Blocks."""
    try:
        snapshot: Snapshot = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        snapshot = scan(request)
        with contextlib.suppress(OSError):
            write_private(folder / FILE_NAME, json.dumps(snapshot))
    return snapshot


@contextlib.contextmanager
def changes(
    request: CreateRequest, known: Snapshot, report: Callable[[str], None]
) -> Iterator[asyncio.Event]:
    """Give an event that is set once watching has begun, and after each relevant burst of changes."""
    loop, news, over = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def tell(work: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(work)

    def watch() -> None:
        try:
            _watch(request, known, over, lambda: tell(news.set))
        except (OSError, RuntimeError) as error:  # For example, the system's limit on watches was reached.
            tell(
                functools.partial(report, f"Its files are polled, since they could not be watched: {error}.")
            )
            while not over.wait(POLL_SECONDS):
                tell(news.set)

    # Not `awatch`, which would hold one of the few threads that Jupyter reads and writes files on.
    threading.Thread(target=watch, name="jupyter-sessions-watch", daemon=True).start()
    try:
        yield news
    finally:
        over.set()


def _watch(request: CreateRequest, known: Snapshot, over: threading.Event, tell: Callable[[], None]) -> None:
    import watchfiles  # Slow to import, and most hosts never watch.

    paths = [
        os.path.normpath(os.path.join(request.cwd, os.path.expanduser(each))) for each in request.watch or ()
    ]
    links = (os.path.join(request.cwd, path) for path in known)
    paths += map(os.path.realpath, filter(os.path.islink, links))
    roots = {str(next(filter(Path.is_dir, [Path(path), *Path(path).parents]))) for path in paths}
    is_flat = all(
        os.path.dirname(path) in roots and not (os.path.isdir(path) or "**" in path) for path in paths
    )
    names = ["*" if os.path.isdir(path) else os.path.basename(path) for path in paths]

    def concerns(_: object, path: str) -> bool:
        name = os.path.basename(path)
        is_named = name in names or any(fnmatch.fnmatch(name, each) for each in names)
        return "/.git/" not in path and (is_named or not os.path.isfile(path))

    bursts = watchfiles.watch(
        *roots,
        watch_filter=concerns,
        step=QUIET_MS,
        debounce=BURST_MS,
        stop_event=over,
        rust_timeout=QUIET_MS * 2,
        yield_on_timeout=True,
        raise_interrupt=False,
        recursive=not is_flat,
        ignore_permission_denied=True,
    )
    for count, burst in enumerate(bursts):
        if burst or not count:
            tell()
        if not all(map(os.path.isdir, roots)):
            raise FileNotFoundError("a folder has been removed")
