"""Whether an earlier run can be reused: its sources are unchanged, and so is what it generated."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import hashlib
import json
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..holder import results
from ..model import globs
from ..model.create import CreateRequest
from ..model.errors import some_of
from ..model.record import Record
from . import joining
from .core import Runtime
from .registry import Registry
from .store import write_private

FILE_NAME = "sources.json"
ON_A_TARGET = "Its files are on its target, so an earlier run is never reused."
MAX_HASHED_BYTES = 1024 * 1024  # A larger file is known by its size and its times.

# A digest of each file, by its path. None is a pattern that matched nothing, or a file that cannot be read.
Stamps = dict[str, str | None]


@dataclass(frozen=True)
class Result:
    """An earlier run that might be reused."""

    folder: Path
    outputs_folder: Path  # Where its outputs are noted: its own folder, or its sweep's.
    started_at: int


def last_success(runs: Sequence[Record], asked: CreateRequest) -> Record | None:
    """Find the latest identical run that succeeded. `runs` must be newest first."""
    for run in runs:
        is_filter = asked.capture and (asked.has_piped_input or run.request.has_piped_input)
        is_same = run.request.cwd == asked.cwd and joining.is_identical(run, asked)
        if is_same and not is_filter and run.exit and run.exit.succeeded:
            return run
    return None


async def reusable(runtime: Runtime, record: Record) -> Record | None:
    """Find an earlier run that is up to date.

    If there is none, stamp this run's sources, and add a notice of what changed.
    """
    request, store = record.request, runtime.store
    if record.is_far and request.names_files:
        record.notices += (ON_A_TARGET,)
        return None
    check = Check(runtime.sessions, record) if record.may_reuse else None
    runs = runtime.sessions.alike(request, record.job.base_name if record.job else None) if check else []
    earlier = last_success([each.record for each in runs], request)
    stamps = await asyncio.to_thread(check.stamps if check else stamps_of, request.cwd, request.sources or ())
    reason = _unknown(stamps)
    if check and earlier:
        result = Result(folder := store.folder(earlier.run_id), folder, earlier.started_at)
        if (reason := await asyncio.to_thread(check.why_stale, request, result)) is None:
            return earlier
    if reason:
        record.notices += (f"{'Run again' if earlier else 'It cannot be reused'}, since {reason}.",)
    with contextlib.suppress(OSError):  # With no stamps, the run is just never reused.
        await asyncio.to_thread(write_private, store.folder(record.run_id) / FILE_NAME, json.dumps(stamps))
    return None


class Check:
    """Compares earlier results with the files as they are now, for a run or a sweep that is starting."""

    def __init__(self, sessions: Registry, record: Record) -> None:
        self.stamps, self._results = functools.cache(stamps_of), functools.cache(results.read)
        self._changed_outputs = functools.cache(self._compare_outputs)
        needs = (sessions.runs.get(key) for key in record.schedule.steps.values()) if record.schedule else ()
        shared = (sessions.shared_by(need).record for need in needs if need)
        self._needs = [need for need in shared if need.request.names_files]

    def why_stale(self, request: CreateRequest, result: Result) -> str | None:
        """Why `result` will not do for `request`, as a clause. Does blocking file I/O."""
        for pattern in request.generates or ():
            if reason := self._changed_outputs(request.cwd, pattern, result.outputs_folder):
                return reason
        if reason := changed_sources(request, result.folder, self.stamps):
            return reason
        for need in self._needs:
            if need.exit and need.exit.at > result.started_at:
                return f"{need.request.name} has run again"
        return _unknown(self.stamps(request.cwd, request.sources or ()))

    def _compare_outputs(self, cwd: str, pattern: str, folder: Path) -> str | None:
        if not any(globs.matches(cwd, pattern)):
            return f"{pattern} is missing"
        if (before := self._results(str(folder))["generated"].get(pattern)) is None:
            return "the outputs of the last run are not known"
        now = results.outputs(cwd, pattern)
        if missing := sorted(before.keys() - now.keys()):
            return f"{some_of(missing, 3)} {'is' if len(missing) == 1 else 'are'} missing"
        changed = sorted(path for path in before if now[path] != before[path])
        return f"{some_of(changed, 3)} changed" if changed else None


def stamps_of(cwd: str, patterns: tuple[str, ...]) -> Stamps:
    stamps: Stamps = {}
    for pattern in patterns:
        found = {path: _stamp(Path(cwd, path)) for path in globs.files(cwd, pattern)}
        stamps.update(found or {pattern: None})
    return stamps


def changed_sources(
    request: CreateRequest, folder: Path, stamps: Callable[[str, tuple[str, ...]], Stamps] = stamps_of
) -> str | None:
    """What has changed since the run in `folder` started, as a clause. Does blocking file I/O."""
    if not request.sources:
        return None
    try:
        before = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return "the sources of the last run are not known"
    now = stamps(request.cwd, request.sources)
    changed = sorted(path for path in {*now, *before} if now.get(path) != before.get(path))
    if changed:
        return f"{some_of(changed, 3)} changed"
    edited = results.read(str(folder))["edited"]  # They may have been put back since.
    return f"{some_of(edited, 3)} changed during the last run" if edited else None


def _unknown(stamps: Stamps) -> str | None:
    paths = [path for path, stamp in stamps.items() if stamp is None]
    return f"no file can be read at {some_of(paths, 3)}" if paths else None


def _stamp(path: Path) -> str | None:
    try:
        found = path.stat()
        if found.st_size > MAX_HASHED_BYTES or not stat.S_ISREG(found.st_mode):
            return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    except OSError:
        return None
