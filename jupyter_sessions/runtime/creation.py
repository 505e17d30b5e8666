"""The create rules. An id, and an action in a folder, have at most one process, running or starting.

Everything from the look-up to the reservation happens with no await between, which is what makes it so.
"""

from __future__ import annotations

import asyncio
import contextlib
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ..model.create import CreateRequest
from ..model.errors import ApiError, being_closed, spawn_failed
from ..model.fields import invalid
from ..model.record import Record, fingerprint
from ..model.service import Readiness
from ..model.states import now_ms
from ..tasks import Changes
from . import rules
from .folders import real_folder, real_path
from .ports import port_for
from .session import Session

if TYPE_CHECKING:
    from .core import Runtime


@dataclass(frozen=True)
class Extras:
    """What the host's own callers add to a request."""

    target: Mapping[str, Any] | None = None
    origin: Mapping[str, Any] | None = None
    failures: int = 0
    terminal_name: str | None = None


@dataclass
class Starting:
    record: Record
    task: asyncio.Task[Session] = field(init=False)
    closed: bool = False


class Creation:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.starting: dict[str, Starting] = {}
        self._preparing: list[CreateRequest] = []
        self._prepared = Changes()

    @contextlib.contextmanager
    def preparing(self, request: CreateRequest) -> Iterator[None]:
        """For what must be read before `create`, which follows with no await between."""
        self._preparing.append(request)
        try:
            yield
        finally:
            self._preparing.remove(request)
            self._prepared.notify()

    async def until_prepared(self, key: str | None, folder: str | None = None) -> None:
        """After this, each create of that id or in that folder is in `starting`, and can be overtaken."""
        await self._prepared.until(
            lambda: (
                not any((key and each.session_id == key) or each.cwd == folder for each in self._preparing)
            )
        )

    def normalise(self, request: CreateRequest) -> CreateRequest:
        root = self._runtime.root
        cwd = real_folder(root, request.cwd)
        return replace(request, cwd=cwd, project=real_path(root, request.project) if request.project else cwd)

    async def create(self, request: CreateRequest, extras: Extras) -> tuple[Session, bool]:
        """The session, and whether it was adopted."""
        request = self.normalise(request)
        while True:
            self._runtime.refuse_if_shutting_down()
            held = self._holder_of_id(request) or self.holder_of_action(request)
            if held is None:
                return await asyncio.shield(self._reserve(request, extras).task), False
            leaving = held.closing if isinstance(held, Session) else held.task if held.closed else None
            if leaving is not None:  # The action's last run is on its way out.
                await asyncio.wait([leaving])
                continue
            if isinstance(held, Session) and held.exit is not None:  # Its restart may yet fail.
                await held.end_of_restarts()
                continue
            rules.refuse_adoption(held.record, request)
            session = held if isinstance(held, Session) else await asyncio.shield(held.task)
            self._runtime.history.add("adopted", session.record, "a create found it running")
            return session, True

    def refuse_past_capacity(self) -> None:
        limit = self._runtime.settings.max_sessions
        if len(self.starting) + len(self._runtime.sessions.live) >= limit:
            message = f"{limit} sessions are running. Stop one, or raise c.SessionsApp.max_sessions."
            raise ApiError(429, "Maximum terminal sessions reached", "TOO_MANY_SESSIONS", message)

    def _holder_of_id(self, request: CreateRequest) -> Session | Starting | None:
        key = request.session_id or ""
        if starting := self.starting.get(key):
            if starting.closed:
                raise being_closed(key)
            rules.refuse_other_request(starting.record, request, starting=True)
            return starting
        session = self._runtime.sessions.find(key, unlisted=True)
        if session and session.closing:
            raise being_closed(session.name)
        if session and session.is_live:
            rules.refuse_other_request(session.record, request, starting=False)
            return session
        if session and key == session.record.run_id:
            raise invalid("Invalid terminal session id", "That is the id of an ended run. Use another.")
        return None

    def holder_of_action(self, request: CreateRequest) -> Session | Starting | None:
        key = rules.action_key(request)
        if key is None:
            return None
        live = (each for each in self._runtime.sessions.listed_by_action.like(request) if each.is_live)
        held: list[Session | Starting] = [*self.starting.values(), *live]
        return next((each for each in held if rules.action_key(each.record.request) == key), None)

    def _reserve(self, request: CreateRequest, extras: Extras) -> Starting:
        runtime = self._runtime
        self.refuse_past_capacity()
        run_id, now = secrets.token_hex(12), now_ms()
        session_id = request.session_id or f"s-{secrets.token_hex(4)}"
        name = request.name or request.purpose.action_id or session_id
        held: list[Session | Starting] = [*self.starting.values(), *runtime.sessions.live]
        record = Record(
            run_id=run_id,
            session_id=session_id,
            request=replace(request, session_id=session_id, name=name),
            fingerprint=fingerprint(request, run_id),
            created_at=now,
            started_at=now,
            handle=runtime.backend_for(extras.target).new_handle(),
            terminal_name=extras.terminal_name or rules.terminal_name(name, run_id),
            env_names=sorted(request.env or {}),
            target=dict(extras.target) if extras.target else None,
            origin=dict(extras.origin) if extras.origin else None,
            port=port_for(request, (each.record for each in held)),
            readiness=Readiness.WAITING if request.ready else None,
            failures=extras.failures,
        )
        self.starting[session_id] = starting = Starting(record)
        starting.task = runtime.tasks.start(self._start(starting))
        return starting

    async def _start(self, starting: Starting) -> Session:
        runtime, record = self._runtime, starting.record
        try:
            if (ready := record.request.ready) and ready.regex:
                await runtime.searches.check(ready.regex)
            try:
                await runtime.store.add(record)
            except OSError as error:
                raise spawn_failed(f"its record could not be written ({error.strerror})") from None
            if starting.closed:
                raise _closed_meanwhile()
            backend = runtime.backends[record.handle["backend"]]
            process = await backend.start(record.handle, runtime.launch(record))
            if starting.closed:
                await process.stop(None)
                raise _closed_meanwhile()
        except Exception as error:
            runtime.store.erase(record.run_id)
            runtime.history.add("failed", record, error.error if isinstance(error, ApiError) else "a fault")
            if isinstance(error, ApiError) and not starting.closed:
                raise
            raise (_closed_meanwhile() if starting.closed else spawn_failed(str(error))) from error
        finally:
            del self.starting[record.session_id]
        session = runtime.sessions.add(record)
        session.process, session.knows_env = process, True
        self.supersede_for(session)
        runtime.store.save(record)
        runtime.history.add(
            "created", record, "the last run failed" if record.failures else "it was asked for"
        )
        runtime.sessions.enlist(session)
        process.listen(session)
        return session

    def supersede_for(self, session: Session) -> None:
        """Take the ended runs of its id, and of its action in its folder, off the list."""
        record, sessions = session.record, self._runtime.sessions
        same_id = sessions.listed.get(record.session_id)
        for other in [same_id, *sessions.listed_by_action.like(record.request)]:
            if other is not None and not other.is_live:
                sessions.unlist(other, "SUPERSEDED", "a new run took its place")


def _closed_meanwhile() -> ApiError:
    message = "The session was closed before it had started. Create it again."
    return ApiError(400, "Terminal session was closed during creation", "CLOSED", message)
