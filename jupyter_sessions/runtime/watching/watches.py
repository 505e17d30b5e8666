"""Each watch: from a run's start until a change has put another run in its place, or it is stopped.

Between two runs, a watch is a pending run, so it is listed and stopped, and outlives its host.
"""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from dataclasses import dataclass, field

from ...holder import tree
from ...model.errors import ApiError, some_of
from ...model.record import Schedule
from ...model.requests import RerunRequest
from ...model.states import EndReason, Phase, now_ms
from .. import stopping, watched_files
from ..core import Runtime
from ..pending import Pending
from ..reruns import Reruns, next_step
from ..session import Session
from ..watched_files import Snapshot
from .blame import SETTLE_MS, Span, Verdict, verdict

LOOK_AGAIN_SECONDS = 0.25  # While a change is undecided.
MAX_RESTARTS = 5  # In a row, for a file that changes as each run starts. Then it is an output.
EARLIER_RUNS = 10


@dataclass
class Learnt:
    """What one watch has found out, from run to run."""

    outputs: set[str] = field(default_factory=set)
    sources: set[str] = field(default_factory=set)  # They have changed while nothing ran.
    restarts: Counter[str] = field(default_factory=Counter)
    cause: Snapshot = field(
        default_factory=dict
    )  # The files for which the run was started, as they were then.


