"""Giving a run its copy of the project, once, as soon as it is asked for."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from ...project.code.rule import Asked
from ...store.record import Record
from ...wire.errors import ApiError, spawn_failed
from ...wire.fields import invalid
from . import folders
from .versions import Versions


class Snapshots:
    def __init__(self, versions: Versions) -> None:
        self._versions, self._locks = versions, WeakValueDictionary[str, asyncio.Lock]()
        self.asked_by_sweep: Callable[[Record], Awaitable[Asked]] | None = None

    async def take(self, record: Record) -> None:
        """Copy the project, if the run wants that and has no copy yet. Raises ApiError."""
        async with self._locks.setdefault(record.run_id, asyncio.Lock()):
            if record.snapshot or not record.request.snapshot:
                return
            asked = await self.asked_by_sweep(record) if record.sweep and self.asked_by_sweep else None
            await self._versions.note(record, asked)
            await self._versions.until_noted(record)
            record.snapshot = await asyncio.to_thread(self._copy, record)

    async def complete(self, record: Record) -> None:
        """Link the rest of the project as the run starts, by when its needs have made their files."""
        await self.take(record)
        if record.snapshot and not record.has_files_elsewhere:  # A target links its own.
            await asyncio.to_thread(folders.link_the_rest, record.request.root, record.snapshot)

    def _copy(self, record: Record) -> str:
        request, code, saved = record.request, record.code, self._versions.saved
        if code is None:
            raise spawn_failed("its code could not be saved, so there is no snapshot")
        if named := next(
            (each for each in saved.table(code.id) if f"{request.root}/{each}" in (request.command or "")),
            None,
        ):
            raise invalid(
                "Invalid snapshot", f"The command would run the original of {named}. Give a relative path."
            )
        folder = f"{folders.own_folder(record)}/project" + f"-{record.run_id[:8]}" * bool(record.sweep)
        try:
            shutil.rmtree(folder, ignore_errors=True)  # What a host that died left half made.
            folders.copy_project(
                request.root, self._versions.project(request).finder.repository.tracked, saved, code, folder
            )
        except OSError as error:
            shutil.rmtree(folder, ignore_errors=True)
            message = f"The snapshot could not be made, at {error.filename or folder}: {error.strerror}."
            raise ApiError(409, "File was not written", "WRITE_FAILED", message) from None
        return folder
