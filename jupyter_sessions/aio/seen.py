"""A session as it was at the last call, whose properties ask the host nothing."""

from __future__ import annotations

import contextlib
from typing import Any, Generic, TypeVar, cast

from ..client import data
from ..client.errors import HostUnreachable
from ..client.patience import patience
from ..client.run import Run, unless_gone
from ..client.session import Session
from ..wire.data import STREAMS
from ..wire.errors import ApiError, SessionError

T = TypeVar("T")


class Seen(Generic[T]):
    """A descriptor that reads the property of the same name from a handle's `_seen`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, handle: Any, owner: type | None = None) -> T:
        return cast(T, self if handle is None else getattr(handle._seen, self._name))

    def __set__(self, handle: Any, value: object) -> None:
        raise AttributeError(f'"{self._name}" cannot be set.')


class _SeenRun(Run):
    was_replaced = False

    def refresh(self) -> Run:
        return self

    def is_replaced(self) -> bool:
        return self.was_replaced


class SeenSession(Session):
    _run: _SeenRun

    def __init__(self, run: _SeenRun) -> None:
        super().__init__(run)
        self._missing_bytes = 0
        self._metrics: dict[str, Any] | None = None
        self._streams: dict[str, bytes | ApiError] = {}

    @classmethod
    def as_last_known(cls, run: Run) -> SeenSession:
        return cls(_SeenRun(run.endpoint, run.state))

    @classmethod
    def of(cls, run: Run, last: SeenSession | None, *, with_streams: bool) -> SeenSession:
        """Snapshot a run. If the host has gone since the call, keep what is known and do not raise."""
        seen = cls.as_last_known(run)
        if last is not None and last.run_id == run.id:
            seen._missing_bytes, seen._streams = last._missing_bytes, last._streams
            seen._metrics = last._metrics
        with contextlib.suppress(HostUnreachable):
            with patience(0):
                seen._fetch_state(run)
            if with_streams and run.state["capture"] and run.exit:
                seen._fetch_streams(run)
        seen._run.state, seen._run.adopted = run.state, run.adopted
        return seen

    def _fetch_state(self, run: Run) -> None:
        with unless_gone():
            details = run.details()
            if details["continuedBy"]:
                details = run.refresh().details()
            self._missing_bytes = details["missingBytes"]
            self._metrics = Session(run).metrics if details["hasMetrics"] else {}
            self._run.was_replaced = bool(run.state["urls"]) and run.is_replaced()
            return
        run.refresh()

    def _fetch_streams(self, run: Run) -> None:
        for name in STREAMS:
            if not isinstance(self._streams.get(name), bytes):
                try:
                    self._streams[name] = data.whole_stream(run, name)
                except ApiError as error:
                    self._streams[name] = error

    @property
    def missing_bytes(self) -> int:
        return self._missing_bytes

    @property
    def metrics(self) -> dict[str, Any]:
        if self._metrics is None:
            raise SessionError(f'The metrics of "{self.name}" have not been fetched. Await its `refresh()`.')
        return dict(self._metrics)

    @property
    def stdout(self) -> bytes:
        return self._stream("stdout")

    @property
    def stderr(self) -> bytes:
        return self._stream("stderr")

    def _stream(self, name: str) -> bytes:
        if not (self._run.state["capture"] and self._run.exit):
            return data.whole_stream(self._run, name)  # Raises the right error.
        if name not in self._streams:
            raise SessionError(f'The {name} of "{self.name}" has not been fetched. Await its `refresh()`.')
        if isinstance(stream := self._streams[name], ApiError):
            raise stream
        return stream
