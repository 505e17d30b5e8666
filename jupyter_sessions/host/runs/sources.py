"""A run's sources: their state at its start, and what has changed since. Does blocking file I/O."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import stat
from pathlib import Path

from ... import globs
from ...holder import results
from ...store.store import write_private
from ...wire.create import CreateRequest
from ...wire.errors import some_of

FILE_NAME = "sources.json"
MAX_HASHED_BYTES = 1024 * 1024  # A larger file is known by its size and its times.

# A digest of each file, by its path. None is a pattern that matched nothing, or a file that cannot be read.
Stamps = dict[str, str | None]


class Sources:
    """The files as they are now. Each pattern is read once, however many jobs have it."""

    def __init__(self) -> None:
        self._stamps, self._own_outputs = functools.cache(_stamps), functools.cache(self._find_own_outputs)
        self.results = functools.cache(results.read)

    def store(self, request: CreateRequest, folder: Path) -> None:
        stamps = self._stamps(request.cwd, request.sources or ())
        with contextlib.suppress(OSError):  # With no stamps, the run is just never reused.
            write_private(folder / FILE_NAME, json.dumps(stamps))

    def changed(self, request: CreateRequest, folder: Path, outputs_folder: Path | None = None) -> str | None:
        """What has changed since the run in `folder` started, as a clause.

        `outputs_folder` has the notes of its outputs, once it has ended.
        """
        if not request.sources:
            return None
        try:
            before = json.loads((folder / FILE_NAME).read_bytes())
        except (OSError, ValueError):
            return "the sources of the last run are not known"
        now = self._stamps(request.cwd, request.sources)
        changed = {path for path in {*now, *before} if now.get(path) != before.get(path)}
        is_left_out = globs.left_out(request.cwd, request.sources)
        # They may have been put back since.
        edited = {path for path in results.read(str(folder))["edited"] if not is_left_out(path)}
        if changed or edited:
            own = self._own_outputs(request.cwd, request.sources, request.generates or (), outputs_folder)
            changed, edited = changed - own, edited - own
        if changed:
            return f"{some_of(sorted(changed), 3)} changed"
        return f"{some_of(sorted(edited), 3)} changed during the last run" if edited else None

    def unreadable(self, request: CreateRequest) -> str | None:
        stamps = self._stamps(request.cwd, request.sources or ())
        paths = [path for path, stamp in stamps.items() if stamp is None]
        return f"no file can be read at {some_of(paths, 3)}" if paths else None

    def _find_own_outputs(
        self, cwd: str, sources: tuple[str, ...], generates: tuple[str, ...], noted: Path | None
    ) -> set[str]:
        """The generated files, which do not count as sources unless a pattern matches nothing else."""
        made = (
            self.results(str(noted))["generated"]
            if noted
            else {each: globs.files(cwd, each) for each in generates}
        )
        is_left_out = globs.left_out(cwd, generates)
        generated = {path for each in generates for path in made.get(each, ()) if not is_left_out(path)}
        matched = (globs.files(cwd, pattern) for pattern in globs.wanted(sources) if generated)
        return generated.difference(*(paths for paths in matched if paths <= generated))


def _stamps(cwd: str, patterns: tuple[str, ...]) -> Stamps:
    stamps: Stamps = {}
    is_left_out = globs.left_out(cwd, patterns)
    for pattern in globs.wanted(patterns) or patterns:
        found = {path: _stamp(Path(cwd, path)) for path in globs.files(cwd, pattern) if not is_left_out(path)}
        stamps.update(found or {pattern: None})
    return stamps


def _stamp(path: Path) -> str | None:
    try:
        found = path.stat()
        if found.st_size > MAX_HASHED_BYTES or not stat.S_ISREG(found.st_mode):
            return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError:
        return None