class Watches:
    def __init__(self, runtime: Runtime, pending: Pending, reruns: Reruns) -> None:
        self._runtime, self._sessions, self._pending, self._reruns = (
            runtime,
            runtime.sessions,
            pending,
            reruns,
        )
        self._tasks: dict[str, asyncio.Task[None]] = {}  # By the id of the run whose files are watched.
        self._learnt: dict[str, Learnt] = {}  # By session id.
        self._has_started = False

    def observe_exits(self) -> None:
        """Before the adoptions, so that an exit while no host ran is seen."""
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
        if what == "listed" and record.exit is None:  # One watch of an action is enough.
            for other in self._sessions.rivals(record.request):
                if other.record.awaits_change:
                    stopping.begin(self._runtime, other)
        key = record.schedule.follows if record.schedule and record.awaits_change else record.run_id
        run = self._sessions.runs.get(key or "", session)
        if self._has_started and run.phase not in (Phase.PENDING, Phase.STARTING) and self._holder(run):
            if run.record.run_id not in self._tasks:
                self._tasks[run.record.run_id] = self._runtime.tasks.start(self._watch(run))
        elif run is session and record.awaits_change and record.exit is None and self._has_started:
            stopping.call_off(self._runtime, session, "The record of its last run is gone.")

    def _goes_on(self, session: Session) -> bool:
        record, exit = session.record, session.exit
        is_stopped = exit is None or (exit.reason is EndReason.STOPPED and record.failure is None)
        is_up_to_date = record.schedule is not None and record.schedule.reused
        if (is_stopped and not is_up_to_date) or record.stop_grace is not None or session.closing:
            return False
        is_known = record.has_started or record.schedule is not None
        return is_known and session.knows_env and not stopping.successors(self._runtime, session)

    def _holder(self, run: Session) -> Session | None:
        """What keeps the watch on: the run itself, and after its end, the pending run that follows it."""
        if run.exit is None:
            return run if run.record.stop_grace is None else None
        return next(
            (each for each in stopping.successors(self._runtime, run) if each.record.is_automatic), None
        )

    async def _watch(self, run: Session) -> None:
        record, request = run.record, run.record.request
        learnt = self._learnt.setdefault(record.session_id, Learnt())
        try:
            folder = self._runtime.store.folder(record.run_id)
            before = {**await asyncio.to_thread(watched_files.snapshot_of, request, folder), **learnt.cause}
            if not before:
                _say(run, f"No file matches {some_of(request.watch or ())} yet.")
            with watched_files.changes(request, lambda sentence: _say(run, sentence)) as news:
                while await self._until_news(run, news):
                    now = await asyncio.to_thread(watched_files.scan, request)
                    edits = await self._edits(run, learnt, before, now, news)
                    if edits and await self._run_again(run, learnt, edits, now):
                        return
            if all(each.exit for each in self._sessions.with_id(record.session_id)):
                self._learnt.pop(record.session_id, None)
        finally:
            del self._tasks[record.run_id]

    async def _until_news(self, run: Session, news: asyncio.Event) -> bool:
        """False once the watch is over."""
        over = self._sessions.changes.until(lambda: self._holder(run) is None)
        waits = [asyncio.ensure_future(each) for each in (news.wait(), over)]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for each in waits:
                each.cancel()
        news.clear()
        return self._holder(run) is not None

    async def _edits(
        self, run: Session, learnt: Learnt, before: Snapshot, now: Snapshot, news: asyncio.Event
    ) -> list[str]:
        changed = sorted(path for path in {*before, *now} if before.get(path) != now.get(path))
        held = await asyncio.to_thread(_open_files, run.process.pid) if changed and run.process else set()
        alike = self._sessions.named_like(run.record.request)[:EARLIER_RUNS]
        span, earlier = (
            _span(run),
            [_span(each) for each in alike if each is not run and each.record.has_started],
        )
        edits, outputs = list[str](), list[str]()
        for path in changed:
            at, old = now[path] // 1_000_000 if path in now else now_ms(), before.get(path)
            is_idle = span.end is not None and at > span.end
            if is_idle and path in now:
                learnt.sources.add(path)
                learnt.outputs.discard(path)
            is_own = (
                os.path.join(run.record.request.cwd, path) in held or learnt.restarts[path] >= MAX_RESTARTS
            )
            if path in learnt.outputs or (is_own and not is_idle):
                found = Verdict.OUTPUT
            elif path in learnt.sources or path not in now:
                found = Verdict.EDIT
            else:
                found = verdict(at, old and old // 1_000_000, span, earlier, now_ms())
            if found is Verdict.UNDECIDED:
                asyncio.get_running_loop().call_later(LOOK_AGAIN_SECONDS, news.set)
            else:
                (edits if found is Verdict.EDIT else outputs).append(path)
        if fresh := [path for path in outputs if path not in learnt.outputs]:
            learnt.outputs.update(fresh)
            _say(run, f"Taken for its own output, and not watched while it runs: {some_of(fresh, 3)}.")
        return edits

    async def _run_again(self, run: Session, learnt: Learnt, edits: list[str], now: Snapshot) -> bool:
        if (holder := self._holder(run)) is None:
            return True
        span = _span(run)
        early = [
            path for path in edits if now.get(path, 0) // 1_000_000 <= (span.end or span.start + SETTLE_MS)
        ]
        learnt.restarts = Counter({path: learnt.restarts[path] + 1 for path in early})
        learnt.cause = {path: now[path] for path in edits if path in now}
        try:
            steps = await self._reruns.steps(holder, RerunRequest(again=True, any_env=True))
            if self._holder(run) is not None:
                self._runtime.refuse_if_shutting_down()
                following, _ = self._reruns.follow(run, steps)
                following.record.notices += (f"Run again, since {some_of(edits, 3)} changed.",)
                stopping.begin(self._runtime, run)
        except ApiError as error:
            _say(holder, f"It could not be run again: {error.message}")
            return False
        return True


def _span(run: Session) -> Span:
    return Span(run.record.started_at, run.exit.at if run.exit else None)


def _open_files(pid: int | None) -> set[str]:
    """Such as a server's log or database. Only Linux says."""
    pids = [pid, *(each.pid for each in tree.members(pid))] if pid else []
    return {path for each in pids for path in tree.open_files(each)}


def _say(run: Session, sentence: str) -> None:
    if sentence not in run.record.notices:
        run.record.notices = (*run.record.notices[-7:], sentence)
        run.changed("record")
