"""Putting a store back together when somebody has deleted its folders under its host."""

from __future__ import annotations

import asyncio

from ...store.record import Record
from ..core import Runtime


async def repair(runtime: Runtime) -> None:
    """Recreate the store's folders and records. Raises SessionError or OSError if it cannot.

    An ended run is forgotten only if nothing is left of it.
    """
    store, runs = runtime.store, runtime.sessions.runs
    if not await store.repair():
        return
    runtime.versions.forget()

    def what_is_left(record: Record) -> list[bool]:
        folder = store.sweeps / record.sweep.id if record.sweep else store.folder(record.run_id)
        return [store.has_record(record.run_id), folder.is_dir()]

    known = [each for each in runs.values() if not each.record.job_of]
    left = await asyncio.to_thread(lambda: [what_is_left(each.record) for each in known])
    if not all(map(all, left)):
        store.report(f"{store.paths.data} was deleted. Running jobs go on, without their earlier output.")
    writes = []
    for session, parts in zip(known, left, strict=True):
        if runtime.sessions.is_shelved(session.record.run_id):  # Or erased, meanwhile.
            continue
        if session.exit and not any(parts):
            runtime.sessions.erase(session, "its record was deleted")
        elif not (session.exit and all(parts)):
            writes.append(store.add([session.record]))
    await asyncio.gather(*writes)
