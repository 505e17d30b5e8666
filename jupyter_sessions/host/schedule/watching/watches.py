"""The life of a watch, from a run's start until a change replaces that run or it is stopped.

Between two runs, a watch is a pending run, so it is listed and stopped, and outlives its host.
"""

from __future__ import annotations

import asyncio
import shlex
import time
from dataclasses import replace

from ....store.paths import short_path
from ....wire.errors import ApiError, some_of
from ....wire.states import Phase, now_ms
from ...core import Runtime
from ...runs import stopping, watched_files
from ...runs.watched_files import Snapshot, WatchedFiles
from ...session import Session
from .. import groups
from ..after_exit import Next, Why
from ..again import Reruns
from . import events
from .activity import Activity, with_needs
from .loops import Loop

POLL_SECONDS = 1  # No event comes for another machine's write, or past the limit on watches.
DOUBT_SECONDS = 0.25  # While a run may be starting itself, so that its idle moments are seen.
POLL_SHARE = 0.05  # A large tree is polled less often, so that it takes at most this share of the time.
QUIET_SECONDS, BURST_SECONDS = 0.15, 1.6  # A burst of saves is over after this pause, or at the latest then.
MAX_PAUSE_MS = 60_000  # Should the host end during a pause, the next one starts the run by then.
CHANGED = ""  # In a snapshot, a digest that no file has.
LOOPING = (
    "Waiting for the next change, since each run itself changes {}. Put that in `generates` (--generates)."
)


def is_watched(runtime: Runtime, run: Session) -> bool:
    """Whether a change would rerun this run, or already has."""
    goes_on = (
        run.exit is None or run.record.next_run or run.successor or stopping.pending_reruns(runtime, run)
    )
    return bool(run.record.request.watch and goes_on)


