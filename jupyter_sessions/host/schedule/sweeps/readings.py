"""Keeping the last lines and the metrics of a sweep's jobs up to date."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable

from ....holder.metrics import LOST, Reading, Source
from ....store.store import Store
from ....wire.states import EndReason
from ... import metrics
from ...metrics import Metric
from .files import NOT_STARTED, PENDING, RUNNING, SUCCEEDED, JobReading
from .job_set import Sweep

BATCH = 2000  # How many jobs one helper process reads.


def reading_of(sweep: Sweep, number: int) -> JobReading | None:
    """The reading of the attempt that the job's row shows, if there is one."""
    reading = sweep.readings.get(number)
    return reading if reading and reading["runId"] == sweep.run_id_of(number) else None


def metrics_of(sweep: Sweep, number: int) -> dict[str, Metric]:
    reading, state = reading_of(sweep, number), sweep.state_of(number)
    has_ended = state not in (PENDING, RUNNING)
    if has_ended and (state == NOT_STARTED or not sweep.outcomes[number].started_at):
        is_rebuilt = state in (SUCCEEDED, EndReason.LOST)  # Its result is known, and its folder is gone.
        return dict.fromkeys(sweep.spec.metrics, Metric("", LOST if is_rebuilt else metrics.NOT_STARTED))
    if has_ended and number in sweep.unread and not (reading and reading["isFinal"]):
        return dict.fromkeys(sweep.spec.metrics, Metric("", metrics.NOT_YET))  # It ended during the read.
    printed = {name: metrics.metric_of(reading, name, has_ended=has_ended) for name in sweep.spec.metrics}
    return printed | metrics.returned(reading if state == SUCCEEDED else None)


async def catch_up(store: Store, sweep: Sweep) -> None:
    async with sweep.reading_lock:
        sources = sources_of(store, sweep, {*sweep.unread, *sweep.live})
        due = {number: source for number, source in sources.items() if _is_due(sweep, number, source)}
        run_ids = {number: sweep.run_id_of(number) for number in due}
        sweep.unread -= {number for number in sources.keys() - due.keys() if sources[number]["isFinal"]}
        async for number, reading in read(store, due):
            sweep.note_reading({**reading, "number": number, "runId": run_ids[number]})


async def read(store: Store, sources: dict[int, Source]) -> AsyncIterator[tuple[int, Reading]]:
    numbers = list(sources)
    for start in range(0, len(numbers), BATCH):
        batch = numbers[start : start + BATCH]
        await asyncio.wrap_future(store.later(lambda: None))  # A reused job's files may not be linked yet.
        for each in zip(batch, await metrics.read([sources[number] for number in batch]), strict=True):
            yield each


def sources_of(store: Store, sweep: Sweep, numbers: Iterable[int]) -> dict[int, Source]:
    """The output of the attempt that each job's row shows, where there is one."""
    found, cols = {}, metrics.width_of(sweep.spec.template)
    patterns = metrics.patterns_of(sweep.spec.template, sweep.spec.metrics)
    for number in numbers:
        if session := sweep.live.get(number):
            end, unwritten, exit = session.log.end, session.unwritten_bytes, None
        elif sweep.state_of(number) != PENDING and (outcome := sweep.outcomes.get(number)):
            end, unwritten, exit = outcome.log_bytes, outcome.exit.unwritten_bytes, outcome.exit
        else:
            continue
        folder = str(store.folder(sweep.run_id_of(number)))
        found[number] = metrics.source_of(folder, patterns, cols, end, unwritten, exit)
    return found


def _is_due(sweep: Sweep, number: int, source: Source) -> bool:
    last, end, is_final = reading_of(sweep, number), source["end"], source["isFinal"]
    is_read = last and (last["end"], last["isFinal"]) == (end, is_final)
    return bool(end or source["unwritten"]) and not (is_read and (is_final or not source["unwritten"]))
