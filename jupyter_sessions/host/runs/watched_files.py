"""Which files a watch covers, and what is in them. Does blocking I/O."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ... import globs
from ...project.git_ignore import Ignored
from ...store import migration
from ...store.record import Record
from ...store.store import write_private
from ...wire.create import CreateRequest

FILE_NAME = "watched.json"
MAX_HASHED_BYTES = 64 * 1024 * 1024  # A larger file is known by its size and mtime.
TICK_SECONDS = 2  # Some file systems keep whole seconds, so a file can change again under the same times.
OLD_SECONDS = 3600  # A file this old is past its tick, even if its server's clock is not ours.
IGNORED_SECONDS = 10  # How long git's answers are used, since its rules may be edited.
_NOT_ENTERED = {".git", ".hg", ".jj", ".svn", ".ipynb_checkpoints", *globs.TOOL_CACHES}
# Backups and swap files of Emacs, Vim, Jupyter, Kate, JetBrains' editors and GNOME's.
_TEMPORARY = re.compile(
    r".*~|#.*#|\.[#~].*|\..*\.(?:sw[a-px]|kate-swp)|4913|.*___jb_(?:tmp|old)___|\.goutputstream-.*"
)
_WILDCARD, _SAMPLE = re.compile(r"[*?]+|\[.*?\]"), "x0"

Snapshot = dict[str, str]  # A digest of each file, by its path.


class _Reading(NamedTuple):
    digest: str
    stat: tuple[int, ...]
    first_seen: float
    is_settled: bool  # Any later write changes `stat`.


class WatchedFiles:
    """Reads a file again only if its size or times say that it may have changed."""

    def __init__(self, cwd: str, watch: tuple[str, ...], generates: tuple[str, ...], store: Path) -> None:
        self._cwd, self._watch, self._generates, self._store = cwd, watch, generates, store
        self._readings: dict[str, _Reading] = {}
        self._ignored, self._ignored_at = Ignored(cwd), time.monotonic()

    def scan(self) -> Snapshot:
        readings = {}
        for path in self._paths():
            with contextlib.suppress(OSError):  # It has gone since.
                readings[path] = _read(os.path.join(self._cwd, path), self._readings.get(path))
        self._readings = readings
        return {path: reading.digest for path, reading in readings.items()}

    def at_start(self, folder: Path) -> Snapshot:
        """Load a run's snapshot, or take it on the first call, before any of its needs start."""
        try:
            stored = json.loads((folder / FILE_NAME).read_bytes())
        except (OSError, ValueError):
            self._ignored = Ignored(self._cwd)
            snapshot = self.scan()
            with contextlib.suppress(OSError):
                write_private(folder / FILE_NAME, json.dumps(snapshot))
            return snapshot
        return migration.watched_files(stored, self.scan, self.ctime)

    def ctime(self, path: str) -> int | None:
        """When a file of the last scan had changed, in epoch nanoseconds."""
        return reading.stat[0] if (reading := self._readings.get(path)) else None

    def made_by(self, needs: Iterable[Record]) -> Snapshot:
        """What these needs generate, where it is as they left it. A run that comes after them has seen it."""
        ended = [(each.request, each.exit.at) for each in needs if each.exit and each.request.generates]
        made: Snapshot = {}
        now = self.scan() if ended else {}
        for request, at in ended:
            is_output = _generated(request.cwd, request.generates or ())
            older = (path for path in now if (self.ctime(path) or 0) // 1_000_000 <= at)
            made |= {path: now[path] for path in older if is_output(os.path.join(self._cwd, path))}
        return made

    def _paths(self) -> set[str]:
        cwd = self._cwd
        if time.monotonic() - self._ignored_at > IGNORED_SECONDS:
            self._ignored, self._ignored_at = Ignored(cwd), time.monotonic()
        is_left_out, is_ours = globs.left_out(cwd, self._watch), globs.named_by(cwd, [str(self._store)])

        def enter(folders: list[str]) -> set[str]:
            kept = {
                each for each in folders if not (_is_a_tools(cwd, each) or is_left_out(each) or is_ours(each))
            }
            return kept if enters_ignored else kept - self._ignored.among(kept)

        found: set[str] = set()
        for pattern in globs.wanted(self._watch):
            spelled = [
                each + "/*" * os.path.isdir(os.path.join(cwd, each)) for each in globs.spellings(cwd, pattern)
            ]
            enters_ignored = self._would_ignore(
                os.path.join(os.path.dirname(_WILDCARD.split(each)[0]), "*") for each in spelled
            )
            means_ignored = enters_ignored or self._would_ignore(spelled)
            paths = globs.files(cwd, pattern, enter)
            found |= paths.intersection(
                map(os.path.normpath, globs.spellings(cwd, pattern))
            )  # Named in full.
            kept = {path for path in paths if not _TEMPORARY.fullmatch(os.path.basename(path))}
            # If all that `*/*.csv` matches is ignored, it can only mean those files.
            is_folder = os.path.isdir(os.path.join(cwd, pattern))
            others = kept if means_ignored else kept - self._ignored.among(kept)
            found |= others or (set() if is_folder else kept)
        is_output = _generated(cwd, self._generates)
        return {path for path in found if not (is_left_out(path) or is_output(path))}

    def _would_ignore(self, patterns: Iterable[str]) -> bool:
        """Whether git would ignore a new file that matches each of these."""
        samples = {os.path.normpath(_WILDCARD.sub(_SAMPLE, each.replace("**/", ""))) for each in patterns}
        return _SAMPLE not in samples and self._ignored.among(samples) == samples


_shared = functools.lru_cache(maxsize=32)(WatchedFiles)


def of(request: CreateRequest, folder: Path) -> WatchedFiles:
    """The files of the run that is stored in `folder`. A watch's runs share them, to read less."""
    return _shared(request.cwd, tuple(request.watch or ()), tuple(request.generates or ()), folder.parents[1])


def snapshot_of(request: CreateRequest, folder: Path) -> Snapshot:
    return of(request, folder).at_start(folder)


def _generated(cwd: str, generates: tuple[str, ...]) -> Callable[[str], bool]:
    is_named, is_left_out = globs.named_by(cwd, globs.wanted(generates)), globs.left_out(cwd, generates)
    return lambda path: is_named(path) and not is_left_out(path)


def _is_a_tools(cwd: str, folder: str) -> bool:
    return os.path.basename(folder) in _NOT_ENTERED or os.path.exists(
        os.path.join(cwd, folder, "CACHEDIR.TAG")
    )


def _read(path: str, last: _Reading | None) -> _Reading:
    now, found = time.monotonic(), os.stat(path)
    key = found.st_ctime_ns, found.st_mtime_ns, found.st_size, found.st_ino
    if last and last.stat == key and last.is_settled:
        return last
    first_seen = last.first_seen if last and last.stat == key else now
    digest = f"{found.st_size} {found.st_mtime_ns}"
    if stat.S_ISREG(found.st_mode) and found.st_size <= MAX_HASHED_BYTES:
        with contextlib.suppress(PermissionError), open(path, "rb") as file:
            digest = hashlib.sha256(file.read()).hexdigest()[:32]
    is_settled = now - first_seen > TICK_SECONDS or time.time() - found.st_ctime > OLD_SECONDS
    return _Reading(digest, key, first_seen, is_settled)
