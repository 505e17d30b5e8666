"""Keeping the last lines and the metrics of a sweep's jobs up to date."""

from __future__ import annotations

import asyncio
import json

from ...backends.base import serving_helper
from ...holder.metrics import Reading
from ...model.errors import ApiError
from ..store import Store
from .sweep import PENDING, Sweep

BATCH = 2000  # How many jobs one helper process reads.


def reading_of(sweep: Sweep, number: int) -> Reading | None:
    """The reading of the attempt that the job's row shows, if there is one."""
    reading = sweep.readings.get(number)
    return reading if reading and reading["runId"] == sweep.run_id_of(number) else None


async def catch_up(store: Store, sweep: Sweep) -> None:
    async with sweep.reading_lock:
        due = list(filter(None, (_to_read(sweep, number) for number in [*sweep.unread, *sweep.live])))
        for start in range(0, len(due), BATCH):
            jobs = [(str(store.folder(each["runId"])), each) for each in due[start : start + BATCH]]
            for reading in await _read({"patterns": sweep.spec.metrics, "jobs": jobs}):
                sweep.readings[reading["number"]] = reading
                if reading["isFinal"]:
                    sweep.files.append("reading", reading)


def _to_read(sweep: Sweep, number: int) -> Reading | None:
    session, last = sweep.live.get(number), reading_of(sweep, number)
    is_final = session is None and sweep.state_of(number) != PENDING
    end = session.log.end if session else sweep.outcomes[number]["logBytes"] * is_final
    if not end or (last and (last["end"], last["isFinal"]) == (end, is_final)):
        if is_final:
            sweep.unread.discard(number)
        return None
    return {
        "number": number,
        "runId": sweep.run_id_of(number),
        "offset": last["offset"] if last else 0,
        "end": end,
        "isFinal": is_final,
        "lines": [],
        "metrics": last["metrics"] if last else {},
        "tooSlow": last["tooSlow"] if last else [],
    }


async def _read(asked: object) -> list[Reading]:
    async with serving_helper("metrics", stderr=asyncio.subprocess.PIPE) as child:
        out, err = await child.communicate(json.dumps(asked).encode())
    if child.returncode:
        reason = (err.decode(errors="replace").strip().splitlines() or ["its reader was killed"])[-1]
        raise ApiError(
            409, "Logs were not read", "READ_FAILED", f"The jobs' logs could not be read: {reason}."
        )
    readings: list[Reading] = json.loads(out)
    return readings
