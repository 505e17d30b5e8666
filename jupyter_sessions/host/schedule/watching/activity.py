"""Ruling out that a run made a change: Jupyter saved the file, or the run had ended or was idle."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections import deque

import psutil

from ....wire.states import now_ms
from ...registry import Registry
from ...runs.watched_files import Snapshot, WatchedFiles
from ...session import Session
from .loops import SAME_POINT_MS, Loop, Round

Counts = dict[int | str, tuple[int, ...]]  # How often each process has read and written, by its pid.

_saves = deque[int](maxlen=1000)  # The ctime that each of this server's latest saves gave its file.


def note_save(os_path: str, **_: object) -> None:
    """A hook for Jupyter's contents manager. An error in it would fail the save."""
    with contextlib.suppress(OSError, TypeError, ValueError):
        _saves.append(os.stat(os_path).st_ctime_ns)


def with_needs(sessions: Registry, goal: Session) -> list[Session]:
    needs = goal.record.schedule.steps.values() if goal.record.schedule else ()
    return [*filter(None, map(sessions.runs.get, needs)), goal]


class Activity:
    """What one run has been doing, from one look at its files to the next."""

    def __init__(self, sessions: Registry, run: Session) -> None:
        self._sessions, self._run = sessions, run
        self._began = min(each.record.started_at for each in with_needs(sessions, run))
        self._looks: list[tuple[int, Counts | None]] = [(self._began, None)]
        self._written: dict[str, int] = {}  # When each file was last seen to change, from the run's start.

    async def begin_look(self, *, measure: bool) -> None:
        self._looks = [self._looks[-1], (now_ms(), await self._counts() if measure else None)]

    async def was_idle(self) -> bool:
        """Whether it is known to have done nothing since the last look."""
        counts = self._looks[0][1]
        return counts is not None and counts == await self._counts()

    def did_not_change(self, files: WatchedFiles, path: str) -> bool:
        at = self.time_of(files, path)
        return files.ctime(path) in _saves or all(each.exit and each.exit.at < at for each in self._writers())

    def time_of(self, files: WatchedFiles, path: str) -> int:
        """When a file changed, since the last look. Its own clock may be coarse, or another machine's."""
        return min(max(self._looks[0][0], (files.ctime(path) or 0) // 1_000_000), now_ms())

    def note_changes(self, paths: set[str], loop: Loop) -> set[str]:
        """Those of these changes to the loop's files that came too late to be the run's own."""
        looked, now = self._looks[0][0] - self._began, now_ms() - self._began
        late = {path for path in paths if not loop.is_own(path, self._written.get(path, 0), looked)}
        self._written.update(dict.fromkeys(paths, now))
        return late & loop.files.keys()

    def round(self, at: int, paths: set[str], before: Snapshot) -> Round:
        edited, exit = frozenset(paths & before.keys()), self._run.exit
        is_at_its_end = exit is not None and abs(exit.at - at) < SAME_POINT_MS
        return Round(edited, frozenset(paths - edited), at - self._began, is_at_its_end)

    def _writers(self) -> list[Session]:
        """The run, its needs, and the runs of other watches, which it may have set off."""
        watches = (each for each in self._sessions.runs.values() if each.record.request.watch)
        later = (each for each in watches if each.record.started_at > self._began)
        return [each for each in {*with_needs(self._sessions, self._run), *later} if each.record.has_started]

    async def _counts(self) -> Counts | None:
        writers = self._writers()
        live = [each for each in writers if each.exit is None]
        pids = [
            each.process.pid for each in live if each.process and each.process.pid and not each.record.target
        ]
        counts = await asyncio.to_thread(_counts, pids) if pids and len(pids) == len(live) else None
        return counts and counts | {each.record.run_id: () for each in writers}  # One may come and go unseen.


def _counts(pids: list[int]) -> Counts | None:
    """None if they cannot be known, as on macOS. Blocks."""
    try:
        tops = list(map(psutil.Process, pids))
        return {each.pid: each.io_counters()[:2] for top in tops for each in (top, *top.children(True))}
    except (psutil.Error, AttributeError, OSError):
        return None
