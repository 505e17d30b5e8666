"""Which logs a merged output is made of."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from ...display.status import printable
from ...output import merging, reading
from ...output.log import LogReader
from ...wire.requests import LogsRequest
from ...wire.states import Phase, now_ms
from ..core import Runtime
from ..schedule import groups
from ..schedule.sweeps.registry import Sweeps
from ..session import Session

LINES_AT_A_TIME = 1000


@dataclass(frozen=True)
class Source:
    name: str
    run_id: str
    started_at: int
    end: int
    is_live: bool


@dataclass(frozen=True)
class Merge:
    """A snapshot of the runs to merge. Its methods do blocking I/O."""

    runtime: Runtime
    asked: LogsRequest
    sources: list[Source]
    at: int
    has_ended: bool

    def parts(self) -> tuple[list[merging.Part], dict[str, int]]:
        """Return the range to read of each log, and the offset at which each live run's range stops."""
        asked, parts, offsets = self.asked, [], {}
        for source in self.sources:
            start, end = (asked.offsets or {}).get(source.run_id), source.end
            if start is None and not source.is_live and source.started_at < (asked.since or 0):
                start = end  # It was read to its end.
            log = LogReader(folder := str(self.runtime.store.folder(source.run_id)))
            start, log.end = min(start or 0, end), end
            if source.is_live:
                offsets[source.run_id] = end = (
                    merging.whole_lines_end(log, start, end) if asked.follow else end
                )
            if asked.lines is not None:
                start = reading.start_of_last_lines(reading.Extent(log, start, end, 0, 0), asked.lines)
            parts.append(merging.Part(printable(source.name), folder, start, end, source.started_at))
        return parts, offsets

    def text(self, parts: list[merging.Part]) -> Iterator[bytes]:
        asked = self.asked
        lines = merging.merged(parts, names=asked.names, timestamps=asked.timestamps, colour=asked.colour)
        lines = lines if asked.lines is None else iter(collections.deque(lines, asked.lines))
        while block := "".join(itertools.islice(lines, LINES_AT_A_TIME)):
            yield block.encode(errors="replace")


def merge(runtime: Runtime, sweeps: Sweeps, asked: LogsRequest) -> Merge:
    sessions, found, is_live = runtime.sessions, dict[str, Source](), False
    runs = [sessions.get(key, unlisted=True) for key in asked.runs]
    for run in runs:
        if run.record.sweep:
            sweep = sweeps.of(run)
            for number, outcome in sorted(sweep.outcomes.items()):
                key, began = sweep.run_id_of(number, outcome.attempt), outcome.started_at
                if began and number not in sweep.live:
                    found[key] = Source(sweep.name_of(number), key, began, outcome.log_bytes, is_live=False)
            members = [sweep.run, *sweep.live.values()]
        else:
            members = [run, *groups.runs_of(sessions, run)]
            members += sessions.with_id(run.record.session_id) if asked.follow else []
        is_live = is_live or any(each.exit is None for each in members)
        found.update((each.record.run_id, _source(each)) for each in members if _has_a_log(each))
    # A run that was being followed may since have been replaced, and still has last lines to show.
    for last in filter(None, (sessions.find(key, unlisted=True) for key in asked.offsets or ())):
        found.setdefault(last.record.run_id, _source(last))
    return Merge(runtime, asked, list(found.values()), now_ms(), not is_live)


def _has_a_log(run: Session) -> bool:
    return run.record.has_command and (run.record.has_started or run.phase is Phase.STARTING)


def _source(run: Session) -> Source:
    return Source(run.name, run.record.run_id, run.record.created_at, run.log.end, run.exit is None)
