"""Keeping the last lines and the metrics of a sweep's jobs up to date."""

from __future__ import annotations

from ....holder.metrics import LOST, Source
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
    return {name: metrics.metric_of(reading, name, has_ended=has_ended) for name in sweep.spec.metrics}


async def catch_up(store: Store, sweep: Sweep) -> None:
    async with sweep.reading_lock:
        sources = ((number, _to_read(store, sweep, number)) for number in {*sweep.unread, *sweep.live})
        due = [(number, sweep.run_id_of(number), source) for number, source in sources if source]
        for start in range(0, len(due), BATCH):
            batch = due[start : start + BATCH]
            found = await metrics.read([source for _, _, source in batch])
            for (number, run_id, _), reading in zip(batch, found, strict=True):
                sweep.note_reading({**reading, "number": number, "runId": run_id})


def _to_read(store: Store, sweep: Sweep, number: int) -> Source | None:
    folder, patterns = str(store.folder(sweep.run_id_of(number))), sweep.spec.metrics
    cols = metrics.width_of(sweep.spec.template)
    if session := sweep.live.get(number):
        end, unwritten, exit = session.log.end, session.unwritten_bytes, None
    elif sweep.state_of(number) != PENDING:
        outcome = sweep.outcomes[number]
        end, unwritten, exit = outcome.log_bytes, outcome.exit.unwritten_bytes, outcome.exit
    else:
        return None
    last = reading_of(sweep, number)
    is_read = last and (last["end"], last["isFinal"]) == (end, exit is not None) and (exit or not unwritten)
    if is_read or not (end or unwritten):
        if exit:
            sweep.unread.discard(number)
        return None
    return metrics.source_of(folder, patterns, cols, end, unwritten, exit)
