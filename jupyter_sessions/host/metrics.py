"""Having runs' metrics read, and what a reading says: for each metric, a value or why there is none."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from ..holder.metrics import LOST, TOO_SLOW, Reading, Source
from ..store.record import Record
from ..store.store import Store
from ..tasks import Tasks
from ..wire.create import CreateRequest
from ..wire.errors import ApiError
from ..wire.metrics import RETURNED, RETURNED_PATTERN, Value, pattern_for, value_of
from ..wire.states import EndReason, Exit
from .backends.base import serving_helper
from .registry import Registry
from .session import Session
from .settings import Settings
from .terminal.waits import Searches

PASS_SECONDS = 1
UNREAD_BYTES = 16 * 1024 * 1024  # This much new output is read unasked, so that a request never waits long.
NO_MATCH = "Nothing in the output matches it."
NOT_YET = "No value has been read yet."
NOT_STARTED = "The job did not start."


class Metric(NamedTuple):
    text: str  # As it was printed. Empty if it is missing.
    why_missing: str = ""
    returned: Value | None = None  # A Python job's, with its own type.

    @property
    def value(self) -> Value | None:
        return value_of(self.text) if self.text and self.returned is None else self.returned


def metric_of(reading: Reading | None, name: str, *, has_ended: bool) -> Metric:
    if reading and name in reading["tooSlow"]:
        return Metric("", TOO_SLOW)
    series = reading["metrics"].get(name) if reading else None
    if series and series["last"]:
        return Metric("", doubt) if (doubt := series.get("doubt")) else Metric(series["last"])
    return Metric("", LOST if reading and reading.get("hasGaps") else NO_MATCH if has_ended else NOT_YET)


def returned(reading: Reading | None) -> dict[str, Metric]:
    """The columns of a Python sweep's job that has succeeded."""
    with contextlib.suppress(ValueError):
        columns = json.loads(metric_of(reading, RETURNED, has_ended=True).text)
        return {name: Metric(str(each), returned=each) for name, each in columns.items()}
    return {}


def patterns_of(request: CreateRequest, given: Mapping[str, str]) -> Mapping[str, str]:
    return {**given, RETURNED: RETURNED_PATTERN} if request.call_id else given


def why_missing(metrics: Mapping[str, Metric]) -> list[str]:
    return [f'"{name}" is missing. {each.why_missing}' for name, each in metrics.items() if each.why_missing]


def source_of(
    folder: str, patterns: Mapping[str, str], cols: int | None, end: int, unwritten: int, exit: Exit | None
) -> Source:
    return {
        "folder": folder,
        "patterns": patterns,
        "end": end,
        "isFinal": exit is not None,
        "hasExited": exit is not None and exit.reason is EndReason.EXITED and exit.signal is None,
        "cols": cols,
        "unwritten": unwritten,
    }


def _source(store: Store, session: Session, patterns: Mapping[str, str]) -> Source:
    folder, cols = str(store.folder(session.record.run_id)), width_of(session.record.request)
    return source_of(folder, patterns, cols, session.log.end, session.unwritten_bytes, session.exit)


def width_of(request: CreateRequest) -> int | None:
    return request.cols if request.tty else None


async def read(sources: list[Source]) -> list[Reading]:
    async with serving_helper("metrics", stderr=asyncio.subprocess.PIPE) as child:
        out, err = await child.communicate(json.dumps(sources).encode())
    if child.returncode:
        reason = (err.decode(errors="replace").strip().splitlines() or ["its reader was killed"])[-1]
        raise ApiError(409, "Logs were not read", "READ_FAILED", f"The logs could not be read: {reason}.")
    readings: list[Reading] = json.loads(out)
    return readings


async def check(searches: Searches, patterns: Mapping[str, str] | None) -> None:
    """Raise ApiError if a regex is not valid."""
    for name, regex in (patterns or {}).items():
        try:
            if regex != pattern_for(name):
                await searches.check(regex)
        except ApiError as error:
            raise error.reworded(f'The metric "{name}": {error.message}') from None


class Metrics:
    """Reads a run's metrics when they are asked for, and unasked before its output can be dropped."""

    def __init__(self, store: Store, sessions: Registry, settings: Settings, tasks: Tasks) -> None:
        self._store, self._sessions, self._settings, self._tasks = store, sessions, settings, tasks
        self._last: WeakKeyDictionary[Session, tuple[Source, Reading]] = WeakKeyDictionary()
        self._reading: set[Session] = set()  # Those that are being read unasked.

    def start(self) -> None:
        self._sessions.observers.append(self._observe)
        self._tasks.start(self._keep_reading())

    async def of(self, session: Session) -> dict[str, Metric]:
        if not (patterns := session.record.request.metrics):
            return {}
        if session.exit and not session.record.has_started:
            return dict.fromkeys(patterns, Metric("", NOT_STARTED))
        source = _source(self._store, session, patterns_of(session.record.request, patterns))
        if (last := self._last.get(session)) is None or last[0] != source:
            self._last[session] = last = source, (await read([source]))[0]
        return {name: metric_of(last[1], name, has_ended=source["isFinal"]) for name in patterns}

    async def of_each(self, records: list[Record]) -> dict[str, dict[str, Metric]]:
        """The metrics of those runs that have any, by run id. One process reads all that have ended."""
        found, sources = {}, {}
        for record in filter(lambda each: each.request.metrics, records):
            key, exit = record.run_id, record.exit
            if exit:
                folder, end = str(self._store.folder(key)), record.marks[-1].offset
                patterns, cols = record.request.metrics or {}, width_of(record.request)
                sources[key] = source_of(folder, patterns, cols, end, exit.unwritten_bytes, exit)
            elif session := self._sessions.runs.get(key):
                found[key] = await self.of(session)
        for key, reading in zip(sources, await read(list(sources.values())) if sources else [], strict=True):
            found[key] = {name: metric_of(reading, name, has_ended=True) for name in sources[key]["patterns"]}
        return found

    def is_reading(self, session: Session) -> bool:
        return session in self._reading

    def _observe(self, session: Session, what: str) -> None:
        record = session.record
        # A sweep reads its ended jobs together, which is quicker than a process for each.
        if what == "exit" and record.request.metrics and (not record.job_of or self._is_far_behind(session)):
            self._read_unasked(session)

    async def _keep_reading(self) -> None:
        while True:
            await asyncio.sleep(PASS_SECONDS)
            for session in self._sessions.active:
                if session.record.request.metrics and self._is_far_behind(session):
                    self._read_unasked(session)

    def _is_far_behind(self, session: Session) -> bool:
        read_to = self._last[session][1]["end"] if session in self._last else 0
        return session.log.end - read_to > min(UNREAD_BYTES, self._settings.max_log_bytes // 2)

    def _read_unasked(self, session: Session) -> None:
        async def catch_up() -> None:
            with contextlib.suppress(ApiError, OSError):  # A request for the metrics reports the error.
                was_live = session.exit is None
                await self.of(session)
                if was_live and session.exit:
                    await self.of(session)
            self._reading.discard(session)

        if session not in self._reading:
            self._reading.add(session)
            self._tasks.start(catch_up())
