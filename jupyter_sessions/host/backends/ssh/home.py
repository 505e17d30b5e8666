"""Bringing an ended run's `{dir}` and value home. It takes only the run's record, so any host can do it."""

from __future__ import annotations

import asyncio
import contextlib
import filecmp
import os
import secrets
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....holder.channel import Message
from ....output.log import first_segment
from ....store.disk import open_private
from ....store.saved_code import digest_of
from ....wire.data import VALUE
from ....wire.errors import ApiError
from ....wire.states import EndReason, Exit, Result
from ..addresses import folder_on_target
from ..base import Handle, Launch
from . import pieces
from .connection import Connection, Dropped
from .diagnosis import Unreachable
from .protocol import far_key

# A block grows while the link is quick. It must cross well within the silence timeout.
FIRST_BYTES, MOST_BYTES, QUICK_SECONDS = 256 * 1024, 4 * 1024**2, 0.5


class Homecoming:
    def __init__(self, connection: Connection, handle: Handle, launch: Launch) -> None:
        self._connection, self._handle, self._launch = connection, handle, launch
        self._most, self._done = FIRST_BYTES, launch.folder / "fetched"
        self._dir = launch.dir if (launch.target or {}).get("fetch") is not False else None

    @property
    def has_work(self) -> bool:
        return bool(self._dir or self._launch.call_file)

    async def finish(self, exit: Exit) -> Exit:
        """Copy them, however long the link is down, and return the exit that the run is to have."""
        try:
            if self._launch.call_file:
                await self._copy_value()
            if self._dir and not self._done.exists():
                await self._copy_folder(self._dir)
                with contextlib.suppress(OSError):
                    self._done.touch()
        except OSError as error:
            return self.given_up(exit, f"{error.filename or 'A file'} was not written: {error.strerror}.")
        except ApiError as error:
            is_no_news = error.status == 404 and not self._would_succeed(exit)
            return exit if is_no_news else self.given_up(exit, error.message)
        return exit

    def given_up(self, exit: Exit, why: str) -> Exit:
        """A run whose results are not here has not succeeded."""
        folder = f" Its folder there is {folder_on_target(self._launch, self._dir)}." if self._dir else ""
        cause = f"It {exit.summary}, but its results were not copied back. {why}{folder} {exit.cause or ''}"
        cause = cause.encode(errors="replace").decode().strip()
        if self._would_succeed(exit):
            return replace(exit, code=None, reason=EndReason.LOST, verdict=None, cause=cause)
        return replace(exit, cause=cause)

    def _would_succeed(self, exit: Exit) -> bool:
        return Result.of(exit.reason, exit.code, self._launch.request.expected_exit) is Result.SUCCEEDED

    async def _call(self, kind: str, **fields: Any) -> Message:
        while True:
            await self._connection.until_at(self._handle.get("machine"))
            async with self._connection.copying:
                began = time.monotonic()
                try:
                    reply = await self._connection.call(kind, **fields)
                except (Dropped, Unreachable):
                    self._most = FIRST_BYTES
                    continue
            is_quick = time.monotonic() - began < QUICK_SECONDS
            self._most = min(2 * self._most, MOST_BYTES) if is_quick else max(self._most // 2, FIRST_BYTES)
            return reply

    async def _copy_value(self) -> None:
        route, path = f"GET {far_key(self._handle)}/stream", first_segment(self._launch.folder, VALUE)
        with await asyncio.to_thread(open, f"{path}.new", "wb", opener=open_private) as file:
            query = {"name": VALUE, "offset": 0}
            while block := (await self._call(route, query=query, most=self._most))["data"]:
                await asyncio.to_thread(file.write, block)
                query["offset"] = file.tell()
            await asyncio.to_thread(file.flush)
            await asyncio.to_thread(os.fsync, file)
        await asyncio.to_thread(os.replace, file.name, path)

    async def _copy_folder(self, folder: str) -> None:
        """It is put together out of sight. The names under `runs/` end as those that git ignores do."""
        launch, token = self._launch, secrets.token_hex(8)
        runs, key = f"{launch.request.root}/runs", digest_of(launch.run_id.encode())[:8]
        draft = f"{runs}/.coming-{key}/{token}"
        try:
            await asyncio.to_thread(shutil.rmtree, os.path.dirname(draft), ignore_errors=True)
            await asyncio.to_thread(os.makedirs, draft)
            if (await self._call("exists", folder=folder_on_target(launch, draft)))["exists"]:
                return await asyncio.to_thread(os.makedirs, folder, exist_ok=True)  # The files are shared.
            place = pieces.START
            while place:
                got = await self._call(
                    "read", folder=folder_on_target(launch, folder), place=place, most=self._most, token=token
                )
                await asyncio.to_thread(pieces.write, draft, got["pieces"], got["data"])
                place = got["next"]
            aside = Path(runs, f"replaced-{os.path.relpath(folder, runs)}", token[:8])
            await asyncio.to_thread(_put_in_place, Path(draft), Path(folder), aside)
        finally:
            await asyncio.to_thread(shutil.rmtree, os.path.dirname(draft), ignore_errors=True)


def _put_in_place(draft: Path, folder: Path, aside: Path) -> None:
    """What was in the way, as from an earlier attempt, is kept aside, unless the new folder has the same."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    if os.path.lexists(folder):
        aside.parent.mkdir(parents=True, exist_ok=True)
        folder.rename(aside)
    draft.rename(folder)
    for above, _, names in () if aside.is_symlink() else os.walk(aside, topdown=False):
        for old in (Path(above, name) for name in names):
            with contextlib.suppress(OSError):
                new = folder / old.relative_to(aside)
                if old.readlink() == new.readlink() if new.is_symlink() else filecmp.cmp(old, new, False):
                    old.unlink()
        with contextlib.suppress(OSError):
            os.removedirs(above)
