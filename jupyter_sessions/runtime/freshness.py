"""Whether an earlier run will do: its sources are as they were at its start, and what it generates exists."""

from __future__ import annotations

import asyncio
import contextlib
import hashlib
import json
import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from ..model.create import CreateRequest
from ..model.errors import some_of
from ..model.record import Record
from . import globs, joining
from .core import Runtime
from .store import write_private

FILE_NAME = "sources.json"
ON_A_TARGET = "Its files are on its target, so an earlier run is never reused."
MAX_HASHED_BYTES = 1024 * 1024  # A larger file is known by its size and its times.

Stamps = dict[
    str, str | None
]  # By path. None is a pattern that matched nothing, or a file that cannot be read.


def last_success(runs: Sequence[Record], asked: CreateRequest) -> Record | None:
    """`runs` are the newest first."""
    for run in runs:
        if run.request.cwd != asked.cwd or not run.has_started:
            continue
        is_filter = asked.capture and (asked.has_piped_input or run.request.has_piped_input)
        if not is_filter and run.exit and run.exit.succeeded and joining.is_identical(run, asked):
            return run
        if set(run.request.generates or ()) & set(asked.generates or ()):  # It may have written over them.
            return None
    return None


async def reusable(runtime: Runtime, record: Record) -> Record | None:
    """If there is none, the run's own sources are stamped, and it gets a notice of what has changed."""
    request, store = record.request, runtime.store
    if record.is_far:
        record.notices += (ON_A_TARGET,)
        return None
    runs = [
        each.record for each in runtime.sessions.alike(request, record.job.base_name if record.job else None)
    ]
    earlier = last_success(runs, request) if record.may_reuse else None
    stamps = await asyncio.to_thread(stamps_of, request.cwd, request.sources or ())
    reason = _unknown(stamps)
    if earlier:
        reason = await asyncio.to_thread(why_stale, request, store.folder(earlier.run_id), lambda *_: stamps)
        if reason is None:
            return earlier
    if reason:
        record.notices += (f"{'Run again' if earlier else 'It cannot be reused'}, since {reason}.",)
    with contextlib.suppress(OSError):  # Without them, it is never reused.
        await asyncio.to_thread(write_private, store.folder(record.run_id) / FILE_NAME, json.dumps(stamps))
    return None


def stamps_of(cwd: str, patterns: tuple[str, ...]) -> Stamps:
    stamps: Stamps = {}
    for pattern in patterns:
        found = {path: _stamp(Path(cwd, path)) for path in globs.files(cwd, pattern)}
        stamps.update(found or {pattern: None})
    return stamps


def why_stale(
    request: CreateRequest, folder: Path, stamp: Callable[[str, tuple[str, ...]], Stamps] = stamps_of
) -> str | None:
    """Why the run in `folder` will not do for `request`, as a clause. This blocks."""
    missing = [each for each in request.generates or () if not any(globs.matches(request.cwd, each))]
    if missing:
        return f"{some_of(missing, 3)} {'is' if len(missing) == 1 else 'are'} missing"
    if not request.sources:
        return None
    try:
        before = json.loads((folder / FILE_NAME).read_bytes())
    except (OSError, ValueError):
        return "the sources of the last run are not known"
    now = stamp(request.cwd, request.sources)
    changed = sorted(path for path in {*now, *before} if now.get(path) != before.get(path))
    return f"{some_of(changed, 3)} changed" if changed else _unknown(now)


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