class Watches:
    def __init__(self, runtime: Runtime, reruns: Reruns) -> None:
        self._runtime, self._sessions = runtime, runtime.sessions
        self._reruns = reruns
        self._tasks: dict[str, asyncio.Task[None]] = {}  # By the id of the run whose files are watched.
        self._loops: dict[str, Loop] = {}  # By session id.

    def start(self) -> None:
        self._sessions.observers.append(self._observe)
        for session in [*self._sessions.active, *self._sessions.pending]:
            self._observe(session, "record")

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        goal = record.schedule and record.schedule.goal and self._sessions.runs.get(record.schedule.goal)
        if goal and goal.record.request.watch and session.phase is Phase.RUNNING:
            self._begin(goal)
        if not record.request.watch:
            return
        failed_need = record.failure.extra.get("runId", "") if what == "exit" and record.failure else ""
        if need := self._sessions.runs.get(failed_need):
            record.notices += (f"`logs {shlex.quote(need.name)}` shows why.",)
        if what == "listed" and record.exit is None:  # One watch of an action is enough.
            for other in self._sessions.rivals(record.request):
                if other.record.awaits_change:
                    stopping.begin(self._runtime, other)
        key = record.rerun_of if record.awaits_change else record.run_id
        run = self._sessions.runs.get(key or "", session)
        if what == "exit" and run is not session:
            run.changed("state")  # Its watch may have ended.
        if run.phase not in (Phase.PENDING, Phase.STARTING) and self._live_run_of(run):
            self._begin(run)
        elif run is session and record.awaits_change and record.exit is None:
            stopping.cancel(self._runtime, session, "The record of its last run is gone.")

    def _begin(self, run: Session) -> None:
        if run.record.run_id not in self._tasks:
            self._tasks[run.record.run_id] = self._runtime.tasks.start(self._watch(run))

    def _live_run_of(self, run: Session) -> Session | None:
        """The run that keeps the watch alive: this one, or once it has ended, its pending successor."""
        if run.exit is None:
            return run if run.record.stop_grace is None else None
        return next(
            (each for each in stopping.pending_reruns(self._runtime, run) if each.record.is_automatic), None
        )

    async def _watch(self, run: Session) -> None:
        record, request = run.record, run.record.request
        folder = self._runtime.store.folder(record.run_id)
        try:
            files = watched_files.of(request, folder)
            before = await asyncio.to_thread(files.at_start, folder)
            if not before:
                _say(run, f"No file in {short_path(request.cwd)} matches {some_of(request.watch or ())} yet.")
            with events.of_files(request.cwd, before) as news:
                while run.phase in (Phase.PENDING, Phase.STARTING):
                    # A need may read an edit that is undone before the run itself starts.
                    if (now := await asyncio.to_thread(files.scan)) != before:
                        changed = _differing(before, await _after_burst(files, now)) & before.keys()
                        before = before | dict.fromkeys(changed, CHANGED)
                    await self._until_news(run, news, POLL_SECONDS)
                if needs := [each.record for each in with_needs(self._sessions, run)[:-1]]:
                    before = before | await asyncio.to_thread(files.made_by, needs)
                await self._follow_files(run, files, before, news)
            if all(each.exit for each in self._sessions.with_id(record.session_id)):
                self._loops.pop(record.session_id, None)
        finally:
            del self._tasks[record.run_id]

    async def _follow_files(
        self, run: Session, files: WatchedFiles, before: Snapshot, news: asyncio.Event
    ) -> None:
        """Compare the files with `before` again and again, until the run is replaced or the watch is over."""
        loop, activity = self._loops.setdefault(run.record.session_id, Loop()), Activity(self._sessions, run)
        seen, edits, pause, changed_at = before, set[str](), 0, 0
        while live := self._live_run_of(run):
            is_in_doubt, began = loop.streak > 1 or bool(loop.files), time.monotonic()
            await activity.begin_look(measure=is_in_doubt)
            now = await asyncio.to_thread(files.scan)
            rest = max(
                DOUBT_SECONDS if is_in_doubt else POLL_SECONDS, (time.monotonic() - began) / POLL_SHARE
            )
            if now != seen:
                at = min(activity.time_of(files, path) for path in _differing(seen, now))
                was_idle = await activity.was_idle()
                now = await _after_burst(files, now)
                if by_others := {
                    path for path in _differing(seen, now) if was_idle or activity.did_not_change(files, path)
                }:
                    # The run had changed these itself, so an edit that undoes it is a change too.
                    before = before | dict.fromkeys(by_others & loop.files.keys(), CHANGED)
                    loop.rule_out(by_others)
                changed_at = max(
                    (
                        activity.time_of(files, path) if path in now else now_ms()
                        for path in _differing(seen, now)
                    ),
                    default=changed_at,
                )
                late, known = activity.note_changes(_differing(seen, now), loop), dict(loop.files)
                seen, edits = now, late | (_differing(before, now) - known.keys())
                pause = loop.pause_after(activity.round(at, edits, before)) if edits and not by_others else 0
                edits -= dict(loop.files.items() - known.items()).keys()  # They are a loop after all.
            if edits and await self._run_again(run, sorted(edits), files, pause, changed_at):
                return
            if own := loop.files and sorted(loop.files.keys() & _differing(before, now)):
                for each in {run, live}:
                    _say(each, LOOPING.format(some_of(own, 3)))
            await self._until_news(run, news, rest)

    async def _until_news(self, run: Session, news: asyncio.Event, seconds: float) -> None:
        phase = run.phase
        moved_on = self._sessions.changes.until(
            lambda: run.phase is not phase or self._live_run_of(run) is None, seconds
        )
        waits = [asyncio.ensure_future(each) for each in (news.wait(), moved_on)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
        news.clear()

    async def _run_again(
        self, run: Session, paths: list[str], files: WatchedFiles, pause: int, changed_at: int
    ) -> bool:
        """Start the rerun. False if none was started, and this run's files must still be watched."""
        if (live := self._live_run_of(run)) is None:
            return True
        try:
            steps = await self._reruns.steps(live, None)
            await groups.stop_members(self._runtime, run)
            if self._live_run_of(run) is None:
                return True
            self._runtime.refuse_if_shutting_down()
            following = self._reruns.again(run, Next(Why.CHANGED, changed_at=changed_at), steps)
        except ApiError as error:
            _say(live, f"It could not be run again: {error.message}")
            return False
        following.record.notices += (f"Run again, since {some_of(paths, 3)} changed.",)
        stopping.begin(self._runtime, run)
        if pause:
            self._put_off(following, now_ms() + MAX_PAUSE_MS)
            await run.changes.until(lambda: run.exit)
            if await _changes_within(files, pause):
                self._loops[run.record.session_id].rule_out()
            self._put_off(following, 0)
        return True

    def _put_off(self, goal: Session, until: int) -> None:
        for each in with_needs(self._sessions, goal):
            if each.phase is Phase.PENDING and each.record.schedule:
                each.record.schedule = replace(each.record.schedule, not_before=until)
                each.changed("record")


def _differing(before: Snapshot, now: Snapshot) -> set[str]:
    return {path for path, _ in before.items() ^ now.items()}


async def _after_burst(files: WatchedFiles, now: Snapshot) -> Snapshot:
    last, end = None, time.monotonic() + BURST_SECONDS
    while now != last and time.monotonic() < end:
        await asyncio.sleep(QUIET_SECONDS)
        last, now = now, await asyncio.to_thread(files.scan)
    return now


async def _changes_within(files: WatchedFiles, seconds: float) -> bool:
    first, end = await asyncio.to_thread(files.scan), time.monotonic() + seconds
    while time.monotonic() < end:
        await asyncio.sleep(QUIET_SECONDS)
        if await asyncio.to_thread(files.scan) != first:
            return True
    return False


def _say(run: Session, sentence: str) -> None:
    if run.record.notices[-1:] != (sentence,):  # The last is the one that `list` shows.
        run.record.notices = (*(each for each in run.record.notices[-7:] if each != sentence), sentence)
        run.changed("record")
