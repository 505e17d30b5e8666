"""Whether an earlier run can be reused: its sources are unchanged, and what it generates exists."""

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

CLOCK_MS = 10  # A file's time comes from a coarser clock than ours.

# A digest of each file, by its path. None is a pattern that matched nothing, or a file that cannot be read.
Stamps = dict[str, str | None]


@dataclass(frozen=True)
class Result:
    """An earlier run that might be reused. `owner` is its own id, or its sweep's."""

    folder: Path
    owner: str
    started_at: int
    ended_at: int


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
    if record.is_far:
        record.notices += (ON_A_TARGET,)
        return None
    check = Check(runtime.sessions, record) if record.may_reuse else None
    runs = runtime.sessions.alike(request, record.job.base_name if record.job else None) if check else []
    earlier = last_success([each.record for each in runs], request)
    stamps = await asyncio.to_thread(check.stamps if check else stamps_of, request.cwd, request.sources or ())
    reason = _unknown(stamps)
    if check and earlier and earlier.exit:
        result = Result(store.folder(earlier.run_id), earlier.run_id, earlier.started_at, earlier.exit.at)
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
        self.stamps, self._last_written = functools.cache(stamps_of), functools.cache(_last_written)
        needs = (sessions.runs.get(key) for key in record.schedule.steps.values()) if record.schedule else ()
        shared = (sessions.shared_by(need).record for need in needs if need)
        self._needs = [need for need in shared if need.request.names_files]
        others = (each.record for each in sessions.runs.values() if each.record.has_started)
        self._writers = [
            each for each in others if (each.request.generates or each.round) and not each.job_of
        ]

    def why_stale(self, request: CreateRequest, result: Result) -> str | None:
        """Why `result` will not do for `request`, as a clause. Does blocking file I/O."""
        missing = [each for each in request.generates or () if not any(globs.matches(request.cwd, each))]
        if missing:
            return f"{some_of(missing, 3)} {'is' if len(missing) == 1 else 'are'} missing"
        if reason := changed_sources(request, result.folder, self.stamps):
            return reason
        for need in self._needs:
            if need.exit and need.exit.at > result.started_at:
                return f"{need.request.name} has run again"
        for pattern in request.generates or ():
            if (at := self._last_written(request.cwd, pattern)) > result.ended_at and self._was_a_run(
                at, result
            ):
                return f"another run has written {pattern}"
        return _unknown(self.stamps(request.cwd, request.sources or ()))

    def _was_a_run(self, at: int, result: Result) -> bool:
        """Whether another run that generates files was at work at that time."""
        return any(
            run.started_at - CLOCK_MS <= at <= (run.exit.at if run.exit else at)
            for run in self._writers
            if (run.round.sweep if run.round else run.run_id) != result.owner
        )


def _last_written(cwd: str, pattern: str) -> int:
    times = [0]
    for path in globs.files(cwd, pattern):
        with contextlib.suppress(OSError):
            times.append(Path(cwd, path).stat().st_mtime_ns // 1_000_000)
    return max(times)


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
    return f"{some_of(changed, 3)} changed" if changed else None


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
