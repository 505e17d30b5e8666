"""The index of a store's runs, and the observers that are told when one changes.

An ended run that is off the list is shelved: it is only a line of the store's results. A lookup opens it
again, and it stays the same object while anybody holds it. A change takes it off the shelf.
"""

from __future__ import annotations

import asyncio
import heapq
import re
from collections import UserDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from weakref import WeakValueDictionary

from ..store.history import History
from ..store.record import Job, Record
from ..store.results import ID_START_CHARS, command_key, name_test
from ..store.store import Store
from ..tasks import Changes
from ..wire.create import CreateRequest
from ..wire.errors import session_not_found
from ..wire.fields import invalid
from ..wire.ids import SHORT_CHARS, short_id
from ..wire.states import Phase
from . import rules
from .damage import note_damage
from .lifecycle import ACTIVE
from .session import Session

# Called with "listed", "unlisted", "forgotten", or a change that a Session reports.
Observer = Callable[[Session, str], None]

READ_AT_A_TIME = 100  # Shelved runs. Then other requests get their turn.


class Index:
    """A multimap from keys to sessions, so that a start or an exit need not scan every run."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[Session, None]] = {}
        self._keys: dict[Session, set[Hashable]] = {}

    def set(self, session: Session, keys: Iterable[Hashable] = ()) -> None:
        old, new = self._keys.pop(session, set()), set(keys)
        for key in old - new:
            del self._groups[key][session]
            if not self._groups[key]:
                del self._groups[key]
        for key in new - old:
            self._groups.setdefault(key, {})[session] = None
        if new:
            self._keys[session] = new

    def get(self, *keys: Hashable) -> list[Session]:
        """The sessions that have any of these keys, oldest first within each key."""
        return list({session: None for key in keys for session in self._groups.get(key, ())})


class Runs(UserDict[str, Session]):
    """The runs in memory, by run id. Looking one up, unlike going through them, finds a shelved one too."""

    def __init__(self, open_shelved: Callable[[str], Session | None]) -> None:
        super().__init__()
        self._open_shelved = open_shelved

    def __missing__(self, key: str) -> Session:
        if session := self._open_shelved(key):
            return session
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return key in self.data or (isinstance(key, str) and self._open_shelved(key) is not None)


class Registry:
    def __init__(self, store: Store, history: History) -> None:
        self.runs = Runs(self._open_shelved)
        self._opened: WeakValueDictionary[str, Session] = WeakValueDictionary()  # Shelved, and still in use.
        self.listed: dict[str, Session] = {}  # By session id. Only a run that has started is here.
        self.active: set[Session] = set()
        self.pending: dict[Session, None] = {}  # The oldest first.
        self.observers: list[Observer] = []
        self.recall: Callable[[str], Session | None] = lambda key: None  # Loads a sweep's job, by either id.
        self.changes = Changes()
        self._by_slot, self._by_name, self._by_execution, self._by_awaited = (Index() for _ in range(4))
        self._by_command = Index()
        self._store, self._history = store, history

    def __iter__(self) -> Iterator[Session]:
        """The listed sessions, oldest first."""
        return iter(sorted(self.listed.values(), key=_created_at))

    def current(self) -> list[Session]:
        """The runs that are listed, or hidden and not shelved yet, oldest first."""
        found = (s for s in self.runs.values() if s.record.is_current)
        return sorted(found, key=_created_at)

    def current_with_id(self, key: str) -> list[Session]:
        """The current runs that have this session id or run id."""
        run = self.runs.get(key) or self.recall(key)
        return [run] if run and run.record.is_current else self.with_id(key)

    def find(self, key: str, *, unlisted: bool = False) -> Session | None:
        session = self.listed.get(key) or self.runs.get(key) or next(reversed(self.with_id(key)), None)
        session = session or self.recall(key) or self._with_short_id(key)
        return session if session and (unlisted or session.record.listed) else None

    def get(self, key: str, *, unlisted: bool = False) -> Session:
        if session := self.find(key, unlisted=unlisted):
            return session
        raise session_not_found(key)

    def _with_short_id(self, key: str) -> Session | None:
        if not (parts := re.fullmatch(rf"([0-9a-f]{{{SHORT_CHARS}}})(_\d+_\d+)?", key)):
            return None
        records = [run.record for run in self.runs.values()]
        if parts[2]:
            ids = {each.sweep.id + parts[2] for each in records if each.sweep}
        else:
            records += self._store.results.find("id_start", key[:ID_START_CHARS])
            ids = {each.run_id for each in records}
        if len(found := sorted(each for each in ids if short_id(each) == key)) > 1:
            raise invalid("Invalid id", f"Several runs begin with {key}. Give one of {', '.join(found)}.")
        return self.find(found[0], unlisted=True) if found and found != [key] else None

    def with_id(self, session_id: str) -> list[Session]:
        """The current runs with this session id: the last one, and any that is to follow it."""
        if found := self._by_slot.get(session_id):
            return found
        return [run for run in self._last_shelved("session", session_id) if run.record.is_current]

    def shared_by(self, run: Session) -> Session:
        """The run that it joined or reused in place of starting, or else itself."""
        joined = run.record.schedule and run.record.schedule.joined
        return self.runs.get(joined or "", run)

    def newest_with_id(self, session_id: str) -> Session | None:
        return max(self.with_id(session_id), key=_created_at, default=None)

    def rivals(self, request: CreateRequest) -> list[Session]:
        """The current runs that have the request's id or action, and so cannot run beside it."""
        return self._by_slot.get(*rules.slots(request))

    def named_like(self, request: CreateRequest, base_name: str | None = None) -> list[Session]:
        """The runs of that name in that project, the newest first. Of those shelved, only the last.

        With `base_name`, the runs of that name instead, and the jobs numbered after it.
        """
        names = [(base_name, request.project, "numbered")] if base_name else []
        found = self._by_name.get((base_name or request.name, request.project), *names)
        found += self._last_shelved("name", (base_name or request.name, request.project))
        found += self._last_shelved("base_name", (base_name, request.project)) if base_name else []
        return sorted(dict.fromkeys(found), key=_created_at)[::-1]

    def before(self, record: Record) -> Iterator[Session]:
        """All the earlier runs of its name, the newest first. Those shelved are read as they are reached."""
        key, time = (record.request.name, record.request.project), record.created_at
        earlier = [each for each in self._by_name.get(key) if each.record.created_at < time]
        earlier.sort(key=_created_at, reverse=True)
        shelved = self._open_each(self._store.results.find("name", key, before=time))
        return heapq.merge(earlier, shelved, key=_created_at, reverse=True)

    def same_command(self, request: CreateRequest, job: Job | None = None) -> Iterator[Record]:
        """The records with its `command_key`, like `before`. Those of a sweep's jobs are not among them."""
        key = command_key(request, job)
        in_memory = [each.record for each in sorted(self._by_command.get(key), key=_created_at)[::-1]]
        shelved = (
            each for each in self._store.results.find("named_command", key) if self.is_shelved(each.run_id)
        )
        return heapq.merge(in_memory, shelved, key=lambda record: record.created_at, reverse=True)

    def of_execution(self, request: CreateRequest) -> list[Session]:
        key = request.project, request.purpose.execution_id
        shelved = self._store.results.find("execution", key) if request.purpose.execution_id else ()
        return [*reversed(list(self._open_each(shelved))), *self._by_execution.get(key)]

    async def matching(
        self, pattern: str, projects: Iterable[str] = (), *, hidden: bool = False, failed: bool = False
    ) -> list[Session]:
        """The runs of a name or glob, oldest first, but no sweep's jobs. The options skip shelved ones."""
        found = list(self.runs.values())  # Any of these may be shelved while the results are read.
        select, matches = self._store.results.select, name_test(pattern)
        rows = await asyncio.to_thread(select, pattern, projects, hidden=hidden, failed=failed)
        for start in range(0, len(rows), READ_AT_A_TIME):
            records = self._store.results.read(rows[start : start + READ_AT_A_TIME])
            found += self._open_each(await asyncio.to_thread(list, records))
        runs = dict.fromkeys([*found, *self.runs.values()])
        return sorted((run for run in runs if matches(run.name) and not run.record.job_of), key=_created_at)

    async def shelve(self, sessions: list[Session]) -> None:
        """Drop ended runs from memory, once their results would outlast a power cut."""
        sessions = [each for each in sessions if each.exit and not self.is_shelved(each.record.run_id)]
        stored = await self._store.shelve([each.record for each in sessions])
        for session in sessions:
            if session.record.run_id in stored:
                self._drop(session)
                session.log.forget()  # Or an expired log could be read for as long as this object lingers.
                self._opened[session.record.run_id] = session

    def is_shelved(self, run_id: str) -> bool:
        return run_id not in self.runs.data

    def _open_shelved(self, run_id: str) -> Session | None:
        found = self._opened.get(run_id)
        return (
            found or next(self._open_each(self._store.results.find("id", run_id)), None) if run_id else None
        )

    def _last_shelved(self, key: str, value: object) -> list[Session]:
        return list(islice(self._open_each(self._store.results.find(key, value)), 1))

    def _open_each(self, records: Iterable[Record]) -> Iterator[Session]:
        for record in records:
            key, folder = record.run_id, str(self._store.folder(record.run_id))
            if self.is_shelved(key) and self._store.results.has(key):  # It may have been erased meanwhile.
                if (session := self._opened.get(key)) is None:
                    note_damage(folder, record)
                    session = self._opened[key] = Session(record, folder, self.tell)
                    session.log.end = record.marks[-1].offset
                yield session

    def waiting_on(self, session: Session) -> list[Session]:
        """The unstarted runs that need this one, are behind it, or are its reruns."""
        return [each for each in self._by_awaited.get(session.record.run_id) if not each.record.has_started]

    def stranded(self) -> list[Session]:
        """The current jobs that gave up waiting for another run, shelved or not, oldest first."""
        runs = [*self.runs.values(), *self._open_each(self._store.results.find("stranded", True))]
        return sorted((each for each in runs if each.record.is_stranded), key=_created_at)

    def add(self, record: Record) -> Session:
        return self._keep(Session(record, str(self._store.folder(record.run_id)), self.tell))

    def _keep(self, session: Session) -> Session:
        record, request = session.record, session.record.request
        self.runs[record.run_id] = session
        family = [(record.job.base_name, request.project, "numbered")] if record.job else []
        self._by_name.set(session, [] if record.job_of else [(request.name, request.project), *family])
        self._by_command.set(session, [] if record.job_of else [command_key(request, record.job)])
        if request.purpose.execution_id:
            self._by_execution.set(session, [(request.project, request.purpose.execution_id)])
        self._index(session)
        return session

    def add_to_list(self, session: Session) -> None:
        """List a run that has started, in place of the ended runs of its id and action."""
        self.supersede_for(session)
        self.listed[session.record.session_id] = session
        self.tell(session, "listed")

    def supersede_for(self, session: Session) -> None:
        """Unlist the ended runs that this one replaces. If it never started, it replaces only such runs."""
        record = session.record
        key, slots = (record.request.name, record.request.project), set(rules.slots(record.request))
        is_hidden = not record.job_of and self._store.results.last_is_hidden("name", key)
        last = self._last_shelved("name", key) if is_hidden else []
        hidden = [each for each in last if slots.intersection(rules.slots(each.record.request))]
        for other in [*self.rivals(record.request), *hidden]:
            is_older = other is not session and other.record.created_at <= record.created_at
            if is_older and other.exit and (record.has_started or not other.record.has_started):
                other.successor = session
                self.unlist(other, "SUPERSEDED", "a new run took its place")

    def unlist(self, session: Session, code: str, reason: str, *, hide: bool = False) -> None:
        """Take a run off the list. Its views get the rest of its output, then a fatal error with `code`."""
        record = session.record
        if not record.is_current:
            return
        record.listed, record.hidden = False, hide
        if self.listed.get(record.session_id) is session:
            del self.listed[record.session_id]
        if record.has_started and not hide:
            self._history.add("superseded" if code == "SUPERSEDED" else "closed", record, reason)
        session.changed("record")
        for view in list(session.views):
            view.evict(code, f'"{session.name}" left the list: {reason}.')
        self.tell(session, "unlisted")

    def erase(self, session: Session, reason: str) -> None:
        self.unlist(session, "CLOSED", reason)
        self.forget(session)
        self._store.erase(session.record.run_id)

    def forget(self, session: Session) -> None:
        """Drop an ended run from memory, and leave its files."""
        self._drop(session)
        for observer in list(self.observers):
            observer(session, "forgotten")

    def _drop(self, session: Session) -> None:
        record = session.record
        self.runs.data.pop(record.run_id, None)
        self._opened.pop(record.run_id, None)
        for index in (self._by_slot, self._by_name, self._by_command, self._by_execution):
            index.set(session)
        if self.listed.get(record.session_id) is session:
            del self.listed[record.session_id]

    def tell(self, session: Session, what: str) -> None:
        record = session.record
        if what != "views":
            if self._opened.pop(record.run_id, None):
                self._keep(session)
            self._index(session)
        if what == "exit" and record.has_started and record.last_exit:
            self._history.add("exited", record, record.last_exit.summary)
        for observer in list(self.observers):
            observer(session, what)
        # After the observers: a run that is to follow an exit must be on the disk before that exit is.
        if what in ("record", "exit"):
            self._save(record)
        self.changes.notify()

    def _save(self, record: Record) -> None:
        if record.phase is Phase.STARTING and not record.has_started:
            return  # `starting` writes the record itself, and waits for that.
        shares_env = record.job and record.job.shares_env
        if shares_env and record.phase is Phase.PENDING:
            return  # The sweep's files already describe a pending job.
        if (record.job_of and record.phase is Phase.RUNNING) or (shares_env and record.exit):
            self._store.save_soon(record)  # Adoption does not need its start, and its end is journalled.
        else:
            self._store.save(record)

    def _index(self, session: Session) -> None:
        record, schedule = session.record, session.record.schedule
        (self.active.add if record.phase in ACTIVE else self.active.discard)(session)
        if record.phase is Phase.PENDING:
            self.pending[session] = None
        else:
            self.pending.pop(session, None)
        self._by_slot.set(session, rules.slots(record.request) if record.is_current else ())
        if schedule and not (record.has_started or record.exit):
            awaited = [*schedule.needs, *schedule.met, *schedule.waits_for_exit_of, record.rerun_of]
            self._by_awaited.set(session, filter(None, awaited))
        else:
            self._by_awaited.set(session)


def _created_at(session: Session) -> int:
    return session.record.created_at
