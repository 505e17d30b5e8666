"""Putting a store back together when somebody has deleted its folders under its host."""

from __future__ import annotations

import asyncio

from ..core import Runtime


async def repair(runtime: Runtime) -> None:
    """Recreate the store's folders and live records. Raises SessionError or OSError if it cannot."""
    store, runs = runtime.store, runtime.sessions.runs
    if not await store.repair():
        return
    known = list(runs)
    gone = await asyncio.to_thread(
        lambda: {key for key in known if not (store.has_record(key) and store.folder(key).is_dir())}
    )
    if gone:
        store.report(f"{store.paths.data} was deleted. Running jobs go on, without their earlier output.")
    writes = []
    for key, session in list(runs.items()):
        if session.record.job_of:
            continue
        if session.exit is None:
            writes.append(store.add([session.record], with_env=session.knows_env))
        elif key in gone:
            runtime.sessions.erase(session, "its record was deleted")
    await asyncio.gather(*writes)
