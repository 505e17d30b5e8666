"""Noting the commit that a run starts from. git is asked beside the start, which never waits for it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import subprocess
import time
from pathlib import Path

from ..store.record import Commit, Record
from ..store.store import Store
from ..tasks import Tasks
from ..wire.states import Mode

GIT_SECONDS = 30
FRESH_SECONDS = 1  # So that a sweep of short jobs does not spend its time in git.
_STATUS = (
    "git -c core.fsmonitor=false --no-optional-locks status --porcelain=v2 --branch --no-ahead-behind -uno"
)


class Commits:
    def __init__(self, store: Store, tasks: Tasks) -> None:
        self._store, self._tasks = store, tasks
        self._waiting: dict[str, list[Record]] = {}  # By folder.
        self._queries: dict[str, asyncio.Task[None]] = {}
        self._last: tuple[str, float, Commit | None] = "", 0, None

    def note(self, record: Record) -> None:
        folder = record.request.cwd
        if record.request.mode is not Mode.COMMAND or record.has_files_elsewhere:
            return
        if record.job_of and self._last[0] == folder and time.monotonic() - self._last[1] < FRESH_SECONDS:
            record.commit = self._last[2]
            return
        self._waiting.setdefault(folder, []).append(record)
        if folder not in self._queries:
            self._queries[folder] = self._tasks.start(self._ask_git(folder))

    async def until_noted(self, record: Record) -> None:
        if record.commit is None and (query := self._queries.get(record.request.cwd)):
            await asyncio.wait([query], timeout=GIT_SECONDS)

    async def _ask_git(self, folder: str) -> None:
        try:
            while records := self._waiting.pop(folder, None):
                commit = await asyncio.to_thread(commit_of, folder)
                self._last = folder, time.monotonic(), commit
                for record in records if commit else ():
                    record.commit = commit
                    self._store.save(record)
        finally:
            del self._queries[folder]


def commit_of(folder: str) -> Commit | None:
    """Ask git for a folder's commit. None with no repository or no git. Untracked files are ignored."""
    if not any(os.path.lexists(each / ".git") for each in [Path(folder), *Path(folder).parents]):
        return None
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    }
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        lines = subprocess.run(
            _STATUS.split(),
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            check=True,
        ).stdout.splitlines()
        head = next((line.split()[2].decode() for line in lines if line.startswith(b"# branch.oid ")), None)
        return Commit(None if head == "(initial)" else head, any(not line.startswith(b"#") for line in lines))
    return None
