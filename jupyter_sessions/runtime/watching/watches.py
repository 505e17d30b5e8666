"""The life of a watch, from a run's start until a change replaces that run or it is stopped.

Between two runs, a watch is a pending run, so it is listed and stopped, and outlives its host.
"""

from __future__ import annotations

import asyncio
import os
import shlex

from ...model.errors import ApiError, some_of
from ...model.record import Schedule
from ...model.requests import RerunRequest
from ...model.states import EndReason, Phase
from ...model.store_paths import short_path
from .. import groups, stopping, watched_files
from ..core import Runtime
from ..pending import Pending
from ..reruns import Reruns, next_step
from ..session import Session
from ..watched_files import Snapshot
from . import changes
from .changes import SortedChanges, WatchState

RECHECK_SECONDS = 0.25  # How often to check again while a change is in doubt.
MAX_ECHOES = 3  # Two watches that each write what the other watches would never rest.


def is_watched(runtime: Runtime, run: Session) -> bool:
    """Whether a change would rerun this run, or already has."""
    goes_on = (
        run.exit is None or run.record.next_run or run.successor or stopping.pending_reruns(runtime, run)
    )
    return bool(run.record.request.watch and goes_on)


class Watches:
    def __init__(self, runtime: Runtime, pending: Pending, reruns: Reruns) -> None:
        self._runtime, self._sessions = runtime, runtime.sessions
        self._pending, self._reruns = pending, reruns
        self._tasks: dict[str, asyncio.Task[None]] = {}  # By the id of the run whose files are watched.
        self._states: dict[str, WatchState] = {}  # By session id.
        self._has_started = False

    def observe_exits(self) -> None:
        """Start observing exits. Call it before adoption, to see those that happened while no host ran."""
        self._sessions.observers.append(self._observe)

    def start(self) -> None:
        self._has_started = True
        for session in [*self._sessions.active, *self._sessions.pending]:
            self._observe(session, "record")

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        if not record.request.watch:
            return
        if what == "exit" and self._goes_on(session):
            schedule = Schedule(follows=record.run_id, awaits_change=True)
            self._pending.submit([next_step(record)], schedule)
            if need := self._sessions.runs.get(
                record.failure.extra.get("runId", "") if record.failure else ""
            ):
                record.notices += (f"`logs {shlex.quote(need.name)}` shows why.",)
        if what == "listed" and record.exit is None:  # One watch of an action is enough.
            for other in self._sessions.rivals(record.request):
                if other.record.awaits_change:
                    stopping.begin(self._runtime, other)
        key = record.schedule.follows if record.schedule and record.awaits_change else record.run_id
        run = self._sessions.runs.get(key or "", session)
        if what == "exit" and run is not session:
            run.changed("state")  # Its watch may have ended.
        if self._has_started and run.phase not in (Phase.PENDING, Phase.STARTING) and self._live_run_of(run):
            if run.record.run_id not in self._tasks:
                self._tasks[run.record.run_id] = self._runtime.tasks.start(self._watch(run))
        elif run is session and record.awaits_change and record.exit is None and self._has_started:
            stopping.cancel(self._runtime, session, "The record of its last run is gone.")

    def _goes_on(self, session: Session) -> bool:
        record, exit = session.record, session.exit
        is_stopped = exit is None or (exit.reason is EndReason.STOPPED and record.failure is None)
        if is_stopped or record.stop_grace is not None or session.closing:
            return False
        is_known = record.has_started or record.schedule is not None
        return is_known and session.knows_env and not stopping.pending_reruns(self._runtime, session)

    def _live_run_of(self, run: Session) -> Session | None:
        """The run that keeps the watch alive: this one, or once it has ended, its pending successor."""
        if run.exit is None:
            return run if run.record.stop_grace is None else None
        return next(
            (each for each in stopping.pending_reruns(self._runtime, run) if each.record.is_automatic), None
        )

    async def _watch(self, run: Session) -> None:
        record, request = run.record, run.record.request
        state = self._states.setdefault(record.session_id, WatchState())
        try:
            folder = self._runtime.store.folder(record.run_id)
            before = await asyncio.to_thread(watched_files.snapshot_of, request, folder)
            if not before:
                _say(run, f"No file in {short_path(request.cwd)} matches {some_of(request.watch or ())} yet.")
            with watched_files.changes(request, before, lambda sentence: _say(run, sentence)) as news:
                while await self._until_news(run, news):
                    found = await self._sort_changes(run, state, before)
                    if found.is_due and await self._run_again(run, state, found):
                        return
                    if found.doubts and not found.is_due:
                        asyncio.get_running_loop().call_later(RECHECK_SECONDS, news.set)
            if all(each.exit for each in self._sessions.with_id(record.session_id)):
                self._states.pop(record.session_id, None)
        finally:
            del self._tasks[record.run_id]

    async def _until_news(self, run: Session, news: asyncio.Event) -> bool:
        """Wait for a change of files. False once the watch is over."""
        over = self._sessions.changes.until(lambda: self._live_run_of(run) is None)
        waits = [asyncio.ensure_future(each) for each in (news.wait(), over)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
        news.clear()
        return self._live_run_of(run) is not None

    async def _sort_changes(self, run: Session, state: WatchState, before: Snapshot) -> SortedChanges:
        now = await asyncio.to_thread(watched_files.scan, run.record.request)
        pid = run.process.pid if run.process and now != before else None
        written = await asyncio.to_thread(changes.open_for_writing, pid)
        found = changes.sort(self._sessions, run, state, before, now, written)
        state.outputs = (state.outputs | set(found.outputs)) - set(found.edits)
        if found.outputs:
            _say(
                run, f"Taken for its own output, and not watched while it runs: {some_of(found.outputs, 3)}."
            )
        return found

    def _is_an_echo(self, run: Session, paths: list[str]) -> bool:
        """Whether other watches have written all of these."""
        theirs = {
            os.path.normpath(os.path.join(other.record.request.cwd, path))
            for key, state in self._states.items()
            if key != run.record.session_id and (other := self._sessions.newest_with_id(key))
            for path in state.outputs
        }
        return all(os.path.normpath(os.path.join(run.record.request.cwd, path)) in theirs for path in paths)

    async def _run_again(self, run: Session, state: WatchState, found: SortedChanges) -> bool:
        """Start the rerun. False if none was started, and this run's files must still be watched."""
        if (live := self._live_run_of(run)) is None:
            return True
        paths = [*found.edits, *found.doubts]
        if not self._is_an_echo(run, paths):
            for each in self._states.values():
                each.echoes = 0
        elif state.echoes >= MAX_ECHOES:
            _say(
                run,
                f"Not run again for {some_of(paths, 3)}: this and another watch keep starting each other.",
            )
            return False
        else:
            state.echoes += 1
        state.streaks, state.on_trial = found.streaks, set(found.doubts)
        try:
            steps = await self._reruns.steps(live, RerunRequest(again=True, any_env=True), is_automatic=True)
            await groups.stop_members(self._runtime, run)
            if self._live_run_of(run) is not None:
                self._runtime.refuse_if_shutting_down()
                following, _ = self._reruns.follow(run, steps)
                following.record.notices += (f"Run again, since {some_of(paths, 3)} changed.",)
                if run.exit is None:  # Anyone waiting for this run gets the next run's result.
                    run.record.next_run = following.record.run_id
                stopping.begin(self._runtime, run)
        except ApiError as error:
            _say(live, f"It could not be run again: {error.message}")
            return False
        return True


def _say(run: Session, sentence: str) -> None:
    if sentence not in run.record.notices:
        run.record.notices = (*run.record.notices[-7:], sentence)
        run.changed("record")
