"""Whether an earlier run can be reused: its sources are unchanged, and so is what it generated."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ... import globs
from ...holder import results
from ...store.record import Job, Record
from ...wire.create import CreateRequest
from ...wire.errors import some_of
from ..core import Runtime
from ..registry import Registry
from .admission import Index, admit
from .sources import Sources

ON_A_TARGET = "Its files are on its target, so an earlier run is never reused."


@dataclass(frozen=True)
class Result:
    """An earlier run that might be reused."""

    folder: Path
    outputs_folder: Path  # Where its outputs are noted: its own folder, or its sweep's.
    started_at: int


async def reusable(runtime: Runtime, record: Record) -> Record | None:
    """Find an earlier run that is up to date.

    If there is none, stamp this run's sources, and add a notice of what changed.
    """
    request, store = record.request, runtime.store
    if record.has_files_elsewhere:
        record.notices += (ON_A_TARGET,)
        return None
    earlier = _last_success(runtime, request, record.job) if record.may_reuse else None
    check = Check(needs_of(runtime.sessions, record))
    if earlier is None:
        reason = await asyncio.to_thread(check.sources.unreadable, request)
    elif not (reason := await asyncio.to_thread(check.why_stale, request, _result(runtime, earlier))):
        return earlier
    if reason:
        record.notices += (f"{'Run again' if earlier else 'It cannot be reused'}, since {reason}.",)
    await asyncio.to_thread(check.sources.store, request, store.folder(record.run_id))
    return None


async def has_newer_need(runtime: Runtime, needs: Iterable[CreateRequest], earlier: Record) -> bool:
    """Whether any need that names files is out of date, or has run since `earlier`."""
    check = Check([])
    for need in filter(lambda each: each.names_files, needs):
        last = _last_success(runtime, need, None)
        if last is None or last.has_files_elsewhere or last.started_at > earlier.started_at:
            return True
        if await asyncio.to_thread(check.why_stale, need, _result(runtime, last)):
            return True
    return False


def _last_success(runtime: Runtime, asked: CreateRequest, job: Job | None) -> Record | None:
    return admit(asked, Index(earlier=runtime.sessions.same_command(asked, job))).run


def _result(runtime: Runtime, record: Record) -> Result:
    folder = runtime.store.folder(record.run_id)
    return Result(folder, folder, record.started_at)


def needs_of(sessions: Registry, record: Record) -> list[Record]:
    """The runs that met this one's needs, of those that name files."""
    needs = (sessions.runs.get(key) for key in record.schedule.steps.values()) if record.schedule else ()
    shared = (sessions.shared_by(need).record for need in needs if need)
    return [need for need in shared if need.request.names_files]


class Check:
    """Compares earlier results with the files as they are now, for a run or a sweep that is starting."""

    def __init__(self, needs: list[Record]) -> None:
        self.sources, self._needs = Sources(), needs
        self.changed_outputs = functools.cache(self._compare_outputs)

    def why_stale(self, request: CreateRequest, result: Result) -> str | None:
        """Why `result` will not do for `request`, as a clause. Does blocking file I/O."""
        unwanted = globs.unwanted(request.generates)
        for pattern in globs.wanted(request.generates) or unwanted:
            if reason := self.changed_outputs(request.cwd, pattern, unwanted, result.outputs_folder):
                return reason
        if reason := self.sources.changed(request, result.folder, result.outputs_folder):
            return reason
        for need in self._needs:
            if need.exit and need.exit.at > result.started_at:
                return f"{need.request.name} has run again"
        return self.sources.unreadable(request)

    def _compare_outputs(self, cwd: str, pattern: str, unwanted: tuple[str, ...], folder: Path) -> str | None:
        if not any(globs.matches(cwd, pattern)):
            return f"{pattern} is missing"
        if (before := self.sources.results(str(folder))["generated"].get(pattern)) is None:
            return "the outputs of the last run are not known"
        is_left_out = globs.left_out(cwd, unwanted)
        before = {path: stamp for path, stamp in before.items() if not is_left_out(path)}
        now = {path: stamp for path, stamp in results.outputs(cwd, pattern).items() if not is_left_out(path)}
        if missing := sorted(before.keys() - now.keys()):
            return f"{some_of(missing, 3)} {'is' if len(missing) == 1 else 'are'} missing"
        changed = sorted(path for path in before or now if now[path] != before.get(path))
        return f"{some_of(changed, 3)} changed" if changed else None
