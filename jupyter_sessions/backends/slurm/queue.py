"""What a host asks of Slurm. However many runs wait, the controller gets one question at a time."""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass

from ...tasks import Tasks
from .srun_wrapper import ASK_SECONDS, rows

# A job in any other state has given its resources back.
HOLDING = ("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "COMPLETING", "SIGNALING")


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    reason: str
    comment: str


class Cluster:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.tasks = Tasks()  # What is still to be cancelled of runs that have ended.
        self._env = env
        self._asking = asyncio.Lock()
        self._jobs: list[Job] | None = None
        self._asked_at = -math.inf
        self._addresses: dict[str, str] = {}

    async def jobs(self, max_age: float = 0) -> list[Job] | None:
        """The user's jobs, or None if the controller does not answer."""
        clock = asyncio.get_running_loop().time
        oldest = clock() - max_age
        async with self._asking:
            if self._asked_at < oldest:
                began = clock()
                options = ("--noheader", "--all", f"--user={os.getuid()}", "--format=%A|%T|%r|%k")
                lines = await self._run("squeue", *options)
                found = (line.split("|", 3) for line in lines or ())
                self._jobs = None if lines is None else [Job(*row) for row in found if len(row) == 4]
                self._asked_at = began  # Only now, or a question that was abandoned would pass for answered.
            return self._jobs

    async def steps(self) -> list[str] | None:
        """Each of the user's steps as `JOB.STEP|NAME`, or None if the controller does not answer."""
        async with self._asking:
            options = ("--noheader", "--all", f"--user={os.getuid()}", "--format=%i|%j")
            return await self._run("squeue", "--steps", *options)

    async def cancel(self, job: str) -> bool:
        """Whether the controller took it."""
        return await self._run("scancel", "--quiet", job) is not None

    async def address_of(self, node: str) -> str:
        """A node's name need not be a name that resolves."""
        if node not in self._addresses:
            found = await self._run(
                "sinfo", "--noheader", "--all", "--Node", f"--nodes={node}", "--format=%o"
            )
            self._addresses[node] = found[0] if found else node
        return self._addresses[node]

    async def _run(self, *argv: str) -> list[str] | None:
        none, pipe = asyncio.subprocess.DEVNULL, asyncio.subprocess.PIPE
        try:
            tool = await asyncio.create_subprocess_exec(
                *argv, stdin=none, stdout=pipe, stderr=none, env=self._env, start_new_session=True
            )
        except OSError:
            return None
        try:
            output, _ = await asyncio.wait_for(tool.communicate(), ASK_SECONDS)
        except TimeoutError:
            return None
        finally:
            if tool.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    tool.kill()
                await tool.wait()
        return None if tool.returncode else rows(output)
