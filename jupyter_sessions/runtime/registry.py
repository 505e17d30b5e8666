"""Every run that a store has, by its ids, and who is told when one changes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator

from ..model.create import CreateRequest
from ..model.errors import session_not_found
from ..model.record import Record
from . import rules
from .history import History
from .session import Session
from .store import Store

# Told of "listed", "unlisted", "stop" (asked for), and each change that a Session reports.
Observer = Callable[[Session, str], None]


class Index:
    """Sessions by a part of their requests that never changes, so that a start looks at no others."""

    def __init__(self, key: Callable[[CreateRequest], Hashable]) -> None:
        self._key = key
        self._groups: dict[Hashable, dict[Session, None]] = {}

    def add(self, session: Session) -> None:
        if (key := self._key(session.record.request)) is not None:
            self._groups.setdefault(key, {})[session] = None

    def discard(self, session: Session) -> None:
        key = self._key(session.record.request)
        self._groups.get(key, {}).pop(session, None)
        if not self._groups.get(key):
            self._groups.pop(key, None)

    def like(self, request: CreateRequest) -> list[Session]:
        """The newest first."""
        return list(reversed(self._groups.get(self._key(request), {})))


class Registry:
    def __init__(self, store: Store, history: History) -> None:
        self.runs: dict[str, Session] = {}  # By run id, oldest first.
        self.listed: dict[str, Session] = {}  # By session id.
        self.live: set[Session] = set()  # Of the listed.
        self.listed_by_action = Index(rules.action_key)
        self.by_name = Index(lambda request: (request.name, request.project))
        self.by_execution = Index(lambda request: (request.name, request.project, request.purpose))
        self.observers: list[Observer] = []
        self._store, self._history = store, history

    def __iter__(self) -> Iterator[Session]:
        """The listed sessions, oldest first."""
        return iter(sorted(self.listed.values(), key=lambda session: session.record.created_at))

    def find(self, key: str, *, unlisted: bool = False) -> Session | None:
        session = self.listed.get(key) or self.runs.get(key)
        return session if session and (unlisted or session.record.listed) else None

    def get(self, key: str, *, unlisted: bool = False) -> Session:
        if session := self.find(key, unlisted=unlisted):
            return session
        raise session_not_found(key)

    def add(self, record: Record) -> Session:
        session = Session(record, str(self._store.folder(record.run_id)), self.tell)
        self.runs[record.run_id] = session
        self.by_name.add(session)
        self.by_execution.add(session)
        return session

    def enlist(self, session: Session) -> None:
        self.listed[session.record.session_id] = session
        self.listed_by_action.add(session)
        self.tell(session, "listed")

    def unlist(self, session: Session, code: str, reason: str) -> None:
        """Its views get the rest of its output, and then a fatal error with `code`."""
        record = session.record
        if not record.listed:
            return
        record.listed = False
        if self.listed.get(record.session_id) is session:
            del self.listed[record.session_id]
        self.listed_by_action.discard(session)
        self._history.add("superseded" if code == "SUPERSEDED" else "closed", record, reason)
        session.changed("record")
        for view in list(session.views):
            view.evict(code, f'"{session.name}" left the list: {reason}.')
        self.tell(session, "unlisted")

    def erase(self, session: Session) -> None:
        self.runs.pop(session.record.run_id, None)
        self.by_name.discard(session)
        self.by_execution.discard(session)
        self._store.erase(session.record.run_id)

    def tell(self, session: Session, what: str) -> None:
        if session.is_live and self.listed.get(session.record.session_id) is session:
            self.live.add(session)
        else:
            self.live.discard(session)
        if what in ("record", "exit"):
            self._store.save(session.record)
        if what == "exit" and session.exit:
            self._history.add("exited", session.record, session.exit.summary)
        for observer in list(self.observers):
            observer(session, what)
