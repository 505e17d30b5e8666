"""An ended run leaves the list, then memory, and at last loses its log. Its result stays."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections import Counter
from weakref import WeakKeyDictionary

from ...holder import tree
from ...store import retention
from ...store.retention import Ended
from ...wire.errors import ApiError
from ...wire.states import now_ms
from ..core import Runtime
from ..schedule.sweeps.registry import Sweeps
from ..session import Session

DAY_MS = 86_400_000
READER_MS = DAY_MS  # After this long, a reader's pid has probably been reused.
AT_A_TIME = 200  # How many runs are shelved, or how many shelved logs dropped for room, in one step.


class Retiring:
    def __init__(self, runtime: Runtime, sweeps: Sweeps) -> None:
        self._runtime, self._sweeps = runtime, sweeps
        self.has_news = False  # A run has ended, or an ended one has changed.
        self.is_expiry_due = False
        self._task: asyncio.Task[None] | None = None
        self._sizes: WeakKeyDictionary[Session, tuple[int, int]] = WeakKeyDictionary()  # With its `q` then.

    def run_pass(self) -> None:
        if not self.has_news or (self._task and not self._task.done()):
            return
        ended = [
            each for each in self._runtime.sessions.runs.values() if each.exit and not each.record.job_of
        ]
        idle = sorted((each for each in ended if not self._is_in_use(each)), key=_ended_at)
        self._hide(idle)
        self.has_news = len(idle) < len(ended)
        self._task = self._runtime.tasks.start(self._retire(idle))

    def _is_in_use(self, session: Session) -> bool:
        runtime = self._runtime
        is_read = _is_being_read(session) or runtime.metrics.is_reading(session)
        return is_read or bool(session.closing or runtime.sessions.waiting_on(session))

    @property
    def _oldest(self) -> int:
        return int(now_ms() - self._runtime.settings.retention_days * DAY_MS)

    def _hide(self, runs: list[Session]) -> None:
        """Take off the list the runs that are too old, or for which their project's list has no room."""
        counts, oldest, sessions = Counter[str | None](), self._oldest, self._runtime.sessions
        for run in reversed([each for each in runs if each.record.listed]):
            counts[project := run.record.request.project] += 1
            if counts[project] > self._runtime.settings.retention_listed or _ended_at(run) < oldest:
                sessions.unlist(run, "CLOSED", "the list has no room for it", hide=True)

    async def _retire(self, runs: list[Session]) -> None:
        sessions, results = self._runtime.sessions, self._runtime.store.results
        off_the_list = [each for each in runs if not (each.record.listed or each.record.sweep)]
        off_the_list.sort(key=lambda run: run.record.created_at)
        for start in range(0, len(off_the_list), AT_A_TIME):
            await sessions.shelve(off_the_list[start : start + AT_A_TIME])
        kept = [each for each in runs if each.exit and not sessions.is_shelved(each.record.run_id)]
        self.has_news |= not set(kept).isdisjoint(off_the_list)
        if self.is_expiry_due:
            self.is_expiry_due = False
            await self._runtime.store.erase_with(functools.partial(self._expire, self._oldest))
            for run in kept:
                if run.record.sweep and run.record.sweep.log_bytes and _ended_at(run) < self._oldest:
                    await self._trim_sweep(run, 0)
        logs = [self._log_of(each) for each in kept if each.exit]
        room = self._runtime.settings.retention_bytes - results.log_bytes
        if sum(each.size for each in logs) > room:
            largest = await asyncio.to_thread(results.largest_logs, AT_A_TIME)
            if await self._runtime.store.erase_with(functools.partial(self._note_gone, largest)):
                self.has_news = True
                return
            if len(largest) == AT_A_TIME:  # Smaller logs than these wait for a later pass.
                logs = [each for each in logs if each.size >= largest[-1].size]
                room -= sum(self._log_of(each).size for each in kept) - sum(each.size for each in logs)
                self.has_news = True
            await self._trim([*logs, *largest], room + sum(each.size for each in largest))

    def _expire(self, oldest: int) -> None:
        store = self._runtime.store
        for log in store.results.logs_before(oldest):
            if not self._runtime.is_shutting_down:
                retention.expire(store.folder(log.run_id))
                store.results.note_dropped_log(log.run_id, has_expired=True)

    def _note_gone(self, logs: list[Ended]) -> bool:
        """Whether the index counted any that are gone, as it does if it was not saved after their drop."""
        store = self._runtime.store
        sizes = {
            log: retention.droppable_bytes(store.folder(log.run_id), is_failure=log.is_failure)
            for log in logs
        }
        for log in [each for each in logs if not sizes[each]]:
            store.results.note_dropped_log(log.run_id, has_expired=False)
        return not all(sizes.values())

    async def _trim_sweep(self, run: Session, room: int) -> None:
        with contextlib.suppress(ApiError):  # A damaged sweep must not stop the retention of all else.
            await self._sweeps.trim_logs(run, room)

    def _log_of(self, session: Session) -> Ended:
        record = session.record
        if record.sweep:
            self._sizes[session] = session.q, record.sweep.log_bytes
        elif self._sizes.get(session, (None,))[0] != session.q:
            self._sizes[session] = session.q, self._runtime.store.droppable_bytes(record)
        return Ended(record.run_id, _ended_at(session), self._sizes[session][1], not record.succeeded)

    async def _trim(self, logs: list[Ended], room: int) -> None:
        store, by_id = self._runtime.store, {each.run_id: each for each in logs}

        def drop(log: Ended) -> None:
            retention.drop_output(store.folder(log.run_id), is_failure=log.is_failure)
            store.results.note_dropped_log(log.run_id, has_expired=False)

        for run_id, left in retention.to_trim(logs, room).items():
            session = self._runtime.sessions.runs.get(run_id)
            if session is None or session.exit is None:
                continue
            if session.record.sweep:
                await self._trim_sweep(session, left)
            else:
                self._sizes[session] = session.q, 0
                await store.erase_with(functools.partial(drop, by_id[run_id]))


def _ended_at(session: Session) -> int:
    return session.exit.at if session.exit else 0


def _is_being_read(session: Session) -> bool:
    """Whether the command line that started this ended run may still be reading its streams."""
    pid = session.record.request.reader_pid
    return bool(pid and now_ms() - _ended_at(session) < READER_MS and tree.look_up(pid))
